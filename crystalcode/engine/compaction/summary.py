"""Has a model write the summary, in as many pieces as its window needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from crystalcode.base import wording
from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, Item, Message, ToolCall, ToolResult, unmarked
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.todos import todo_list
from crystalcode.engine.models import auxiliary, selector
from crystalcode.engine.tool import AgentView
from crystalcode.providers.errors import ProviderError

_MIN_PIECE_BYTES = 2000
_MAX_SUMMARY_TOKENS = 16_384
_PROMPT_TOKENS = 800
_TEMPLATE = """### Goal
### Instructions and limits from the user
### Findings and decisions
### Done
### Remaining, with the very next step
### Files that matter"""
# It follows the prompt instead of filling a slot, so that it also works with a user's own prompt file.
_WISH = (
    "\n\nThe user says what matters most in this summary. Follow that, also for what an earlier summary "
    "holds, and shorten the rest first:\n"
)


class Compactable(AgentView, Protocol):
    def reworded(self, part: str, text: str, cancel: Cancel) -> str:
        """What the plugins make of a compaction's `prompt` or `summary`."""


def _line(item: Item) -> str:
    if isinstance(item, Message):
        return f"[{item.role}] {unmarked(item.text)}"
    if isinstance(item, ToolCall):
        return f"[tool call] {item.name} {wording.abridged(item.arguments, 1000)}"
    if isinstance(item, ToolResult):
        return f"[tool {'result' if item.ok else 'failure'}] {wording.abridged(unmarked(item.text), 2000)}"
    return ""


def write(agent: Compactable, items: Sequence[Item], earlier: str, cancel: Cancel, wish: str = "") -> str:
    """Has a model summarize the items. Raises ProviderError or UserError."""
    writer = auxiliary.configured(agent.model, Settings.summarizer, "summarizer") or auxiliary.own(
        agent.model, thinking=False
    )
    if writer.target.thinking == "default":
        writer = writer._replace(target=writer.target._replace(thinking=writer.selection.lowest_gear))
    lessons = agent.model.shared.lessons_of(writer.target)
    window = (lessons.is_window_stated and lessons.window) or writer.target.window or selector.ASSUMED_WINDOW
    cap = min(
        agent.model.limits.ceiling // 4,
        _MAX_SUMMARY_TOKENS,
        writer.selection.model.max_tokens or window,
        window // 2,
    )
    writer = writer._replace(target=writer.target._replace(max_tokens=cap))
    left, summary = "\n".join(filter(None, map(_line, items))), earlier
    # Three bytes a token is cautious; if the server counts otherwise, the pieces get smaller.
    piece_bytes = max(_MIN_PIECE_BYTES, 3 * (window - cap - _PROMPT_TOKENS))
    if len(wish.encode()) > piece_bytes // 2:
        raise UserError("That text leaves the summarizer too little room. Say what to keep in fewer words.")
    wish = wish and _WISH + wish
    while left:
        room = max(_MIN_PIECE_BYTES, piece_bytes - len((summary + wish).encode()))
        piece = left[:room].encode()[:room].decode("utf-8", "ignore")
        if piece != left and (line_end := piece.rfind("\n", len(piece) // 2)) >= 0:
            piece = piece[: line_end + 1]
        try:
            summary = _fold(agent, writer, summary, piece, wish, cap, cancel)
            left = left[len(piece) :]
        except ProviderError as error:
            if not error.refused or len(piece.encode()) <= _MIN_PIECE_BYTES:
                raise
            # A refusal in other words may not be about size at all, so it gets fewer tries.
            piece_bytes = min(piece_bytes, len((summary + piece + wish).encode())) // (
                2 if error.overflow else 6
            )
    return agent.reworded("summary", summary, cancel)


def _fold(
    agent: Compactable,
    writer: auxiliary.AuxiliaryModel,
    earlier: str,
    piece: str,
    wish: str,
    cap: int,
    cancel: Cancel,
) -> str:
    """Has the writer fold one piece of the conversation into the summary so far."""
    todos = agent.thread.state.todos
    task = "Update the earlier summary with" if earlier else "Summarize"
    slots = {
        "conversation": piece,
        "prior_summary_section": earlier and f"<earlier_summary>\n{earlier}\n</earlier_summary>",
        "summary_task": f"{task} the conversation above, in at most {max(100, cap // 3)} words.",
        "output_template": _TEMPLATE,
        "todos_section": f"The todo list:\n{todo_list(todos)}" if todos else "",
    }
    text, question = (agent.render(f"compaction.{part}", slots) for part in ("system", "user"))
    question = agent.reworded("prompt", question + wish, cancel)
    reply = auxiliary.ask_with_retries(agent.model, writer, "summary", text, question, cancel)
    written = auxiliary.text_of(reply)
    # A model that wrote on past the length it was given would do so again, and has said the most part.
    ran_on = reply.finish == "length" and len(written) >= 2 * cap
    if not (ran_on or (reply.finish == "stop" and written)):
        raise ProviderError(f"The summary came back {'empty' if reply.finish == 'stop' else 'cut short'}.")
    return written
