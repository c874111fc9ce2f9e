"""One pass over the graph that applies rules, folds constants, merges repeats and drops what nobody reads."""

from collections.abc import Hashable, Sequence
from typing import Any

from pte.core.scalar_type import ScalarType
from pte.graph.constant import key_of
from pte.graph.handlers import Handlers
from pte.graph.ir import Graph, Node, Value, count_reads, mapped
from pte.graph.rewrites.folding import SMALL_BYTES, folded
from pte.kernels.signatures import Handler
from pte.kernels.symbolic import Dim
from pte.kernels.table import operator_named


def apply_rules(graph: Graph, tables: Sequence[Handlers], fold: bool = True) -> None:
    """A rule takes the editor and a node's arguments, and returns the value that replaces its output, or None."""
    editor = Editor(graph, tables, fold)
    for block in graph.blocks:
        block.nodes = editor.rewritten(block.nodes)
        block.condition = editor.current(block.condition)
    graph.outputs = mapped(editor.current, graph.outputs)
    remove_unread(graph)


class _Forbidden(Exception):
    """A rule would make an operator that the backend lacks."""


class Editor:
    """What a rule sees: the node in hand, and the nodes before it in the same block."""

    def __init__(self, graph: Graph, tables: Sequence[Handlers], fold: bool) -> None:
        self._tables, self._fold, self._names = tables, fold, graph.names
        self._pinned, self._forbidden = graph.pinned, graph.forbidden
        self._uses = count_reads(graph.nodes(), graph.roots())
        strided = [node.reads() for node in graph.nodes() if node.operator.reads_layout]
        self._layout_matters = {*graph.roots(), *(value for values in strided for value in values)}
        self._replaced: dict[Value, Value] = {}
        self._nodes: dict[Node, None] = {}
        self._producers: dict[Any, Node] = {}
        self._first_readers: dict[Hashable, Node] = {}
        self._seen: dict[Hashable, Node] = {}
        self._rules: dict[str, list[Handler]] = {}
        self._in_hand: list[Node] = []
        self._superseded: list[Node] = []

    @property
    def node(self) -> Node:
        return self._in_hand[-1]

    @property
    def output(self) -> Value:
        output: Value = self._in_hand[-1].outputs[0]
        return output

    def producer(self, value: Any, *names: str, sole: bool = False) -> Node | None:
        """The node that gives `value`, if it has one of the names and may be moved here.

        With `sole`, only if nothing else reads the value, so that replacing the reader removes the node.
        """
        node = self._producers.get(value) if type(value) is Value else None
        if node is None or node.name not in names or not node.inferred or (sole and self._readers(value) > 1):
            return None
        return node if value is node.outputs[0] and not node.reads_variable else None

    def number(self, arg: Any) -> float | None:
        """The one number that a literal or a small constant holds."""
        if expand := self.producer(arg, "aten::expand_copy.out"):
            arg = expand.input
        if isinstance(arg, Value) and arg.constant is not None and 0 < arg.constant.nbytes <= SMALL_BYTES:
            elements = arg.constant.array()
            arg = elements.flat[0].item() if (elements == elements.flat[0]).all() else None
        return arg if isinstance(arg, (int, float)) else None

    def emit(
        self, name: str, *args: Any, shape: Sequence[Dim] | None = None, scalar_type: ScalarType | None = None
    ) -> Value:
        """Add a node, which is rewritten in turn. Its output is like the one in hand, unless told otherwise."""
        like, operator = self.output, operator_named(name)
        if operator.canonical in self._forbidden:
            raise _Forbidden
        output = Value(
            like.scalar_type if scalar_type is None else scalar_type, like.shape if shape is None else tuple(shape)
        )
        unread = (None,) * (len(operator.results) - 1)
        node = Node(operator, args, (output, *unread), (), bool(unread), inferred=True)
        for value in node.reads():
            self._uses[value] += 1
        self._uses[output] = 0
        self._add(node)
        return self._replaced.get(output, output)

    def may_emit(self, name: str) -> bool:
        """For a rule with a second choice. `emit` ends the rule if the backend lacks the operator."""
        return name not in self._forbidden

    def require(self, condition: Dim, message: str) -> None:
        """Add a check, unless the condition is known to hold."""
        if condition != 1:
            self._keep(Node(operator_named("pte::check"), (condition, message, []), (), (), inferred=True))

    def reshaped(self, value: Value, shape: Sequence[Dim]) -> Value:
        return self.emit("aten::view_copy.out", value, list(shape), shape=shape, scalar_type=value.scalar_type)

    def current(self, arg: Any) -> Any:
        return self._replaced.get(arg, arg) if isinstance(arg, Value) else arg

    def rewritten(self, nodes: list[Node]) -> list[Node]:
        self._nodes, self._producers, self._first_readers, self._seen = {}, {}, {}, {}
        for node in nodes:
            node.substitute(self._replaced)
            node.forget_outputs(self._uses.get)
            self._add(node)
        return list(self._nodes)

    def _readers(self, value: Value) -> int:
        """Not counting the nodes that are being replaced by the one in hand."""
        count = self._uses[value]
        if count > 1:
            count -= sum([node.reads().count(value) for node in (*self._in_hand[:-1], *self._superseded)])
        return count

    def _add(self, node: Node) -> None:
        replaceable = node.outputs and type(node.outputs[0]) is Value and not any(node.outputs[1:])
        if replaceable and not (node.has_effect or node.operator.random):
            replacement = self._replacement(node)
            if replacement is not None and not replacement.variable:
                self._replace(node, replacement)
                return
        self._keep(node)

    def _keep(self, node: Node) -> None:
        self._nodes[node] = None
        for output in node.outputs:
            if type(output) is Value and not output.variable:
                self._producers[output] = node

    def _replacement(self, node: Node) -> Value | None:
        if self._fold and (constant := folded(node)):
            return Value.of(constant)
        if node.inferred and (replacement := self._by_rule(node)):
            return replacement
        return None if node.reads_variable else self._by_repetition(node)

    def _by_rule(self, node: Node) -> Value | None:
        if node.name not in self._rules:
            self._rules[node.name] = [rule for table in self._tables if (rule := table.find(node.operator))]
        for rule in self._rules[node.name]:
            if not rule.accepts(node.args):
                continue
            self._in_hand.append(node)
            try:
                replacement: Value | None = rule.call(self, node.args)
            except _Forbidden:
                replacement = None
            self._in_hand.pop()
            if replacement:
                return replacement
        return None

    def _by_repetition(self, node: Node) -> Value | None:
        """The output of an earlier node that does the same. Few share their operands, so only those are compared."""
        first = self._first_readers.setdefault((node.name, *map(_identity, node.reads())), node)
        if first is node:
            return None
        self._seen.setdefault(_call_of(first), first)
        key = _call_of(node)
        if self._seen.get(key) in self._nodes:
            return self._seen[key].output
        self._seen[key] = node
        return None

    def _replace(self, node: Node, replacement: Value) -> None:
        output = node.output
        if output in self._names:
            self._names.setdefault(replacement, self._names[output])
        if output in self._pinned or (output in self._layout_matters and output.order != replacement.order):
            self._keep(Node(operator_named("aten::alias_copy.out"), (replacement,), (output,), (), inferred=True))
            self._uses[replacement] += 1
        else:
            self._replaced[output] = replacement
            self._uses[replacement] += self._uses[output]
            if output in self._layout_matters:
                self._layout_matters.add(replacement)
        self._superseded.append(node)
        if self._in_hand:
            return  # The rule that is running may still use values that nothing reads yet.
        origins = self._drop_superseded()
        if successor := self._producers.get(replacement):
            successor.origins = (*successor.origins, *origins)

    def _drop_superseded(self) -> list[str]:
        """Release their arguments, and the nodes that only they read. Returns the operators that went."""
        origins: list[str] = []
        pending = self._superseded
        while pending:
            node = pending.pop()
            origins[:0] = node.origins
            for value in node.reads():
                self._uses[value] -= 1
                source = self._producers.get(value) if type(value) is Value else None
                if source in self._nodes and not (any(map(self._uses.get, source.outputs)) or source.has_effect):
                    del self._nodes[source], self._producers[value]
                    pending.append(source)
        return origins


def _call_of(node: Node) -> Hashable:
    return node.name, node.output.scalar_type, node.output.shape, key_of(mapped(_identity, node.args))


def _identity(arg: Any) -> Any:
    """Two values of one constant are the same operand."""
    return arg.constant or arg if type(arg) is Value else arg


def remove_unread(graph: Graph) -> None:
    read = set(graph.roots())
    for block in reversed(graph.blocks):
        kept = []
        for node in reversed(block.nodes):
            if not read.isdisjoint(filter(None, node.outputs)) or node.has_effect:
                node.forget_outputs(read.__contains__)
                read.update(node.reads())
                kept.append(node)
        block.nodes = kept[::-1]
