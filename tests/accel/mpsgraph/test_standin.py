"""The stand-in notices each misuse that the other tests rely on it to notice."""

import platform

import pytest

from pte.accel import mpsgraph as mps
from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.objc import RELEASE, Message, class_named, pool, runtime


def on_graph(selector, encoding, *args):
    with mps.Graph() as graph, pool():
        runtime().call(graph.pointer, Message("MPSGraph", selector, "@", encoding), *(a or None for a in args))


def over_release():
    with mps.Graph() as graph, pool():
        runtime().call(graph.pointer, RELEASE)


def wrong_class():
    with mps.MetalDevice() as device:
        on_graph("-reLUWithTensor:name:", "@@", device.pointer, None)


@pytest.mark.parametrize(
    ("misuse", "report"),
    [
        (over_release, "no live object"),
        (wrong_class, "a MTLDevice was given for a MPSGraphTensor"),
        (lambda: on_graph("-reLUWithTensor:name:", "@@", None, None), "nil was given"),
        (lambda: on_graph("-reluWithTensor:name:", "@@", None, None), "unrecognized selector"),
        (lambda: on_graph("-constantWithScalar:dataType:", "dI", 1.0, 7), "no MPSDataType"),
        (lambda: runtime().call(class_named("NSNumber"), messages.NUMBER, 1), "no pool"),
        pytest.param(
            lambda: on_graph("-constantWithScalar:dataType:", "qI", 1, 8),
            "was given 0 floats",
            marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 counts a call's floats"),
        ),
    ],
)
def test_a_misuse_is_reported(standin, misuse, report):
    mps.Graph().close()
    before = set(standin.live)
    misuse()
    assert report in standin.violations.pop()
    for address in set(standin.live) - before:
        del standin.live[address]
