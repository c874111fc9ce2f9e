"""Records behave as the dataclasses that the type checker takes them for."""

import pytest

from pte.core.record import record, replace


@record(frozen=True)
class Span:
    start: int
    size: int = 1


@record(frozen=True)
class Other:
    start: int
    size: int = 1


@record(eq=False)
class Unique:
    start: int


def test_fields_are_given_by_position_or_name_and_have_defaults():
    assert (Span(2).size, Span(size=3, start=2).size, repr(Span(2, 3))) == (1, 3, "Span(start=2, size=3)")


def test_equality_needs_the_same_class_and_fields():
    assert len({Span(2), Span(2, 1), Span(3), Other(2)}) == 3


def test_without_eq_a_record_equals_only_itself():
    assert len({Unique(2), Unique(2)}) == 2


def test_replace_copies_and_refuses_an_unknown_field():
    original = Span(2, 3)
    assert (replace(original, size=4), original) == (Span(2, 4), Span(2, 3))
    with pytest.raises(TypeError):
        replace(original, end=4)
