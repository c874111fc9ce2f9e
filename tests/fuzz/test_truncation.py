"""A file that is cut short at any length is refused, or has lost only padding and runs right."""

import pytest

import pte
from tests.cases import PROGRAMS, read_case
from tests.graph.payloads.checking import PAYLOADS

FILES = [
    *(PROGRAMS / name for name in ("add.pte", "cond.pte", "state-named.pte", "bundled.bpte", "external-weights.ptd")),
    *(PAYLOADS / name for name in ("one-channel.pte", "linear-int4.pte", "pools-mps.pte", "classifier-external.ptd")),
]


@pytest.mark.parametrize("verification", pte.ProgramVerification)
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_length(path, verification):
    case, whole = read_case(path.with_suffix(".pte")), path.read_bytes()
    program, ran = case.path.read_bytes(), []
    for size in range(len(whole) + 1):
        try:
            data = pte.FlatTensorDataMap.load(whole[:size]) if path.suffix == ".ptd" else None
            model = pte.load(whole[:size] if data is None else program, data=data, verification=verification)
        except (pte.InvalidProgram, pte.InvalidExternalData):
            continue
        case.run(model)
        ran.append(size)
    assert ran[-1] == len(whole) and not any(whole[ran[0] :])
