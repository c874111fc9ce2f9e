"""A call fits the 128 KiB of stack that musl gives a thread. If it does not, the process dies."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pte
from tests.cases import read_case
from tests.graph.payloads.checking import PAYLOADS


@pytest.fixture
def small_thread():
    previous = threading.stack_size(128 << 10)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        threading.stack_size(previous)
        yield pool


@pytest.mark.parametrize("name", ["classifier-portable", "classifier-int8", "encoder-xnnpack", "linear-int4"])
def test_the_engine_runs_on_a_small_stack(name, small_thread, engine):
    case = read_case(PAYLOADS / f"{name}.pte")
    small_thread.submit(case.run, pte.load(case.path, backend="native", threads=1)).result()
