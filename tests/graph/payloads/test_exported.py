"""Programs from the official exporter give PyTorch's outputs, or if quantized the official runtime's."""

import pytest

import pte
from pte.graph.payloads.mps import rows as mps
from pte.graph.payloads.mps import tables as mps_tables
from pte.graph.payloads.xnnpack import rows as xnnpack
from pte.graph.payloads.xnnpack import tables as xnnpack_tables
from tests.cases import read_case
from tests.graph.payloads.checking import PAYLOADS, loaded

PROGRAMS = sorted(PAYLOADS.glob("*.pte"))


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_a_program_gives_the_recorded_outputs(path, backend):
    case = read_case(path)
    case.run(loaded(path, backend, data=case.data or None))


def test_every_kind_of_node_has_a_row():
    assert xnnpack.ROWS.keys() == xnnpack_tables.NODE_KINDS.keys()
    assert mps.ROWS.keys() == mps_tables.NODE_KINDS.keys()


def test_steps_name_the_payload_nodes_that_they_stand_for():
    for form, wanted in (("xnnpack", "xnnpack::DepthwiseConv2d"), ("mps", "mps::DepthwiseConv2D")):
        steps = pte.load(PAYLOADS / f"classifier-{form}.pte").explain("forward")
        assert sum(wanted in step.operators for step in steps) == 1


def test_missing_weights_are_named_with_the_way_to_give_them():
    with pytest.raises(pte.InvalidExternalData, match=r"the weights '[0-9a-f]{64}' .* data='weights\.ptd'"):
        pte.load(PAYLOADS / "classifier-external.pte").explain("forward")
