"""Checks the session flags, and words them as the engine wants them."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING, Any

from crystalcode.base import values
from crystalcode.base.errors import UserError
from crystalcode.cli.flag_values import at_most_one, filled, full_path, value_of
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine.agent.launch import Launch
from crystalcode.engine.agent.opening import LATEST
from crystalcode.engine.agent.services import Terms
from crystalcode.engine.config.setting import Setting
from crystalcode.engine.config.settings import PURSUE_LIMITS, Settings
from crystalcode.engine.library.texts import Forced
from crystalcode.engine.models.selector import Choice

if TYPE_CHECKING:
    from crystalcode.engine.config.rules import Effect, Rule

# Each side model's switch, what its other flags start with, and its settings.
_SIDES = (
    ("--approval-model", "--approval-", Settings.reviewer),
    ("--extended-approval", "--extended-approval-", Settings.second_reviewer),
    ("--compaction-model", "--compaction-", Settings.summarizer),
)
_PURSUERS = (("--pursue-", Settings.pursuer), ("--pursue-compaction-", Settings.pursue_summarizer))
_SIDE_FIELDS = {
    "provider": "provider",
    "model-id": "model",
    "thinking": "thinking",
    "tier": "tier",
    "speed": "speed",
    "context": "context",
}
_OVERRIDES: dict[str, Any] = {
    "--approval": Settings.approval,
    "--sandbox": Settings.sandbox,
    "--sandbox-network": Settings.sandbox_network,
    "--theme": Settings.theme,
    "--thinking": Settings.thinking,
    "--model-calls": Settings.model_calls,
    "--tool-calls": Settings.tool_calls,
    "--duration": Settings.duration,
    "--bash-timeout": Settings.bash_timeout,
    "--skills": Settings.skills,
    "--external-tools": Settings.tool_sets,
    "--plugins": Settings.plugins,
    "--mcp": Settings.mcp,
    "--agents": Settings.agents,
    "--agents-concurrency": Settings.agents_at_once,
    "--agents-model-calls": Settings.child_model_calls,
    "--agents-tool-calls": Settings.child_tool_calls,
    "--agents-duration": Settings.child_duration,
    "--extended-approval-trigger": Settings.second_review_trigger,
    "--extended-approval-primary": Settings.second_review_primed,
    **{switch: group.enabled for switch, _, group in _SIDES},
    **{
        start + end: getattr(group, field)
        for start, group in (*(side[1:] for side in _SIDES), *_PURSUERS)
        for end, field in _SIDE_FIELDS.items()
    },
}
_EXCLUSIVE = (
    ("--plan", "--work", "--mode"),
    ("--speed", "--fast"),
    ("--space", "--workspace"),
    ("--until", "--pursue"),
    ("--resume", "--continue"),
)


def _dollars(value: str) -> float:
    amount = value.strip().removeprefix("$")
    if not (re.fullmatch(r"\d*\.?\d+([eE]-\d+)?", amount) and float(amount)):
        raise ValueError("an amount of dollars above 0, such as 0.50")
    return float(amount)


def _rules(value: str) -> dict[Setting[Any], bool]:
    sides = {"global": Settings.global_rules, "project": Settings.project_rules}
    try:
        if "=" not in value:
            return dict.fromkeys(sides.values(), values.switch(value))
        pairs = [part.strip().lower().split("=") for part in value.split(",")]
        return {sides[side]: values.switch(switch) for side, switch in pairs}
    except (KeyError, ValueError):
        raise ValueError("on, off, or a list such as global=off,project=on") from None


def _pursue_limits(given: list[str]) -> dict[Setting[Any], Any]:
    found = {}
    for name, _, value in (part.strip().lower().partition("=") for each in given for part in each.split(",")):
        if name not in PURSUE_LIMITS:
            raise ValueError(f"name=value, where the name is one of {', '.join(PURSUE_LIMITS)}")
        found[PURSUE_LIMITS[name]] = PURSUE_LIMITS[name].read(value)
    return found


def _disabled_tools(names: list[str]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {"plan": [], "work": []}
    for mode, _, name in (name.strip().lower().rpartition(":") for name in names):
        if mode and mode not in lists:
            raise ValueError("a tool's name, perhaps after plan: or work:")
        for each in [mode] if mode else lists:
            lists[each].append(name)
    return lists


def _overrides(given: dict[str, Any]) -> dict[Setting[Any], Any]:
    found = {
        setting: value_of(given, flag, setting.read) for flag, setting in _OVERRIDES.items() if flag in given
    }
    for switch, start, group in _SIDES:
        chosen = [flag for flag in (f"{start}provider", f"{start}model-id") if flag in given]
        if chosen and not found.setdefault(group.enabled, True):
            raise UserError(f"{switch} off and {chosen[0]} cannot go together. Give one.")
    return (
        found
        | (value_of(given, "--rules", _rules) or {})
        | (value_of(given, "--pursue-limit", _pursue_limits) or {})
    )


def _permission_rules(effect: Effect, given: list[str]) -> list[Rule]:
    from crystalcode.engine import rules_of

    return rules_of(effect, f"--{effect}", given)


def _terms(given: dict[str, Any]) -> Terms:
    attach = value_of(given, "--prompt-attachments", values.switch) is not False
    names = tuple(dict.fromkeys(name.strip().lower() for name in given.get("--prompt-attachment", ())))
    if names and not attach:
        raise UserError("--prompt-attachments off and --prompt-attachment cannot go together. Give one.")
    prompts = Forced(value_of(given, "--prompt-set", lambda name: filled(name).lower()), attach, names)
    appended = well_formed(unmarked("\n\n".join(given.get("--append-prompt", ())).strip()))
    return Terms(
        prompts,
        value_of(given, "--disable-tool", _disabled_tools) or {},
        rules=[
            *(value_of(given, "--deny", partial(_permission_rules, "deny")) or ()),
            *(value_of(given, "--allow", partial(_permission_rules, "allow")) or ()),
        ],
        claude_config=value_of(given, "--claude-config", values.switch),
        appended_prompt=appended,
    )


def choice_of(given: dict[str, Any]) -> Choice:
    return Choice(
        *(value_of(given, flag, filled) for flag in ("--provider", "--model", "--base-url", "--protocol"))
    )


def launch_of(given: dict[str, Any]) -> Launch:
    for flags in _EXCLUSIVE:
        at_most_one(given, *flags)
    mode = value_of(given, "--mode", filled)
    if "--plan" in given or "--work" in given:
        mode = "plan" if "--plan" in given else "work"
    return Launch(
        choice_of(given),
        _overrides(given),
        home=value_of(given, "--home", filled),
        workspace=value_of(given, "--workspace", filled),
        mode=mode,
        resume=LATEST if "--continue" in given else given.get("--resume"),
        context=value_of(given, "--context", values.token_count),
        tier=value_of(given, "--tier", values.token),
        speed=value_of(given, "--speed", values.token) or value_of(given, "--fast", values.token),
        trust=value_of(given, "--workspace-trust", values.one_of("on", "restricted", "off")),
        terms=_terms(given),
        rules=[(path, right) for right in ("read", "write") for path in given.get(f"--allow-{right}", ())],
        in_space="--space" in given,
        images=[os.path.abspath(os.path.expanduser(path)) for path in given.get("--image", ())],
        max_cost=value_of(given, "--max-cost", _dollars),
        record=value_of(given, "--record", full_path),
        work_tree=value_of(given, "--worktree", filled),
    )
