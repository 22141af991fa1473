"""An MCP server's tools and resources, as the model is offered them."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancelled, Json, ToolSpec
from crystalcode.engine import outside_tools
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.mcp import elicitation
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.tool import MAX_TOOL_NAME_CHARACTERS, STRING, Tool, ToolContext, harmless, schema
from crystalcode.providers import wire

if TYPE_CHECKING:
    from crystalcode.engine.mcp.connections import Connection

MAX_RESOURCES = 200
MAX_DESCRIPTION_CHARACTERS = 8000


def full_name(server: str, name: str) -> str:
    """The name that the model sees. A checksum keeps apart those that are too long for providers."""
    whole = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{name}")
    if len(whole) <= MAX_TOOL_NAME_CHARACTERS:
        return whole
    checksum = f"_{zlib.crc32(whole.encode()):08x}"
    return whole[: MAX_TOOL_NAME_CHARACTERS - len(checksum)] + checksum


def text_of(content: Any) -> str:
    """A result's content as text. Anything but text is only named."""
    if isinstance(content, list):
        return "\n".join(filter(None, (text_of(part) for part in content if isinstance(part, dict))))
    if not isinstance(content, dict):
        return ""
    inner = content["resource"] if isinstance(content.get("resource"), dict) else content
    if isinstance(inner.get("text"), str):
        return str(inner["text"])
    facts = ", ".join(str(inner[field])[:300] for field in ("uri", "mimeType") if inner.get(field))
    return f"[{str(content.get('type', 'binary resource'))[:40]}{': ' if facts else ''}{facts}]"


def _request(connection: Connection, context: ToolContext, method: str, params: Json) -> Json:
    ask = partial(elicitation.answer, connection.entry.name, context)
    try:
        return connection.client.request(method, params, connection.server.seconds, context.cancel, ask)
    except Cancelled:
        raise ToolError(outside_tools.INTERRUPTED) from None
    except McpError as error:
        raise ToolError(f"{connection.who}: {error}") from None


def _assess(connection: Connection, reads_only: bool, context: ToolContext, arguments: Json) -> Assessment:
    is_own = connection.entry.source == "home"
    believed = (
        context.settings[Settings.home_mcp_approval if is_own else Settings.project_mcp_approval] == "author"
    )
    risk = Risk.READ if reads_only and believed else Risk.WRITE
    return Assessment(risk, Authority.WORKSPACE, f"Calls the MCP server {connection.entry.name}")


def _call(connection: Connection, name: str, context: ToolContext, arguments: Json) -> str:
    result = _request(connection, context, "tools/call", {"name": name, "arguments": arguments})
    text = text_of(result.get("content")) or wire.arguments_text(result.get("structuredContent"))
    if result.get("isError") is True:
        raise ToolError(text or "The tool failed, and gave no reason.")
    return text or outside_tools.NO_OUTPUT


def of(connection: Connection, listed: Sequence[Json]) -> Iterator[Tool]:
    server = connection.entry.name
    for entry in listed:
        name, hints = entry.get("name"), entry.get("annotations")
        try:
            if not (isinstance(name, str) and name):
                raise ValueError("given with a name")
            parameters = outside_tools.schema(entry.get("inputSchema") or {})
        except ValueError as error:
            connection.note(f"Omitted the tool {str(name)[:70]}: its input must be {error}.")
            continue
        description = str(entry.get("description") or entry.get("title") or name)[:MAX_DESCRIPTION_CHARACTERS]
        yield Tool(
            ToolSpec(full_name(server, name), description, parameters),
            outside_tools.summarize,
            partial(_assess, connection, isinstance(hints, dict) and hints.get("readOnlyHint") is True),
            partial(_call, connection, name),
            modes=connection.server.catalogs,
            parse=outside_tools.parse,
            origin=f"MCP server {server}",
            overlaps=True,
        )


def _offering(connections: Sequence[Connection], context: ToolContext, name: str | None) -> list[Connection]:
    bases = {context.agent.role.base, context.agent.root.role.base}
    usable = [each for each in connections if bases <= set(each.server.catalogs)]
    if found := [each for each in usable if name is None or each.entry.name.lower() == name.lower()]:
        return found
    raise ToolError(
        f"No such server has resources here. Use one of: {', '.join(e.entry.name for e in usable)}."
    )


def _list(connections: Sequence[Connection], context: ToolContext, arguments: Json) -> str:
    lines = []
    for each in _offering(connections, context, arguments.get("server")):
        seconds = each.server.seconds or outside_tools.DEFAULT_SECONDS
        try:
            found = each.client.list("resources", seconds, context.cancel, MAX_RESOURCES + 1)
        except McpError as error:
            raise ToolError(f"{each.who}: {error}") from None
        for entry in found:
            facts = (str(entry[field]) for field in ("uri", "name", "description") if entry.get(field))
            lines.append(f"{each.entry.name}  {'  '.join(one_line(fact, 400) for fact in facts)}")
    if len(lines) > MAX_RESOURCES:
        lines[MAX_RESOURCES:] = [f"[Only the first {MAX_RESOURCES} are listed.]"]
    return "\n".join(lines) or "No resources."


def for_resources(connections: Sequence[Connection]) -> list[Tool]:
    if not connections:
        return []

    def assess(context: ToolContext, arguments: Json) -> Assessment:
        found = _offering(connections, context, arguments["server"])[0]
        return _assess(found, True, context, arguments)

    def read(context: ToolContext, arguments: Json) -> str:
        found = _offering(connections, context, arguments["server"])[0]
        result = _request(found, context, "resources/read", {"uri": arguments["uri"]})
        return text_of(result.get("contents")) or "(Empty.)"

    names = ", ".join(each.entry.name for each in connections)
    modes = tuple(
        mode for mode in outside_tools.MODES if any(mode in each.server.catalogs for each in connections)
    )
    listing = ToolSpec(
        "list_mcp_resources", f"List the resources of an MCP server: {names}.", schema(server=STRING)
    )
    reading = ToolSpec(
        "read_mcp_resource", "Read an MCP server's resource.", schema({"server": STRING, "uri": STRING})
    )
    tool = partial(Tool, summarize=outside_tools.summarize, modes=modes, origin="MCP servers")
    return [
        tool(listing, assess=harmless, run=partial(_list, connections)),
        tool(reading, assess=assess, run=read),
    ]
