"""A first load does only the work that its model needs."""

import subprocess
import sys
from pathlib import Path
from unittest import mock

import pte
from pte.accel.cpu import CpuBackend
from pte.graph import inference
from tests.accel.tracing import Net, needs_engine
from tests.cases import read_case

ROOT = Path(__file__).parents[2]
LAZY = ("pte.kernels.reference.", "pte.accel.cpu.lowering.", "pte.graph.rewrites.", "pte.graph.decomposition")


@needs_engine
def test_a_model_imports_only_its_own_families_lowerings_and_rewrites(tmp_path):
    net, path = Net(), tmp_path / "model.pte"
    path.write_bytes(net.program(net.call("sin", net.input([3]))))
    script = "import sys, pte; pte.load(sys.argv[1], backend='native'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, path], cwd=ROOT, text=True).split()
    loaded = {name.removeprefix("pte.") for name in modules if name.startswith(LAZY)}
    assert {name for name in loaded if not name.startswith("graph")} == {
        "kernels.reference.unary",
        "kernels.reference.promotion",
        "accel.cpu.lowering.elementwise",
    }
    assert {name.rpartition(".")[2] for name in loaded if name.startswith("graph")} <= {
        "editor",
        "factors",
        "folding",
        "views",
    }


@needs_engine
def test_a_static_payloads_nodes_get_their_shapes_once_and_are_lowered_once():
    with (
        mock.patch.object(inference, "result_shapes", wraps=inference.result_shapes) as infer,
        mock.patch.object(CpuBackend, "refusal") as rehearse,
    ):
        model = pte.load(read_case("cnn-xnnpack").path, backend="native")
    assert any("xnnpack::Conv2d" in step.operators for step in model.explain())
    assert "aten::convolution.out" not in {call.args[0].name for call in infer.call_args_list}
    rehearse.assert_not_called()
