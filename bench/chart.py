"""Draws the comparison as SVG: for each load, Ozonide's bar above the best peer's."""

from html import escape

from measuring import Load, Row, lead, number, times
from servers import Ozonide

WIDTH, TOP, ROW_HEIGHT, BAR_HEIGHT = 720, 44, 32, 11
BARS_LEFT, BARS_WIDTH = 200, 340
# It has a background of its own, so it can be read even on a page whose theme is not the system's.
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #ffffff } .ours { fill: #0969da } .theirs { fill: #8c959f }
.small { font-size: 11px } .strong { font-weight: 600 } .end { text-anchor: end }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .ours { fill: #4493f8 } .theirs { fill: #6e7681 }
}
"""


def text(x: float, y: float, words: str, classes: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{classes}">{escape(words)}</text>'


def draw(results: dict[Load, Row], names: list[str]) -> str:
    peers = ", ".join(name for name in names if name != Ozonide.name)
    title = f"Operations a second: Ozonide and the best of {peers}"
    shapes, y = [text(12, 24, title, "strong")], TOP
    for load, row in results.items():
        ratio = lead(row)
        if ratio is None:
            continue
        rates = {name: result.operations_per_second for name, result in row.items() if result}
        best = max((name for name in rates if name != Ozonide.name), key=rates.__getitem__)
        shapes.append(text(BARS_LEFT - 10, y + BAR_HEIGHT + 5, str(load), "end"))
        for top, name, colour in [(y, Ozonide.name, "ours"), (y + BAR_HEIGHT + 2, best, "theirs")]:
            width = BARS_WIDTH * rates[name] / max(rates.values())
            shapes.append(
                f'<rect x="{BARS_LEFT}" y="{top}" width="{width:.1f}" height="{BAR_HEIGHT}" class="{colour}"/>'
            )
            shapes.append(text(BARS_LEFT + width + 6, top + BAR_HEIGHT - 1, f"{name} {number(rates[name])}", "small"))
        shapes.append(text(WIDTH - 12, y + BAR_HEIGHT + 5, times(ratio), "strong end"))
        y += ROW_HEIGHT
    height = y + 4
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="page"/>',
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)
