"""docs/operators.md and kernels/index.py say what the operator table holds."""

from docs.generate_operators import INDEX, PAGE, index, page


def test_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m docs.generate_operators`"


def test_index_is_current():
    assert INDEX.read_text(encoding="utf-8") == index(), "run `python -m docs.generate_operators`"
