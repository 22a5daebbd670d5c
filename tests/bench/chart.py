"""Draws the figures that have a target of "so many times as fast", as SVG."""

import math
from html import escape

from figure import Figure

WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW = 860, 270, 200, 62, 30, 24
INK, FAINT, MET, MISSED = "#222", "#ddd", "#3b7bb8", "#d9822b"


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def draw(figures: list[Figure], caption: str) -> str:
    bars = [
        (figure, figure.theirs / figure.ours, figure.speedup)
        for figure in figures
        if figure.judged and figure.speedup and figure.theirs
    ]
    most = math.ceil(max((max(ratio, target) for _, ratio, target in bars), default=1))
    unit = (WIDTH - LEFT - RIGHT) / most
    end = TOP + ROW * len(bars)
    parts = [
        box(0, 0, WIDTH, end + BOTTOM, "#fff"),
        text(12, 22, "Times as fast as the other side. A black mark is the target."),
        text(12, 42, caption),
    ]
    for times in range(0, most + 1, math.ceil(most / 10)):
        parts.append(box(LEFT + unit * times, TOP, 1, end - TOP, FAINT))
        parts.append(text(LEFT + unit * times, end + 18, f"{times}x", "middle"))
    for row, (figure, ratio, target) in enumerate(bars):
        y = TOP + ROW * row
        parts += [
            text(LEFT - 8, y + 16, figure.name, "end"),
            box(LEFT, y + 4, unit * ratio, ROW - 8, MET if ratio >= target else MISSED),
            box(LEFT + unit * target - 1, y + 1, 2, ROW - 2, INK),
            text(LEFT + unit * max(ratio, target) + 8, y + 16, f"{ratio:.1f}x {figure.peer}"),
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {end + BOTTOM}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">\n' + "\n".join(parts) + "\n</svg>\n"
    )
