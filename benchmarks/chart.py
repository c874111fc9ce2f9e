"""Draw the speeds in compare.py's JSON as an SVG: a bar per model and thread count, to either side of parity."""

import argparse
import json
import math
from dataclasses import dataclass
from html import escape
from pathlib import Path

from latency import OVER_BEST, OVER_EXECUTORCH

PANELS = {
    "float32": ("Float32, against the fastest of ExecuTorch, ONNX Runtime and OpenVINO", OVER_BEST),
    "int8": ("Int8, against ExecuTorch with XNNPACK", OVER_EXECUTORCH),
    "smollm2": ("Language model, against the faster of ExecuTorch and, in int4, llama.cpp", OVER_BEST),
}
WIDTH, MARGIN, LEFT, RIGHT, TOP = 820, 20, 250, 760, 104
BAR, GAP, HEADING = 12, 9, 34
INK, MUTED, GRID, FASTER, SLOWER = "#1f2328", "#59636e", "#dde1e5", "#2b6cb0", "#d9600b"


@dataclass(frozen=True)
class Axis:
    """Logarithmic, so that half the speed is as long a bar as twice the speed. The ends are powers of two."""

    low: int
    high: int

    @classmethod
    def around(cls, speeds):
        powers = [math.log2(speed) for speed in speeds]
        return cls(math.floor(min([-1, *powers])), math.ceil(max([1, *powers])))

    def x(self, speed):
        return LEFT + (RIGHT - LEFT) * (math.log2(speed) - self.low) / (self.high - self.low)

    def ticks(self):
        return [2.0**power for power in range(self.low, self.high + 1)]


def text(x, y, words, anchor="start", size=12, fill=INK, weight="normal"):
    style = f'text-anchor="{anchor}" font-size="{size}" font-weight="{weight}" fill="{fill}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def box(x, y, width, height, fill):
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{fill}"/>'


def bar(axis, y, threads, speed):
    baseline, parity = y + BAR - 2.5, axis.x(1)
    yield text(LEFT - 40, baseline, str(threads), "end", 10, MUTED)
    if speed is None:
        yield text(parity - 5, baseline, "failed", "end", 11, SLOWER, "bold")
        return
    end, faster = axis.x(speed), speed >= 1
    yield box(min(parity, end), y, abs(end - parity), BAR - 1, FASTER if faster else SLOWER)
    yield text(end + (5 if faster else -5), baseline, f"{speed:.2f}", "start" if faster else "end", 11)


def read_panels(results):
    """By title, then by model, then by thread count: the speed, or None where a run failed."""
    panels = {}
    for section, (title, heading) in PANELS.items():
        for table in results["sections"].get(section, [])[:1]:
            for row in table["rows"]:
                speeds = panels.setdefault(title, {}).setdefault(row["Model"], {})
                speeds[row["Threads"]] = row[heading] and row[heading]["median"]
    return panels


def draw(panels, caption):
    axis = Axis.around(each for panel in panels.values() for row in panel.values() for each in row.values() if each)
    parity, y, marks = axis.x(1), TOP, []
    for title, panel in panels.items():
        marks.append(text(MARGIN, y + HEADING - 13, title, size=13, weight="bold"))
        y += HEADING
        height = sum(BAR * len(speeds) + GAP for speeds in panel.values()) - GAP
        marks += [box(axis.x(tick) - 0.5, y - 3, 1, height + 5, INK if tick == 1 else GRID) for tick in axis.ticks()]
        for model, speeds in panel.items():
            marks.append(text(MARGIN, y + BAR * len(speeds) / 2 + 4, model))
            for threads, speed in speeds.items():
                marks += bar(axis, y, threads, speed)
                y += BAR
            y += GAP
    header = [
        text(MARGIN, 30, "Speed of pte relative to the best peer", size=17, weight="bold"),
        text(MARGIN, 50, caption, fill=MUTED),
        text(parity - 10, TOP - 26, "pte is slower", "end", fill=SLOWER, weight="bold"),
        text(parity + 10, TOP - 26, "pte is faster", fill=FASTER, weight="bold"),
        text(LEFT - 40, TOP - 6, "Threads", "end", 10, MUTED),
    ]
    for baseline in (TOP - 6, y + 10):
        header += [text(axis.x(tick), baseline, f"{tick:g}x", "middle", 11, MUTED) for tick in axis.ticks()]
    height = y + 10 + MARGIN
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Helvetica, Arial, sans-serif">'
    return "\n".join([opening, box(0, 0, WIDTH, height, "#ffffff"), *header, *marks, "</svg>\n"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS.json")
    parser.add_argument("output", type=Path, metavar="OUT.svg")
    args = parser.parse_args()
    try:
        results = json.loads(args.results.read_text())
        panels = read_panels(results)
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read {args.results} as the output of compare.py --json: {error}")
    if not panels:
        parser.error(f"{args.results} has none of the sections {', '.join(PANELS)}")
    args.output.write_text(draw(panels, "{processor}; {versions}".format(**results)))


if __name__ == "__main__":
    main()
