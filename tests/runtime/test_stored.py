"""What users stored with an earlier release still opens."""

import pickle

import numpy as np
import pytest

from tests.cases import PROGRAMS, read_case
from tests.runtime.programs import loaded

STORED = PROGRAMS.parent / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*.pickle")), ids=lambda path: path.stem)
def test_pickled_modules_run(path):
    modules = pickle.loads(path.read_bytes())
    assert len(modules) == 3
    for name, model in modules.items():
        read_case(name).run(model)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.npz")), ids=lambda path: path.stem)
def test_a_state_dict_is_restored_whole(path, backend):
    model, _ = loaded(path.stem.rpartition("-")[0], backend)
    with np.load(path) as stored:
        model.load_state_dict(stored)
        assert stored.files and {key: array.tolist() for key, array in model.state_dict().items()} == {
            key: stored[key].tolist() for key in stored.files
        }
