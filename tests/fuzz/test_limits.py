"""A file may go as far as each stated limit, and one that goes past it is refused by the limit's name."""

import tracemalloc

import numpy as np
import pytest

import pte
from pte.core import limits
from tests.builder import MethodBuilder, assemble, program_bytes, program_tree
from tests.flatbuffer_writer import Packed
from tests.payload_writer import Xnnpack
from tests.runtime.programs import doubling, load

ADD, TRANSPOSE, PAD, SLICE = 1, 5, 10, 35


def with_rank(count):
    return program_bytes(doubling(sizes=(1,) * count))


def with_empty_extent(count):
    return program_bytes(doubling(sizes=(count, 0)))


def with_arenas(count):
    b = doubling()
    b.tensor("float32", (1,), arena=count - 1)
    return program_bytes(b)


def with_methods(count):
    return program_bytes(*(MethodBuilder(f"method {index}") for index in range(count)))


def with_list_length(count):
    b = doubling()
    b.list("bool", [True] * count)
    return program_bytes(b)


def with_inputs(count):
    b = MethodBuilder()
    b.inputs = [b.scalar()] * count
    return program_bytes(b)


def with_outputs(count):
    b = MethodBuilder()
    b.outputs = [b.scalar()] * count
    return program_bytes(b)


def with_jumps(count):
    b = MethodBuilder()
    condition = b.scalar(True)
    for _ in range(count):
        b.jump_false(condition, 0)
    return program_bytes(b)


def with_nesting(count):
    b = doubling()
    b.output_spec = "T1#1(" * count + "$" + ")" * count
    return program_bytes(b)


def with_recipe_depth(count):
    p = Xnnpack()
    input, weight = p.input((2, 2)), p.constant(np.eye(2, dtype=np.float32))
    for _ in range(count):
        p.node(TRANSPOSE, 2, [1, 0], weight, weight := p.value((2, 2)))
    p.node(ADD, input, weight, p.output((2, 2)))
    return p.program()


@pytest.mark.parametrize(
    "make",
    [
        *(with_rank, with_empty_extent, with_arenas, with_methods, with_list_length),
        *(with_inputs, with_outputs, with_jumps, with_nesting, with_recipe_depth),
    ],
)
def test_a_count(make, backend):
    name = make.__name__.replace("with", "max").upper()
    pte.load(make(getattr(limits, name)), backend=backend)
    with pytest.raises(pte.InvalidProgram, match=name):
        pte.load(make(getattr(limits, name) + 1), backend=backend)


@pytest.mark.parametrize(("name", "part"), [("MAX_VALUES", "values"), ("MAX_INSTRUCTIONS", "instructions")])
def test_a_long_vector_is_refused_by_its_length_alone(name, part, backend):
    root, body = program_tree(doubling())
    method, count = root.slots[1][0], getattr(limits, name) + 1
    (method if part == "values" else method.slots[5][0]).slots[2] = Packed(b"\xff" * 4 * count, count, 4)
    with pytest.raises(pte.InvalidProgram, match=name):
        pte.load(assemble(root, body), backend=backend)


def test_a_payloads_nodes_count_as_instructions(backend, monkeypatch):
    monkeypatch.setattr(limits, "MAX_INSTRUCTIONS", 1)
    with pytest.raises(pte.InvalidProgram, match=r"nodes of payloads .* MAX_INSTRUCTIONS"):
        pte.load(with_recipe_depth(0), backend=backend)


def test_elements(backend):
    with pytest.raises(pte.InvalidProgram, match="MAX_ELEMENTS"):
        load(doubling(sizes=(2**24, 2**24 + 1)), backend=backend)


def test_a_shared_list_counts_for_each_call(backend):
    b = MethodBuilder()
    x, out = b.input("float32", (0,)), b.tensor("float32", (0,))
    tensors = b.list("tensor", [x] * limits.MAX_LIST_LENGTH)
    for _ in range(limits.MAX_ARGUMENTS // limits.MAX_LIST_LENGTH):
        b.call("aten::cat.out", tensors, 0, out=out)
    with pytest.raises(pte.InvalidProgram, match="MAX_ARGUMENTS"):
        load(b, backend=backend)


def test_a_size_with_too_many_terms(backend):
    b = MethodBuilder()
    inputs = [b.input("float32", (2,), dynamic=True) for _ in range(40)]
    sizes = [b.call("aten::sym_size.int", x, 0, out=b.scalar()) for x in inputs]
    sums = [b.call("executorch_prim::add.Scalar", size, 1, out=b.scalar()) for size in sizes]
    b.output(b.call("aten::view_copy.out", inputs[0], sums, out=b.tensor("float32", (2,), dynamic=True)))
    # The reference backend has the numbers, and never multiplies symbols.
    with pytest.raises(pte.Error, match="view_copy" if backend == "reference" else "MAX_TERMS"):
        load(b, backend=backend)(*[np.ones(2, np.float32)] * 40)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


VAST, LONG = 2**27, 2**14
IMAGE, ROW, COLUMN, INDICES = ones(1, 1, 4, 4), ones(1, LONG), ones(LONG, 1), np.zeros(LONG, np.int64)
HEADS = ones(1, LONG, 1, 1)
# Each asks for at least 128 MB, where its tensors take less than one.
GREEDY_CALLS = [
    ("full.out", [VAST], 1.5),
    ("expand_copy.out", ones(1, dtype=np.int8), [VAST], False),
    ("resize.out", IMAGE, [VAST], None),
    ("arange.start_out", 0, VAST, 1),
    ("tril_indices.out", LONG, LONG, 0),
    ("rand.out", [VAST]),
    ("randperm.out", VAST),
    ("repeat.out", IMAGE, [1, 1, LONG, LONG]),
    ("repeat_interleave.Tensor_out", np.array([2**62] * 4), None),
    ("constant_pad_nd.out", IMAGE, [0, VAST], 0),
    ("replication_pad2d.out", IMAGE, [0, VAST, 0, 0]),
    ("max_pool2d_with_indices.out", IMAGE, [VAST, 1], [1], [VAST // 2, 0], [1], False),
    ("_adaptive_avg_pool2d.out", IMAGE, [LONG, LONG]),
    ("convolution.out", IMAGE, IMAGE, None, [LONG], [LONG], [1], False, [0], 1),
    ("convolution.out", IMAGE, IMAGE, None, [LONG], [0], [1], True, [0], 1),
    ("upsample_nearest2d.vec_out", IMAGE, None, [4e3, 4e3]),
    ("_fft_c2r.out", ones(3, dtype=np.complex64), [0], 0, VAST),
    ("histc.out", IMAGE, VAST, 0, 1),
    ("bincount.out", np.array([VAST]), None, 0),
    ("nonzero_static.out", IMAGE, VAST, 0),
    ("add.out", COLUMN, ROW, 1),
    ("where.self_out", COLUMN > 0, ROW, ROW),
    ("masked_select.out", COLUMN, ROW > 0),
    ("mm.out", COLUMN, ROW),
    ("linear.out", COLUMN, COLUMN, None),
    ("_cdist_forward.out", COLUMN, COLUMN, 2.0, None),
    ("linalg_qr.out", COLUMN, "complete"),
    ("linalg_pinv.atol_rtol_tensor_out", ROW, ROW, None, False),
    ("linalg_pinv.atol_rtol_tensor_out", COLUMN, ROW, None, False),
    ("embedding.out", ROW, INDICES, -1, False, False),
    ("index_select.out", ROW, 0, INDICES),
    ("index.Tensor_out", ones(1, 1), [INDICES[None], INDICES[:, None]]),
    ("llama::custom_sdpa.out", HEADS, HEADS, HEADS, 0, None, 0.0, True, None),
]


def refused_before_allocating(method, *inputs, match=None, **options):
    tracemalloc.start()
    try:
        with pytest.raises(pte.Error, match=match):
            pte.load(method if isinstance(method, bytes) else program_bytes(method), **options)(*inputs)
        return tracemalloc.get_traced_memory()[1] < 1 << 24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("call", GREEDY_CALLS, ids=lambda call: call[0])
def test_arguments_that_ask_for_far_more_than_the_tensors_hold(call, backend):
    """The tensors are constants, so all backends but the reference meet the call as they fold it at load."""
    b, (name, *args) = MethodBuilder(), call
    b.output(b.call(name if "::" in name else f"aten::{name}", *args, out=b.tensor("float32", (2,))))
    assert refused_before_allocating(b, backend=backend, match=None if "expand" in name else "MAX_GROWTH")


def test_max_memory_bounds_a_kernel_whose_result_has_no_bound(backend):
    b = MethodBuilder()
    b.output(b.call("aten::arange.out", VAST, out=b.tensor("int64", (1,), dynamic=2, planned=False)))
    assert refused_before_allocating(b, backend=backend, max_memory=1 << 20, match="max_memory")


def test_max_memory_bounds_the_tensors_inside_a_payload(backend):
    p = Xnnpack()
    input, padded = p.input((1,)), p.value((VAST,))
    p.node(PAD, [0], [VAST - 1], 0.0, input, padded)
    p.node(SLICE, 1, [0], [1], padded, p.output((1,)))
    assert refused_before_allocating(p.program(), ones(1), backend=backend, max_memory=1 << 20, match="max_memory")


def test_a_polynomials_degree(backend):
    def chebyshev_at_one(degree):
        b = MethodBuilder()
        name = "aten::special_chebyshev_polynomial_t.n_scalar_out"
        b.output(b.call(name, b.input("float32", (1,)), degree, out=b.tensor("float32", (1,))))
        return load(b, backend=backend)(ones(1))[0]

    assert chebyshev_at_one(limits.MAX_DEGREE) == 1
    with pytest.raises(pte.NotSupported, match="MAX_DEGREE"):
        chebyshev_at_one(limits.MAX_DEGREE + 1)
