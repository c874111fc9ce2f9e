"""Whisper's input: the logarithm of a mel spectrogram, as its preprocessor_config.json describes it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pte.core.dtypes import Array
from pte.core.errors import InvalidArgument, NotFound
from pte.tasks.model_files import PREPROCESSOR_CONFIG, ModelFiles

# Each setting's usual value, and the most that is taken.
_SETTINGS = {
    "sampling_rate": (16_000, 48_000),
    "feature_size": (80, 512),
    "n_fft": (400, 4096),
    "hop_length": (160, 4096),
}
_HIGHEST_HZ = 8000
# Powers of ten: the least of all, and the most that a feature may lie below the loudest.
_FLOOR, _RANGE = -10, 8
_FRAMES_AT_ONCE = 256
# Averaged over patches of this size, white, pink and brown noise wandered by under 4 dB in 30 s. Speech moved by 9 dB
# even in noise that was 5 dB louder than it.
_PATCH_BANDS, _PATCH_FRAMES, _STEADY_DECIBELS = 10, 20, 6
_DECIBELS_PER_UNIT = 40


class LogMel:
    """For an encoder that takes `sizes`. A window of `window_samples` gives it one input."""

    def __init__(self, files: ModelFiles, sizes: tuple[int, ...]) -> None:
        if not (path := files.find(PREPROCESSOR_CONFIG)):
            raise NotFound(f"there is no {PREPROCESSOR_CONFIG} beside the tokenizer; copy the model's there")
        config = files.config(PREPROCESSOR_CONFIG)
        values = [config.get(key, usual) for key, (usual, _) in _SETTINGS.items()]
        for value, (key, (_, most)) in zip(values, _SETTINGS.items()):
            if not (type(value) is int and 1 < value <= most):
                raise InvalidArgument(f"{key} in {path} must be a whole number from 2 to {most:,}")
        self.rate, bands, self._length, self._hop = values
        if len(sizes) != 3 or sizes[:2] != (1, bands):
            raise InvalidArgument(f"{path} describes {bands} features, but the encoder takes {list(sizes)}")
        self._frames = sizes[2]
        self.window_samples: int = self._frames * self._hop
        self._hann = np.hanning(self._length + 1)[:-1]
        self._filters = _mel_filters(bands, np.linspace(0, self.rate // 2, self._length // 2 + 1))

    def __call__(self, samples: Array) -> Array:
        """A shorter window is filled with silence."""
        padded = np.pad(np.pad(samples, (0, self.window_samples - len(samples))), self._length // 2, "reflect")
        frames = sliding_window_view(padded, self._length)[:: self._hop][: self._frames]
        powers = np.zeros((len(self._filters), self._frames))
        for start in range(0, min((len(samples) + self._length) // self._hop + 1, self._frames), _FRAMES_AT_ONCE):
            # In float32 a quiet band beside a loud one would be off by more than 1e-4.
            spectra = np.fft.rfft(frames[start : start + _FRAMES_AT_ONCE] * self._hann)
            power = (spectra.real**2 + spectra.imag**2).T
            # A filter is a few bins wide. One large product would also wake BLAS's threads, to spin beside ours.
            for row, (first, weights) in zip(powers, self._filters):
                row[start : start + _FRAMES_AT_ONCE] = weights @ power[first : first + len(weights)]
        logs = np.log10(np.maximum(powers, 10.0**_FLOOR))
        features: Array = ((np.maximum(logs, logs.max() - _RANGE) + 4) / 4).astype(np.float32)[None]
        return features

    def steady_samples(self, features: Array, count: int) -> int:
        """How many of the window's `count` samples come before the first change. Speech changes, and hum does not."""
        # The frames at either end see a reflection, or the silence that fills the window.
        bands, frames = features.shape[1] // _PATCH_BANDS, (count // self._hop - 4) // _PATCH_FRAMES
        if frames < 3 or not bands:
            # Too short to tell, unless it is too short for a word.
            return count if count < self._hop * _PATCH_FRAMES // 2 else 0
        patches = features[0, : bands * _PATCH_BANDS, 2 : 2 + frames * _PATCH_FRAMES]
        levels = patches.reshape(bands, _PATCH_BANDS, frames, _PATCH_FRAMES).mean(axis=(1, 3)) * _DECIBELS_PER_UNIT
        swings = (np.maximum.accumulate(levels, axis=1) - np.minimum.accumulate(levels, axis=1)).max(axis=0)
        changed = np.flatnonzero(swings > _STEADY_DECIBELS)
        return int(changed[0]) * _PATCH_FRAMES * self._hop if len(changed) else count


def _mel_filters(bands: int, frequencies: Array) -> list[tuple[int, Array]]:
    """Triangles of equal area on Slaney's scale, which is linear below 1 kHz. Each is its first bin and its weights."""
    mels_per_log = 27 / np.log(6.4)
    mels = np.linspace(0, 15 + np.log(_HIGHEST_HZ / 1000) * mels_per_log, bands + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) / mels_per_log))
    filters = []
    for low, peak, high in sliding_window_view(corners, 3):
        first, end = frequencies.searchsorted([low, high])
        filters.append((int(first), np.interp(frequencies[first:end], [low, peak, high], [0, 2 / (high - low), 0])))
    return filters
