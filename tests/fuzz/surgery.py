"""Changing a flatbuffer without writing it again: what does not fit in place goes into room left at its end."""

import struct

from tests.fuzz.anatomy import MPS_MAGIC, VULKAN_MAGIC, XNNPACK_MAGIC, Anatomy

_ROOM = 1024
# Room is handed out from its end, since offsets only lead forward. Its last bytes say how much is gone.
_MARK = struct.Struct("<4sI")
_EMPTY_ROOM = _MARK.pack(b"room", _MARK.size).rjust(_ROOM, b"\0")


class NoRoom(Exception):
    """The flatbuffer has no room, or none within a field's reach."""


def with_room(program):
    """A program that means the same, with room in its flatbuffer and in those of the payloads in its segments."""
    if program[4:8] != b"ET12":
        return program
    if program[8:12] != b"eh00":
        return _padded(program) + _EMPTY_ROOM
    (base,) = struct.unpack_from("<Q", program, 24)
    data = bytearray(program[:base] + _EMPTY_ROOM + program[base:])
    struct.pack_into("<QQ", data, 16, base + _ROOM, base + _ROOM)
    for row, start, size in Anatomy(bytes(data)).segments:
        if payload := _payload_with_room(data[start : start + size]):
            replace_segment(data, row, payload)
    return bytes(data)


def replace_segment(data, row, content):
    """The new one goes at the file's end."""
    length, _, base = struct.unpack_from("<IQQ", data, 12)
    data[:] = _padded(data)
    set_fields(data, row, {0: struct.pack("<Q", len(data) - base), 1: struct.pack("<Q", len(content))})
    data += content
    if length >= 32:
        struct.pack_into("<Q", data, 32, len(data) - base)


def set_fields(data, row, changes):
    """By slot: the bytes of a number, the place of something to refer to, or None to leave the field out."""
    offsets = list(row.offsets)
    for slot, content in changes.items():
        if content is None:
            offsets[slot] = 0
            continue
        offsets[slot] = offsets[slot] or add(data, row.end, bytes(8)) - row.at
        at = row.at + offsets[slot]
        stored = struct.pack("<I", (content - at) % 2**32) if isinstance(content, int) else content
        data[at : at + len(stored)] = stored
    if max(offsets, default=0) >= 2**16:
        raise NoRoom
    if tuple(offsets) != row.offsets:
        struct.pack_into("<i", data, row.at, row.at - add(data, row.end, _vtable(offsets)))


def add(data, end, content):
    """Returns the place."""
    mark, used = _MARK.unpack_from(data, end - _MARK.size)
    used += len(_padded(content, 4))
    if mark != b"room" or used > _ROOM:
        raise NoRoom
    _MARK.pack_into(data, end - _MARK.size, mark, used)
    data[end - used : end - used + len(content)] = content
    return end - used


def add_vector(data, end, elements, count):
    return add(data, end, struct.pack("<I", count) + elements + b"\0")


def add_table(data, end, fields):
    """`fields` has the bytes of a number, or None, for each slot."""
    vtable = add(data, end, _vtable([4 + 8 * slot if field else 0 for slot, field in enumerate(fields)]))
    at = add(data, end, bytes(4) + b"".join((field or b"").ljust(8, b"\0") for field in fields))
    struct.pack_into("<i", data, at, at - vtable)
    return at


def _vtable(offsets):
    return struct.pack(f"<{len(offsets) + 2}H", 2 * len(offsets) + 4, 4, *offsets)


def _payload_with_room(payload):
    if payload[4:8] == b"NPTG":
        return _padded(payload) + _EMPTY_ROOM
    if payload[:8] in (XNNPACK_MAGIC, VULKAN_MAGIC):
        start, size, constants = struct.unpack_from("<III", payload, 10)
        head = payload[:start] + _padded(payload[start : start + size]) + _EMPTY_ROOM
        struct.pack_into("<II", head, 14, len(head) - start, len(head))
    elif payload[:8] == MPS_MAGIC:
        (constants,) = struct.unpack_from("<Q", payload, 8)
        head = _padded(payload[:constants]) + _EMPTY_ROOM
        struct.pack_into("<Q", head, 8, len(head))
    else:
        return None
    return head + payload[constants:]


def _padded(data, multiple=16):
    return data + bytes(-len(data) % multiple)
