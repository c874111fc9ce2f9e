"""`pte inspect`, as text, JSON and a page."""

import json
import re
from html.parser import HTMLParser
from itertools import combinations

import pytest

from pte.compiler import lay_out
from pte.format.loaders import MmapDataLoader
from pte.format.program import ProgramFile
from pte.graph.resolved import ResolvedProgram
from pte.runtime.backends import choose_backends
from pte.tools.inspection.plans import running_plan
from tests.builder import MethodBuilder, program_bytes
from tests.cases import PROGRAMS, case_names, read_case
from tests.runtime.programs import doubling

HOSTILE = '<script>alert("\x1b[2J")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_text_has_shapes_operators_and_a_verdict(command):
    result = command("inspect", "add.pte")
    assert result.status == 0
    for line in (r"24 bytes .* constants", "forward: can run", r"input 0 +float32 \[2, 3\]", r" 1  aten::add\.out"):
        assert re.search(line, result.out), line


def test_bounds_are_marked(command, folder):
    (folder / "dynamic.pte").write_bytes(program_bytes(doubling(sizes=(1, 8), dynamic=True)))
    assert "float32 [1, <=8]" in command("inspect", "dynamic.pte").out


def test_a_delegates_operators_are_counted(command):
    (method,) = json.loads(command("inspect", str(PROGRAMS / "cnn-xnnpack.pte"), "--json").out)["methods"]
    (delegate,) = method["delegates"]
    assert (delegate["backend"], method["status"]) == ("XnnpackBackend", "CAN_RUN")
    convolutions = sum(count for name, count in delegate["operators"].items() if "Conv" in name)
    (portable,) = json.loads(command("inspect", str(PROGRAMS / "cnn.pte"), "--json").out)["methods"]
    assert convolutions == portable["operators"]["aten::convolution.out"]


@pytest.mark.parametrize("path", [*(read_case(name).path for name in case_names()), PROGRAMS / "bundled.bpte"])
def test_every_kind_of_program_is_described_and_its_bytes_add_up(command, folder, path):
    report = json.loads(command("inspect", str(path), "--json", "--html", "page.html").out)
    assert sum(report["bytes"].values()) == path.stat().st_size
    assert min(report["bytes"].values()) > 0
    assert all(method["name"] in Page(folder / "page.html").text for method in report["methods"])


def test_a_program_that_cannot_run_is_still_described(command, folder):
    b = MethodBuilder()
    b.output(b.delegate("QnnBackend", b"opaque", b.input("float32", (2,)), out=b.tensor("float32", (2,))))
    (folder / "other.pte").write_bytes(program_bytes(b))
    result = command("inspect", "other.pte", "--html", "page.html")
    assert "cannot run: NotFound" in result.out
    assert "QnnBackend: 1 call, 6 bytes, not readable here" in result.out
    assert Page(folder / "page.html").tags.count("rect") == 2
    assert "needs data" in command("inspect", "external.pte").out


def test_names_from_the_file_stay_text(command, folder):
    b = MethodBuilder(HOSTILE)
    x = b.input("float32", (2,))
    b.output(b.call(HOSTILE, x, b.tensor("float32", (2,), name=HOSTILE), out=b.tensor("float32", (2,))), HOSTILE)
    (folder / "hostile.pte").write_bytes(program_bytes(b))
    assert "\x1b" not in command("inspect", "hostile.pte", "--html", "page.html").out
    page = Page(folder / "page.html")
    assert "script" not in page.tags
    assert page.text.count(r'<script>alert("\x1b[2J")</script>') >= 4


@pytest.mark.parametrize("name", ["cnn", "cnn-xnnpack", "encoder", "kv-cache", "scan"])
def test_no_two_tensors_overlap_in_the_picture(name):
    method = ResolvedProgram(ProgramFile(MmapDataLoader(read_case(name).path)), None, {}).method("forward")
    plan = list(running_plan(*lay_out(method, choose_backends("auto", None, False).options, traced=True)))
    assert {"input", "output", "inner"} <= {tenancy.role for tenancy in plan}
    for a, b in combinations(plan, 2):
        apart = a.offset >= b.offset + b.size or b.offset >= a.offset + a.size or a.start >= b.end or b.start >= a.end
        assert a.area != b.area or apart


def test_the_page_does_not_replace_the_program(command, folder):
    before = (folder / "add.pte").read_bytes()
    command("inspect", "add.pte", "--html", "add.pte").assert_fails("InvalidArgument", "would be lost")
    assert (folder / "add.pte").read_bytes() == before
