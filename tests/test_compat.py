"""`pte.compat`. A small stand-in takes the place of PyTorch, which the tests do not have."""

import io
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import pte
from pte import compat
from pte.compat import Runtime, Verification, _load_for_executorch, options
from pte.format.flatbuffer import STRING, U64, UNUSED, FlatBuffer, Table, Vector
from tests.builder import MethodBuilder, program_bytes
from tests.cases import read_case
from tests.runtime.programs import doubling

ADD = read_case("add")
XNNPACK = "XnnpackBackend"


class Tensor:
    def __init__(self, array, dtype="other"):
        self.array, self.dtype = array, dtype

    def numpy(self, force):
        assert self.dtype != "bfloat16"
        return self.array

    def float(self):
        return Tensor(self.array)

    def bfloat16(self):
        return Tensor(self.array, "bfloat16")


@pytest.fixture
def torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, from_numpy=Tensor, bfloat16="bfloat16"))


@pytest.fixture
def registry():
    """Its options are put back afterwards."""
    registry = Runtime.get().backend_registry
    before = registry.get_option(XNNPACK, {"workspace_sharing_mode": 0, "weight_cache_enabled": False})
    yield registry
    registry.set_option(XNNPACK, before)


def forward(source, **keywords):
    return Runtime.get().load_program(source, **keywords).load_method("forward")


@pytest.mark.parametrize("opened", [Path, str, Path.read_bytes, lambda path: io.BytesIO(path.read_bytes())])
def test_arrays_give_arrays_that_later_calls_leave_alone(opened):
    method, call = forward(opened(ADD.path), verification=Verification.Minimal), ADD.calls[0]
    outputs = method.execute(call.inputs)
    method.execute([array + 1 for array in call.inputs])
    ADD.check(outputs, call)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_torch_tensors_give_torch_tensors(torch, dtype):
    kind = dtype if dtype == "bfloat16" else "other"
    (result,) = forward(program_bytes(doubling(dtype, (2,)))).execute(Tensor(np.float32([1, 2]), kind))
    assert (type(result), result.dtype, result.array.tolist()) == (Tensor, kind, [2, 4])


def test_methods_share_their_state():
    case = read_case("state-shared")
    program = Runtime.get().load_program(case.path)
    assert program.method_names >= {call.method for call in case.calls}
    for call in case.calls:
        case.check(program.load_method(call.method).execute(call.inputs), call)


@pytest.mark.parametrize(
    "name", ["several-methods", "state-shared", "nested-inputs", "keyword-inputs", "dynamic-batch"]
)
def test_a_module_runs_each_method_on_flat_inputs(name):
    case = read_case(name)
    module = _load_for_executorch(str(case.path))
    assert set(module.method_names()) == {call.method for call in case.calls}
    for call in case.calls:
        assert module.method_meta(call.method).num_inputs() == len(call.inputs)
        case.check(module.run_method(call.method, tuple(call.inputs)), call)


def test_a_modules_ways_to_call_forward():
    module, (first, second) = compat._load_for_executorch_from_buffer(ADD.path.read_bytes()), ADD.calls
    with pytest.raises(RuntimeError, match="was not set"):
        module.plan_execute("forward")
    ADD.check(module.forward(first.inputs, clone_outputs=False), first)
    ADD.check(module(second.inputs), second)
    ADD.check(module.plan_execute("forward"), second)
    assert _load_for_executorch(read_case("several-methods").path).run_method("stops") == [2, 7]


def test_outputs_that_are_not_cloned_can_be_fed_back():
    method, total = forward(ADD.path), np.ones(1, np.float32)
    for _ in range(3):
        (total,) = method.execute([total, total], clone_outputs=False)
    assert total.tolist() == [8]


def test_a_mutated_input_leads_the_outputs_and_the_callers_array_stays():
    case = read_case("mutated-input")
    call = case.calls[0]
    inputs = [array.copy() for array in call.inputs]
    mutated, *outputs = forward(case.path).execute(inputs)
    case.check(outputs, call)
    np.testing.assert_allclose(mutated, call.mutated[0], case.rtol)
    np.testing.assert_array_equal(inputs, call.inputs)


def test_an_unplanned_input_is_mutated_where_it_is():
    b = MethodBuilder(output_spec="$")
    x = b.input("float32", (2,), planned=False)
    b.output(b.call("aten::add_.Tensor", x, x, 1), 7)
    array = np.float32([1, 2])
    mutated, _ = forward(program_bytes(b)).execute(array)
    assert mutated.tolist() == array.tolist() == [2, 4]
    assert not np.shares_memory(mutated, array)


@pytest.mark.parametrize(
    "opened",
    [
        lambda path, data: forward(path, data_path=data).execute,
        lambda path, data: forward(path.read_bytes(), data_path=str(data)).execute,
        lambda path, data: _load_for_executorch(str(path), str(data)),
        lambda path, data: compat._load_for_executorch_from_buffer(path.read_bytes(), data.read_bytes()),
    ],
)
def test_weights_come_from_a_data_file(opened):
    case = read_case("external-weights")
    case.check(opened(case.path, *case.data)(case.calls[0].inputs), case.calls[0])


def test_a_bad_data_file_is_refused_at_once_and_an_absent_one_when_it_is_needed():
    for data, words in (("absent.ptd", "cannot open absent.ptd"), (ADD.path, "add.pte is ")):
        with pytest.raises(RuntimeError, match=words):
            Runtime.get().load_program(ADD.path, data_path=data)
    program = Runtime.get().load_program(read_case("external-weights").path)
    with pytest.raises(RuntimeError, match="weight"):
        program.load_method("forward")


def test_a_backend_keeps_the_options_that_it_knows(registry):
    asked = {"workspace_sharing_mode": 9, "weight_cache_enabled": True, "packed_cache_path": "x", "other": 4}
    defaults = {"workspace_sharing_mode": 2, "weight_cache_enabled": False, "packed_cache_path": "", "other": 4}
    assert registry.get_option(XNNPACK, asked) == defaults
    registry.set_option(XNNPACK, {"workspace_sharing_mode": 0, "other": 5})
    assert registry.get_option(XNNPACK, asked) == defaults | {"workspace_sharing_mode": 0}
    assert registry.get_option("MPSBackend", asked) == asked


@pytest.mark.parametrize(
    ("backend", "wrong", "kind", "words"),
    [
        ("QnnBackend", {}, RuntimeError, "no backend 'QnnBackend'"),
        (XNNPACK, {"workspace_sharing_mode": 3}, RuntimeError, "must be 0, 1 or 2"),
        (XNNPACK, {"workspace_sharing_mode": True}, RuntimeError, "must be of type int"),
        (XNNPACK, {"other": 1.5}, TypeError, "must be a bool, int or str"),
    ],
)
def test_one_wrong_option_sets_none(registry, backend, wrong, kind, words):
    with pytest.raises(kind, match=words):
        registry.set_option(backend, {"weight_cache_enabled": True} | wrong)
    assert registry.get_option(XNNPACK, {"weight_cache_enabled": True}) == {"weight_cache_enabled": False}


def test_the_options_of_a_load_may_name_any_backend_and_outlive_nothing(registry):
    case, given = read_case("cnn-xnnpack"), {XNNPACK: {"workspace_sharing_mode": 1}, "CudaBackend": {"other": "x"}}
    case.check(forward(case.path, backend_options=given).execute(case.calls[0].inputs), case.calls[0])
    assert registry.get_option(XNNPACK, given[XNNPACK]) == {"workspace_sharing_mode": 2}
    for wrong in ([XNNPACK], {XNNPACK: 3}, {XNNPACK: {"other": None}}):
        with pytest.raises(TypeError, match="must be a"):
            forward(case.path, backend_options=wrong)


def test_the_size_of_the_thread_pool_reaches_the_next_load(monkeypatch):
    seen, load = [], pte.load
    monkeypatch.setattr(options.thread_pool, "size", None)
    monkeypatch.setattr(pte, "load", lambda *args, **given: seen.append(given["threads"]) or load(*args, **given))
    module = _load_for_executorch(ADD.path)
    compat._unsafe_reset_threadpool(3)
    compat._unsafe_reset_threadpool(0)
    with pytest.raises(ValueError, match="got -1"):
        compat._unsafe_reset_threadpool(-1)
    ADD.check(module(ADD.calls[0].inputs), ADD.calls[0])
    assert (seen, compat._threadpool_get_thread_count()) == ([3], 3)


def test_metadata_reads_as_executorch_prints_it():
    info = "TensorInfo(sizes=[1], dtype=Float, is_memory_planned=True, nbytes=4)"
    meta = forward(ADD.path).metadata
    assert repr(meta) == (
        f"MethodMeta(name='forward', num_inputs=2, input_tensor_meta=['{info}', '{info}'], "
        f"num_outputs=1, output_tensor_meta=['{info}'])"
    )
    assert (meta.input_tensor_meta(1).sizes(), meta.output_tensor_meta(0).dtype(), meta.num_attributes()) == (
        (1,),
        6,
        0,
    )
    assert (meta.input_tensor_meta(0).dtype_name(), meta.input_tensor_meta(0).device()) == ("float32", "cpu")


def test_the_registries():
    runtime = Runtime.get()
    assert runtime.backend_registry.is_available("XnnpackBackend")
    assert "QnnBackend" not in runtime.backend_registry.registered_backend_names
    assert "aten::add.out" in runtime.operator_registry.operator_names
    assert XNNPACK in compat._get_registered_backend_names()
    assert "llama::gated_delta_rule.out" in compat._get_operator_names()


def test_failures_are_of_executorchs_kinds():
    program = Runtime.get().load_program(ADD.path)
    for kind, action in (
        (KeyError, lambda: program.load_method("absent")),
        (IndexError, lambda: program.metadata("forward").input_tensor_meta(9)),
        (TypeError, lambda: Runtime.get().load_program(3)),
        (RuntimeError, lambda: Runtime.get().load_program("absent.pte")),
        (RuntimeError, lambda: program.write_etdump_result_to_file("a", "b")),
        (RuntimeError, lambda: _load_for_executorch(ADD.path).run_method("absent")),
        (RuntimeError, lambda: program.load_method("forward").execute([np.ones(2, np.float32)] * 2)),
        (ValueError, lambda: program.load_method("forward").execute([np.ones(1, np.float64)] * 2)),
    ):
        with pytest.raises(kind):
            action()
    with pytest.raises(RuntimeError, match="input 0, 1 of 2 was not set") as caught:
        program.load_method("forward").execute([])
    assert (isinstance(caught.value, pte.Error), caught.value.code) == (True, 0x12)


def test_an_etdump_has_a_run_for_each_call(tmp_path):
    program = Runtime.get().load_program(ADD.path, enable_etdump=True, debug_buffer_size=10**6)
    for _ in range(2):
        program.load_method("forward").execute(ADD.calls[0].inputs)
    program.write_etdump_result_to_file(str(tmp_path / "dump"), str(tmp_path / "buffer"))
    data = (tmp_path / "dump").read_bytes()
    assert (struct.unpack_from("<I", data), data[8:12]) == ((len(data) - 4,), b"ED00")
    timed = Table("Timed", name=STRING, **dict.fromkeys("abcde", UNUSED), start=U64, end=U64)
    run = Table("Run", name=STRING, a=UNUSED, b=UNUSED, events=Vector(Table("Event", timed=timed)))
    runs = FlatBuffer(memoryview(data[4:])).root(Table("Dump", version=UNUSED, runs=Vector(run))).runs
    assert [[event.timed.name for event in each.events] for each in runs] == [["add", "Method::execute"]] * 2
    assert 0 < runs[0].events[0].timed.start <= runs[0].events[0].timed.end <= runs[1].events[0].timed.start


def test_a_module_writes_an_etdump_with_no_debug_buffer(tmp_path):
    module = _load_for_executorch(ADD.path, enable_etdump=True)
    module(ADD.calls[0].inputs)
    module.write_etdump_result_to_file(str(tmp_path / "dump"))
    assert [b"Method::execute" in path.read_bytes() for path in tmp_path.iterdir()] == [True]
    assert (module.has_etdump(), _load_for_executorch(ADD.path).has_etdump()) == (True, False)


def test_torch_is_never_imported(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    script = (
        f"import sys, numpy; sys.path.append({str(tmp_path)!r}); import pte.testing; from pte.compat import Runtime;"
        f"Runtime.get().load_program({str(ADD.path)!r}).load_method('forward').execute([numpy.ones(1, 'f')] * 2)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(pte.__file__).parents[1], check=True)
