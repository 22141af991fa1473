"""config.json: one table of settings, with what flags lay over it for one process."""

from __future__ import annotations

from collections.abc import Collection
from types import MappingProxyType
from typing import Any, TypeVar

from crystalcode.base import values
from crystalcode.base.disk import PRIVATE
from crystalcode.base.document import Node
from crystalcode.engine.config.catalog import provider_files
from crystalcode.engine.config.home import Changes, Home
from crystalcode.engine.config.setting import (
    COUNT,
    COUNT_FROM_0,
    DURATION,
    LEVELS,
    Selections,
    Setting,
    ThemeSetting,
    ToolLists,
    agent_settings,
    auxiliary_settings,
    export_place,
    limit,
    pursue_limits,
    retry_settings,
    selections,
    status_entry,
    tool_lists,
)

T = TypeVar("T")
APPROVAL_MODES = ("default", "edit", "review", "audit", "full")
_OLD_APPROVAL_NAMES = {"autoedit": "edit", "fullreview": "audit", "full-review": "audit"}
MAX_TIMEOUT_SECONDS = 4_294_967
MAX_DETACHED_SECONDS = 30 * 86_400
MAX_AGENTS_AT_ONCE = 8
MAX_NOTIFY_DELAY_SECONDS = 3600
MAX_NOTIFY_SECONDS = 600
MAX_APPROVAL_DELAY_MILLISECONDS = 10_000
MAX_ESCAPE_MILLISECONDS = 5000
MIN_TODO_ROWS, MAX_TODO_ROWS = 3, 10
SECONDS = values.or_unlimited(values.count(1, MAX_TIMEOUT_SECONDS))
# Fields of the original product that are kept on save and must not be taken for misspellings.
_FOREIGN = "providers promptSet promptAttachments server topicModel audioModel videoModel"
NOTIFY_EVENTS = ("approval", "question", "turn")
_READ_ELSEWHERE = ("permissions", "hooks", "disableAllHooks")
_APPROVER = values.one_of("author", "host")


class Settings:
    provider = Setting("provider", "deepseek", values.provider, "The provider's name")
    model: Setting[str | None] = Setting("model", None, values.name, "The model's id")
    approval = Setting(
        "approval",
        "default",
        values.one_of(*APPROVAL_MODES, aliases=_OLD_APPROVAL_NAMES),
        "The approval mode",
    )
    thinking = Setting("thinkingEffort", "default", values.gear, "`default`, `off` or an effort")
    contexts: Setting[Selections] = Setting(
        "contextSelections",
        {},
        selections(values.token_count),
        "The context window's size, by provider and model",
    )
    tiers: Setting[Selections] = Setting(
        "tierSelections", {}, selections(values.token), "The service tier, by provider and model"
    )
    speeds: Setting[Selections] = Setting(
        "speedSelections", {}, selections(values.token), "The speed, by provider and model"
    )
    workspace_trust = Setting("workspaceTrust", True, values.switch, "Ask before working in a new folder")
    bridge_trust: Setting[bool | None] = Setting(
        "bridge.workspaceTrust",
        None,
        values.switch,
        "The same in an [editor](editors.md), if it is to differ",
    )
    bridge_has_options = Setting(
        "bridge.customConfigOptions",
        False,
        values.switch,
        "An editor shows the options in `bridge.configOptions`",
    )
    bridge_options: Setting[tuple[str, ...]] = Setting(
        "bridge.configOptions", (), values.list_of(values.name), "Their [ids](editors.md#modes-and-options)"
    )
    global_rules = Setting("ruleFiles.global", True, values.switch, "Read your own AGENTS.md")
    project_rules = Setting("ruleFiles.project", True, values.switch, "Read the project's AGENTS.md files")
    file_encoding: Setting[str | None] = Setting(
        "fileEncoding", None, values.codec, "The encoding of files that are not UTF-8 and have no BOM"
    )
    sandbox = Setting(
        "sandbox", "off", values.one_of("off", "workspace", "read-only"), "What confines shell commands"
    )
    sandbox_network = Setting("sandboxNetwork", False, values.switch, "Leave the network open in the sandbox")
    undo = Setting("undo", True, values.switch, "Keep what a turn changes, so that it can be undone")
    hang_up = Setting(
        "hangUp",
        "auto",
        values.one_of("auto", "detach", "exit"),
        "What to do when the terminal is lost; `auto` detaches a turn that runs over SSH",
    )
    detached_idle = Setting(
        "detached.idleSeconds",
        3600.0,
        values.number(0, MAX_DETACHED_SECONDS),
        "Detached and idle, it exits after this",
    )
    detached_wait = Setting(
        "detached.waitSeconds",
        86400.0,
        values.number(0, MAX_DETACHED_SECONDS),
        "The same, waiting for an answer",
    )
    model_calls = limit("executionBudget.maximumModelCalls", 1024, COUNT, "Requests in a turn")
    tool_calls = limit("executionBudget.maximumToolCalls", 8192, COUNT_FROM_0, "Tool calls in a turn")
    duration = limit("executionBudget.maximumDurationSeconds", 604_800, DURATION, "The length of a turn")
    bash_timeout = limit(
        "bashTimeoutSeconds",
        600,
        SECONDS,
        "The length of a command. Once set, it is also the most that a call may ask for",
    )
    background_timeout = limit(
        "backgroundBashTimeoutSeconds", 10_800, SECONDS, "The length of a background command"
    )
    model_timeout = limit("modelTimeoutSeconds", 1800, SECONDS, "How long a model may send nothing")
    http_headers: Setting[dict[str, str | None]] = Setting(
        "httpHeaders",
        {},
        values.headers,
        "[Headers](providers.md#headers-and-body-fields) for every endpoint",
    )
    retry = retry_settings("retry", "a failed request")
    approval_retry = retry_settings("approvalRetry", "a failed review")
    reviewer = auxiliary_settings("approvalModel", "reviewer", switched=True, tiered=True)
    second_reviewer = auxiliary_settings("extendedApproval", "second reviewer", switched=True, tiered=True)
    second_review_trigger = Setting(
        "extendedApproval.trigger", "low", values.one_of(*LEVELS), "The risk from which it is consulted"
    )
    second_review_primed = Setting(
        "extendedApproval.includePrimaryReview", True, values.switch, "Show it the first review"
    )
    summarizer = auxiliary_settings("compactionModel", "summarizer", switched=True)
    pursuer = auxiliary_settings("pursueModel", "checker of a pursuit", tiered=True, sized=True)
    pursue_summarizer = auxiliary_settings(
        "pursueModel.compaction", "summarizer for that checker", tiered=True, sized=True
    )
    pursue_limits = pursue_limits()
    describer = auxiliary_settings("imageModel", "model behind describe_image")
    uses_describer = Setting("imageModel.enabled", True, values.switch, "Use it, if it is named")
    compaction_threshold = Setting(
        "compactionThreshold", 0.8, values.number(0.0001, 1), "The share of the window at which to compact"
    )
    reserved_output: Setting[int | None] = Setting(
        "reservedOutputTokens", None, values.count(1), "Room kept for a reply; by default up to 20,000 tokens"
    )
    micro = Setting(
        "microCompaction.enabled", False, values.switch, "Drop old tool results before each request"
    )
    micro_turns = Setting("microCompaction.protectTurns", 2, values.count(1), "Turns whose results stay")
    micro_tokens = Setting(
        "microCompaction.protectTokens", 40_000, values.count(0), "Further results that stay"
    )
    micro_minimum = Setting(
        "microCompaction.minimumTokens", 20_000, values.count(0), "The least worth dropping"
    )
    trim = Setting("resourceTrim.enabled", True, values.switch, "Leave old images out of requests")
    trim_keep = Setting("resourceTrim.keepRecent", 16, values.count(0), "How many of the newest stay")
    trim_slack = Setting(
        "resourceTrim.slack", 8, values.count(0), "Further images allowed before old ones leave"
    )
    trim_bytes = Setting(
        "resourceTrim.maxBytes", 128 << 20, values.count(1, 1 << 53), "Some also leave past this size in all"
    )
    trim_own = Setting(
        "resourceTrim.includeUserResources", False, values.switch, "Those that you attached leave too"
    )
    show_summary = Setting("showCompactionSummary", True, values.switch, "Show the summary of /compact")
    show_automatic_summary = Setting(
        "showAutomaticCompactionSummary", False, values.switch, "Show automatic summaries"
    )
    skills = Setting("skills", True, values.switch, "Offer skills")
    tool_sets = Setting("externalTools", True, values.switch, "Load tool sets")
    plugins = Setting("plugins", True, values.switch, "Load plugins")
    mcp = Setting("mcp", True, values.switch, "Connect to MCP servers")
    home_tool_approval = Setting(
        "externalToolApproval.home",
        "author",
        _APPROVER,
        "`author` honours a set's `approval: always`; `host` does not",
    )
    project_tool_approval = Setting(
        "externalToolApproval.project", "host", _APPROVER, "The same for a project's sets"
    )
    home_mcp_approval = Setting(
        "mcpToolApproval.home",
        "host",
        _APPROVER,
        "`author` lets a server's read-only tools run without asking",
    )
    project_mcp_approval = Setting(
        "mcpToolApproval.project", "host", _APPROVER, "The same for a project's servers"
    )
    agents: Setting[bool | None] = Setting(
        "agents.enabled", None, values.switch, "Offer child agents; unset, only if there are Markdown agents"
    )
    agents_at_once = Setting(
        "agents.maxConcurrent", 4, values.count(1, MAX_AGENTS_AT_ONCE), "How many run side by side"
    )
    child_model_calls = limit("agents.limits.maximumModelCalls", None, COUNT, "Requests of each child")
    child_tool_calls = limit("agents.limits.maximumToolCalls", None, COUNT_FROM_0, "Tool calls of each child")
    child_duration = limit(
        "agents.limits.maximumDurationSeconds", None, DURATION, "How long each child may work"
    )
    general_agent = agent_settings("agents.general.")
    explore_agent = agent_settings("agents.explore.")
    work_agent = agent_settings("agents.work.")
    disabled_tools: Setting[ToolLists] = Setting(
        "disabledBuiltInTools", {}, tool_lists, 'Hidden tools: a list, or `{"plan": [...], "work": [...]}`'
    )
    export_directory = Setting("exportDirectory", "home", export_place, "`home`, `workspace` or a full path")
    notify: Setting[bool | None] = Setting(
        "operatorNotify.enabled", None, values.switch, "Run a command when you are needed; on once it has one"
    )
    notify_command: Setting[tuple[str, ...]] = Setting(
        "operatorNotify.command", (), values.list_of(values.text), "The program and its arguments"
    )
    notify_events: Setting[tuple[str, ...]] = Setting(
        "operatorNotify.events",
        ("approval", "question"),
        values.list_of(values.token),
        "Also `turn`, for its end",
    )
    notify_delay = Setting(
        "operatorNotify.delaySeconds",
        0.0,
        values.number(0, MAX_NOTIFY_DELAY_SECONDS),
        "Only if no key comes by then",
    )
    notify_timeout = Setting(
        "operatorNotify.timeoutSeconds", 10.0, values.number(1, MAX_NOTIFY_SECONDS), "When it is stopped"
    )
    bell = Setting("bell", False, values.switch, "Ring the terminal's bell at those events")
    estimated_tokens = Setting(
        "estimatedTokens", False, values.switch, "Show a token count while the model works"
    )
    custom_status = Setting("customStatusLine", False, values.switch, "Use statusLine for the status bar")
    status_line: Setting[tuple[Any, ...]] = Setting(
        "statusLine",
        ("approval", "thinking", "context-window", "model", "context-used", "session-total", "workspace"),
        values.list_of(status_entry),
        'Its fields; one may be `{"field": ..., "keep": true, "hideBelow": 120}`',
    )
    status_drop: Setting[tuple[str, ...]] = Setting(
        "statusLineDrop", (), values.list_of(values.token), "The fields that give way first"
    )
    theme = ThemeSetting("theme", "default", values.name, "`default`, `dark`, `light` or a theme file's name")
    mouse = Setting("mouse", True, values.switch, "Scroll with the wheel; selecting text then needs Shift")
    approval_colours = ThemeSetting(
        "approvalColors", True, values.switch, "Colour an approval card by its risk"
    )
    approval_delay = Setting(
        "approvalDelayMilliseconds",
        400,
        values.count(0, MAX_APPROVAL_DELAY_MILLISECONDS),
        "The pause in typing before a card takes keys",
    )
    escape_delay = Setting(
        "escapeMilliseconds",
        100,
        values.count(1, MAX_ESCAPE_MILLISECONDS),
        "How long a lone Esc waits for the rest of a sequence",
    )
    guess_paste = Setting("guessPaste", False, values.switch, "Take keys that arrive together for a paste")
    vim_keys = Setting("vimKeys", False, values.switch, "Edit the draft with Vim's keys")
    todo_bar = Setting("todoBar", True, values.switch, "Show unfinished todos above the status bar")
    todo_rows = Setting("todoBarRows", 4, values.count(MIN_TODO_ROWS, MAX_TODO_ROWS), "How many")
    verbose_calls = Setting("verboseCalls", True, values.switch, "Show tool calls")
    verbose_results = Setting("verboseResults", True, values.switch, "Show successful results")
    verbose_tools = Setting(
        "verboseTools", False, values.switch, "Show the start of what reads and searches found"
    )
    verbose_commands = Setting(
        "verboseCommands", False, values.switch, "Show more than a command's last line"
    )
    verbose_approvals = Setting(
        "verboseApprovals", True, values.switch, "Show why a change ran without asking"
    )
    verbose_review = Setting("verboseReview", True, values.switch, "Show why the reviewer allowed a call")
    verbose_thinking = Setting("verboseThinking", True, values.switch, "Show the model's reasoning")

    def __init__(self, home: Home) -> None:
        self.home = home
        self.root = home.load("config.json")
        given = {name.lower() for name, _ in self.root.members()}
        if "theme" in given:
            given.add("approvalcolors")
        self.values: dict[Setting[Any], Any] = {
            s: s.find(self.root) if s.path[0].lower() in given else s.default for s in TABLE
        }
        self.flagged: Collection[Setting[Any]] = ()
        self.notes = self.root.misspellings(
            [*{setting.path[0] for setting in TABLE}, *_FOREIGN.split(), *_READ_ELSEWHERE]
        )
        for group in {s.path[0] for s in TABLE if s.path[1:] and s.path[0].lower() in given}:
            if isinstance(self.root[group].value, dict):
                self.notes += self.root[group].misspellings(s.path[1] for s in TABLE if s.path[0] == group)
        if self.notify is None:
            self.values[Settings.notify] = bool(self.notify_command)
        if not self.uses_describer:
            self.values[Settings.describer.model] = None
        for event in (event for event in self.notify_events if event not in NOTIFY_EVENTS):
            problem = f"names {event}, which never comes. There are {', '.join(NOTIFY_EVENTS)}"
            self.notes.append(self.root["operatorNotify"]["events"].remark(problem))

    def __getitem__(self, setting: Setting[T]) -> T:
        """The value of a setting that is a member of a group."""
        value: T = self.values[setting]
        return value

    def is_chosen(self, setting: Setting[Any]) -> bool:
        """Whether the user has given a setting, though perhaps its default value."""
        node = self.root
        for name in setting.path:
            node = node[name] if isinstance(node.value, dict) else node
        return setting in self.flagged or (node.present and node is not self.root)

    def frozen(self) -> Settings:
        """A copy of the present values that cannot be changed."""
        copy = object.__new__(Settings)
        vars(copy).update(values=MappingProxyType(dict(self.values)), home=self.home)
        return copy

    def save(self, changes: dict[Setting[Any], Any]) -> None:
        """Applies the changes, then stores them. A callable maps the stored value to its successor."""
        for setting, change in changes.items():
            self.values[setting] = change(self.values[setting]) if callable(change) else change

        def members(root: Node) -> Changes:
            # The original product's old fields, which manifests have replaced.
            stored: dict[tuple[str, ...], Any] = {("promptSet",): None, ("promptAttachments",): None}
            for setting, change in changes.items():
                value = change(setting.find(root)) if callable(change) else change
                value = "unlimited" if value is None and setting.limit else value
                path = setting.path_in(root)
                optional = path == setting.path and path not in STARTER
                stored[path] = None if optional and value == setting.default else value
            return stored

        self.home.update("config.json", members)
        if (legacy := self.root["providers"].value) and not provider_files(self.home):
            self.home.update("providers.json", lambda _: {(name,): legacy[name] for name in legacy}, PRIVATE)


TABLE: tuple[Setting[Any], ...] = tuple(
    setting
    for member in vars(Settings).values()
    for setting in (member if isinstance(member, tuple) else [member])
    if isinstance(setting, Setting)
)
PURSUE_LIMITS: dict[str, Setting[Any]] = {
    name.replace("_", "-"): each for name, each in Settings.pursue_limits._asdict().items()
}
STARTER: Changes = {("provider",): "deepseek", ("model",): "deepseek-flash", ("approval",): "default"}
