"""Makes programs, data files and bundles for tests, without PyTorch.

    b = MethodBuilder("forward")
    x = b.input("float32", (2, 3))
    w = b.constant(np.ones((2, 3), np.float32))
    y = b.call("aten::add.out", x, w, 1, out=b.tensor("float32", (2, 3)))
    b.output(y)
    data = program_bytes(b)

Nothing is checked, so a test can also write a faulty program: see `MethodBuilder.values` and `program_tree`.
"""

import math
import struct
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from pte.core.dtypes import scalar_type_of
from pte.core.scalar_type import ScalarType
from tests.flatbuffer_writer import Fields, blob, boolean, f64, i8, i32, i64, u8, u32, u64, vector, write

_ALIGNMENT = 16
_SEGMENT_ALIGNMENT = 128
_LISTS = {"int": (7, "q"), "double": (8, "d"), "bool": (9, "?"), "tensor": (10, "i"), "optional tensor": (11, "i")}
_KERNEL, _DELEGATE, _MOVE, _JUMP, _FREE = range(1, 6)


class Slot(int):
    """The index of a value, as opposed to an integer argument."""


@dataclass
class TensorValue:
    scalar_type: int
    sizes: tuple
    dim_order: tuple
    dynamism: int = 0
    arena: int | None = None
    offset: int = 0
    data: bytes | None = None
    name: str = ""
    external: bool = False
    storage_offset: int = 0


@dataclass
class ListValue:
    kind: str
    items: list


class MethodBuilder:
    """One method. Wherever a slot is taken, a scalar, None, a string, a list or an array becomes a new one."""

    def __init__(self, name="forward", *, input_spec="", output_spec=""):
        self.name, self.input_spec, self.output_spec = name, input_spec, output_spec
        self.values, self.inputs, self.outputs, self.instructions = [], [], [], []
        self.operators, self.delegates = [], []
        self.arena_sizes = Counter()

    def tensor(self, dtype, sizes, *, dynamic=False, dim_order=None, planned=True, arena=0, offset=None, name=""):
        """A tensor. If planned it gets bytes of its own, unless `offset` places it."""
        scalar_type = _scalar_type(dtype)
        tensor = TensorValue(scalar_type, tuple(sizes), _dim_order(dim_order, len(sizes)), int(dynamic), name=name)
        if planned:
            tensor.arena, tensor.offset = arena, self.arena_sizes[arena] if offset is None else offset
            end = _aligned(tensor.offset + math.prod(sizes) * scalar_type.itemsize, _ALIGNMENT)
            self.arena_sizes[arena] = max(self.arena_sizes[arena], end)
        return self._add(tensor)

    def input(self, dtype, sizes, **options):
        """The next input, with the options of `tensor`."""
        self.inputs.append(self.tensor(dtype, sizes, **options))
        return self.inputs[-1]

    def scalar_input(self, traced):
        """The next input: a bool, int, float, string or None."""
        self.inputs.append(self._add(traced))
        return self.inputs[-1]

    def constant(self, array, *, dtype=None, planned=False, **options):
        """A weight. `dtype` names the type of raw elements, such as bfloat16 held in uint16."""
        array = np.asarray(array)
        slot = self.tensor(array.dtype if dtype is None else dtype, array.shape, planned=planned, **options)
        self.values[slot].data = array.transpose(self.values[slot].dim_order).tobytes()
        return slot

    def state(self, array, *, saved=True, **options):
        """A mutable buffer that starts as `array`, or with `saved=False` only has its type and shape."""
        slot = self.constant(array, planned=True, **options)
        if not saved:
            self.values[slot].data = None
        return slot

    def external(self, name, dtype, sizes, *, planned=False, **options):
        """A weight, or if planned a mutable buffer, whose bytes are in a data file: see `data_bytes`."""
        slot = self.tensor(dtype, sizes, planned=planned, name=name, **options)
        self.values[slot].external = True
        return slot

    def view(self, tensor, sizes):
        """A static view: the same bytes under other sizes, with no instruction."""
        return self._add(replace(self.values[tensor], sizes=tuple(sizes), dim_order=tuple(range(len(sizes))), name=""))

    def scalar(self, value=0):
        """A slot for the result of a primitive operator."""
        return self._add(value)

    def value(self, value):
        """The slot for any argument."""
        if isinstance(value, Slot):
            return value
        if isinstance(value, np.ndarray):
            return self.constant(value)
        if isinstance(value, list | tuple):
            return self.list(self._list_kind(value), value)
        return self._add(value.item() if isinstance(value, np.generic) else value)

    def list(self, kind, items):
        """A list of the kind "int", "double", "bool", "tensor" or "optional tensor", where a guess will not do."""
        if kind not in ("double", "bool"):
            items = [-1 if item is None else self.value(item) for item in items]
        return self._add(ListValue(kind, [*items]))

    def call(self, operator, *args, out=None):
        """Call an operator, add its return slot as the exporter does, and return `out`.

        `out` is a slot, a tuple (several outs) or a list (one out that is a list). An in-place operator, such as
        "aten::copy_", needs none and returns its first argument.
        """
        slots = [self.value(arg) for arg in args]
        if isinstance(out, tuple):
            slots += [*out, self.list("tensor", out)]
        elif isinstance(out, list):
            slots += [self.list("tensor", out), self.list("tensor", out)]
        elif out is not None:
            primitive = operator.startswith("executorch_prim::") or not isinstance(self.values[out], TensorValue)
            slots += [out] if primitive else [out, out]
        elif operator.partition(".")[0].endswith("_"):
            out = slots[0]
            slots.append(out)
        if operator not in self.operators:
            self.operators.append(operator)
        self.instructions.append([_KERNEL, self.operators.index(operator), slots])
        return out

    def delegate(self, backend, payload, *args, out=None, compile_specs=None, inline=False):
        """Call a delegate with the inputs and then `out`, a slot or a tuple of them, which is returned."""
        outs = () if out is None else (out,) if isinstance(out, Slot) else out
        self.instructions.append([_DELEGATE, len(self.delegates), [*map(self.value, args), *outs]])
        self.delegates.append((backend, bytes(payload), compile_specs or {}, inline))
        return out

    def move(self, source, target):
        self.instructions.append([_MOVE, self.value(source), target])
        return target

    def free(self, tensor):
        self.instructions.append([_FREE, tensor])

    @property
    def here(self):
        """The index of the next instruction, for a later jump back."""
        return len(self.instructions)

    def jump_false(self, condition, destination=None):
        """Jump unless the condition holds. For a jump forward, give no destination and `land` the result later."""
        self.instructions.append([_JUMP, self.value(condition), destination])
        return self.here - 1

    def jump(self, destination=None):
        return self.jump_false(False, destination)

    def land(self, jump):
        """Make an earlier jump go to the next instruction."""
        self.instructions[jump][2] = self.here

    def output(self, *values):
        self.outputs += map(self.value, values)

    def _add(self, value):
        self.values.append(value)
        return Slot(len(self.values) - 1)

    def _list_kind(self, items):
        kinds = {type(self.values[item] if isinstance(item, Slot) else item) for item in items}
        if type(None) in kinds:
            return "optional tensor"
        if kinds & {TensorValue, np.ndarray}:
            return "tensor"
        return "double" if float in kinds else "bool" if kinds == {bool} else "int"


def program_bytes(*methods, header_length=32, **options):
    """A `.pte` file, with the options of `program_tree`. Before ExecuTorch 1.0 the header's length was 24."""
    return assemble(*program_tree(*methods, **options), header_length=header_length)


def program_tree(*methods, named_data=None, inline_constants=False):
    """A program's root table and the bytes of its segments, for a test to alter and then `assemble`."""
    pool = _Pool()
    plans = [_method_table(method, pool) for method in methods]
    constants = None if inline_constants else pool.subsegments(pool.constants, _ALIGNMENT)
    states = [pool.subsegments(pool.states, 1)] if len(pool.states) > 1 else None
    named = [Fields(key, u32(_append(pool.segments, _raw(data)))) for key, data in (named_data or {}).items()]
    inline = [Fields(blob(data)) for data in pool.constants] if inline_constants else None
    payloads = [Fields(blob(data)) for data in pool.payloads]
    segments, body = _segment_tables(pool.segments)
    return Fields(u32(0), plans, inline, payloads, segments, constants, states, named or None), body


def assemble(root, body, *, header_length=32):
    """Like the exporter, this leaves the extended header out if no segment holds a byte."""
    flat = write(root, b"ET12")
    if not body:
        return flat.ljust(64, b"\0")
    room = _aligned(header_length, _ALIGNMENT)
    base = _aligned(len(flat) + room, _SEGMENT_ALIGNMENT)
    header = struct.pack("<4sIQQQ", b"eh00", header_length, len(flat) + room, base, len(body))[:header_length]
    return _with_header(flat, header.ljust(room, b"\0")).ljust(base, b"\0") + body


def data_bytes(entries, dim_orders=None):
    """A `.ptd` file. An array is stored with its layout, in `dim_orders[key]` if given, and bytes without one."""
    rows, blobs = [], []
    for key, entry in entries.items():
        layout = None
        if isinstance(entry, np.ndarray):
            order = _dim_order((dim_orders or {}).get(key), entry.ndim)
            layout = Fields(i8(_scalar_type(entry.dtype)), vector("i", entry.shape), vector("B", order))
            entry = entry.transpose(order)
        rows.append(Fields(key, u32(_append(blobs, _raw(entry))), layout))
    segments, body = _segment_tables(blobs)
    flat = write(Fields(u32(0), segments, rows), b"FT01")
    base = _aligned(len(flat) + 48, _SEGMENT_ALIGNMENT)
    header = struct.pack("<4sIQQQQ8x", b"FH01", 40, 48, len(flat), base, len(body))
    return _with_header(flat, header).ljust(base, b"\0") + body


def bundle_bytes(program, suites):
    """A `.bpte` file. `suites` maps a method's name to a list of (inputs, expected outputs)."""

    def value(item):
        if isinstance(item, np.ndarray):
            sizes, order = vector("i", item.shape), vector("B", range(item.ndim))
            return Fields(u8(1), Fields(i8(_scalar_type(item.dtype)), sizes, blob(item.tobytes()), order))
        return _literal(item)  # Numbered as in a program.

    tables = [
        Fields(method, [Fields([*map(value, inputs)], [*map(value, outputs)]) for inputs, outputs in cases])
        for method, cases in suites.items()
    ]
    return write(Fields(u32(2), tables, blob(program, 32)), b"BP08")


class _Pool:
    """The data of all methods. Entry 0 of the constants and of the first values is a placeholder."""

    def __init__(self):
        self.constants, self.states, self.payloads, self.segments = [b""], [b""], [], []

    def data_index(self, tensor):
        if tensor.data is None:
            return 0
        entries = self.constants if tensor.arena is None else self.states
        return entries.index(tensor.data, 1) if tensor.data in entries[1:] else _append(entries, tensor.data)

    def subsegments(self, entries, alignment):
        offsets, joined = _join(entries, alignment)
        return Fields(u32(_append(self.segments, joined)), vector("Q", offsets))


def _method_table(method, pool):
    delegates = []
    for backend, payload, specs, inline in method.delegates:
        reference = Fields(i8(0 if inline else 1), u32(_append(pool.payloads if inline else pool.segments, payload)))
        delegates.append(Fields(backend, reference, [Fields(key, blob(value)) for key, value in specs.items()]))
    instructions = [
        Fields(u8(kind), Fields(*(vector("i", field) if isinstance(field, list) else i32(field) for field in fields)))
        for kind, *fields in method.instructions
    ]
    return Fields(
        method.name,
        Fields(method.input_spec, method.output_spec),
        [_value_table(value, pool) for value in method.values],
        vector("i", method.inputs),
        vector("i", method.outputs),
        [Fields(vector("i", ()), vector("i", ()), instructions)],
        [Fields(*operator.split(".", 1)) for operator in method.operators],
        delegates,
        vector("q", [0, *(method.arena_sizes[arena] for arena in range(max(method.arena_sizes, default=-1) + 1))]),
    )


def _value_table(value, pool):
    if isinstance(value, ListValue):
        number, code = _LISTS[value.kind]
        return Fields(u8(number), Fields(vector(code, value.items)))
    if not isinstance(value, TensorValue):
        return _literal(value)
    high, low = divmod(value.offset, 1 << 32)
    tensor = Fields(
        i8(value.scalar_type),
        i32(value.storage_offset),
        vector("i", value.sizes),
        vector("B", value.dim_order),
        None,
        u32(pool.data_index(value)),
        None if value.arena is None else Fields(u32(value.arena + 1), u32(low), u32(high)),
        None,
        i8(value.dynamism),
        Fields(None, value.name, i8(int(value.external))) if value.name or value.external else None,
    )
    return Fields(u8(5), tensor)


def _literal(value):
    if value is None:
        return Fields(u8(1), Fields())
    if isinstance(value, bool):
        return Fields(u8(3), Fields(boolean(value)))
    if isinstance(value, int):
        return Fields(u8(2), Fields(i64(value)))
    return Fields(u8(4), Fields(f64(value))) if isinstance(value, float) else Fields(u8(6), Fields(value))


def _segment_tables(blobs):
    offsets, body = _join(blobs, _SEGMENT_ALIGNMENT)
    return [Fields(u64(offset), u64(len(data))) for offset, data in zip(offsets, blobs)], body


def _join(blobs, alignment):
    offsets, joined = [], bytearray()
    for data in blobs:
        joined += bytes(-len(joined) % alignment)
        offsets.append(len(joined))
        joined += data
    return offsets, bytes(joined)


def _with_header(flat, header):
    """The header goes inside the flatbuffer, after the identifier, and the root offset skips it."""
    (root,) = struct.unpack_from("<I", flat)
    return struct.pack("<I", root + len(header)) + flat[4:8] + header + flat[8:]


def _scalar_type(dtype):
    if isinstance(dtype, ScalarType):
        return dtype
    return ScalarType[dtype.upper()] if isinstance(dtype, str) else scalar_type_of(np.dtype(dtype))


def _dim_order(dim_order, rank):
    return tuple(range(rank) if dim_order is None else dim_order)


def _raw(data):
    return data.tobytes() if isinstance(data, np.ndarray) else bytes(data)


def _append(items, item):
    items.append(item)
    return len(items) - 1


def _aligned(size, alignment):
    return size + -size % alignment
