"""MPSGraph in a child of `fork`."""

import gc

import pytest

import pte
from pte.accel import mpsgraph as mps
from pte.accel.delegation.trust import open_device
from tests.accel.forking import error_of_a_load_after_a_fork, forks, in_a_child
from tests.cases import read_case

pytestmark = forks


@pytest.mark.parametrize("ending", ["close", "collect"])
def test_a_child_sends_no_message_for_what_it_inherits(standin, ending):
    case = read_case("cnn")
    held = [pte.load(case.path, backend="mpsgraph"), mps.Graph()]
    case.run(held[0])

    def check():
        standin.log = []
        with pytest.raises(pte.NotSupported, match=r"mpsgraph: .*forked"):
            case.run(held[0])
        for call in (lambda: open_device("mpsgraph"), held[1].as_object, mps.Graph):
            with pytest.raises(pte.NotSupported, match="forked"):
                call()
        while held and ending == "close":
            held.pop().close()
        held.clear()
        gc.collect()
        assert standin.log == []

    in_a_child(check)
    with held[0] as model, held[1]:
        case.run(model)


@pytest.mark.parametrize("imported", ["os", "pte", "pte.accel.delegation.trust"])
def test_a_model_that_is_loaded_after_a_fork(library, imported):
    assert "forked" in error_of_a_load_after_a_fork("mpsgraph", library, imported)
