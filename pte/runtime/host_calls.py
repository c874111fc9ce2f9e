"""Doing the steps for which the engine returns to Python."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pte.core.errors import InvalidArgument
from pte.kernels.operator import Operator
from pte.kernels.table import operator_named
from pte.plan.host_calls import DeviceCall, HostCall, KernelCall, StepEnd, StepStart
from pte.runtime.kernel_call import call_kernel

if TYPE_CHECKING:
    from pte.runtime.device_call import DeviceCaller
    from pte.runtime.instance import Instance, PlannedMethod
    from pte.runtime.observation import Observer
    from pte.runtime.steps import Step


class HostCalls:
    """Those of one instance. Nothing here refers to the instance, which would keep it until the next collection."""

    def __init__(self, method: PlannedMethod, observer: Observer | None) -> None:
        self._plan = method.plan
        self._devices: list[DeviceCaller] = []
        self._listed: tuple[dict[int, tuple[bool, str]], dict[int, Step]] | None = None
        if observer:
            from pte.runtime.probe import Probe

            self._probe = Probe(observer)
        try:
            self._performers = [self._performer(call, method) for call in method.plan.host_calls]
        except BaseException:
            self.close()
            raise

    def perform(self, number: int, instance: Instance, observed: bool) -> int | None:
        """Gives the word at which to go on, if that is not the next."""
        if performer := self._performers[number]:
            instance.limits.check()
            return performer(instance)
        call = self._plan.host_calls[number]
        if observed and isinstance(call, StepEnd):
            self._probe.end(call, instance, self.steps)
        elif observed:
            self._probe.start()
        return None

    @property
    def steps(self) -> dict[int, Step]:
        """The rows that run now."""
        from pte.runtime.steps import listed_steps

        outcomes = {device.call.region: device.outcome for device in self._devices if device.outcome}
        if self._listed is None or self._listed[0] != outcomes:
            self._listed = outcomes, listed_steps(self._plan, outcomes)
        return self._listed[1]

    def close(self) -> None:
        for device in self._devices:
            device.close()

    def _performer(self, call: HostCall, method: PlannedMethod) -> Callable[[Instance], int | None] | None:
        if isinstance(call, StepStart | StepEnd):
            return None
        if isinstance(call, DeviceCall):
            from pte.runtime.device_call import DeviceCaller

            self._devices.append(DeviceCaller(call, method.regions[call.region]))
            return self._devices[-1].run
        operator = method.custom[call.operator] if call.is_custom else operator_named(call.operator)
        return partial(_call, call, operator.with_writes(call.writes))


def _call(call: KernelCall, operator: Operator, instance: Instance) -> None:
    # Anything but None stands for an out that is a number.
    outs = [instance.slots[out.index] if out and out.kind == "tensor" else out for out in call.outs]
    with np.errstate(all="ignore"):
        results = call_kernel(operator, instance.resolved(call.arguments), outs, call.many, instance.limits)
    for out, result in zip(call.outs, results):
        if out and out.kind == "scalar":
            instance.scalars[out.index] = result
        elif out and out.kind == "register":
            instance.registers[out.index] = int(result)
    for number in call.resized:
        _require_pinned_sizes(operator, instance, number)
        instance.publish_sizes(number)


def _require_pinned_sizes(operator: Operator, instance: Instance, number: int) -> None:
    shape, tensor = instance.slots[number].shape, instance.plan.tensors[number]
    free = dict(tensor.symbols)
    if any(size != bound and axis not in free for axis, (size, bound) in enumerate(zip(shape, tensor.bound))):
        wanted = ", ".join(f"<={bound}" if axis in free else f"{bound}" for axis, bound in enumerate(tensor.bound))
        raise InvalidArgument(f"{operator.name}: a result has shape {list(shape)}, where what follows needs [{wanted}]")
