"""`crystal doctor --online`: has the model call one tool and read its result, and says what went wrong."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import Literal

from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel, Item, Message, Reply, ToolCall, ToolResult, ToolSpec
from crystalcode.engine.agent.slips.names import tool_meant
from crystalcode.engine.config import credentials
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import auxiliary, ladder, selector
from crystalcode.engine.models.ladder import Lessons, Trial
from crystalcode.engine.models.selector import Selection
from crystalcode.providers import model_list
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.protocols import PROTOCOLS
from crystalcode.providers.salvage import Salvager
from crystalcode.providers.target import Request, Target

_TOOL = ToolSpec("get_word", "Gives the word of the day.", {"type": "object", "properties": {}})
_TASK = "Call the get_word tool, then reply with only the word that it gives."
_OUTPUT_TOKENS = 2048  # Room for a model that cannot stop thinking.
_SILENCE_SECONDS = 180  # A local server may have to load the model first.


def findings(
    selection: Selection, settings: Settings
) -> Iterator[tuple[Literal["ok", "note", "problem"], str]]:
    if selection.endpoint.protocol not in PROTOCOLS:
        yield "note", f"Not tried: {selection.endpoint.protocol} is no protocol that doctor can speak."
        return
    tuning = selector.saved_tuning(selection, settings)._replace(thinking=selection.lowest_gear)
    target = selector.target_of(selection, tuning, settings)
    limit = min(
        _OUTPUT_TOKENS, target.max_tokens or _OUTPUT_TOKENS, (target.window or selector.ASSUMED_WINDOW) // 4
    )
    target = target._replace(
        max_tokens=limit, silence_seconds=min(settings.model_timeout or _SILENCE_SECONDS, _SILENCE_SECONDS)
    )
    started, trial = time.monotonic(), Trial(Lessons(), [Message("user", _TASK)])
    ask = partial(ladder.climb, send=partial(_send, target), rungs=partial(ladder.of_settings, target))
    try:
        reply, trial = ask(trial)
        if answered := _with_results(reply):
            reply, trial = ask(trial._replace(items=[*trial.items, *answered]))
    except ProviderError as error:
        yield "problem", f"{_diagnosis(error, selection, settings)} {error.message}"
        return
    if trial.repairs:
        yield "note", trial.account()
    if answered:
        seconds = time.monotonic() - started
        yield "ok", f"{selection.name} called a tool and took its result, in {seconds:.1f} s"
    elif reply.finish == "length":
        yield "note", f"{selection.name} answered, but used up the trial's {limit:,} tokens before any call."
    else:
        said = one_line(auxiliary.text_of(reply), 80)
        yield (
            "problem",
            (
                f'Tool support: {selection.name} answered ("{said}") but did not call the tool. Choose '
                "a model that is trained to use tools, and check that its server has tool calling on."
            ),
        )


def _send(target: Target, trial: Trial) -> Reply:
    target, request = trial.lessons.applied(target), Request("", (_TOOL,), trial.items)
    salvager = Salvager(target, request, lambda _: None, lambda name: tool_meant(name, [_TOOL.name]))
    with closing(selector.new_client(target, PROTOCOLS)) as client:
        return salvager.finish(client.stream(request, salvager.feed, Cancel()))


def _with_results(reply: Reply) -> list[Item]:
    """The reply and a result for each of its calls. Empty if it has none."""
    items = [
        item._replace(id=item.id or f"call_{at}", name=_TOOL.name) if isinstance(item, ToolCall) else item
        for at, item in enumerate(reply.items)
    ]
    results = [ToolResult(item.id, "plum") for item in items if isinstance(item, ToolCall)]
    return [*items, *results] if results else []


def _diagnosis(error: ProviderError, selection: Selection, settings: Settings) -> str:
    """Which part is at fault, to go before the error's own words."""
    said, status = error.message.lower(), error.status
    if status is None and "certificate" in said:
        return "Certificate: it could not be verified."
    if status == 407 or (status is None and re.search(r"proxy| through \w+://", said)):
        return "Proxy: the request did not get through it. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
    if status is None and said.startswith(("cannot reach", "the connection")):
        return "Network: the server was not reached."
    if "httpheaders" in said:
        return "Header: the server wants one that was not sent."
    if status == 403 and re.search(r"\bmodel", said):
        return f"Model id: this key may not use {selection.name}."
    if status == 401 or re.search(r"api[ _-]?key|authenticat", said):
        source = credentials.source(settings.home, selection.endpoint)
        return f"Key: the one from {source} was refused." if source else "Key: the server wants one."
    if status in (402, 429) or re.search("credit|billing|balance|quota", said):
        return "Account: the key works, but is out of credit or over a rate limit."
    if re.search(r"\btool|function.call|jinja", said):
        return f"Tool support: {selection.name} cannot be given tools here."
    if status == 404 or (status in (400, 422) and re.search(r"\bmodel", said)):
        return _of_the_id(selection)
    return "The request failed."


def _of_the_id(selection: Selection) -> str:
    from difflib import get_close_matches

    listed = model_list.models(selection.bare_target)
    if not listed:
        return f"Model id or address: the server has no {selection.name} there, and lists no models."
    if selection.name in listed:
        return f"Address or protocol: the server lists {selection.name}, but does not serve it this way."
    close = get_close_matches(selection.name, listed, 3, 0)
    return f"Model id: the server has no {selection.name}. The closest are {', '.join(close)}."
