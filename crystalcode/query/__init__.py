"""The bundled `query` tool. This module can load at start-up, so it holds the definition alone."""

from typing import Annotated, Literal

from crystalcode.api import Argument, Context, tool

__all__ = ["query"]


@tool
def query(
    context: Context,
    path: str,
    selector: Annotated[str, Argument(max_length=2048)] | None = None,
    format: Literal["json", "xml"] | None = None,
    offset: Annotated[int, Argument(minimum=1)] | None = None,
    limit: Annotated[int, Argument(minimum=1, maximum=200)] | None = None,
) -> str:
    """Read one part of a JSON or XML file. No selector: all of it.
    JSON selector: a pointer, /deps/0/name (0-based; in a name ~1 is / and ~0 is ~).
    XML selector: /feed/entry[3]/title, //link, /feed/*, /feed/@lang, /feed/title/text()
    (1-based; no prefixes or other predicates).
    offset and limit (50) page JSON arrays and XML matches only."""
    from crystalcode.query._answer import answer
    from crystalcode.query._output import Page

    return answer(path, selector or "", format, Page(offset, limit), context)
