"""An MCP server's tools and resources, as the model is offered them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancelled, Json, ToolSpec
from crystalcode.engine import outside_tools
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.config.tool_names import full_name
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.mcp import elicitation, results
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.messages import Expired, Refusal, Unsent
from crystalcode.engine.tool import STRING, Tool, ToolContext, harmless, schema

if TYPE_CHECKING:
    from crystalcode.engine.mcp.connections import Connection

MAX_RESOURCES = 200
MAX_DESCRIPTION_CHARACTERS = 8000
_UNSETTLED = (
    "\nThe call may or may not have had its effect, and was not repeated. Check before you send it again."
)


def _request(connection: Connection, context: ToolContext, method: str, params: Json) -> Json:
    ask = partial(elicitation.answer, connection.entry.name, context)
    try:
        return connection.request(method, params, context.cancel, ask)
    except Cancelled:
        raise ToolError(outside_tools.INTERRUPTED) from None
    except McpError as error:
        is_settled = method != "tools/call" or isinstance(error, Refusal | Expired | Unsent)
        raise ToolError(f"{connection.who}: {error}{'' if is_settled else _UNSETTLED}") from None


def _assess(connection: Connection, reads_only: bool, context: ToolContext, arguments: Json) -> Assessment:
    is_own = connection.entry.source != "project"
    believed = (
        context.settings[Settings.home_mcp_approval if is_own else Settings.project_mcp_approval] == "author"
    )
    risk = Risk.READ if reads_only and believed else Risk.WRITE
    return Assessment(risk, Authority.WORKSPACE, f"Calls the MCP server {connection.entry.name}")


def _call(connection: Connection, name: str, context: ToolContext, arguments: Json) -> str:
    result = _request(connection, context, "tools/call", {"name": name, "arguments": arguments})
    if result.get("isError") is True:
        raise ToolError(results.failure(result) or "The tool failed, and gave no reason.")
    return results.shown(context, result) or outside_tools.NO_OUTPUT


def of(connection: Connection, listed: Sequence[Json]) -> Iterator[Tool]:
    server, included = connection.entry.name, connection.server.included
    for entry in listed:
        name, hints = entry.get("name"), entry.get("annotations")
        if name in connection.server.excluded or (included is not None and name not in included):
            continue
        try:
            if not (isinstance(name, str) and name):
                raise ValueError("given with a name")
            parameters = outside_tools.schema(entry.get("inputSchema") or {})
        except ValueError as error:
            connection.note(f"Omitted the tool {str(name)[:70]}: its input must be {error}.")
            continue
        description = str(entry.get("description") or entry.get("title") or name)[:MAX_DESCRIPTION_CHARACTERS]
        yield outside_tools.tool(
            ToolSpec(full_name(server, name), description, parameters),
            partial(_assess, connection, isinstance(hints, dict) and hints.get("readOnlyHint") is True),
            partial(_call, connection, name),
            modes=connection.server.catalogs,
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
        listing = methodcaller("listed", "resources", seconds, context.cancel, MAX_RESOURCES + 1)
        try:
            found = each.use(listing, context.cancel)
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
        return results.shown(context, {"content": result.get("contents")}) or "(Empty.)"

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
        tool(reading, assess=assess, run=read, shows_images=True),
    ]
