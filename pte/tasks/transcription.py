"""Speech to text, a window at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument
from pte.format.loaders import Source
from pte.runtime.module import Module, load
from pte.tasks.audio import Recording
from pte.tasks.encoder_decoder import EncoderDecoder, hears_speech
from pte.tasks.features import LogMel
from pte.tasks.tokenizer import Tokenizer
from pte.tasks.whisper import SECONDS_PER_TIMESTAMP, Whisper

# Whisper hears words in silence and in steady noise, and puts a window's first word within its first second. So it is
# given neither a window that swings by less than a few steps of 16 bits, nor the quiet before speech, but for a margin.
_SILENT_SWING = 2e-4
_LONG_PAUSE_SECONDS, _MARGIN_SECONDS = 2.0, 0.4


@dataclass(frozen=True)
class Segment:
    """A phrase. Its times are seconds from the start of the recording, and its tokens are those of its text."""

    start: float
    end: float
    text: str
    tokens: tuple[int, ...]


@dataclass
class Transcript:
    """`seconds` of the recording have been heard, of `duration` if its file says that."""

    segments: list[Segment] = field(default_factory=list)
    language: str | None = None
    seconds: float = 0.0
    duration: float | None = None
    text: str = ""

    def srt(self) -> str:
        """The segments as SubRip subtitles."""
        return "".join(subtitle(number, segment) for number, segment in enumerate(self.segments, 1))


def subtitle(number: int, segment: Segment) -> str:
    # An empty line would end the subtitle, and what follows could pass for another.
    return f"{number}\n{_clock(segment.start)} --> {_clock(segment.end)}\n{' '.join(segment.text.split())}\n\n"


def transcribe(
    model: Module | Source,
    audio: Any,
    *,
    tokenizer: Any = None,
    language: str | None = None,
    translate: bool = False,
    timestamps: bool = False,
    sampling_rate: float | None = None,
    progress: Callable[[Transcript], object] | None = None,
) -> Transcript:
    """The text of a recording: a file, or an array of samples. docs/speech.md explains the options."""
    module = model if isinstance(model, Module) else load(model)
    if not hears_speech(module):
        raise InvalidArgument("the program is not a Whisper model: it needs an encoder of sound, and a text_decoder")
    if not isinstance(language, str | None):
        raise InvalidArgument(f"the language must be a code such as 'en', got {language!r}")
    codec = Tokenizer(tokenizer, module.path)
    listener = _Listener(EncoderDecoder(module, codec.files), codec, language and language.lower(), translate)
    with Recording(audio, sampling_rate, listener.features.rate) as recording:
        transcript, window = listener.transcript, listener.features.window_samples
        transcript.duration = recording.seconds
        # Only its timestamps say where in a window the last whole phrase has ended.
        timestamps = timestamps or len(recording.peek(window + 1)) > window
        while len(samples := recording.peek(window)):
            recording.skip(listener.listen(samples, timestamps))
            if progress:
                progress(transcript)
    transcript.duration = transcript.seconds
    return transcript


class _Listener:
    def __init__(self, model: EncoderDecoder, tokenizer: Tokenizer, language: str | None, translate: bool) -> None:
        self._whisper, self._tokenizer, self._translate = Whisper(model, tokenizer), tokenizer, translate
        self.features = LogMel(tokenizer.files, model.source.sizes)
        self._language = None if language is None else self._whisper.language_token(language)
        self.transcript = Transcript(language=language if self._whisper.is_multilingual else "en")
        self._samples_heard = 0

    def listen(self, samples: Array, timestamps: bool) -> int:
        """Adds a window's segments to the transcript. Gives how many of its samples they cover."""
        rate, covered = self.features.rate, len(samples)
        if np.ptp(samples) >= _SILENT_SWING:
            features = self.features(samples)
            steady = self.features.steady_samples(features, len(samples))
            is_last = len(samples) < self.features.window_samples
            if timestamps and steady > _LONG_PAUSE_SECONDS * rate and not (is_last and steady == len(samples)):
                covered = steady - round(_MARGIN_SECONDS * rate)
            elif steady < len(samples):
                covered = self._add_speech(features, len(samples), timestamps)
        self._samples_heard += covered
        self.transcript.seconds = self._samples_heard / rate
        return covered

    def _add_speech(self, features: Array, count: int, timestamps: bool) -> int:
        transcript, rate = self.transcript, self.features.rate
        heard = self._whisper.hear(features, self._language, self._translate, timestamps)
        if heard.tokens and heard.language and not self._language:
            self._language, transcript.language = heard.language, self._tokenizer.name_of(heard.language)[2:-2]
        seconds, covered = count / rate, count
        phrases = list(self._phrases(heard.tokens, seconds))
        # A phrase that has begun and not ended is heard again, at the start of the next window.
        if len(phrases) > 1 and phrases[-1][1] is None and phrases[-2][1]:
            phrases.pop()
            covered = min(max(round((phrases[-1][1] or 0) * rate), 1), covered)
        for start, end, words in phrases:
            if (text := self._tokenizer.decode(words)).strip():
                start, end = (round(transcript.seconds + time, 3) for time in (start, seconds if end is None else end))
                transcript.segments.append(Segment(start, end, text.strip(), tuple(words)))
                transcript.text = (transcript.text + text).strip()
        return covered

    def _phrases(self, tokens: list[int], seconds: float) -> Iterator[tuple[float, float | None, list[int]]]:
        """Each one's start in the window, its end if it has one, and its words."""
        start, words, is_open = 0.0, [], False
        for token in tokens:
            time = min((token - self._whisper.first_timestamp) * SECONDS_PER_TIMESTAMP, seconds)
            if token < self._whisper.first_timestamp:
                words += [token] if token < self._whisper.end else []
            elif is_open:
                yield start, time, words
                start, words, is_open = time, [], False
            else:
                start, is_open = time, True
        if is_open or words:
            yield start, None, words


def _clock(seconds: float) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{thousandths:03}"
