"""A call as a hook expects it: under Claude Code's names for the tool and its arguments."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from crystalcode.base.record import Record
from crystalcode.conversation import Json, ToolCall, ToolResult, unmarked
from crystalcode.engine.approvals.rulings import Deed
from crystalcode.engine.config import tool_names
from crystalcode.engine.workspace.fence import Fence
from crystalcode.providers import wire

_FILE = {"path": "file_path"}
_THEIR_ARGUMENTS = {
    **dict.fromkeys(("read", "view_image", "query", "edit"), _FILE),
    "write": {**_FILE, "contents": "content"},
    "search": {"query": "pattern"},
    "bash_write": {"text": "command"},
    "task": {"agent": "subagent_type", "label": "description"},
    "skill": {"name": "skill"},
}
_RUN_NOTHING = ("bash_status", "bash_logs", "bash_stop")
_SECTION = r"(?mi)^\s*\*\*\* *(Add|Update|Delete) File: *(.+?)\s*$"


class Use(Record):
    name: str
    given: Json

    def deed(self, call: ToolCall) -> Deed:
        path, name = self.given.get("file_path") or self.given.get("path"), self.given.get("subagent_type")
        return Deed(
            call.name,
            [path] if isinstance(path, str) else [],
            self.name in ("Edit", "Write"),
            str(self.given.get("command", "")) * (self.name == "Bash"),
            str(self.given.get("url", "")),
            str(name or self.given.get("skill", "")),
        )


def _of_patch(text: str) -> Iterator[Use]:
    """One for each file, or a hook that guards or formats a file would be passed by."""
    pieces = re.split(_SECTION, text)[1:]
    for verb, path, body in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        old, new = ("\n".join(re.findall(rf"(?m)^[{mark} ](.*)", body)) for mark in "-+")
        if verb.lower() == "add":
            yield Use("Write", {"file_path": path, "content": f"{new}\n"})
            continue
        for each in (path, *re.findall(r"(?mi)^\s*\*\*\* *Move to: *(.+?)\s*$", body)):
            yield Use("Edit", {"file_path": each, "old_string": old, "new_string": new})


def uses(call: ToolCall, fence: Fence) -> list[Use]:
    given, names = wire.arguments_object(call.arguments), _THEIR_ARGUMENTS.get(call.name, {})
    name = call.name if call.name in _RUN_NOTHING else tool_names.theirs(call.name)
    found = [Use(name, {names.get(key, key): value for key, value in given.items()})]
    if call.name == "apply_patch":
        found = [*_of_patch(str(given.get("patchText")))] or found
    for use in found if call.name != name else ():
        if isinstance(path := use.given.get("file_path"), str):
            use.given["file_path"] = os.path.normpath(fence.absolute(path.replace("\0", "")))
    return found


def rewritten(call: ToolCall, given: Json) -> ToolCall:
    """The call with a hook's `updatedInput`, in our own names."""
    ours = {theirs: name for name, theirs in _THEIR_ARGUMENTS.get(call.name, {}).items()}
    return call._replace(arguments=wire.arguments_text({ours.get(k, k): v for k, v in given.items()}))


def response(use: Use, result: ToolResult) -> Json:
    text = unmarked(result.text)
    if use.name == "Bash":
        return {"stdout": text.removeprefix("exit 0\n"), "stderr": "", "interrupted": False}
    named = {"filePath": use.given["file_path"]} if "file_path" in use.given else {}
    return {**named, "success": result.ok, "output": text}
