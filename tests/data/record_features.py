"""Records what `transformers` makes of a sound, as Whisper's features: python -m tests.data.record_features"""

from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_name("features.npz")
# A few of the 3,000: the first ones, some inside the sound, and those around its end.
FRAMES = [0, 1, 2, 50, 151, 297, 298, 299, 300, 301, 302, 303, 2999]


def sound():
    """Three seconds: a loud chirp over quiet noise."""
    times = np.arange(48_000) / 16_000
    return (0.5 * np.sin(8000 * times**2) + np.random.RandomState(0).normal(0, 1e-3, len(times))).astype(np.float32)


if __name__ == "__main__":
    from transformers import WhisperFeatureExtractor

    features = {bands: WhisperFeatureExtractor(bands)(sound(), sampling_rate=16_000) for bands in (80, 128)}
    np.savez(
        RECORDING, **{str(bands): np.array(each["input_features"])[..., FRAMES] for bands, each in features.items()}
    )
