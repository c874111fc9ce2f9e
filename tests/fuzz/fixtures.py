"""The sound files that are mutated: those in tests/data, and those that other tests build."""

import importlib
import inspect
import itertools
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from unittest import mock

import numpy as np

import pte
from pte.core import dtypes
from pte.kernels.table import operators
from tests.builder import MethodBuilder, program_bytes
from tests.cases import read_case
from tests.data import recordings
from tests.fuzz.anatomy import Anatomy
from tests.fuzz.mutation import mutated
from tests.fuzz.surgery import with_room
from tests.language_models import reciter

TESTS = Path(__file__).parents[1]
# Of a hundred files.
FORMS = {
    "operator": 18,
    "portable": 18,
    "XNNPACK": 9,
    "MPS": 5,
    "fx": 6,
    "Vulkan": 7,
    "Core ML": 10,
    "quantized": 9,
    "language model": 4,
    "control flow": 6,
    "state": 4,
    "bundled": 1,
    "data file": 3,
}
_BUILDING_TESTS = (
    "accel/cpu/test_*.py",
    "accel/test_*.py",
    "graph/payloads/test_xnnpack.py",
    "graph/payloads/test_mps.py",
)
_SEEDS_PER_TEST, _CALLS_PER_OPERATOR, _MAX_BYTES = 4, 3, 40_000
# The first form that has a word in a fixture's name or bytes is that fixture's.
_WORDS = {
    "bundled": ["bundled"],
    "fx": ["NativeBackend", "CpuBackend"],
    "Vulkan": ["VulkanBackend"],
    "Core ML": ["CoreMLBackend"],
    "quantized": ["quantiz", "int8", "int4", "-dynamic.pte#payloads"],
    "language model": ["llama::", "kv-cache", "reciter", "attention", "rotary"],
    "XNNPACK": ["XnnpackBackend"],
    "MPS": ["MPSBackend"],
    "control flow": ["cond.", "cond-", "map.pte", "scan.pte", "test_control_flow"],
    "state": ["state-", "aten::copy_", "aten::index_put_"],
}


@dataclass(frozen=True)
class Fixture:
    """`files` is a program and then its data files. The one at `target` is mutated."""

    name: str
    files: tuple
    target: int = 0

    @cached_property
    def anatomy(self):
        return Anatomy(with_room(self.files[self.target]))


def sample(seed):
    """The form, the fixture's name and the mutated files that a seed stands for."""
    rng = random.Random(seed)
    (form,) = rng.choices(list(FORMS), list(FORMS.values()))
    choices, weights = _weighted(form)
    (fixture,) = rng.choices(choices, cum_weights=weights)
    files = list(fixture.files)
    files[fixture.target] = mutated(fixture.anatomy, rng)
    return form, fixture.name, files


@cache
def fixtures():
    found = defaultdict(list)
    found["operator"] = list(_recorded_calls())
    reciting = Fixture("reciter", (reciter([1, 2], [3], context=8),))
    for fixture in (*exported(), reciting, *_built_by_tests()):
        text = fixture.name.encode() + fixture.files[0]
        forms = (form for form, words in _WORDS.items() if any(word.encode() in text for word in words))
        found[next(forms, "portable")].append(fixture)
        found["data file"] += [Fixture(fixture.name, fixture.files, at) for at in range(1, len(fixture.files))]
    return found


def exported():
    for path in sorted(TESTS.glob("data/*/*.*pte")):
        files = (path, *read_case(path).data)
        yield Fixture(f"{path.name}#{path.parent.name}", tuple(map(Path.read_bytes, files)))


@cache
def _weighted(form):
    """A small file costs less to try."""
    choices = fixtures()[form]
    return choices, list(itertools.accumulate(1 / min(len(fixture.files[0]), _MAX_BYTES) for fixture in choices))


def _recorded_calls():
    """A program for each operator, with its tensors as inputs or, to be folded, as constants."""
    calls = defaultdict(list)
    for path in sorted(recordings.FOLDER.glob("*.npz")):
        for recording in recordings.load(path):
            calls[recording.operator].append(recording)
    for name, recorded in calls.items():
        for index, recording in enumerate(recorded[:: -(-len(recorded) // _CALLS_PER_OPERATOR)]):
            yield Fixture(f"{name} {index}", (_program_of(recording, as_constants=index != 1),))


def _program_of(recording, as_constants):
    b, operator = MethodBuilder(), operators()[recording.operator]

    def argument(value, is_written=False):
        if isinstance(value, list):
            return [argument(item) for item in value]
        if not isinstance(value, np.ndarray):
            return value.real if isinstance(value, complex) else value
        scalar_type = dtypes.scalar_type_of(value.dtype)
        if not as_constants:
            return b.input(scalar_type, value.shape)
        return (b.state if is_written else b.constant)(dtypes.encode(value, scalar_type), dtype=scalar_type)

    def out(value):
        if isinstance(value, np.ndarray):
            return b.tensor(dtypes.scalar_type_of(value.dtype), value.shape)
        return b.tensor("float32", (0,)) if value is None else b.scalar()

    args = [argument(value, at in operator.writes) for at, value in enumerate(recording.arguments)]
    outs = [] if operator.name.endswith("_") else [out(value) for value in recording.results]
    gives_list = "list[" in str(inspect.signature(operator.function).return_annotation)
    b.call(
        operator.name, *args, out=None if not outs else outs if gives_list else outs[0] if len(outs) == 1 else (*outs,)
    )
    b.output(*(outs or args[:1]))
    return program_bytes(b)


class _Built(BaseException):
    """Ends a test at its first `pte.load`."""


def _built_by_tests():
    def intercept(program, **options):
        raise _Built(program)

    programs = {}

    def steady_repr(case):
        """A test's parameters seed its program, and a function's address differs from run to run."""
        return re.sub(r" at 0x\w+", "", repr(case))

    tracing = mock.patch.multiple("tests.accel.tracing", note=mock.DEFAULT, repr=steady_repr, create=True)
    with mock.patch.object(pte, "load", intercept), tracing:
        for name, run in _building_tests():
            try:
                run()
            except _Built as built:
                programs.setdefault(built.args[0], name)
    return [Fixture(name, (data,)) for data, name in programs.items() if len(data) <= _MAX_BYTES]


def _building_tests():
    for path in sorted(path for pattern in _BUILDING_TESTS for path in TESTS.glob(pattern)):
        module = importlib.import_module(".".join(path.relative_to(TESTS.parent).with_suffix("").parts))
        for name, test in vars(module).items() if path.stem != "test_view" else ():
            if name.startswith("test_"):
                run = test.hypothesis.inner_test if hasattr(test, "hypothesis") else test
                for index, arguments in enumerate(_arguments(test, inspect.signature(run).parameters)):
                    yield f"{path.stem}.{name} {index}", lambda run=run, arguments=arguments: run(**arguments)


def _arguments(test, wanted):
    """Each way in which pytest would call the test, if it needs no fixture."""
    axes = [[{"seed": seed} for seed in range(_SEEDS_PER_TEST)]] if "seed" in wanted else []
    for mark in getattr(test, "pytestmark", ()):
        if mark.name == "parametrize":
            names, values = mark.args
            axes.append([{names: value} if isinstance(names, str) else dict(zip(names, value)) for value in values])
    calls = [{key: value for part in parts for key, value in part.items()} for parts in itertools.product(*axes)]
    return [call for call in calls if call.keys() == wanted.keys()]
