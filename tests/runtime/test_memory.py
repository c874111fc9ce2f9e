"""Where a method's bytes come from, and what a call allocates."""

import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import pte
from pte import BufferMemoryAllocator, HierarchicalAllocator, MemoryManager, Program
from pte.memory.buffers import address_of
from tests.builder import MethodBuilder, program_bytes
from tests.cases import case_names, read_case
from tests.runtime.programs import OPERATORS, execute, floats, load, loaded

GUARD = 0xA5


class Fenced:
    """Buffers that are full of junk, begin `offset` bytes past a cache line, and have junk on both sides."""

    def __init__(self, offset=0):
        self.offset, self.fences = offset, []

    def __call__(self, size):
        whole = np.full(size + 256, GUARD, np.uint8)
        start = 64 + -address_of(whole) % 64 + self.offset
        self.fences += [whole[:start], whole[start + size :]]
        return whole[start : start + size]

    def manager(self, needs):
        planned = HierarchicalAllocator([self(size) for size in needs.planned])
        return MemoryManager(
            BufferMemoryAllocator(self(needs.method)), planned, BufferMemoryAllocator(self(needs.temp))
        )


def layers(count, name="forward", rows=64, width=256):
    b = MethodBuilder(name)
    x = b.input("float32", (rows, width), dynamic=True)
    for layer in range(count):
        weight = floats(width, width, seed=layer) / 16
        for operator, *args in (("aten::mm.out", weight), ("aten::_softmax.out", 1, False)):
            x = b.call(operator, x, *args, out=b.tensor("float32", (rows, width), dynamic=True))
    b.output(b.call("aten::mean.out", x, [1], False, None, out=b.tensor("float32", (rows,), dynamic=True)))
    return b


def python_lines(function, *args):
    events = []

    def trace(frame, event, arg):
        events.append(event)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*args)
    finally:
        sys.settrace(previous)
    return len(events)


@pytest.mark.parametrize("offset", [0, 8, 1])
@pytest.mark.parametrize("name", [n for n in case_names() if {c.method for c in read_case(n).calls} == {"forward"}])
def test_buffers_of_exactly_the_required_sizes_are_enough(name, offset, backend):
    case, fenced = read_case(name), Fenced(offset)
    maps = [pte.FlatTensorDataMap.load(path) for path in case.data]
    data = pte.NamedDataMap((key, found.find(key)) for found in maps for key in found)
    options = {"backend": backend, "operators": OPERATORS, "named_data_map": data, "threads": 2}
    needs = Program.load(case.path).memory_requirements("forward", **options)
    program = Program.load(case.path, weight_allocator=BufferMemoryAllocator(fenced(needs.weights)))
    method = program.load_method("forward", fenced.manager(needs), **options)
    for call in case.calls:
        case.check(list(execute(method, *call.inputs))[len(call.mutated) :], call)
    assert all((fence == GUARD).all() for fence in fenced.fences)


@pytest.mark.parametrize("name", ["add", "cnn-xnnpack", "several-arenas"])
def test_one_allocator_can_serve_for_everything(name, backend):
    case = read_case(name)
    needs = Program.load(case.path).memory_requirements(backend=backend)
    allocator = BufferMemoryAllocator(Fenced(16)(needs.total))
    program = Program.load(case.path, weight_allocator=allocator)
    method = program.load_method("forward", MemoryManager(allocator), backend=backend)
    case.check(list(execute(method, *case.calls[0].inputs)), case.calls[0])


def test_a_misaligned_arena_is_explained(engine):
    program = Program.load(read_case("cnn").path)
    method = program.load_method("forward", Fenced(1).manager(program.memory_requirements()))
    assert {step.reason for step in method.explain()} == {"a planned buffer is not aligned to 8 bytes"}


def test_a_short_or_absent_arena_is_refused_with_the_shortfall(backend):
    program = Program.load(read_case("add").path)
    allocator = BufferMemoryAllocator(bytearray(4096))
    with pytest.raises(pte.MemoryAllocationFailed, match="planned buffer 0 needs 48 bytes, but has 47: 1 short"):
        program.load_method(
            "forward", MemoryManager(allocator, HierarchicalAllocator([bytearray(47)])), backend=backend
        )
    with pytest.raises(pte.InvalidArgument, match="plans 1 buffers, but planned memory has 0"):
        program.load_method("forward", MemoryManager(allocator, HierarchicalAllocator([])), backend=backend)
    with pytest.raises(pte.MemoryAllocationFailed, match=r"method allocator: .* need 48 bytes; 32 of 32 are free"):
        program.load_method("forward", MemoryManager(BufferMemoryAllocator(bytearray(32))), backend=backend)


@pytest.mark.parametrize(("field", "owner"), [("method", "method"), ("temp", "temp"), ("weights", "weight")])
def test_a_small_allocator_is_named_and_all_get_back_what_was_taken(field, owner, engine):
    path, fenced = read_case("cnn-xnnpack").path, Fenced()
    needs = Program.load(path).memory_requirements()
    short = replace(needs, **{field: getattr(needs, field) - 1})
    weights, manager = BufferMemoryAllocator(fenced(short.weights)), fenced.manager(short)
    message = (
        rf"forward: {owner} allocator: .* need {getattr(needs, field):,} bytes; [\d,]+ of [\d,]+ are free: 1 short"
    )
    with pytest.raises(pte.MemoryAllocationFailed, match=message):
        Program.load(path, weight_allocator=weights).load_method("forward", manager)
    assert (weights.used, manager.method_allocator.used, manager.temp_allocator.used) == (0, 0, 0)


def test_weights_that_cannot_be_computed_take_nothing(no_engine):
    b = MethodBuilder()
    b.output(b.call("aten::neg.out", floats(4), out=b.tensor("float32", (4,))))
    b.output(b.call("aten::index_select.out", floats(4), 0, np.array([9]), out=b.tensor("float32", (1,))))
    weights = BufferMemoryAllocator(bytearray(4096))
    with pytest.raises(pte.InvalidArgument, match="index_select"):
        Program.load(program_bytes(b), weight_allocator=weights).load_method()
    assert weights.used == 0


def test_sizing_packs_nothing_and_methods_share_packed_weights(engine):
    weights = BufferMemoryAllocator(bytearray(1 << 20))
    program = Program.load(program_bytes(layers(2, "first"), layers(2, "second", rows=32)), weight_allocator=weights)
    needs = program.memory_requirements("first")
    assert weights.used == 0
    first = program.load_method("first")
    packed = weights.used
    assert 2 * 256 * 256 * 4 <= packed <= needs.weights
    second = program.load_method("second")
    assert weights.used == packed
    for method in (first, second):
        np.testing.assert_allclose(execute(method, floats(5, 256))[0], [1 / 256] * 5, rtol=1e-5)


def test_methods_can_share_an_arena_of_state(backend):
    case = read_case("state-shared-unnamed")
    program, methods = Program.load(case.path), {}
    shared = bytearray(program.method_meta("read").memory_planned_buffer_size(1))
    for name in {call.method for call in case.calls}:
        needs = program.memory_requirements(name, backend=backend)
        planned = HierarchicalAllocator([bytearray(needs.planned[0]), shared])
        manager = MemoryManager(BufferMemoryAllocator(bytearray(needs.method + needs.temp)), planned)
        methods[name] = program.load_method(name, manager, backend=backend)
    for call in case.calls:
        case.check(list(execute(methods[call.method], *call.inputs)), call)


def test_an_arena_that_a_method_has_no_tensor_in_is_left_alone(no_engine):
    b = MethodBuilder()
    b.output(b.call("aten::neg.out", b.input("float32", (64,)), out=b.tensor("float32", (64,), planned=False)))
    b.arena_sizes[1] = 1024
    program, fenced = Program.load(program_bytes(b)), Fenced()
    manager = fenced.manager(program.memory_requirements())
    np.testing.assert_array_equal(execute(program.load_method("forward", manager), floats(64))[0], -floats(64))
    assert set(manager.planned_memory.buffers[1]) == {GUARD}


def test_pythons_share_of_a_new_shape_does_not_grow_with_the_nodes(engine):
    few, many = (load(layers(count, width=8), backend="native") for count in (1, 30))
    for rows in (3, 64, 1):
        x = floats(rows, 8)
        assert python_lines(few, x) == python_lines(many, x)


@pytest.mark.parametrize("name", ["dynamic-batch", "dynamic-sequence", "dynamic-image", "kv-cache"])
def test_an_exported_model_takes_little_python_for_a_new_shape_or_position(name, engine):
    model, case = loaded(name, "native")
    assert max(python_lines(model, *call.inputs) for call in case.calls) < 200


def test_a_native_call_allocates_no_tensor_as_shapes_change(engine):
    model = load(layers(3), backend="native")
    inputs = [floats(rows, 256) for rows in (64, 17, 40)]
    tracemalloc.start()
    try:
        for x in inputs:
            model(x)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < inputs[1].nbytes / 4


def wasteful(is_stateful):
    """The file gives each of ten results bytes of its own, and puts any state after them all."""
    b = layers(5, width=64)
    if is_stateful:
        count = b.state(np.zeros(1, np.float32), name="count")
        b.call("aten::copy_", count, b.call("aten::add.Scalar_out", count, 1, 1, out=b.tensor("float32", (1,))), False)
    return program_bytes(b)


@pytest.mark.parametrize("is_stateful", [False, True])
@pytest.mark.parametrize("offset", [0, 1])
def test_a_plan_asks_only_for_what_it_uses_and_takes_more(is_stateful, offset, engine):
    data, x = wasteful(is_stateful), floats(64, 64)
    program = Program.load(data)
    needs, file_size = program.memory_requirements(), program.method_meta("forward").memory_planned_buffer_size(0)
    assert needs.planned[0] < file_size / 3
    pte.load(data, max_memory=needs.total)
    for size in (needs.planned[0], needs.planned[0] + 1000, file_size):
        fenced = Fenced(offset)
        method = program.load_method("forward", fenced.manager(replace(needs, planned=(size,))))
        for _ in range(2):
            np.testing.assert_allclose(execute(method, x)[0], [1 / 64] * 64, rtol=1e-5)
        assert {step.backend for step in method.explain()} == {"native"}
        assert not is_stateful or method.get_attribute("count")[0] == 2
        assert all((fence == GUARD).all() for fence in fenced.fences)
    with pytest.raises(pte.MemoryAllocationFailed, match="1 short"):
        program.load_method("forward", Fenced().manager(replace(needs, planned=(needs.planned[0] - 1,))))


def test_state_has_the_files_address_in_a_buffer_of_the_files_size(backend):
    program = Program.load(wasteful(True))
    needs, file_size = program.memory_requirements(backend=backend), 11 * 64 * 64 * 4 + 64 * 4
    manager = Fenced().manager(replace(needs, planned=(file_size + 32,)))
    execute(program.load_method("forward", manager, backend=backend), floats(3, 64))
    assert np.frombuffer(manager.planned_memory.buffers[0], np.float32)[file_size // 4] == 1
