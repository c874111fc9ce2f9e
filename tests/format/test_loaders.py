"""The three loaders give the same bytes, and fail clearly."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pte
from pte.format.loaders import BufferDataLoader, FileDataLoader, MmapDataLoader, as_loader

CONTENT = np.random.default_rng(0).bytes(200_000)
FROM_PATH = [FileDataLoader, MmapDataLoader]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.pte").write_bytes(CONTENT)
    return tmp_path / "model.pte"


@pytest.fixture(params=[lambda path: BufferDataLoader(bytearray(CONTENT)), *FROM_PATH])
def loader(request, path):
    with request.param(path) as opened:
        yield opened


@pytest.mark.parametrize(("offset", "size"), [(0, 0), (0, 200_000), (4097, 13), (200_000, 0)])
def test_a_range_is_a_read_only_view_of_its_bytes(loader, offset, size):
    view = loader.load(offset, size)
    assert view.readonly
    assert view == CONTENT[offset : offset + size]


@pytest.mark.parametrize(("offset", "size"), [(-1, 1), (1, -1), (199_999, 2), (2**70, 0)])
def test_a_range_outside_is_refused(loader, offset, size):
    with pytest.raises(pte.InvalidArgument, match="which has 200,000"):
        loader.load(offset, size)


def test_views_outlive_release_and_close(loader):
    view = loader.load(0, loader.size)
    loader.release(100, 150_000)
    loader.release(5, 5)
    loader.close()
    loader.release(0, loader.size)
    assert view == CONTENT
    with pytest.raises(pte.InvalidState, match="closed"):
        loader.load(0, 1)


def test_threads_each_get_their_own_range(loader):
    offsets = range(0, 190_000, 97)
    with ThreadPoolExecutor(4) as pool:
        views = pool.map(lambda offset: loader.load(offset, 5000), offsets)
        assert all(bytes(view) == CONTENT[offset : offset + 5000] for offset, view in zip(offsets, views))


def test_a_buffer_is_not_copied():
    array = np.zeros(8, np.float32)
    assert np.shares_memory(array, np.frombuffer(BufferDataLoader(array).load(4, 8), np.uint8))


def resident_kilobytes(path):
    with open("/proc/self/smaps") as maps:
        return int(maps.read().split(str(path))[1].split("Rss:")[1].split()[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_release_gives_mapped_pages_back(path):
    with MmapDataLoader(path) as loader:
        assert loader.load(0, loader.size) == CONTENT
        before = resident_kilobytes(path)
        loader.release(0, loader.size)
        assert resident_kilobytes(path) < before / 2


@pytest.mark.parametrize("kind", FROM_PATH)
def test_what_is_not_a_file_is_named(kind, tmp_path):
    with pytest.raises(FileNotFoundError) as systems_own:
        os.stat(tmp_path / "absent.pte")
    with pytest.raises(pte.AccessFailed, match=rf"absent\.pte: {systems_own.value.strerror}"):
        kind(tmp_path / "absent.pte")
    with pytest.raises(pte.AccessFailed, match="is a directory"):
        kind(tmp_path)
    with pytest.raises(pte.AccessFailed, match="null"):
        kind("a\0b")
    with pytest.raises(pte.InvalidType, match="expected a path, got int"):
        kind(0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
@pytest.mark.parametrize("kind", FROM_PATH)
def test_a_pipe_is_refused_without_waiting_for_a_writer(kind, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(pte.AccessFailed, match="pipe or a device"):
        kind(tmp_path / "pipe")


@pytest.mark.parametrize("kind", FROM_PATH)
def test_an_empty_file_has_no_bytes(kind, path):
    path.write_bytes(b"")
    with kind(path) as loader:
        assert (loader.size, loader.head()) == (0, b"")


def test_a_file_that_shrinks_is_reported(path):
    with FileDataLoader(path) as loader:
        os.truncate(path, 10)
        with pytest.raises(pte.AccessFailed, match="shorter"):
            loader.load(0, 20)


def test_a_source_becomes_the_loader_that_suits_it(path):
    assert type(as_loader(path)) is type(as_loader(str(path))) is MmapDataLoader
    loader = as_loader(CONTENT)
    assert type(loader) is BufferDataLoader
    assert as_loader(loader) is loader
    with pytest.raises(pte.InvalidType, match="a path, bytes or a data loader, got NoneType"):
        as_loader(None)
