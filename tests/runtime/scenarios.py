"""Loads, calls and closes that the tests of Ctrl-C and of fork stop at every line.

A scenario is made afresh for each stop. `act` is what is stopped, and `check` what must hold afterwards.
"""

import gc
import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

import pte
from tests.builder import MethodBuilder, program_bytes
from tests.runtime.programs import execute, floats

WEIGHT, OTHER_WEIGHT, BIAS = floats(4, 4, seed=1), floats(4, 4, seed=2), floats(4, seed=3)
OPERATORS = {"example::halve.out": lambda x: x / 2}


def _layer(name, weight, planned):
    """Packed weights, a constant of the file, a host call, and a sum that a stale size would spoil."""
    b = MethodBuilder(name)

    def rows():
        return b.tensor("float32", (8, 4), dynamic=True)

    x = b.input("float32", (8, 4), dynamic=True, planned=planned)
    y = b.call("aten::mul.out", b.call("aten::linear.out", x, weight, None, out=rows()), x, out=rows())
    y = b.call("example::halve.out", b.call("aten::add.out", y, BIAS, 1, out=rows()), out=rows())
    b.output(y, b.call("aten::sum.IntList_out", x, [0, 1], False, None, out=b.tensor("float32", ())))
    return b


def _remembering():
    """Gives its last input."""
    b = MethodBuilder("remember")
    x, last = b.input("float32", (3,)), b.state(np.zeros(3, np.float32), name="last")
    b.output(b.call("aten::clone.out", last, None, out=b.tensor("float32", (3,))))
    b.call("aten::copy_", last, x, False)
    return b


PROGRAM = program_bytes(_layer("forward", WEIGHT, True), _layer("other", OTHER_WEIGHT, False), _remembering())


def check_layer(call, weight=WEIGHT, sizes=(5, 2, 8, 5)):
    for size in sizes:
        x = floats(size, 4, seed=size)
        y, total = call(x)
        np.testing.assert_allclose(y, (x @ weight.T * x + BIAS) / 2, rtol=1e-5, atol=1e-5)
        np.testing.assert_allclose(total, x.sum(), rtol=1e-5, atol=1e-5)


class Scenario:
    def __init__(self, path, backend):
        self.path, self.options = Path(path), {"backend": backend, "threads": 1, "operators": OPERATORS}

    def load(self):
        return pte.load(pte.FileDataLoader(self.path), **self.options)

    def check_all(self):
        assert gc.isenabled()
        self.check()


class Load(Scenario):
    def act(self):
        pte.load(self.path, **self.options)

    def check(self):
        check_layer(pte.load(self.path, **self.options), sizes=[5])


class Call(Scenario):
    """A new shape, after which either the new one or the old one comes first."""

    first_size = 5

    def __init__(self, path, backend):
        super().__init__(path, backend)
        self.model = self.load()
        self.model(floats(2, 4))

    def act(self):
        self.model(floats(5, 4))

    def check(self):
        check_layer(self.model, sizes=[self.first_size, 8, 2, 5])
        self.model.close()


class CallThenOldShape(Call):
    first_size = 2


class CallWithOptions(Call):
    def act(self):
        self.model(floats(5, 4), out=[np.empty((8, 4), np.float32), None], timeout=600)


class FirstCall(Scenario):
    """It loads the method, with a limit that has room to do that once."""

    def __init__(self, path, backend):
        super().__init__(path, backend)
        program = pte.Program.load(path)
        needed = sum(program.memory_requirements(name, **self.options).total for name in ("forward", "other"))
        self.options["max_memory"] = needed
        self.model = self.load()

    def act(self):
        self.model.execute("other", floats(5, 4))

    def check(self):
        check_layer(lambda x: self.model.execute("other", x), OTHER_WEIGHT)
        check_layer(self.model, sizes=[3])


class UseState(Scenario):
    def __init__(self, path, backend):
        super().__init__(path, backend)
        self.model = self.load()

    def act(self):
        self.model.execute("remember", floats(3))
        self.model.load_state_dict(self.model.state_dict())
        self.model.reset()

    def check(self):
        self.model.execute("remember", floats(3, seed=1))
        np.testing.assert_array_equal(self.model.state["last"], floats(3, seed=1))
        np.testing.assert_array_equal(self.model.execute("remember", floats(3))[0], floats(3, seed=1))


class CallBesideOthers(Call):
    """With two lanes, both of which must still be free afterwards."""

    def load(self):
        return pte.load(self.path, concurrency=2, **self.options)

    def check(self):
        assert not self.model._dispatcher._claims
        super().check()


class Clone(UseState):
    def act(self):
        self.model.execute("remember", floats(3))
        self.model.clone().close()

    def check(self):
        check_layer(self.model.clone(), sizes=[5])
        super().check()


class FillCache(Scenario):
    def __init__(self, path, backend):
        super().__init__(path, backend)
        self.options["cache"] = self.path.with_name("plans")
        shutil.rmtree(self.options["cache"], ignore_errors=True)

    def act(self):
        self.load()

    def check(self):
        check_layer(self.load(), sizes=[5])


class LoadFromCache(FillCache):
    def __init__(self, path, backend):
        Scenario.__init__(self, path, backend)
        self.options["cache"] = self.path.with_name("full")


class LoadMethod(Scenario):
    """Into buffers that have room to do that once."""

    def __init__(self, path, backend):
        super().__init__(path, backend)
        self.needs = pte.Program.load(path).memory_requirements(**self.options)
        weights = pte.BufferMemoryAllocator(bytearray(self.needs.weights))
        self.program = pte.Program.load(pte.FileDataLoader(path), weight_allocator=weights)

    def act(self):
        manager = pte.MemoryManager(pte.BufferMemoryAllocator(bytearray(self.needs.total)))
        return self.program.load_method("forward", manager, **self.options)

    def check(self):
        method = self.act()
        check_layer(lambda x: execute(method, x), sizes=[5, 2])


class Execute(Scenario):
    def __init__(self, path, backend):
        super().__init__(path, backend)
        self.program = pte.Program.load(path)
        self.method = self.program.load_method(**self.options)
        execute(self.method, floats(2, 4))

    def act(self):
        execution = self.method.start_execution()
        execution.set_input(floats(5, 4), 0)
        execution.set_output(np.empty((), np.float32), 1)
        list(execution.execute())

    def check(self):
        check_layer(lambda x: execute(self.method, x))
        self.method.close()


class Close(Call):
    def act(self):
        self.model.close()

    def check(self):
        _right_or_closed(self.model, self.model.close)


class CloseProgram(Execute):
    def act(self):
        self.program.close()

    def check(self):
        _right_or_closed(lambda x: execute(self.method, x), self.program.close)


def _right_or_closed(call, close):
    try:
        check_layer(call)
    except pte.InvalidState as error:
        assert "is closed" in str(error)
    close()
    with suppress(pte.InvalidState):
        call(floats(2, 4))
        raise AssertionError("it still runs after a close")


_CALLS = [Call, CallThenOldShape, CallWithOptions, CallBesideOthers, Execute, Close, CloseProgram]
_LOADS = [Load, FirstCall, UseState, Clone, LoadMethod]
_CACHED_LOADS = [FillCache, LoadFromCache]
# Each with its backend, as the `backend` fixture takes it.
SCENARIOS = [
    *((scenario, backend) for scenario in _CALLS for backend in ("native", "reference", "auto")),
    *((scenario, backend) for scenario in _LOADS for backend in ("native", "reference")),
    *((scenario, "native") for scenario in _CACHED_LOADS),
]
# These work on nothing that outlasts one compilation, so one scenario stops in them for all.
_PURE = ("graph", "accel", "kernels", "compiler", "format/flatbuffer.py", "format/method.py", "memory/planner.py")


def is_worth_stopping(scenario, backend, line_name):
    """Only a share of the stops is made unless `PTE_TEST_EVERY_LINE` is set, and fewest where each costs a load."""
    one_in = 40 if scenario not in _CALLS else 4 if backend == "native" else 16
    if os.environ.get("PTE_TEST_EVERY_LINE"):
        one_in = 1
    is_drawn = zlib.crc32(f"{scenario.__name__} {line_name}".encode()) % one_in == 0
    return is_drawn and _is_covered_by(scenario, backend, line_name)


def _is_covered_by(scenario, backend, line_name):
    if scenario is FillCache:
        return line_name.startswith(("plan", "runtime/caching.py", "runtime/catalog.py", "runtime/filling.py"))
    return scenario in _CALLS or (scenario, backend) == (Load, "native") or not line_name.startswith(_PURE)
