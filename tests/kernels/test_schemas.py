"""What each schema says agrees with its own NumPy kernel. A new operator needs no test here, only samples."""

from dataclasses import replace

import numpy as np
import pytest

import pte
from docs.generate_operators import DECOMPOSED, OWN_STEP, way_of
from pte.accel.cpu import CpuBackend
from pte.core import dtypes
from pte.core.errors import Error
from pte.core.scalar_type import ScalarType
from pte.graph.decomposition import Decomposer, parts_of
from pte.graph.ir import Value, mapped
from pte.kernels.symbolic import Expr
from pte.plan.targets import TILES
from tests.accel.tracing import needs_engine
from tests.kernels.samples import (
    OPERATORS,
    SAMPLES,
    WITH_PARTS,
    Sizes,
    as_node,
    as_program,
    assert_same,
    call,
    check_on_backend,
)

WITH_SHAPES = [name for name, operator in OPERATORS.items() if operator.infers_shapes]
NATIVE = [name for name in WITH_SHAPES if way_of(OPERATORS[name]) in (OWN_STEP, DECOMPOSED)]


def near(sample):
    """Calls that differ from the sample in one size, axis or flag. The kernel may refuse them."""
    for position, argument in enumerate(sample.arguments):
        variants = []
        if isinstance(argument, np.ndarray):
            variants = [argument[None], *(argument.repeat(n, axis) for axis in range(argument.ndim) for n in (0, 2))]
        elif isinstance(argument, bool):
            variants = [not argument]
        elif isinstance(argument, int) and abs(argument) < 100:
            variants = [argument - 1, argument + 1, -argument]
        elif isinstance(argument, list) and all(type(item) is int for item in argument):
            variants = [argument[1:], [*argument, 1], [item + 1 for item in argument], [-item for item in argument]]
        for variant in variants:
            yield replace(sample, arguments=[*sample.arguments[:position], variant, *sample.arguments[position + 1 :]])


def accepted_calls(name):
    """Each call that both the schema and the kernel take, with static sizes and with dynamic ones."""
    samples = SAMPLES[name]
    variants = [variant for sample in samples[:: len(samples) // 4 + 1] for variant in near(sample)]
    for sample in (*samples, *variants):
        try:
            expected = sample.by_kernel()
        except Error:
            continue
        for sizes in (Sizes(dynamic=False), Sizes(dynamic=True)):
            if found := as_node(sample, sizes):
                yield sample, expected, sizes, *found


def evaluated(parts, arrays, sizes):
    """Every value, by the parts' kernels. One of them that is a check raises if it fails."""
    known = dict(arrays)

    def read(arg):
        if isinstance(arg, Value):
            return arg.constant.array() if arg.constant else known[arg]
        return sizes.of(arg) if isinstance(arg, Expr) else arg

    for part in parts:
        if part.defines_symbols:
            sizes.measured[part.outputs[0].symbol.atom] = part.operator.function(*mapped(read, part.args))
            continue
        results = call(part.operator, mapped(read, part.args), [output.scalar_type for output in part.outputs])
        known.update(zip([*part.outputs, *(part.args[position] for position in part.operator.writes)], results))
    return known


@pytest.mark.parametrize("name", WITH_SHAPES)
def test_the_shapes_are_those_of_the_kernels_results(name):
    calls = list(accepted_calls(name))
    assert calls, "it needs a sample that its schema gives shapes for"
    for sample, expected, sizes, node, _ in calls:
        for output, result in zip(node.outputs, expected):
            if output is not None and result is not None:
                assert tuple(map(sizes.of, output.shape)) == np.shape(result), str(sample)


@pytest.mark.parametrize("name", sorted({OPERATORS[name].canonical for name in WITH_PARTS}))
def test_the_parts_give_the_kernels_results(name):
    calls = (
        found for overload in WITH_PARTS if OPERATORS[overload].canonical == name for found in accepted_calls(overload)
    )
    decomposed = [(parts, *found) for found in calls if (parts := parts_of(found[3]))]
    assert decomposed, "it needs a sample that decomposes"
    for parts, sample, expected, sizes, node, arrays in decomposed:
        known = evaluated(parts, arrays, sizes)
        for value, result in zip([*node.outputs, *(node.args[at] for at in node.operator.writes)], expected):
            if value is not None and result is not None:
                assert_same(known[value], result, str(sample))
        assert [origin for part in parts for origin in part.origins] == [node.operator.name]


@pytest.mark.parametrize("name", [name for name in WITH_SHAPES if any(OPERATORS[name].results)])
def test_the_stated_result_types_are_pytorchs(name):
    for sample in SAMPLES[name]:
        assert all(stated in (None, recorded) for stated, recorded in zip(OPERATORS[name].results, sample.types))


@needs_engine
@pytest.mark.parametrize("name", NATIVE)
def test_the_engine_takes_a_sample_of_each_operator_that_is_listed_as_native(name):
    cpu = CpuBackend(TILES["generic"], low_memory=False)
    decomposer = Decomposer(cpu.refusals, {})

    def is_taken(sample, constants):
        node, _ = as_node(sample, Sizes(dynamic=False), constants) or (None, None)
        if node:
            node.forget_outputs(lambda output: False)
        return node and (cpu.refusal(node) is None or decomposer.parts(node))

    assert any(is_taken(sample, constants) for sample in SAMPLES[name] for constants in (False, True))


@needs_engine
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", [name for name in NATIVE if not OPERATORS[name].internal])
def test_the_native_backend_gives_the_kernels_results(name, dynamic):
    check_on_backend(name, "native", dynamic)


def float32_sample(name):
    is_plain = not (OPERATORS[name].internal or OPERATORS[name].writes)
    fitting = (sample for sample in SAMPLES[name] if ScalarType.FLOAT32 in sample.types and None not in sample.types)
    return next(fitting, None) if is_plain else None


# In `addbmm`, PyTorch rounds after each matrix.
ON_FLOAT32 = [n for n in NATIVE if n == OPERATORS[n].canonical != "aten::addbmm.out" and float32_sample(n)]


def narrowed(sample, half):
    def narrow(arg):
        is_float32 = isinstance(arg, np.ndarray) and dtypes.scalar_type_of(arg.dtype) is ScalarType.FLOAT32
        return dtypes.cast(arg, dtypes.numpy_dtype(half)) if is_float32 else arg

    with np.errstate(over="ignore"):
        arguments = mapped(narrow, sample.arguments)
    return replace(sample, arguments=arguments, types=[half if t is ScalarType.FLOAT32 else t for t in sample.types])


def is_native(program):
    return all(step.backend == "native" for step in pte.load(program, backend="native", threads=1).explain())


@needs_engine
@pytest.mark.parametrize("name", ON_FLOAT32)
def test_what_is_native_in_float32_is_so_in_sixteen_bits(name):
    half = (ScalarType.FLOAT16, ScalarType.BFLOAT16)[len(name) % 2]
    sample = float32_sample(name)
    twin = narrowed(sample, half)
    program, inputs = as_program(twin)
    for got, expected in zip(pte.load(program, backend="native", threads=1)(*inputs), twin.by_kernel()):
        assert_same(got, expected, str(twin))
    assert OPERATORS[name].depends_on_type or is_native(program) or not is_native(as_program(sample)[0])
