"""Expressions agree with plain integers, in value and in range."""

import operator

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pte.kernels import symbolic
from pte.kernels.symbolic import FLOAT_ARITHMETIC, ROUNDINGS, evaluate, lower, symbol, upper
from pte.kernels.symbolic_floats import as_integer, combined

# Each function, and what it means for integers.
MEANINGS = [
    *((function, function) for function in (operator.add, operator.sub, operator.mul, operator.floordiv)),
    (symbolic.minimum, min),
    (symbolic.maximum, max),
    (symbolic.equal, operator.eq),
    (symbolic.less, operator.lt),
    (symbolic.at_most, operator.le),
]


@st.composite
def symbols(draw, least=-9):
    """A symbol and its value."""
    low, value, high = sorted(draw(st.lists(st.integers(least, 9), min_size=3, max_size=3)))
    return symbol(low, high), value


def value_in(pairs):
    return {dim.atom: value for dim, value in pairs}.__getitem__


@settings(max_examples=300)
@given(st.lists(symbols() | symbols(0), min_size=1, max_size=3), st.lists(st.integers(-6, 6), max_size=3), st.data())
def test_an_expression_has_the_value_of_its_integers_and_a_range_that_holds_it(free, numbers, data):
    known = [*free, *((number, number) for number in numbers)]
    for function, meaning in data.draw(st.lists(st.sampled_from(MEANINGS), min_size=1, max_size=6)):
        (a, x), (b, y) = (known[data.draw(st.integers(0, len(known) - 1))] for _ in range(2))
        if function is operator.floordiv and y == 0:
            continue
        dim, value = function(a, b), int(meaning(x, y))
        assert evaluate(dim, value_in(free)) == value
        assert lower(dim) <= value <= upper(dim)
        known.append((dim, value))


@given(
    st.lists(st.tuples(st.booleans(), st.booleans(), st.integers(0, 2), st.integers(0, 2)), min_size=2, max_size=4),
    st.integers(0, 4),
)
def test_sizes_broadcast_as_numpys_do(choices, size):
    values = [1 if is_one else size for is_one, *_ in choices]
    dims = [
        symbol(max(value - below, 0), value + above) if free else value
        for value, (_, free, below, above) in zip(values, choices)
    ]
    result = 1
    for dim in dims * 2:
        result = symbolic.broadcast(result, dim)
    expected = size if size in values else 1
    assert evaluate(result, value_in(pair for pair in zip(dims, values) if pair[0] != pair[1])) == expected
    assert lower(result) <= expected <= upper(result)


@given(symbols(), st.integers(-5, 5), st.integers(-30, 30))
def test_solving_finds_the_one_root_in_range(unknown, slope, constant):
    assume(slope and constant)
    x, _ = unknown
    roots = [(x.atom, value) for value in range(x.lower, x.upper + 1) if slope * value + constant == 0]
    difference = slope * x + constant
    assert symbolic.solve(difference) == symbolic.solve(difference * symbol(1, 9)) == next(iter(roots), None)


def test_equal_forms_compare_equal_and_constants_are_plain_integers():
    a, b = symbol(0, 8), symbol(0, 8)
    assert (a + b) * (a - b) == a * a - b * b
    assert (6 * a * b) // (3 * b) == 2 * a
    assert (a + 1) // 2 == (1 + a) // 2 != (b + 1) // 2
    assert [type(dim) for dim in (a - a, a * 0, a // 9, symbolic.less(a, 9))] == [int] * 4


def test_a_deep_expression_needs_no_recursion():
    dim = free = symbol(0, 1000)
    for _ in range(3000):
        dim = symbolic.maximum(dim - 1, 0) + symbolic.less(free, 500)
    assert evaluate(dim, lambda _: 7) == 7


@given(symbols(0), st.floats(-50, 50), st.sampled_from(sorted(FLOAT_ARITHMETIC)), st.sampled_from(sorted(ROUNDINGS)))
def test_a_size_that_passes_through_a_float_rounds_as_pythons_does(size, factor, function, rounding):
    assume(abs(factor) > 1e-3)
    dim = as_integer(rounding, combined(function, size[0], factor))
    value = ROUNDINGS[rounding](FLOAT_ARITHMETIC[function](float(size[1]), factor))
    assert evaluate(dim, value_in([size] if isinstance(size[0], symbolic.Expr) else [])) == value
    assert lower(dim) <= value <= upper(dim)
