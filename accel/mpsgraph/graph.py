"""A graph: the operations of the table, and the ways to run or compile what they build."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pte.accel.mpsgraph import messages
from pte.accel.mpsgraph.arguments import Type, checked, instance, require, type_of
from pte.accel.mpsgraph.building import settled
from pte.accel.mpsgraph.data import ShapedType, TensorData
from pte.accel.mpsgraph.descriptors import CompilationDescriptor
from pte.accel.mpsgraph.enums import DataType, data_type_of
from pte.accel.mpsgraph.execution import Executable, ExecutionDescriptor
from pte.accel.mpsgraph.foundation import send_boxed
from pte.accel.mpsgraph.metal import CommandQueue, MetalDevice
from pte.accel.mpsgraph.objc import Message, pool, send
from pte.accel.mpsgraph.operations import Operations
from pte.accel.mpsgraph.tensors import Operation, Tensor
from pte.core.dtypes import Array
from pte.core.errors import InvalidState


class Feed(NamedTuple):
    tensor: Tensor
    data: TensorData


class FeedDescription(NamedTuple):
    tensor: Tensor
    shape: Sequence[int]
    data_type: DataType


class Graph(Operations):
    def constant(self, array: Array) -> Tensor:
        array = np.asarray(array)
        return self.constant_bytes(array, array.shape, data_type_of(array.dtype))

    def variable(self, array: Array, name: str | None = None) -> Tensor:
        array = np.asarray(array)
        return self.variable_bytes(array, array.shape, data_type_of(array.dtype), name)

    def run(
        self, feeds: Sequence[Feed], targets: Sequence[Tensor], operations: Sequence[Operation] = ()
    ) -> list[TensorData]:
        """On the default device. `operations` are run for their effects."""
        return self._run(messages.RUN, (), feeds, targets, operations, ())

    def run_with_command_queue(
        self,
        command_queue: CommandQueue,
        feeds: Sequence[Feed],
        targets: Sequence[Tensor],
        operations: Sequence[Operation] = (),
        descriptor: ExecutionDescriptor | None = None,
    ) -> list[TensorData]:
        queue = instance(command_queue, CommandQueue, "command_queue")
        last = () if descriptor is None else (instance(descriptor, ExecutionDescriptor, "descriptor"),)
        return self._run(
            messages.RUN_DESCRIBED if last else messages.RUN_ON_QUEUE, (queue,), feeds, targets, operations, last
        )

    def compile(
        self,
        device: MetalDevice,
        feeds: Sequence[FeedDescription],
        targets: Sequence[Tensor],
        operations: Sequence[Operation] = (),
        descriptor: CompilationDescriptor | None = None,
    ) -> Executable:
        instance(device, MetalDevice, "device")
        descriptor = checked(descriptor, CompilationDescriptor | None, "descriptor")
        fed = [
            (feed.tensor, type_of(feed.shape, feed.data_type))
            for feed in checked(feeds, tuple[FeedDescription, ...], "feeds")
        ]
        types = self._settled(fed, targets, operations)
        with pool():
            shaped = {tensor: ShapedType(type.shape, type.data_type) for tensor, type in fed}
            try:
                holder = send(None, messages.GRAPH_DEVICE, device)
                pointer = send_boxed(
                    self, messages.COMPILE, holder, shaped, tuple(targets), tuple(operations) or None, descriptor
                )
            finally:
                for shaped_type in shaped.values():
                    shaped_type.close()
            if not pointer:
                raise InvalidState("MPSGraph could not compile the graph")
            results = {tensor.pointer: type for tensor, type in zip(targets, types)}
            return Executable(pointer, self, {tensor.pointer: type for tensor, type in fed}, results)

    def _run(
        self, message: Message, first: tuple[Any, ...], feeds: Any, targets: Any, operations: Any, last: tuple[Any, ...]
    ) -> list[TensorData]:
        feeds = checked(feeds, tuple[Feed, ...], "feeds")
        self._settled(
            [(tensor, instance(data, TensorData, "a feed's data")._type) for tensor, data in feeds], targets, operations
        )
        with pool():
            results = send_boxed(self, message, *first, dict(feeds), tuple(targets), tuple(operations) or None, *last)
            return [TensorData.from_pointer(send(results, messages.DICTIONARY_ITEM, target)) for target in targets]

    def _settled(self, fed: list[tuple[Tensor, Type]], targets: Any, operations: Any) -> list[Type | None]:
        """The targets' types, once all that is asked for has been checked."""
        instance(self, Graph, "the graph")
        feeds = {self._own(instance(tensor, Tensor, "a feed's tensor")): type for tensor, type in fed}
        targets = checked(targets, tuple[Tensor, ...], "targets")
        wanted = (*targets, *checked(operations, tuple[Operation, ...], "operations"))
        origins = [*map(self._own, wanted)][: len(targets)]
        require(wanted, "there must be a target or an operation")
        require(len(feeds) == len(fed) and len(set(origins)) == len(origins), "a feed or a target is listed twice")
        types = settled(feeds, wanted)
        return [types[origin] for origin in origins]
