"""`pte transcribe`."""

import json
import sys

import pytest
import soundfile

from tests.tasks.speech_models import RATE, beeps, plain, timed, write_whisper

SUBTITLES = "1\n00:00:00,000 --> 00:00:01,000\nOne\n\n2\n00:00:01,000 --> 00:00:02,500\nt w\n\n"


@pytest.fixture
def transcribe(command, folder):
    write_whisper(folder, plain(" Hi\x1b[2J"), timed(0, " One", 1, 1, " t\n\nw", 2.5))
    for script, name in enumerate(["plain.wav", "timed.flac"]):
        soundfile.write(name, beeps(script, 3), RATE)
    return lambda *arguments: command("transcribe", "whisper.pte", *arguments)


def test_text_is_printed_with_its_control_characters_escaped(transcribe):
    assert transcribe("plain.wav") == (0, "Hi\\x1b[2J\n", "")


def test_subtitles_and_json_are_printed_or_saved(transcribe, folder):
    assert transcribe("timed.flac", "--srt") == transcribe("timed.flac", "--format", "srt") == (0, SUBTITLES, "")
    assert transcribe("timed.flac", "-o", "out.srt") == transcribe("timed.flac", "-o", "out.json") == (0, "", "")
    assert (folder / "out.srt").read_text() == SUBTITLES
    document = json.loads(transcribe("timed.flac", "--json").out)
    assert document == json.loads((folder / "out.json").read_text())
    assert (document["text"], document["language"], document["duration"]) == ("One t\n\nw", "en", 3)
    assert document["segments"][0] == {"start": 0, "end": 1, "text": "One", "tokens": [*b" One"]}


def test_a_terminal_sees_the_progress(transcribe, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "\rtranscribing... 3 of 3 s" in transcribe("plain.wav").err


def test_a_failure_is_one_line_and_writes_nothing(transcribe, command, folder):
    transcribe("ones.npy", "-o", "out.txt").assert_fails("InvalidArgument", "ones.npy is not a WAV")
    transcribe("plain.wav", "-o", "plain.wav").assert_fails("InvalidArgument", "would be lost")
    command("transcribe", "add.pte", "plain.wav").assert_fails("InvalidArgument", "not a Whisper model")
    (folder / "tokenizer.json").unlink()
    transcribe("plain.wav").assert_fails("AccessFailed", "has no tokenizer.json")
    assert not (folder / "out.txt").exists()
