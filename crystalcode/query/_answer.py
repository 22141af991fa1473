"""One call, from the file to the text of the result."""

from __future__ import annotations

import os

from crystalcode.api import Context
from crystalcode.query import _source
from crystalcode.query._output import Page, encodable


def answer(path: str, selector: str, format: str | None, page: Page, context: Context) -> str:
    if not os.path.isabs(path):
        path = os.path.join(context.workspace, path)
    source = _source.load(path, format)
    if source.format == "xml":
        from crystalcode.query import _xml_parse, _xml_print, _xml_select

        steps = _xml_select.parse(selector)
        document = _xml_parse.Document(source, context.stop)
        matches = _xml_select.select(document, steps, context.stop)
        return _xml_print.show(document, matches, page, context.stop)

    from crystalcode.query import _json_parse, _json_pointer, _json_print

    names = _json_pointer.split(selector)
    node = _json_pointer.follow(_json_parse.parse(source, context.stop), names)
    return encodable(_json_print.show(node, page))
