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
    "taskId": "bash_id shell_id id",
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
    "bash": "timeout timeout_ms yield_time_ms max_output_tokens login prefix_rule sandbox_permissions",
    "bash_start": "timeout timeout_ms",
    "bash_logs": "block timeout",
    "view_image": "detail",
}
_FOLDERS = ("workdir", "cwd", "dir_path", "directory")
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
    given = _in_its_folder(agent, {**given, "command": command})
    patch = re.fullmatch(r"""\s*apply_patch\s*<<-?\s*['"]?(\w+)['"]?\n(.*)\n\1\s*""", given["command"], re.S)
    if patch and patch[1] not in patch[2].split("\n") and not any(map(given.get, _FOLDERS)):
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
    return "bash_start" if any(in_background) else "bash", {n: v for n, v in given.items() if n != "tty" or v}


def _in_its_folder(agent: Agent, given: Json) -> Json:
    """A folder that is there becomes a `cd`, which approval judges like any other."""
    names = [name for name in _FOLDERS if given.get(name)]
    if len(names) != 1 or not isinstance(folder := given[names[0]], str):
        return given
    folder = os.path.normpath(agent.fence.absolute(folder))
    if "\0" in folder or not os.path.isdir(folder):
        return given
    del given[names[0]]
    if folder != agent.fence.workspace:
        command = given["command"]
        # Should `cd` fail, no part of the line may run somewhere else.
        is_list = re.search(r"[;\n]|\|\||(?<![&>])&(?![&>])", command)
        given["command"] = f"cd {shlex.quote(folder)} && " + (f"{{\n{command}\n}}" if is_list else command)
    return given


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
    return "task", {n: v for n, v in given.items() if n != "run_in_background" or v}


_RESHAPED: dict[str, Callable[[Agent, Json], Call]] = {
    "read": _read,
    "edit": _edit,
    "grep": _grep,
    "bash": _bash,
    "bash_start": _bash_start,
    "todowrite": _todos,
    "question": _questions,
    "task": _task,
}
