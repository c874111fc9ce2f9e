"""Random programs, written as calls on example arrays, and their comparison with the reference backend.

    @programs(20)
    def test_negation(net):
        net.check(net.call("neg", net.operand(net.shape())))

`PTE_TEST_EFFORT=50` runs fifty times the examples (0.1, a tenth), and `PTE_TEST_ISAS="generic avx2"` only those levels.
"""

import inspect
import math
import os
import zlib
from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

import pte
from pte.graph.ir import leaves, mapped
from pte.kernels import native
from pte.kernels.invoke import invoke
from pte.kernels.table import full_name, operators
from tests.builder import MethodBuilder, Slot, program_bytes

EFFORT = float(os.environ.get("PTE_TEST_EFFORT", "1"))
ISAS = tuple(os.environ.get("PTE_TEST_ISAS", "").split()) or native.status().isas
# Three threads leave a remainder where two would not.
THREADS = (1, 3)
# Smaller inputs are seldom worth sharing, so each runs on only one of those counts.
SHARED_ELEMENTS = 4096
INTEGERS = ("int64", "int32", "int16", "int8", "uint8")
# Around the widths of vectors, tiles and panels, at every instruction set.
TAILS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 19, 25, 31, 32, 33, 47, 49, 63, 64, 65, 70)
SPECIALS = (np.nan, np.inf, -np.inf, 0.0, -0.0)
UNBOUNDED = SimpleNamespace(bound=None)

needs_engine = pytest.mark.skipif(not ISAS, reason="the native engine is not built")


def programs(count):
    """A decorator that runs a test on that many examples, each with a new `Net` as its first argument."""

    def decorate(test):
        def run(seed, *args, **keywords):
            net = Net([seed, zlib.crc32(repr((test.__name__, args, keywords)).encode())])
            try:
                test(net, *args, **keywords)
            finally:
                note("\n".join(net.listing))

        net, *others = inspect.signature(test).parameters.values()
        run.__signature__ = inspect.Signature([net.replace(name="seed"), *others])
        run.__name__, run.__qualname__ = test.__name__, test.__qualname__
        # Only the seed is drawn: in so few examples, Hypothesis's own choices are mostly the simplest ones.
        options = settings(max_examples=math.ceil(count * EFFORT), phases=[Phase.generate])
        return options(given(seed=st.integers(0, 2**32))(run))

    return decorate


def load_native(program, isa, threads=1):
    with mock.patch.dict(os.environ, PTE_ISA=isa):
        return pte.load(program, backend="native", threads=threads)


def native_models(program, threads=THREADS):
    """The program at each instruction set and thread count, under a label."""
    return {f"{isa} on {n} threads": load_native(program, isa, n) for isa in ISAS for n in threads}


def engine_steps(program):
    """The names of the steps that the program compiles to, but for those that compute sizes."""
    from pte.accel.cpu.assembler import EngineAssembler

    with mock.patch.object(EngineAssembler, "emit", autospec=True, side_effect=EngineAssembler.emit) as emit:
        load_native(program, ISAS[-1])
    return [call.args[1] for call in emit.call_args_list]


def assert_native(model):
    fallbacks = [step for step in model.explain() if step.backend != "native"]
    assert not fallbacks, fallbacks


def assert_close(got, expected, tolerance, label=""):
    """Within `tolerance` of the largest finite element, or of 1. NaN and infinities must be in the same places."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind != "f" or not tolerance:
        np.testing.assert_array_equal(got, expected, label)
    else:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        np.testing.assert_allclose(got, expected, 0, tolerance * float(scale), err_msg=label)


class Varying(int):
    """A size's bound. All axes that have this one object share their size in each call."""

    least = 1


@dataclass(frozen=True, eq=False)
class Traced:
    """A value of the program, and what it holds when every size is at its bound."""

    slot: Slot
    example: object
    dynamic: bool = False

    @property
    def shape(self):
        return self.example.shape

    @property
    def rank(self):
        return self.example.ndim


class Net:
    """One method. `listing` has its instructions, to print when a test fails."""

    def __init__(self, seed=0):
        self.listing = []
        self._method = MethodBuilder()
        self._inputs = []
        self._rng = np.random.default_rng(seed)
        self.specials = ()

    def number(self, low, high):
        return int(self._rng.integers(low, high + 1))

    def pick(self, *options):
        return options[self.number(0, len(options) - 1)]

    def flag(self):
        return self.pick(False, True)

    def permutation(self, rank):
        return self._rng.permutation(rank).tolist()

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def size(self, *options, least=1):
        """One of the options, which is sometimes only a bound."""
        size = self.pick(*options)
        return self.varying(size, least) if size > max(least, 1) and self.number(0, 3) == 1 else size

    @staticmethod
    def varying(bound, least=1):
        size = Varying(bound)
        size.least = least
        return size

    def shape(self, min_rank=0, max_rank=4, empty=True):
        """Small sizes, and one that may have whole vectors and a tail."""
        rank = self.number(min_rank, max_rank)
        small = (2, 3, 1, 4, 5, 2, 3, 1, 7, 0) if empty else (2, 3, 1, 4, 5)
        long = self.number(0, rank)
        return [self.size(*(TAILS if axis == long else small), least=int(not empty)) for axis in range(rank)]

    def broadcastable(self, shape):
        return [self.pick(size, size, 1) for size in shape[self.pick(0, self.number(0, len(shape))) :]]

    def maybe_specials(self, *specials):
        """From here on, floats may have some of these among them: by default NaN, infinities and zeros."""
        self.specials = (specials or SPECIALS) if self.flag() else ()

    def elements(self, shape, dtype="float32", within=None):
        """`within` is a range of integers. By default half the arrays have few values, so that some are equal."""
        rng, dtype, shape = self._rng, np.dtype(dtype), tuple(map(int, shape))
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            low, high = within or (
                (max(limits.min, -3), 3) if rng.integers(2) else (int(limits.min), int(limits.max) + 1)
            )
            return np.asarray(rng.integers(low, high, shape, dtype))
        array = np.asarray(rng.standard_normal(shape))
        if self.specials and array.size:
            array.flat[rng.integers(array.size, size=3)] = rng.choice(self.specials, 3)
        return np.asarray(array > 0) if dtype.kind == "b" else array.astype(dtype)

    def input(self, shape, dtype="float32", within=None, **options):
        dynamic = any(isinstance(size, Varying) for size in shape)
        self._inputs.append((shape, dtype, within))
        slot = self._method.input(dtype, tuple(map(int, shape)), dynamic=dynamic, **options)
        self.listing.append(f"{slot} = input {dtype} {shape} {options}, dynamic: {dynamic}")
        return Traced(slot, self.elements(shape, dtype, within), dynamic)

    def constant(self, array, **options):
        array = np.asarray(array)
        return Traced(self._method.constant(array, **options), array)

    def weight(self, *shape):
        """A finite constant in any layout, scaled as a layer's is so that its results stay near 1."""
        elements = self._rng.standard_normal(shape) / np.sqrt(max(np.prod(shape[1:]), 1))
        return self.constant(elements.astype(np.float32), dim_order=self.permutation(len(shape)))

    def state(self, array, **options):
        return Traced(self._method.state(array, **options), array)

    def operand(self, shape, dtype="float32", within=None):
        """A tensor that changes between calls, laid out in any of the ways that a kernel may meet."""
        rank, kind = len(shape), self.pick("input", "permuted", "sliced", "ordered", "unplanned", "expanded")
        if kind == "permuted":
            axes = self.permutation(rank)
            source = self.input([shape[axis] for axis in axes], dtype, within)
            return self.call("permute_copy", source, np.argsort(axes).tolist())
        fixed = [axis for axis, size in enumerate(shape) if not isinstance(size, Varying)]
        if kind == "sliced" and fixed:
            axis, start, step = self.pick(*fixed), self.number(0, 2), self.number(1, 3)
            end = start + shape[axis] * step
            source = self.input([*shape[:axis], end + 1, *shape[axis + 1 :]], dtype, within)
            return self.call("slice_copy.Tensor_out", source, axis, start, end, step)
        if kind == "expanded" and fixed:
            axis = self.pick(*fixed)
            source = self.input([*shape[:axis], 1, *shape[axis + 1 :]], dtype, within)
            return self.call("expand_copy", source, [shape[axis] if a == axis else -1 for a in range(rank)], False)
        order = self.permutation(rank) if kind == "ordered" else None
        return self.input(shape, dtype, within, dim_order=order, planned=kind != "unplanned")

    def call(self, name, *args, dtype=None, outs=1, bound=None, dim_order=None):
        """The reference kernel says what the results are like, unless `dtype` or `bound` does."""
        name = full_name(name)
        examples = mapped(lambda arg: arg.example if isinstance(arg, Traced) else arg, args)
        slots = mapped(lambda arg: arg.slot if isinstance(arg, Traced) else arg, args)
        dynamic = bound is not None or any(isinstance(arg, Traced) and arg.dynamic for arg in leaves(args))
        with np.errstate(all="ignore"):
            arrays = invoke(
                operators()[name], examples, dtype and np.dtype(dtype), [UNBOUNDED] * (outs or 0), outs != 1
            )
            arrays = [np.zeros(0, np.float32) if array is None else np.asarray(array) for array in arrays]
            # NumPy 1 widens a rank-0 float32 that meets a Python number, and all that it transforms. A file would not.
            has_doubles = any(
                getattr(example, "dtype", "") in ("float64", "complex128") for example in leaves(examples)
            )
            if not (dtype or has_doubles) and (not arrays[0].ndim or name.startswith("aten::_fft")):
                dtype = {"float64": "float32", "complex128": "complex64"}.get(arrays[0].dtype.name)
            arrays[0] = arrays[0].astype(dtype or arrays[0].dtype)
        results = [
            Traced(self._method.tensor(a.dtype, bound or a.shape, dynamic=dynamic, dim_order=dim_order), a, dynamic)
            for a in arrays
        ]
        out = [result.slot for result in results]
        self.listing.append(f"{out} = {name}{slots}")
        self._method.call(name, *slots, out=out[0] if outs == 1 else tuple(out) if outs else out)
        return results[0] if outs == 1 else results

    def write(self, name, *args):
        """An operator that changes its first argument."""
        slots = mapped(lambda arg: arg.slot if isinstance(arg, Traced) else arg, args)
        self.listing.append(f"{name}{slots}")
        self._method.call(name, *slots)

    def integer(self, name, *args):
        """An integer that the program computes."""
        example = operators()[name].function(*(arg.example if isinstance(arg, Traced) else arg for arg in args))
        slots = [arg.slot if isinstance(arg, Traced) else arg for arg in args]
        return Traced(self._method.call(name, *slots, out=self._method.scalar()), example, True)

    def choose(self, condition, first, second):
        """`cond` as the exporter writes it. Each branch is a function, and both give tensors of one kind."""
        method = self._method
        skip_first = method.jump_false(condition.slot)
        result = self._moved(first())
        skip_second = method.jump()
        method.land(skip_first)
        self._moved(second(), result)
        method.land(skip_second)
        return result

    def repeat(self, count, body, initial):
        """`body` gives the next carry from the last."""
        method = self._method
        carry, turns = self._moved(initial), method.scalar(0)
        start = method.here
        self._moved(body(carry), carry)
        method.call("executorch_prim::add.Scalar", turns, 1, out=turns)
        method.jump_false(method.call("executorch_prim::eq.Scalar", turns, count, out=method.scalar(False)), start)
        method.call("executorch_prim::sub.Scalar", turns, turns, out=turns)
        return carry

    def _moved(self, source, target=None):
        if target is None:
            slot = self._method.tensor(source.example.dtype, source.shape, dynamic=source.dynamic)
            target = Traced(slot, source.example, source.dynamic)
        self.listing.append(f"{target.slot} = move {source.slot}, in instruction {self._method.here}")
        self._method.move(source.slot, target.slot)
        return target

    def sizes(self, tensor):
        """As the exporter writes them: read from the tensor if it is dynamic."""
        if not tensor.dynamic:
            return list(tensor.shape)
        return [self.integer("aten::sym_size.int", tensor, axis) for axis in range(tensor.rank)]

    def program(self, *outputs):
        self._method.outputs = [output.slot for output in outputs]
        return program_bytes(self._method)

    def calls(self):
        """Inputs for several calls: at the bounds, then smaller, at 1, at their least, and at the bounds again."""
        varying = {id(size): size for shape, *_ in self._inputs for size in shape if isinstance(size, Varying)}
        rules = [int, int]
        if varying:
            rules[1:1] = [lambda n: self._rng.integers(n.least, n + 1), lambda n: max(n.least, 1), lambda n: n.least]
        for rule in rules:
            sizes = {key: rule(size) for key, size in varying.items()}
            yield [self.elements([sizes.get(id(n), n) for n in shape], *rest) for shape, *rest in self._inputs]

    def check(self, *outputs, tolerance=0, all_native=True):
        """Every native configuration gives the reference backend's results. Returns the steps."""
        program = self.program(*outputs)
        is_small = all(math.prod(shape) < SHARED_ELEMENTS for shape, *_ in self._inputs)
        models = native_models(program, [self.pick(*THREADS)] if is_small else THREADS)
        reference = pte.load(program, backend="reference")
        for inputs in self.calls():
            expected = reference(*inputs)
            for label, model in models.items():
                for got, wanted in zip(model(*inputs), expected, strict=True):
                    assert_close(got, wanted, tolerance, f"{label}, inputs {[array.shape for array in inputs]}")
        for model in models.values() if all_native else ():
            assert_native(model)
        return next(iter(models.values())).explain()
