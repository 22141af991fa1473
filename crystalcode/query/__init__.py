"""The bundled `query` tool. This module can load at start-up, so the others load at the first call."""

import os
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
    from crystalcode.query import _json_parse, _json_pointer, _json_print, _output, _source

    source, page = _source.load(os.path.join(context.workspace, path), format), _output.Page(offset, limit)
    if source.format == "xml":
        from crystalcode.query import _xml_parse, _xml_print, _xml_select

        steps = _xml_select.parse(selector or "")
        document = _xml_parse.Document(source, context.stop)
        matches = _xml_select.select(document, steps, context.stop)
        return _xml_print.show(document, matches, page, context.stop)
    names = _json_pointer.split(selector or "")
    node = _json_pointer.follow(_json_parse.parse(source, context.stop), names)
    return _output.encodable(_json_print.show(node, page))
