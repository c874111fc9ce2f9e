"""What the engine offers on one instruction set: its tile sizes, and its declarations, which `step.h` explains."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from pte.core.record import record
from pte.core.scalar_type import ScalarType
from pte.graph.refusal import Refusal
from pte.kernels import native
from pte.plan.targets import TILES, Tiles

# What the engine loads and stores as float32, and what a step that moves elements can convert between.
FLOAT_TYPES = (ScalarType.FLOAT32, ScalarType.FLOAT16, ScalarType.BFLOAT16)
_NUMBERS = ("int64_t", "float", "double", "bool")
# A pointer to anything else may point at elements of any type.
_POINTEES = {
    "float": ScalarType.FLOAT32,
    "double": ScalarType.FLOAT64,
    "int64_t": ScalarType.INT64,
    "int32_t": ScalarType.INT32,
    "int8_t": ScalarType.INT8,
    "uint8_t": ScalarType.UINT8,
    "bool": ScalarType.BOOL,
}


@record(frozen=True)
class Target:
    lanes: int
    panel: int
    dot_depth: int
    operand_offset: int
    rows: int
    low_memory: bool

    @classmethod
    def of(cls, tiles: Tiles, low_memory: bool) -> Target:
        numbers = tiles.lanes, tiles.panel, tiles.dot_depth, tiles.operand_offset, tiles.rows
        return cls(*numbers, low_memory or tiles == TILES["scalar"])

    @property
    def tiles(self) -> tuple[int, int, int, int, int]:
        return self.lanes, self.panel, self.dot_depth, self.operand_offset, self.rows

    @property
    def is_scalar(self) -> bool:
        return Tiles(*self.tiles) == TILES["scalar"]

    @property
    def is_plain_c(self) -> bool:
        return Tiles(*self.tiles) == TILES["generic"]

    @property
    def operand_type(self) -> ScalarType:
        """How activations enter an int8 product. Without a dot product of bytes, they are widened."""
        return ScalarType.INT16 if self.dot_depth < 4 else ScalarType.UINT8 if self.operand_offset else ScalarType.INT8


@record(frozen=True, eq=False)
class FieldType:
    """A C type that takes `size` words. What `detail` holds depends on its `kind`:

    pointer, const pointer  The type of the elements, if it says
    enum                    Each member's number
    struct                  Each `Field`, by name
    array                   The type of the items
    """

    kind: str
    size: int = 1
    detail: Any = None


@record(frozen=True, eq=False)
class Field:
    """`word` counts from the start of its struct. `aliases` names the fields that may share its buffer."""

    declaration: str
    word: int
    type: FieldType
    is_optional: bool
    aliases: list[str]


@record(frozen=True)
class StepLayout:
    opcode: int
    fields: Mapping[str, Field]
    size: int
    needs_scratch: bool


@cache
def step_names() -> list[str]:
    """By opcode."""
    return list(_declarations()["step"])


@cache
def enum_members(name: str) -> list[str]:
    """As C spells them, by their number."""
    return _declarations()["enum"][name].split(", ")


@cache
def step_layout(name: str) -> StepLayout:
    opcode, struct = step_names().index(name), _struct(_declarations()["step"][name])
    size, needs_scratch = native.engine().step_needs(opcode)
    assert size == struct.size, f"C and Python lay out {name} differently"
    return StepLayout(opcode, struct.detail, size, needs_scratch)


@cache
def limit(name: str) -> int:
    return int(_declarations()["limit"][name])


def type_name(scalar_type: ScalarType) -> str:
    """The value for a field of `element_type`."""
    if str(scalar_type) not in field_type("element_type").detail:
        raise Refusal(f"{scalar_type} is not supported")
    return str(scalar_type)


def conversion(source: ScalarType, target: ScalarType) -> dict[str, str] | None:
    """The value for a field of `conversion`."""
    if source is target:
        return None
    assert source in FLOAT_TYPES and target in FLOAT_TYPES, (source, target)
    return {"source": str(source), "target": str(target)}


@cache
def field_type(spelling: str) -> FieldType:
    """The type that C spells so, such as "const float *" or "int64_t [2][MAX_RANK]"."""
    base, is_array, rest = spelling.partition("[")
    if is_array:
        length, _, rest = rest.partition("]")
        item = field_type(base.strip() + rest)
        if item.kind not in ("int64_t", "struct", "array"):
            raise TypeError(f"the items of {spelling} are not whole words on every processor")
        return FieldType("array", item.size * (int(length) if length.isdigit() else limit(length)), item)
    if spelling.endswith("*"):
        *qualifiers, pointee = spelling[:-1].split()
        return FieldType("const pointer" if qualifiers else "pointer", 1, _POINTEES.get(pointee))
    if spelling in _NUMBERS:
        return FieldType(spelling)
    if spelling in _declarations()["enum"]:
        return FieldType(
            "enum", 1, {name.partition("_")[2]: number for number, name in enumerate(enum_members(spelling))}
        )
    if fields := _declarations()["struct"].get(spelling):
        return _struct(fields)
    raise TypeError(f"a field cannot be a {spelling}, or steps.h does not list that type")


def _struct(text: str) -> FieldType:
    fields, size = {}, 0
    for declaration in text.split(", "):
        rest, _, aliases = declaration.removeprefix("OPTIONAL ").partition(" MAY_ALIAS(")
        rest, bracket, lengths = rest.partition("[")
        name = rest.replace("*", " ").split()[-1]
        kind = field_type(rest.removesuffix(name).strip() + bracket + lengths)
        fields[name] = Field(declaration, size, kind, declaration.startswith("OPTIONAL "), aliases[:-1].split())
        size += kind.size
    return FieldType("struct", size, fields)


@cache
def _declarations() -> dict[str, dict[str, str]]:
    """Each text, by its kind and its name."""
    texts: dict[str, dict[str, str]] = {}
    for line in native.engine().declarations():
        kind, name, text = line.split(" ", 2)
        texts.setdefault(kind, {})[name[:-1]] = text
    return texts
