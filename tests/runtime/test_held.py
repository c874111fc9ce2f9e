"""`Module.hold`."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pte
from tests.builder import MethodBuilder, program_bytes
from tests.runtime.lines import interrupted, lines_of

WEIGHT = np.arange(16, dtype=np.float32).reshape(4, 4) / 8
A, B, X = np.random.default_rng(0).normal(size=(3, 3, 4)).astype(np.float32)
LINEAR = "aten::linear.out"


def projecting(*, through=None, name="", planned=True, dynamic=False):
    """x + linear(memory). `through` is how the product passes through state: "written", "added" or "read first"."""
    b = MethodBuilder()

    def tensor():
        return b.tensor("float32", (3, 4), dynamic=dynamic)

    x, memory = (
        b.input("float32", (3, 4), dynamic=dynamic),
        b.input("float32", (3, 4), planned=planned, dynamic=dynamic),
    )
    product = b.call(LINEAR, memory, WEIGHT, None, out=tensor())
    if through:
        cache = b.state(np.ones((3, 4), np.float32), name=name)
        if through == "read first":
            x = b.call("aten::mul.out", x, cache, out=tensor())
        product = b.call("aten::index_put_", cache, [np.arange(3)], product, through == "added")
    b.output(b.call("aten::add.out", x, product, 1, out=tensor()))
    return program_bytes(b)


def count_of(operator, tracer):
    return sum(operator in event.step.operators for event in tracer.events)


@pytest.mark.parametrize("planned", [False, True])
@pytest.mark.parametrize("through", [None, "written", "added", "read first"])
def test_results_and_state_are_those_of_plain_calls(backend, through, planned):
    tracer, program = pte.EventTracer(), projecting(through=through, planned=planned)
    model, plain = pte.load(program, backend=backend, event_tracer=tracer), pte.load(program, backend="reference")
    memory = A.copy()
    held = model.hold({1: memory})
    memory[...] = 0
    for x in (X, B, X):
        np.testing.assert_allclose(held(x), plain(x, A), atol=1e-5)
    np.testing.assert_allclose([*model.state_dict().values()], [*plain.state_dict().values()], atol=1e-5)
    assert count_of(LINEAR, tracer) == (3 if backend == "reference" else 1)
    if through == "written" and backend != "reference":
        assert count_of("aten::index_put_", tracer) == 1


@pytest.mark.parametrize("name", ["", "cache"])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: model(X, B),
        lambda model: model.hold({1: B})(X),
        lambda model: model.hold({0: X})(B),
        lambda model: model.reset(),
        lambda model: model.load_state_dict(dict.fromkeys(model.state_dict(), B)),
        lambda model: [view.fill(7) for view in model.state.values()],
    ],
)
def test_whatever_else_changes_the_state_is_made_good(backend, change, name):
    model = pte.load(projecting(through="written", name=name), backend=backend)
    held = model.hold({1: A})
    held(X)
    change(model)
    np.testing.assert_allclose(held(X)[0], X + A @ WEIGHT.T, atol=1e-5)


def test_held_inputs_of_other_sizes_take_turns_and_a_failed_call_spoils_nothing(backend):
    model = pte.load(projecting(dynamic=True), backend=backend)
    one, three = model.hold({1: A[:1]}), model.hold({1: B})
    for _ in range(2):
        np.testing.assert_allclose(one(X[:2])[0], X[:2] + A[:1] @ WEIGHT.T, atol=1e-5)
        with pytest.raises(pte.InvalidArgument):
            three(X[:2])
        np.testing.assert_allclose(three(X, out=np.empty_like(X))[0], X + B @ WEIGHT.T, atol=1e-5)


@settings(max_examples=60)
@given(st.data())
def test_any_graph_gives_what_the_reference_does(data):
    """Elementwise steps, products and views over three inputs, of which any are held, with a branch at the end."""
    b, dynamic = MethodBuilder(), data.draw(st.booleans())

    def tensor():
        return b.tensor("float32", (4, 4), dynamic=dynamic)

    values = [b.input("float32", (4, 4), dynamic=dynamic) for _ in range(3)]
    for kind in data.draw(st.lists(st.sampled_from(["mul", "mm", "linear", "tanh", "permute_copy"]), min_size=1)):
        first, second = data.draw(st.sampled_from(values)), data.draw(st.sampled_from([*values, WEIGHT]))
        others = {"linear": [WEIGHT, None], "tanh": [], "permute_copy": [[1, 0]]}.get(kind, [second])
        result = b.call(f"aten::{kind}.out", first, *others, out=tensor())
        values += result, b.call("aten::sin.out", result, out=tensor())
        del values[-2 if kind in ("mul", "mm", "linear") else -1]
    outputs = data.draw(st.lists(st.sampled_from(values), min_size=1, max_size=3, unique=True))
    if data.draw(st.booleans()):
        chosen, skip = b.move(values[-1], tensor()), b.jump_false(b.input("bool", ()))
        b.move(b.call("aten::neg.out", values[-2], out=tensor()), chosen)
        b.land(skip)
        outputs.append(chosen)
    b.output(*outputs)
    model, plain = (pte.load(program_bytes(b), backend=backend) for backend in ("auto", "reference"))
    random = np.random.default_rng(0)

    def inputs(call):
        return [*random.normal(0, 0.3, (3, 4, 4)).astype(np.float32), np.array(call == 1)][: len(b.inputs)]

    fixed = {index: inputs(0)[index] for index in data.draw(st.sets(st.integers(0, len(b.inputs) - 1)))}
    held = model.hold(fixed)
    for call in range(3):
        given = dict(enumerate(inputs(call))) | fixed
        results = held(*(value for index, value in given.items() if index not in fixed))
        np.testing.assert_allclose(results, plain(*given.values()), atol=1e-3)


def test_random_numbers_and_custom_operators_are_never_skipped(backend):
    b, calls = MethodBuilder(), []
    x = b.input("float32", (3, 4))
    b.output(b.call("aten::rand_like.out", x, None, out=b.tensor("float32", (3, 4))))
    b.output(b.call("example::noted.out", x, out=b.tensor("float32", (3, 4))))
    model = pte.load(
        program_bytes(b), backend=backend, operators={"example::noted.out": lambda x: calls.append(1) or x}
    )
    held = model.hold({0: X})
    assert not np.array_equal(held()[0], held()[0])
    assert len(calls) == 2


def test_a_cache_keeps_the_plan(tmp_path, monkeypatch):
    (tmp_path / "model.pte").write_bytes(projecting(through="written"))
    for _ in range(2):
        held = pte.load(tmp_path / "model.pte", cache=tmp_path / "plans").hold({1: A})
        np.testing.assert_allclose([held(B)[0], held(X)[0]], [B, X] + A @ WEIGHT.T, atol=1e-5)
        monkeypatch.setattr("pte.compiler.compile_method", None)


def test_ctrl_c_at_any_line_leaves_no_stale_result():
    model = pte.load(projecting(through="written"))
    first, second = model.hold({1: A}), model.hold({1: B})
    hits = 0
    for line, (held, memory) in itertools.product(lines_of(lambda: second(X)), [(first, A), (second, B)]):
        first(X)
        hits += interrupted(lambda: second(X), line)
        np.testing.assert_allclose(held(X)[0], X + memory @ WEIGHT.T, atol=1e-5)
    assert hits > 40


def test_wrong_uses_are_refused():
    model = pte.load(projecting())
    for inputs, words in [([A], "dictionary"), ({2: A}, "2 is not one"), ({1: A[:1]}, "input 1 must be")]:
        with pytest.raises(pte.InvalidArgument, match=words):
            model.hold(inputs)
    held = model.hold({1: A})
    with pytest.raises(pte.InvalidArgument, match="takes 1 input besides those that are held, got 2"):
        held(X, A)
    model.close()
    with pytest.raises(pte.InvalidState, match="closed"):
        held(X)

    b = MethodBuilder()
    b.output(b.call("aten::copy_", b.input("float32", (3, 4)), A, False))
    with pytest.raises(pte.InvalidArgument, match="changed by the method"):
        pte.load(program_bytes(b)).hold({0: X})


def test_the_version_of_the_state_grows_with_each_change():
    model = pte.load(projecting(through="added", name="cache"))
    changes = [
        lambda: model(X, A),
        model.reset,
        lambda: model.hold({1: A})(X),
        lambda: model.state.__setitem__("cache", A),
    ]
    for change in changes:
        before = model.state_version
        model.state_dict()
        assert model.state_version == before
        change()
        assert model.state_version > before
