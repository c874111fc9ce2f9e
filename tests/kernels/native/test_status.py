"""Which instruction set the engine uses, and how many threads."""

import os

import pytest

import pte
from pte.kernels import native
from tests.accel.tracing import ISAS, needs_engine

VERSION_1 = ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")


@needs_engine
@pytest.mark.parametrize("isa", ISAS)
def test_each_instruction_set_can_be_chosen(monkeypatch, isa):
    monkeypatch.setenv("PTE_ISA", isa)
    assert native.status().isa == isa


@pytest.mark.parametrize(
    ("best", "wanted", "used"),
    [
        ("avx2", "avx512", "avx2"),
        ("avx2", "neondot", "generic"),
        ("avx2", "", "avx2"),
        ("neon", "neondot", "neon"),
        ("neon", "avx2", "generic"),
    ],
)
def test_the_instruction_set_is_never_raised(monkeypatch, best, wanted, used):
    monkeypatch.setattr(native, "_probe", lambda: native.Status(True, "", best, ("generic", best)))
    monkeypatch.setenv("PTE_ISA", wanted)
    assert native.status().isa == used


@needs_engine
def test_an_unknown_instruction_set_is_an_error(monkeypatch):
    monkeypatch.setenv("PTE_ISA", "sse")
    with pytest.raises(pte.InvalidArgument, match=r"PTE_ISA must be one of generic, .*; got 'sse'"):
        native.status()


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 8),
        ({"cpu.max": "100000 0\n"}, 8),
        ({"cpu.max": ""}, 8),
        (dict(zip(VERSION_1, ["300000\n", "100000\n"])), 3),
        (dict(zip(VERSION_1, ["-1\n", "100000\n"])), 8),
        (dict(zip(VERSION_1, ["300000\n"])), 8),
    ],
)
def test_threads_are_the_lesser_of_the_affinity_mask_and_the_quota(monkeypatch, tmp_path, files, threads):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(native, "_GROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert native.default_threads() == threads


def test_a_quota_on_a_group_above_the_process_counts(monkeypatch, tmp_path):
    (tmp_path / "service/worker").mkdir(parents=True)
    (tmp_path / "service/cpu.max").write_text("300000 100000")
    (tmp_path / "own").write_text("0::/service/worker\n")
    monkeypatch.setattr(native, "_GROUPS", tmp_path)
    monkeypatch.setattr(native, "_OWN_GROUP", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert native.default_threads() == 3


@pytest.mark.skipif(os.name == "nt", reason="Windows has no control groups, nor files with such names")
@pytest.mark.parametrize(
    ("own", "quotas", "threads"),
    [
        (b"4:cpu,cpuacct:/service/worker\n0::/\n", {"cpu/service/worker": 2}, 2),
        (b"4:cpu:/service/worker\n", {"cpu": 6, "cpu/service": 3, "cpu/service/worker": -1}, 3),
        (b"4:cpu,cpuacct:/a:b\n", {"cpu,cpuacct/a:b": 2}, 2),
        # A container sees the host's path, and only its own part of the tree.
        (b"4:cpu:/docker/id/worker\n", {"cpu": 6, "cpu/worker": 2}, 2),
        (b"4:cpu:/docker/id\n", {"cpu": 6, "cpu/docker": 2}, 6),
        (b"5:cpuset:/other\n3:cpuacct:/other\n4:cpu:/\n0::/other\n", {"cpu/other": 2}, 8),
        (b"5:memory:/caf\xe9\n4:cpu:/worker\n", {"cpu/worker": 2}, 2),
    ],
)
def test_a_nested_quota_of_version_1_counts(monkeypatch, tmp_path, own, quotas, threads):
    for group, processors in quotas.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        (tmp_path / group / "cpu.cfs_quota_us").write_text(f"{max(processors * 50000, -1)}\n")
        (tmp_path / group / "cpu.cfs_period_us").write_text("50000\n")
    (tmp_path / "own").write_bytes(own)
    monkeypatch.setattr(native, "_GROUPS", tmp_path)
    monkeypatch.setattr(native, "_OWN_GROUP", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert native.default_threads() == threads
