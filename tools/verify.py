"""`pte verify`: a backend against another, against expected outputs, or against a bundled program's own cases."""

import copy
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pte.core.dtypes import Array
from pte.format.bundled import BundledProgram, BundledValue
from pte.format.containers import mutated_inputs
from pte.format.loaders import MmapDataLoader
from pte.format.program import ProgramFile
from pte.format.records import TensorRecord
from pte.graph.resolved import ResolvedMethod, ResolvedProgram
from pte.graph.storage import constant_of
from pte.graph.tolerance import difference, usual_tolerance
from pte.plan.targets import DELEGATES
from pte.runtime.module import Module
from pte.runtime.steps import Step
from pte.tools.call import chosen_method, load_data, load_model
from pte.tools.expected import mismatch, paired, read_expected
from pte.tools.inputs import Inputs, gather_inputs
from pte.tools.outputs import named_outputs
from pte.tools.parser import Parser, positive_number
from pte.tools.progress import progress
from pte.tools.terminal import show


def main(argv: list[str]) -> int:
    parser = Parser(
        "verify",
        "Compare a backend with the reference kernels, and name the first step at which they part.\n"
        "With --expected, compare it with the outputs of the model that was exported.\n"
        "Inputs that are not given are random. A bundled program, given none, runs its own cases.",
        "pte verify model.pte",
        "pte verify model.pte pixels.npy --backend nnapi",
        "pte verify model.pte pixels.npy --expected logits.npz",
        "pte verify model.bpte",
    )
    parser.add_call_options()
    parser.add_argument("--against", default="reference", metavar="NAME", help="the other backend; default: reference")
    parser.add_argument("--expected", metavar="FILE.npz", help="the source model's outputs for the same inputs")
    parser.add_argument(
        "--tolerance", type=positive_number, metavar="T", help="as a share of a tensor's largest magnitude"
    )
    options = parser.parse_intermixed_args(argv)

    expected = None if options.expected is None else read_expected(options.expected)
    model = load_model(options)
    program = ResolvedProgram(ProgramFile(MmapDataLoader(options.file)), load_data(options.data), {})
    bundle = program.file.bundle
    if bundle and not options.inputs and expected is None and any(map(bundle.cases, _methods(bundle, options))):
        passed = [_verify_cases(model, bundle, program.method(name), options) for name in _methods(bundle, options)]
    else:
        method = chosen_method(options)
        inputs = gather_inputs(method, options, random=True)
        tolerance = _tolerance(program.method(method.name), options)
        with inputs.explaining_failure():
            if expected is None:
                passed = [_verify_call(model, method.name, inputs.values, tolerance, options)]
                show("Only two of pte's backends were compared; --expected FILE.npz compares with the source model")
            else:
                passed = [_verify_expected(model, inputs, expected, tolerance, options)]
        passed.append(_show_steps(model, method.name, options))
    show("passed" if all(passed) else "FAILED")
    return 0 if all(passed) else 1


def _methods(bundle: BundledProgram, options: Namespace) -> Sequence[str]:
    return bundle.method_names if options.method is None else [options.method]


def _verify_cases(model: Module, bundle: BundledProgram, method: ResolvedMethod, options: Namespace) -> bool:
    """The cases run in order, so state carries over. One with no expected outputs has only to run."""
    name, tolerance, passed = method.record.name, _tolerance(method, options), True
    for number, case in enumerate(bundle.cases(name)):
        inputs = [copy.copy(_value_of(value)) for value in case.inputs]
        with progress("running"):
            outputs = model.execute(name, *inputs)
        outputs[:0] = map(inputs.__getitem__, mutated_inputs(method.record))
        expected = list(map(_value_of, case.expected_outputs))
        # A bundle may leave out the mutated inputs, which lead the outputs.
        error = difference(outputs[-len(expected) :], expected) if expected else 0.0
        passed &= error <= tolerance
        show(f"{name}, case {number}: {_verdict(error, tolerance) if expected else 'ran; it has no expected outputs'}")
    return _show_steps(model, name, options) and passed


def _verify_expected(
    model: Module, inputs: Inputs, arrays: dict[str, Array], tolerance: float, options: Namespace
) -> bool:
    """If they differ, the other backend shows whether this one is to blame."""
    name = inputs.method
    with progress("running"):
        outputs = dict(named_outputs(model.execute(name, *copy.deepcopy(inputs.values))))
    outputs = {key: np.asarray(value) for key, value in outputs.items() if value is not None}
    expected, passed = paired(list(outputs), arrays, options.expected), True
    show(f"{name} on {options.backend}, against {options.expected}")
    for key, output in outputs.items():
        if key not in expected:
            show(f"{key}: not compared")
        elif unlike := mismatch(output, expected[key]):
            passed = False
            show(f"{key}: {unlike}")
        else:
            # Indices that were saved as bytes must not get the leeway of quantized numbers.
            error = difference(output, expected[key].astype(np.promote_types(expected[key].dtype, output.dtype)))
            passed &= error <= tolerance
            show(f"{key}: {_verdict(error, tolerance)}")
    if not passed:
        show(*(f"input {index} was not given, so it is random" for index in inputs.random))
        model.reset()
        if options.backend != options.against and _verify_call(model, name, inputs.values, tolerance, options):
            show("The two backends agree, so look at the inputs and at the export")
    return passed


def _verify_call(model: Module, name: str, inputs: list[Any], tolerance: float, options: Namespace) -> bool:
    other = load_model(options, backend=options.against)
    with progress("running both backends"):
        errors = list(map(difference, *(each.execute(name, *copy.deepcopy(inputs)) for each in (model, other))))
    show(f"{name} on {options.backend}, against {options.against}")
    show(*(f"output {index}: {_verdict(error, tolerance)}" for index, error in enumerate(errors)))
    if all(error <= tolerance for error in errors):
        return True
    with progress("finding the step"):
        lines = list(_first_parting(model, other, name, inputs, tolerance))
    show(*lines)
    return False


def _first_parting(model: Module, other: Module, name: str, inputs: list[Any], tolerance: float) -> Iterator[str]:
    model.reset()
    other.reset()
    log, expected = (each._traced(name, copy.deepcopy(inputs), {}) for each in (model, other))
    agreed = "the inputs"
    for key in (key for key in log.tensors if key in expected.tensors):
        if (error := difference(log.tensors[key], expected.tensors[key])) > tolerance:
            (index, step), array = log.makers[key], log.tensors[key]
            yield f"They first part at step {index}: {step.title}, on {step.backend}"
            yield f"  tensor {key}, {array.dtype} {list(array.shape)}: {_verdict(error, tolerance)}"
            yield f"  the last that agreed: {agreed}"
            return
        agreed = key
    yield f"They part after the last tensor that both have, {agreed}"


def _show_steps(model: Module, name: str, options: Namespace) -> bool:
    """False if a delegate was named and ran nothing, since nothing is then confirmed."""
    steps = model.explain(name)
    counts, total = Counter(step.backend for step in steps), sum(step.multiply_adds for step in steps)
    shares = [f"{count:,} {backend}{_share(steps, backend, total)}" for backend, count in counts.items()]
    show(f"steps: {', '.join(shares) or 'none'}")
    if options.backend in DELEGATES and options.backend not in counts:
        show(f"{options.backend} ran none of them", *(f"  {why}" for why in {s.reason: 0 for s in steps if s.reason}))
        return False
    return True


def _share(steps: Sequence[Step], backend: str, total: int) -> str:
    own = sum(step.multiply_adds for step in steps if step.backend == backend)
    return f" ({own / total:.1%} of the multiply-adds)" if total else ""


def _tolerance(method: ResolvedMethod, options: Namespace) -> float:
    return float(options.tolerance or usual_tolerance(method))


def _verdict(error: float, tolerance: float) -> str:
    if error == np.inf:
        return "differs in its shape, an integer, a NaN or an infinity"
    return f"{'within' if error <= tolerance else 'PAST'} the tolerance of {tolerance:g}, off by {error:.2g}"


def _value_of(value: BundledValue) -> Any:
    return constant_of(value).array() if isinstance(value, TensorRecord) else value
