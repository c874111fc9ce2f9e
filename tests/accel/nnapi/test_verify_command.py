"""`pte verify` and `pte doctor` with a delegate."""

from pte.tools.main import main
from tests.cases import PROGRAMS


def test_verify_confirms_a_model_and_says_who_ran_it(capsys):
    assert main(["verify", str(PROGRAMS / "cnn.pte"), "--backend", "nnapi"]) == 0
    assert "nnapi (100.0% of the multiply-adds)" in capsys.readouterr().out


def test_verify_confirms_nothing_if_the_delegate_ran_nothing(capsys):
    assert main(["verify", str(PROGRAMS / "dynamic-batch.pte"), "--backend", "nnapi"]) == 1
    assert "nnapi ran none of them\n  nnapi: a size or a number is known only at run time" in capsys.readouterr().out


def test_doctor_lists_the_device(capsys):
    assert main(["doctor"]) == 0
    assert "backends   nnapi, " in capsys.readouterr().out
