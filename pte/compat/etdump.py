"""Events as an ETDump file, which ExecuTorch's Inspector reads. It holds times, and no tensors."""

from collections.abc import Sequence

import flatbuffers

from pte.runtime.tracing import Event


def etdump_bytes(runs: Sequence[Sequence[Event]]) -> bytes:
    """Each run has the events of one call."""
    builder = flatbuffers.Builder()
    tables = []
    for run in filter(None, runs):
        spans = [(event.step.title, event.start_ns, event.start_ns + event.duration_ns) for event in run]
        events = [_event(builder, *span) for span in (*spans, ("Method::execute", spans[0][1], spans[-1][2]))]
        tables.append(_table(builder, {0: builder.CreateString("Execute"), 3: _vector(builder, events)}))
    builder.FinishSizePrefixed(_table(builder, {1: _vector(builder, tables)}), b"ED00")
    return bytes(builder.Output())


def _event(builder: flatbuffers.Builder, name: str, start_ns: int, end_ns: int) -> int:
    return _table(builder, {0: _table(builder, {0: builder.CreateString(name)}, {6: start_ns, 7: end_ns})})


def _table(builder: flatbuffers.Builder, references: dict[int, int], numbers: dict[int, int] | None = None) -> int:
    """Fields by their slots."""
    builder.StartObject(max([*references, *(numbers or ())]) + 1)
    for slot, number in (numbers or {}).items():
        builder.PrependUint64Slot(slot, number, 0)
    for slot, reference in references.items():
        builder.PrependUOffsetTRelativeSlot(slot, reference, 0)
    return int(builder.EndObject())


def _vector(builder: flatbuffers.Builder, tables: Sequence[int]) -> int:
    builder.StartVector(4, len(tables), 4)
    for table in reversed(tables):
        builder.PrependUOffsetTRelative(table)
    return int(builder.EndVector())
