"""A report as one page, with no script and nothing fetched. Every text passes through `_text`."""

import html
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from pte.runtime.steps import Step
from pte.tools.assessment import verdict
from pte.tools.inspection.plans import Tenancy
from pte.tools.inspection.report import MethodReport, Report
from pte.tools.inspection.text import facts_of, size_rows
from pte.tools.terminal import byte_count, printable

_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 960, 300, 84, 10, 40
_ROLES = ("input", "output", "state", "inner")
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.5rem; border-top: 1px solid #8884; padding-top: 1rem }
h3 { margin-bottom: .4rem } p { margin: .4rem 0 } summary { cursor: pointer; font-weight: 600; margin-top: 1rem }
table { border-collapse: collapse } td, th { padding: .15rem 1rem .15rem 0; text-align: left; vertical-align: top }
th { border-bottom: 1px solid #8886; white-space: nowrap } td:not(:last-child) { white-space: nowrap }
.number { text-align: right; font-variant-numeric: tabular-nums }
svg { width: 100%; height: auto } text { fill: currentColor; font-size: 12px } line { stroke: #8886 }
rect { stroke: Canvas; stroke-width: .4; fill-opacity: .85 } rect:hover { stroke: CanvasText; stroke-width: 1.5 }
.input { fill: #009e73; color: #009e73 } .output { fill: #d55e00; color: #d55e00 }
.state { fill: #cc79a7; color: #cc79a7 } .inner { fill: #3b8fd0; color: #3b8fd0 }
"""


def page_of(report: Report, plans: Mapping[str, Mapping[tuple[str, str], Sequence[Tenancy]]]) -> str:
    """`plans` has each method's pictures, by their title and their unit of time."""
    constants = [[m.name, ", ".join(map(str, m.outputs))] for m in report.methods if m.is_constant]
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{_text(report.file)}</title><style>{_STYLE}</style>",
        f"<h1>{_text(report.file)}</h1><p>{byte_count(report.size)}</p>",
        _table([], size_rows(report), numeric=2),
        *(part for method in report.methods if not method.is_constant for part in _method(method, plans[method.name])),
        f"<h2>Constant methods</h2>{_table([], constants)}" if constants else "",
    ]
    return "\n".join(parts) + "</html>\n"


def _method(method: MethodReport, plans: Mapping[tuple[str, str], Sequence[Tenancy]]) -> Iterator[str]:
    yield f"<h2>{_text(method.name)}</h2><p>{_text(verdict(method.status, method.detail))}</p>"
    yield _table([], facts_of(method))
    for (title, unit), tenancies in plans.items():
        if tenancies:
            roles = {tenancy.role for tenancy in tenancies}
            key = " ".join(f'<span class="{r}">&#9632;</span> {r}' for r in _ROLES if r in roles)
            yield f"<h3>{title}</h3><p>{key} &nbsp; Point at a tensor for its name.</p>{_picture(tenancies, unit)}"
    listed = [("Operators", method.operators), *((each.summary, each.operators) for each in method.delegates)]
    for title, counts in listed:
        if counts != {}:
            rows = [[f"{count:,}", name] for name, count in (counts or {}).items()]
            yield f"<h3>{_text(title)}</h3>{_table([], rows, numeric=1)}"
    rows = [
        [str(index), f"{step.multiply_adds:,}" if step.multiply_adds else "", step.backend, _described(step)]
        for index, step in enumerate(method.steps)
    ]
    if rows:
        table = _table(["Step", "Multiply-adds", "Backend", "Operators"], rows, numeric=2)
        yield f"<details open><summary>Steps</summary>{table}</details>"


def _described(step: Step) -> str:
    return f"{step.title} ({step.reason})" if step.reason else step.title


def _picture(tenancies: Sequence[Tenancy], unit: str) -> str:
    """Areas of memory are stacked, and time runs to the right."""
    sizes: dict[str, int] = {}
    for tenancy in tenancies:
        sizes[tenancy.area] = max(sizes.get(tenancy.area, 0), tenancy.offset + tenancy.size)
    total, moments = sum(sizes.values()), math.ceil(max(tenancy.end for tenancy in tenancies))
    across, up, floor = (_WIDTH - _LEFT - 16) / moments, (_HEIGHT - _TOP - _BOTTOM) / total, _HEIGHT - _BOTTOM
    bases, marks = dict(zip(sorted(sizes), accumulate(map(sizes.__getitem__, sorted(sizes)), initial=0))), []
    for quarter in range(5):
        y, size = floor - total * up * quarter / 4, byte_count(total * quarter // 4)
        marks.append(f'<line x1="{_LEFT}" x2="{_WIDTH - 16}" y1="{y:.1f}" y2="{y:.1f}"/>')
        marks.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{size}</text>')
    for moment in range(0, moments, -(-moments // 12)):
        marks.append(
            f'<text x="{_LEFT + (moment + 0.5) * across:.1f}" y="{floor + 16}" text-anchor="middle">{moment}</text>'
        )
    marks.append(f'<text x="{(_LEFT + _WIDTH) / 2}" y="{_HEIGHT - 4}" text-anchor="middle">{unit}</text>')
    # Small ones last, since they are drawn larger than they are.
    for t in sorted(tenancies, key=lambda tenancy: -tenancy.size):
        height, y = max(t.size * up, 2), floor - (bases[t.area] + t.offset) * up
        x, width = _LEFT + t.start * across, (t.end - t.start) * across
        box = f'x="{x:.2f}" y="{y - height:.2f}" width="{width:.2f}" height="{height:.2f}"'
        place = f"{byte_count(t.size)} at {t.offset:,} in {t.area}; {unit} {int(t.start)} to {math.ceil(t.end) - 1}"
        marks.append(f'<rect class="{t.role}" {box}><title>{_text(t.name)}\n{place}</title></rect>')
    return f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Offset against time">{"".join(marks)}</svg>'


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]], numeric: int = 0) -> str:
    """The first `numeric` columns hold numbers."""

    def row(tag: str, cells: Sequence[str]) -> str:
        opening = (f'<{tag} class="number">' if at < numeric else f"<{tag}>" for at in range(len(cells)))
        return f"<tr>{''.join(f'{start}{_text(cell)}</{tag}>' for start, cell in zip(opening, cells))}</tr>\n"

    return f"<table>{row('th', heads) if heads else ''}{''.join(row('td', cells) for cells in rows)}</table>"


def _text(text: str) -> str:
    return html.escape(printable(text, "utf-8"))
