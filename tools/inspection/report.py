"""What is in a program. The fields of these records are the keys of the JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pte.core.errors import Error, counted
from pte.core.scalar_type import ShapeDynamism
from pte.format.containers import keyword_positions
from pte.format.data_map import NamedDataMap, merge_data_maps
from pte.format.program import ProgramFile
from pte.format.records import DelegateCall, Extent, KernelCall, MethodRecord, TensorRecord, ValueRecord
from pte.graph.payloads import lift_payload
from pte.memory import MemoryRequirements
from pte.plan.interface import TensorBounds, TensorInput
from pte.runtime.meta import tag_of
from pte.runtime.steps import Step
from pte.tools.assessment import Assessment
from pte.tools.terminal import byte_count


@dataclass(frozen=True)
class Argument:
    """An input or an output. `dynamic` says which of a tensor's `sizes` are upper bounds."""

    tag: str
    name: str = ""
    dtype: str | None = None
    sizes: tuple[int, ...] | None = None
    dynamic: tuple[bool, ...] | None = None
    dim_order: tuple[int, ...] | None = None
    value: str | None = None

    def __str__(self) -> str:
        name = f"{self.name} = " if self.name else ""
        if self.sizes is None or self.dynamic is None:
            return f"{name}{self.tag.lower().replace('_', ' ')} {self.value or ''}".rstrip()
        sizes = ", ".join(f"{'<=' * varies}{size}" for size, varies in zip(self.sizes, self.dynamic))
        order = list(self.dim_order or ())
        return f"{name}{self.dtype} [{sizes}]" + (f", stored in the order {order}" if order != sorted(order) else "")


@dataclass(frozen=True)
class DelegateReport:
    """All of a method's calls to one backend. `operators` is None if the payloads cannot be read here."""

    backend: str
    calls: int
    payload_bytes: int
    operators: dict[str, int] | None

    @property
    def summary(self) -> str:
        calls = f"{counted(self.calls, 'call')}, {byte_count(self.payload_bytes)}"
        return f"{self.backend}: {calls}" + (", not readable here" if self.operators is None else "")


@dataclass(frozen=True)
class MethodReport:
    name: str
    status: str
    detail: str
    inputs: list[Argument]
    outputs: list[Argument]
    operators: dict[str, int]
    delegates: list[DelegateReport]
    memory_bytes: MemoryRequirements | None
    steps: list[Step]

    @property
    def is_constant(self) -> bool:
        """Exporters store a model's settings as such methods."""
        return not (self.inputs or self.operators or self.delegates) and self.status == "CAN_RUN"


@dataclass(frozen=True)
class Report:
    """`bytes` adds up to `size`."""

    file: str
    size: int
    bytes: dict[str, int]
    methods: list[MethodReport]


def report_on(file: ProgramFile, data: NamedDataMap | None, assessments: dict[str, Assessment]) -> Report:
    named = merge_data_maps(found for found in (data, file.named_data) if found is not None)
    methods = [_method(file.method(name), named, assessment) for name, assessment in assessments.items()]
    return Report(file.loader.name, file.loader.size, _where_bytes_go(file), methods)


def _method(method: MethodRecord, data: NamedDataMap, assessment: Assessment) -> MethodReport:
    prepared, keywords = assessment.prepared, {at: name for name, at in keyword_positions(method.input_spec).items()}
    inputs = []
    for index, value in enumerate(method.values[slot] for slot in method.inputs):
        given = prepared and prepared.interface.inputs[index]
        known = given.bounds if isinstance(given, TensorInput) else None
        inputs.append(_argument(value, keywords.get(index, ""), known, has_value=True))
    outputs = [_argument(method.values[slot], "", None, not method.instructions) for slot in method.outputs]
    operators = _tally(call.operator for call in method.instructions if isinstance(call, KernelCall))
    delegates, steps = list(_delegates(method, data)), prepared.explain() if prepared else []
    status = assessment.status, assessment.detail
    return MethodReport(method.name, *status, inputs, outputs, operators, delegates, assessment.needs, steps)


def _argument(value: ValueRecord, name: str, known: TensorBounds | None, has_value: bool) -> Argument:
    tag = tag_of(value).name
    if not isinstance(value, TensorRecord):
        return Argument(tag, name, value=repr(value) if has_value and isinstance(value, int | float | str) else None)
    fixed = (known or TensorBounds.of(value)).fixed
    # The exporter never varies a size of 1.
    varies = (
        not exact and (size != 1 or value.dynamism is ShapeDynamism.DYNAMIC_UNBOUND)
        for size, exact in zip(value.sizes, fixed)
    )
    return Argument(tag, name, str(value.scalar_type), value.sizes, tuple(varies), value.dim_order)


def _delegates(method: MethodRecord, data: NamedDataMap) -> Iterator[DelegateReport]:
    calls = [call for call in method.instructions if isinstance(call, DelegateCall)]
    for backend in dict.fromkeys(call.delegate.backend for call in calls):
        own = [call for call in calls if call.delegate.backend == backend]
        try:
            graphs = [lift_payload(call.delegate, [method.values[at] for at in call.args], data, {}) for call in own]
            inside = _tally(name for graph in graphs for node in graph.all_nodes() for name in node.origins)
        except Error:
            inside = None  # The method's status has the reason.
        yield DelegateReport(backend, len(own), _covered(call.delegate.payload for call in own), inside)


def _where_bytes_go(file: ProgramFile) -> dict[str, int]:
    methods = list(map(file.method, file.method_names))
    named = [entry.extent for key in file.named_data or () if file.named_data and (entry := file.named_data.find(key))]
    constants = [v.data for method in methods for v in method.values if isinstance(v, TensorRecord) and v.data]
    payloads = [delegate.payload for method in methods for delegate in method.delegates]
    program_size = file.bundle.program.size if file.bundle else file.loader.size
    parts: dict[str, int] = {}
    seen: list[Extent] = []
    for title, extents in (("constants", constants), ("named weights", named), ("delegate payloads", payloads)):
        parts[title] = _covered([*seen, *extents]) - _covered(seen)
        seen += extents
    parts["tables and padding"] = program_size - _covered(seen)
    parts["bundled cases"] = file.loader.size - program_size
    return {title: size for title, size in parts.items() if size}


def _covered(extents: Iterable[Extent]) -> int:
    """Bytes that several share count once."""
    total = end = 0
    for start, stop in sorted((extent.offset, extent.offset + extent.size) for extent in extents):
        total += max(stop - max(start, end), 0)
        end = max(end, stop)
    return total


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(Counter(names).most_common())
