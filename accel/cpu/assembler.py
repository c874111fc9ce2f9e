"""The engine's own steps, from their fields by name."""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from pte.accel.cpu.target import Field, FieldType, StepLayout, Target, limit, step_layout
from pte.accel.cpu.view import View
from pte.core.layout import round_up
from pte.core.record import replace
from pte.graph.assembly import Assembler, UnlinkedStep, int64
from pte.graph.buffers import Assignment, Buffer
from pte.graph.ir import Node, Value
from pte.kernels import native
from pte.kernels.symbolic import Dim, Expr
from pte.plan.plan import Failure


class EngineAssembler(Assembler):
    def __init__(self, assignment: Assignment, target: Target) -> None:
        super().__init__(assignment, [])
        self._tiles = target.tiles

    def emit(self, name: str, fields: Mapping[str, Any], failure: Failure | None = None) -> None:
        """Raises TypeError unless each value suits its field.

        An `int64_t` takes a `Dim`, a pointer a view of its type, an enum a member's name, and a struct a dictionary or
        an object with its fields. An array takes a sequence, which may be short, and an OPTIONAL field None.
        """
        layout = step_layout(name)
        encoding = _Encoding(name, layout, fields)
        words, addresses, additions = encoding.words, encoding.addresses, []
        for word, dim in encoding.varying:
            register, words[word] = self.operand(dim)
            additions.append((word, register))
        scratch = 0
        if layout.needs_scratch:
            bounds = [*((word, dim.upper) for word, dim in encoding.varying), *((word, 1) for word, _ in addresses)]
            scratch, shared = native.engine().scratch_sizes(layout.opcode, words, bounds, *self._tiles)
            if shared or "workspace" in layout.fields:
                addresses.append((layout.fields["workspace"].word, Buffer(shared)))
        scratch = round_up(scratch, limit("CACHE_LINE"))
        self.steps.append(UnlinkedStep(layout.opcode, words, additions, addresses, failure, scratch))

    def attribute(self, nodes: tuple[Node, ...], results: Sequence[tuple[Value, View]] = ()) -> None:
        """Say that the last step does these nodes, and completes these values."""
        self.steps[-1].nodes += nodes
        self.steps[-1].results = (*self.steps[-1].results, *results)

    def rename(self, buffers: Mapping[Buffer, Buffer]) -> None:
        """Have every step use the second buffer of each pair in place of the first."""
        for step in self.steps:
            step.addresses = [(field, buffers.get(buffer, buffer)) for field, buffer in step.addresses]
            step.results = [
                (value, replace(view, buffer=buffers[view.buffer]) if view.buffer in buffers else view)  # type: ignore[type-var]
                for value, view in step.results
            ]


class _Encoding:
    """A step's words, but for those that are `varying`, and with each address an offset into its buffer."""

    def __init__(self, name: str, layout: StepLayout, values: Mapping[str, Any]) -> None:
        self.words = [0] * layout.size
        self.varying: list[tuple[int, Expr]] = []
        self.addresses: list[tuple[int, Buffer]] = []
        self._name, self._written = name, list[tuple[int, Buffer]]()
        self._put_struct(0, layout.fields, values)
        int64(min(self.words)), int64(max(self.words))
        for word, buffer in self._written:
            self._require_writable(layout.fields, word, buffer)

    def _put_struct(self, start: int, fields: Mapping[str, Field], values: Any) -> None:
        if not isinstance(values, dict):
            values = {name: getattr(values, name, None) for name in fields}
        elif unknown := values.keys() - fields.keys():
            raise TypeError(f"{self._name} has no field {', '.join(sorted(unknown))}")
        for name, field in fields.items():
            value = values.get(name)
            if type(value) is int and field.type.kind == "int64_t":
                self.words[start + field.word] = value
            elif value is None and (field.is_optional or name == "workspace"):
                continue
            elif value is None or not self._put(start + field.word, field.type, value):
                raise TypeError(f"{self._name}: `{field.declaration}` cannot be {value!r}")

    def _put(self, word: int, wanted: FieldType, value: Any) -> bool:
        """False if the value is of another kind."""
        kind, detail = wanted.kind, wanted.detail
        if kind == "int64_t" and isinstance(value, (int, Expr)):
            self._put_dim(word, value)
        elif isinstance(value, View) and kind in ("pointer", "const pointer") and detail in (None, value.scalar_type):
            self._put_dim(word, value.offset * value.scalar_type.itemsize)
            self.addresses.append((word, value.buffer))
            if kind == "pointer":
                self._written.append((word, value.buffer))
        elif kind == "array" and isinstance(value, (tuple, list)) and len(value) * detail.size <= wanted.size:
            if detail.kind != "int64_t" or set(map(type, value)) != {int}:
                return all(self._put(word + index * detail.size, detail, item) for index, item in enumerate(value))
            self.words[word : word + len(value)] = value
        elif kind == "struct":
            self._put_struct(word, detail, value)
        elif kind == "enum" and isinstance(value, str) and value in detail:
            self.words[word] = detail[value]
        elif kind == "bool" and isinstance(value, bool):
            self.words[word] = int(value)
        elif kind in ("float", "double") and isinstance(value, (int, float)):
            self.words[word] = _bits_of(value, kind)
        else:
            return False
        return True

    def _put_dim(self, word: int, dim: Dim) -> None:
        if isinstance(dim, Expr):
            self.varying.append((word, dim))
        else:
            self.words[word] = int(dim)

    def _require_writable(self, fields: Mapping[str, Field], word: int, buffer: Buffer) -> None:
        def name_at(word: int) -> str:
            return [name for name, field in fields.items() if field.word <= word][-1]

        if buffer.constant is not None:
            raise TypeError(f"{self._name}: `{name_at(word)}` is written, and cannot be a constant")
        for other, used in self.addresses:
            if used is buffer and other != word and name_at(other) not in fields[name_at(word)].aliases:
                raise TypeError(f"{self._name}: `{name_at(word)}` may not alias `{name_at(other)}`")


def _bits_of(number: float, kind: str) -> int:
    try:
        packed = struct.pack("<f" if kind == "float" else "<d", number)
    except OverflowError:
        return _bits_of(math.inf if number > 0 else -math.inf, kind)
    return int.from_bytes(packed, "little", signed=True)
