"""`/compact`: summarizes now, steered by any text, or sets how summaries are made."""

from __future__ import annotations

import re

from crystalcode.base.errors import UserError
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.auxiliary_models import choose, side_words, tune
from crystalcode.engine.commands.preferences import flip, model_names
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import SWITCH, Call, Command, Output, split, tree
from crystalcode.providers.target import EFFORTS

_SWITCHES = {
    "summary": (Settings.show_summary, "Show manual summaries"),
    "auto": (Settings.show_automatic_summary, "Show automatic summaries"),
    "automatic": (Settings.show_automatic_summary, "Show automatic summaries"),
    "micro": (Settings.micro, "Microcompaction"),
}
_SETTINGS = ("model", "thinking", *_SWITCHES)
_MOST_SETTING_WORDS = 2  # After the setting's name.
_LIKENESS = 0.75
_QUOTE = "If that was what to keep, put it in double quotes."


def _closest(word: str, names: tuple[str, ...]) -> str:
    from difflib import get_close_matches

    return "".join(get_close_matches(word[:40], names, 1, _LIKENESS))


def _is_value(session: Session, word: str) -> bool:
    """Whether a word reads as a setting's value, and not as prose."""
    providers = tuple(session.model.shared.catalog.providers)
    is_named = word.lower() in (*SWITCH, *EFFORTS, "default") or word in model_names(session, [])
    return is_named or bool(re.search(r"\d", word) or _closest(word.lower(), providers))


def _is_setting(session: Session, words: list[str]) -> bool:
    """Tells a setting from a sentence that starts like one. Raises UserError for a misspelt one."""
    verb, rest = words[0].lower(), words[1:]
    if verb == "model" and rest[1:] and rest[0].lower() in session.model.shared.catalog.providers:
        return True
    if len(rest) > _MOST_SETTING_WORDS:
        return False
    has_value = any(_is_value(session, word) for word in rest)
    if verb in _SETTINGS:
        return has_value or not rest[1:]
    if verb != "full" and (has_value or not rest) and (meant := _closest(verb, (*_SETTINGS, "full"))):
        raise UserError(f"Nothing was compacted. Is /compact {meant} meant? {_QUOTE}")
    return False


def _set(call: Call[Session]) -> str:
    session, (verb, rest) = call.session, call.split()
    if verb == "thinking":
        return tune(rest, Settings.summarizer, "summarizer", verb)
    if verb in _SWITCHES:
        setting, caption = _SWITCHES[verb]
        return f"{caption}: {flip(rest, setting)}"
    # Any id may be asked of a provider, so "model changes" would be saved as the summarizer.
    endpoint, word = session.model.selection.endpoint, " ".join(rest.words)
    if word.isalpha() and endpoint.models and not (endpoint.runs_weights or _is_value(session, word)):
        raise UserError(f"No model {word} is listed. To use it all the same, name its provider first.")
    return choose(rest, Settings.summarizer, "summarizer")


def _compact(call: Call[Session]) -> Output:
    from crystalcode.engine.compaction.compact import compact

    text = well_formed(unmarked("".join(call.words))).strip()
    if text and text[0] != '"' and _is_setting(call.session, words := split(text)):
        try:
            return _set(call.with_words(words))
        except UserError as error:
            raise UserError(f"{error} {_QUOTE}") from None
    if not call.session.thread.items:
        raise UserError("Nothing earlier to compact.")
    full = re.match(r"(?i)full(\s+|$)", text)
    compact(call.session, "full" if full else "manual", call.cancel, wish=text[full.end() if full else 0 :])
    return None


COMMANDS = (
    Command(
        ("compact", "summarize"),
        "[[full] what to keep | model ... | micro ...]",
        "Summarize the earlier conversation, or set how",
        _compact,
        tree(
            {
                "full": (),
                "model": side_words,
                "thinking": (),
                **dict.fromkeys(("summary", "auto", "micro"), SWITCH),
            }
        ),
        busy_forms=r"(model|(summary|auto|automatic)(\s+(on|off))?)\s*",
        raw=True,
    ),
)
