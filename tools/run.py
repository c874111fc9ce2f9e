"""`pte run`: call a method once, and print or save its outputs."""

from argparse import SUPPRESS
from dataclasses import asdict
from itertools import starmap

import numpy as np

from pte.tools.array_files import check_destination, write_arrays
from pte.tools.call import chosen_method, load_model, require_other_file
from pte.tools.classes import class_lines, read_labels, top_classes
from pte.tools.inputs import gather_inputs
from pte.tools.outputs import named_outputs, output_document, output_line, strict_json
from pte.tools.parser import Parser, positive_integer
from pte.tools.progress import progress
from pte.tools.terminal import show


def main(argv: list[str]) -> int:
    parser = Parser(
        "run",
        "Run a method once and print a summary of each output.",
        "pte run model.pte pixels.npy -o logits.npz",
        "pte run model.pte --random --method encode --shape 1,32",
        "pte run classifier.pte photo.jpg --top 5 --labels labels.txt",
        "pte run detector.pte photo.jpg --letterbox --mean 0 --std 1 --json",
    )
    parser.add_call_options()
    parser.add_argument("--random", action="store_true", help="make up the inputs that are not given")
    parser.add_argument("-o", "--output", metavar="OUT.npz", help="save as out_0, out_1, ...; OUT.npy for one output")
    parser.add_argument(
        "--top", type=positive_integer, metavar="N", help="print the likeliest classes of the first output"
    )
    parser.add_argument("--labels", metavar="FILE", help="their names, a line each or as JSON; implies --top 5")
    # This shortened --labels before --letterbox and --levels made it ambiguous.
    parser.add_argument("--l", dest="labels", help=SUPPRESS)
    parser.add_json_option()
    options = parser.parse_intermixed_args(argv)

    method = chosen_method(options)
    if options.output is not None:
        check_destination(options.output, len(method.outputs))
        require_other_file(options.output, options, options.labels)
    inputs = gather_inputs(method, options, random=options.random)
    labels = [] if options.labels is None else read_labels(options.labels)
    model = load_model(options)
    with progress("running"), inputs.explaining_failure():
        outputs = dict(named_outputs(model.execute(method.name, *inputs.values)))
    if options.output is not None:
        write_arrays(options.output, {name: np.asarray(value) for name, value in outputs.items() if value is not None})
    top = None
    if options.top or labels:
        top = top_classes(next(iter(outputs.values()), None), inputs.values, options.top or 5, labels)
    if options.json:
        documents = list(starmap(output_document, outputs.items()))
        classes = [list(map(asdict, row)) for row in top] if top else None
        print(strict_json({"file": options.file, "method": method.name, "outputs": documents, "top": classes}))
    else:
        show(*(class_lines(top) if top else starmap(output_line, outputs.items())))
    return 0
