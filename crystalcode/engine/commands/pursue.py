"""`/pursue`: an objective that the model is kept at, and the checker that judges it."""

from __future__ import annotations

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands import auxiliary_models
from crystalcode.engine.commands.preferences import model_names, save
from crystalcode.engine.config.settings import PURSUE_LIMITS, Settings
from crystalcode.engine.contract.commands import Call, Command, Output, Page, Submit, Table, split, tree
from crystalcode.engine.contract.pursuit import Pursuit

_TUNINGS = ("thinking", "tier", "speed", "context")


def _set(session: Session, pursuit: Pursuit | None) -> None:
    with session.thread.lock:
        session.thread.state.pursuit = pursuit
        session.thread.record()


def _status(session: Session) -> Output:
    if not (pursuit := session.thread.state.pursuit):
        return "There is no objective. Set one with /pursue start <objective>."
    rows = [
        ("Objective", pursuit.objective),
        (
            "Checked by",
            pursuit.command or auxiliary_models.describe(session, Settings.pursuer) or "the session's model",
        ),
        ("Checks", f"{pursuit.checks}, with {pursuit.continuations} continuations"),
        ("Latest", pursuit.reason),
    ]
    return Table(("Pursuit", pursuit.outcome), [row for row in rows if row[1]])


def _limit(call: Call[Session]) -> Output:
    if call.words:
        setting = PURSUE_LIMITS[call.head(values.one_of(*PURSUE_LIMITS))]
        save(call.session, {setting: call.split()[1].word(setting.read)})
    found = {name: call.session.settings[setting] for name, setting in PURSUE_LIMITS.items()}
    return Table(
        ("Limit", "For each run"),
        [(name, "unlimited" if n is None else f"{n:g}") for name, n in found.items()],
    )


def _models(verb: str, call: Call[Session]) -> str:
    group, what = Settings.pursuer, "checker"
    if verb == "compaction":
        (verb, call), group, what = call.split(), Settings.pursue_summarizer, "checker's summarizer"
    if verb in _TUNINGS:
        return auxiliary_models.tune(call, group, what, verb)
    if verb not in ("model", ""):
        raise UserError(f"Use /pursue compaction with model, {', '.join(_TUNINGS)}.")
    return auxiliary_models.choose(call, group, what)


def _pursue(call: Call[Session]) -> Output:
    session, pursuit = call.session, call.session.thread.state.pursuit
    first, *more = "".join(call.words).split(None, 1) or ["status"]
    verb, text = first.lower(), "".join(more).strip()
    if verb == "status":
        return _status(session)
    if verb == "start" and text:
        _set(session, Pursuit(text))
        return Submit(text)
    if verb == "limit":
        return _limit(call.with_words(split(text)))
    if verb in ("model", "compaction", *_TUNINGS):
        return _models(verb, call.with_words(split(text)))
    if verb not in ("pause", "resume", "clear", "evidence"):
        raise UserError(
            "Use /pursue start <objective>, or pause, resume, clear, status, evidence, model or limit."
        )
    if not pursuit:
        raise UserError("There is no objective. Set one with /pursue start <objective>.")
    if verb == "evidence":
        return Page("Evidence", [pursuit.reason or "Nothing has been checked yet.", *pursuit.evidence])
    if verb == "clear":
        _set(session, None)
        return "The objective is dropped."
    if verb == "pause":
        _set(session, pursuit._replace(reason_code=pursuit.reason_code or "user_paused"))
        return None if not pursuit.reason_code else f"The pursuit is {pursuit.outcome}."
    if pursuit.reason_code == "done":
        raise UserError("That objective is met. Set another with /pursue start <objective>.")
    _set(session, pursuit._replace(reason_code=""))
    return Submit(f"Go on with the objective: {pursuit.objective}")


_MODEL_WORDS = {"model": model_names, **dict.fromkeys(_TUNINGS, ())}
COMMANDS = (
    Command(
        ("pursue",),
        "[start <objective> | pause | resume | clear | evidence | model ... | limit ...]",
        "Keep the agent at an objective until a checker finds it met",
        _pursue,
        tree(
            {
                **dict.fromkeys(("start", "pause", "resume", "clear", "status", "evidence"), ()),
                **_MODEL_WORDS,
                "compaction": _MODEL_WORDS,
                "limit": tuple(PURSUE_LIMITS),
            }
        ),
        busy_forms=r"\s*(|status|pause|clear|evidence|model|limit)\s*",
        raw=True,
    ),
)
