"""The one path by which an operation joins a graph: check, send, and remember the checks for when it is fed."""

import inspect
import itertools
import typing
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MethodType
from typing import Any, Generic, TypeVar

import numpy as np

from pte.accel.mpsgraph import messages, rules
from pte.accel.mpsgraph.arguments import Type, checked, instance, require, valid
from pte.accel.mpsgraph.foundation import items, send_boxed
from pte.accel.mpsgraph.objc import Message, Object, pool, send
from pte.accel.mpsgraph.tensors import Operation, Origin, Part, Tensor
from pte.core.errors import Error, InvalidArgument
from pte.core.record import cached_property

Result = TypeVar("Result")
Kind = TypeVar("Kind", bound=Part)

# A rule sees the type of each tensor that its operation is given.
_GIVEN: dict[Any, Any] = {Type: Tensor, Type | None: Tensor | None, tuple[Type, ...]: tuple[Tensor, ...]}


class GraphBase(Object):
    def __init__(self) -> None:
        self._parts: weakref.WeakSet[Part] = weakref.WeakSet()
        self._serials = itertools.count()
        with pool():
            self._hold(send(None, messages.NEW_GRAPH))

    def close(self) -> None:
        """Closes its tensors and operations too. Executables and tensor data stay open."""
        for part in list(self._parts):
            part.close()
        super().close()

    def _part(self, kind: type[Kind], pointer: int, origin: Origin | None = None) -> Kind:
        part = kind.from_pointer(pointer)
        part._graph, part._origin = self, origin
        self._parts.add(part)
        return part

    def _own(self, part: Any) -> Any:
        """Its origin, if it is a part; anything else as it is."""
        if not isinstance(part, Part):
            return part
        require(part._graph is self, f"a {type(part).__name__} belongs to another graph")
        return part._origin


class Builds(Generic[Result]):
    """A method of `Graph`. Its parameters are its rule's, and `name` if the selector ends in one."""

    def __init__(self, selector: str, arguments: str, rule: Callable[..., Any], kind: type[Part] = Tensor) -> None:
        self.message, self._rule, self._kind = Message("MPSGraph", f"-{selector}", "@", arguments), rule, kind

    def __set_name__(self, owner: type, name: str) -> None:
        self.__name__ = name

    def __get__(self, graph: GraphBase | None, owner: type) -> Callable[..., Result]:
        return self if graph is None else MethodType(self, graph)

    @cached_property
    def __signature__(self) -> inspect.Signature:
        hints, plain = typing.get_type_hints(self._rule), inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = [
            parameter.replace(annotation=_GIVEN.get(hints[name], hints[name]))
            for name, parameter in inspect.signature(self._rule).parameters.items()
        ]
        if self.message.selector.endswith("name:"):
            parameters.append(inspect.Parameter("name", plain, default=None, annotation=str | None))
        return inspect.Signature([inspect.Parameter("graph", plain, annotation=GraphBase), *parameters])

    def __call__(self, graph: GraphBase, /, *args: Any, **keywords: Any) -> Result:
        try:
            result: Result = self._build(graph, self._checked(graph, args, keywords))
        except Error as error:
            raise error.within(self.__name__) from error.__cause__
        return result

    def _checked(self, graph: GraphBase, args: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        instance(graph, type(graph), "the graph")
        try:
            bound = self.__signature__.bind(graph, *args, **keywords)
        except TypeError as error:
            raise InvalidArgument(str(error)) from None
        bound.apply_defaults()
        parameters = self.__signature__.parameters
        values = [checked(value, parameters[name].annotation, name) for name, value in bound.arguments.items()][1:]
        self.message.check(values)
        return values

    def _build(self, graph: GraphBase, values: list[Any]) -> Any:
        args = _mapped(graph._own, values[: self._rule.__code__.co_argcount])
        types = _applied(self._rule, args, lambda origin: origin.type)
        # A constant's bytes are not kept: its rule has nothing left to check.
        kept = () if any(isinstance(arg, np.ndarray) for arg in args) else args
        is_pair = self._rule.__annotations__["return"] == tuple[Type, Type]
        with pool():
            result = send_boxed(graph, self.message, *values)
            parts = [
                graph._part(
                    self._kind,
                    pointer,
                    Origin(next(graph._serials), self.__name__, self._rule, kept, at, types.get(at)),
                )
                for at, pointer in enumerate(items(result) if is_pair else [result])
            ]
        if self._rule is rules.scalar:
            made: Any = parts[0]
            made._origin.type = Type(made.shape or (), made.data_type)
        return tuple(parts) if is_pair else parts[0]


def settled(feeds: Mapping[Origin, Type], targets: Iterable[Tensor | Operation]) -> dict[Origin, Type | None]:
    """The type of all that the targets need, given these feeds. Makes the checks that had to wait for them."""
    types: dict[Origin, Type | None] = {}
    for origin, fed in feeds.items():
        require(origin.rule is rules.placeholder, f"only a placeholder can be fed, not the result of {origin.name}")
        shape, data_type = origin.args
        fits = shape is None or (len(shape) == fed.rank and all(size in (-1, n) for size, n in zip(shape, fed.shape)))
        wanted = f"{data_type.name} {'of any shape' if shape is None else list(shape)}"
        require(fits and data_type is fed.data_type, f"a placeholder of {wanted} cannot be fed {fed}")
        types[origin] = valid(fed)
    needed, waiting = set(feeds), [target._origin for target in targets if target._origin]
    while waiting:
        if (origin := waiting.pop()) not in needed:
            needed.add(origin)
            waiting += _origins(origin.args)
    for origin in sorted(needed - set(feeds), key=lambda origin: origin.serial):
        require(origin.rule is not rules.placeholder, "a placeholder that the targets need is not fed")
        try:
            types[origin] = origin.type or _applied(origin.rule, origin.args, types.__getitem__).get(origin.index)
        except Error as error:
            raise error.within(origin.name) from None
    return types


def _applied(rule: Callable[..., Any], args: tuple[Any, ...], type_of: Callable[[Origin], Any]) -> dict[int, Type]:
    """The results' types by position: none of them while an operand's is unknown."""
    if not all(map(type_of, _origins(args))):
        return {}
    results = rule(*_mapped(lambda arg: type_of(arg) if isinstance(arg, Origin) else arg, args))
    return dict(enumerate(map(valid, results if isinstance(results, tuple) else filter(None, [results]))))


def _mapped(function: Callable[[Any], Any], args: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(_mapped(function, arg) if isinstance(arg, tuple) else function(arg) for arg in args)


def _origins(args: Iterable[Any]) -> Iterator[Origin]:
    for arg in args:
        yield from _origins(arg) if isinstance(arg, tuple) else [arg] if isinstance(arg, Origin) else []
