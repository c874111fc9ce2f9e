"""The CPU backend's two answers: whether it can run a node, and a region's steps."""

from collections.abc import Hashable, Sequence
from typing import Any

from pte.accel.cpu.builder import Builder
from pte.accel.cpu.lowering import find_lowering
from pte.accel.cpu.target import Target
from pte.graph.assembly import UnlinkedStep
from pte.graph.buffers import Assignment
from pte.graph.ir import Node, ScalarValue, Value
from pte.graph.refusal import Refusal
from pte.plan.targets import Tiles


class CpuBackend:
    def __init__(self, tiles: Tiles, low_memory: bool) -> None:
        self._target = Target.of(tiles, low_memory)
        self._answers: dict[Hashable, str | None] = {}

    @staticmethod
    def plain_refusal(node: Node) -> str | None:
        """What can be told without trying. If it is None, `compile` may still raise the lowering's `Refusal`."""
        lowering = find_lowering(node.operator)
        if lowering is None:
            return "a custom operator runs in Python" if node.operator.custom else "the engine has no kernel for it"
        is_taken = node.inferred and lowering.accepts(node.args)
        return None if is_taken else "the engine's kernel does not take these arguments"

    def refusal(self, node: Node) -> str | None:
        """A refusal depends on the node alone, never on its operands' layouts, so each kind is rehearsed once."""
        numbers: dict[object, int] = {}
        kind = (node.name, node.inferred, _kind_of([node.args, node.outputs], numbers))
        if kind not in self._answers:
            self._answers[kind] = self.plain_refusal(node) or self._rehearsed(node)
        return self._answers[kind]

    def refusals(self, nodes: Sequence[Node]) -> dict[Node, str]:
        return {node: reason for node in nodes if (reason := self.refusal(node))}

    def _rehearsed(self, node: Node) -> str | None:
        """Lowers the node by itself and drops the steps, so that this answer and `compile` cannot disagree."""
        outputs = frozenset(value for value in node.outputs if isinstance(value, Value))
        try:
            Builder(self._target, Assignment(), [node], outputs, rehearsal=True).build()
        except Refusal as refusal:
            return str(refusal)
        return None

    def compile(self, nodes: Sequence[Node], outputs: frozenset[Value], assignment: Assignment) -> list[UnlinkedStep]:
        """`outputs` has the values that are read outside the region. No weight is packed."""
        return Builder(self._target, assignment, nodes, outputs).build()


def _kind_of(arg: Any, numbers: dict[object, int]) -> Hashable:
    """All that a lowering may refuse for. `numbers` tells which operands are the same."""
    if isinstance(arg, list | tuple):
        return tuple(_kind_of(item, numbers) for item in arg)
    if isinstance(arg, Value):
        return (numbers.setdefault(arg, len(numbers)), arg.scalar_type, arg.shape, arg.variable, arg.constant is None)
    return (type(arg).__name__, None if isinstance(arg, ScalarValue) else arg)
