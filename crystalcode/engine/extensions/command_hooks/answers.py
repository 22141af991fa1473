"""Runs one hook's command, and reads what it says by its exit code and its output."""

from __future__ import annotations

import os
import tempfile
from typing import Any

from crystalcode.base.errors import reason
from crystalcode.base.record import Record
from crystalcode.base.wording import abridged, one_line, printable
from crystalcode.conversation import Cancel, Json, unmarked, well_formed
from crystalcode.engine.extensions.command_hooks.handlers import Handler
from crystalcode.engine.tool import AgentView
from crystalcode.providers import wire

MAX_HOOK_TEXT_CHARACTERS = 10_000
_KEPT_BYTES = 4 << 20  # An `updatedInput` may hold a whole file.
_BLOCKING_CODE = 2
_WITH_CONTEXT = ("SessionStart", "UserPromptSubmit")  # Their plain output is for the model.


class HookAnswer(Record):
    objection: str = ""  # Why it blocks.
    context: str = ""
    decision: str = ""  # "ask" or "allow", before a call.
    reason: str = ""
    updated: Json | None = None
    ends_turn: bool = False


def _started(
    agent: AgentView, handler: Handler, sent: bytes, cancel: Cancel
) -> tuple[int | None, bytes, bytes]:
    """The exit code, or None if it was stopped, and both outputs. Raises OSError."""
    folder, printed = handler.file.folder, bytearray()
    variables = {"CLAUDE_PROJECT_DIR": folder, "CRYSTAL_PROJECT_DIR": folder}
    argv = [agent.shell.program, "-c", handler.command]
    if handler.arguments is not None:
        argv = [
            word.replace("${CLAUDE_PROJECT_DIR}", folder) for word in (handler.command, *handler.arguments)
        ]
    # Files need no thread to feed or drain them, and a hook need not read its input.
    with tempfile.TemporaryFile() as its_input, tempfile.TemporaryFile() as errors:
        its_input.write(sent)
        its_input.seek(0)
        process = agent.shell.spawn(argv, folder, variables, its_input.fileno(), errors.fileno())
        ending = process.run(
            lambda chunk: printed.extend(chunk[: _KEPT_BYTES + 1 - len(printed)]), handler.seconds, cancel
        )
        code = process.exit_code if ending == "exited" else None
        return code, bytes(printed), os.pread(errors.fileno(), _KEPT_BYTES, 0)


def run(agent: AgentView, handler: Handler, event: Json, cancel: Cancel) -> HookAnswer:
    def text(value: Any) -> str:
        masked = agent.masker.masked(well_formed(value)) if isinstance(value, str) else ""
        return abridged(printable(unmarked(masked)).strip(), MAX_HOOK_TEXT_CHARACTERS)

    def failed(how: str) -> HookAnswer:
        if not handler.is_async:  # The session's end stops those.
            agent.note(f"The {handler.event} hook `{one_line(text(handler.line), 80)}` {how}")
        return HookAnswer()

    try:
        code, *outputs = _started(agent, handler, wire.dumps(event), cancel)
    except OSError as error:
        return failed(f"could not start: {reason(error)}.")
    printed, errors = (each.decode("utf-8-sig", "replace").strip() for each in outputs)
    if code is None:
        return HookAnswer() if cancel.reason else failed(f"was stopped after {handler.seconds:g} seconds.")
    if code == _BLOCKING_CODE:
        return HookAnswer(text(errors) or text(printed) or "It gave no reason.")
    if code:
        return failed(f"exited with {code}, which blocks nothing. {one_line(text(errors), 300)}".strip())
    if len(outputs[0]) > _KEPT_BYTES and printed.startswith("{"):  # It may have been a refusal.
        return HookAnswer(f"Its answer was over {_KEPT_BYTES >> 20} MiB, and could not be read.")
    if not (said := wire.arguments_object(printed) if printed.startswith("{") else {}):
        return HookAnswer(context=text(printed) * (handler.event in _WITH_CONTEXT and printed != "{}"))
    own = specific if isinstance(specific := said.get("hookSpecificOutput"), dict) else {}
    decision = own.get("permissionDecision") or {"approve": "allow"}.get(str(said.get("decision")), "")
    why = text(own.get("permissionDecisionReason")) or text(said.get("reason"))
    ends = said.get("continue") is False
    if message := text(said.get("systemMessage")):
        agent.note(message)
    if ends:
        agent.note(f"A {handler.event} hook ended the turn. {text(said.get('stopReason'))}".strip())
    blocks = decision == "deny" or said.get("decision") == "block"
    updated = own["updatedInput"] if isinstance(own.get("updatedInput"), dict) else None
    objection = (why or "It gave no reason.") * blocks
    return HookAnswer(objection, text(own.get("additionalContext")), str(decision), why, updated, ends)
