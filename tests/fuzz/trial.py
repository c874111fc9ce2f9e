"""Loads one damaged file and calls its methods, as a careful user would: under limits, on inputs that it describes."""

import traceback
import warnings
from contextlib import nullcontext
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import numpy as np

import pte
from pte.core.dtypes import numpy_dtype
from pte.format.records import TensorRecord
from tests.runtime.programs import OPERATORS

LIMITS = {"max_memory": 1 << 24, "max_instructions": 1000, "timeout": 1.0}
# How far a file got.
READING, LOADING, INPUTS, RUNNING, RESULT = STAGES = ("reading", "loading", "inputs", "running", "result")
MINIMAL, FULL = pte.ProgramVerification


@dataclass(frozen=True)
class Outcome:
    """`kind` is the class of the error, or "result"."""

    stage: str
    kind: str


class Fault(Exception):
    """An error that only looks like a refusal."""


def attempt(files, seed):
    """The furthest that the file got. Anything but a refusal is raised.

    Each level of verification and each backend sees it, unless the reader refuses it before any backend could.
    One file in seven goes through a cache.
    """
    first, second = ("reference", "native") if seed % 2 else ("native", "reference")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        outcomes = [_attempt(files, seed, first, FULL), _attempt(files, seed, second, MINIMAL)]
        if outcomes[0].stage == READING != outcomes[1].stage:
            outcomes.append(_attempt(files, seed, first, MINIMAL))
    return max(outcomes, key=lambda outcome: STAGES.index(outcome.stage))


def _attempt(files, seed, backend, verification):
    program, *data = files
    options = {"backend": backend, "verification": verification, "threads": 3 if seed % 8 < 2 else 1}
    try:
        with TemporaryDirectory() if seed % 7 == 0 else nullcontext() as cache:
            model = pte.load(program, data=data, operators=OPERATORS, cache=cache, **options, **LIMITS)
    except pte.Error as error:
        return _refusal(error, READING if {"_read_method", "load", "file"} & _functions(error, skipped=2) else LOADING)
    with model:
        rng = np.random.default_rng(seed)
        # Twice, since state and sizes carry over.
        outcomes = [_call(model, name, rng, is_first) for is_first in (True, False) for name in model.method_names]
    return max(outcomes, key=lambda outcome: STAGES.index(outcome.stage), default=Outcome(LOADING, "no methods"))


def _call(model, name, rng, is_first):
    stage = LOADING
    try:
        model.explain(name)
        stage, record = INPUTS, model._catalog.file.method(name)
        # Sizes that are equal shrink together, as they must in most models.
        shrunk, is_wild = int(rng.integers(9)), not is_first and rng.random() < 0.7
        inputs = [_input(record.values[slot], rng, 0 if is_first else shrunk, is_wild) for slot in record.inputs]
        model.execute(name, *inputs)
    except pte.Error as error:
        return _refusal(error, RUNNING if "run" in _functions(error) else stage)
    return Outcome(RESULT, "result")


def _input(value, rng, shrunk, is_wild):
    if not isinstance(value, TensorRecord):
        return value
    shape, dtype = list(value.sizes), numpy_dtype(value.scalar_type)
    if value.dynamism and shrunk and shape:
        chosen = shape[shrunk % len(shape)]
        shape = [size * (shrunk - 1) // 8 if size == chosen else size for size in shape]
    if value.nbytes > LIMITS["max_memory"]:
        shape = [min(size, 2) for size in shape]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        wild = [
            n for n in (-1, -7, 5, 63, 64, 2**20, 2**31, 2**32, limits.min, limits.max) if limits.min <= n <= limits.max
        ]
        elements = [0, 1, wild[rng.integers(len(wild))] if is_wild else 0]
    else:
        elements = [0, 0.5, -1.25, 2, *([np.nan, np.inf, -6e4] if is_wild else [])]
    return np.asarray(rng.choice(np.array(elements, dtype), shape)).view(dtype)


def _refusal(error, stage):
    cause = error
    while cause is not None:
        if isinstance(cause, pte.Internal) or (isinstance(cause, MemoryError) and not isinstance(cause, pte.Error)):
            raise Fault("an internal error, or an allocation that no limit stopped") from cause
        cause = cause.__cause__ or cause.__context__
    return Outcome(stage, type(error).__name__)


def _functions(error, skipped=0):
    return {frame.f_code.co_name for frame, _ in list(traceback.walk_tb(error.__traceback__))[skipped:]}
