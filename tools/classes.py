"""A classifier's likeliest classes, and their names."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pte.core.errors import AccessFailed, InvalidArgument, counted


def read_labels(path: str) -> dict[int, str]:
    """A name on each line; or JSON: a list, names by number, or a Hugging Face `config.json`."""
    try:
        text = Path(path).read_text("utf-8-sig")
        names = json.loads(text) if path.lower().endswith(".json") else text.rstrip().split("\n")
        numbered = enumerate(names) if isinstance(names, list) else names.get("id2label", names).items()
        labels = {int(number): str(name).strip() for number, name in numbered}
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, AttributeError, RecursionError) as error:
        raise InvalidArgument(f"{path} must be UTF-8, with a label on each line, or JSON: {error}") from error
    if not any(labels.values()):
        raise InvalidArgument(f"{path} has no labels")
    return labels


def top_classes(output: Any, count: int, labels: Mapping[int, str]) -> Iterator[str]:
    """Scores that are not probabilities yet go through a softmax."""
    scores = np.squeeze(output)
    if scores.ndim not in (1, 2) or scores.dtype.kind not in "fiu" or not scores.size:
        raise InvalidArgument(f"--top needs a first output with a row of scores, got shape {list(np.shape(output))}")
    if labels and len(labels) != scores.shape[-1]:
        raise InvalidArgument(
            f"--labels gives {counted(len(labels), 'label')}, but the model has {scores.shape[-1]:,} classes"
        )
    for number, row in enumerate(np.atleast_2d(scores).astype(np.float64)):
        if scores.ndim == 2:
            yield f"row {number}:"
        if not (row.min() >= 0 and abs(row.sum() - 1) < 0.01):
            with np.errstate(all="ignore"):
                row = np.exp(row - np.logaddexp.reduce(row))
        for index in np.argsort(-row, kind="stable")[:count].tolist():
            yield f"{row[index]:6.1%}  {index:<5} {labels.get(index, '')}".rstrip()
