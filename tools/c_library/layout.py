"""A program's plans as one library: each method's parameters, and where everything lies in the one arena."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from pte.core.errors import NotSupported
from pte.graph.constant import Constant
from pte.graph.ir import leaves
from pte.memory.buffers import aligned, with_slack
from pte.plan.code import INSTRUCTION_LIMIT, INT64_MAX
from pte.plan.interface import TensorInput
from pte.plan.plan import Plan, PlanTensor, Reference
from pte.runtime.catalog import Catalog
from pte.runtime.instance import PlannedMethod
from pte.runtime.weights import StoredWeights
from pte.tools.c_library.spelling import Names

# A linker's usual model of addresses reaches 2 GiB, with the arena and the program's own code.
_MOST_WEIGHT_BYTES = 3 << 29
# What follows the library's name in its own functions, types and macros.
_OWN_NAMES = """init reset end_threads status status_text model weights h arena_bytes engine_open engine_reset
    engine_call engine_end_threads"""
STATUSES = {
    "OK": "no error",
    "SHORT_ARENA": "the arena is too small",
    "BAD_ARGUMENT": "a pointer is null, or the model is not initialized",
    "BAD_SIZE": "a size is past its bound, or is not the fixed one",
    "BAD_INDEX": "an index is out of range",
    "BAD_VALUE": "sizes or values do not fit an operator",
    "BAD_ARITHMETIC": "arithmetic on sizes overflows, or divides by zero",
    "BAD_PROCESSOR": "this processor lacks the instructions that the library was compiled for",
}


@dataclass(frozen=True)
class Parameter:
    """A tensor; or else an output that is a number or a text, whose `value` is a literal or a register's `Reference`.

    `changed` is what an input holds after a call that writes it.
    """

    name: str
    tensor: PlanTensor | None = None
    value: object = None
    is_input: bool = False
    is_written: bool = False
    changed: PlanTensor | None = None


@dataclass(frozen=True)
class Method:
    """A preset is a register, what it starts at, and whether that counts from the start of the arena."""

    name: str
    identifier: str
    plan: Plan
    parameters: list[Parameter]
    registers: int
    weights: Sequence[Constant]
    presets: list[tuple[int, int, bool]] = field(default_factory=list)


@dataclass(frozen=True)
class State:
    """One that has a name has an `identifier`."""

    name: str
    identifier: str | None
    offset: int
    tensor: PlanTensor


class Library:
    """The arena has the registers and the state, which last; then the tensors of one call, and its scratch."""

    def __init__(self, name: str, catalog: Catalog, isa: str, method_names: Sequence[str] | None = None) -> None:
        catalog.open()
        self.name, self.isa, self.threads = name, isa, catalog.backends.threads
        self.methods: list[Method] = []
        self.state: dict[Hashable, State] = {}
        self.first_values: dict[int, Constant] = {}
        self.lasting_bytes = 0
        self._names = Names(*_OWN_NAMES.split(), *STATUSES)
        for method_name, (plan, weights) in _compiled(catalog, method_names or catalog.method_names).items():
            registers = self._lasting(8 * (plan.registers + 1 + len(weights)))
            identifier = self._names.new(method_name)
            self.methods.append(Method(method_name, identifier, plan, _parameters(plan), registers, weights))
        for method in self.methods:
            self._add_state(method, method.name in catalog.sharing)
        for method in self.methods:
            plan = method.plan
            limits = [(register, INT64_MAX) for register in (INSTRUCTION_LIMIT, plan.row_limit) if register]
            method.presets.extend((register, number, False) for register, number in (*limits, *plan.presets))
            method.presets.append((plan.registers, self.lasting_bytes, True))
        ends = (self.scratch_of(method) + self.threads * method.plan.scratch_per_thread for method in self.methods)
        self.arena_bytes = with_slack(max(ends))
        if self.arena_bytes > INT64_MAX:
            raise NotSupported(f"the arena would take {self.arena_bytes:,} bytes, which no processor can address")
        constants = dict.fromkeys(constant for method in self.methods for constant in method.weights)
        self.weights = {constant: number for number, constant in enumerate(constants)}
        self.weight_bytes = sum(constant.nbytes for constant in constants)
        if self.weight_bytes > _MOST_WEIGHT_BYTES:
            raise NotSupported(f"the weights take {self.weight_bytes:,} bytes; a library holds {_MOST_WEIGHT_BYTES:,}")

    def scratch_of(self, method: Method) -> int:
        return self.lasting_bytes + aligned(method.plan.method_bytes)

    def macro(self, *words: str) -> str:
        return "_".join([self.name, *words]).upper()

    def _lasting(self, size: int) -> int:
        start = self.lasting_bytes
        self.lasting_bytes += aligned(size)
        return start

    def _add_state(self, method: Method, shares: bool) -> None:
        plan = method.plan
        for number, described in zip(plan.state, plan.interface.state):
            tensor, is_shared = plan.tensors[number], shares and described.shared_offset is not None
            key = described.shared_offset if is_shared else (method.name, number)
            if key not in self.state:
                identifier = self._names.new(f"state_{described.name}") if described.name else None
                offset = self._lasting(math.prod(tensor.bound) * tensor.scalar_type.itemsize)
                self.state[key] = State(described.name, identifier, offset, tensor)
            method.presets.append((tensor.offset, self.state[key].offset, True))
            if described.first_value is not None:
                self.first_values[self.state[key].offset] = method.weights[described.first_value]


def _compiled(catalog: Catalog, names: Sequence[str]) -> dict[str, tuple[Plan, Sequence[Constant]]]:
    """One error gives all that would need Python."""
    compiled, obstacles = {}, []
    for name in names:
        method = catalog.compile(name)
        steps = [step for step in method.explain() if step.backend == "reference"]
        if not (isinstance(method, PlannedMethod) and isinstance(method.weights, StoredWeights)):
            obstacles.append(f"{name} has no plan: {next((step.reason for step in steps), 'it is empty')}")
        elif method.plan.host_calls:
            causes = dict.fromkeys(f"{' + '.join(step.operators)} ({step.reason})" for step in steps)
            obstacles.append(f"{name} calls NumPy for {', '.join(causes)}")
        else:
            compiled[name] = method.plan, method.weights.constants
    if obstacles or not compiled:
        raise NotSupported(f"a C library has only the engine, but {'; '.join(obstacles) or 'there is no method'}")
    return compiled


def _parameters(plan: Plan) -> list[Parameter]:
    """An input that is no tensor was built into the program, and an output that is None says nothing."""
    interface, parameters = plan.interface, []
    changed = {index: plan.tensors[output.index] for index, output in zip(interface.mutated_inputs, plan.outputs)}
    for index, (given, number) in enumerate(zip(interface.inputs, plan.inputs)):
        if isinstance(given, TensorInput) and number is not None:
            is_written = given.is_written or index in changed
            parameters.append(
                Parameter(f"input{index}", plan.tensors[number], None, True, is_written, changed.get(index))
            )
    for index, output in enumerate(leaves(plan.outputs[len(interface.mutated_inputs) :])):
        if isinstance(output, Reference) and output.kind == "tensor":
            parameters.append(Parameter(f"output{index}", plan.tensors[output.index]))
        elif output is not None:
            is_constant = isinstance(output, Reference) and output.kind == "scalar"
            parameters.append(Parameter(f"output{index}", value=plan.scalars[output.index] if is_constant else output))
    return parameters
