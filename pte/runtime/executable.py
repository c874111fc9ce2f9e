"""What the two ways of running a method have in common: the file's instructions, or a compiled graph."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from pte.core.dtypes import Array
from pte.core.record import record
from pte.core.watch import Watch
from pte.graph.constant import Constant
from pte.graph.symbolic import Shape
from pte.runtime.cell import Cell
from pte.runtime.weights import WeightStore

if TYPE_CHECKING:
    from pte.runtime.observation import Observer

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


@record(frozen=True)
class Memory:
    """The bytes that a method was given, and the watch over what it takes besides."""

    arenas: Sequence[memoryview]
    method: memoryview
    temp: memoryview
    weights: WeightStore
    watch: Watch


class Executable(Protocol):
    """A method that has its memory. `inputs` has a cell for each tensor input, `state` one for each state."""

    inputs: list[Any]
    state: list[Cell]

    def set_input(self, index: int, stored: Array) -> None:
        """The array has the input's storage dtype, and a shape that the input allows."""

    def run(self) -> Sequence[Any]:
        """The outputs: a cell for each tensor."""

    def close(self) -> None:
        """Let go of all memory, threads and devices at once. Nothing may be called afterwards."""


class Prepared(Protocol):
    """A method that is sized, and has touched no memory yet."""

    method_bytes: int
    temp_bytes: int

    @property
    def weights(self) -> Sequence[Constant]: ...

    @property
    def steps(self) -> Sequence[Step]:
        """These change if a region leaves a device that has failed."""

    def input_shape(self, index: int) -> Shape | None:
        """The sizes that a tensor input may have, where more is known than the file says."""

    def bind(self, memory: Memory, observer: "Observer | None" = None) -> Executable: ...
