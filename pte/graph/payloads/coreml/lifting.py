"""An ML Program's function, operation by operation."""

from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

from pte.core.errors import InvalidProgram, NotSupported
from pte.core.limits import MAX_LIST_LENGTH, require_within
from pte.format.payload import PayloadNode
from pte.format.records import Extent, TensorRecord
from pte.graph.ir import Value
from pte.graph.payloads.coreml import elementwise, images, indexing, movement, products, recurrent, reductions, weights
from pte.graph.payloads.coreml.archive import read_package
from pte.graph.payloads.coreml.constants import TensorType, constant, tensor_type
from pte.graph.payloads.coreml.messages import parse_program
from pte.graph.payloads.coreml.sizes import MilComposer
from pte.graph.payloads.rows import Rows
from pte.graph.payloads.site import CallSite, require_known
from pte.graph.subgraph import Subgraph
from pte.kernels.checks import Mismatch
from pte.kernels.signatures import allowed_by, positional_names
from pte.kernels.symbolic import Expr

Names: TypeAlias = MutableMapping[str, Any]

# iOS 15 to 18. An operation's versions differ in their arguments, which is all that a row needs to tell them apart.
OPSETS = ("CoreML5", "CoreML6", "CoreML7", "CoreML8")
# A row takes MIL's arguments by name, each in the form that its annotation asks for. With the keyword `results` it
# is told their types. Its results are converted to those.
ROWS = Rows()
for _module in (elementwise, images, indexing, movement, products, recurrent, reductions, weights):
    ROWS |= _module.rows
STRUCTURAL = ("const", "cond", "while_loop", "read_state", "write_state")


def lift(payload: Extent, site: CallSite) -> Subgraph:
    package = read_package(payload, site)
    functions = {entry.name: entry.function for entry in parse_program(package.model.read()).functions}
    if package.function not in functions:
        raise InvalidProgram(f"it has no function {package.function!r}")
    function = functions[package.function]
    if function.opset not in OPSETS:
        raise NotSupported(f"the Core ML payload has the opset {function.opset!r}; pte reads {', '.join(OPSETS)}")
    blocks = [entry.block for entry in function.blocks if entry.opset == function.opset]
    if not blocks or len(package.inputs) + len(package.outputs) != len(site.args):
        raise InvalidProgram("its function has no body, or other arguments than the call")
    require_known(f"coreml::{kind}" for kind in _kinds(blocks[0]) if kind not in ROWS and kind not in STRUCTURAL)
    try:
        return _Lifter(site, package.weights).lift(function.inputs, blocks[0], package.inputs, package.outputs)
    except Mismatch as error:
        raise InvalidProgram(str(error) or "an argument does not have the sizes of its input") from None


def _kinds(block: Any) -> Iterator[str]:
    for operation in block.operations:
        yield operation.kind
        for inner in operation.blocks:
            yield from _kinds(inner)


class _Lifter:
    def __init__(self, site: CallSite, weights: Extent | None) -> None:
        self._emit, self._weights = MilComposer(site), weights
        # What each state holds now.
        self._state: dict[Value, Value] = {}

    def lift(self, variables: Sequence[Any], block: Any, inputs: list[str], outputs: list[str]) -> Subgraph:
        positions = {name: position for position, name in enumerate(inputs)}
        names = {variable.name: self._operand(variable, positions) for variable in variables}
        self._block(block, names)
        for position, name in enumerate(outputs, len(inputs)):
            value = self._tensor(self._read(names, name))
            is_number = not isinstance(self._emit.args[position], TensorRecord)
            self._emit.any_output(position, next(iter(self._emit.numbers(value)), None) if is_number else value)
        return self._emit.subgraph()

    def _operand(self, variable: Any, positions: dict[str, int]) -> Value:
        emit = self._emit
        if variable.type.HasField("state"):
            kind = tensor_type(variable.type.state.type)
            state = emit.state(kind.scalar_type, kind.fixed_sizes, variable.name, None)
            self._state[state] = state
            return state
        if variable.name not in positions:
            raise InvalidProgram(f"no argument is its input {variable.name!r}")
        position, kind = positions[variable.name], tensor_type(variable.type)
        if isinstance(emit.args[position], TensorRecord):
            value = emit.input(position)
        elif isinstance(number := emit.number_input(position), Expr):
            value = emit.tensor_of([number])
        else:
            raise NotSupported("the Core ML payload is given a number that is not an integer")
        # An input has at least one axis.
        return self._typed(emit.reshape(value, [1]) if kind.sizes and not value.rank else value, kind)

    def _typed(self, value: Value, kind: TensorType) -> Value:
        return self._emit.converted(self._emit.with_sizes(value, kind.sizes), kind.scalar_type)

    def _block(self, block: Any, names: Names) -> None:
        require_within("MAX_INSTRUCTIONS", len(block.operations), "nodes")
        nodes = [PayloadNode(operation.kind, operation) for operation in block.operations]
        self._emit.lift_nodes("coreml", nodes, partial(self._operation, names))

    def _inner(self, block: Any, names: Names, operands: Sequence[Value] = ()) -> list[Value]:
        if len(operands) != len(block.inputs):
            raise Mismatch
        inner = ChainMap({variable.name: value for variable, value in zip(block.inputs, operands)}, names)
        self._block(block, inner)
        return [self._tensor(self._read(inner, name)) for name in block.outputs]

    def _operation(self, names: Names, node: PayloadNode) -> None:
        operation = node.fields
        # Older operations on weights have their operands as attributes.
        args = {entry.name: [entry.value] for entry in operation.attributes}
        if node.kind == "const":
            names[operation.results[0].name] = args["val"][0]
            return
        for entry in operation.args:
            args[entry.name] = [b.value if b.HasField("value") else b.name for b in entry.argument.bindings]

        def read(name: str) -> list[Any]:
            return [self._read(names, given) for given in args.get(name, ())]

        kinds = [tensor_type(result.type) for result in operation.results]
        if node.kind in STRUCTURAL:
            results = self._structural(operation, names, lambda name: list(map(self._tensor, read(name))))
        else:
            results = self._by_row(ROWS[node.kind], read, kinds)
        if len(results) < len(kinds):
            raise Mismatch(f"it has {len(results)} results, not {len(kinds)}")
        names.update((result.name, self._typed(*pair)) for result, pair in zip(operation.results, zip(results, kinds)))

    def _structural(self, operation: Any, names: Names, read: Callable[[str], list[Value]]) -> list[Value]:
        emit = self._emit
        if operation.kind == "cond":
            (condition,), (then, otherwise) = read("pred"), operation.blocks
            return emit.choose(condition, *(partial(self._inner, block, names) for block in (then, otherwise)))
        if operation.kind == "while_loop":
            (test, body), values = operation.blocks, read("loop_vars")
            while holds := emit.numbers(self._inner(test, names, values)[0])[0]:
                if not isinstance(holds, int):
                    raise NotSupported("the Core ML payload has a loop whose length is not fixed")
                values = self._inner(body, names, values)
            return values
        (state,) = read("input")
        if operation.kind == "write_state":
            (value,) = read("data")
            self._state[state] = self._typed(value, TensorType(state.scalar_type, state.bound, 0))
            emit.update(state, self._state[state])
        return [self._state[state]]

    def _by_row(
        self, row: Callable[..., Any], read: Callable[[str], list[Any]], kinds: list[TensorType]
    ) -> list[Value]:
        keywords: dict[str, Any] = {"results": kinds} if "results" in row.__annotations__ else {}
        for name, classes, items, is_required in _parameters(row):
            if given := read(name):
                keywords[name] = self._argument(name, given, classes, items)
            elif is_required:
                raise Mismatch(f"it lacks its argument {name!r}")
        results = row(self._emit, **keywords)
        return results if isinstance(results, list) else [results]

    def _argument(self, name: str, given: list[Any], classes: tuple[type, ...], items: tuple[type, ...]) -> Any:
        if Value in items:
            return list(map(self._tensor, given))
        (value,) = given
        wanted = items or classes
        if Value in wanted or str in wanted:
            numbers = [value]
        elif Expr in wanted:
            numbers = self._emit.numbers(self._tensor(value))
        elif (known := self._tensor(value).constant) and known.nbytes <= 8 * MAX_LIST_LENGTH:
            numbers = known.array().ravel().tolist()
        else:
            raise Mismatch(f"its argument {name!r} is not a constant")
        if not all(isinstance(number, wanted) for number in numbers) or not (items or len(numbers) == 1):
            raise Mismatch(f"its argument {name!r} is not of the kind that it takes")
        return numbers if items else numbers[0]

    def _read(self, names: Names, given: Any) -> Any:
        """A name, or an inline value. A constant is decoded when it is first read."""
        if not isinstance(given, str):
            return constant(given, self._weights)
        if given not in names:
            raise InvalidProgram(f"the value {given!r} is read before any operation gives it")
        if not isinstance(names[given], Value | str):
            names[given] = constant(names[given], self._weights)
        return names[given]

    @staticmethod
    def _tensor(value: Any) -> Value:
        if not isinstance(value, Value):
            raise Mismatch("it has a string where it needs a tensor")
        return value


@cache
def _parameters(row: Callable[..., Any]) -> list[tuple[str, tuple[type, ...], tuple[type, ...], bool]]:
    """Each one's name, what it and its items may be, and whether it is required."""
    names = positional_names(row)[1:]
    required = len(names) - len(row.__defaults__ or ())
    return [(name, *allowed_by(row.__annotations__[name]), at < required) for at, name in enumerate(names)]
