"""The tuples, lists and dictionaries that the export flattened into a method's inputs and outputs."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import Any

from pte.core.errors import InvalidArgument, InvalidProgram
from pte.core.limits import MAX_NESTING
from pte.core.record import record
from pte.format.records import MethodRecord, TensorRecord


class Kind(Enum):
    LEAF = "value"
    TUPLE = "tuple"
    LIST = "list"
    DICT = "dictionary"
    OBJECT = "object"  # A class that was registered with the exporter, such as a dataclass.


@record(frozen=True)
class Container:
    """A node of the tree. `keys` name the children of a dictionary, and of an object if the file says."""

    kind: Kind
    children: tuple[Container, ...] = ()
    keys: tuple[Any, ...] = ()

    @property
    def num_leaves(self) -> int:
        return 1 if self.kind is Kind.LEAF else sum(child.num_leaves for child in self.children)


_LEAF = Container(Kind.LEAF)
_SEQUENCES = (tuple, list, deque)
_JSON_KINDS = {
    "builtins.tuple": Kind.TUPLE,
    "collections.namedtuple": Kind.TUPLE,
    "builtins.list": Kind.LIST,
    "collections.deque": Kind.LIST,
    "torch.fx.immutable_collections.immutable_list": Kind.LIST,
    "builtins.dict": Kind.DICT,
    "collections.OrderedDict": Kind.DICT,
    "collections.defaultdict": Kind.DICT,
    "torch.fx.immutable_collections.immutable_dict": Kind.DICT,
}
_COMPACT_KINDS = {"T": Kind.TUPLE, "N": Kind.TUPLE, "L": Kind.LIST, "D": Kind.DICT, "C": Kind.OBJECT}
_COMPACT_OPENING = re.compile(r"([TNLD]|C\([^()]*\))[0-9]+(?:#[0-9]+)*\(")
_COMPACT_KEY = re.compile(r"(?:'([^']*)'|(-?[0-9]+)):")


@lru_cache(maxsize=256)  # `flatten_inputs` may be given the text on every call.
def parse_spec(text: str) -> Container | None:
    """The tree in `MethodRecord.input_spec` or `output_spec`, or None if the method records none."""
    if not text:
        return None
    try:
        if text.startswith("["):
            _version, root = json.loads(text)
            return _from_json(root, 0)
        tree, end = _from_compact(text, 0, 0)
        if end != len(text):
            raise ValueError(f"unexpected text at character {end}")
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise InvalidProgram(f"the description of the method's containers is damaged: {error}") from None
    return tree


def _from_json(node: Any, depth: int) -> Container:
    """PyTorch's form: each node has a type, a context (itself JSON, as a rule) and children."""
    _check_depth(depth)
    if node["type"] is None:
        return _LEAF
    kind = _JSON_KINDS.get(node["type"], Kind.OBJECT)
    children = tuple(_from_json(child, depth + 1) for child in node["children_spec"])
    context = node["context"]
    if kind is Kind.DICT:
        keys = context["dict_context"] if isinstance(context, dict) else json.loads(context)
        return _dictionary(children, [_key(key, depth) for key in keys])
    return Container(kind, children, _field_names(context, len(children)) if kind is Kind.OBJECT else ())


def _key(key: Any, depth: int) -> Any:
    """JSON turned tuples into lists, and members of an enumeration into objects with a name."""
    _check_depth(depth)
    if isinstance(key, list):
        return tuple(_key(part, depth + 1) for part in key)
    return str(key["name"]) if isinstance(key, dict) else key


def _field_names(context: Any, count: int) -> tuple[str, ...]:
    """A class chooses its own context. It is often the names, or for a dataclass [names, names left out]."""
    try:
        names = json.loads(context) if isinstance(context, str) else context
    except json.JSONDecodeError:
        return ()
    if isinstance(names, list) and names and isinstance(names[0], list):
        names = names[0]
    if isinstance(names, list) and all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
        return tuple(names) if len(names) == count else ()
    return ()


def _from_compact(text: str, at: int, depth: int) -> tuple[Container, int]:
    """ExecuTorch's own form, such as "T2#1#1($,D1#1('mask':$))". The counts in it are redundant."""
    _check_depth(depth)
    if text.startswith("$", at):
        return _LEAF, at + 1
    opening = _expect(_COMPACT_OPENING, text, at)
    kind, at = _COMPACT_KINDS[opening[1][0]], opening.end()
    children: list[Container] = []
    keys: list[str | int] = []
    while not text.startswith(")", at):
        if children and text.startswith(",", at):
            at += 1
        if kind is Kind.DICT:
            key = _expect(_COMPACT_KEY, text, at)
            keys.append(key[1] if key[2] is None else int(key[2]))
            at = key.end()
        child, at = _from_compact(text, at, depth + 1)
        children.append(child)
    return _dictionary(tuple(children), keys) if kind is Kind.DICT else Container(kind, tuple(children)), at + 1


def _dictionary(children: tuple[Container, ...], keys: list[Any]) -> Container:
    if not len(children) == len(keys) == len(set(keys)):
        raise ValueError("a dictionary does not have one key for each value")
    return Container(Kind.DICT, children, tuple(keys))


def _expect(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    match = pattern.match(text, at)
    if match is None:
        raise ValueError(f"unexpected text at character {at}")
    return match


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(f"containers are nested deeper than the limit MAX_NESTING = {MAX_NESTING}")


def mutated_inputs(method: MethodRecord) -> list[int]:
    """The exporter lists each input that a method changes before the outputs that the model returns."""
    returned = parse_spec(method.output_spec)
    surplus = max(len(method.outputs) - returned.num_leaves, 0) if returned else 0
    tensors = {slot: at for at, slot in enumerate(method.inputs) if isinstance(method.values[slot], TensorRecord)}
    return [tensors[slot] for slot in takewhile(tensors.__contains__, method.outputs[:surplus])]


def flatten_inputs(spec: Container | str | None, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """A call's arguments as the method's flat inputs. Raises `InvalidArgument` without the method's name.

    The call may have the form that was exported, or give every input flat and in order. Arguments that were
    exported as keywords may follow the others by position. The caller checks the number of inputs.
    """
    tree = _call_tree(spec)
    if tree is None:
        if kwargs:
            raise InvalidArgument(f"unknown keyword {next(iter(kwargs))!r}; the file records no argument names")
        return list(args)
    positional, keywords = tree.children
    if not kwargs and _are_flat(args, positional.children + keywords.children):
        # Of a plain call the method can say more than this can: it knows each input's type.
        plain = not keywords.children and all(child.kind is Kind.LEAF for child in positional.children)
        if plain or len(args) == tree.num_leaves:
            return list(args)

    count = len(positional.children)
    takes = f"the method takes {_signature(positional, keywords)}"
    named = dict(zip(keywords.keys, args[count:]))
    for key, value in kwargs.items():
        if key not in keywords.keys:
            raise InvalidArgument(f"unknown keyword {key!r}; {takes}")
        if key in named:
            raise InvalidArgument(f"argument {key!r} is given both by position and by keyword")
        named[key] = value
    if not count <= len(args) <= count + len(keywords.keys):
        raise InvalidArgument(f"got {len(args)} positional argument{'s' * (len(args) != 1)}; {takes}")
    flat: list[Any] = []
    for index, child in enumerate(positional.children):
        _flatten(child, args[index], f"argument {index}", flat)
    for key, child in zip(keywords.keys, keywords.children):
        if key not in named:
            raise InvalidArgument(f"argument {key!r} is missing; {takes}")
        _flatten(child, named[key], f"argument {key!r}", flat)
    return flat


def keyword_positions(spec: Container | str | None) -> dict[Any, int]:
    """For each keyword that is a single input, its place among the flat inputs."""
    tree = _call_tree(spec)
    if tree is None:
        return {}
    positional, keywords = tree.children
    starts = accumulate((child.num_leaves for child in keywords.children), initial=positional.num_leaves)
    return {key: at for key, child, at in zip(keywords.keys, keywords.children, starts) if child.kind is Kind.LEAF}


def _call_tree(spec: Container | str | None) -> Container | None:
    """The tree, if it is the pair of positional arguments and keywords that the exporter writes."""
    tree = parse_spec(spec) if isinstance(spec, str) else spec
    return tree if tree and [child.kind for child in tree.children] == [Kind.TUPLE, Kind.DICT] else None


def _flatten(node: Container, value: Any, path: str, flat: list[Any]) -> None:
    if node.kind is Kind.LEAF:
        if not _is_leaf(value):
            raise InvalidArgument(f"{path} must be an array or a scalar, got {type(value).__name__}")
        flat.append(value)
        return
    for key, child, item in zip(node.keys or range(len(node.children)), node.children, _items(node, value, path)):
        _flatten(child, item, f"{path}[{key!r}]", flat)


def _items(node: Container, value: Any, path: str) -> Sequence[Any]:
    """The parts of `value`, in the order of the node's children."""
    wanted, got = f"{path} must be {_outline(node)}", type(value).__name__
    if isinstance(value, Mapping) and (node.kind is Kind.DICT or node.keys):
        by_key = {key.name if isinstance(key, Enum) and key not in node.keys else key: value[key] for key in value}
        for key in node.keys:
            if key not in by_key:
                raise InvalidArgument(f"{wanted}, but {key!r} is missing")
        for key in by_key:
            if key not in node.keys:
                raise InvalidArgument(f"{wanted}, but it also has {key!r}")
        return [by_key[key] for key in node.keys]
    if isinstance(value, _SEQUENCES) and node.kind is not Kind.DICT:
        if len(value) != len(node.children):
            raise InvalidArgument(f"{wanted}, got a {got} of {len(value)}")
        return value
    if _has_fields(node, value):
        return [getattr(value, key) for key in node.keys]
    raise InvalidArgument(f"{wanted}, got {got}")


def _are_flat(args: Sequence[Any], nodes: Sequence[Container]) -> bool:
    return all(map(_is_leaf, args)) and not any(map(_has_fields, nodes, args))


def _has_fields(node: Container, value: Any) -> bool:
    return node.kind is Kind.OBJECT and bool(node.keys) and all(hasattr(value, key) for key in node.keys)


def _is_leaf(value: Any) -> bool:
    return not isinstance(value, (*_SEQUENCES, Mapping))


def _outline(node: Container) -> str:
    """The node as Python would write it, with `_` for each input."""
    if node.kind is Kind.LEAF:
        return "_"
    parts = [_outline(child) for child in node.children]
    if node.kind is Kind.DICT or node.keys:
        return "{" + ", ".join(f"{key!r}: {part}" for key, part in zip(node.keys, parts)) + "}"
    return f"[{', '.join(parts)}]" if node.kind is Kind.LIST else f"({', '.join(parts)}{',' * (len(parts) == 1)})"


def _signature(positional: Container, keywords: Container) -> str:
    named = (f"{key}={_outline(child)}" for key, child in zip(keywords.keys, keywords.children))
    return f"({', '.join([*map(_outline, positional.children), *named])})"
