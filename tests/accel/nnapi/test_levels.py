"""A driver may be newer than the NNAPI that it is reached through."""

import pytest

import pte
from pte.accel.nnapi.device import open_device
from pte.accel.nnapi.prototypes import PREFIX, PROTOTYPES
from tests.accel.nnapi.stand_in_library import build
from tests.cases import read_case


def test_a_device_is_asked_for_no_more_than_the_runtime_has(monkeypatch):
    assert "nnapi" in pte.available_backends()
    monkeypatch.setenv("STAND_IN_RUNTIME_LEVEL", "31")
    case = read_case("encoder")
    with pte.load(case.path, backend="nnapi") as model:
        case.run(model)
        assert any("BATCH_MATMUL needs feature level 6" in (step.reason or "") for step in model.explain())


@pytest.mark.parametrize("api", [29, 30])
def test_a_runtime_too_old_to_give_its_level_has_that_of_its_android(monkeypatch, tmp_path, api):
    newer = [PREFIX + name for name, prototype in PROTOTYPES.items() if prototype.api > api]
    monkeypatch.setenv("PTE_NNAPI_LIBRARY", build(tmp_path / "old.so", without=newer).path)
    assert f"feature level {api})" in open_device().description
