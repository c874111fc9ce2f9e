"""NNAPI as a delegate: which devices it uses, what they take, and running a region on them."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from pte.accel.delegation.device import Piece, runs_between
from pte.accel.nnapi.codes import DeviceType, ExecutePreference, FeatureLevel
from pte.accel.nnapi.compilation import Compilation
from pte.accel.nnapi.discovery import Device, devices, runtime_feature_level
from pte.accel.nnapi.emission import emit, lower
from pte.accel.nnapi.execution import Execution
from pte.accel.nnapi.library import NnapiError, current_library
from pte.accel.nnapi.model import Model
from pte.core.dtypes import Array
from pte.core.errors import NotSupported
from pte.graph.ir import Node, count_reads, read_outside

_REFERENCE = "nnapi-reference"
_ACCELERATORS = (DeviceType.GPU, DeviceType.ACCELERATOR, DeviceType.OTHER)


def open_device() -> "Devices":
    try:
        found = devices()
    except NnapiError as error:
        raise NotSupported(f"its devices cannot be listed: {error}") from None
    if not found:
        raise NotSupported("it has no devices")
    # A driver may be newer than the runtime, which rejects a whole model for one operation that it does not know.
    level = _runtime_level()
    found = [replace(device, feature_level=min(device.feature_level, level)) for device in found]
    accelerators = [device for device in found if device.type in _ACCELERATORS and device.name != _REFERENCE]
    members = [device for device in accelerators or found if device.feature_level >= FeatureLevel.LEVEL_3]
    if not members:
        raise NotSupported("its device is older than feature level 3, which came with Android 10")
    return Devices(members, bool(accelerators))


def _runtime_level() -> int:
    """Devices can be listed from level 3, but the level can be asked for only from level 5."""
    library = current_library()
    if library.has("_getRuntimeFeatureLevel"):
        return runtime_feature_level()
    return FeatureLevel.LEVEL_4 if library.has("Device_wait") else FeatureLevel.LEVEL_3


class Devices:
    """NNAPI shares a region among these. Since they are named, it never falls back on its own slow CPU code."""

    def __init__(self, members: Sequence[Device], is_accelerator: bool) -> None:
        self._members, self.is_accelerator = members, is_accelerator
        self._level = max(device.feature_level for device in members)

    @property
    def description(self) -> str:
        return ", ".join(
            f"{device.name!r} ({device.type.name.lower()}, feature level {device.feature_level})"
            for device in self._members
        )

    def refusals(self, piece: Piece) -> Mapping[Node, str]:
        """A refusal cuts a run, and the parts need other transposes and fusions, so each is asked about again."""
        refusals: dict[Node, str] = {}
        pending = [piece]
        while pending:
            run = pending.pop()
            if refused := self._refused(run):
                refusals |= refused
                pending += _parts(run, refused)
        return refusals

    def compile(self, piece: Piece) -> "Session":
        plan = lower(piece, self._level)
        if plan.refusals:
            raise NotSupported(next(iter(plan.refusals.values())))
        with Model() as model, ExitStack() as on_failure:
            emit(plan, model)
            compilation = on_failure.enter_context(Compilation(model, self._members))
            compilation.set_preference(ExecutePreference.PREFER_SUSTAINED_SPEED)
            compilation.finish()
            on_failure.pop_all()
        places: dict[object, int] = {value: index for index, value in enumerate(piece.inputs)}
        return Session(compilation, [places[tensor.source] for tensor in plan.inputs])

    def _refused(self, piece: Piece) -> dict[Node, str]:
        plan = lower(piece, self._level)
        if plan.refusals:
            return plan.refusals
        with Model() as model:
            emit(plan, model)
            supported = model.get_supported_operations(self._members)
        return {
            node: f"the device does not support this {operation.name}"
            for (operation, tensor), is_supported in zip(plan.operations, supported)
            if not is_supported
            for node in tensor.nodes
        }


class Session:
    """`feeds` says which of the piece's inputs each of the model's is."""

    def __init__(self, compilation: Compilation, feeds: Sequence[int]) -> None:
        self._compilation, self._feeds = compilation, feeds

    def run(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        # Even a reusable execution cannot be given other buffers.
        with Execution(self._compilation) as execution:
            for index, feed in enumerate(self._feeds):
                execution.set_input(index, inputs[feed])
            for index, output in enumerate(outputs):
                execution.set_output(index, output)
            execution.compute()

    def close(self) -> None:
        self._compilation.close()


def _parts(piece: Piece, refused: Mapping[Node, str]) -> list[Piece]:
    reads = count_reads(piece.nodes, piece.outputs)
    return [Piece.of(run, set(read_outside(run, reads))) for run in runs_between(piece.nodes, refused)]
