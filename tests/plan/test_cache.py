"""Loading from a cache: what is found, what is passed over, and what is left in the folder."""

import os
import pickle
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import pte
from pte.kernels import native
from pte.plan import fingerprint
from tests.builder import MethodBuilder, data_bytes, program_bytes
from tests.cases import PROGRAMS, case_names, read_case
from tests.runtime.programs import OPERATORS, doubling, floats
from tests.systems import replaces_a_mapped_file

ROOT = Path(pte.__file__).parents[1]
X = floats(3, 8)
PAYLOADS = sorted(path for path in (PROGRAMS.parent / "payloads").glob("*.pte") if path.with_suffix(".npz").exists())


def layer(weight, name="forward"):
    b = MethodBuilder(name)
    weight = b.external("w", "float32", (8, 8)) if weight is None else weight
    b.output(b.call("aten::linear.out", b.input("float32", (3, 8)), weight, None, out=b.tensor("float32", (3, 8))))
    return b


def weight(seed=1):
    return floats(8, 8, seed=seed)


def assert_gives(source, cache, seed=1, **options):
    with pte.load(source, cache=cache, **options) as model:
        np.testing.assert_allclose(model(X)[0], X @ weight(seed).T, rtol=1e-5, atol=1e-5)


def entries(folder):
    return sorted(folder.glob("*.plan"))


@pytest.fixture
def model(tmp_path):
    (tmp_path / "a model.pte").write_bytes(program_bytes(layer(weight())))
    return tmp_path / "a model.pte"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "new" / "plans"


@pytest.mark.parametrize("backend", ["native", "auto"], indirect=True)
@pytest.mark.parametrize("name", [*case_names(), *PAYLOADS], ids=lambda name: Path(name).stem)
def test_every_program_runs_from_a_cache_as_it_does_without(name, backend, cache, compiled):
    case = read_case(name)
    options = {"backend": backend, "data": case.data, "operators": OPERATORS}
    plain = pte.load(case.path, **options)
    pte.load(case.path, cache=cache, **options)
    expected = {method: plain.explain(method) for method in plain.method_names}
    compiled.clear()
    model = pte.load(case.path, cache=cache, **options)
    assert {method: model.explain(method) for method in model.method_names} == expected
    case.run(model)
    assert list(model.state_dict()) == list(plain.state_dict())
    assert not compiled


def test_a_load_from_the_cache_imports_no_graph_compiler_or_reference_kernel(engine, cache):
    path = read_case("cnn-xnnpack").path
    pte.load(path, cache=cache)
    script = """if True:
        import sys, numpy
        came_with_numpy = set(sys.modules)
        import pte
        model = pte.load(sys.argv[1], cache=sys.argv[2])
        model(numpy.load(sys.argv[1].replace(".pte", ".npz"))["in_0_0"])
        model.explain(), model.method_meta(), model.state_dict(), model.clone()
        print(*set(sys.modules) - came_with_numpy)
    """
    modules = subprocess.check_output([sys.executable, "-c", script, path, cache], cwd=ROOT, text=True).split()
    unwanted = ("pte.graph", "pte.compiler", "pte.kernels.reference", "pte.accel.cpu", "flatbuffers")
    unwanted += () if os.name == "nt" else ("hashlib",)  # Windows hashes the model at each load.
    assert "pte.plan.cache" in modules and not [name for name in modules if name.startswith(unwanted)]


@pytest.mark.skipif(os.name == "nt", reason="Windows gives no change time, so each load hashes the model")
def test_a_second_load_neither_reads_the_model_through_nor_writes(model, cache, monkeypatch):
    assert_gives(model, cache)
    before = {path: path.stat().st_mtime_ns for path in cache.iterdir()}
    monkeypatch.setattr(fingerprint, "content_digest", None)
    assert_gives(model, cache, threads=3, max_instructions=5, concurrency=2)
    assert {path: path.stat().st_mtime_ns for path in cache.iterdir()} == before


@pytest.mark.parametrize("source", ["copy", "bytes", "loader"])
def test_an_entry_is_found_by_the_models_content(model, cache, tmp_path, compiled, source):
    assert_gives(model, cache)
    moved = shutil.copytree(cache, tmp_path / "on the device")
    copy = shutil.copy(model, tmp_path / "renamed.pte")
    assert_gives({"copy": copy, "bytes": model.read_bytes(), "loader": pte.FileDataLoader(copy)}[source], moved)
    assert compiled == ["forward"]


def test_a_change_that_keeps_the_size_and_the_time_is_noticed_and_old_entries_go(model, cache):
    status = model.stat()
    for seed in range(1, 6):
        with model.open("r+b") as file:
            file.write(program_bytes(layer(weight(seed))))
        os.utime(model, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert_gives(model, cache, seed)
        assert_gives(model, cache, seed, low_memory=True)
        assert len(list(cache.iterdir())) == 2 + native.status().available


def test_on_a_file_system_with_a_coarse_clock_a_new_file_vouches_for_nothing(model, cache, monkeypatch):
    now = model.stat().st_ctime_ns // 10**9 * 10**9
    monkeypatch.setattr(fingerprint, "_stamp", lambda status: (status.st_size, status.st_ino, now, now))
    monkeypatch.setattr(fingerprint.time, "time_ns", lambda: now + 10**9)
    assert_gives(model, cache)
    model.write_bytes(program_bytes(layer(weight(2))))
    assert_gives(model, cache, 2)


def test_external_weights_are_part_of_the_model(model, cache, tmp_path, compiled):
    model.write_bytes(program_bytes(layer(None)))
    data = tmp_path / "weights.ptd"
    for seed in (1, 2, 3):
        data.write_bytes(data_bytes({"w": weight(seed)}))
        assert_gives(model, cache, seed, data=data)
        assert_gives(model, cache, seed, data=pte.FlatTensorDataMap.load(data))
    assert (len(compiled), len(entries(cache))) == (3, 1)
    with pytest.raises(pte.InvalidExternalData, match="no data file was given"):
        pte.load(model, cache=cache)


def test_which_bytes_a_key_names_matters(model, cache):
    model.write_bytes(program_bytes(layer(None)))
    both = pte.FlatTensorDataMap.load(data_bytes({"1": weight(1), "2": weight(2)}))
    for seed in (1, 2):
        assert_gives(model, cache, seed, data=pte.NamedDataMap([("w", both.find(str(seed)))]))


def test_models_of_one_name_share_a_folder(cache, tmp_path, compiled):
    for seed in (1, 2):
        (tmp_path / str(seed)).mkdir()
        (tmp_path / str(seed) / "model.pte").write_bytes(program_bytes(layer(weight(seed))))
    for seed in (1, 2, 1, 2):
        assert_gives(tmp_path / str(seed) / "model.pte", cache, seed)
    assert len(compiled) == 2


@replaces_a_mapped_file
def test_a_model_that_is_renamed_over_while_it_is_open_is_not_taken_for_the_new_one(model, cache, tmp_path):
    loader = pte.MmapDataLoader(model)
    (tmp_path / "new.pte").write_bytes(program_bytes(layer(weight(2))))
    os.replace(tmp_path / "new.pte", model)
    for source, seed in ((model, 2), (loader, 1), (model, 2)):
        assert_gives(source, cache, seed)


def test_a_model_that_changes_while_it_is_compiled_leaves_no_entry(model, cache, monkeypatch):
    from pte import compiler

    def change(*arguments, compile_method=compiler.compile_method):
        with model.open("r+b") as file:
            file.write(program_bytes(layer(weight(2))))
        return compile_method(*arguments)

    monkeypatch.setattr(compiler, "compile_method", change)
    with pytest.warns(UserWarning, match="has changed while it was compiled"):
        pte.load(model, cache=cache)
    assert not entries(cache)


def test_an_operator_of_the_users_is_not_cached_as_the_built_in_one(cache):
    data = program_bytes(doubling())
    x = floats(2, 3)
    for operators, factor in (
        ({}, 2),
        ({"aten::add.out": lambda x, *_: 3 * x}, 3),
        ({"aten::add.out": lambda x, *_: -x}, -1),
    ):
        np.testing.assert_array_equal(pte.load(data, cache=cache, operators=operators)(x)[0], factor * x)


def test_another_builds_entry_is_replaced(model, cache, monkeypatch, compiled):
    assert_gives(model, cache)
    monkeypatch.setattr(fingerprint, "build_stamp", lambda: 1)
    assert_gives(model, cache)
    assert len(compiled) == 1
    monkeypatch.setattr(fingerprint, "build_stamp", lambda: 2)
    monkeypatch.setattr(pte, "__version__", "later")
    assert_gives(model, cache)
    assert (len(compiled), len(entries(cache))) == (2, 1)


def test_another_instruction_set_has_an_entry_of_its_own(engine, model, cache, monkeypatch):
    for isa in native.engine().instruction_sets():
        monkeypatch.setenv("PTE_ISA", isa)
        assert_gives(model, cache)
    assert len(entries(cache)) == len(set(native.engine().instruction_sets().values()))


def test_a_file_of_the_cache_that_is_cut_or_damaged_is_replaced(model, cache, compiled):
    assert_gives(model, cache)
    rng = np.random.default_rng(0)
    for path in list(cache.iterdir()):
        whole = path.read_bytes()
        index_start = int.from_bytes(whole[12:20], "little")
        places = [*range(0, 64, 5), *rng.integers(index_start, len(whole), 30).tolist()]
        flipped = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in places]
        for damaged in (*flipped, *(whole[:at] for at in places[::4]), whole[:-1], whole + b"\0", bytes(len(whole))):
            path.write_bytes(damaged)
            assert_gives(model, cache)
            assert path.read_bytes() != damaged
    compiled.clear()
    assert_gives(model, cache)
    assert not compiled


def test_an_index_may_name_nothing_but_a_plans_records(tmp_path):
    from pte.plan.sealed import seal, unseal

    for index, is_read in (([1, pte.ScalarType.BOOL], True), (os.getcwd, False), (pte.Error("no"), False)):
        seal(str(tmp_path / "file"), b"key", lambda _, index=index: index)
        assert (unseal(str(tmp_path / "file"), b"key") is not None) == is_read


@pytest.mark.parametrize("obstacle", ["a file", "read-only", "full"])
def test_a_folder_that_cannot_be_written_costs_one_warning(model, cache, obstacle, monkeypatch):
    cache.parent.mkdir()
    if obstacle == "a file":
        cache.write_text("mine")
    else:
        error = OSError(30, "Read-only file system") if obstacle == "read-only" else OSError(28, "No space left")

        def refuse(*arguments):
            raise error

        monkeypatch.setattr(os, "replace" if obstacle == "read-only" else "fsync", refuse)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_gives(model, cache)
    assert [str(warning.message).partition(": ")[0] for warning in caught] == [f"cannot write to the cache {cache}"]
    assert cache.is_file() or [path.suffix for path in cache.iterdir()] in ([], [".source"])


def test_a_full_folder_that_is_read_only_still_serves(model, cache, tmp_path, compiled, monkeypatch):
    assert_gives(model, cache)

    def refuse(*arguments):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(os, "replace", refuse)
    assert_gives(shutil.copy(model, tmp_path / "copy.pte"), cache)
    assert len(compiled) == 1


def test_processes_may_fill_one_entry_at_once_and_one_may_be_killed(model, cache, compiled):
    script = """if True:
        import os, sys, pte
        from tests.plan.test_cache import assert_gives
        def wait(descriptor):
            print(flush=True)
            sys.stdin.readline()
        os.fsync = wait
        assert_gives(*sys.argv[1:])
    """
    command = [sys.executable, "-W", "error", "-c", script, model, cache]
    fillers = [subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for filler in fillers:
        filler.stdout.readline()
    assert len(list(cache.glob("*.plan.*"))) == 3 and not entries(cache)
    fillers[0].kill()
    for filler in fillers:
        filler.communicate(b"\n")
    assert [filler.returncode == 0 for filler in fillers] == [False, True, True]
    assert sorted(path.suffix for path in cache.iterdir()) == [".plan", ".source"]
    assert_gives(model, cache)
    assert not compiled


def test_an_entry_that_another_process_has_just_written_and_mapped_is_used(model, cache, monkeypatch, compiled):
    """Windows then refuses to replace it."""

    def refuse_an_entry(draft, path, replace=os.replace):
        replace(draft, path)
        if path.endswith(".plan"):
            raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(os, "replace", refuse_an_entry)
    assert_gives(model, cache)
    assert len(compiled) == 1


@replaces_a_mapped_file
def test_a_loaded_model_outlives_its_entry(model, cache):
    loaded = pte.load(model, cache=cache)
    shutil.rmtree(cache)
    np.testing.assert_allclose(loaded.clone()(X)[0], X @ weight().T, rtol=1e-5, atol=1e-5)


def test_methods_share_the_weights_of_an_entry(engine, cache):
    large = floats(4096, 8)
    methods = [MethodBuilder(name) for name in ("forward", "other")]
    for b in methods:
        b.output(
            b.call("aten::linear.out", b.input("float32", (3, 8)), large, None, out=b.tensor("float32", (3, 4096)))
        )
    pte.load(program_bytes(*methods), cache=cache)
    assert large.nbytes < entries(cache)[0].stat().st_size < 1.5 * large.nbytes


def test_a_method_that_has_no_plan_leaves_the_others_theirs(cache, compiled):
    unbounded, foreign = doubling(sizes=(1,), name="unbounded", planned=False, dynamic=2), MethodBuilder("foreign")
    foreign.output(foreign.delegate("Absent", b"", out=foreign.tensor("float32", (1,))))
    data = program_bytes(layer(weight()), unbounded, foreign)
    pte.load(data, cache=cache)
    compiled.clear()
    model = pte.load(data, cache=cache)
    assert not compiled
    assert model.execute("unbounded", np.float32([1, 2]))[0].tolist() == [2, 4]
    with pytest.raises(pte.NotFound, match="Absent"):
        model.execute("foreign")


def test_max_memory_means_the_same_with_a_cache(engine, cache):
    path = read_case("cnn-xnnpack").path
    needs = pte.Program.load(path).memory_requirements()
    for most in (needs.weights - 1, needs.total - 1, needs.total - 1):
        with pytest.raises(pte.MemoryAllocationFailed, match="max_memory"):
            pte.load(path, cache=cache, max_memory=most)
        assert bool(entries(cache)) == (most > needs.weights)
    pte.load(path, cache=cache, max_memory=needs.total)


def test_tracing_and_pickling_work_beside_a_cache(cache, monkeypatch, compiled):
    monkeypatch.chdir(cache.parents[1])
    tracer, case = pte.EventTracer(), read_case("cnn")
    model = pte.load(case.path, cache="new/plans")
    assert model.trace(*case.calls[0].inputs)
    case.run(pte.load(case.path, cache=cache, event_tracer=tracer))
    assert tracer.events
    monkeypatch.chdir(cache)
    compiled.clear()
    case.run(pickle.loads(pickle.dumps(model)))
    assert not compiled


def test_what_is_no_program_and_no_folder_is_refused(cache):
    with pytest.raises(pte.InvalidProgram):
        pte.load(bytes(100), cache=cache)
    with pytest.raises(pte.InvalidArgument, match="cache must be the path of a folder"):
        pte.load(program_bytes(doubling()), cache=True)
    assert not cache.exists()
