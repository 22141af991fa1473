"""An MCP server's prompts, as slash commands."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Json, unmarked
from crystalcode.engine.config.tool_names import full_name
from crystalcode.engine.contract.commands import Call, Command, Output, Submit, find
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.results import text_of

if TYPE_CHECKING:
    from crystalcode.engine.mcp.connections import Connection, Connections

_PAIR = r'\s*([^\s="]+)=(?:"((?:[^"\\]|\\.)*)"|([^\s"]*))(?:\s+|\Z)'


def _arguments(text: str, wanted: dict[str, bool], usage: str) -> dict[str, str]:
    given: dict[str, str] = {}
    while text.strip():
        pair = re.match(_PAIR, text, re.S)
        if not pair:
            raise UserError(f'Write each argument as key=value or key="two words". {usage}')
        if pair[1] not in wanted or pair[1] in given:
            raise UserError(
                f"{pair[1]} is {'given twice' if pair[1] in given else 'not an argument'}. {usage}"
            )
        given[pair[1]] = pair[3] if pair[2] is None else re.sub(r'\\(["\\])', r"\1", pair[2])
        text = text[pair.end() :]
    if missing := [name for name, required in wanted.items() if required and name not in given]:
        raise UserError(f"{missing[0]} is missing. {usage}")
    return given


def _run(
    connection: Connection, name: str, wanted: dict[str, bool], usage: str, call: Call[object]
) -> Output:
    params = {"name": name, "arguments": _arguments(" ".join(call.words), wanted, usage)}
    try:
        result = connection.request("prompts/get", params, call.cancel)
    except McpError as error:
        raise UserError(f"{connection.who}: {error}") from None
    messages = result["messages"] if isinstance(result.get("messages"), list) else []
    texts = (text_of(message.get("content")) for message in messages if isinstance(message, dict))
    if text := unmarked("\n\n".join(filter(None, texts))).strip():
        return Submit(text)
    raise UserError(f"The prompt {name} came back empty, so nothing was sent.")


def _complete(wanted: dict[str, bool], subject: object, words: list[str]) -> list[str]:
    return [f"{name}=" for name in wanted if not any(word.startswith(f"{name}=") for word in words)]


def of(connection: Connection, listed: Sequence[Json]) -> Iterator[Command]:
    for entry in listed:
        if not isinstance(name := entry.get("name"), str):
            continue
        declared = entry["arguments"] if isinstance(entry.get("arguments"), list) else []
        wanted = {
            printable(str(e.get("name"))): e.get("required") is True for e in declared if isinstance(e, dict)
        }
        form = " ".join(f"{key}=..." if required else f"[{key}=...]" for key, required in wanted.items())
        verb = full_name(connection.entry.name, name).lower()
        about = one_line(printable(str(entry.get("description") or entry.get("title") or "")), 80)
        run = partial(_run, connection, name, wanted, f"Use /{verb} {form}".strip())
        yield Command((verb,), form, about, run, partial(_complete, wanted), raw=True)


def deferred(connections: Connections, line: str) -> Command:
    """Stands for a prompt whose server has not yet said what it has."""

    def run(call: Call[object]) -> Output:
        connections.wait(call.cancel)
        command, words = find(connections.commands(""), line)
        return command.run(call.with_words(words))

    return Command((line.split()[0][1:].lower(),), "", "", run)
