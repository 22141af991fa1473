"""`/status` and `/stats`."""

from __future__ import annotations

import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from typing import Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.base.wording import dollars
from crystalcode.conversation import Usage, add_usage
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.auxiliary_models import describe
from crystalcode.engine.config import project_file
from crystalcode.engine.config.setting import RetrySettings
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import ANY, Call, Command, Output, Page, Table, tree
from crystalcode.engine.store import header, log, reading
from crystalcode.engine.store.log_reader import LogReader
from crystalcode.engine.store.state import State

_STATS_FORM = r"(?: (?P<all>all)| (?P<days>[1-9]\d{0,4})d| tools (?P<tools>\d{1,4}))*"
_DAY_SECONDS = 86_400
_SHOWN_TOOLS = 10
_BAR_COLUMNS = 20


def _card(title: str, rows: Iterable[tuple[str, object]]) -> Table:
    def shown(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return f"{value:,}" if isinstance(value, int) else str(value)

    return Table((title, ""), [(name, shown(value)) for name, value in rows if value not in (None, "")])


def _tokens(usage: Usage | None, cost: float = 0) -> list[tuple[str, object]]:
    if usage is None:
        return [("Usage", "not reported")]
    counts = [
        ("Input", usage.input),
        ("Cached input", usage.cached),
        ("Output", usage.output),
        ("Reasoning", usage.reasoning),
    ]
    return [*counts, ("Total", usage.input + usage.output), ("Cost (estimate)", dollars(cost))]


def _retry(settings: Settings, policy: RetrySettings) -> str:
    on, times, delay, factor, _, cap = (settings.values[setting] for setting in policy)
    return f"{times} times, from {delay:g}s by {factor:g} to {cap:g}s" if on else "off"


def _status(call: Call[Session]) -> Output:
    session = call.session
    settings, state, target = session.settings, session.thread.state, session.model.target
    full = bool(call.words) and bool(call.word(values.one_of("full")))
    sides = (
        ("Reviewer", Settings.reviewer),
        ("Second reviewer", Settings.second_reviewer),
        ("Summarizer", Settings.summarizer),
        ("Image model", Settings.describer),
    )
    prompt_set, last, host = session.library.texts.set, state.last_usage, session.services.extensions
    cards: list[str | Table] = [
        _card(
            "Workspace",
            [
                ("Path", session.fence.workspace),
                ("Session", session.thread.log.id),
                ("Mode", session.role.title),
                ("Approval", settings.approval),
                ("Sandbox", settings.sandbox),
                ("Project file", session.choices.file.path),
                ("It asks for", project_file.described(session.choices.file.values)),
                *((f"May {mode}", path) for path, mode in state.access.items()),
            ],
        ),
        _card(
            "Model",
            [
                ("Provider", session.model.selection.endpoint.provider),
                ("Model", session.model.selection.label),
                ("Thinking", target.thinking),
                ("Tier", target.tier),
                ("Speed", target.speed),
                *((name, describe(session, group)) for name, group in sides),
            ],
        ),
        _card(
            "Tokens",
            [
                ("Window", session.model.window),
                ("Compacts at", session.model.limits.ceiling),
                ("In context", session.thread.context_size() if session.thread.items else None),
                *_tokens(state.total_usage, state.cost),
            ],
        ),
        _card(
            "Options",
            [
                ("Prompt set", prompt_set.name if prompt_set else "default"),
                ("Attachments", ", ".join(entry.name for entry in session.library.texts.attachments)),
                ("Skills", settings.skills and len(session.library.skills)),
                ("Tool sets", settings.tool_sets and sum(bool(each.tools) for each in host.sets)),
                ("Plugins", settings.plugins and len(host.plugins.loaded if host.plugins else ())),
                ("MCP servers", settings.mcp and len(host.servers.open if host.servers else ())),
                ("Agents", session.library.offers_agents),
                ("Microcompaction", settings.micro),
                ("Theme", settings.theme),
            ],
        ),
    ]
    if full:
        cards += [
            _card(
                "Retries",
                [
                    ("Requests", _retry(settings, Settings.retry)),
                    ("Reviews", _retry(settings, Settings.approval_retry)),
                ],
            ),
            _card("Last request", _tokens(last)),
            _card("Activity", _activity([state])),
            _card(
                "Tools",
                [
                    ("Offered", ", ".join(session.tools())),
                    ("Disabled", ", ".join(sorted(session.disabled_tools()))),
                ],
            ),
        ]
    return cards


def _activity(states: list[State]) -> list[tuple[str, object]]:
    return [
        ("Messages", sum(state.user_turns for state in states)),
        ("Model calls", sum(state.model_calls for state in states)),
        ("Tool calls", sum(state.tool_calls for state in states)),
        ("Children", sum(len(state.children) for state in states)),
    ]


def _subtract(state: State, copied: State) -> None:
    """Takes out what a fork began with, since its source spent that and is counted too."""
    for name in ("user_turns", "model_calls", "tool_calls", "cost"):
        setattr(state, name, getattr(state, name) - getattr(copied, name))
    if before := copied.total_usage:
        counts: list[Any] = [count and -count for count in before]
        state.total_usage = add_usage(state.total_usage, Usage(*counts))
    state.tool_counts = dict(Counter(state.tool_counts) - Counter(copied.tool_counts))
    state.children = {key: child for key, child in state.children.items() if key not in copied.children}


def _saved_state(session: Session, session_id: str) -> State | None:
    from crystalcode.engine.store import copies

    home = session.settings.home
    try:
        if not os.path.exists(path := log.path_of(home, session_id)):
            return copies.original_state(copies.read_original(copies.original_path(home, session_id)))
        with open(path, "rb") as file:
            start = len(file.readline(header.MAX_BYTES))
            state = reading.replayed(reader := LogReader(file.fileno())).state
            if isinstance(copied := header.read(file.fileno()).get("copiedBytes"), int) and copied > 0:
                end = min(start + copied, reader.size)
                _subtract(state, reading.replayed(reader, end).state)
            return state
    except (OSError, UserError):
        session.note(f"Left session {session_id} out: it cannot be read.")
        return None


def _stats(call: Call[Session]) -> Output:
    from crystalcode.engine.store import listing

    session = call.session
    asked = re.fullmatch(_STATS_FORM, "".join(f" {word}" for word in call.words).lower())
    if not asked:
        raise UserError("Use /stats [all] [<days>d] [tools <count>].")
    days, workspace = asked["days"], None if asked["all"] else session.fence.workspace
    since = time.time() - _DAY_SECONDS * int(days) if days else 0
    found = listing.sessions(session.settings.home, workspace)
    found = [saved for saved in found if saved.updated >= since]
    states = [state for saved in found if (state := _saved_state(session, saved.id))]
    usage = reduce(add_usage, (state.total_usage for state in states), None)
    calls = sum((Counter(state.tool_counts) for state in states), Counter[str]())
    most = max(calls.values(), default=1)
    bars = [
        (name, f"{count:,}", "█" * max(1, _BAR_COLUMNS * count // most))
        for name, count in calls.most_common(int(asked["tools"] or _SHOWN_TOOLS))
    ]
    scope = workspace or "All workspaces"
    if days:
        scope += f", last {days} days"
    overview = [
        ("Scope", scope),
        ("Sessions", len(states)),
        ("Days", len({saved.when[: len("YYYY-MM-DD")] for saved in found})),
    ]
    cost = sum(state.cost for state in states)
    return Page(
        "Stats",
        [
            _card("Overview", [*overview, *_activity(states)]),
            _card("Tokens", _tokens(usage, cost)),
            Table(("Tools", "Calls", ""), bars),
        ],
    )


COMMANDS = (
    Command(
        ("status",), "[full]", "Show the workspace, model, tokens and options", _status, tree(("full",)), ANY
    ),
    Command(
        ("stats",),
        "[all] [<N>d] [tools <count>]",
        "Show totals over saved sessions",
        _stats,
        tree(("all", "7d", "30d", "tools")),
        ANY,
        slow=True,
    ),
)
