"""Reading recordings, and Whisper's features."""

import json
import struct
import sys

import numpy as np
import pytest
import soundfile

import pte
from pte.tasks.audio import Recording
from pte.tasks.features import LogMel
from pte.tasks.model_files import ModelFiles
from tests.data.record_features import FRAMES, RECORDING, sound
from tests.tasks.speech_models import RATE, beeps

SECONDS = 7


def samples_of(audio, rate=None):
    with Recording(audio, rate, RATE) as recording:
        return recording.peek(10**9)


@pytest.mark.parametrize("bands", [80, 128])
def test_features_equal_those_of_transformers(tmp_path, bands):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"feature_size": bands}))
    features = LogMel(ModelFiles(None, tmp_path / "tokenizer.json"), (1, bands, 3000))(sound())
    with np.load(RECORDING) as recorded:
        np.testing.assert_allclose(features[..., FRAMES], recorded[str(bands)], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels", "error"),
    [
        ("a b.wav", "PCM_16", 16_000, 1, 1e-4),
        ("a.wav", "PCM_U8", 8000, 1, 2e-2),
        ("a.wav", "FLOAT", 96_000, 6, 1e-4),
        ("a.flac", "PCM_24", 44_100, 2, 1e-4),
        ("a.ogg", "VORBIS", 22_050, 2, 3e-2),
        ("a.ogg", "OPUS", 48_000, 1, 3e-2),
        ("a.mp3", None, 44_100, 2, 3e-2),
    ],
)
def test_any_format_rate_and_channels_give_the_same_sound(tmp_path, name, subtype, rate, channels, error):
    weights = np.linspace(0.5, 1.5, channels) if channels > 1 else [1]
    soundfile.write(tmp_path / name, np.outer(beeps(0, SECONDS, rate), weights), rate, subtype)
    np.testing.assert_allclose(samples_of(tmp_path / name), beeps(0, SECONDS), atol=error)


def test_an_array_may_have_any_rate_layout_and_byte_order():
    stereo = np.outer(beeps(0, 2, 44_100), [0.5, 1.5])
    for array in (stereo, stereo.T, stereo.astype(">f4"), stereo.mean(axis=1)):
        np.testing.assert_allclose(samples_of(array, 44_100), beeps(0, 2), atol=1e-4)


def test_a_wav_that_was_written_to_a_pipe_has_no_length_and_is_whole(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", beeps(0, 1), RATE)
    data = path.read_bytes()
    for unknown in (struct.pack("<I", size) for size in (0x7FFFF000, 0xFFFFFFFF)):
        path.write_bytes(data[:4] + unknown + data[8:40] + unknown + data[44:])
        assert len(samples_of(path)) == RATE


@pytest.mark.parametrize("ending", ["wav", "aiff", "flac", "ogg", "mp3", "tagged.mp3"])
def test_a_cut_file_is_refused_and_nothing_is_printed(tmp_path, capfd, ending):
    soundfile.write(path := tmp_path / f"a.{ending}", np.random.default_rng(0).uniform(-0.5, 0.5, 5 * RATE), RATE)
    data = (b"ID3\3\0\0\0\0\1\0" + bytes(128)) * ending.startswith("tagged") + path.read_bytes()
    path.write_bytes(data)
    assert len(samples_of(path)) == 5 * RATE
    path.write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(pte.InvalidArgument, match="is cut"):
        samples_of(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("content", "words"), [(b"", "is empty"), (b"Some text. " * 99, "is not a WAV, FLAC, Ogg or MP3")]
)
def test_a_file_that_is_no_recording_is_named(tmp_path, capfd, content, words):
    (tmp_path / "a.mp3").write_bytes(content)
    with pytest.raises(pte.InvalidArgument, match=f"a.mp3 {words}"):
        samples_of(tmp_path / "a.mp3")
    assert capfd.readouterr() == ("", "")


def test_other_wrong_audio_is_refused(tmp_path):
    soundfile.write(tmp_path / "none.wav", np.zeros(0), RATE)
    for audio, rate, error, words in [
        (tmp_path / "none.wav", None, pte.InvalidArgument, "has no samples"),
        (tmp_path / "none.wav", 8000, pte.InvalidArgument, "a file has its own"),
        (tmp_path / "absent.wav", None, pte.AccessFailed, "cannot read"),
        (tmp_path, None, pte.AccessFailed, "cannot read"),
        (np.zeros(9, np.int16), None, pte.InvalidArgument, r"floats from -1 to 1; got int16 \[9\]"),
        (np.zeros((9, 0)), None, pte.InvalidArgument, "has no samples"),
        (np.zeros(9), 1, pte.InvalidArgument, "rate of 1,"),
        (np.array([0, np.nan]), None, pte.InvalidArgument, "not finite"),
    ]:
        with pytest.raises(error, match=words):
            samples_of(audio, rate)


@pytest.mark.parametrize("package", ["soundfile", "soxr"])
def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch, package):
    soundfile.write(tmp_path / "a.wav", np.zeros(99), 8000)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(pte.NotSupported, match=rf"needs {package}.*\[audio\]"):
        samples_of(tmp_path / "a.wav")
