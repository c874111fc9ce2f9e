"""The operator and the rewrite in docs/contributing.md do their work in a program."""

import numpy as np
import pytest

import pte
from pte.graph import calls, rewrites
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
        x = b.call(operator, x, out=b.tensor("float32", X.shape))
    b.output(x)
    return program_bytes(b)


@pytest.mark.parametrize("backend", [name for name in ("reference", "native") if name in pte.available_backends()])
def test_a_program_can_call_the_operator(monkeypatch, backend):
    (operator,) = example("family").operators.values()
    monkeypatch.setattr(calls, "find_operator", {operator.name: operator}.get)
    b = MethodBuilder()
    x = b.input("float32", X.shape)
    b.output(
        b.call(
            operator.name,
            np.float32([1, 2]),
            np.float32([[1, 0, 0], [0, 2, 1]]),
            x,
            10,
            2,
            out=b.tensor("float32", [2]),
        )
    )
    model = pte.load(program_bytes(b), backend=backend)
    assert model(X)[0].tolist() == [4, 26]
    assert [step.backend for step in model.explain()] == [backend]


@pytest.mark.parametrize(("negations", "left", "result"), [(1, 1, [3, -0.5, -2]), (2, 0, [-3, 0.5, 2])])
def test_the_rewrite_removes_a_pair_of_negations(monkeypatch, negations, left, result):
    rules = example("rules")
    monkeypatch.setattr(rewrites, "apply_rules", lambda graph, tables: apply_rules(graph, [*tables, rules]))
    model = pte.load(chain(*["aten::neg.out"] * negations))
    assert model(X)[0].tolist() == result
    assert sum(step.operators.count("aten::neg.out") for step in model.explain()) == left
