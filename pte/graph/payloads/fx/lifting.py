"""An fx payload's graph, node by node."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pte.core.errors import InvalidProgram, NotSupported
from pte.core.limits import require_within
from pte.format.layout import checked_layout
from pte.format.payload import PayloadNode, opened
from pte.format.records import Extent
from pte.graph.ir import Value, mapped
from pte.graph.payloads.aten.calls import Calls, Results
from pte.graph.payloads.aten.names import qualified
from pte.graph.payloads.aten.rows import rows
from pte.graph.payloads.composer import Composer
from pte.graph.payloads.fx import tables, tensors
from pte.graph.payloads.fx.gguf import KQuants
from pte.graph.payloads.site import CallSite, require_known
from pte.graph.subgraph import Subgraph
from pte.kernels.checks import Mismatch

_COND = "higher_order::cond"


def lift(payload: Extent, site: CallSite) -> Subgraph:
    return _Lifter(payload, site).lift()


class _Names(dict[str, Any]):
    """The values of one graph."""

    def __missing__(self, name: str) -> Any:
        raise InvalidProgram(f"the value {name!r} is read before any node gives it")


class _Lifter:
    def __init__(self, payload: Extent, site: CallSite) -> None:
        self._buffer = opened(payload, *tables.IDENTIFIERS)
        program = self._buffer.root(tables.PROGRAM)
        if program.version.partition(".")[0] not in ("", "1"):
            raise NotSupported(f"its fx graph has the version {program.version!r}, which is newer than this runtime")
        if len(program.methods) != 1 or program.methods[0].graph is None:
            raise InvalidProgram("it must have one method, with a graph")
        (self._method,) = program.methods
        self._emit = Composer(site)
        self._calls = Calls(self._emit, rows)
        self._graphs: dict[int, Any] = {}
        # The state or the input that each value is the latest form of, and those by the names that outputs use.
        self._targets: dict[Value, Value] = {}
        self._by_key: dict[tuple[int, str], Value] = {}

    def lift(self) -> Subgraph:
        graph, emit = self._method.graph, self._emit
        require_known(name for name in set(self._called(graph)) if name != _COND and not self._calls.has(name))
        try:
            names = self._operands(graph)
            results = self._user_results(self._body(graph, names), names)
        except Mismatch as error:
            raise InvalidProgram(str(error) or "a tensor's sizes do not fit it") from None
        if len(graph.inputs) + len(results) != len(emit.args):
            raise InvalidProgram(f"it has {len(graph.inputs) + len(results)} arguments, and is given {len(emit.args)}")
        for position, value in enumerate(results, len(graph.inputs)):
            emit.any_output(position, value)
        return emit.subgraph()

    def _called(self, graph: Any, depth: int = 0) -> Iterator[str]:
        """It reads the graphs inside this one on the way."""
        require_within("MAX_NESTING", depth, "levels of branches")
        for node in graph.nodes:
            if node.kind == tables.CALL:
                yield qualified(node.target)
            for kind, row in map(_content, node.args):
                if kind == "Graph" and row.position is not None:
                    self._graphs[row.position] = self._buffer.read(tables.GRAPH, row.position)
                    yield from self._called(self._graphs[row.position], depth + 1)

    def _operands(self, graph: Any) -> _Names:
        emit, names, metas = self._emit, _Names(), dict(graph.tensors)
        for position, name in enumerate(graph.inputs):
            if name not in metas:
                names[name] = emit.number_input(position)
                continue
            bounds = tensors.bounds_of(metas[name])
            if metas[name].quantization:
                raise NotSupported(f"the input {name!r} of an fx graph is quantized in a packed form")
            given = self._by_key[tables.INPUT_MUTATION, name] = emit.input(position)
            sizes = [int(size) if fixed else None for size, fixed in zip(bounds.sizes, bounds.fixed)]
            names[name] = emit.with_sizes(emit.cast(given, bounds.scalar_type), sizes)
            self._targets[names[name]] = given
        for row in self._method.constants:
            names[row.name] = (
                self._state(row.key, row.meta, True) if row.mutated else tensors.constant(emit, row.key, row.meta)
            )
        for row in self._method.buffers:
            names[row.name] = self._state(row.key, metas.get(row.name), False)
        return names

    def _state(self, key: str, meta: Any, has_data: bool) -> Value:
        sizes = tensors.sizes_of(meta)
        layout = checked_layout(tensors.scalar_type_of(meta.datatype), sizes, tuple(range(len(sizes))))
        first = self._emit.site.named(key, layout.nbytes) if has_data else None
        state = self._emit.state(layout.scalar_type, sizes, key, first)
        self._targets[state] = self._by_key[tables.BUFFER_MUTATION, key] = state
        return state

    def _user_results(self, results: list[Any], names: _Names) -> list[Any]:
        """The others update state or an input. Where a value does both, its name is marked as an update twice."""
        user, done = list(results), set()
        for name, kind, key in self._method.outputs:
            if kind == tables.USER_OUTPUT or (kind, key) in done:
                continue
            if (kind, key) not in self._by_key or not isinstance(names[name], Value) or names[name] not in user:
                raise InvalidProgram(f"its output {name!r} cannot update {key!r}")
            self._emit.update(self._by_key[kind, key], names[name])
            user.remove(names[name])
            done.add((kind, key))
        return user

    def _body(self, graph: Any, names: _Names) -> list[Any]:
        calls = [PayloadNode(qualified(node.target), node) for node in graph.nodes if node.kind == tables.CALL]
        self._emit.lift_nodes("", calls, partial(self._call, names, dict(graph.tensors)))
        ends = [node for node in graph.nodes if node.kind == tables.OUTPUT]
        if len(ends) != 1:
            raise InvalidProgram(f"a graph has {len(ends)} lists of outputs")
        return mapped(_dense, [self._argument(arg, names) for arg in ends[0].args])

    def _call(self, names: _Names, metas: dict[str, Any], call: PayloadNode) -> None:
        node = call.fields
        described = [
            (name, None if result.kind in tables.NUMBERS else tensors.bounds_of(metas.get(name)))
            for result in node.results
            for name in (result.names if result.kind == tables.TENSOR_LIST else [result.name])
        ]
        args = [self._argument(arg, names) for arg in node.args]
        values = self._results(call.kind, args, [bounds for _, bounds in described])
        names.update(zip((name for name, _ in described), values))
        operator = self._calls.operator(call.kind)
        is_functional = values and not (operator and operator.writes)
        first = next(iter(node.args), None)
        if is_functional and first and first.mutated and isinstance(args[0], Value):
            names[getattr(_content(first).value, "name", "")] = values[0]
            if target := self._targets.get(args[0]):
                self._emit.update(target, values[0])
                self._targets[values[0]] = target

    def _results(self, name: str, args: list[Any], results: Results) -> list[Any]:
        match name, args:
            case "higher_order::cond", [condition, tuple(then), tuple(otherwise), list(operands)]:
                branches = (partial(self._branch, graph, operands) for graph in (then, otherwise))
                values = self._emit.choose(condition, *branches)
            case "aten::linear.default", [Value() as input, KQuants() as weight, Value() | None as bias]:
                values = [weight.linear(input, bias)]
            case "aten::embedding.default", [KQuants() as weight, Value() as indices, *_]:
                values = [weight.embedding(indices)]
            case _ if name != _COND:
                return self._calls.lift(name, mapped(_dense, args), results)
            case _:
                raise Mismatch
        if len(values) != len(results):
            raise Mismatch(f"it has {len(values)} results, not {len(results)}")
        return list(map(self._emit.described, values, results))

    def _branch(self, graph: Any, operands: Sequence[Any]) -> list[Value]:
        results = self._body(graph, _Names(zip(graph.inputs, operands)))
        if len(graph.inputs) != len(operands) or not all(isinstance(result, Value) for result in results):
            raise Mismatch("a branch does not fit its operands, or gives something other than tensors")
        return results

    def _argument(self, arg: Any, names: _Names) -> Any:
        kind, row = _content(arg)
        match kind:
            case "Tensor":
                return names[row.name]
            case "Int" | "Float" | "Bool":
                return names[row.name] if row.name else row.value
            case "String":
                return row.value
            case "Datatype":
                return int(tensors.scalar_type_of(row.value))
            case "Ints" if any(row.names):
                return [names[name] if name else value for value, name in zip(row.values, row.names)]
            case "Ints" | "Floats" | "Bools":
                return list(row.values)
            case "Tensors":
                return [names[name] for name in row.names]
            case "OptionalTensors":
                return [names[name] if present else None for name, present in zip(row.names, row.present)]
        return self._graphs.get(row.position) if kind == "Graph" else None


def _content(arg: Any) -> Any:
    if arg.holder is None or arg.holder.content is None:
        raise InvalidProgram("an argument has no content")
    return arg.holder.content


def _dense(arg: Any) -> Any:
    if isinstance(arg, tuple):
        raise Mismatch("only `cond` takes a graph")
    return arg.dense() if isinstance(arg, KQuants) else arg
