"""The operator and the rewrite in docs/contributing.md do their work in a program."""

import numpy as np
import pytest

import pte
from pte.graph import calls, ir, rewrites
from pte.graph.rewrites.editor import apply_rules
from tests.builder import MethodBuilder, program_bytes
from tests.docs.test_pages import ROOT, blocks

X = np.float32([-3, 0.5, 2])


def example(name):
    """What the page's examples define under that name."""
    names = {}
    for _, code in blocks(ROOT / "docs/contributing.md"):
        exec(code, names)
    return names[name]


def chain(*operators):
    b = MethodBuilder()
    x = b.input("float32", X.shape)
    for operator in operators:
        x = b.call(operator, x, out=None if operator.endswith("_") else b.tensor("float32", X.shape))
    b.output(x)
    return program_bytes(b)


@pytest.mark.parametrize("backend", ["reference", "auto"])
@pytest.mark.parametrize("name", ["aten::square.out", "aten::square_"])
def test_a_program_can_call_the_operator(monkeypatch, backend, name):
    (operator,) = example("family").operators
    find = calls.find_operator
    for module in (calls, ir):
        monkeypatch.setattr(
            module, "find_operator", lambda wanted: operator if wanted == operator.name else find(wanted)
        )
    assert pte.load(chain("aten::neg.out", name), backend=backend)(X)[0].tolist() == [9, 0.25, 4]


@pytest.mark.parametrize(("negations", "left", "result"), [(1, 1, [3, -0.5, -2]), (2, 0, [-3, 0.5, 2])])
def test_the_rewrite_removes_a_pair_of_negations(monkeypatch, negations, left, result):
    rules = example("rules")
    monkeypatch.setattr(rewrites, "apply_rules", lambda graph, tables: apply_rules(graph, [*tables, rules]))
    model = pte.load(chain(*["aten::neg.out"] * negations))
    assert model(X)[0].tolist() == result
    assert sum(step.operators.count("aten::neg.out") for step in model.explain()) == left
