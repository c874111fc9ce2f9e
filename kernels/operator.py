"""An operator's schema, which is all that is known of it, and the collection that a family of them is declared in."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pte.core.record import cached_property
from pte.core.scalar_type import ScalarType
from pte.kernels.shapes import broadcast_shape, same_shape
from pte.kernels.signatures import TENSOR, Handler, allowed_by, keyword_names, kinds_of, positional_names

Function = TypeVar("Function", bound=Callable[..., Any])


class Operator:
    """An operator under the name that files give it, such as "aten::add.out".

    `function` is its NumPy kernel, whose parameters name its `arguments`. It takes them by position, without the
    outs: tensors as read-only arrays of any strides, lists as lists, an absent optional as None, a dtype as its
    `ScalarType` number. With a keyword-only parameter `out_dtype` it is also told the first out's dtype.

    It returns an array for one out, a sequence for several outs or a list of them, a Python scalar for a
    scalar operator, and None for an out that it leaves alone. The caller casts each result to its out's
    dtype and copies it there, so a result may be a view of an argument.

    `shape`, `decomposition` and `cost` take the arguments as a `Handler` gives them.
    """

    # It changes the arguments at the positions `writes` in place, unless the one of this name is False.
    writes_if: str | None = None
    arguments: tuple[str, ...] = ()
    # The first name in its definition. Rewrites and backends know all of that definition's overloads by this one.
    canonical: str = ""
    # The module of `kernels/reference` that defines it.
    family: str = ""
    # It is the user's, so nothing is assumed of it.
    custom: bool = False
    # Only the graph uses it, and no file can name it.
    internal: bool = False
    # The operator that a call means if it has one argument fewer, as an older exporter wrote it.
    older_form: str | None = None

    # Takes a `Checks`, and gives the one shape of all the results, or a list with each one's, None if it is never
    # written. What it requires is all that a backend may rely on. With none, the decomposition gives the shapes.
    shape: Callable[..., Any] | None = None
    # Takes an `Emitter`, and gives the result, or a list as `shape` does, or None for arguments that it does not cover.
    decomposition: Callable[..., Any] | None = None
    # Takes the first result's shape, and has shapes for tensors. Gives the multiply-adds of its products.
    cost: Callable[..., Any] | None = None
    # For an `Emitter`: each result's type, or None for that of the operands.
    results: tuple[ScalarType | None, ...] = (None,)

    # Its tensors broadcast, and an element of a result depends only on theirs at that place.
    elementwise: bool = False
    # It gives its input's elements, in the type and layout of its out.
    copies: bool = False
    # It gives its input's elements in their order, under other sizes.
    reshapes: bool = False
    # Its results hold elements of its operands as they are, unless it is told to `accumulate`.
    moves: bool = False
    # It replaces elements of its first argument without reading any.
    overwrites: bool = False
    # It copies into a tensor that takes the sizes of what it is given.
    resizes: bool = False
    # It must run even if nothing reads a result.
    has_effect: bool = False
    # It may give another result for the same arguments.
    random: bool = False
    # Its result depends on how its input lies in memory.
    reads_layout: bool = False
    # Its float result jumps at some values of its operands, as that of `floor` does.
    discontinuous: bool = False
    # In float32 it would give another result than in 16 bits, not just a more exact one.
    depends_on_type: bool = False
    # The arguments, such as a cache, that it takes in 16 bits while the others are float32.
    reads_narrow: tuple[str, ...] = ()
    # It rounds real numbers to a few bits, so a difference in the last digit can grow to a whole step.
    quantizes: bool = False
    # It turns integers back into the real numbers that they stand for.
    dequantizes: bool = False

    def __init__(self, name: str, function: Callable[..., Any], writes: tuple[int, ...] = (), **fields: Any) -> None:
        assert fields.keys() <= Operator.__annotations__.keys(), f"{name}: no such fields: {list(fields)}"
        self.name, self.function, self.writes, self._fields = name, function, writes, fields
        vars(self).update(fields)

    def with_writes(self, writes: tuple[int, ...]) -> "Operator":
        return self if writes == self.writes else Operator(self.name, self.function, writes, **self._fields)

    @cached_property
    def foldable(self) -> bool:
        """Whether constant arguments, in any layout, give a constant."""
        return not (self.writes or self.custom or self.has_effect or self.random or self.reads_layout)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.arguments)}

    @cached_property
    def kinds(self) -> tuple[frozenset[str], ...]:
        """What each argument may be."""
        return tuple(map(kinds_of, map(self.function.__annotations__.__getitem__, self.arguments)))

    @cached_property
    def tensor_positions(self) -> list[int]:
        """Those of the arguments that can only be tensors."""
        return [position for position, kinds in enumerate(self.kinds) if kinds == {TENSOR}]

    @cached_property
    def takes_out_dtype(self) -> bool:
        return bool(self.arguments) and "out_dtype" in keyword_names(self.function)

    @property
    def gives_list(self) -> bool:
        return allowed_by(self.function.__annotations__["return"])[0] == (list,)

    @cached_property
    def infers_shapes(self) -> bool:
        return bool(self.shape_rule or self.decomposition)

    @cached_property
    def shape_rule(self) -> Handler | None:
        usual = broadcast_shape if self.elementwise else same_shape if self.copies else None
        rule = self.shape or usual
        return Handler(rule, self.arguments) if rule else None

    @cached_property
    def decomposition_rule(self) -> Handler | None:
        return Handler(self.decomposition, self.arguments) if self.decomposition else None

    def bind(self, args: Sequence[Any], named: dict[str, Any]) -> tuple[Any, ...]:
        """All the arguments in order. One that is left out has the kernel's default, or else is None."""
        rest = self.arguments[len(args) :]
        assert len(args) <= len(self.arguments) and named.keys() <= set(rest), f"{self.name} takes {self.arguments}"
        defaults = dict(zip(reversed(self.arguments), reversed(self.function.__defaults__ or ()))) | named
        return (*args, *map(defaults.get, rest))

    def multiply_adds(self, args: Sequence[Any], outputs: Sequence[Any], shape: Callable[[Any], Sequence[Any]]) -> Any:
        """For arguments that it accepts. `shape` gives the sizes of a tensor."""
        if self.cost is None:
            return 0
        shapes = [shape(arg) if position in self.tensor_positions else arg for position, arg in enumerate(args)]
        return self._counter.call(shape(outputs[0]), shapes)

    @cached_property
    def _counter(self) -> Handler:
        assert self.cost is not None
        return Handler(self.cost, self.arguments)


class Family:
    """The operators of one module, and the fields that they all have. Importing one registers nothing."""

    def __init__(self, title: str, **fields: Any) -> None:
        self.title, self._fields = title, fields
        self.operators: dict[str, Operator] = {}

    def define(self, *names: str, writes: Sequence[str] = (), **fields: Any) -> Callable[[Function], Function]:
        """A decorator that makes a function the kernel of these overloads, which have one meaning.

        `writes` names arguments. The other keywords are fields of `Operator`.
        """

        def add(function: Function) -> Function:
            arguments, family = positional_names(function), str(function.__module__).rpartition(".")[2]
            written = tuple(map(arguments.index, writes))
            given: dict[str, Any] = dict(self._fields | fields, arguments=arguments, canonical=names[0], family=family)
            for name in names:
                assert name not in self.operators, f"{name} is defined twice"
                self.operators[name] = Operator(name, function, written, **given)
            return function

        return add
