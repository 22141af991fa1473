"""`crystal doctor`: what was detected of the terminal, and how to say otherwise."""

from __future__ import annotations

import os

from crystalcode.terminal import detect
from display.screen.capabilities import OVERRIDES
from display.screen.screen import Screen

_PATIENCE_SECONDS = 1.0


def _answers() -> tuple[dict[str, str], tuple[int, int]]:
    with Screen(0, detect.capabilities()) as screen:
        return screen.probe(_PATIENCE_SECONDS), screen.size


def report() -> str:
    can, full = detect.capabilities(), detect.has_screen()
    answers, (columns, lines) = _answers() if full else ({}, (0, 0))
    synchronized = answers.get("synchronized") == "yes" if can.synchronized is None else can.synchronized
    found = can._replace(
        background=can.background or answers.get("background"),
        synchronized=synchronized,
        ambiguous_width=can.ambiguous_width or int(answers.get("ambiguous width", 1)),
    )
    rows = [
        ("TERM", can.term or "unset", "TERM"),
        ("Front end", f"full screen, {columns}x{lines}" if full else "line by line", "--plain"),
    ]
    for name, (field, choices) in OVERRIDES.items():
        value, variable = getattr(found, field), detect.PREFIX + name
        word = next((word for word, meaning in choices.items() if meaning == value), value or "unknown")
        if field == "queries" and value and full:
            word += ", answered" if "cursor" in answers else ", not answered"
        given = " (set)" if os.environ.get(variable) else ""
        rows.append((field.replace("_", " ").capitalize(), word + given, f"{variable}={'|'.join(choices)}"))
    rows.append(("Kitty keys", "on" if "keyboard" in answers else "off", ""))
    return detect.table_text(("Terminal", "Detected", "Override"), rows)
