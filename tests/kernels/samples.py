"""Sample calls of every operator, as nodes and as programs: the recorded ones, and some that PyTorch cannot record."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

import pte
from pte.core import dtypes
from pte.core.errors import Error
from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Node, Value, leaves, mapped
from pte.kernels import symbolic
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.emitter import result_shapes
from pte.kernels.invoke import invoke
from pte.kernels.operator import Operator
from pte.kernels.table import families
from tests.builder import MethodBuilder, program_bytes
from tests.data import recordings, unrecorded_samples
from tests.kernels.reference.replay import TOLERANCES

OPERATORS = {name: operator for family in families().values() for name, operator in family.operators.items()}
WITH_PARTS = [name for name, operator in OPERATORS.items() if operator.decomposition]


@dataclass(frozen=True)
class Sample:
    """A call in the kernels' convention. `types` has those of its results, where they are known."""

    operator: Operator
    arguments: list
    types: list

    def __str__(self):
        return f"{self.operator.name}{self.arguments}"

    def by_kernel(self):
        """The results, in the types of their outs, and then the arguments that the call has changed."""
        return call(self.operator, self.arguments, self.types)


class Sizes(dict):
    """Makes each size above 1 a symbol, if `dynamic`. Equal sizes are one symbol, as they are in an exported model."""

    def __init__(self, dynamic):
        self.dynamic, self.measured = dynamic, {}

    def __missing__(self, size):
        return self.setdefault(size, symbolic.symbol(1, size + 2) if self.dynamic and size > 1 else size)

    def of(self, dim):
        """What an expression comes to for the sample."""
        actual = {symbol.atom: size for size, symbol in self.items() if isinstance(symbol, symbolic.Expr)}
        return symbolic.evaluate(dim, (actual | self.measured).__getitem__)


def call(operator, arguments, types):
    arguments = mapped(lambda arg: arg.copy() if isinstance(arg, np.ndarray) else arg, arguments)
    out_dtypes = [None if given is None else dtypes.numpy_dtype(given) for given in types]
    many = len(types) > 1 or operator.gives_list
    with np.errstate(all="ignore"):
        results = invoke(operator, arguments, next(iter(out_dtypes), None), [None] * len(types), many)
        results = [r if r is None or d is None else dtypes.cast(r, d) for r, d in zip(results, out_dtypes)]
    return [*results, *(arguments[position] for position in operator.writes)]


def as_node(sample, sizes, constants=False):
    """The node and its operands' arrays, or None if the schema gives no shapes for it.

    With `constants`, each tensor but the first is one, as a layer's weights are.
    """
    arrays = {}

    def operand(arg, is_written):
        if not isinstance(arg, np.ndarray):
            return arg
        scalar_type = dtypes.scalar_type_of(arg.dtype)
        if constants and arrays and not is_written:
            return Value.of(Constant.of(arg, scalar_type))
        value = Value(scalar_type, tuple(sizes[size] for size in arg.shape), variable=is_written)
        arrays[value] = arg
        return value

    operator, checks = sample.operator, Checks()
    args = [
        mapped(lambda a, at=at: operand(a, at in operator.writes), [arg])[0] for at, arg in enumerate(sample.arguments)
    ]
    types = [ScalarType.FLOAT32 if given is None else given for given in sample.types]
    try:
        shapes = result_shapes(operator, checks, args, next(iter(types), ScalarType.FLOAT32))
        shapes = [shape and checks.plannable(shape) for shape in shapes]
    except Mismatch:
        return None
    for name, tensor, size in checks.measures:
        sizes.measured[size.atom] = OPERATORS[name].function(
            arrays[tensor] if tensor in arrays else tensor.constant.array()
        )
    if not all(sizes.of(condition) for condition, _, _ in checks.conditions):
        return None
    outputs = tuple(None if shape is None else Value(given, shape) for given, shape in zip(types, shapes))
    return Node(operator, tuple(args), outputs, (operator.name,), len(outputs) > 1, inferred=True), arrays


def assert_same(got, expected, label):
    """To a few units in the last place of the type, at the scale of the largest element."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert got.shape == expected.shape, label
    if tolerance := TOLERANCES.get(dtypes.scalar_type_of(expected.dtype)):
        got, expected = (array.astype(np.promote_types(array.dtype, np.float64)) for array in (got, expected))
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        # NumPy 1 multiplies what it compares by one, which a complex infinity makes invalid.
        with np.errstate(invalid="ignore"):
            np.testing.assert_allclose(got, expected, 0, tolerance * scale, err_msg=label)
    else:
        np.testing.assert_array_equal(got, expected, label)


def as_program(sample, dynamic=False):
    """The program and its inputs, or None if no file can hold the call."""
    tensors = [arg for arg in leaves(sample.arguments) if isinstance(arg, np.ndarray)]
    has_complex_number = any(isinstance(arg, complex) for arg in leaves(sample.arguments))
    types = [*sample.types, *(dtypes.scalar_type_of(tensor.dtype) for tensor in tensors)]
    if sample.operator.internal or sample.operator.writes or has_complex_number or None in types:
        return None
    if ScalarType.COMPLEX32 in types:
        return None
    b = MethodBuilder()

    def slot(arg):
        is_tensor = isinstance(arg, np.ndarray)
        return b.input(str(dtypes.scalar_type_of(arg.dtype)), arg.shape, dynamic=dynamic) if is_tensor else arg

    args = mapped(slot, sample.arguments)
    outs = [b.tensor(str(given), np.shape(r), dynamic=dynamic) for given, r in zip(sample.types, sample.by_kernel())]
    b.call(
        sample.operator.name,
        *args,
        out=outs if sample.operator.gives_list else outs[0] if len(outs) == 1 else tuple(outs),
    )
    b.output(*outs)
    return program_bytes(b), [
        np.asarray(tensor.tolist(), tensor.dtype.name).reshape(tensor.shape) for tensor in tensors
    ]


def check_on_backend(name, backend, dynamic=False):
    """Each sample gives its kernel's results. Returns the steps of each."""
    listed = []
    for sample in SAMPLES[name]:
        if found := as_program(sample, dynamic):
            with pte.load(found[0], backend=backend, threads=1) as model:
                listed.append(model.explain())
                try:
                    results = model(*found[1])
                except Error as error:
                    raise AssertionError(f"{sample}: {error}") from error
            for got, expected in zip(results, sample.by_kernel()):
                assert_same(got, expected, str(sample))
    return listed


def _samples():
    samples = defaultdict(list)
    for recording in (entry for path in sorted(recordings.FOLDER.glob("*.npz")) for entry in recordings.load(path)):
        types = [dtypes.scalar_type_of(r.dtype) if isinstance(r, np.ndarray) else None for r in recording.results]
        samples[recording.operator].append(Sample(OPERATORS[recording.operator], recording.arguments, types))
    for name, *arguments in unrecorded_samples.samples():
        usual = arguments.pop() if isinstance(arguments[-1], ScalarType) else ScalarType.FLOAT32
        types = [usual if given is None else given for given in OPERATORS[name].results]
        samples[name].append(Sample(OPERATORS[name], arguments, types))
    return samples


SAMPLES = _samples()
