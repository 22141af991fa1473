"""The commands and flags, as one table. The help text is made from it, and docopt parses by that text."""

from __future__ import annotations

from crystalcode.base.record import Record


class Flag(Record):
    name: str
    value: str  # A placeholder; empty for a switch.
    meaning: str
    short: str = ""
    repeats: bool = False
    choices: tuple[str, ...] = ()  # What a shell offers for its value.


class Usage(Record):
    operands: str
    summary: str
    flags: tuple[Flag, ...] = ()


def _model_flags(start: str, its: str, *tunings: str) -> list[Flag]:
    chosen = (
        Flag(f"{start}provider", "name", f"{its} provider."),
        Flag(f"{start}model-id", "id", "Its model."),
    )
    return [*chosen, *(Flag(start + name, "value", f"Its {name}.") for name in tunings)]


def _side_flags(switch: str, start: str, role: str, *tunings: str) -> list[Flag]:
    return [Flag(switch, "on|off", f"Use a {role}."), *_model_flags(start, "Its", *tunings)]


_HOME = Flag("--home", "dir", "The data directory, in place of ~/.crystal.")
_WORKSPACE = Flag("--workspace", "dir", "Work there, not in the current directory.", "-w")
_PROVIDER = Flag("--provider", "name", "A provider of the catalog.", "-p")
_SERVER = (
    Flag("--base-url", "url", "Use this server, with no provider file."),
    Flag("--protocol", "name", "What that server speaks; openai if not given."),
)
_CHOICE = (_PROVIDER, Flag("--model", "id", "The model.", "-m"), *_SERVER)
_SESSION = (
    *_CHOICE,
    _WORKSPACE,
    Flag("--worktree", "name", "Work in a Git work tree on that branch, made if need be."),
    _HOME,
    Flag("--approval", "mode", "What runs unasked: default, edit, review, audit or full."),
    Flag(
        "--sandbox",
        "level",
        "Confine shell commands: off, workspace or read-only.",
        choices=("off", "workspace", "read-only"),
    ),
    Flag("--sandbox-network", "on|off", "Leave the network open in the sandbox; files stay confined."),
    Flag("--plan", "", "Start in Plan mode, which only reads."),
    Flag("--work", "", "Start in Work mode."),
    Flag("--mode", "name", "Start in that mode."),
    Flag("--thinking", "gear", "default, off, or an effort such as high."),
    Flag("--context", "size", "One of the model's context budgets, such as 272k."),
    Flag("--tier", "token", "One of the model's service tiers."),
    Flag("--speed", "token", "One of the model's speeds."),
    Flag("--fast", "token", "Another name for the speed."),
    Flag("--rules", "switches", "Read AGENTS.md files: on, off, or global=off,project=on."),
    Flag("--model-calls", "count", "Requests allowed in a turn, or unlimited."),
    Flag("--tool-calls", "count", "Tool calls allowed in a turn, or unlimited."),
    Flag("--duration", "seconds", "Time allowed for a turn, or unlimited."),
    Flag("--max-cost", "dollars", "Send no more requests once this much is spent."),
    Flag("--bash-timeout", "seconds", "Time allowed for a command, or unlimited."),
    Flag("--allow", "rule", "Run such calls unasked: 'Bash(npm test *)'. Repeatable.", repeats=True),
    Flag("--deny", "rule", "Refuse such calls: 'Read(./.env)'. Repeatable.", repeats=True),
    Flag(
        "--claude-config",
        "on|off",
        "Use Claude Code's hooks, allow rules and .mcp.json unasked, or not at all.",
    ),
    Flag("--allow-read", "dir", "Let it read there unasked. Repeatable.", repeats=True),
    Flag("--allow-write", "dir", "Count that directory as workspace. Repeatable.", repeats=True),
    Flag("--disable-tool", "name", "Hide a tool: bash, or in one mode plan:tree. Repeatable.", repeats=True),
    Flag("--skills", "on|off", "Offer skills."),
    Flag("--external-tools", "on|off", "Load tool sets."),
    Flag("--plugins", "on|off", "Load plugins."),
    Flag("--mcp", "on|off", "Connect to MCP servers."),
    Flag("--agents", "on|off", "Offer child agents."),
    Flag("--agents-concurrency", "count", "How many run side by side, 1 to 8."),
    Flag("--agents-model-calls", "count", "Requests allowed to each child, or unlimited."),
    Flag("--agents-tool-calls", "count", "Tool calls allowed to each child, or unlimited."),
    Flag("--agents-duration", "seconds", "Time allowed to each child, or unlimited."),
    Flag("--image", "file", "Send this image with the first message. Repeatable.", repeats=True),
    Flag("--append-prompt", "text", "Add this to the system prompt. Repeatable.", repeats=True),
    Flag("--prompt-set", "name", "Use this prompt set; default for the built-in text."),
    Flag("--prompt-attachments", "on|off", "Append the enabled prompt attachments."),
    Flag("--prompt-attachment", "name", "Append this one too. Repeatable.", repeats=True),
    *_side_flags("--approval-model", "--approval-", "separate reviewer", "thinking", "tier", "speed"),
    *_side_flags(
        "--extended-approval", "--extended-approval-", "second reviewer", "thinking", "tier", "speed"
    ),
    Flag(
        "--extended-approval-trigger",
        "risk",
        "The risk from which it is asked: low, medium or high.",
        choices=("low", "medium", "high"),
    ),
    Flag("--extended-approval-primary", "on|off", "Show it the first review."),
    *_side_flags("--compaction-model", "--compaction-", "separate summarizer", "thinking"),
    *_model_flags("--pursue-", "A pursuit's checker: its", "thinking", "tier", "speed", "context"),
    *_model_flags(
        "--pursue-compaction-", "That checker's summarizer: its", "thinking", "tier", "speed", "context"
    ),
    Flag("--pursue-limit", "name=value", "A limit of a pursuit, such as stalls=3. Repeatable.", repeats=True),
)
_CONTINUE = Flag("--continue", "", "Continue this workspace's latest session.", "-c")
_RECORD = Flag("--record", "file", "Save the model's turns as a script, to replay with no key.")
_TRUST = Flag(
    "--workspace-trust",
    "check",
    "on, restricted or off; on if not given.",
    choices=("on", "restricted", "off"),
)
_INTERACTIVE = (
    *_SESSION,
    _RECORD,
    Flag("--resume", "which", "A session id, a directory or all; alone, pick from this workspace.", "-r"),
    _CONTINUE,
    Flag(
        "--theme",
        "name",
        "default, dark, light, or a theme file's name.",
        choices=("default", "dark", "light"),
    ),
    Flag("--plain", "", "Go line by line, for dumb terminals and screen readers."),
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
    "": Usage(MESSAGE, "Talk with the agent.", _INTERACTIVE),
    "space": Usage(
        MESSAGE,
        "The same, in a workspace of your own in the data directory.",
        tuple(f for f in _INTERACTIVE if f is not _WORKSPACE),
    ),
    "run": Usage(
        "[--] [<task>] [-]",
        "Do one task unattended. Piped input goes with it, or is the task if none is given.",
        (
            *_SESSION,
            Flag("--resume", "id", "Continue a saved session.", "-r"),
            _CONTINUE,
            Flag(
                "--format",
                "format",
                "default for a readable trace, json for JSON lines, or answer for the final reply alone.",
                choices=("default", "json", "answer"),
            ),
            Flag("--output-schema", "file", "Print the answer as JSON that fits this JSON Schema."),
            Flag("--trajectory", "file", "Write the run as an ATIF trajectory."),
            _RECORD,
            Flag("--until", "command", "Send the model back to work until this command passes."),
            Flag("--pursue", "", "Send it back until a checking model finds the task done."),
            Flag("--keep-running", "", "Let background commands outlive the run."),
            Flag("--space", "", "Work in your own space in the data directory."),
            Flag("--show-thinking", "", "Include the model's reasoning."),
            _TRUST,
        ),
    ),
    "bridge": Usage(
        "",
        "Serve an editor, in the Agent Client Protocol on standard input and output.",
        (
            *_SESSION,
            _RECORD,
            _TRUST,
            Flag("--config-options", "ids", "The options that the editor shows, such as mode,model."),
            Flag("--all-config-options", "", "Show every option."),
            Flag("--default-config-options", "", "Show the usual ones, whatever config.json says."),
            Flag("--debug", "file", "Log each message to this file; alone, to standard error."),
        ),
    ),
    "attach": Usage(
        "[<id>]",
        "Bring a detached or running session to this terminal.",
        (_HOME, Flag("--list", "", "Only list the sessions, with name and state.")),
    ),
    "sessions": Usage(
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
    "undo": Usage("<session-id>", "Take back the file changes of that session's last turn.", (_HOME,)),
    "tools": Usage(MANAGING, "Manage the tool sets.", _OVERLAID),
    "plugins": Usage(MANAGING, "Manage the plugins.", _OVERLAID),
    "mcp": Usage(MCP, "Manage the MCP servers.", (*_OVERLAID, _SCOPE, *MCP_ADDING, _NO_BROWSER)),
    "promptsets": Usage(MANAGING, "Manage the prompt sets.", _LISTING),
    "prompt-attachments": Usage(MANAGING, "Manage the prompt attachments.", _OVERLAID),
    "xtal": Usage("<verb> ...", "Work on crystal structures. Needs the xtal extra."),
    "demo": Usage("", "Watch a scripted model fix a small project. Needs no key."),
    "models": Usage("", "List the models that can be used here.", (_PROVIDER, *_SERVER, *_LISTING)),
    "doctor": Usage(
        "",
        "Check the settings, keys, tools, sandbox and terminal.",
        (*_CHOICE, Flag("--online", "", "Also try one small tool call with the model."), _WORKSPACE, _HOME),
    ),
    "completions": Usage(SHELLS, "Print the script that completes this command in a shell."),
    "version": Usage("", "Show the build and the host."),
}
HELP = Flag("--help", "", "Show this text.", "-h")


def spelling(flag: Flag) -> str:
    names = f"{flag.short}, {flag.name}" if flag.short else flag.name
    return f"{names}=<{flag.value}>" if flag.value else names


def grammar(command: str, only: list[str] | None = None) -> str:
    """The usage text. docopt's time grows with the square of the flags, so it sees `only` those given."""
    usage = COMMANDS[command]
    flags = [*(flag for flag in usage.flags if only is None or flag.name in only), HELP]
    width = max(len(spelling(flag)) for flag in flags)
    options = "".join(f"  {spelling(flag):{width}}  {flag.meaning}\n" for flag in flags)
    repeating = [f"[{spelling(flag)}]..." for flag in flags if flag.repeats and only is not None]
    line = " ".join(filter(None, ("crystal", command, "[options]", *repeating, usage.operands)))
    return f"{usage.summary}\n\nUsage:\n  {line}\n\nOptions:\n{options}"


def help_text(command: str) -> str:
    if command:
        return grammar(command)
    others = "".join(f"  crystal {name:18} {usage.summary}\n" for name, usage in COMMANDS.items() if name)
    return f"Crystal Code, a coding agent. {grammar('')}\nOther commands, each with its own --help:\n{others}"
