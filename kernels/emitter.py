"""What a decomposition is written against, and the shapes that an operator's schema gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.kernels.checks import Checks, Mismatch
from pte.kernels.operator import Operator
from pte.kernels.shapes import PART_TYPES, Shaped, are_real
from pte.kernels.symbolic import Dim, Shape
from pte.kernels.table import operator_named


class Emitter(Checks):
    """Takes the parts of one node in turn, each held to its own shape rule. This class follows only their shapes.

    A part that its rule refuses, or a `require` that cannot hold, makes the decomposition decline. The decomposition's
    results are cast and reshaped to those of the whole node, whose first has `result_type`.
    """

    def __init__(self, result_type: ScalarType) -> None:
        super().__init__()
        self.result_type = result_type

    def __call__(self, name: str, /, *args: Any, to: ScalarType | None = None, **named: Any) -> Shaped:
        """The first result of an operator, whose name may be short. Arguments are as `Operator.bind` takes them.

        Its type is `to`, or the one in the operator's schema, or that of its first tensor that is not bool.
        """
        return self.many(name, *args, to=to, **named)[0]

    def many(self, name: str, /, *args: Any, to: ScalarType | None = None, **named: Any) -> list[Shaped]:
        """All the results."""
        operator = operator_named(name)
        args = operator.bind(args, named)
        types = result_types(operator, args, self.result_type, to)
        shapes = [self.plannable((0,) if s is None else s) for s in result_shapes(operator, self, args, types[0])]
        return self._part(operator, args, list(map(Shaped, types + types[-1:] * len(shapes), shapes)))

    def constant(self, elements: Any, scalar_type: ScalarType) -> Shaped:
        """A number, or a small array."""
        return Shaped(scalar_type, np.shape(elements))

    def cast(self, tensor: Shaped, to: ScalarType) -> Shaped:
        return tensor if tensor.scalar_type is to else self("_to_copy", tensor, to=to)

    def floats(self, tensor: Shaped) -> Shaped:
        """In float32, or in float64 if it has that type. The parts then round no more often than the kernel does."""
        self.require(are_real(tensor))
        return tensor if tensor.scalar_type is ScalarType.FLOAT64 else self.cast(tensor, ScalarType.FLOAT32)

    def reshape(self, tensor: Shaped, shape: Sequence[Dim]) -> Shaped:
        return tensor if tensor.shape == tuple(shape) else self("view_copy", tensor, list(shape))

    def split_complex(self, tensor: Shaped) -> tuple[Shaped, Shaped]:
        """The real and the imaginary part."""
        self.require(tensor.scalar_type in (ScalarType.COMPLEX64, ScalarType.COMPLEX128))
        pairs = self("view_as_real_copy", tensor, to=PART_TYPES[tensor.scalar_type])
        return self("select_copy.int_out", pairs, -1, 0), self("select_copy.int_out", pairs, -1, 1)

    def join_complex(self, real: Shaped, imaginary: Shaped) -> Shaped:
        is_double = real.scalar_type is ScalarType.FLOAT64
        return self("complex", real, imaginary, to=ScalarType.COMPLEX128 if is_double else ScalarType.COMPLEX64)

    def _part(self, operator: Operator, args: tuple[Any, ...], results: list[Shaped]) -> list[Shaped]:
        return results

    def results_of(self, operator: Operator, args: Sequence[Any]) -> list[Any]:
        """Runs the operator's decomposition."""
        rule = operator.decomposition_rule
        results = rule.call(self, args) if rule and rule.accepts(args) else None
        if results is None:
            raise Mismatch
        return results if isinstance(results, list) else [results]


def result_shapes(
    operator: Operator, checks: Checks, args: Sequence[Any], result_type: ScalarType
) -> list[Shape | None]:
    """By the operator's shape rule, or else by its decomposition. Raises `Mismatch` if that does not cover the call."""
    rule = operator.shape_rule
    # Rewrites and backends rely on this, even where the rule takes any arguments.
    for position in operator.tensor_positions:
        if not isinstance(args[position], Shaped):
            raise Mismatch
    if rule is None:
        emitter = Emitter(result_type)
        emitter.conditions, emitter.zeros, emitter.measures = checks.conditions, checks.zeros, checks.measures
        return [result and result.shape for result in emitter.results_of(operator, args)]
    if not rule.accepts(args):
        raise Mismatch
    shapes = rule.call(checks, args)
    return shapes if isinstance(shapes, list) else [shapes] * len(operator.results)


def result_types(
    operator: Operator, args: Sequence[Any], default: ScalarType, to: ScalarType | None
) -> list[ScalarType]:
    """Those that the operator states, or else its operands'. `to` overrides the first."""
    usual = _operand_type(args, default)
    first, *others = (usual if given is None else given for given in operator.results)
    return [first if to is None else to, *others]


def _operand_type(args: Sequence[Any], default: ScalarType) -> ScalarType:
    items = (item for arg in args for item in (arg if isinstance(arg, list) else [arg]))
    types = [item.scalar_type for item in items if isinstance(item, Shaped)] or [default]
    return next((given for given in types if given is not ScalarType.BOOL), ScalarType.BOOL)
