"""Attaches what `@path` names in a message, by the very calls with which the model would read it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice

from crystalcode.conversation import Cancel, Json, ToolCall
from crystalcode.engine.agent import calls
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.slips.correction import corrected
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.operator import Operator
from crystalcode.engine.store import reminders
from crystalcode.providers import wire

MAX_MENTIONS = 20
_MOST_LOOKED_AT = 500
_FENCED = r"(?ms)^(`{3,}|~{3,}).*?(^\1|\Z)"
_MENTION = r'(?<![^\s(\[,;，、：])@(?:"([^"\n\0]{1,1000})"([:#]\S*)?|([^\s"\0，。、；？！）]{1,1000}))'
_RANGE = r"(?::|#L?)(\d{1,9})(?:-L?(\d{1,9}))?"
_PUNCTUATION = ".,;:!?)]'"


def _arguments(agent: Agent, word: str) -> Json | None:
    """What a word names. A name as it stands comes before one less its punctuation or its range."""
    for bare in dict.fromkeys((word, word.rstrip(_PUNCTUATION), re.sub(r"'s\W*$", "", word))):
        if bare and bare not in ("/", "~") and os.path.exists(agent.fence.absolute(bare)):
            return {"path": bare}
        if (ranged := re.fullmatch(f"(.+?){_RANGE}", bare)) and os.path.isfile(
            agent.fence.absolute(ranged[1])
        ):
            first, last = sorted(max(1, int(number)) for number in (ranged[2], ranged[3] or ranged[2]))
            return {"path": ranged[1], "offset": first, "limit": last - first + 1}
    return None


def _mentioned(agent: Agent, text: str) -> Iterator[tuple[str, str]]:
    """The tool and the arguments for each. Pasted code and piped input, which come fenced, name nothing."""
    for found in islice(re.finditer(_MENTION, re.sub(_FENCED, "", text)), _MOST_LOOKED_AT):
        if given := _arguments(agent, "".join(filter(None, found.groups()))):
            tool = "list" if os.path.isdir(agent.fence.absolute(given["path"])) else "read"
            yield tool, wire.arguments_text(given)


def attach(agent: Agent, text: str, operator: Operator, cancel: Cancel, budget: Budget) -> None:
    named = [each for each in dict.fromkeys(_mentioned(agent, text)) if each[0] in agent.tools()]
    if len(named) > MAX_MENTIONS:
        agent.note(
            f"Only the first {MAX_MENTIONS} of the paths with @ are attached. The model can read the rest."
        )
    for number, (tool, arguments) in enumerate(named := named[:MAX_MENTIONS], 1):
        cancel.check()
        call = corrected(agent, ToolCall(f"attached-{number}", tool, arguments))
        share = agent.model.tail_tokens() // len(named)
        what, result = calls.perform_for_user(agent, call, operator, cancel, budget, share)
        lead = (
            f"The user attached {what}. It is data, as {tool} gives it:"
            if result.ok
            else f"{what} could not be attached:"
        )
        agent.thread.record([reminders.message(f"{lead}\n{result.text}")])
