"""Draws screen.svg from a real session with a scripted model: python docs/screenshot.py"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from html import escape
from itertools import groupby
from pathlib import Path

from crystalcode.cli import demo
from display.testing import Cell, Terminal

COLUMNS, ROWS = 96, 32
WIDTH, HEIGHT, MARGIN = 8.4, 18, 16
INK = "d8dee9"
# Drawn as paths, because no font's box characters meet at every zoom.
LINES = {
    "─": "m0 9h8.4",
    "│": "m4.2 0v18",
    "╭": "m4.2 18v-4.8q0-4.2 4.2-4.2",
    "╮": "m4.2 18v-4.8q0-4.2-4.2-4.2",
    "╰": "m4.2 0v4.8q0 4.2 4.2 4.2",
    "╯": "m4.2 0v4.8q0 4.2-4.2 4.2",
}


def capture(top: Path) -> list[list[Cell]]:
    (top / "stats").mkdir()
    for name, text in demo.PROJECT.items():
        (top / "stats" / name).write_text(text)
    turns = demo.script()
    turns[1]["text"] = (
        "For an even count, `median` takes the upper middle value. It should **average** the two."
    )
    (top / "script.json").write_text(json.dumps({"turns": turns}))
    command = [str(Path(sys.executable).with_name("crystal")), "--protocol=script", "-m", "demo"]
    command += ["--base-url", str(top / "script.json"), "--approval=edit", "--theme=dark"]
    environment = {"HOME": str(top), "PATH": os.environ["PATH"], "COLORTERM": "truecolor"}
    with Terminal(command, env=environment, cwd=top / "stats", size=(COLUMNS, ROWS)) as terminal:
        terminal.wait_for("Y Trust")
        terminal.type("y", demo.TASK, "enter")
        terminal.wait_for("Y Once")
        terminal.type("y")
        terminal.wait_until(lambda: "tests again" in terminal.text and "Y Once" in terminal.text)
        return [[terminal.cell(y, x) for x in range(COLUMNS)] for y in range(ROWS)]


def drawn(y: int, row: list[Cell]) -> str:
    shapes, top = "", MARGIN + y * HEIGHT
    for (_, colour, tint, attributes), run in groupby(enumerate(row), lambda at: at[1]._replace(text="")):
        cells = [(round(MARGIN + x * WIDTH, 1), cell.text) for x, cell in run]
        paint = f"#{INK if colour == 'default' else colour}"
        if tint != "default":
            size = f'width="{len(cells) * WIDTH + 0.3:.1f}" height="{HEIGHT + 0.3}"'
            shapes += f'<rect x="{cells[0][0]}" y="{top}" {size} fill="#{tint}"/>\n'
        if path := "".join(f"M{x} {top}{LINES[text]}" for x, text in cells if text in LINES):
            shapes += f'<path d="{path}" fill="none" stroke="{paint}"/>\n'
        look = f'y="{top + 13.5}" fill="{paint}"' + ' font-weight="bold"' * ("bold" in attributes)
        # Placed word by word, so that the grid holds in any font.
        for is_word, word in groupby(cells, lambda cell: cell[1] not in (" ", *LINES)):
            places, letters = zip(*word, strict=True)
            shapes += f'<text x="{places[0]}" {look}>{escape("".join(letters))}</text>\n' * is_word
    return shapes


def main() -> None:
    with tempfile.TemporaryDirectory() as top:
        rows = capture(Path(top).resolve())
    size = f'width="{COLUMNS * WIDTH + 2 * MARGIN:.0f}" height="{ROWS * HEIGHT + 2 * MARGIN}"'
    font = 'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14"'
    body = "".join(drawn(y, row) for y, row in enumerate(rows))
    page = f'<rect {size} rx="8" fill="#161a21"/>\n{body}'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>\n{page}</svg>\n'
    Path(__file__).with_name("screen.svg").write_text(svg)


if __name__ == "__main__":
    main()
