"""Files and arrays work at any address. x86 forgives most misaligned loads; 32-bit Arm, in `.ci/arm`, traps."""

import numpy as np
import pytest

import pte
from tests.cases import read_case
from tests.graph.payloads.checking import PAYLOADS
from tests.runtime.programs import doubling, load

# Between them: packed weights, weights that are read in place, external ones, int64 inputs, and each payload.
CASES = [
    *("encoder", "kv-cache", "unplanned", "external-weights", "half"),
    *(PAYLOADS / f"{name}.pte" for name in ("classifier-int8", "linear-int4", "elementwise-mps", "encoder-xnnpack")),
]


def shifted(array, offset):
    """A copy that begins `offset` bytes past a cache line."""
    whole = np.empty(array.nbytes + 128, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, whole, -whole.ctypes.data % 64 + offset)
    copy[...] = array
    return copy


@pytest.mark.parametrize("offset", [1, 4])
@pytest.mark.parametrize("name", CASES, ids=lambda name: getattr(name, "stem", name))
def test_a_program_its_weights_its_inputs_and_its_outputs_may_be_misaligned(name, offset, backend):
    case = read_case(name)
    program, *data = (shifted(np.fromfile(path, np.uint8), offset) for path in [case.path, *case.data])
    model = pte.load(program, data=data, backend=backend)
    for call in case.calls:
        out = [shifted(np.zeros_like(expected), offset) for expected in call.outputs]
        model.execute(call.method, *(shifted(x, offset) for x in call.inputs), out=out)
        case.check(out, call)


@pytest.mark.parametrize("offset", [1, 2, 4])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int16"])
def test_an_input_that_is_not_planned_and_its_destination_may_be_misaligned(dtype, offset, backend):
    x = np.arange(37, dtype=dtype)
    out = shifted(np.zeros_like(x), offset)
    load(doubling(dtype, x.shape, planned=False), backend=backend)(shifted(x, offset), out=out)
    assert out.tolist() == list(range(0, 74, 2))
