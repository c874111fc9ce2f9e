"""The examples in the README and the docs run, in a folder that has the files they name. Their links lead somewhere."""

import importlib.util
import io
import re
import shlex
import shutil
import textwrap
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

from pte.core import limits
from pte.tools.main import main
from tests.backends import engine  # noqa: F401
from tests.builder import MethodBuilder, program_bytes
from tests.cases import PROGRAMS
from tests.language_models import EOS, byte_tokenizer, reciter, translator
from tests.runtime.programs import doubling
from tests.tasks.speech_models import RATE, beeps, plain, write_whisper

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/*.md")),
    ROOT / "examples/README.md",
    ROOT / "benchmarks/README.md",
]
# These examples need a stand-in, and the delegates' own tests run them.
ELSEWHERE = ("mpsgraph.md", "nnapi.md")
COPIES = {
    "add.pte": "add.pte",
    "custom.pte": "custom-operator.pte",
    "model-xnnpack.pte": "cnn-xnnpack.pte",
    "nested.pte": "nested-inputs.pte",
    "stateful.pte": "state-named.pte",
}
PIXELS = np.zeros((1, 1, 8, 8), np.float32)
# What the examples leave to the reader.
GIVEN = {
    "pixels": PIXELS,
    **dict.fromkeys(["source", "tokens"], np.ones((1, 1), np.int64)),
    "position": np.zeros(1, np.int64),
    **dict.fromkeys("abcdew", np.ones(2, np.float32)),
    **dict.fromkeys("xy", np.ones(1, np.float32)),
}


def blocks(page):
    found = re.findall(r"^( *)```(python|sh)\n(.*?)^\1```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, textwrap.dedent(code)) for _, language, code in found]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, source in COPIES.items():
        shutil.copy(PROGRAMS / source, name)
    shutil.copy(ROOT / "examples/digits.pte", "model.pte")
    np.save("input.npy", PIXELS)
    Path("double.pte").write_bytes(program_bytes(doubling(sizes=(4, 64), dynamic=True)))

    b = MethodBuilder()
    b.output(
        b.call(
            "aten::mean.out", b.input("float32", (1, 3, 224, 224)), [2, 3], False, None, out=b.tensor("float32", (1, 3))
        )
    )
    Path("classifier.pte").write_bytes(program_bytes(b))
    Path("labels.txt").write_text("red\ngreen\nblue\n")
    Image.new("RGB", (320, 240), "red").save("photo.jpg")

    Path("llm.pte").write_bytes(reciter(b"What is the capital of France?", [*b"Paris", EOS], bound=64))
    byte_tokenizer().save("tokenizer.json")
    Path("chat_template.jinja").write_text("{{ messages[0].content }}")
    for name in ("smollm2", "t5", "whisper"):
        Path(name).mkdir()
    for name in ("tokenizer.json", "chat_template.jinja"):
        shutil.copy(name, "smollm2")
    shutil.copy("llm.pte", "smollm2/model.pte")
    shutil.copy("tokenizer.json", "t5")
    Path("t5/model.pte").write_bytes(translator([], context=64))
    write_whisper(Path("whisper"), plain("Hello")).rename("whisper/model.pte")
    for name in ("speech.wav", "lecture.mp3"):
        soundfile.write(name, beeps(0, 2), RATE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.name not in ELSEWHERE], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, folder, engine, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sys.stdin", io.StringIO("Hello\n"))
    names, ran = dict(GIVEN), 0
    for language, code in blocks(page):
        if language == "sh":
            for words in (shlex.split(line, comments=True) for line in code.splitlines() if line.startswith("pte ")):
                assert main(words[1:]) == 0, words
                ran += 1
        elif "import torch" not in code or importlib.util.find_spec("executorch"):
            exec(compile(code, page.name, "exec"), names)
            ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w\- ]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_limits_are_stated_as_they_are():
    rows = re.findall(
        r"^\| (`[A-Z_`, ]+`) \| ([\d^, ]+) \|", (ROOT / "docs/embedding.md").read_text("utf-8"), re.MULTILINE
    )
    stated = {}
    for names, values in rows:
        numbers = [2 ** int(text[2:]) if "^" in text else int(text.replace(",", "")) for text in values.split(", ")]
        stated.update(zip(re.findall(r"\w+", names), cycle(numbers)))
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper()}
