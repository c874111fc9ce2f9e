"""Running a region on its delegate, or on the CPU if the device does not earn it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pte.accel.delegation.device import Session
from pte.accel.delegation.offer import DeviceRegion
from pte.accel.delegation.trial import disagreement, race
from pte.core.dtypes import Array
from pte.core.errors import Error, Interrupted
from pte.graph.ir import Value
from pte.plan.host_calls import CpuAlternative, DeviceCall

if TYPE_CHECKING:
    from pte.runtime.instance import Instance


class DeviceCaller:
    """`outcome` says, once there has been a trial or a failure, whether the region is on the device, and why."""

    def __init__(self, call: DeviceCall, region: DeviceRegion) -> None:
        self.call, self._region = call, region
        self.outcome: tuple[bool, str] | None = None
        self._session: Session | None = None
        if call.alternative is None:
            try:
                self._compiled()
            except Error as error:
                raise error.within(region.backend) from error.__cause__

    def run(self, instance: Instance) -> int | None:
        """Gives the start of the CPU's steps if those are to run instead."""
        alternative = self.call.alternative
        if alternative and self.outcome is None:
            self.outcome = self._trial(instance, alternative)
        if self.outcome is None or self.outcome[0]:
            try:
                self._run_on_device(instance)
                return None
            except Error as error:
                if alternative is None or isinstance(error, Interrupted):
                    raise error.within(self._region.backend) from error.__cause__
                self.outcome = False, str(error)
        assert alternative is not None
        self.close()
        instance.registers[alternative.switch] = 0
        return alternative.start

    def close(self) -> None:
        if self._session:
            self._session.close()

    def _trial(self, instance: Instance, alternative: CpuAlternative) -> tuple[bool, str]:
        """The CPU goes first, so that a fault of the call's own is not taken for the device's."""
        on_cpu = partial(instance.run_between, alternative.start, alternative.end, observed=False)
        on_device = partial(self._run_on_device, instance)
        outputs = [instance.slots[number] for number in self.call.outputs]
        on_cpu()
        expected = [slot.copy() for slot in outputs]
        try:
            for slot in outputs:
                # Or a device that writes nothing would pass with the CPU's result.
                slot.array[...] = 0
            on_device()
            wrong = disagreement([slot.copy() for slot in outputs], expected, self._region.piece)
            return (False, wrong) if wrong else race(on_device, on_cpu)
        except Interrupted:
            raise
        except Error as error:
            return False, str(error)

    def _compiled(self) -> Session:
        if self._session is None:
            piece = self._region.piece
            self._session = self._region.device.compile(piece)
            for value in (value for node in piece.nodes for value in node.reads() if isinstance(value, Value)):
                if value.constant:
                    value.constant.release()
        return self._session

    def _run_on_device(self, instance: Instance) -> None:
        instance.limits.check()
        homes = [instance.slots[number].array for number in self.call.outputs]
        outputs = list(map(_row_major, homes))
        self._compiled().run([_row_major(instance.slots[number].array) for number in self.call.inputs], outputs)
        for home, output in zip(homes, outputs):
            if output is not home:
                home[...] = output


def _row_major(array: Array) -> Array:
    return np.require(array, requirements=["C", "A"])
