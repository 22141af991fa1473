"""Begins a turn with the skill or command file that the user has named.

The typed line is the user's message. The file's text follows it as one of ours, because it may hold the
output of commands, which a reviewer must not take for the user's words.
"""

from __future__ import annotations

import os

from crystalcode.base.errors import reason
from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel, ToolCall, unmarked, well_formed
from crystalcode.engine.agent import calls, mentions
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.operator import Operator
from crystalcode.engine.library import skills
from crystalcode.engine.library.expansion import Expansion, Inline
from crystalcode.engine.library.skills import Skill
from crystalcode.engine.store import reminders
from crystalcode.engine.store.model_context import CHARACTERS_PER_TOKEN
from crystalcode.engine.tools import delegation
from crystalcode.providers import wire
from crystalcode.providers.errors import ProviderError


def _is_agreed(agent: Agent, skill: Skill) -> bool:
    """Consent is for what the file said when it was given."""
    if not (skill.is_project and (skill.inline or skill.allowed_tools)):
        return True
    from crystalcode.engine.extensions.foreign_code import command_digest

    return agent.services.extensions.digest_agreed(skill.path) == command_digest(skill)


def _expanded(
    agent: Agent, listed: Skill, typed: str, operator: Operator, cancel: Cancel, budget: Budget
) -> tuple[str, str]:
    """Its text, and that without the output of commands. Raises OSError or ValueError."""
    skill = listed.as_it_is_now(agent.fence)
    if os.path.getsize(skill.path) > skills.MAX_SKILL_BYTES:
        raise ValueError(f"it is over {skills.MAX_SKILL_BYTES >> 10} KiB")
    variables = delegation.variables_for(agent, skill)
    pieces, is_agreed = Expansion(skill, typed, variables).pieces(), _is_agreed(agent, skill)
    if is_agreed:
        agent.services.rules.allow_for_turn(
            [*map(Expansion(skill, None, variables).text, skill.allowed_tools)]
        )
    elif skill.inline or skill.allowed_tools:
        how = "/hooks reload asks about it" if agent.is_attended else "--claude-config on agrees to it"
        agent.note(
            f"You have not agreed to the code in {agent.fence.shown(skill.path)}, so its inline commands "
            f"do not run and its allowed-tools allow nothing. {how}."
        )
    share = agent.model.tail_tokens() // max(1, len(skill.inline))

    def filled(number: int, piece: str | Inline) -> str:
        if isinstance(piece, str):
            return piece
        if not is_agreed:
            return f"[not run: {piece.command}]"
        call = ToolCall(f"inline-{number}", "bash", wire.arguments_text({"command": piece.command}))
        what, result = calls.perform_for_user(agent, call, operator, cancel, budget, share)
        cancel.check()
        if not result.ok:
            raise ValueError(f"its command `{one_line(what)}` failed or was not allowed")
        return result.text.removeprefix("exit 0\n").rstrip("\n")

    text = "".join(filled(number, piece) for number, piece in enumerate(pieces))
    about = "" if skill.is_command else f"{delegation.whereabouts(skill)}\n\n"
    return about + text, " ".join(piece for piece in pieces if isinstance(piece, str))


def attach(agent: Agent, line: str, operator: Operator, cancel: Cancel, budget: Budget) -> None:
    """`line` is a name in `library.commands` and the arguments. A failure takes the user's message back."""
    name, _, typed = line.partition(" ")
    try:
        if (skill := agent.library.commands.get(name)) is None:
            raise ValueError("its file is gone")
        text, written = _expanded(agent, skill, unmarked(typed), operator, cancel, budget)
        if len(text) // CHARACTERS_PER_TOKEN > agent.model.limits.ceiling - agent.thread.prefix_tokens():
            raise ValueError("its text does not fit the model's window")
    except (OSError, ValueError) as error:
        agent.thread.retract()
        why = reason(error) if isinstance(error, OSError) else error
        raise ProviderError(f"/{name} was cancelled, and nothing was sent: {why}.") from None
    text = well_formed(unmarked(agent.masker.masked(text)))
    lead = f"The user's /{name} stands for the text below.\nCarry it out as their request."
    agent.thread.command_text = text
    agent.thread.record([reminders.message(f"{lead}\n\n{text}")])
    mentions.attach(agent, f"{written}\n{typed}", operator, cancel, budget)
