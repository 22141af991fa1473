"""The bundled `query` tool. This module loads at every start-up, so it holds the definition alone."""

from typing import Annotated, Literal

from crystalcode.api import Context, tool

__all__ = ["query"]


class _Bounds(dict[str, int]):
    """A union hashes its members, notes included."""

    __hash__ = object.__hash__  # type: ignore[assignment]


@tool
def query(
    context: Context,
    path: str,
    selector: Annotated[str, _Bounds(maxLength=2048)] | None = None,
    format: Literal["json", "xml"] | None = None,
    offset: Annotated[int, _Bounds(minimum=1)] | None = None,
    limit: Annotated[int, _Bounds(minimum=1, maximum=200)] | None = None,
) -> str:
    """Read one part of a JSON or XML file. No selector: all of it.
    JSON selector: a pointer, /deps/0/name (0-based; in a name ~1 is / and ~0 is ~).
    XML selector: /feed/entry[3]/title, //link, /feed/*, /feed/@lang, /feed/title/text() (1-based; no prefixes or other predicates).
    offset and limit (50) page JSON arrays and XML matches only."""  # noqa: E501
    from crystalcode.query._answer import answer
    from crystalcode.query._output import Page

    return answer(path, selector or "", format, Page(offset, limit), context)
