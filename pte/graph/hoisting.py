"""Moving what depends only on held inputs into a block of its own, which a call skips while they stay the same."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence
from typing import Any

from pte.graph.ir import Block, Graph, Node, Value, count_reads, leaves, read_outside
from pte.graph.vocabulary import PERMUTE
from pte.kernels.symbolic import Atom, Expr, atoms_of, symbol

_CHECK = "pte::check"
_VIEWS = (PERMUTE, "aten::expand_copy.out", "aten::slice_copy.Tensor_out", "aten::select_copy.int_out")
# Doing one of these again with the same arguments changes nothing, unless it is told to `accumulate`.
_IDEMPOTENT_WRITES = ("aten::index_put_", "aten::copy_", "llama::update_cache.out")


def hoist(graph: Graph, held: Collection[int], private_state: Container[Value]) -> None:
    """The new block runs if `graph.refresh` is 1. `graph.kept` has what must last from one call to the next.

    Only the first block is searched, since every call runs it. A write may move if its state is `private_state`, which
    nothing but this method's calls can change unnoticed.
    """
    inputs = [graph.inputs[index] for index in held if isinstance(graph.inputs[index], Value)]
    first = graph.blocks[0]
    hoisted = _worth_keeping(_invariant(graph, inputs, private_state), inputs)
    moved = set(hoisted)
    graph.refresh = symbol(0, 1)
    graph.kept = [*inputs, *read_outside(hoisted, count_reads(graph.nodes(), graph.roots()))]
    first.nodes = [node for node in first.nodes if node not in moved]
    for block in graph.blocks:
        block.target += 2
    graph.blocks[:0] = [Block([], graph.refresh, target=2), Block(hoisted)]


def _invariant(graph: Graph, inputs: Sequence[Value], private_state: Container[Value]) -> list[Node]:
    """The nodes that do the same on every call. The checks that guard them are among them, and keep their order."""
    known: set[Any] = set(inputs)
    symbols = _symbols_in(size for value in inputs for size in value.shape)
    writers = Counter(value for node in graph.nodes() for value in _written_by(node))
    touched: set[Any] = set()
    found = []
    for node in graph.blocks[0].nodes:
        written = _written_by(node)
        if written:
            may_move = _is_idempotent(node) and all(
                value in private_state and value.static and writers[value] == 1 and value not in touched
                for value in written
            )
        else:
            may_move = node.name == _CHECK or not (node.has_effect or node.operator.random)
        outputs = list(filter(None, node.outputs))
        operands = list((Counter(node.reads()) - Counter(written)).elements())
        if (
            may_move
            and node.inferred
            and all(type(value) is Value for value in outputs)
            and all(value in known or (type(value) is Value and value.constant) for value in operands)
            and symbols >= _symbols_in([*leaves(node.args), *(size for value in outputs for size in value.shape)])
        ):
            found.append(node)
            known.update(outputs)
        touched.update(node.reads())
    return found


def _worth_keeping(invariant: Sequence[Node], inputs: Sequence[Value]) -> list[Node]:
    """Without a last view, which costs a call nothing, or work on weights alone, which its reader may do for less."""
    derived: set[Any] = set(inputs)
    for node in invariant:
        if not derived.isdisjoint(node.reads()):
            derived.update(filter(None, node.outputs))
    needed: set[Any] = set()
    kept = []
    for node in reversed(invariant):
        is_work = not (node.name in _VIEWS or node.operator.reshapes or derived.isdisjoint(node.reads()))
        if is_work or node.name == _CHECK or not needed.isdisjoint(node.outputs):
            kept.append(node)
            needed.update(node.reads())
    return kept[::-1]


def _written_by(node: Node) -> list[Any]:
    in_place = leaves(node.args[position] for position in node.operator.writes)
    return [*in_place, *(output for output in node.outputs if output and output.variable)]


def _is_idempotent(node: Node) -> bool:
    accumulates = "accumulate" in node.operator.positions and node.arg("accumulate")
    return node.name in _IDEMPOTENT_WRITES and not accumulates


def _symbols_in(items: Iterable[Any]) -> set[Atom]:
    atoms: set[Atom] = set()
    for item in items:
        for atom in atoms_of(item, atoms) if isinstance(item, Expr) else ():
            atoms.add(atom)
    return {atom for atom in atoms if not atom.function}
