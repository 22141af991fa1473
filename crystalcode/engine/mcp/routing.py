"""The stateless revision repeats parts of a request in HTTP headers, for gateways to route by.

A server refuses a request whose headers and body disagree.
"""

from __future__ import annotations

import base64
from collections.abc import Iterator
from typing import Any

from crystalcode.conversation import Json
from crystalcode.engine.mcp.messages import member
from crystalcode.engine.mcp.web import HEADER_NAME

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def _header_text(value: str | float) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    looks_wrapped = text.startswith("=?base64?") and text.endswith("?=")
    if text.isascii() and text.isprintable() and text == text.strip() and not looks_wrapped:
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def _marked(schema: Json, arguments: Json) -> Iterator[tuple[str, Any]]:
    properties = member(schema, "properties")
    for name, value in arguments.items():
        described = member(properties, name)
        label = described.get("x-mcp-header")
        if isinstance(value, dict) and described:
            yield from _marked(described, value)
        elif isinstance(label, str) and HEADER_NAME.fullmatch(label) and isinstance(value, str | int | float):
            yield f"Mcp-Param-{label}", value


def _is_routable(schema: Json) -> bool:
    """Whether each marked argument is of a plain type, and has a header name of its own."""
    seen, pending = set(), [schema]
    while pending:
        properties = member(pending.pop(), "properties")
        for described in (member(properties, name) for name in properties):
            pending.append(described)
            if (label := described.get("x-mcp-header")) is None:
                continue
            if not (isinstance(label, str) and HEADER_NAME.fullmatch(label)) or label.lower() in seen:
                return False
            if described.get("type") in ("object", "array", "null", "number"):
                return False
            seen.add(label.lower())
    return True


class Routing:
    def __init__(self) -> None:
        self._schemas: dict[str, Json] = {}

    def learn(self, page: Json) -> None:
        """Keeps each listed tool's schema, which says which of its arguments are repeated.

        A tool that marks them wrongly is taken out of the page, as the protocol demands.
        """
        if not isinstance(tools := page.get("tools"), list):
            return
        tools[:] = [tool for tool in tools if _is_routable(member(tool, "inputSchema"))]
        for tool in tools:
            if isinstance(tool, dict) and isinstance(tool.get("name"), str):
                self._schemas[tool["name"]] = member(tool, "inputSchema")

    def headers(self, method: str, params: Json) -> dict[str, str]:
        values: Json = {"Mcp-Method": method}
        if method in _NAMED_BY and isinstance(name := params.get(_NAMED_BY[method]), str):
            values["Mcp-Name"] = name
            if method == "tools/call":
                values.update(_marked(self._schemas.get(name, {}), member(params, "arguments")))
        return {header: _header_text(value) for header, value in values.items()}
