"""Each operation of a graph gives its result, and refuses what would abort the framework."""

import ctypes
import inspect

import pytest

import pte
from pte.accel import mpsgraph as mps
from pte.accel.mpsgraph import objc
from pte.accel.mpsgraph.building import Builds
from pte.accel.mpsgraph.operations import Operations
from tests.accel.mpsgraph.conformance import bound_messages
from tests.accel.mpsgraph.samples import REFUSED, SAMPLES, M, check_sample, realised
from tests.accel.mpsgraph.standin import runtime


@pytest.mark.parametrize("name", SAMPLES)
def test_an_operation_gives_its_result(name):
    check_sample(name)


def test_every_operation_has_a_sample():
    names = {name for name, member in vars(Operations).items() if isinstance(member, Builds)}
    # test_graph.py has these, which need a feed or a second run.
    assert names - set(SAMPLES) == {"placeholder", "read_variable", "assign_variable"}


@pytest.mark.parametrize(("name", "args", "message"), REFUSED)
def test_bad_arguments_are_refused_before_any_message(standin, name, args, message):
    with mps.Graph() as graph:
        args = realised(graph, args)
        standin.log = []
        with pytest.raises(pte.InvalidArgument, match=f"^{name}: .*{message}"):
            getattr(graph, name)(*args)
        assert standin.log == []


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (mps.Convolution2DDescriptor, {"stride_in_x": 0}, "stride_in_x must be from 1"),
        (mps.Convolution2DDescriptor, {"padding_top": -1}, "padding_top must be from 0"),
        (mps.Convolution2DDescriptor, {"padding_style": 9}, "valid PaddingStyle"),
        (mps.Pooling4DDescriptor, {"strides": (1, 1)}, "strides must have 4 items"),
    ],
)
def test_bad_descriptors_are_refused_before_any_message(standin, kind, fields, message):
    standin.log = []
    with pytest.raises(pte.InvalidArgument, match=message):
        kind(**fields)
    assert standin.log == []


def test_an_operation_on_a_scalar_is_checked():
    with mps.Graph() as graph, pytest.raises(pte.InvalidArgument, match="differ in data type"):
        graph.addition(graph.constant(M), graph.constant_scalar(1, mps.DataType.INT32))


def test_operations_take_keywords_and_a_name():
    with mps.Graph() as graph:
        assert [*inspect.signature(graph.softmax).parameters] == ["tensor", "axis", "name"]
        assert graph.softmax(axis=0, tensor=graph.constant(M), name="größe").operation.name == "größe"


def test_each_prototype_is_that_of_the_registered_method():
    mps.Graph().close()
    for message in bound_messages():
        owner = next(name for name in runtime.lineage(message.owner) if (name, message.name) in runtime.METHODS)
        entry, (function, _) = runtime.METHODS[owner, message.name], objc.runtime().bound(message)
        codes = [runtime.code_of(kind) for kind in (entry.result, "id", "SEL", *entry.arguments)]
        types = runtime.C_TYPES | {"B": ctypes.c_bool, "*": ctypes.c_char_p}
        assert [function.restype, *function.argtypes] == [types.get(code, ctypes.c_void_p) for code in codes], message
        assert message.is_owned == entry.owned, message


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda graph, x: graph.transpose(x, [1, 0]), "transpose: this system's MPSGraph has no transposeTensor:perm"),
        (lambda graph, x: mps.FftDescriptor(), "this system has no MPSGraphFFTDescriptor"),
        (lambda graph, x: mps.Pooling4DDescriptor(), "has no setReturnIndicesMode:"),
    ],
)
def test_what_an_old_system_lacks_is_not_supported(monkeypatch, build, message):
    monkeypatch.setenv("PTE_STANDIN_FAULTS", "macos=12")
    with mps.Graph() as graph, pytest.raises(pte.NotSupported, match=message):
        build(graph, graph.constant(M))
