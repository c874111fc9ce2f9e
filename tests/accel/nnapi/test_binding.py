"""The public binding, through real calls on the stand-in."""

import copy
import ctypes
import mmap
import os
import weakref
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import pte
from pte.accel import nnapi
from pte.accel.nnapi import Compilation, Event, Execution, Memory, Model, OperandType, Operation, Result, Type
from pte.accel.nnapi.device import open_device
from pte.accel.nnapi.prototypes import PREFIX, PROTOTYPES
from tests.accel.nnapi.stand_in_library import build

# Too many bytes for NNAPI to copy.
COUNT = 40
RAMP = np.arange(COUNT, dtype=np.float32)
VECTOR = OperandType(Type.TENSOR_FLOAT32, [COUNT])
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE


@contextmanager
def fails_with(result):
    with pytest.raises(nnapi.NnapiError, match=result.name) as caught:
        yield
    assert caught.value.result is result
    assert isinstance(caught.value, pte.Error)


def integer(model, number):
    index = model.add_operand(OperandType(Type.INT32))
    model.set_operand_value(index, np.int32(number))
    return index


def adding(addend=RAMP, ends=VECTOR, finish=True):
    """A model that adds a constant, which is an array or the start of a memory."""
    model = Model()
    left, right, total = map(model.add_operand, (ends, VECTOR, ends))
    if isinstance(addend, Memory):
        model.set_operand_value_from_memory(right, addend, 0, RAMP.nbytes)
    else:
        model.set_operand_value(right, addend)
    model.add_operation(Operation.ADD, [left, right, integer(model, nnapi.Fuse.NONE)], [total])
    model.identify_inputs_and_outputs([left], [total])
    if finish:
        model.finish()
    return model


def compiled(model, devices=None):
    compilation = Compilation(model, devices)
    compilation.finish()
    return compilation


def ready(compilation, input=RAMP):
    execution, output = Execution(compilation), np.zeros(COUNT, np.float32)
    execution.set_input(0, input)
    execution.set_output(0, output)
    return execution, output


@pytest.fixture
def fence():
    """A descriptor to wait on, and one to signal it through."""
    ends = os.pipe()
    yield ends
    for end in ends:
        os.close(end)


def test_devices_describe_themselves():
    accelerator, reference = nnapi.devices()
    assert (accelerator.name, accelerator.type, accelerator.version) == (
        "stand-in",
        nnapi.DeviceType.ACCELERATOR,
        "1.0",
    )
    assert (reference.name, reference.type) == ("nnapi-reference", nnapi.DeviceType.CPU)
    assert accelerator.feature_level == nnapi.runtime_feature_level() == nnapi.FeatureLevel.LEVEL_8
    accelerator.wait()


def test_a_dead_device_says_so(monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "dead-device")
    with fails_with(Result.DEAD_OBJECT):
        nnapi.devices()[0].wait()
    execution, _ = ready(compiled(adding()))
    with execution.start_compute() as event, fails_with(Result.DEAD_OBJECT):
        event.wait()


def test_each_device_says_what_it_supports(monkeypatch):
    monkeypatch.setenv("STAND_IN_UNSUPPORTED", str(Operation.ADD.value))
    model, (accelerator, reference) = adding(), nnapi.devices()
    assert model.get_supported_operations([accelerator]) == [False]
    assert model.get_supported_operations([accelerator, reference]) == [True]
    with fails_with(Result.BAD_DATA):
        compiled(model, [accelerator])
    with fails_with(Result.UNEXPECTED_NULL):
        Compilation(model, [])


def test_options_come_before_finishing_and_questions_after(tmp_path):
    model = adding(finish=False)
    assert not model.is_relaxed
    model.relax_computation_float32_to_float16(True)
    assert model.is_relaxed
    with fails_with(Result.BAD_STATE):
        Compilation(model)
    model.finish()
    with fails_with(Result.BAD_STATE):
        model.add_operand(VECTOR)
    assert model.is_valid
    compilation = Compilation(model)
    compilation.set_preference(nnapi.ExecutePreference.PREFER_LOW_POWER)
    compilation.set_priority(nnapi.ExecutePriority.HIGH)
    compilation.set_caching(tmp_path, bytes(32))
    for directory, token in ((tmp_path, bytes(31)), (tmp_path / "absent", bytes(32))):
        with fails_with(Result.BAD_DATA):
            compilation.set_caching(directory, token)
    with fails_with(Result.BAD_STATE):
        Execution(compilation)
    compilation.finish()
    with fails_with(Result.BAD_STATE):
        compilation.set_priority(nnapi.ExecutePriority.DEFAULT)
    assert compilation.get_preferred_memory_alignment_for_input(0) == 16
    assert compilation.get_preferred_memory_padding_for_input(0) == 32
    assert compilation.get_preferred_memory_alignment_for_output(0) == 64
    assert compilation.get_preferred_memory_padding_for_output(0) == 128


@pytest.mark.parametrize(
    "step",
    [
        lambda model: model.add_operand(OperandType(Type.TENSOR_QUANT8_ASYMM, [1], 0.5, 256)),
        lambda model: model.add_operand(OperandType(Type.TENSOR_FLOAT32, [1], 0.5)),
        lambda model: model.set_operand_value(model.add_operand(OperandType(Type.BOOL)), np.int32(1)),
        lambda model: model.add_operation(Operation.ADD, [0, 1], [2]),
        lambda model: model.add_operation(Operation.RELU, [0], [99]),
        lambda model: model.identify_inputs_and_outputs([1], [2]),
    ],
    ids=["zero point", "scale of floats", "size of a bool", "operand count", "index", "constant as input"],
)
def test_a_refused_step_spoils_the_model(step):
    model = adding(finish=False)
    with fails_with(Result.BAD_DATA):
        step(model)
    assert not model.is_valid
    with fails_with(Result.BAD_STATE):
        model.finish()


@pytest.mark.parametrize(
    ("inputs", "outputs"), [([0, 2], [1]), ([0], [1, 2])], ids=["unread input", "unwritten output"]
)
def test_every_input_is_read_and_every_output_written(inputs, outputs):
    model = Model()
    assert [model.add_operand(VECTOR) for _ in range(3)] == [0, 1, 2]
    model.add_operation(Operation.RELU, [0], [1])
    model.identify_inputs_and_outputs(inputs, outputs)
    with fails_with(Result.BAD_DATA):
        model.finish()


def test_scales_for_each_channel():
    channels = nnapi.SymmPerChannelQuantParams([0.5, 2], channel_dim=1)
    model = Model()
    model.add_operand(OperandType(Type.TENSOR_QUANT8_SYMM_PER_CHANNEL, [2, 2], channel_quant=channels))
    model.add_operand(OperandType(Type.TENSOR_FLOAT32, [2, 2]))
    model.add_operation(Operation.DEQUANTIZE, [0], [1])
    model.identify_inputs_and_outputs([0], [1])
    model.finish()
    execution, output = Execution(compiled(model)), bytearray(16)
    execution.set_input(0, bytes([1, 2, 3, 255]))
    execution.set_output(0, output)
    execution.compute()
    assert np.frombuffer(output, np.float32).tolist() == [0.5, 4, 1.5, -2]
    with pytest.raises(pte.InvalidArgument, match="PER_CHANNEL"):
        OperandType(Type.TENSOR_FLOAT32, [2, 2], channel_quant=channels)


def test_dimensions_may_wait_for_the_execution():
    unknown = VECTOR.with_dimensions([0, COUNT])
    compilation = compiled(adding(ends=unknown))
    for rows in (1, 3):
        execution, output = Execution(compilation), np.zeros((rows, COUNT), np.float32)
        execution.set_input(0, np.ones((3, COUNT), np.float32), unknown.with_dimensions([3, COUNT]))
        execution.set_output(0, output)
        if rows < 3:
            with fails_with(Result.OUTPUT_INSUFFICIENT_SIZE):
                execution.compute()
        else:
            execution.compute()
        assert execution.get_output_operand_dimensions(0) == (3, COUNT)
    np.testing.assert_array_equal(output, [RAMP + 1] * 3)


def test_only_a_reusable_execution_runs_twice():
    compilation, input = compiled(adding()), RAMP.copy()
    (once, _), (again, output) = ready(compilation), ready(compilation, input)
    again.set_reusable(True)
    once.compute()
    again.compute()
    with fails_with(Result.BAD_STATE):
        once.compute()
    input[:] = 1
    again.compute()
    np.testing.assert_array_equal(output, RAMP + 1)


def test_a_longer_buffer_needs_padding_enabled():
    execution, output = Execution(compiled(adding())), np.zeros(COUNT + 8, np.float32)
    with fails_with(Result.BAD_DATA):
        execution.set_output(0, output)
    execution.enable_input_and_output_padding(True)
    execution.set_output(0, output)
    execution.set_input(0, RAMP)
    execution.compute()
    np.testing.assert_array_equal(output[:COUNT], 2 * RAMP)


@pytest.mark.parametrize(("measure", "expected"), [(True, 5_000_000_001), (False, None)])
def test_timing(measure, expected):
    execution, _ = ready(compiled(adding(), nnapi.devices()[:1]))
    execution.set_measure_timing(measure)
    execution.compute()
    assert execution.get_duration(nnapi.Duration.IN_DRIVER) == expected


def test_memory_in_a_file_outlives_its_handle(tmp_path):
    path = tmp_path / "shared"
    np.concatenate([RAMP, 10 * RAMP, 0 * RAMP]).tofile(path)
    with path.open("r+b") as file, Memory(3 * RAMP.nbytes, READ_WRITE, file.fileno()) as memory:
        execution = Execution(compiled(adding(memory)))
        with fails_with(Result.BAD_DATA):
            execution.set_input_from_memory(0, memory, 3 * RAMP.nbytes, RAMP.nbytes)
        execution.set_input_from_memory(0, memory, RAMP.nbytes, RAMP.nbytes)
        execution.set_output_from_memory(0, memory, 2 * RAMP.nbytes, RAMP.nbytes, VECTOR)
    execution.compute()
    np.testing.assert_array_equal(np.fromfile(path, np.float32)[-COUNT:], 11 * RAMP)


@pytest.mark.parametrize("adopts", [False, True])
def test_memory_in_a_hardware_buffer(stand_in, adopts):
    buffer = (ctypes.c_size_t * 2)(RAMP.ctypes.data, RAMP.nbytes)
    if adopts:
        made = ctypes.c_void_p()
        assert stand_in.library.ANeuralNetworksMemory_createFromAHardwareBuffer(buffer, ctypes.byref(made)) == 0
        memory = Memory.adopt(made.value)
        assert memory.handle == made.value
    else:
        memory = Memory.from_hardware_buffer(ctypes.addressof(buffer), buffer)
    execution, output = ready(compiled(adding(memory)))
    execution.compute()
    np.testing.assert_array_equal(output, 2 * RAMP)


def test_an_execution_waits_for_its_dependencies(fence):
    compilation, signal = compiled(adding()), Event(fence[0])
    first, middle = ready(compilation)
    second, output = ready(compilation)
    with signal, first.start_compute() as started:
        last = second.start_compute_with_dependencies([signal, started])
        duplicate = signal.get_sync_fence_fd()
        assert os.path.sameopenfile(duplicate, fence[0])
        os.close(duplicate)
    assert not middle.any()
    os.write(fence[1], b"!")
    last.wait()
    np.testing.assert_array_equal([middle, output], [2 * RAMP] * 2)


def test_buffers_live_as_long_as_nnapi_may_read_them(stand_in):
    addend, input = RAMP + 1, RAMP + 2
    alive = [weakref.ref(addend), weakref.ref(input)]
    with adding(addend) as model, compiled(model) as compilation:
        execution, output = ready(compilation, input)
        event = execution.start_compute()
        execution.close()
    del addend, input
    assert stand_in.live_objects == 4
    assert all(reference() is not None for reference in alive)
    event.close()
    np.testing.assert_array_equal(output, 2 * RAMP + 3)
    assert stand_in.live_objects == 0
    assert all(reference() is None for reference in alive)


def test_a_buffer_in_use_cannot_be_resized():
    addend = bytearray(RAMP)
    with adding(addend), pytest.raises(BufferError):
        addend.clear()
    addend.clear()


def test_the_stand_in_notices_a_changed_constant(stand_in):
    addend = RAMP.copy()
    execution, _ = ready(compiled(adding(addend)))
    addend[0] = 5
    with fails_with(Result.BAD_DATA):
        execution.compute()
    assert stand_in.take_violations() == 1


def test_collection_frees(stand_in):
    execution, _ = ready(compiled(adding()))
    assert stand_in.live_objects == 3
    del execution
    assert stand_in.live_objects == 0


def test_use_after_closing_is_an_error():
    model = adding()
    model.close()
    model.close()
    assert not model.is_valid
    for use in (model.finish, lambda: model.handle, lambda: Compilation(model)):
        with pytest.raises(pte.InvalidState, match="Model is closed"):
            use()


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda execution: execution.set_input(2**32, RAMP), "signed 32-bit integer"),
        (lambda execution: execution.set_input(0, RAMP, VECTOR.with_dimensions([-1])), "unsigned 32-bit integer"),
        (lambda execution: execution.set_input(0, RAMP[::2]), "contiguous"),
        (lambda execution: execution.set_input(0, [1.0]), "buffer"),
        (lambda execution: execution.set_output(0, RAMP.tobytes()), "writable"),
        (lambda execution: execution.set_input_from_memory(0, execution, 0, 4), "expected an NNAPI Memory"),
        (copy.copy, "cannot be copied"),
    ],
)
def test_what_c_would_misread_never_reaches_it(misuse, message):
    with pytest.raises(pte.Error, match=message):
        misuse(Execution(compiled(adding())))


def test_no_library(monkeypatch, tmp_path):
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", str(tmp_path / "absent.so"))
    with pytest.raises(pte.NotSupported, match="does not load"):
        Model()


def test_the_first_android_has_only_its_own_functions(monkeypatch, tmp_path):
    newer = [PREFIX + name for name, prototype in PROTOTYPES.items() if prototype.api > 27]
    old = build(tmp_path / "old.so", without=newer)
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", old.path)
    execution, output = ready(compiled(adding()))
    for call in (nnapi.devices, execution.compute, lambda: execution.set_reusable(True)):
        with fails_with(Result.FEATURE_LEVEL_TOO_LOW):
            call()
    execution.start_compute().wait()
    np.testing.assert_array_equal(output, 2 * RAMP)
    with pytest.raises(pte.NotSupported, match="API level 29"):
        open_device()


def test_the_manual_s_example(capsys):
    page = (Path(__file__).parents[3] / "docs" / "nnapi.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out == "[0. 0. 2.]\n"
