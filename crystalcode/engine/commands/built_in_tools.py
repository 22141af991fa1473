"""`/tools builtin`: which built-in tools are hidden from the model."""

from __future__ import annotations

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.engine.agent.session import Session
from crystalcode.engine.commands.preferences import save
from crystalcode.engine.config.setting import ToolLists
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract.commands import Call, Output, Table, one_word


def run(call: Call[Session]) -> Output:
    session, words = call.session, [word.lower() for word in call.words]
    built_in = session.services.toolbox.built_in
    for_session = words[:1] == ["session"]
    if for_session:
        del words[0]
    modes = [words.pop(0)] if words[:1] in (["plan"], ["work"]) else ["plan", "work"]
    action = call.with_words(words or ["show"]).head(values.one_of("show", "enable", "disable"))
    if (words[1:] and words[1] not in built_in) or (action != "show" and not words[1:]):
        raise UserError(f"Name a built-in tool: {', '.join(built_in)}.")

    def change(lists: ToolLists) -> ToolLists:
        changed = dict(lists)
        for mode in modes:
            others = [name for name in lists.get(mode, ()) if name != words[1]]
            changed[mode] = [*others, words[1]] if action == "disable" else others
        return {mode: names for mode, names in changed.items() if names}

    if action != "show":
        if for_session:
            session.thread.state.disabled_tools = change(session.thread.state.disabled_tools)
            session.thread.record()
        else:
            save(session, {Settings.disabled_tools: change})
        session.refresh()
    lists = {
        "saved": session.settings.disabled_tools,
        "flag": session.services.terms.disabled_tools,
        "session": session.thread.state.disabled_tools,
    }

    def status(name: str, mode: str) -> str:
        off = [source for source, each in lists.items() if name in each.get(mode, ())]
        tool = built_in[name]
        if mode not in tool.modes:
            return "-"
        if off:
            return f"off ({', '.join(off)})"
        return "on" if tool.offered(session) else "not offered"

    rows = [(name, *(status(name, mode) for mode in modes)) for name in words[1:2] or built_in]
    return Table(("Tool", *map(str.capitalize, modes)), rows)


_TOOL_ACTIONS = dict.fromkeys(
    ("show", "enable", "disable"), one_word(lambda session: session.services.toolbox.built_in)
)
_TOOL_MODES = {"plan": _TOOL_ACTIONS, "work": _TOOL_ACTIONS, **_TOOL_ACTIONS}
CHOICES = {"session": _TOOL_MODES, **_TOOL_MODES}
