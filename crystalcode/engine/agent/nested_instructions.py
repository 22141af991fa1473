"""Gives a model the instructions for the places that its work has reached, as a message.

The system prompt holds still, and the conversation itself says what has been given. So a resume repeats
nothing, and what a compaction has dropped comes again.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from crystalcode.base.wording import some
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine.library.instructions import MAX_RULE_CHARACTERS, heading
from crystalcode.engine.store import reminders
from crystalcode.engine.store.model_context import CHARACTERS_PER_TOKEN
from crystalcode.engine.workspace.fence import inside

if TYPE_CHECKING:
    from crystalcode.engine.agent.agent import Agent

_LEAD = "More workspace instructions hold for the files at hand: "
_WINDOW_SHARE = 8


def _in_the_project(agent: Agent, given: str) -> str:
    """A child in a work tree gets the instructions of the same place in its parent's workspace."""
    real, own = os.path.realpath(agent.fence.absolute(given)), agent.fence.workspace
    return agent.root.fence.workspace + real[len(own) :] if inside(real, own) else real


def tell(agent: Agent, reached: Iterable[str]) -> None:
    if not (parts := agent.library.nested.parts_for(_in_the_project(agent, path) for path in reached)):
        return
    told = [text for text in map(reminders.text_in, agent.thread.items) if text and text.startswith(_LEAD)]
    parts = [
        part for part in parts if not any(f"\n{well_formed(heading(part.name))}" in text for text in told)
    ]
    if not parts:
        return
    room = min(MAX_RULE_CHARACTERS, agent.model.window * CHARACTERS_PER_TOKEN // _WINDOW_SHARE)
    names, text = some([part.name for part in parts]), agent.library.instructions.joined(parts, room)
    message = f"{_LEAD}{names}.\nFollow them there, before those of the folders above.\n\n{text}"
    agent.thread.record([reminders.message(well_formed(unmarked(agent.masker.masked(message))))])
    agent.note(f"Following {names} too.")
