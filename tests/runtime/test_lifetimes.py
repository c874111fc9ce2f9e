"""Closing: what it releases at once, and what stays valid."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pte
from tests.cases import read_case
from tests.runtime.programs import execute, loaded
from tests.systems import replaces_a_mapped_file

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="this reads /proc")


def copied(name, folder):
    case = read_case(name)
    return case, shutil.copy(case.path, folder), [shutil.copy(path, folder) for path in case.data]


@needs_linux
@pytest.mark.parametrize("name", ["cnn", "cnn-xnnpack", "external-weights-split", "bundled", "state-shared", "map"])
def test_leaving_a_with_block_unmaps_the_files(name, backend, tmp_path, no_collector):
    case, path, data = copied(name, tmp_path)
    descriptors = len(os.listdir("/proc/self/fd"))
    with pte.load(path, data=data, backend=backend) as model:
        case.run(model)
        assert str(tmp_path) in Path("/proc/self/maps").read_text()
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    assert len(os.listdir("/proc/self/fd")) == descriptors


@pytest.mark.parametrize("name", ["cnn", "cnn-xnnpack", "external-weights-split", "bundled", "state-shared", "map"])
@pytest.mark.skipif(sys.platform != "win32", reason="other systems delete a file that is mapped")
def test_the_files_and_the_cache_of_a_closed_model_can_be_deleted(name, backend, tmp_path, no_collector):
    case, path, data = copied(name, tmp_path)
    with pte.load(path, data=data, backend=backend, cache=tmp_path / "plans") as model:
        case.run(model)
    shutil.rmtree(tmp_path)


@needs_linux
def test_the_pools_threads_end_with_the_last_model_and_start_again(engine):
    script = """if True:
        import gc, os, time
        from tests.kernels.native.test_pool import Layer
        def settles_at(count):
            while len(os.listdir("/proc/self/task")) != alone + count:
                time.sleep(0.001)
        gc.disable()
        alone = len(os.listdir("/proc/self/task"))
        for _ in range(3):
            first, second = Layer(3), Layer(2)
            first.check()
            first.model.close()
            second.check()
            settles_at(2)
            second.model.close()
            settles_at(0)
    """
    subprocess.run([sys.executable, "-c", script], cwd=Path(pte.__file__).parents[1], check=True, timeout=120)


@pytest.mark.parametrize("ending", ["close", "collect"])
def test_outputs_and_views_outlive_their_program(backend, ending):
    case = read_case("cnn")
    program = pte.Program.load(case.path)
    outputs = execute(program.load_method(backend=backend), *case.calls[0].inputs)
    views = list(outputs)
    stateful, _ = loaded("state-named", backend)
    total = stateful.state["total"]
    if ending == "close":
        program.close(), stateful.close()
        case.check(list(outputs), case.calls[0])
    del program, outputs, stateful
    gc.collect()
    case.check(views, case.calls[0])
    assert total.tolist() == [1, 2, 3]


def test_a_closed_module_says_so(backend):
    model, _ = loaded("state-named", backend)
    model.close()
    model.close()
    for use in (lambda: model(np.ones(3, np.float32)), model.explain, model.state_dict, model.method_meta):
        with pytest.raises(pte.InvalidState, match="is closed"):
            use()


def test_closing_a_program_closes_its_methods_and_not_the_callers_loader(backend):
    case = read_case("add")
    with pte.FileDataLoader(case.path) as loader:
        with pte.Program.load(loader) as program:
            method = program.load_method(backend=backend)
            execution = method.start_execution()
        for use in (method.start_execution, execution.execute, program.load_method):
            with pytest.raises(pte.InvalidState, match="is closed"):
                use()
        case.run(pte.load(loader, backend=backend))


@replaces_a_mapped_file
def test_a_file_that_is_replaced_by_renaming_leaves_a_loaded_model_as_it_was(backend, tmp_path):
    case, path, _ = copied("cnn", tmp_path)
    model = pte.load(path, backend=backend)
    (tmp_path / "new").write_bytes(b"something else")
    os.replace(tmp_path / "new", path)
    case.run(model)


def test_a_file_that_was_read_may_be_overwritten_in_place(backend, tmp_path):
    case, path, _ = copied("cnn", tmp_path)
    model = pte.load(pte.FileDataLoader(path), backend=backend)
    Path(path).write_bytes(b"")
    case.run(model)
