"""What holds for the exported fx, Vulkan and Core ML programs, beyond giving their outputs."""

import numpy as np
import pytest

import pte
from pte.graph.ir import Value
from pte.graph.payloads import bits
from pte.graph.payloads.aten.names import operator_for, qualified
from pte.graph.payloads.aten.rows import rows
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.site import CallSite
from pte.kernels.symbolic import symbol
from tests.accel.tracing import needs_engine
from tests.cases import read_case
from tests.graph.payloads.checking import PAYLOADS

LIFTED = sorted(path for form in ("cpu", "native", "vulkan", "coreml") for path in PAYLOADS.glob(f"*-{form}*.pte"))
STATEFUL = [PAYLOADS / f"cache-{form}.pte" for form in ("native", "vulkan", "coreml-half")]


def stem(path):
    return path.stem


@needs_engine
@pytest.mark.parametrize("path", LIFTED, ids=stem)
def test_no_step_is_left_to_numpy(path):
    assert [(step.operators, step.reason) for step in pte.load(path).explain() if step.backend == "reference"] == []


@needs_engine
@pytest.mark.parametrize("form", ["cpu", "native", "vulkan", "coreml-17", "coreml-half"])
def test_a_network_takes_about_as_few_steps_as_its_portable_form(form):
    steps, portable = (pte.load(PAYLOADS / f"classifier-{name}.pte").explain() for name in (form, "portable"))
    assert len(steps) <= len(portable) + 2


@needs_engine
@pytest.mark.parametrize("form", ["native", "vulkan", "coreml-18"])
def test_a_table_and_a_layer_in_four_bits_take_less_than_a_byte_for_each_weight(form):
    needs = pte.Program.load(PAYLOADS / f"weights-int4-{form}.pte").memory_requirements()
    assert needs.weights < (256 + 64) * 64


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize("path", STATEFUL, ids=stem)
def test_a_payloads_state_is_the_modules_to_save_copy_and_reset(path, backend):
    case, model = read_case(path), pte.load(path, backend=backend)
    first, second, *_ = case.calls
    model(*first.inputs)
    restored = pte.load(path, backend=backend)
    restored.load_state_dict(model.state_dict())
    for twin in (restored, model.clone()):
        case.check(twin(*second.inputs), second)
    model.reset()
    case.run(model)


@pytest.mark.parametrize(
    "name", ["cache-native", "cache-vulkan", "cache-coreml-half", "branches-native", "dynamic-sizes-coreml-17"]
)
def test_a_cached_plan_gives_the_same(name, tmp_path):
    case = read_case(PAYLOADS / f"{name}.pte")
    for _ in range(2):
        case.run(pte.load(case.path, cache=tmp_path))


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize("form", ["vulkan", "coreml-17"])
def test_a_position_past_the_table_is_refused(form, backend):
    model = pte.load(PAYLOADS / f"window-at-position-{form}.pte", backend=backend)
    with pytest.raises(pte.InvalidArgument):
        model(np.zeros((2, 3), np.float32), np.array([7]))


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_a_size_that_the_payload_fixes_is_required(backend):
    model = pte.load(PAYLOADS / "dynamic-sizes-coreml-17.pte", backend=backend)
    with pytest.raises(pte.InvalidArgument):
        model(np.zeros((2, 4, 5), np.float32), np.zeros((1, 2, 4, 3), np.float32))


def test_an_fx_graph_names_all_that_it_lacks_and_takes_the_users_operators():
    case = read_case(PAYLOADS / "classifier-cpu.pte")
    program = (
        case.path.read_bytes().replace(b"aten.sigmoid", b"mine.sigmoid").replace(b"aten.hardtanh", b"mine.hardtanh")
    )
    with pytest.raises(pte.OperatorMissing, match=r"lacks: 'mine::hardtanh\.default', 'mine::sigmoid\.default'; "):
        pte.load(program).explain()
    operators = {"mine::sigmoid.out": lambda x: 1 / (1 + np.exp(-x)), "mine::hardtanh.out": np.clip}
    for backend in ("reference", "auto"):
        case.run(pte.load(program, backend=backend, operators=operators))


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("torch.ops.aten.add.Tensor", "aten::add.out"),
        ("torch.ops.aten.relu_.default", "aten::relu.out"),
        ("torch.ops.aten.slice.Tensor", "aten::slice_copy.Tensor_out"),
        ("aten.sum.dim_IntList", "aten::sum.IntList_out"),
        ("aten.__lshift__.Scalar", "aten::__lshift__.Scalar_out"),
        ("aten.topk.default", "aten::topk.values"),
        ("quantized_decomposed.dequantize_per_tensor.tensor", "quantized_decomposed::dequantize_per_tensor.Tensor_out"),
        ("update_cache.default", "llama::update_cache.out"),
        ("_operator.mod", "executorch_prim::mod.Scalar"),
        ("ge", "executorch_prim::ge.Scalar"),
    ],
)
def test_a_functional_name_finds_its_out_variant(target, name):
    assert operator_for(qualified(target), {}).name == name


@pytest.mark.parametrize("width", range(1, 9))
def test_narrow_integers_are_read_from_the_lowest_bit_up(width):
    numbers = np.random.default_rng(width).integers(0, 2**width, 13).astype(np.uint8)
    packed = np.packbits(np.unpackbits(numbers[:, None], 1, count=width, bitorder="little"), bitorder="little")
    np.testing.assert_array_equal(bits.unpacked(packed, width, 13), numbers)
    np.testing.assert_array_equal(bits.signed(packed, width, 13), numbers - (numbers.astype(int) >> width - 1 << width))


@pytest.mark.parametrize(("dims", "bound"), [(None, (4,)), (0, (4, 1)), ([1, -1], (1, 4))])
def test_a_varying_size_of_at_most_one_is_squeezed(dims, bound):
    value = Value(pte.ScalarType.FLOAT32, (symbol(0, 1), symbol(0, 4), 1))
    assert rows["aten::squeeze_copy"](Composer(CallSite([], None, {})), value, dims).bound == bound
