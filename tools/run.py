"""`pte run`: call a method once, and print or save its outputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.tools.array_files import check_destination, write_arrays
from pte.tools.call import chosen_method, load_model, require_other_file
from pte.tools.classes import read_labels, top_classes
from pte.tools.inputs import gather_inputs
from pte.tools.parser import Parser, positive_integer
from pte.tools.progress import progress
from pte.tools.terminal import show

_MOST_SHOWN = 32


def main(argv: list[str]) -> int:
    parser = Parser(
        "run",
        "Run a method once and print a summary of each output.",
        "pte run model.pte pixels.npy -o logits.npz",
        "pte run model.pte --random --method encode --shape 1,32",
        "pte run classifier.pte photo.jpg --top 5 --labels labels.txt",
    )
    parser.add_call_options()
    parser.add_argument("--random", action="store_true", help="make up the inputs that are not given")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="save as out_0, out_1, ...; OUT.npy for one output")
    parser.add_argument(
        "--top", type=positive_integer, metavar="N", help="print the likeliest classes of the first output"
    )
    parser.add_argument("--labels", metavar="FILE", help="their names, a line each or as JSON; implies --top 5")
    options = parser.parse_intermixed_args(argv)

    method = chosen_method(options)
    if options.output is not None:
        check_destination(options.output, len(method.outputs))
        require_other_file(options.output, options, options.labels)
    inputs = gather_inputs(method, options, random=options.random)
    labels = {} if options.labels is None else read_labels(options.labels)
    model = load_model(options)
    with progress("running"):
        outputs = dict(_named("out", model.execute(method.name, *inputs)))
    if options.output is not None:
        write_arrays(options.output, {name: np.asarray(value) for name, value in outputs.items() if value is not None})
    if options.top or options.labels is not None:
        show(*top_classes(next(iter(outputs.values()), None), options.top or 5, labels))
        return 0
    for name, value in outputs.items():
        show(f"{name}: {_summary(value) if isinstance(value, np.ndarray) else repr(value)}")
    return 0


def _named(prefix: str, outputs: list[Any]) -> Iterator[tuple[str, Any]]:
    for index, output in enumerate(outputs):
        if isinstance(output, list) and any(item is None or isinstance(item, np.ndarray) for item in output):
            yield from _named(f"{prefix}_{index}", output)
        else:
            yield f"{prefix}_{index}", output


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
