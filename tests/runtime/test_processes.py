"""Threads and imports."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import pte
from tests.builder import program_bytes
from tests.runtime.programs import doubling, execute, floats, loaded


class Gate:
    """An addition whose first call waits to be let through."""

    def __init__(self):
        self.entered, self.opened = threading.Event(), threading.Event()

    def __call__(self, x, y, alpha):
        if not self.entered.is_set():
            self.entered.set()
            self.opened.wait(120)
        return x + y


def test_threads_that_share_a_module_get_their_own_results(backend):
    model, case = loaded("dynamic-sequence", backend, threads=2)
    with ThreadPoolExecutor(4) as pool:
        for outputs, call in zip(pool.map(lambda call: model(*call.inputs), case.calls * 10), case.calls * 10):
            case.check(outputs, call)


def test_threads_lose_no_update_of_state(backend):
    model, _ = loaded("state-named", backend)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model, np.ones((200, 3), np.float32)))
    assert model.state["total"].tolist() == [201, 202, 203]


def test_threads_load_methods_of_one_program(backend):
    _, case = loaded("cnn", backend)
    program, call = pte.Program.load(case.path), case.calls[0]
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(lambda _: execute(program.load_method(backend=backend), *call.inputs), range(4)):
            case.check(list(outputs), call)


def test_a_method_that_is_running_refuses_another_execution(backend):
    gate = Gate()
    method = pte.Program.load(program_bytes(doubling())).load_method(backend=backend, operators={"aten::add.out": gate})
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(execute, method, floats(2, 3))
        gate.entered.wait(60)
        try:
            with pytest.raises(pte.InvalidState, match="running in another thread"):
                method.start_execution()
        finally:
            gate.opened.set()
    np.testing.assert_array_equal(running.result()[0], 2 * floats(2, 3))


def test_checking_a_header_imports_neither_numpy_nor_the_engine():
    script = "import sys, pte; pte.check_header(bytes(64)); pte.Error; print(*sys.modules)"
    root = Path(pte.__file__).parents[1]
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()
    assert "pte.format.header" in modules
    assert not [name for name in modules if name.startswith(("numpy", "flatbuffers", "pte.kernels", "pte.runtime"))]


def test_every_public_name_resolves():
    assert [getattr(pte, name).__name__ for name in pte.__all__] == pte.__all__
    assert not hasattr(pte, "absent")
