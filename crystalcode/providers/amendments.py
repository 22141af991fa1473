"""From a server's refusal to the changes of our own settings that could satisfy it, likeliest first."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crystalcode.base.record import Record
from crystalcode.conversation import Json
from crystalcode.providers.errors import ProviderError, numbers_in
from crystalcode.providers.target import Target

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
_THINKING = ("reasoning", "reasoning_effort", "think", "thinking", "thinkingConfig", "output_config")
_NO_ROUTE = (404, 405, 501)
_LEAST_OUTPUT_TOKENS = 256
_MODEST_OUTPUT_TOKENS = 4096


class Amendment(Record):
    words: str  # What was done, for the user.
    changes: Json  # To the target's fields.
    is_sure: bool = False  # The server asked for just this, so it stays even if the refusal does.


def _words(text: str) -> str:
    """`thinkingLevel`, `thinking_level` and "Thinking level" read alike."""
    return f" {' '.join(re.findall(r'[a-z]+', re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', text).lower()))} "


def _mention(said: str, path: str, value: object) -> int:
    """How plainly the words name this field: the length of the longest of its names in them."""
    leaf = path.rpartition(".")[2]
    names = [path, *([leaf] if leaf != "type" else ()), *(value if isinstance(value, list) else ())]
    stems = (_words(str(name)).rstrip().removesuffix("y") for name in names)
    found = [stem for stem in stems if stem and re.search(f"{stem}(y|ies|s|ing)? ", said)]
    return max(map(len, found), default=0) and max(map(len, found)) + 20 * path.count(".")


def _omitting(target: Target, paths: list[str]) -> Amendment:
    return Amendment(f"leaving out {' and '.join(paths)}", {"omitted": (*target.omitted, *paths)})


def _of_the_limit(target: Target, error: ProviderError, path: str, said: str) -> Iterator[Amendment]:
    limit, numbers = error.sent[path], numbers_in(error.message)
    is_named = _mention(said, path, None) or re.search(r" (output|completion) tokens? | max tokens ", said)
    if not isinstance(limit, int) or not (is_named or limit in numbers):
        return
    if " context " in said:  # The limit counts against the window, and the prompt needs most of that.
        allowed = (error.window or 4 * limit) // 4
    else:
        allowed = max(
            (n for n in numbers if _LEAST_OUTPUT_TOKENS <= n < limit and n != error.status), default=limit
        )
    if allowed < limit:
        yield Amendment(f"asking for at most {allowed:,} tokens of output", {"max_tokens": allowed}, True)
    elif not error.overflow:
        if target.protocol in ("openai", "deepseek"):
            other = "max_tokens" if path == "max_completion_tokens" else "max_completion_tokens"
            yield Amendment("giving the output limit its other name", {"token_limit_field": other})
        if target.protocol != "anthropic":
            yield _omitting(target, [path])
        elif limit > _MODEST_OUTPUT_TOKENS:
            words = f"asking for at most {_MODEST_OUTPUT_TOKENS:,} tokens of output"
            yield Amendment(words, {"max_tokens": _MODEST_OUTPUT_TOKENS})


def other_route(target: Target, is_sure: bool = False) -> Iterator[Amendment]:
    if target.fallback_protocol:
        changes = {"protocol": target.fallback_protocol, "fallback_protocol": ""}
        yield Amendment("using Chat Completions in place of Responses", changes, is_sure)


def amendments(target: Target, error: ProviderError) -> Iterator[Amendment]:
    # Some gateways forbid a route that they lack.
    if error.status in (*_NO_ROUTE, 403) or "not implemented" in error.message.lower():
        yield from other_route(target, is_sure=error.status != 403 and not error.refused)
    if not error.refused:
        return
    said = _words(error.message)
    limits = [path for path in error.sent if path.rpartition(".")[2] in _LIMITS]
    for path in limits:
        yield from _of_the_limit(target, error, path, said)
    if error.overflow:
        return
    # A container that holds the limit goes only field by field.
    optional = {p: v for p, v in error.sent.items() if not any(f"{x}.".startswith(f"{p}.") for x in limits)}
    scores = {path: score for path, value in optional.items() if (score := _mention(said, path, value))}
    named = sorted(scores, key=lambda path: -scores[path])
    if target.protocol == "openai" and " reasoning content " in said and not target.replay_reasoning:
        yield Amendment("sending its reasoning back as DeepSeek does", {"protocol": "deepseek"})
        return
    if named:
        yield _omitting(target, named[:1])
        yield _omitting(target, [p for p in named if not any(p.startswith(f"{outer}.") for outer in named)])
    if re.search(" (think|reason)ing ", said):
        if target.protocol == "openai" and " reasoning effort " in said and target.thinking != "off":
            yield Amendment("turning reasoning off", {"thinking": "off"})
        if thinking := [path for path in optional if path.rpartition(".")[2] in _THINKING]:
            yield _omitting(target, thinking)
