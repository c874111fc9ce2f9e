"""The steps that `explain` lists."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pte.plan.host_calls import DeviceCall
from pte.plan.plan import Plan

# What a step that does anything else gets for nothing.
_FREE = {"StaticTranspose", "StaticReshape", "et_view", "view", "permute", "alias", "squeeze", "unsqueeze", "expand"}
_TRIMMED = r".*::_?(?:native_)?|(?:_legit_no_training|_with_indices|_copy)?(?:\..*)?$"


@dataclass(frozen=True)
class Step:
    """One step of a method: the operators that it does, who runs it and, if it fell back, why.

    `multiply_adds` counts those of its products and convolutions, with dynamic sizes at their bounds.
    """

    operators: tuple[str, ...]
    backend: str
    reason: str | None = None
    multiply_adds: int = field(default=0, compare=False, repr=False)

    @property
    def title(self) -> str:
        """The operators in short, as in "convolution + relu"."""
        names = list(dict.fromkeys(re.sub(_TRIMMED, "", name) for name in self.operators))
        return " + ".join([name for name in names if name not in _FREE] or names)


def listed_steps(plan: Plan, outcomes: Mapping[int, tuple[bool, str]]) -> dict[int, Step]:
    """The plan's rows that run, by their numbers. A region that has a CPU alternative has rows for both ways.

    `outcomes` says of each region that has had its trial whether it is on the device, and why.
    """
    steps = {number: Step(*row) for number, row in enumerate(plan.rows)}
    for call in plan.host_calls:
        if isinstance(call, DeviceCall) and call.alternative:
            is_on_device, why = outcomes.get(call.region, (False, "the first call will try it"))
            why = f"{steps[call.row].backend}: {why}"
            kept, dropped = ([call.row], call.alternative.rows)[:: 1 if is_on_device else -1]
            for number in kept:
                steps[number] = replace(steps[number], reason="; ".join(filter(None, (why, steps[number].reason))))
            for number in dropped:
                del steps[number]
    return steps
