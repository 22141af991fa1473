"""The commands and flags, as one table. The parser, the help and the completions are made from it."""

from __future__ import annotations

from crystalcode.base.record import Record


class Flag(Record):
    name: str
    value: str  # A placeholder; empty for a switch.
    meaning: str
    short: str = ""
    repeats: bool = False
    choices: tuple[str, ...] = ()  # What a shell offers for its value.
    group: str = ""  # Its heading in the help and the manual.


class CommandForm(Record):
    operands: str
    summary: str
    flags: tuple[Flag, ...] = ()


def _group(heading: str, *flags: Flag) -> tuple[Flag, ...]:
    return tuple(flag._replace(group=heading) for flag in flags)


def _model_flags(start: str, role: str, *tunings: str) -> list[Flag]:
    """The flags that choose and tune a model which works beside the session's."""
    return [
        Flag(f"{start}provider", "name", f"The {role}'s provider."),
        Flag(f"{start}model-id", "id", "Its model."),
        *(Flag(start + name, "value", f"Its {name}.") for name in tunings),
    ]


_HOME = Flag("--home", "dir", "Keep data there, not in ~/.crystal.")
_WORKSPACE = Flag("--workspace", "dir", "Work there, not in the current directory.", "-w")
_PROVIDER = Flag("--provider", "name", "The provider, such as anthropic or ollama.", "-p")
_SERVER = (
    Flag("--base-url", "url", "Use the model server at this address."),
    Flag("--protocol", "name", "That server's API; openai if not given."),
)
_CHOICE = (_PROVIDER, Flag("--model", "id", "The model; crystal models lists them.", "-m"), *_SERVER)
_TUNINGS = ("thinking", "tier", "speed")
_SESSION = (
    *_group(
        "Model",
        *_CHOICE,
        Flag("--thinking", "effort", "default, off, or an effort such as high."),
        Flag("--context", "size", "One of the model's context sizes, such as 272k."),
        Flag("--tier", "name", "One of the model's service tiers."),
        Flag("--speed", "name", "One of the model's speeds."),
        Flag("--fast", "name", "Another name for --speed."),
    ),
    *_group(
        "Folders",
        _WORKSPACE,
        Flag("--worktree", "name", "Work in a separate checkout of that branch."),
        Flag("--allow-read", "dir", "Read there without asking. Repeatable.", repeats=True),
        Flag("--allow-write", "dir", "Treat it as part of the workspace. Repeatable.", repeats=True),
        _HOME,
    ),
    *_group(
        "What the agent may do",
        Flag("--approval", "mode", "What runs without asking: default, edit, review, audit or full."),
        Flag(
            "--sandbox",
            "level",
            "Confine commands: off, workspace or read-only.",
            choices=("off", "workspace", "read-only"),
        ),
        Flag("--sandbox-network", "on|off", "Leave the network open in the sandbox."),
        Flag("--plan", "", "Start in Plan mode, which only reads."),
        Flag("--work", "", "Start in Work mode, which can make changes."),
        Flag("--mode", "name", "Start in that mode, such as one of your own."),
        Flag(
            "--allow", "rule", "Run such calls without asking: 'Bash(npm test *)'. Repeatable.", repeats=True
        ),
        Flag("--deny", "rule", "Refuse such calls: 'Read(./.env)'. Repeatable.", repeats=True),
        Flag(
            "--disable-tool", "name", "Hide a tool: bash, or in one mode plan:tree. Repeatable.", repeats=True
        ),
    ),
    *_group(
        "Limits",
        Flag("--max-cost", "dollars", "Stop once this much is spent."),
        Flag("--model-calls", "count", "Requests allowed in a turn, or unlimited."),
        Flag("--tool-calls", "count", "Tool calls allowed in a turn, or unlimited."),
        Flag("--duration", "seconds", "Time allowed for a turn, or unlimited."),
        Flag("--bash-timeout", "seconds", "Time allowed for a command, or unlimited."),
    ),
    *_group(
        "Prompt",
        Flag("--image", "file", "Send it with the first message. Repeatable.", repeats=True),
        Flag("--append-prompt", "text", "Add this to the system prompt. Repeatable.", repeats=True),
        Flag("--rules", "switches", "Read AGENTS.md files: on, off, or global=off,project=on."),
        Flag("--prompt-set", "name", "Use this set of prompts; default for the built-in text."),
        Flag("--prompt-attachments", "on|off", "Append the enabled prompt attachments."),
        Flag("--prompt-attachment", "name", "Append this one too. Repeatable.", repeats=True),
    ),
    *_group(
        "Extensions",
        Flag("--skills", "on|off", "Offer skills."),
        Flag("--mcp", "on|off", "Connect to MCP servers."),
        Flag("--external-tools", "on|off", "Load tool sets."),
        Flag("--plugins", "on|off", "Load plugins."),
        Flag(
            "--claude-config",
            "on|off",
            "Use Claude Code's hooks, allow rules and .mcp.json without asking, or not at all.",
        ),
    ),
    *_group(
        "Child agents",
        Flag("--agents", "on|off", "Let the model hand tasks to child agents."),
        Flag("--agents-concurrency", "count", "How many run side by side, 1 to 8."),
        Flag("--agents-model-calls", "count", "Requests allowed to each child, or unlimited."),
        Flag("--agents-tool-calls", "count", "Tool calls allowed to each child, or unlimited."),
        Flag("--agents-duration", "seconds", "Time allowed to each child, or unlimited."),
    ),
    *_group(
        "The model that reviews calls, under --approval review or audit",
        Flag("--approval-model", "on|off", "Use a separate model as the reviewer."),
        *_model_flags("--approval-", "reviewer", *_TUNINGS),
        Flag("--extended-approval", "on|off", "Use a second reviewer."),
        *_model_flags("--extended-approval-", "second reviewer", *_TUNINGS),
        Flag(
            "--extended-approval-trigger",
            "risk",
            "Ask it from this risk up: low, medium or high.",
            choices=("low", "medium", "high"),
        ),
        Flag("--extended-approval-primary", "on|off", "Show it the first review."),
    ),
    *_group(
        "The model that summarizes a long conversation",
        Flag("--compaction-model", "on|off", "Use a separate model as the summarizer."),
        *_model_flags("--compaction-", "summarizer", "thinking"),
    ),
    *_group(
        "The model that checks whether the work is done",
        *_model_flags("--pursue-", "checker", *_TUNINGS, "context"),
        *_model_flags("--pursue-compaction-", "checker's summarizer", *_TUNINGS, "context"),
        Flag("--pursue-limit", "name=value", "A limit, such as stalls=3. Repeatable.", repeats=True),
    ),
)
_CONTINUE = Flag("--continue", "", "Continue this folder's latest session.", "-c")
_RECORD = Flag("--record", "file", "Save the model's replies as a script to replay.")
_TRUST = Flag(
    "--workspace-trust",
    "check",
    "In a folder that you have not trusted: on (the default) needs your trust first, restricted ignores "
    "the folder's configuration, and off uses it.",
    choices=("on", "restricted", "off"),
)
_INTERACTIVE = (
    *_group(
        "Session and screen",
        _CONTINUE,
        Flag(
            "--resume",
            "which",
            "Open a saved session. Alone, it shows a list; or give an id, a folder or all.",
            "-r",
        ),
        Flag("--plain", "", "Plain lines, for screen readers and dumb terminals."),
        Flag(
            "--theme",
            "name",
            "default, dark, light, or a theme file's name.",
            choices=("default", "dark", "light"),
        ),
        _RECORD,
    ),
    *_SESSION,
)
_UNATTENDED = (
    *_group(
        "Unattended runs",
        Flag(
            "--format",
            "format",
            "default for a readable trace, json for JSON lines, or answer for the final reply alone.",
            choices=("default", "json", "answer"),
        ),
        Flag("--output-schema", "file", "Answer in JSON that fits this JSON Schema."),
        Flag("--until", "command", "Keep working until this command passes."),
        Flag("--pursue", "", "Keep working until a model finds the task done."),
        _TRUST,
        _CONTINUE,
        Flag("--resume", "id", "Continue that saved session.", "-r"),
        Flag("--show-thinking", "", "Include the model's reasoning."),
        Flag("--trajectory", "file", "Write the run as an ATIF trajectory."),
        _RECORD,
        Flag("--keep-running", "", "Let background commands outlive the run."),
        Flag("--space", "", "Work in your own space in the data directory."),
    ),
    *_SESSION,
)
MESSAGE = "[--] [<message>]"
MANAGING = "(list | show <name> | enable <name> | disable <name>)"
MCP = (
    f"{MANAGING[:-1]} | add <word>... | add-json <name> <json> | remove <name>"
    " | login <name> | logout <name>)"
)
SESSIONS = "[(list | search [--] <word>... | show <id> | export <id> [<file>] | delete <id>...)]"
SHELLS = "(bash | zsh | fish)"
_LISTING = (
    _HOME,
    Flag("--format", "format", "table, or text for aligned columns alone.", choices=("table", "text")),
)
_OVERLAID = (
    *_LISTING,
    _WORKSPACE,
    Flag("--source", "place", "home or project.", choices=("home", "project")),
)
MCP_ADDING = (
    Flag("--transport", "stdio|http|sse", "For add NAME -- COMMAND... or add NAME URL: its type.", "-t"),
    Flag("--env", "name=value", "A variable for the command. Repeatable.", "-e", repeats=True),
    Flag("--url", "url", "Another way to give the address."),
    Flag("--header", "text", "A header for the address, as 'Name: value'. Repeatable.", "-H", repeats=True),
    Flag("--bearer-token-env-var", "name", "The variable that holds its token."),
    Flag("--client-id", "id", "Your OAuth client's id there."),
    Flag("--callback-port", "port", "The port that this client is registered with."),
)
_NO_BROWSER = Flag("--no-browser", "", "For login: only show the address to open.")
_SCOPE = Flag(
    "--scope",
    "place",
    "Where to add or remove: user, project or .mcp.json; user if not given.",
    "-s",
    choices=("user", "project", ".mcp.json"),
)
COMMANDS = {
    "": CommandForm(
        MESSAGE, "Talk with a coding agent that works on the files in this folder.", _INTERACTIVE
    ),
    "space": CommandForm(
        MESSAGE,
        "Talk in a workspace that belongs to no project.",
        tuple(f for f in _INTERACTIVE if f.name != _WORKSPACE.name),
    ),
    "run": CommandForm(
        "[--] [<task>] [-]",
        "Do one task unattended. Piped input goes with it, or is the task if none is given.",
        _UNATTENDED,
    ),
    "bridge": CommandForm(
        "",
        "Serve an editor, in the Agent Client Protocol on standard input and output.",
        (
            _RECORD,
            _TRUST,
            Flag("--config-options", "ids", "The options that the editor shows, such as mode,model."),
            Flag("--all-config-options", "", "Show every option."),
            Flag("--default-config-options", "", "Show the usual ones, whatever config.json says."),
            Flag("--debug", "file", "Log each message to this file; alone, to standard error."),
            *_SESSION,
        ),
    ),
    "attach": CommandForm(
        "[<id>]",
        "Bring a detached or running session to this terminal.",
        (_HOME, Flag("--list", "", "Only list the sessions, with name and state.")),
    ),
    "sessions": CommandForm(
        SESSIONS,
        "List, search, show, export or delete saved sessions.",
        (
            Flag("--all", "", "List those of every folder, as a search does."),
            Flag("--workspace", "dir", "List or search those of that folder's repository.", "-w"),
            Flag("--scripted", "", "Include scripted runs."),
            Flag("--limit", "count", "The most to print; as text, 20 if not given."),
            Flag(
                "--format",
                "format",
                "text or json; an export may also be markdown or html.",
                choices=("text", "json", "markdown", "html"),
            ),
            _HOME,
        ),
    ),
    "undo": CommandForm("<session-id>", "Take back the file changes of that session's last turn.", (_HOME,)),
    "tools": CommandForm(MANAGING, "Manage the tool sets.", _OVERLAID),
    "plugins": CommandForm(MANAGING, "Manage the plugins.", _OVERLAID),
    "mcp": CommandForm(MCP, "Manage the MCP servers.", (*_OVERLAID, _SCOPE, *MCP_ADDING, _NO_BROWSER)),
    "promptsets": CommandForm(MANAGING, "Manage the prompt sets.", _LISTING),
    "prompt-attachments": CommandForm(MANAGING, "Manage the prompt attachments.", _OVERLAID),
    "xtal": CommandForm("<verb> ...", "Work on crystal structures. Needs the xtal extra."),
    "demo": CommandForm("", "Watch a scripted model fix a small project. Needs no key."),
    "models": CommandForm("", "List the models that can be used here.", (_PROVIDER, *_SERVER, *_LISTING)),
    "doctor": CommandForm(
        "",
        "Check the settings, keys, tools, sandbox and terminal.",
        (*_CHOICE, Flag("--online", "", "Also try one small tool call with the model."), _WORKSPACE, _HOME),
    ),
    "completions": CommandForm(SHELLS, "Print the script that completes this command in a shell."),
    "version": CommandForm("", "Show the build and the host."),
}
HELP = Flag("--help", "", "Show this text.", "-h")


def spelling(flag: Flag) -> str:
    names = f"{flag.short}, {flag.name}" if flag.short else flag.name
    return f"{names}=<{flag.value}>" if flag.value else names


def grammar(command: str, given: list[str]) -> str:
    """The text for docopt. Its time grows with the square of the flags, so it sees only those `given`."""
    usage = COMMANDS[command]
    flags = [*(flag for flag in usage.flags if flag.name in given), HELP]
    options = "".join(f"  {spelling(flag)}\n" for flag in flags)
    repeating = [f"[{spelling(flag)}]..." for flag in flags if flag.repeats]
    line = " ".join(filter(None, ("crystal", command, "[options]", *repeating, usage.operands)))
    return f"Usage:\n  {line}\n\nOptions:\n{options}"
