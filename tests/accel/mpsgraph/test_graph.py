"""Feeding, running and compiling a graph, and the lives of its objects."""

import copy
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pte
from pte.accel import mpsgraph as mps
from pte.accel.mpsgraph import DataType, Feed, FeedDescription, TensorData
from tests.accel.mpsgraph.samples import ROW, M, f

FLOAT32 = DataType.FLOAT32


def difference():
    """A graph, its two placeholders, and their difference and its sum."""
    graph = mps.Graph()
    x, y = graph.placeholder([2, 2], FLOAT32), graph.placeholder([2], FLOAT32)
    result = graph.subtraction(x, y)
    return graph, x, y, [result, graph.reduction_sum(result, [0, 1])]


def data(array):
    return TensorData.from_array(mps.MetalDevice(), array)


def compiled():
    graph, x, y, targets = difference()
    with graph:
        feeds = [FeedDescription(x, [2, 2], FLOAT32), FeedDescription(y, [2], FLOAT32)]
        return graph.compile(mps.MetalDevice(), feeds, targets)


def assert_difference(results):
    assert [result.to_array().tolist() for result in results] == [[[-1, -1], [1, 1]], [[0]]]


def test_the_manuals_example_runs():
    manual = (Path(__file__).parents[3] / "docs" / "mpsgraph.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})


def test_a_graph_runs_with_or_without_a_queue():
    graph, x, y, targets = difference()
    feeds = [Feed(y, data(ROW)), Feed(x, data(M))]
    assert_difference(graph.run(feeds, targets))
    assert_difference(graph.run_with_command_queue(mps.MetalDevice().new_command_queue(), feeds, targets))


def test_an_executable_keeps_the_given_order_and_outlasts_its_graph():
    executable, device = compiled(), mps.MetalDevice()
    assert (executable.output_count, device.name) == (2, "Stand-in GPU")
    assert_difference(executable.run(device.new_command_queue(), [data(M), data(ROW)]))
    results = [TensorData.from_buffer(device.new_buffer(16), shape, FLOAT32) for shape in ([2, 2], [1, 1])]
    executable.run_into(device.new_command_queue(), [data(M), data(ROW)], results)
    assert_difference(results)


def test_runs_wait_for_and_signal_events():
    graph, x, y, targets = difference()
    device = mps.MetalDevice()
    queue, event = device.new_command_queue(), device.new_shared_event()
    event.signaled_value = 2**40
    first, second = mps.ExecutionDescriptor(), mps.ExecutableExecutionDescriptor()
    for step, descriptor in enumerate((first, second)):
        descriptor.wait_for_shared_event(mps.SharedEvent.from_pointer(event.pointer), 2**40 + step)
        descriptor.signal_shared_event(event, mps.ExecutionStage.COMPLETED, 2**40 + step + 1)
    assert_difference(graph.run_with_command_queue(queue, [Feed(x, data(M)), Feed(y, data(ROW))], targets, (), first))
    assert_difference(compiled().run(queue, [data(M), data(ROW)], second))
    assert event.signaled_value == 2**40 + 2


def test_a_variable_keeps_what_it_is_assigned():
    graph = mps.Graph()
    variable = graph.variable(ROW, "count")
    step = graph.assign_variable(variable, graph.square(graph.read_variable(variable)))
    assert graph.run([], [], [step]) == []
    assert_array_equal(graph.run([], [graph.read_variable(variable)])[0].to_array(), [4, 9])
    found = variable.operation.as_variable()
    assert (found.shape, found.data_type, found.as_operation().name) == ((2,), FLOAT32, "count")
    assert found.as_object().pointer == variable.operation.pointer
    assert step.as_variable() is None
    with pytest.raises(pte.InvalidArgument, match="cannot be given"):
        graph.assign_variable(variable, graph.constant(M))


def test_types_and_tensor_data_say_what_they_hold():
    shaped = mps.ShapedType([2, 3], DataType.INT8)
    assert (shaped.shape, shaped.data_type, mps.ShapedType(None, FLOAT32).shape) == ((2, 3), DataType.INT8, None)
    assert shaped.as_graph_type().as_object().pointer == shaped.pointer
    assert data(M.T).to_bytes() == f([1, 3, 2, 4]).tobytes()
    sizes = [mps.data_type_size(kind) for kind in (DataType.FLOAT16, DataType.INT64, DataType.UNORM8, 0, 5)]
    assert sizes == [2, 8, 1, None, None]


def test_a_buffers_contents_outlast_it():
    with mps.MetalDevice().new_buffer(8) as buffer:
        contents, shared = buffer.contents(), TensorData.from_buffer(buffer, [2], FLOAT32)
    contents.view(np.float32)[:] = ROW
    assert_array_equal(shared.to_array(), ROW)


@pytest.mark.parametrize("shape", [None, [-1, 2]])
def test_checks_that_lacked_a_shape_are_made_when_it_is_fed(shape):
    graph = mps.Graph()
    x = graph.placeholder(shape, FLOAT32)
    total = graph.addition(graph.relu(x), graph.constant(M))
    assert (x.shape, total.shape, total.data_type) == (shape and (-1, 2), None, FLOAT32)
    assert_array_equal(graph.run([Feed(x, data(M))], [total])[0].to_array(), 2 * M)
    with pytest.raises(pte.InvalidArgument, match=r"addition: \[3, 2\] and \[2, 2\] do not broadcast"):
        graph.run([Feed(x, data(np.zeros((3, 2), np.float32)))], [total])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda g, x, y, t: g.run([Feed(x, data(M))], t), "is not fed"),
        (lambda g, x, y, t: g.run([Feed(x, data(M)), Feed(y, data(M))], t), r"FLOAT32 \[2\] cannot be fed"),
        (lambda g, x, y, t: g.run([Feed(t[0], data(M))], t), "only a placeholder"),
        (lambda g, x, y, t: g.run([Feed(x, M)], t), "must be a TensorData"),
        (lambda g, x, y, t: g.run([Feed(x, data(M))], [x, x]), "listed twice"),
        (lambda g, x, y, t: g.run([], []), "must be a target"),
        (lambda g, x, y, t: mps.Graph().relu(x), "another graph"),
        (lambda g, x, y, t: g.compile(mps.MetalDevice(), [FeedDescription(x, [2, 2], DataType.INT8)], [x]), "be fed"),
        (lambda g, x, y, t: compiled().run(mps.MetalDevice().new_command_queue(), [data(M)]), "must be 2 inputs"),
        (lambda g, x, y, t: compiled().run(mps.MetalDevice().new_command_queue(), [data(M)] * 2), "input 1 must be"),
        (lambda g, x, y, t: TensorData.from_buffer(mps.MetalDevice().new_buffer(4), [2], FLOAT32), "buffer has 4"),
        (lambda g, x, y, t: data(np.zeros(2)), "no data type for arrays of float64"),
        (lambda g, x, y, t: mps.SharedEvent.from_pointer(0), "null pointer"),
    ],
)
def test_a_wrong_run_is_refused(misuse, message):
    with pytest.raises(pte.InvalidArgument, match=message):
        misuse(*difference())


def test_a_buffer_that_is_too_large_is_an_error():
    with pytest.raises(pte.MemoryAllocationFailed, match="no room"):
        mps.MetalDevice().new_buffer(2**40)


def test_closing_releases_at_once_and_later_use_is_an_error(standin):
    before = len(standin.live)
    (graph, x, _, targets), fed, executable = difference(), data(M), compiled()
    operation, queue = x.operation, mps.MetalDevice().new_command_queue()
    for made in (graph, graph, fed, executable):
        made.close()
    for use in (lambda: graph.relu(x), lambda: graph.run([], targets), fed.to_array, lambda: operation.name):
        with pytest.raises(pte.InvalidState, match="closed"):
            use()
    with queue, pytest.raises(pte.InvalidState, match="closed Executable"):
        executable.run(queue, [])
    assert len(standin.live) == before


def test_a_copy_cannot_share_a_reference():
    with pytest.raises(pte.NotSupported, match="cannot be copied"):
        copy.copy(mps.Graph())


def test_objects_are_made_run_and_released_on_any_thread():
    def run(executable):
        with executable:
            assert_difference(executable.run(mps.MetalDevice().new_command_queue(), [data(M), data(ROW)]))

    with ThreadPoolExecutor(4) as makers, ThreadPoolExecutor(4) as runners:
        list(runners.map(run, makers.map(lambda _: compiled(), range(8))))


def test_a_forked_child_does_not_touch_metal(monkeypatch):
    graph, child = mps.Graph(), os.getpid() + 1
    with monkeypatch.context() as patch, pytest.raises(pte.NotSupported, match="forked"):
        patch.setattr(os, "getpid", lambda: child)
        graph.constant(M)
