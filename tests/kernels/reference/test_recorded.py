"""The reference kernels against PyTorch's recorded results (see tests/data/record_operators.py)."""

from collections import Counter, defaultdict
from pathlib import Path

import pytest

from pte.kernels.table import families, operators
from tests.data import recordings
from tests.kernels.reference.replay import dense, replay, strided

RECORDED = defaultdict(list)
for path in sorted(recordings.FOLDER.glob("*.npz")):
    for recording in recordings.load(path):
        RECORDED[recording.operator].append(recording)


@pytest.mark.parametrize("name", RECORDED)
def test_kernel_gives_what_pytorch_gave_for_any_strides(name):
    for recording in RECORDED[name]:
        for layout in (dense, strided):
            try:
                replay(recording, layout)
            except AssertionError as difference:
                pytest.fail(f"{layout.__name__} arguments {recording.arguments}: {difference}")


def test_every_operator_is_recorded_or_named_by_another_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("test_*.py"))
    assert [name for name in operators() if name not in RECORDED and f'"{name}"' not in tests] == []


def test_no_operator_is_defined_twice():
    counts = Counter(name for family in families().values() for name in family.operators)
    assert [name for name, count in counts.items() if count > 1] == []
