"""With many tools, the model gets their names, one tool that shows schemas and one that carries a call.

Looking a tool up changes no request's tools, so the prompt cache holds and there is nothing to restore after
a compaction or a resume. A carried call is unpacked as it arrives, and all else sees the real tool.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import partial

from crystalcode.base.errors import ToolError
from crystalcode.base.wording import one_line
from crystalcode.conversation import Json, ToolSpec
from crystalcode.engine import outside_tools
from crystalcode.engine.tool import (
    ECHO_CHARACTERS,
    STRING,
    AgentView,
    Tool,
    ToolContext,
    are_many,
    harmless,
    schema,
)
from crystalcode.providers import schemas, wire

MAX_NAMES_BYTES = 8400
_WHOLE_MATCHES = 5  # Of a search. Further ones get a line each.
_LISTED_MATCHES = 25
_LOOKUP = ToolSpec(
    "mcp_lookup",
    "Get MCP tools' descriptions and schemas, by name or by searching for words. Do so before using one "
    "with mcp_call. A full name is mcp__<server>__<tool>. The tools, by server:",
    schema(names={"type": "array", "items": STRING}, query=STRING),
)
_CALL = ToolSpec(
    "mcp_call",
    "Call an MCP tool by its full name, with arguments that fit its schema. "
    "Such a call then appears under that name.",
    schema({"name": STRING, "arguments": {"type": "object", "additionalProperties": True}}),
)


def _served(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    return {name: tool for name, tool in tools.items() if tool.carrier}


def _by_server(tools: Mapping[str, Tool]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for name, tool in tools.items():
        server = tool.origin.rpartition(" ")[2]
        grouped.setdefault(server, []).append(name.removeprefix(f"mcp__{server}__"))
    return grouped


def _names(agent: AgentView) -> str:
    """The servers share the room, and what a small one leaves goes to the larger ones."""
    grouped, room, lines = _by_server(_served(agent.tools())), MAX_NAMES_BYTES, dict[str, str]()
    for server in sorted(grouped, key=lambda server: len(" ".join(grouped[server]))):
        names, share = grouped[server], room // (len(grouped) - len(lines))
        line = f"\n{server}: {' '.join(names)}"
        if len(line) > share:
            rest = f" … ({len(names)} in all; look up {server} for the list)"
            line = line[: max(share - len(rest), len(server) + 3)].rpartition(" ")[0] + rest
        lines[server] = line
        room -= len(line) + 3  # JSON needs that much more for the line break and the dots.
    return "".join(lines[server] for server in grouped)


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _meant(written: str, tools: Mapping[str, Tool]) -> list[str]:
    """The tools that a name may mean, with or without its prefix and its server."""
    if written in tools:
        return [written]
    wanted = _folded(written)
    for dropped in range(3):
        if found := [name for name in tools if _folded(name.split("__", dropped)[-1]) == wanted]:
            return found
    return []


def _matches(query: str, tools: Mapping[str, Tool]) -> list[str]:
    """The best first. A word counts for more in a name, and the fewer tools have it."""
    scores = dict.fromkeys(tools, 0.0)
    texts = {name: tool.spec.description.lower() for name, tool in tools.items()}
    for word in {word.removesuffix("s") or word for word in re.findall(r"[^\W_]+", query[:500].lower())}:
        hits = {name: 3 * (word in name[5:].lower()) + (word in texts[name]) for name in tools}
        rarity = max(1, sum(map(bool, hits.values()))) ** -0.5
        for name, hit in hits.items():
            scores[name] += hit * rarity
    return sorted((name for name in tools if scores[name]), key=lambda name: (-scores[name], len(name)))


def _described(spec: ToolSpec) -> str:
    return f"{spec.name}: {spec.description}\nSchema: {wire.dumps(spec.parameters).decode()}"


def _unknown(written: str, tools: Mapping[str, Tool]) -> str:
    close = ", ".join((_meant(written, tools) or _matches(written.removeprefix("mcp__"), tools))[:8])
    advice = f"Is it one of these? {close}" if close else "Search with mcp_lookup's query."
    return f"'{written[:ECHO_CHARACTERS]}' names no one MCP tool that you can use here. {advice}"


def _look_up(context: ToolContext, arguments: Json) -> str:
    tools = _served(context.agent.tools())
    servers = {server.lower(): names for server, names in _by_server(tools).items()}
    names, query = [*arguments.get("names", ())], arguments.get("query", "").strip()
    if query.lower() in servers or _meant(query, tools):
        names, query = [*names, query], ""
    if not (names or query):
        raise ToolError("Give names, or a query.")
    parts = []
    for written in names:
        if found := _meant(written, tools):
            parts += [_described(tools[name].spec) for name in found]
        elif listed := servers.get(written.lower()):
            parts.append(f"The tools of {written}: {' '.join(listed)}")
        else:
            parts.append(_unknown(written, tools))
    if query:
        best = [tools[name].spec for name in _matches(query, tools)[:_LISTED_MATCHES]]
        parts += map(_described, best[:_WHOLE_MATCHES])
        if others := [f"{spec.name}: {one_line(spec.description, 100)}" for spec in best[_WHOLE_MATCHES:]]:
            parts.append("\n".join(["Other matches:", *others]))
    return "\n\n".join(dict.fromkeys(parts)) or "No tool matches. Try other words, or a server's name."


def _parse_lookup(spec: ToolSpec, text: str) -> Json:
    given = outside_tools.parse(spec, text)
    names = given.get("names") or given.get("name") or []
    words = names if isinstance(names, list) else re.findall(r"[^\s,]+", str(names))
    made = {"names": [*map(str, words)], "query": str(given.get("query") or "")}
    return {name: value for name, value in made.items() if value}


def _unpacked(agent: AgentView, given: Json) -> tuple[str, str] | None:
    """The name and the arguments of the carried call. Its arguments may also stand beside the name."""
    written = str(given.get("name"))
    found = _meant(written, _served(agent.tools())) or _meant(written, _served(agent.known_tools))
    if len(found) != 1:
        return None
    beside = {name: value for name, value in given.items() if name not in ("name", "arguments")}
    inner = given.get("arguments") or beside
    return found[0], inner if isinstance(inner, str) else wire.dumps(inner).decode()


def _refuse(context: ToolContext, arguments: Json) -> str:
    """Only a call that could not be unpacked gets here."""
    raise ToolError(f"Nothing ran: {_unknown(str(arguments['name']), _served(context.agent.tools()))}")


def _strangers(spec: ToolSpec, given: Json) -> list[str]:
    rules = spec.parameters
    is_open = rules.get("additionalProperties") or rules.keys() & {"patternProperties", *schemas.ROOT_RULES}
    known = (*rules["properties"], *rules.get("required", ()))
    return [] if is_open or not rules["properties"] else [name for name in given if name not in known]


def _parse_guess(spec: ToolSpec, text: str) -> Json:
    """The model may not have seen the schema. A server would pass over a guessed name, and act without it."""
    try:
        given = outside_tools.parse(spec, text)
        for name in _strangers(spec, given):
            raise ToolError(f"Nothing ran: it has no argument {name[:ECHO_CHARACTERS]}.")
    except ToolError as error:
        raise ToolError(f"{error}\n{_described(spec)}") from None
    return given


def _run_guess(tool: Tool, context: ToolContext, arguments: Json) -> str:
    assert tool.run
    try:
        return tool.run(context, arguments)
    except ToolError as error:
        if outside_tools.misfit(tool.spec.parameters, arguments):
            raise ToolError(f"{error}\n{_described(tool.spec)}") from None
        raise


def with_lookup(tools: Iterable[Tool]) -> list[Tool]:
    """A few tools come back as they are. Each agent then counts again, as it may be offered only some."""
    sized = [
        tool._replace(spec_bytes=len(tool.spec.description) + len(wire.dumps(tool.spec.parameters)))
        for tool in tools
    ]
    if not are_many(sized):
        return sized
    own = partial(
        Tool,
        summarize=outside_tools.summarize,
        assess=harmless,
        origin="MCP servers",
        only_reads=True,
        overlaps=True,
        serves_carried=True,
    )
    return [
        *(t._replace(carrier=_CALL.name, parse=_parse_guess, run=partial(_run_guess, t)) for t in sized),
        own(_LOOKUP, run=_look_up, parse=_parse_lookup, more=_names),
        own(_CALL, run=_refuse, parse=outside_tools.parse, unpack=_unpacked),
    ]
