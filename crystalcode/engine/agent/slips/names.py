"""Which tool a name means."""

from __future__ import annotations

import re
from collections.abc import Collection

from crystalcode.engine.config.tool_names import MAX_TOOL_NAME_CHARACTERS

# A prefix that means no more than "a tool". Any other, as in `docker.exec`, may say where it is to run.
_NAMESPACE = r"(?i)func|tool|api|builtin|default|namespace|repo_browser|container|assistant|crystal"
# What Claude Code, Codex, Gemini CLI and opencode call our tools.
_OTHER_NAMES = {
    "read": "read_file",
    "write": "write_file create_file",
    "edit": "replace str_replace edit_file multi_edit",
    "apply_patch": "patch",
    "list": "ls list_dir list_directory",
    "grep": "grep_search grep_files search_file_content",
    "glob": "find_files",
    "bash": "shell shell_command local_shell exec_command exec run_shell_command run_command",
    "bash_logs": "bash_output task_output",
    "bash_write": "write_stdin",
    "bash_stop": "kill_shell kill_bash task_stop",
    "todowrite": "write_todos update_plan",
    "question": "ask_user ask_user_question request_user_input",
    "propose_plan": "exit_plan_mode plan_exit",
    "webfetch": "fetch fetch_url",
    "task": "agent",
    "skill": "activate_skill",
}


def key(name: str) -> str:
    """Folds a name, so that `filePath`, `file_path` and `FILE-PATH` are alike."""
    return name.replace("_", "").replace("-", "").replace(".", "").replace(" ", "").lower()


def tool_meant(written: str, tools: Collection[str]) -> str:
    """The name as written, unless exactly one tool fits it."""
    if written in tools:
        return written
    # A chat template's tokens may stand on either side: `to=functions.read:0<|channel|>commentary`.
    pieces = re.findall(r"[A-Za-z][\w./:-]*", re.sub(r"<[^<>]*>|\bto=|\[[A-Z_]+\]", " ", written[:300]))
    whole = re.sub(r"(:\d+|[./:])$", "", pieces[0]) if pieces else ""
    *spaces, last = re.split("[./:]+", whole)
    for name in dict.fromkeys(
        [whole, last if all(re.search(_NAMESPACE, space) for space in spaces) else whole]
    ):
        found = [tool for tool in tools if key(tool) == key(name)]
        if not found:
            served = [tool for tool in tools if tool.startswith("mcp__")]
            found = [tool for tool in served if key(name) in (key(tool[5:]), key(tool.split("__", 2)[-1]))]
            found += [own for own, others in _OTHER_NAMES.items() if key(name) in map(key, others.split())]
        if found:
            return written if found[1:] else found[0]
    return written


def well_formed(name: str) -> str:
    """Providers refuse a history that holds an ill-formed name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:MAX_TOOL_NAME_CHARACTERS]) or "unnamed"
