"""Changes of layout cancel, so that a model's forms end as one graph."""

from collections import Counter

import numpy as np
import pytest

from pte.format.loaders import BufferDataLoader
from pte.format.program import ProgramFile
from pte.graph.calls import resolve
from pte.graph.inference import infer_shapes
from pte.graph.lifting import lift
from pte.graph.rewrites import rewrite
from pte.graph.vocabulary import PERMUTE, RESHAPE
from tests.graph.payloads.checking import PAYLOADS, check, normal
from tests.payload_writer import Xnnpack

ADD, TRANSPOSE, PAD, CONVERT, CONCATENATE, SLICE = 1, 5, 10, 18, 32, 35
FLOAT16 = 2


def operators(program):
    """How often each occurs after rewriting. A reshape costs nothing, and a clamp has three names."""
    file = ProgramFile(BufferDataLoader(program))
    method = file.method("forward")
    graph = lift(*resolve(method, {}, file.named_data), [])
    infer_shapes(graph)
    rewrite(graph)
    clamps = dict.fromkeys(("aten::relu.out", "aten::hardtanh.out"), "aten::clamp.out")
    return Counter(clamps.get(node.name, node.name) for node in graph.nodes() if node.name != RESHAPE)


def operators_of(name):
    return operators((PAYLOADS / f"{name}.pte").read_bytes())


@pytest.mark.parametrize("form", ["xnnpack", "mps"])
@pytest.mark.parametrize(
    ("model", "recognised"),
    [("classifier", {"aten::silu.out", "aten::hardswish.out"}), ("encoder", {"pte::attention"})],
)
def test_a_lowered_model_ends_as_its_portable_form_does(model, recognised, form):
    found = operators_of(f"{model}-{form}")
    assert found == operators_of(f"{model}-portable")
    assert recognised <= found.keys()


@pytest.mark.parametrize("form", ["half", "dynamic", "int8"])
def test_no_permute_is_left_between_convolutions(form):
    assert PERMUTE not in operators_of(f"classifier-{form}")


def test_a_permute_passes_broadcasts_joins_slices_pads_and_casts():
    x, shift, extra = normal(2, 3, 4, 5), normal(5, 3), normal(2, 1, 5, 3)
    joined = np.concatenate([x.transpose(0, 2, 3, 1) + shift, extra], 1)
    expected = np.pad(joined[:, :, 1:4], [(0, 0), (1, 0), (0, 2), (3, 1)], constant_values=0.5).astype(np.float16)
    p = Xnnpack()
    input, output = p.input(x.shape), p.output((2, 7, 6, 5), FLOAT16, dtype="float16")
    sizes = [(2, 4, 5, 3), (2, 4, 5, 3), (2, 5, 5, 3), (2, 5, 3, 3), expected.shape]
    a, b, c, d, e, f = *map(p.value, sizes), p.value(expected.shape, FLOAT16)
    p.node(TRANSPOSE, 4, [0, 2, 3, 1], input, a)
    p.node(ADD, a, p.constant(shift), b)
    p.node(CONCATENATE, 1, b, p.constant(extra), 0, 0, c)
    p.node(SLICE, 4, [0, 0, 1, 0], [2, 5, 3, 3], c, d)
    p.node(PAD, [0, 1, 0, 3], [0, 0, 2, 1], 0.5, d, e)
    p.node(CONVERT, e, f)
    p.node(TRANSPOSE, 4, [0, 3, 1, 2], f, output)
    check(p, [x], [expected.transpose(0, 3, 1, 2)], tolerance=0)
    assert PERMUTE not in operators(p.program())
