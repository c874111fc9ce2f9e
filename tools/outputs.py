"""A call's outputs: their names, and each as a line of text or as JSON."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pte.core.dtypes import Array

_MOST_SHOWN = 32


def named_outputs(outputs: list[Any], prefix: str = "out") -> Iterator[tuple[str, Any]]:
    for index, output in enumerate(outputs):
        if isinstance(output, list) and any(item is None or isinstance(item, np.ndarray) for item in output):
            yield from named_outputs(output, f"{prefix}_{index}")
        else:
            yield f"{prefix}_{index}", output


def output_document(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, np.ndarray):
        return {"name": name, "dtype": None, "shape": None, "value": value}
    return {"name": name, "dtype": value.dtype.name, "shape": value.shape, "value": value.tolist()}


def strict_json(document: Any) -> str:
    """On one line, since a tensor may have millions of elements."""
    return json.dumps(_representable(document), allow_nan=False)


def _representable(value: Any) -> Any:
    """JSON has no NaN or infinity. As strings, Python's `float` and JavaScript's `Number` read them."""
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, complex):
        return _representable([value.real, value.imag])
    if isinstance(value, dict):
        return {key: _representable(item) for key, item in value.items()}
    return list(map(_representable, value)) if isinstance(value, list) else value


def output_line(name: str, value: Any) -> str:
    return f"{name}: {_summary(value) if isinstance(value, np.ndarray) else repr(value)}"


def _summary(array: Array) -> str:
    title = f"{array.dtype} {list(array.shape)}"
    if not array.size:
        return title
    if array.size <= _MOST_SHOWN:
        return f"{title} = {_written_out(array)}"
    if array.dtype.kind == "b":
        return f"{title}, {np.count_nonzero(array):,} of {array.size:,} true"
    with np.errstate(all="ignore"):
        if array.dtype.kind == "c":
            return f"{title}, magnitudes: {_statistics(np.abs(array))}"
        return f"{title}, {_statistics(array)}"


def _written_out(array: Any) -> str:
    return f"[{', '.join(map(_written_out, array))}]" if array.ndim else str(array[()])


def _statistics(array: Array) -> str:
    places = np.flatnonzero(~np.isnan(array))
    if not places.size:
        return "all NaN"
    numbers = array.reshape(-1)[places]
    peak = [int(index) for index in np.unravel_index(places[numbers.argmax()], array.shape)]
    text = f"min {numbers.min()!s}, mean {numbers.mean(dtype=np.float64):.6g}, max {numbers.max()!s} at {peak}"
    return text + (f", {array.size - places.size:,} NaN" if places.size < array.size else "")
