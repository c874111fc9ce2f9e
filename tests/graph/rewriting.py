"""Running a rewritten graph, on NumPy and on the engine, beside the file's own instructions."""

from unittest import mock

import pte
from pte.graph.rewrites import rewrite
from pte.kernels import native
from tests.accel.tracing import ISAS, assert_close, load_native


def rewritten(net, *outputs, tolerance=1e-5):
    """The short names of the nodes that are left, once the results have been compared."""
    program = net.program(*outputs)
    with (
        mock.patch.object(native, "status", return_value=native.Status(False)),
        mock.patch("pte.compiler.rewrite", wraps=rewrite) as spy,
    ):
        models = [pte.load(program)]
    models += [load_native(program, isa) for isa in ISAS[-1:]]
    reference = pte.load(program, backend="reference")
    for inputs in net.calls():
        expected = reference(*inputs)
        for model in models:
            for got, wanted in zip(model(*inputs), expected, strict=True):
                assert_close(got, wanted, tolerance)
    (graph,) = spy.call_args.args
    return [node.name.partition("::")[2].partition(".")[0] for node in graph.nodes() if node.name != "pte::check"]
