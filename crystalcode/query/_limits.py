"""How far a call may go."""

from __future__ import annotations

from threading import Event

from crystalcode.api import ToolError

FILE_BYTES = 16 * 1024 * 1024
HEAD_BYTES = 8192  # What is searched for a declaration, and for signs of the format.
DEPTH = 256  # Far below where the JSON parser, which recurses, runs out of stack.
RESULT_CHARACTERS = 50_000
SCALAR_CHARACTERS = 20_000
PAGE_ITEMS = 50

OTHER_TOOLS = "use read, grep or bash"


def too_deep(path: str) -> ToolError:
    return ToolError(f"{path} is nested more than {DEPTH} levels deep; {OTHER_TOOLS}.")


def heed(stop: Event) -> None:
    if stop.is_set():
        raise ToolError("The query was stopped.")
