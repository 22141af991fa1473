"""The arguments that Claude Code, Codex, Gemini CLI and opencode give their tools, as ours.

One that changes what a call does is translated or left in place, so that the call is refused; never dropped.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from typing import Any

from crystalcode.conversation import Json
from crystalcode.engine.agent.agent import Agent
from crystalcode.engine.agent.slips.names import key
from crystalcode.providers import wire

Call = tuple[str, Json]
# Ours, and theirs. A name applies to every tool that has ours.
_NAMES = {
    "path": "file_path absolute_path dir_path file filename target_file directory dir folder",
    "offset": "start_line line_start",
    "limit": "head_limit max_results total_max_matches",
    "contents": "content file_text text",
    "old_string": "old_str old_text",
    "new_string": "new_str new_text",
    "replace_all": "allow_multiple",
    "patchText": "patch input",
    "command": "cmd",
    "outsideSandbox": "dangerously_disable_sandbox with_escalated_permissions",
    "pattern": "query regex",
    "query": "pattern",
    "glob": "include include_pattern",
    "taskId": "bash_id shell_id session_id id",
    "workdir": "cwd dir_path directory working_directory",
    "terminal": "tty pty interactive",
    "text": "chars input keys",
    "wait": "timeout",
    "todos": "plan",
    "agent": "subagent_type",
    "label": "description",
    "sessionId": "task_id resume",
    "name": "skill",
}
# These tune how their tool waits or presents its answer. Ours does well enough without.
_NEEDLESS = {
    "read": "allow_large",
    "list": "ignore file_filtering_options depth",
    "glob": "case_sensitive respect_git_ignore respect_gemini_ignore",
    "grep": "-n max_matches_per_file",
    "bash": "yield_time_ms max_output_tokens login prefix_rule sandbox_permissions",
    "bash_start": "timeout timeout_ms",
    "bash_logs": "block timeout",
    "bash_write": "yield_time_ms max_output_tokens",
    "view_image": "detail",
    "propose_plan": "allowedPrompts",
    "webfetch": "prompt format timeout maxCharacters max_length",
}
_MOST_SECONDS_MEANT = 14_400
_SHELLS = ("bash", "sh", "zsh")
# Ripgrep's file types.
_ENDINGS = {
    **{kind: kind for kind in ("css", "go", "java", "json", "lua", "php", "sql", "swift", "toml", "xml")},
    **dict.fromkeys(("py", "python"), "py,pyi"),
    **dict.fromkeys(("js", "javascript"), "js,jsx,mjs,cjs,vue"),
    **dict.fromkeys(("ts", "typescript"), "ts,tsx,mts,cts"),
    **dict.fromkeys(("md", "markdown"), "md,mdx,markdown"),
    **dict.fromkeys(("cs", "csharp"), "cs"),
    "c": "c,h",
    "cpp": "cpp,cc,cxx,hpp,hh,hxx,h,inl",
    "html": "html,htm",
    "kotlin": "kt,kts",
    "ruby": "rb,rake,gemspec",
    "rust": "rs",
    "sh": "sh,bash,zsh",
    "yaml": "yaml,yml",
}
_STATUSES = {"done": "completed", "complete": "completed", "todo": "pending", "canceled": "cancelled"}


def translated(agent: Agent, name: str, given: Json) -> Call:
    """The call may become one of another tool, as a command for the background does."""
    tools = agent.known_tools
    properties = tools[name].spec.parameters["properties"]
    made = _renamed(
        given, {ours: theirs for ours, theirs in _NAMES.items() if ours in properties}, properties
    )
    if name in _RESHAPED:
        name, made = _RESHAPED[name](agent, made)
    needless = _NEEDLESS.get(name, "").split()
    return name, {n: value for n, value in made.items() if n not in needless}


def _renamed(given: Json, table: dict[str, str], properties: Json) -> Json:
    """Two names for one argument that disagree are both left."""
    made = dict(given)
    for name in [name for name in given if name not in properties]:
        ours = next(
            (ours for ours, theirs in table.items() if key(name) in map(key, (ours, *theirs.split()))), None
        )
        if ours and made.get(ours) in (None, given[name]):
            made[ours] = made.pop(name)
    return made


def _is_on(value: Any) -> bool:
    return str(value).lower() == "true"


def _whole(value: Any) -> int | None:
    return int(value) if re.fullmatch(r"-?[0-9]{1,30}", str(value)) else None


def _listed(value: Any) -> Any:
    """A list that came as JSON in a string, so that its members can be looked at."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        return wire.arguments_object(f'{{"list":{value}}}').get("list", value)
    return value


def _read(agent: Agent, given: Json) -> Call:
    if re.search(r"(?i)\.(png|jpe?g|gif|webp)$", str(given.get("path"))) and "view_image" in agent.tools():
        return "view_image", {"path": given["path"]}
    for name in ("end_line", "line_end"):
        first, last = max(1, _whole(given.get("offset", 1)) or 1), _whole(given.get(name))
        if last and last >= first and "limit" not in given:
            del given[name]
            given["limit"] = last - first + 1
    return "read", given


def _edit(agent: Agent, given: Json) -> Call:
    edits = _listed(given.get("edits"))
    if isinstance(edits, list) and len(edits) == 1 and isinstance(edits[0], dict) and "edits" not in edits[0]:
        del given["edits"]
        return translated(agent, "edit", given | edits[0])
    if _whole(given.get("expected_replacements")) == 1:
        del given["expected_replacements"]
    return "edit", given


def _grep(agent: Agent, given: Json) -> Call:
    if not isinstance(pattern := given.get("pattern"), str):
        return "grep", given
    if _is_on(given.pop("fixed_strings", None)):
        pattern = re.escape(pattern)
    ignores_case = [_is_on(given.pop(name, None)) for name in ("-i", "ignore_case", "case_insensitive")]
    ignores_case += [not _is_on(given.pop(name, True)) for name in ("case_sensitive", "caseSensitive")]
    given["pattern"] = f"(?i){pattern}" if any(ignores_case) else pattern
    sides = [
        name
        for name in ("-A", "-B", "-C", "before", "after", "context")
        if _whole(given.get(name)) is not None
    ]
    if sides:
        given["context"] = max([int(given.pop(name)) for name in sides])
    if _is_on(given.pop("names_only", None)) or given.get("output_mode") == "files_with_matches":
        given["output_mode"] = "files"
    if "glob" not in given and str(given.get("type")) in _ENDINGS:
        endings = _ENDINGS[given.pop("type")]
        given["glob"] = f"*.{{{endings}}}" if "," in endings else f"*.{endings}"
    return "grep", {
        n: v for n, v in given.items() if n not in ("multiline", "no_ignore", "-o", "offset") or v
    }


def _bash(agent: Agent, given: Json) -> Call:
    command = given.get("command")
    command = _listed(command) if str(command).startswith('["') else command  # `[ "$a" ]` is a test.
    if isinstance(command, list) and command and all(isinstance(word, str) for word in command):
        is_script = (
            len(command) == 3 and os.path.basename(command[0]) in _SHELLS and command[1] in ("-c", "-lc")
        )
        if command[0] == "apply_patch" and len(command) == 2:
            command = f"apply_patch <<EOF\n{command[1]}\nEOF"
        else:
            command = command[-1] if is_script or len(command) == 1 else shlex.join(command)
    if not isinstance(command, str):
        return "bash", given
    given = _in_seconds({**given, "command": command}, "timeout")
    patch = re.fullmatch(r"""\s*apply_patch\s*<<-?\s*['"]?(\w+)['"]?\n(.*)\n\1\s*""", given["command"], re.S)
    if patch and patch[1] not in patch[2].split("\n") and _is_here(agent, given.get("workdir")):
        return "apply_patch", {"patchText": patch[2]}
    if os.path.basename(str(given.get("shell"))) in _SHELLS:
        del given["shell"]
    if given.pop("sandbox_permissions", None) == "require_escalated":
        given["outsideSandbox"] = True
    if "outsideSandbox" not in agent.known_tools["bash"].spec.parameters["properties"]:
        given.pop("outsideSandbox", None)  # There is no sandbox to leave.
    in_background = [
        _is_on(given.pop(name, None)) for name in ("run_in_background", "is_background", "background")
    ]
    if any([_is_on(given.pop(name, None)) for name in ("terminal", "tty")]):  # noqa: C419
        return "bash_start", {**given, "terminal": True}
    return "bash_start" if any(in_background) else "bash", given


def _is_here(agent: Agent, folder: Any) -> bool:
    return os.path.normpath(agent.fence.absolute(str(folder or "."))) == agent.fence.workspace


def _in_seconds(given: Json, name: str) -> Json:
    """Milliseconds come in round thousands, and long times in seconds as whole minutes, such as 1,800."""
    if (exact := _whole(given.pop("timeout_ms", None))) and name not in given:
        return {**given, name: exact / 1000}
    number = _whole(str(given.get(name)).removesuffix(".0")) or 0
    is_milliseconds = (number >= 1000 and number % 500 == 0) or number > _MOST_SECONDS_MEANT
    return {**given, name: number / 1000} if is_milliseconds else given


def _bash_start(agent: Agent, given: Json) -> Call:
    name, given = _bash(agent, given)
    return "bash_start" if name == "bash" else name, given


def _todos(agent: Agent, given: Json) -> Call:
    def todo(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return {"content": entry} if isinstance(entry, str) else entry
        entry = _renamed(entry, {"content": "step description title text task"}, {"content": {}})
        status = _STATUSES.get(str(entry.get("status")).lower())
        return {**entry, "status": status} if status else entry

    todos = _listed(given.get("todos"))
    return "todowrite", {**given, "todos": [*map(todo, todos)]} if isinstance(todos, list) else given


def _questions(agent: Agent, given: Json) -> Call:
    def question(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return {"question": entry} if isinstance(entry, str) else entry
        entry = _renamed(entry, {"multiple": "multi_select"}, {"multiple": {}})
        if isinstance(options := _listed(entry.get("options")), list):
            entry["options"] = [{"label": each} if isinstance(each, str) else each for each in options]
        return entry

    if "question" in given and "questions" not in given:
        given = {"questions": [given]}
    questions = _listed(given.get("questions"))
    return "question", {**given, "questions": [*map(question, questions)]} if isinstance(
        questions, list
    ) else given


def _task(agent: Agent, given: Json) -> Call:
    if (
        given.get("agent", "general-purpose") == "general-purpose"
        and "general-purpose" not in agent.library.agents
    ):
        given["agent"] = "general"
    if given.get("isolation") == "worktree":
        given["worktree"] = bool(given.pop("isolation"))
    return "task", _renamed(given, {"background": "run_in_background"}, {"background": {}})


def _webfetch(agent: Agent, given: Json) -> Call:
    """Gemini CLI has the URL in its prompt."""
    urls = re.findall(r"https?://[^\s<>\"]*[^\s<>\"'.,;:!?)]", str(given.get("prompt")))
    return "webfetch", {"url": urls[0], **given} if len(urls) == 1 else given


_RESHAPED: dict[str, Callable[[Agent, Json], Call]] = {
    "read": _read,
    "edit": _edit,
    "grep": _grep,
    "bash": _bash,
    "bash_start": _bash_start,
    "bash_status": lambda agent, given: ("bash_status", _in_seconds(given, "wait")),
    "todowrite": _todos,
    "question": _questions,
    "task": _task,
    "webfetch": _webfetch,
}
