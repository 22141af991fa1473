"""config.json: one table of settings, with what flags lay over it for one process."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from crystalcode.engine.config import values
from crystalcode.engine.config.catalog import provider_files
from crystalcode.engine.config.document import Node
from crystalcode.engine.config.home import PRIVATE, Changes, Home

T = TypeVar("T")
APPROVAL_MODES = ("default", "edit", "review", "audit", "full")
_OLD_APPROVAL_NAMES = {"autoedit": "edit", "fullreview": "audit", "full-review": "audit"}
_SECONDS = values.or_unlimited(values.count(1, 4_294_967))
# Fields of the original product that are kept on save and must not be taken for misspellings.
_FOREIGN = """providers promptSet promptAttachments approvalModel extendedApproval compactionModel imageModel
skills externalTools plugins mcp externalToolApproval mcpToolApproval agents disabledBuiltInTools
compactionThreshold reservedOutputTokens microCompaction showCompactionSummary showAutomaticCompactionSummary
verboseReview estimatedTokens customStatusLine statusLine statusLineDrop approvalRetry exportDirectory
operatorNotify server bridge topicModel pursueModel resourceTrim"""


class Setting(Generic[T]):
    """`field` is dotted for a nested member. A limit is lifted by null; any other setting ignores it."""

    def __init__(self, field: str, default: T, read: Callable[[Any], T], meaning: str, limit: bool = False):
        self.path = tuple(field.split("."))
        self.default = default
        self.read = read
        self.meaning = meaning
        self.limit = limit

    @overload
    def __get__(self, settings: None, owner: type) -> Setting[T]: ...
    @overload
    def __get__(self, settings: Settings, owner: type) -> T: ...
    def __get__(self, settings: Settings | None, owner: type) -> Any:
        return self if settings is None else settings.values[self]

    def find(self, node: Node) -> Any:
        for name in self.path:
            if self.limit and isinstance(node.value, str) and node.value.lower() == "unlimited":
                return None
            node = node[name]
        return node.require(self.read) if self.limit and node.present else node.get(self.read, self.default)


def _limit(field: str, default: int, read: Callable[[Any], Any], meaning: str) -> Setting[Any]:
    return Setting(field, default, read, meaning, limit=True)


Selections = dict[str, dict[str, Any]]


def _selections(read: Callable[[Any], Any]) -> Callable[[Any], Selections]:
    def read_all(value: Any) -> Selections:
        shape = 'shaped like {"provider": {"model": value}}'
        if not isinstance(value, dict):
            raise ValueError(shape)
        nested: Selections = {}
        for key, entry in value.items():
            provider, _, model = key.partition("/")
            if not (model or isinstance(entry, dict)):
                raise ValueError(shape)
            chosen = {model: entry} if model else entry
            try:
                nested.setdefault(provider.lower(), {}).update({m: read(v) for m, v in chosen.items() if v})
            except ValueError as error:
                raise ValueError(f"{shape}, where each value is {error}") from None
        return nested

    return read_all


class Settings:
    provider = Setting(
        "provider", "deepseek", lambda value: values.name(value).lower(), "The provider's name"
    )
    model: Setting[str | None] = Setting("model", None, values.name, "The model's id")
    approval = Setting(
        "approval",
        "default",
        values.one_of(*APPROVAL_MODES, aliases=_OLD_APPROVAL_NAMES),
        "The approval mode",
    )
    thinking = Setting("thinkingEffort", "default", values.gear, "`default`, `off` or an effort")
    contexts: Setting[Selections] = Setting(
        "contextSelections", {}, _selections(values.token_count), "The context budget, by provider and model"
    )
    tiers: Setting[Selections] = Setting(
        "tierSelections", {}, _selections(values.token), "The service tier, by provider and model"
    )
    speeds: Setting[Selections] = Setting(
        "speedSelections", {}, _selections(values.token), "The speed, by provider and model"
    )
    workspace_trust = Setting("workspaceTrust", True, values.switch, "Ask before working in a new folder")
    global_rules = Setting("ruleFiles.global", True, values.switch, "Read your own AGENTS.md")
    project_rules = Setting("ruleFiles.project", True, values.switch, "Read the project's AGENTS.md files")
    file_encoding: Setting[str | None] = Setting(
        "fileEncoding", None, values.codec, "The encoding of files that are not UTF-8 and have no BOM"
    )
    model_calls = _limit(
        "executionBudget.maximumModelCalls", 1024, values.or_unlimited(values.count(1)), "Requests in a turn"
    )
    tool_calls = _limit(
        "executionBudget.maximumToolCalls", 8192, values.or_unlimited(values.count(0)), "Tool calls in a turn"
    )
    duration = _limit(
        "executionBudget.maximumDurationSeconds",
        604_800,
        values.or_unlimited(values.number(0.001, 2**31 - 1)),
        "The length of a turn",
    )
    bash_timeout = _limit("bashTimeoutSeconds", 600, _SECONDS, "The length of a command")
    background_timeout = _limit(
        "backgroundBashTimeoutSeconds", 10_800, _SECONDS, "The length of a background command"
    )
    model_timeout = _limit("modelTimeoutSeconds", 1800, _SECONDS, "How long a model may send nothing")
    retry = Setting("retry.enabled", True, values.switch, "Try a failed request again")
    retries = Setting("retry.maximumRetries", 5, values.count(0, 100), "How many times")
    retry_delay = Setting("retry.initialDelaySeconds", 2.0, values.number(0, 3600), "The first wait")
    retry_factor = Setting("retry.backoffFactor", 2.0, values.number(1, 100), "How the wait grows")
    retry_jitter = Setting("retry.jitterFactor", 0.25, values.number(0, 1), "Its random share")
    retry_cap = Setting("retry.maximumDelaySeconds", 30.0, values.number(0, 86_400), "The longest wait")
    theme = Setting("theme", "default", values.name, "`default`, `dark`, `light` or a theme file's name")
    mouse = Setting("mouse", True, values.switch, "Scroll with the wheel; selecting text then needs Shift")
    approval_colours = Setting("approvalColors", True, values.switch, "Colour an approval card by its risk")
    approval_delay = Setting(
        "approvalDelayMilliseconds",
        400,
        values.count(0, 10_000),
        "The pause in typing before a card takes keys",
    )
    escape_delay = Setting(
        "escapeMilliseconds",
        100,
        values.count(1, 5000),
        "How long a lone Esc waits for the rest of a sequence",
    )
    guess_paste = Setting("guessPaste", False, values.switch, "Take keys that arrive together for a paste")
    todo_bar = Setting("todoBar", True, values.switch, "Show unfinished todos above the status bar")
    todo_rows = Setting("todoBarRows", 4, values.count(3, 10), "How many")
    verbose_calls = Setting("verboseCalls", True, values.switch, "Show tool calls")
    verbose_results = Setting("verboseResults", True, values.switch, "Show successful results")
    verbose_tools = Setting("verboseTools", True, values.switch, "Show what reads and searches found")
    verbose_commands = Setting("verboseCommands", True, values.switch, "Show more than a command's last line")
    verbose_approvals = Setting("verboseApprovals", True, values.switch, "Show why a change ran unasked")
    verbose_thinking = Setting("verboseThinking", True, values.switch, "Show the model's reasoning")

    def __init__(self, home: Home) -> None:
        self.home = home
        self.root = home.load("config.json")
        self.values: dict[Setting[Any], Any] = {setting: setting.find(self.root) for setting in TABLE}
        self.notes = self.root.misspellings([*(setting.path[0] for setting in TABLE), *_FOREIGN.split()])
        for group in {setting.path[0] for setting in TABLE if setting.path[1:]}:
            if isinstance(self.root[group].value, dict):
                self.notes += self.root[group].misspellings(s.path[1] for s in TABLE if s.path[0] == group)

    def save(self, changes: dict[Setting[Any], Any]) -> None:
        """Applies the changes, then stores them. A callable maps the stored value to its successor."""
        for setting, change in changes.items():
            self.values[setting] = change(self.values[setting]) if callable(change) else change

        def members(root: Node) -> Changes:
            stored: dict[tuple[str, ...], Any] = {("promptSet",): None, ("promptAttachments",): None}
            for setting, change in changes.items():
                value = change(setting.find(root)) if callable(change) else change
                optional = setting.path not in STARTER
                stored[setting.path] = None if optional and value == setting.default else value
            return stored

        self.home.update("config.json", members)
        if (legacy := self.root["providers"].value) and not provider_files(self.home):
            self.home.update("providers.json", lambda _: {(name,): legacy[name] for name in legacy}, PRIVATE)


TABLE: tuple[Setting[Any], ...] = tuple(s for s in vars(Settings).values() if isinstance(s, Setting))
STARTER: Changes = {("provider",): "deepseek", ("model",): "deepseek-flash", ("approval",): "default"}
