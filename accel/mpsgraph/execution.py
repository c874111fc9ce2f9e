"""A compiled graph, and the descriptors that order a run among other work on the device."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.arguments import Type, checked, instance, require
from pte.accel.mpsgraph.data import TensorData
from pte.accel.mpsgraph.enums import CommandBufferStatus, ExecutionStage
from pte.accel.mpsgraph.foundation import items, send_boxed, text
from pte.accel.mpsgraph.metal import CommandQueue, SharedEvent
from pte.accel.mpsgraph.objc import Object, pool, send
from pte.core.errors import InvalidState


class _Events(Object):
    """A run that is given one still returns only when it is done."""

    OWNER: ClassVar[str]

    def __init__(self) -> None:
        new, set_blocking, self._wait, self._signal = messages.EXECUTION[self.OWNER]
        with pool():
            descriptor = send(None, new)
            send(descriptor, set_blocking, True)
            self._hold(descriptor)

    def wait_for_shared_event(self, event: SharedEvent, value: int) -> None:
        self._ask(self._wait, instance(event, SharedEvent, "event"), checked(value, int, "value"))

    def signal_shared_event(self, event: SharedEvent, execution_stage: ExecutionStage, value: int) -> None:
        stage = checked(execution_stage, ExecutionStage, "execution_stage")
        self._ask(self._signal, instance(event, SharedEvent, "event"), stage, checked(value, int, "value"))


class ExecutionDescriptor(_Events):
    """For `Graph.run_with_command_queue`."""

    OWNER = "MPSGraphExecutionDescriptor"


class ExecutableExecutionDescriptor(_Events):
    """For `Executable.run`."""

    OWNER = "MPSGraphExecutableExecutionDescriptor"


class Executable(Object):
    """From `Graph.compile`. Inputs and results are in the order given to that, whatever order the framework chose."""

    def __init__(self, pointer: int, graph: Object, feeds: dict[int, Type], targets: dict[int, Type | None]) -> None:
        self._feed_order = [[*feeds].index(tensor) for tensor in items(send(pointer, messages.FEED_TENSORS))]
        self._target_order = [[*targets].index(tensor) for tensor in items(send(pointer, messages.TARGET_TENSORS))]
        self._feeds, self._targets = [*feeds.values()], [*targets.values()]
        # Nothing says that the framework's executable retains its graph.
        self._graph = graph.as_object()
        self._hold(pointer)

    @property
    def output_count(self) -> int:
        return len(self._targets)

    def run(
        self,
        command_queue: CommandQueue,
        inputs: Sequence[TensorData],
        descriptor: ExecutableExecutionDescriptor | None = None,
    ) -> list[TensorData]:
        queue, fed = instance(command_queue, CommandQueue, "command_queue"), self._fed(inputs)
        descriptor = checked(descriptor, ExecutableExecutionDescriptor | None, "descriptor")
        with pool():
            results = dict(
                zip(self._target_order, items(send_boxed(self, messages.EXECUTE, queue, fed, None, descriptor)))
            )
            if len(results) != self.output_count:
                raise InvalidState(f"the executable gave {len(results)} of its {self.output_count} results")
            return [TensorData.from_pointer(results[at]) for at in range(self.output_count)]

    def run_into(
        self, command_queue: CommandQueue, inputs: Sequence[TensorData], results: Sequence[TensorData]
    ) -> None:
        """Fills `results`. Unlike `run`, this learns whether the device failed, and then raises `InvalidState`."""
        queue, fed = instance(command_queue, CommandQueue, "command_queue"), self._fed(inputs)
        filled = _ordered(results, self._targets, self._target_order, "result")
        with pool():
            commands = send(None, messages.COMMANDS, queue)
            with Object.from_pointer(send(commands, messages.COMMANDS_ROOT)) as first:
                # The framework may commit a part of the work, and go on in another buffer.
                send_boxed(self, messages.ENCODE, commands, fed, filled, None)
                with Object.from_pointer(send(commands, messages.COMMANDS_ROOT)) as last:
                    send(commands, messages.COMMIT)
                    _await(last)
                    _await(first)

    def close(self) -> None:
        super().close()
        self._graph.close()

    def _fed(self, inputs: Sequence[TensorData]) -> tuple[TensorData, ...]:
        instance(self, Executable, "the executable")
        return _ordered(inputs, self._feeds, self._feed_order, "input")


def _ordered(given: Any, types: Sequence[Type | None], order: list[int], name: str) -> tuple[TensorData, ...]:
    given = checked(given, tuple[TensorData, ...], f"{name}s")
    require(len(given) == len(types), f"there must be {len(types)} {name}s, got {len(given)}")
    for at, (data, type) in enumerate(zip(given, types)):
        require(type, f"the shape of {name} {at} is known only once it is computed; use run")
        fits = type and (data.shape, data.data_type) == (type.shape, type.data_type)
        require(fits, f"{name} {at} must be {type}, got {data._type}")
    return tuple(given[at] for at in order)


def _await(commands: Object) -> None:
    send(commands, messages.WAIT)
    if send(commands, messages.STATUS) != CommandBufferStatus.COMPLETED:
        error = send(commands, messages.FAILURE)
        raise InvalidState(
            f"the device failed: {text(send(error, messages.ERROR_TEXT)) if error else 'it gave no reason'}"
        )
