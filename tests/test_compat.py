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
from pte.compat import Runtime, Verification
from pte.format.flatbuffer import STRING, U64, UNUSED, FlatBuffer, Table, Vector
from tests.builder import program_bytes
from tests.cases import read_case
from tests.runtime.programs import doubling

ADD = read_case("add")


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


def forward(source, **options):
    return Runtime.get().load_program(source, **options).load_method("forward")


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


def test_the_registries():
    runtime = Runtime.get()
    assert runtime.backend_registry.is_available("XnnpackBackend")
    assert "CoreMLBackend" not in runtime.backend_registry.registered_backend_names
    assert "aten::add.out" in runtime.operator_registry.operator_names


def test_failures_are_of_executorchs_kinds():
    program = Runtime.get().load_program(ADD.path)
    for kind, action in (
        (KeyError, lambda: program.load_method("absent")),
        (IndexError, lambda: program.metadata("forward").input_tensor_meta(9)),
        (TypeError, lambda: Runtime.get().load_program(3)),
        (RuntimeError, lambda: Runtime.get().load_program("absent.pte")),
        (RuntimeError, lambda: program.write_etdump_result_to_file("a", "b")),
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


def test_torch_is_never_imported(tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    script = (
        f"import sys, numpy; sys.path.append({str(tmp_path)!r}); import pte.testing; from pte.compat import Runtime;"
        f"Runtime.get().load_program({str(ADD.path)!r}).load_method('forward').execute([numpy.ones(1, 'f')] * 2)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(pte.__file__).parents[1], check=True)
