"""The one failure that a verb has."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

Code = Literal[
    "unknown_verb",
    "invalid_argument",
    "unknown_document",
    "no_document",
    "io",
    "json",
    "invalid_input",
    "symmetry",
    "limit_exceeded",
]


class XtalError(Exception):
    """Nothing has changed. The message names the cause and the next step."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


@contextmanager
def within_memory(work: str) -> Iterator[None]:
    """Work that the limits allow may still be too much for a small machine."""
    try:
        yield
    except MemoryError:
        message = f"{work} ran out of memory. Use a smaller structure or coarser settings."
        raise XtalError("limit_exceeded", message) from None
