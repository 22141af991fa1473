"""An editor made of the protocol's official client, which a test calls without asyncio."""

import asyncio
import json
import os
import threading
from contextlib import AsyncExitStack
from functools import cache
from pathlib import Path

import acp
from acp import schema
from jsonschema import Draft202012Validator

from tests.support.product import CRYSTAL, wait_until

SCHEMA = os.environ.get("CRYSTAL_TEST_ACP_SCHEMA")
NEVER = object()  # An answer that does not come.
_SENT = {
    "session/update": "SessionNotification",
    "session/request_permission": "RequestPermissionRequest",
    "elicitation/create": "CreateElicitationRequest",
    "$/cancel_request": "CancelRequestNotification",
}
_RESULTS = {
    "initialize": "InitializeResponse",
    "session/prompt": "PromptResponse",
    "session/list": "ListSessionsResponse",
    "session/set_mode": "SetSessionModeResponse",
    "session/set_config_option": "SetSessionConfigOptionResponse",
    **{
        f"session/{verb}": f"{verb.title()}SessionResponse"
        for verb in ("new", "load", "resume", "close", "delete")
    },
}


@cache
def _validator(name):
    return Draft202012Validator(
        {"$ref": f"#/$defs/{name}", "$defs": json.loads(Path(SCHEMA).read_text())["$defs"]}
    )


def check(message, method_of):
    """Holds one of the agent's messages against the official schema, if that has been given."""
    assert message["jsonrpc"] == "2.0"
    if "method" in message:
        name, value = _SENT[message["method"]], message["params"]
    elif "error" in message:
        name, value = "Error", message["error"]
    else:
        name, value = _RESULTS[method_of[message["id"]]], message["result"]
    if SCHEMA:
        _validator(name).validate(value)


def text(words):
    return schema.TextContentBlock(type="text", text=words)


class _Client:
    def __init__(self, editor):
        self._editor = editor

    async def _answer(self):
        answer = self._editor.answers.pop(0)
        return await asyncio.Future() if answer is NEVER else answer

    async def session_update(self, session_id, update, **_):
        self._editor.understood += 1

    async def request_permission(self, session_id, tool_call, options, **_):
        return {"outcome": {"outcome": "selected", "optionId": await self._answer()}}

    async def create_elicitation(self, message, mode, **_):
        form = await self._answer()
        return {"action": "accept", "content": form} if form else {"action": "decline"}


class Editor:
    """`answers` holds an option's id, or a form's content, for each request of the agent."""

    def __init__(self, product, *flags, **capabilities):
        self.workspace, self.answers, self.received, self.understood = str(product.workspace), [], [], 0
        self.id, self._method_of = None, {}
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        spawned = acp.spawn_agent_process(
            _Client(self),
            CRYSTAL,
            "bridge",
            *flags,
            env=product.env,
            cwd=product.user,
            observers=[self._saw],
            use_unstable_protocol=True,
            transport_kwargs={"stderr": asyncio.subprocess.PIPE},
        )
        self._agent, self.process = self._later(self._stack.enter_async_context(spawned)).result(30)
        self.hello = self.call(
            "initialize", protocol_version=1, client_capabilities=schema.ClientCapabilities(**capabilities)
        )

    def _saw(self, event):
        if event.direction.value == "incoming":
            self.received.append(event.message)
        elif "method" in event.message:
            self._method_of[event.message.get("id")] = event.message["method"]

    def _later(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def begin(self, method, **params):
        return self._later(getattr(self._agent, method)(**params))

    def call(self, method, **params):
        return self.begin(method, **params).result(30)

    def new(self, **params):
        opened = self.call("new_session", **{"cwd": self.workspace, **params})
        self.id = opened.session_id
        return opened

    def send(self, *blocks):
        blocks = [text(block) if isinstance(block, str) else block for block in blocks]
        return self.begin("prompt", session_id=self.id, prompt=blocks)

    def prompt(self, *blocks):
        return self.send(*blocks).result(30).stop_reason

    def cancel(self):
        self.call("cancel", session_id=self.id)

    def choose(self, option, value):
        answer = self.call("set_config_option", session_id=self.id, config_id=option, value=value)
        return {each.id: each.current_value for each in answer.config_options}

    def asked(self, method="session/request_permission"):
        return [message["params"] for message in list(self.received) if message.get("method") == method]

    def updates(self, *kinds):
        every = [params["update"] for params in self.asked("session/update")]
        return [update for update in every if not kinds or update["sessionUpdate"] in kinds]

    def said(self, kind="agent_message_chunk"):
        return "".join(update["content"]["text"] for update in self.updates(kind))

    @property
    def calls(self):
        """Each tool call, as its updates have left it."""
        calls = {}
        for update in self.updates("tool_call", "tool_call_update"):
            assert (update["toolCallId"] in calls) == (update["sessionUpdate"] == "tool_call_update")
            calls.setdefault(update["toolCallId"], {}).update(update)
        return list(calls.values())

    async def _leave(self):
        await self._stack.aclose()
        return await self.process.stderr.read()

    def close(self):
        try:
            wait_until(lambda: self.understood == len(self.updates()), 5)  # The client could read each.
        finally:
            errors = self._later(self._leave()).result(30)
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
        assert (self.process.returncode, errors) == (0, b"")
        for message in self.received:
            check(message, self._method_of)
