"""A recording as one channel at a model's rate, read a block at a time so that its length costs no memory."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from numbers import Real
from typing import Any, BinaryIO

import numpy as np

from pte.core.cleanup import Closable
from pte.core.dtypes import Array
from pte.core.errors import AccessFailed, InvalidArgument
from pte.tasks.extras import import_extra

_BLOCK_SAMPLES = 1 << 17
# Below this, a block would grow more than 16 times as it is resampled.
_LEAST_RATE, _MOST_RATE = 1000, 1_000_000
# libsndfile reads what there is of a cut file, and only its log says so.
_SHORT_CHUNK = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_CUT_PAGE = re.compile(r"lacks an end-of-stream bit.*Junk after the last page", re.DOTALL)
# A program that writes to a pipe cannot know the length, and declares about 2 GiB or more.
_UNKNOWN_BYTES, _UNKNOWN_FRAMES = 0x7F00_0000, 1 << 62
# An MP3's first frame may have this tag: flags that promise two counts, the frames, and the bytes.
_MP3_TAG = re.compile(rb"\xff.{12,37}(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)


class Recording(Closable):
    """From a path, or from an array of samples with their `rate`. `seconds` is None if a file does not say."""

    def __init__(self, audio: Any, rate: Any, wanted_rate: int) -> None:
        self._wanted_rate = wanted_rate
        self.seconds: float | None
        with ExitStack() as opened:
            if isinstance(audio, str | os.PathLike):
                if rate is not None:
                    raise InvalidArgument("sampling_rate is for an array of samples; a file has its own")
                self._name = os.fspath(audio)
                sound = opened.enter_context(_open(self._name))
                frames, rate, source = sound.frames, sound.samplerate, self._frames_in(sound)
            else:
                self._name, samples = "the audio", _samples_in(audio)
                frames, rate = len(samples), wanted_rate if rate is None else rate
                source = (samples[start : start + _BLOCK_SAMPLES] for start in range(0, frames, _BLOCK_SAMPLES))
            if not frames:
                raise InvalidArgument(f"{self._name} has no samples")
            if not (isinstance(rate, Real) and _LEAST_RATE <= float(rate) <= _MOST_RATE):
                raise InvalidArgument(f"{self._name} has a rate of {rate!r}, not {_LEAST_RATE:,} to {_MOST_RATE:,} Hz")
            self.seconds = frames / float(rate) if frames < _UNKNOWN_FRAMES else None
            self._blocks, self._ahead = self._converted(source, float(rate)), np.zeros(0, np.float32)
            self._resources = opened.pop_all()

    def peek(self, count: int) -> Array:
        """The next samples, which are fewer only at the end."""
        blocks, length = [self._ahead], len(self._ahead)
        while length < count and (block := next(self._blocks, None)) is not None:
            blocks.append(block)
            length += len(block)
        self._ahead = np.concatenate(blocks)
        return self._ahead[:count]

    def skip(self, count: int) -> None:
        """Of those that `peek` has given."""
        self._ahead = self._ahead[count:]

    def close(self) -> None:
        self._resources.close()

    def _frames_in(self, sound: Any) -> Iterator[Array]:
        count = 0
        try:
            while len(block := sound.read(max(_BLOCK_SAMPLES // sound.channels, 1), "float32", always_2d=True)):
                count += len(block)
                yield block
        except import_extra("soundfile", "audio").LibsndfileError as error:
            raise InvalidArgument(f"{self._name} is cut or damaged: {error.error_string}") from error
        if sound.format == "FLAC" and count < sound.frames < _UNKNOWN_FRAMES:
            raise InvalidArgument(f"{self._name} is cut: it has {count:,} of its {sound.frames:,} samples")

    def _converted(self, source: Iterator[Array], rate: float) -> Iterator[Array]:
        resampler = None
        if rate != self._wanted_rate:
            resampler = import_extra("soxr", "audio").ResampleStream(rate, self._wanted_rate, 1, "float32")
        for block in source:
            with np.errstate(all="ignore"):
                mono = block.mean(axis=1, dtype=np.float32)
            if not np.isfinite(mono).all():
                raise InvalidArgument(f"{self._name} has samples that are not finite")
            yield resampler.resample_chunk(mono) if resampler else mono
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def _samples_in(audio: Any) -> Array:
    """With a column for each channel."""
    if not (isinstance(audio, np.ndarray) and audio.dtype.kind == "f" and audio.ndim in (1, 2)):
        given = f"{audio.dtype} {list(audio.shape)}" if isinstance(audio, np.ndarray) else type(audio).__name__
        raise InvalidArgument(f"the audio must be a path, or an array of floats from -1 to 1; got {given}")
    samples: Array = audio[:, None] if audio.ndim == 1 else audio.T if len(audio) < audio.shape[1] else audio
    return samples if samples.size else samples[:0]


def _open(path: str) -> Any:
    soundfile = import_extra("soundfile", "audio")

    # `soundfile` seeks after each read, which costs an MP3 its bit reservoir.
    in_order = type("InOrder", (soundfile.SoundFile,), {"seekable": lambda _: False})
    try:
        with open(path, "rb", buffering=0) as file:
            if file.seekable():
                _require_whole(path, file)
            # With no name to go by, a file of another kind is not taken for an MP3.
            sound = in_order(os.dup(file.fileno()))
    except soundfile.LibsndfileError as error:
        raise InvalidArgument(f"{path} is not a WAV, FLAC, Ogg or MP3 recording: {error.error_string}") from error
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror}") from error
    short = _SHORT_CHUNK.search(sound.extra_info)
    if (short and int(short[2]) + 1 < int(short[1]) < _UNKNOWN_BYTES) or _CUT_PAGE.search(sound.extra_info):
        sound.close()
        raise InvalidArgument(f"{path} is cut: it ends in the middle of its sound")
    return sound


def _require_whole(path: str, file: BinaryIO) -> None:
    """What libsndfile would call an unknown format, or its MP3 decoder would only print a warning for."""
    size, head = os.fstat(file.fileno()).st_size, file.read(10)
    if not head:
        raise InvalidArgument(f"{path} is empty")
    # An ID3 tag's length has 7 bits in each byte.
    start = 10 + sum(byte << 7 * at for at, byte in enumerate(head[:5:-1])) if head.startswith(b"ID3") else 0
    file.seek(start)
    tag = _MP3_TAG.match(file.read(64))
    if tag and size < 0.99 * int.from_bytes(tag[1], "big") + start:
        raise InvalidArgument(f"{path} is cut: it ends in the middle of its sound")
    file.seek(0)
