"""`pte.transcribe`."""

import tracemalloc

import numpy as np
import pytest
import soundfile

import pte
from pte.tasks.encoder_decoder import EncoderDecoder
from tests.language_models import byte_tokenizer, reciter, translator
from tests.tasks import speech_models as speech
from tests.tasks.speech_models import RATE, at, beeps, plain, timed, write_whisper


def spans(transcript):
    return [(segment.start, segment.end, segment.text) for segment in transcript.segments]


@pytest.fixture
def tokens_read(monkeypatch):
    seen, read = [], EncoderDecoder.read
    monkeypatch.setattr(
        EncoderDecoder, "read", lambda self, tokens, start: seen.extend(tokens) or read(self, tokens, start)
    )
    return seen


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_a_short_recording_is_one_segment_in_the_language_that_was_heard(tmp_path, backend):
    module = pte.load(write_whisper(tmp_path, plain(" Hello"), plain(" Grüße", speech.GERMAN)), backend=backend)
    english, german = (pte.transcribe(module, beeps(script, 3)) for script in (0, 1))
    assert (english.text, english.language, spans(english), english.duration) == ("Hello", "en", [(0, 3, "Hello")], 3)
    assert (german.text, german.language, bytes(german.segments[0].tokens)) == ("Grüße", "de", " Grüße".encode())


@pytest.mark.parametrize(
    ("options", "config", "prompt"),
    [
        ({}, {}, [speech.ENGLISH, speech.TRANSCRIBE, speech.NO_TIMESTAMPS]),
        ({"language": "DE", "translate": True}, {}, [speech.GERMAN, speech.TRANSLATE, speech.NO_TIMESTAMPS]),
        ({"timestamps": True}, {}, [speech.ENGLISH, speech.TRANSCRIBE, at(0)]),
        ({"language": "en"}, {"is_multilingual": False}, [speech.NO_TIMESTAMPS]),
    ],
)
def test_the_prompt_follows_the_options(tmp_path, tokens_read, options, config, prompt):
    pte.transcribe(write_whisper(tmp_path, plain(""), **config), beeps(0, 2), **options)
    assert tokens_read[: 1 + len(prompt)] == [speech.START, *prompt]


def test_suppressed_tokens_are_passed_over(tmp_path):
    a, b, c = b"abc"
    script = [*plain(""), *[{a: 50, b: 45, c: 40}] * 2]
    model = write_whisper(tmp_path, script, suppress_tokens=[a, 10**6], begin_suppress_tokens=[b])
    assert pte.transcribe(model, beeps(0, 2)).text == "cb"


def test_timestamps_come_in_rising_pairs(tmp_path):
    x, y = b"xy"
    tempted = [
        {x: 50, at(5): 45, at(0.5): 40},  # The first token is a time within the first second.
        {at(1): 50, x: 40},  # A phrase has text.
        {at(0.5): 50, y: 40, at(2): 39.8, at(2.02): 39.5},  # It ends later, and times count together.
        {y: 50, at(1): 45, at(2): 40},  # The next begins with a time, and no earlier.
        y,
        at(3),
    ]
    transcript = pte.transcribe(write_whisper(tmp_path, [*timed(), *tempted]), beeps(0, 4), timestamps=True)
    assert spans(transcript) == [(0.5, 2, "x"), (2, 3, "y")]
    assert transcript.srt() == "1\n00:00:00,500 --> 00:00:02,000\nx\n\n2\n00:00:02,000 --> 00:00:03,000\ny\n\n"


def test_a_phrase_across_two_windows_is_heard_again_whole(tmp_path):
    model = write_whisper(tmp_path, timed(0, " One", 10, 10, " two", 25, 25, " th"), timed(0, " three", 8))
    audio, heard = np.concatenate([beeps(0, 25), beeps(1, 15) / 2]), []
    transcript = pte.transcribe(model, audio, progress=lambda so_far: heard.append((so_far.seconds, so_far.text)))
    assert spans(transcript) == [(0, 10, "One"), (10, 25, "two"), (25, 33, "three")]
    assert heard == [(25, "One two"), (40, "One two three")]


def test_a_long_pause_is_skipped(tmp_path):
    audio = np.concatenate([np.zeros(47 * RATE), beeps(0, 4)])
    ((start, end, text),) = spans(pte.transcribe(write_whisper(tmp_path, timed(0.4, " Late", 4)), audio))
    assert (text, start, end) == ("Late", pytest.approx(47, abs=0.25), pytest.approx(50.6, abs=0.25))


@pytest.mark.parametrize("seconds", [0.01, 2, 65])
@pytest.mark.parametrize("kind", ["zeros", "noise", "hum"])
def test_silence_gives_no_text(tmp_path, tokens_read, kind, seconds):
    times = np.arange(round(seconds * RATE)) / RATE
    noise = np.random.default_rng(0).normal(0, 0.01, len(times))
    audio = {"zeros": 0 * times, "noise": noise, "hum": 0.1 * np.sin(2 * np.pi * 50 * times)}[kind]
    transcript = pte.transcribe(write_whisper(tmp_path, *[plain(" you")] * 4), audio)
    assert (transcript.text, transcript.segments, transcript.language, tokens_read) == ("", [], None, [])
    assert transcript.duration == seconds


def test_the_model_may_say_that_there_is_no_speech_unless_it_is_sure_of_a_text(tmp_path):
    opening = [{speech.NO_SPEECH: 40}, *plain("")[1:]]
    model = write_whisper(tmp_path, [*opening, *[dict.fromkeys(b"abcdefgh", 30)] * 4], [*opening, *b"Yes"])
    assert [pte.transcribe(model, beeps(script, 2)).text for script in (0, 1)] == ["", "Yes"]


def test_memory_does_not_grow_with_the_recording(tmp_path):
    module, peaks = pte.load(write_whisper(tmp_path, timed(0, "a", 30))), []
    for minutes in (2, 10):
        soundfile.write(tmp_path / "long.wav", np.tile(beeps(0, 60, 8000), minutes), 8000)
        tracemalloc.start()
        assert pte.transcribe(module, tmp_path / "long.wav").text == "aa" * minutes
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    # Eight more minutes are 30 MB of samples.
    assert peaks[1] < peaks[0] + 2e6


def test_a_wrong_model_or_language_is_refused(tmp_path):
    model, audio = write_whisper(tmp_path, plain("a")), beeps(0, 1)
    for other in (reciter(b"a", b"b"), translator([])):
        with pytest.raises(pte.InvalidArgument, match="not a Whisper model"):
            pte.transcribe(other, audio)
    with pytest.raises(pte.InvalidArgument, match="use `pte transcribe`"):
        pte.generate(model, "Hi")
    with pytest.raises(pte.InvalidArgument, match="tokenizer is not this Whisper model's"):
        pte.transcribe(model, audio, tokenizer=byte_tokenizer())
    for language in ("xx", "transcribe", ""):
        with pytest.raises(pte.InvalidArgument, match="knows no language"):
            pte.transcribe(model, audio, language=language)
    with pytest.raises(pte.InvalidArgument, match="knows only English"):
        pte.transcribe(write_whisper(tmp_path, is_multilingual=False), audio, language="de")


@pytest.mark.parametrize(
    ("config", "error", "words"),
    [
        (None, pte.NotFound, "no preprocessor_config.json"),
        ('{"feature_size": 128}', pte.InvalidArgument, r"128 features, but the encoder takes \[1, 80, 3000\]"),
        ('{"hop_length": 0}', pte.InvalidArgument, "hop_length in"),
    ],
)
def test_a_preprocessor_config_that_does_not_fit_is_named(tmp_path, config, error, words):
    model, path = write_whisper(tmp_path), tmp_path / "preprocessor_config.json"
    path.write_text(config) if config else path.unlink()
    with pytest.raises(error, match=words):
        pte.transcribe(model, beeps(0, 1))
