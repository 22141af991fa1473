"""Every kind of request for every built-in model, held against the types of its vendor's own SDK."""

import collections.abc
import json
import sys
import types
import typing
from functools import cache

import pytest
import typing_extensions

from crystalcode.engine.config.endpoints import built_in
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import selector
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.tools import images
from tests.support.dialects import Say, call
from tests.support.product import PNG

MODELS = [(e.provider, e.protocol, name) for e in built_in() for name in e.models]
MODELS += [("openai", "openai", "gpt-5.6-sol"), ("openrouter", "openai", "anthropic/claude-sonnet-5.5")]
VERDICT = '{"outcome": "allow", "risk_level": "low", "user_authorization": "high", "rationale": "Fine."}'
# Fields that a vendor documents on top of the SDK that it tells its users to install.
BEYOND_THE_SDK = {
    "deepseek": {"thinking", "reasoning_content"},
    "openrouter": {"cache_control"},
    "ollama": {"truncate", "shift", "id", "tool_call_id"},
}


@cache
def fields_of(typed_dict):
    hints = typing_extensions.get_type_hints(typed_dict, include_extras=True)
    return hints, {
        name
        for name, hint in hints.items()
        if "Required[" in str(hint)[:30] and "NotReq" not in str(hint)[:30]
    }


def misfit(hint, value, place, extra=()):
    """The SDKs' request types are TypedDicts, which nothing checks at run time. Empty if it fits."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, typing_extensions.TypeAliasType):
        return misfit(hint.__value__, value, place, extra)
    if origin in (typing_extensions.Required, typing_extensions.NotRequired, typing.Annotated):
        return misfit(parts[0], value, place, extra)
    if origin in (typing.Union, types.UnionType):
        found = [misfit(part, value, place, extra) for part in parts]
        return all(found) and max(found, key=lambda text: text.index(" "))
    if origin in (typing.Literal, typing_extensions.Literal):
        return value not in parts and f"{place} is not one of {parts}"
    if typing_extensions.is_typeddict(hint):
        if not isinstance(value, dict):
            return f"{place} is no object"
        hints, required = fields_of(hint)
        for name in (value.keys() - hints.keys() - set(extra)) | (required - value.keys()):
            return f"{place} has a field too many or too few: {name}"
        found = (misfit(hints[n], v, f"{place}.{n}", extra) for n, v in value.items() if n in hints)
        return next(filter(None, found), "")
    if origin is dict:
        return not isinstance(value, dict) and f"{place} is no object"
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        if not isinstance(value, list):
            return f"{place} is no list"
        return next(
            filter(None, (misfit(parts[0], v, f"{place}[{n}]", extra) for n, v in enumerate(value))), ""
        )
    fits = hint is object or type(value) is hint or (hint, type(value)) == (float, int)
    return not fits and f"{place} is no {hint}"


def names_in(value):
    """Of the fields at any depth, but for those inside a tool's schema."""
    if isinstance(value, list):
        return set().union(*map(names_in, value))
    fields = value if isinstance(value, dict) else {}
    return set(fields).union(*(names_in(member) for name, member in fields.items() if name != "parameters"))


def problem(provider, protocol, body):
    extra = BEYOND_THE_SDK.get(provider, set())
    if protocol == "gemini":
        from google.genai import types as genai

        class Request(genai.Content.__base__):  # Its base forbids unknown fields.
            contents: list[genai.Content]
            system_instruction: genai.Content | None = None
            tools: list[genai.Tool] | None = None
            generation_config: genai.GenerationConfig | None = None

        try:
            Request.model_validate_json(json.dumps(body))
        except ValueError as error:
            return str(error)
        return ""
    if protocol == "ollama":
        from ollama import _types as ollama

        # Its types ignore a field that they do not know, and would take any mapping for a message.
        messages = [
            ollama.Message.model_validate(
                {**m, "images": [ollama.Image(value=data) for data in m.get("images", ())]}
            )
            for m in body["messages"]
        ]
        options = ollama.Options.model_validate(body["options"])
        parts = (
            ollama.ChatRequest.model_validate({**body, "messages": [], "options": None}),
            options,
            *messages,
        )
        return ", ".join(names_in(body) - names_in([part.model_dump() for part in parts]) - extra)
    if protocol == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsStreaming as kind
    elif protocol == "responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming as kind
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming as kind
    return misfit(kind, body, "body", extra)


def gemini_signed(body):
    """A real signature is base64, as is the placeholder; the scripted server's is not."""
    return json.loads(json.dumps(body).replace("sealed-gemini", "c2VhbGVk"))


@pytest.mark.filterwarnings("error:.*is not a valid")  # google-genai only warns of an unknown enum value.
@pytest.mark.parametrize(("provider", "protocol", "name"), MODELS)
def test_every_request_fits(product, open_agent, server, provider, protocol, name):
    product.reach_here(provider, protocol)
    product.write("a.png", PNG)
    agent = open_agent("audit", choice=Choice(provider, name))
    session = agent.session
    if protocol == "gemini" and "xhigh" in session.model.selection.gears and sys.version_info < (3, 11):
        pytest.skip("The last Gemini SDK for Python 3.10 is older than this thinking level.")
    looking = [("view_image", {"path": "a.png"})] if session.model.selection.model.images else []
    thoughts = "Let me see." if session.model.selection.model.thinking else ""
    script = [
        Say("Looking.", [("read", {"path": "absent"}), *looking], thoughts),
        call("bash", command="touch a"),
    ]
    assert agent.turn(*script, Say(VERDICT), Say("Done.", reasoning=thoughts)).stop == "completed", (
        agent.notes
    )
    if looking:
        marker = images.attach(session, "a.png")
        assert agent.turn(Say("Seen."), text=f"And this? {marker}").stop == "completed"
        assert server.requests[-1].text.count("iVBOR") == 2
    for gear in session.model.selection.gears:
        session.model.use(session.model.selection, selector.Tuning(gear))
        assert agent.turn(Say("ok")).stop == "completed"
    server.script.append(Say("In short."))
    agent.command("/compact full")
    assert agent.turn(Say("ok")).stop == "completed" and session.settings[Settings.approval] == "audit"
    assert sum(not request.tool_names for request in server.requests) == 2  # The review and the summary.
    for request in server.requests:
        assert not (found := problem(provider, protocol, gemini_signed(request.body))), found


@pytest.mark.parametrize(
    ("protocol", "good", "bad"),
    [
        ("responses", '"annotations":[]', '"notes":[]'),
        ("responses", '"store":false', '"store":"no"'),
        ("openai", '"role":"tool"', '"role":"result"'),
        ("anthropic", '"tool_use_id"', '"tool_id"'),
        ("gemini", '"functionResponse"', '"toolResponse"'),
        ("ollama", '"tool_name"', '"tool"'),
    ],
)
def test_the_check_finds_a_wrong_request(open_agent, server, protocol, good, bad):
    open_agent(choice=Choice(f"my-{protocol}", "m")).turn(Say("Looking.", [("list", {})]), Say("ok"))
    text = server.requests[1].text
    assert good in text and not problem(protocol, protocol, gemini_signed(json.loads(text)))
    assert problem(protocol, protocol, gemini_signed(json.loads(text.replace(good, bad))))
