"""Recordings for the speech checks, from `espeak-ng`."""

import subprocess
from pathlib import Path

import soundfile
import soxr

RATE = 16_000
PASSAGE = Path(__file__).with_name("passage.txt").read_text("utf-8")


def speak(path, text, voice="en", seconds=None):
    """Writes the recording at 16 kHz, cut to `seconds`, and gives its samples."""
    subprocess.run(["espeak-ng", "-v", voice, "-s", "150", "-w", path], input=text.encode(), check=True)
    samples, rate = soundfile.read(path, dtype="float32")
    samples = soxr.resample(samples, rate, RATE)[: seconds and seconds * RATE]
    soundfile.write(path, samples, RATE, "FLOAT")
    return samples
