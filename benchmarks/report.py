"""Results as tables, and their Markdown. A cell is a number, a Ratio, a text, or absent."""

from dataclasses import dataclass
from statistics import median

FAILED = "failed"
SECONDS_IN = {"s": 1, "ms": 1e-3, "µs": 1e-6}


@dataclass(frozen=True)
class Ratio:
    """The median of ratios that were each taken within a round, and their range."""

    median: float
    low: float
    high: float


@dataclass(frozen=True)
class Table:
    """Each row maps headings to cells."""

    title: str
    note: str
    rows: list[dict]


def ratio(above, below):
    """Of two lists with a figure per round; None if either failed."""
    if not (above and below):
        return None
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return Ratio(median(ratios), min(ratios), max(ratios))


def pick(choose, seconds, contestants):
    """The rounds of the slowest (`max`) or the fastest (`min`) of some contestants; None if any failed."""
    candidates = [seconds[each.name] for each in contestants]
    return choose(candidates, key=median) if all(candidates) else None


def time_cells(seconds, unit="ms"):
    return {f"{name} ({unit})": median(each) / SECONDS_IN[unit] if each else FAILED for name, each in seconds.items()}


def markdown(table):
    # The fullest row has every heading in its place.
    headings = list({heading: None for row in sorted(table.rows, key=len, reverse=True) for heading in row})
    lines = [headings, ["---"] + ["---:"] * (len(headings) - 1)]
    lines += [[_text(row.get(heading)) for heading in headings] for row in table.rows]
    return "\n".join([f"### {table.title}\n", table.note, "", *(f"| {' | '.join(line)} |" for line in lines), ""])


def _text(cell):
    match cell:
        case None:
            return ""
        case Ratio():
            return f"{cell.median:.2f} ({cell.low:.2f}-{cell.high:.2f})"
        case float():
            return f"{cell:.0f}" if abs(cell) >= 99.9 else f"{cell:#.3g}"
    return str(cell)
