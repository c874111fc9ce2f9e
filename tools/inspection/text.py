"""A report for a terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping

from pte.tools.assessment import verdict
from pte.tools.inspection.report import MethodReport, Report
from pte.tools.terminal import byte_count, columns, memory_text


def lines_of(report: Report) -> Iterator[str]:
    yield f"{report.file}: {byte_count(report.size)}"
    yield from (f"  {line}" for line in columns(size_rows(report), numeric=2))
    for method in (method for method in report.methods if not method.is_constant):
        yield from ("", f"{method.name}: {verdict(method.status, method.detail)}")
        yield from (f"  {label:11}{text}" for label, text in facts_of(method))
        yield from _counts("operators", method.operators)
        for delegate in method.delegates:
            yield from _counts(delegate.summary, delegate.operators or {}, always=True)
    if constants := [method for method in report.methods if method.is_constant]:
        yield from ("", "constant methods:")
        yield from (f"  {method.name}: {', '.join(map(str, method.outputs))}" for method in constants)


def size_rows(report: Report) -> list[list[str]]:
    return [[byte_count(size), f"{size / report.size:.1%}", title] for title, size in report.bytes.items()]


def facts_of(method: MethodReport) -> Iterator[tuple[str, str]]:
    yield from ((f"input {index}", str(argument)) for index, argument in enumerate(method.inputs))
    yield from ((f"output {index}", str(argument)) for index, argument in enumerate(method.outputs))
    if method.memory_bytes:
        yield "memory", memory_text(method.memory_bytes)
    if backends := Counter(step.backend for step in method.steps):
        yield "steps", ", ".join(f"{count:,} {backend}" for backend, count in backends.items())
    if work := sum(step.multiply_adds for step in method.steps):
        yield (
            "work",
            f"{work:,} multiply-adds{' at the bounds' * any(any(each.dynamic or ()) for each in method.inputs)}",
        )
    fallbacks: dict[str, Counter[str]] = {}
    for step in (step for step in method.steps if step.backend == "reference" and step.reason):
        fallbacks.setdefault(str(step.reason), Counter())[step.title] += 1
    for reason, titles in fallbacks.items():
        yield "on NumPy", f"{', '.join(f'{title} x{count}' for title, count in titles.most_common(8))}: {reason}"


def _counts(title: str, counts: Mapping[str, int], always: bool = False) -> Iterator[str]:
    if counts or always:
        yield f"  {title}"
    yield from (f"  {count:9,}  {name}" for name, count in counts.items())
