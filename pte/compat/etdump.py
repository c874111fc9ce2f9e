"""Events as an ETDump file, which ExecuTorch's Inspector reads. It holds times, and no tensors."""

import threading
from collections.abc import Sequence

import flatbuffers

import pte


class RunTracer(pte.EventTracer):
    """Keeps the events of each call apart."""

    def __init__(self) -> None:
        super().__init__()
        self._runs: list[list[pte.Event]] = []
        self._thread = threading.local()

    def start_run(self) -> None:
        """Before a call, on the thread that makes it."""
        self._thread.run = []
        self._runs.append(self._thread.run)

    def record(self, event: pte.Event) -> None:
        self._thread.run.append(event)

    def etdump_bytes(self) -> bytes:
        builder = flatbuffers.Builder()
        tables = [_run(builder, run) for run in self._runs if run]
        builder.FinishSizePrefixed(_table(builder, {1: _vector(builder, tables)}), b"ED00")
        return bytes(builder.Output())


def _run(builder: flatbuffers.Builder, run: Sequence[pte.Event]) -> int:
    spans = [(event.step.title, event.start_ns, event.start_ns + event.duration_ns) for event in run]
    events = [_event(builder, *span) for span in (*spans, ("Method::execute", spans[0][1], spans[-1][2]))]
    return _table(builder, {0: builder.CreateString("Execute"), 3: _vector(builder, events)})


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
