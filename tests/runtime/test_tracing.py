"""Events, traced tensors and pickles."""

import json
import multiprocessing
import pickle

import numpy as np
import pytest

import pte
from pte.runtime.steps import Step
from tests.builder import MethodBuilder, program_bytes
from tests.cases import PROGRAMS, case_names, read_case
from tests.runtime.programs import OPERATORS, execute, floats, load, loaded

WEIGHT = floats(6, 5, seed=1)
PAYLOADS = PROGRAMS.with_name("payloads")

TRACED_PAYLOADS = ("*-xnnpack.pte", "*-mps.pte", "cache-*.pte", "branches-*.pte", "dynamic-sizes-*.pte")


def layer():
    b = MethodBuilder()
    x = b.input("float32", (4, 6), dynamic=True)
    for operator, *args in (("aten::mm.out", WEIGHT), ("aten::relu.out",), ("aten::_softmax.out", 1, False)):
        x = b.call(operator, x, *args, out=b.tensor("float32", (4, 5), dynamic=True))
    b.output(x)
    return b


def test_events_follow_explain_with_the_shapes_and_work_of_the_call(backend):
    tracer = pte.EventTracer()
    method = pte.Program.load(program_bytes(layer())).load_method("forward", event_tracer=tracer, backend=backend)
    execute(method, floats(3, 6))
    assert [(event.index, event.step) for event in tracer.events] == list(enumerate(method.explain()))
    first, *_, last = tracer.events
    assert (first.method, first.input_shapes[0], last.output_shapes) == ("forward", (3, 6), ((3, 5),))
    assert sum(event.multiply_adds for event in tracer.events) == 3 * 6 * 5
    assert 0 < first.start_ns <= first.start_ns + first.duration_ns <= last.start_ns
    slices = json.loads(json.dumps(tracer.chrome_trace()))["traceEvents"]
    assert [(item["ph"], item["name"]) for item in slices] == [("X", step.title) for step in method.explain()]


def test_a_tracer_must_be_one():
    with pytest.raises(pte.InvalidArgument, match="event_tracer must be"):
        pte.Program.load(program_bytes(layer())).load_method(event_tracer=print)


def test_trace_gives_the_tensors_between_steps(backend):
    x = floats(3, 6)
    tensors = load(layer(), backend=backend).trace(x)
    assert list(tensors)[-2:] == ["1:aten::relu.out", "2:aten::_softmax.out"]
    np.testing.assert_allclose(tensors["1:aten::relu.out"], np.maximum(x @ WEIGHT, 0), rtol=1e-5, atol=1e-6)


def test_trace_starts_from_the_state_and_leaves_it(backend):
    model, _ = loaded("state-named", backend)
    ones = np.ones(3, np.float32)
    model(ones)
    tensors = model.trace(ones)
    assert [3, 4, 5] in [array.tolist() for array in tensors.values()]
    assert model.state["total"].tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    "name", [*case_names(), *sorted(path for pattern in TRACED_PAYLOADS for path in PAYLOADS.glob(pattern))]
)
def test_a_name_means_the_same_tensor_on_every_backend(name, engine):
    case = read_case(name)
    call = case.calls[0]
    expected, traced = (
        pte.load(case.path, data=case.data, operators=OPERATORS, backend=backend).trace(
            *[np.copy(item) if isinstance(item, np.ndarray) else item for item in call.inputs], method=call.method
        )
        for backend in ("reference", "native")
    )
    assert traced.keys() <= expected.keys()
    for key, array in traced.items():
        assert (array.dtype, array.shape) == (expected[key].dtype, expected[key].shape), key
        np.testing.assert_allclose(
            array, expected[key], rtol=max(case.rtol, 1e-4), atol=max(case.atol, 1e-4), err_msg=key
        )


@pytest.mark.parametrize("name", ["cnn-xnnpack", "map", "kv-cache", "cond-dynamic", "unplanned"])
def test_a_tracer_changes_no_result(name, backend):
    case = read_case(name)
    method = pte.Program.load(case.path).load_method(event_tracer=pte.EventTracer(), backend=backend)
    for call in case.calls:
        case.check(list(execute(method, *call.inputs))[len(call.mutated) :], call)


@pytest.mark.parametrize(
    "opened",
    [
        str,
        lambda path: memoryview(path.read_bytes()),
        pte.FileDataLoader,
        pte.MmapDataLoader,
        lambda path: pte.BufferDataLoader(path.read_bytes()),
    ],
)
def test_a_module_pickles_whatever_its_source(opened):
    case = read_case("external-weights-split")
    first, *others = map(opened, case.data)
    data = [pte.FlatTensorDataMap.load(first), *others]
    copy = pickle.loads(pickle.dumps(pte.load(opened(case.path), data=data, backend="reference")))
    case.run(copy)
    assert {step.backend for step in copy.explain()} == {"reference"}


def test_a_pickle_holds_a_path_and_not_the_state(monkeypatch, tmp_path):
    monkeypatch.chdir(PROGRAMS)
    model = pte.load("state-named.pte")
    model(np.ones(3, np.float32))
    monkeypatch.chdir(tmp_path)
    assert len(pickle.dumps(model)) < 600
    assert pickle.loads(pickle.dumps(model)).state["total"].tolist() == [1, 2, 3]


def test_spawned_processes_share_a_batch():
    model, rows = load(layer()), floats(4, 2, 6)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        for x, outputs in zip(rows, pool.map(model, rows)):
            np.testing.assert_array_equal(outputs[0], model(x)[0])


@pytest.mark.parametrize(
    ("operators", "title"),
    [
        (
            "aten::permute_copy.out aten::convolution.out aten::_native_batch_norm_legit_no_training.out",
            "convolution + batch_norm",
        ),
        ("aten::_softmax.out xnnpack::Add xnnpack::Add aten::copy_", "softmax + Add + copy_"),
        ("aten::view_copy.out", "view"),
    ],
)
def test_a_steps_title_is_short(operators, title):
    assert Step(tuple(operators.split()), "native").title == title


def test_a_size_that_depends_on_elements_is_traced(backend):
    b, elements = MethodBuilder(), np.float32([2, -1, 0, 3])
    x = b.input("float32", (4,))
    mask = b.call("aten::gt.Scalar_out", x, 0, out=b.tensor("bool", (4,)))
    picked = b.call("aten::masked_select.out", x, mask, out=b.tensor("float32", (4,), dynamic=True))
    b.output(b.call("aten::neg.out", picked, out=b.tensor("float32", (4,), dynamic=True)))
    model = pte.load(program_bytes(b), backend=backend)
    assert model(elements)[0].tolist() == [-2, -3]
    assert [2, 3] in [array.tolist() for array in model.trace(elements).values()]
