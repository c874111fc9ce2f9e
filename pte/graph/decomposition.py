"""A node as the parts that its schema decomposes it into, for a backend that lacks it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pte.core.scalar_type import ScalarType
from pte.graph.constant import Constant
from pte.graph.ir import Block, Graph, Node, Value, check_nodes
from pte.graph.rewrites import rewrite, rewrite_in_float32
from pte.kernels.checks import Mismatch
from pte.kernels.emitter import Emitter
from pte.kernels.operator import Operator
from pte.kernels.shapes import Shaped

# A decomposition may have its own operator among its parts, for simpler arguments. This ends one that never gets there.
_MAX_DEPTH = 16


class Decomposer:
    """For one backend. Given consecutive nodes, `refusals` says why it cannot run each that it cannot.

    `names` is the graph's.
    """

    def __init__(self, refusals: Callable[[list[Node]], Mapping[Node, str]], names: dict[Any, str]) -> None:
        self._refusals, self._names = refusals, names
        self._lacking: set[str] = set()
        self._obstacles: dict[Node, str] = {}

    def parts(self, node: Node, depth: int = 0) -> list[Node] | None:
        """Nodes that give the same outputs and that the backend takes, or None."""
        parts = parts_of(node) if depth < _MAX_DEPTH else None
        if parts is None:
            return None
        self._lacking.add(node.name)
        # First, since a part on constants needs no backend, and some are taken only with constant operands.
        parts = self.rewritten(parts, filter(None, node.outputs), rewrite_in_float32)
        refusals, taken = self._refusals(parts), []
        for part in parts:
            inner = self.parts(part, depth + 1) if part in refusals else [part]
            if inner is None:
                self._obstacles[node] = self._obstacles.get(part, f"of its parts, {part.name}: {refusals[part]}")
                return None
            taken += inner
        return taken

    def explained(self, node: Node, refusal: str) -> str:
        """With the reason for the part that kept the node whole, if one did."""
        return f"{refusal} ({self._obstacles[node]})" if node in self._obstacles else refusal

    def rewritten(
        self, nodes: Sequence[Node], outputs: Iterable[Any], apply: Callable[[Graph], None] = rewrite
    ) -> list[Node]:
        """Copies of consecutive nodes after the rewrites, which may not put together what has been taken apart."""
        lacking = self._lacking - {node.name for node in nodes}
        block, outputs = Block([node.copy() for node in nodes]), list(outputs)
        apply(Graph([], outputs, [block], [], self._names, frozenset(outputs), lacking))
        return block.nodes


def parts_of(node: Node) -> list[Node] | None:
    """One level of them, as the schema gives them. The last stands for the file's operators."""
    if not (node.inferred and node.operator.decomposition):
        return None
    try:
        return _Parts(node).nodes
    except Mismatch:
        return None


class _Parts(Emitter):
    def __init__(self, whole: Node) -> None:
        super().__init__(whole.output.scalar_type if whole.outputs else ScalarType.FLOAT32)
        self._whole = whole
        self._checked: set[Any] = set()
        self._givers: dict[Shaped, Node] = {}
        self.nodes: list[Node] = []
        renamed: dict[Any, Value] = {}
        for output, result in zip(whole.outputs, self.results_of(whole.operator, whole.args), strict=True):
            if output is not None and result is not None:
                result = self.cast(self.reshape(result, output.shape), output.scalar_type)
                is_fresh = result not in renamed and result in self._givers
                renamed[result if is_fresh else self("alias_copy", result)] = output
        for node in self.nodes:
            node.substitute(renamed)
            node.outputs = tuple(renamed.get(output, output) for output in node.outputs)
        givers = set(map(self._givers.get, renamed))
        ([node for node in self.nodes if node in givers] or self.nodes)[-1].origins = whole.origins
        self._add_checks()

    def constant(self, elements: Any, scalar_type: ScalarType) -> Shaped:
        with np.errstate(all="ignore"):
            return Value.of(Constant.of(elements, scalar_type))

    def _part(self, operator: Operator, args: tuple[Any, ...], results: list[Shaped]) -> list[Shaped]:
        # Every other value has one definition.
        self.require(all(args[position].variable for position in operator.writes))
        self._add_checks()
        outputs = tuple(Value(result.scalar_type, result.shape) for result in results)
        self.nodes.append(Node(operator, args, outputs, (), len(outputs) > 1 or operator.gives_list, inferred=True))
        self._givers |= dict.fromkeys(outputs, self.nodes[-1])
        return list(outputs)

    def _add_checks(self) -> None:
        self.nodes += check_nodes(self._whole.operator, self, self._checked)
