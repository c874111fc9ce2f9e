"""No command writes over a file that it reads."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

# Every role has a name that `-o` would take.
MODEL, WEIGHTS, LABELS = "model.npz", "weights.npz", "labels.npz"
CALL = [MODEL, "--data", WEIGHTS]
CASES = {
    "run, model": (MODEL, ["run", *CALL, "ones.npy", "-o"]),
    "run, weights": (WEIGHTS, ["run", *CALL, "ones.npy", "-o"]),
    "run, array": ("ones.npy", ["run", *CALL, "ones.npy", "-o"]),
    "run, archive": ("data.npz", ["run", *CALL, "data.npz", "-o"]),
    "run, one of an archive": ("data.npz", ["run", *CALL, "data.npz:x", "-o"]),
    "run, labels": (LABELS, ["run", *CALL, "ones.npy", "--labels", LABELS, "-o"]),
    "profile, model": (MODEL, ["profile", *CALL, "--trace"]),
    "profile, weights": (WEIGHTS, ["profile", *CALL, "--trace"]),
    "profile, one of an archive": ("data.npz", ["profile", *CALL, "data.npz:x", "--trace"]),
    "profile, image": ("photo.png", ["profile", *CALL, "photo.png", "--trace"]),
    "inspect, model": (MODEL, ["inspect", *CALL, "--html"]),
    "inspect, weights": (WEIGHTS, ["inspect", *CALL, "--html"]),
}


def linked(link, name):
    # Windows asks for a privilege, and Wine 8 reports success but makes no link.
    with suppress(OSError if os.name == "nt" else ()):
        link(name, "link.npz")
    if not os.path.lexists("link.npz"):
        pytest.skip("this system makes no such link")
    return "link.npz"


SPELLINGS = {
    "the same": str,
    "absolute": os.path.abspath,
    "through a folder that is not there": lambda name: f"absent/../{name}",
    "symbolic link": lambda name: linked(os.symlink, name),
    "hard link": lambda name: linked(os.link, name),
}


@pytest.fixture(autouse=True)
def files(folder):
    shutil.copy("external.pte", MODEL)
    shutil.copy("weights.ptd", WEIGHTS)
    Path(LABELS).write_text("a\nb\nc\n")
    np.savez("data.npz", x=np.load("ones.npy"))
    Image.new("L", (3, 2)).save("photo.png")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("case", CASES)
def test_an_output_that_is_an_input_is_refused_before_the_model_is_loaded(command, monkeypatch, case, spelling):
    name, arguments = CASES[case]
    before = Path(name).read_bytes()
    monkeypatch.setattr("pte.tools.call.load", None)
    command(*arguments, SPELLINGS[spelling](name)).assert_fails("InvalidArgument", "would be lost")
    assert Path(name).read_bytes() == before


def test_an_input_that_is_a_link_to_the_output_is_refused(command):
    result = command("run", "add.pte", f"{linked(os.symlink, 'data.npz')}:x", "-o", "data.npz")
    result.assert_fails("InvalidArgument", "data.npz is an input of this command (link.npz)")


def test_an_equal_file_that_is_not_read_is_replaced(command):
    shutil.copy("data.npz", "copy.npz")
    assert command("run", "add.pte", "data.npz:x", "-o", "copy.npz").status == 0
    with np.load("copy.npz") as saved:
        assert saved.files == ["out_0"]
