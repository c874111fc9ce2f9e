"""A classifier's likeliest classes, and their names."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.core.errors import AccessFailed, InvalidArgument, counted

# A classifier may have several heads, or score several crops. A detector has more boxes than either of these.
_MOST_HEADS, _MOST_CLASSES_OF_A_HEAD = 16, 1000


@dataclass(frozen=True)
class RankedClass:
    """The fields are the keys of the JSON."""

    index: int
    label: str | None
    probability: float


def read_labels(path: str) -> list[str]:
    """A name on each line; or JSON: a list, names by number, or a Hugging Face `config.json`."""
    try:
        if path.lower().endswith(".json"):
            labels = _json_labels(json.loads(Path(path).read_bytes()))
        else:
            labels = Path(path).read_text("utf-8-sig").rstrip().split("\n")
    except OSError as error:
        raise AccessFailed(f"cannot read {path}: {error.strerror}") from error
    except InvalidArgument as error:
        raise error.within(path) from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"{path} must be UTF-8, with a label on each line, or JSON: {error}") from error
    labels = [" ".join(label.split()) for label in labels]
    if not any(labels):
        raise InvalidArgument(f"{path} has no labels")
    return labels


def _json_labels(document: Any) -> list[str]:
    names = document.get("id2label", document) if isinstance(document, dict) else document
    if isinstance(names, dict) and all(key.strip().isdecimal() for key in names):
        numbered = {int(key): name for key, name in names.items()}
        if missing := set(range(len(names))) - numbered.keys():
            raise InvalidArgument(f"classes are numbered from 0 with no gaps, but class {min(missing)} has no label")
        names = [numbered[number] for number in range(len(names))]
    if not isinstance(names, list):
        raise InvalidArgument('expected a list of names, or names by number as in {"0": "cat"}, alone or as "id2label"')
    return [_json_label(number, name) for number, name in enumerate(names)]


def _json_label(number: int, name: Any) -> str:
    """Keras's list for ImageNet has two names for each class."""
    parts = name if isinstance(name, list) and name else [name]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise InvalidArgument(f"the label of class {number} must be text, got {json.dumps(name)[:40]}")
    return " ".join(map(str, parts))


def top_classes(output: Any, inputs: Sequence[Any], count: int, labels: Sequence[str]) -> list[list[RankedClass]]:
    """For each row of scores. Those that are not probabilities yet go through a softmax."""
    rows = _score_rows(np.asarray(output), inputs)
    if labels and len(labels) != rows.shape[1]:
        raise InvalidArgument(
            f"--labels gives {counted(len(labels), 'label')}, but the model has {rows.shape[1]:,} classes"
        )
    ranked = []
    for row in rows.astype(np.float64):
        with np.errstate(all="ignore"):
            if not (row.min() >= 0 and abs(row.sum() - 1) < 0.01):
                row = np.exp(row - np.logaddexp.reduce(row))
        best = np.argsort(-row, kind="stable")[:count].tolist()
        ranked.append([RankedClass(index, labels[index] if labels else None, float(row[index])) for index in best])
    return ranked


def class_lines(rows: Sequence[Sequence[RankedClass]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        if len(rows) > 1:
            yield f"row {number}:"
        yield from (f"{each.probability:6.1%}  {each.index:<5} {each.label or ''}".rstrip() for each in row)


def _score_rows(output: Array, inputs: Sequence[Any]) -> Array:
    """The first of several axes is a batch, so it never holds the classes."""
    found = f"--top needs a first output with a score for each class, got {output.dtype} {list(output.shape)}"
    scores = np.squeeze(output)
    if scores.ndim not in (1, 2) or scores.dtype.kind not in "fiu" or not scores.size:
        raise InvalidArgument(found)
    if output.ndim > 1 and len(output) == output.size:
        raise InvalidArgument(f"{found}, which is a batch with one score for each item")
    rows, classes = np.atleast_2d(scores).shape
    arrays = [given for given in inputs if isinstance(given, np.ndarray) and given.ndim]
    # A row is expected for each item of a batch, or for each token.
    expected = {1, *map(len, arrays), *(array.size for array in arrays if array.dtype.kind == "i")}
    if rows not in expected and (rows > _MOST_HEADS or classes > _MOST_CLASSES_OF_A_HEAD):
        raise InvalidArgument(f"{found}, which has {rows:,} rows, as a detector's boxes do; save it with -o instead")
    return scores.reshape(rows, classes)
