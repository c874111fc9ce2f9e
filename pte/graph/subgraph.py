"""A delegate's payload as plain nodes, and how the reference backend runs them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pte.core.dtypes import cast, numpy_dtype
from pte.core.record import cached_property, record
from pte.format.records import TensorRecord
from pte.graph.ir import Node, Value, mapped
from pte.kernels.allowance import require_bytes
from pte.kernels.invoke import invoke
from pte.kernels.operator import Operator


@record(frozen=True, eq=False)
class Subgraph:
    """Nodes in running order. The keys of `inputs` and `outputs` are positions in the call.

    Inputs and outputs are numbers, or have the logical shapes and the types of the call's own tensors. `state` has the
    tensors that last between calls and that only the payload knows of. Nodes may write to those, and to inputs.
    It `is_plain` if shape rules alone gave every size, and no number is computed at run time.
    """

    inputs: dict[int, Any]
    nodes: list[Node]
    outputs: dict[int, Any]
    state: tuple[tuple[Value, TensorRecord], ...] = ()
    is_plain: bool = True

    @cached_property
    def operands(self) -> list[Any]:
        """What a call must supply: the inputs, and then the state."""
        return [*self.inputs.values(), *(value for value, _ in self.state)]

    @cached_property
    def writes(self) -> tuple[int, ...]:
        """The positions among the operands of those that it changes."""
        written = {node.args[at] for node in self.nodes for at in node.operator.writes}
        return tuple(position for position, value in enumerate(self.operands) if value in written)

    def all_nodes(self) -> Iterator[Node]:
        """With those inside branches."""
        for node in self.nodes:
            yield node
            for branch in node.operator.branches if isinstance(node.operator, Choice) else ():
                yield from branch.all_nodes()

    def evaluate(self, *operands: Any, see: Callable[..., None] | None = None) -> list[Any]:
        """`see` is given each node's operator, its arguments, and its results by value."""
        known: dict[Any, Any] = dict(zip(self.operands, operands))
        changing = [operands[position] for position in self.writes]

        def read(arg: Any) -> Any:
            if isinstance(arg, Value) and arg.constant is not None:
                return arg.constant.array()
            return known[arg] if arg in self._last_reader else arg

        require_bytes(self._peak_bytes)
        for node in self.nodes:
            dtypes = [numpy_dtype(out.scalar_type) if isinstance(out, Value) else None for out in node.outputs]
            args = mapped(read, node.args)
            results = invoke(node.operator, args, next(iter(dtypes), None), node.outputs, node.many)
            for output, dtype, result in zip(node.outputs, dtypes, results):
                if dtype is not None:
                    result = np.zeros(output.bound, dtype) if result is None else cast(result, dtype)
                    # A view would show a later write.
                    if changing and any(np.may_share_memory(result, array) for array in changing):
                        result = result.copy()
                known[output] = result
            if see:
                see(node.operator, args, {output: known[output] for output in node.outputs})
            for value in node.reads():
                if self._last_reader[value] is node:
                    known.pop(value, None)
        return mapped(read, self.outputs.values())

    @cached_property
    def _peak_bytes(self) -> int:
        """The most that the nodes' results take at one time."""
        live: dict[Any, int] = {}
        peak = total = 0
        for node in self.nodes:
            for output in node.outputs:
                live[output] = math.prod(output.bound) * output.scalar_type.itemsize if type(output) is Value else 0
                total += live[output]
            peak = max(peak, total)
            total -= sum(live.pop(value, 0) for value in node.reads() if self._last_reader[value] is node)
        return peak

    @cached_property
    def _last_reader(self) -> dict[Any, Node | None]:
        readers: dict[Any, Node | None] = {value: node for node in self.nodes for value in node.reads()}
        return readers | dict.fromkeys(value for value in self.outputs.values() if type(value) is not int)


class Choice(Operator):
    """Runs its first branch if its first argument holds, and else its second. The branches' inputs are its others."""

    def __init__(self, *branches: Subgraph) -> None:
        super().__init__("cond", self._run)
        self.branches = branches

    def _run(self, condition: Any, *operands: Any) -> list[Any]:
        return self.branches[not np.all(condition)].evaluate(*operands)
