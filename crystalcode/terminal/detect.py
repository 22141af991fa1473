"""Which front end this terminal can have."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from crystalcode.base.errors import UserError
from display.screen import capabilities as detection
from display.screen.capabilities import Capabilities

PREFIX = "CRYSTAL_"
_UNWRAPPED_COLUMNS = 100_000


def capabilities(environment: Mapping[str, str] = os.environ) -> Capabilities:
    try:
        return detection.detect(environment, PREFIX)
    except ValueError as error:
        raise UserError(str(error)) from None


def has_screen() -> bool:
    return os.isatty(0) and os.isatty(1) and capabilities().addressable


def table_text(headers: Sequence[str], rows: Sequence[Sequence[str]], ruled: bool = True) -> str:
    """Lays a table out for standard output. Where that is no terminal, no cell is wrapped."""
    from crystalcode.base.streams import real
    from display.paint.glyphs import Charset
    from display.paint.table import Table
    from display.transcript.lines import as_text

    columns = os.get_terminal_size(real(1)).columns if ruled and os.isatty(real(1)) else 0
    charset = Charset(capabilities().encoding, "ascii")
    table = as_text([Table.of(headers, rows)], columns or _UNWRAPPED_COLUMNS, charset)
    return "".join(line for line in table.splitlines(keepends=True) if ruled or line.strip("- \n"))
