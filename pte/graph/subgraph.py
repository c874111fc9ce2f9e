"""A delegate's payload as plain nodes, and how the reference backend runs them."""

import math
from collections.abc import Callable
from typing import Any

from pte.core.dtypes import Array, cast, numpy_dtype
from pte.core.record import cached_property, record
from pte.graph.ir import Node, Value, mapped
from pte.kernels.allowance import require_bytes
from pte.kernels.invoke import invoke


@record(frozen=True, eq=False)
class Subgraph:
    """Nodes in running order, with no effects. The keys of `inputs` and `outputs` are positions in the call.

    Inputs and outputs have the logical shapes and the types of the call's own tensors.
    """

    inputs: dict[int, Value]
    nodes: list[Node]
    outputs: dict[int, Value]

    def evaluate(self, *arrays: Array, see: Callable[..., None] | None = None) -> list[Array]:
        """`see` is given each node's operator, its arguments, and its results by value."""
        known: dict[Any, Any] = dict(zip(self.inputs.values(), arrays))

        def read(arg: Any) -> Any:
            if isinstance(arg, Value) and arg.constant is not None:
                return arg.constant.array()
            return known[arg] if arg in self._last_reader else arg

        require_bytes(self._peak_bytes)
        for node in self.nodes:
            dtypes = [numpy_dtype(out.scalar_type) if isinstance(out, Value) else None for out in node.outputs]
            args = mapped(read, node.args)
            results = invoke(node.operator, args, dtypes[0], node.outputs, node.many)
            for output, dtype, result in zip(node.outputs, dtypes, results):
                known[output] = result if dtype is None else cast(result, dtype)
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
                live[output] = math.prod(output.bound) * output.scalar_type.itemsize
                total += live[output]
            peak = max(peak, total)
            total -= sum(live.pop(value, 0) for value in node.reads() if self._last_reader[value] is node)
        return peak

    @cached_property
    def _last_reader(self) -> dict[Any, Node | None]:
        readers: dict[Any, Node | None] = {value: node for node in self.nodes for value in node.reads()}
        return readers | dict.fromkeys(self.outputs.values())
