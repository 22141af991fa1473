"""What other programs say: editors, issuers of tokens, and hooks. Nothing is looked up, reached or run."""

import json
import os
import re
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import parse_qs, urlsplit

from crystalcode.base.errors import UserError
from crystalcode.bridge import connection, params, prompt, server
from crystalcode.bridge.errors import RpcError
from crystalcode.conversation import Cancel
from crystalcode.engine.extensions.command_hooks import answers
from crystalcode.engine.mcp import servers
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.mcp.oauth import challenge, discovery, guard, login, tokens
from crystalcode.engine.mcp.oauth.store import SignIn
from crystalcode.engine.workspace.secrets.masking import Masker
from tests.fuzz.table import DIVIDER, Parser, require_inert, text_of


class _Connection(connection.Connection):
    """Keeps what is sent, and leaves the standard streams alone."""

    def __init__(self):
        self.sent, self._log, self._asked = [], len, {}
        self._out = SimpleNamespace(write=lambda text, encoding: self.sent.append(text.encode(encoding)))


def _refuse():
    raise UserError("No session opens, since it would start the servers that the input names.")


def _no_sessions(workspace):
    assert b"\0" not in os.fsencode(workspace or "")  # The real store resolves it.
    return []


_STORE = SimpleNamespace(launch=_refuse, sessions=_no_sessions, has=lambda _: False)


def editor_messages(data):
    """A request gets one answer, on one line, with its own id, and never the error for a fault of ours."""
    link = _Connection()
    bridge = server._Server(link, _STORE)
    bridge._capabilities = {}
    link._receive(bytearray(data), bridge.called)
    bridge.advance()
    assert len(link.sent) <= 1 and all(len(each.decode().splitlines()) == 1 for each in link.sent)
    answer = json.loads(link.sent[0]) if link.sent else {}
    assert answer.get("error", {}).get("data") != {"crystal": {"kind": "internal"}}
    try:
        message = json.loads(data)
        given = dict(message["params"])
    except (ValueError, RecursionError, KeyError, TypeError):
        return
    if type(message.get("id")) is int and "method" in message:
        assert answer["id"] in (message["id"], None)
    with suppress(RpcError):
        assert prompt.read(given).message(["[Image]"]).encode()
    with suppress(RpcError):
        for entry in servers.from_editor([*map(params.server, params.each(given, "mcpServers", dict))]):
            assert entry.root or entry.problem


_SERVER = "https://mcp.invalid/a"


def sign_ins(data):
    """The parts are a WWW-Authenticate header, and the bodies of the replies in turn."""
    header, *bodies = data.split(DIVIDER)

    def send(url, seconds, cancel, request):
        request.check(url, url.stated_addresses)
        assert url.scheme == "https" and not url.is_private
        assert re.fullmatch(r"[ -~]*", url.whole + "".join(request.headers.values()))
        body = bodies.pop(0) if bodies else b""
        location = text_of(body[1:]) * body.startswith(b">")
        return guard.download.HttpReply(400 if b'"error"' in body else 200, location, body=body)

    limits, cancel = guard.Guard(guard.parse(_SERVER), guard.PUBLIC), Cancel()
    with (
        patch.object(guard.download, "send", send),
        patch.object(guard, "looked_up", lambda url: url.stated_addresses),
    ):
        try:
            if authority := discovery.discover(limits, _SERVER, challenge.parse(text_of(header)), "", cancel):
                new = SignIn(authority.resource, authority.issuer, authority.endpoint("token"))
                new = tokens.registered(limits, new, authority.metadata, cancel)
                url = login._authorization_url(authority, new, "s", "v")
                assert re.fullmatch(r"https://[\w%/?:=&+,.~\[\]-]+", url, re.ASCII)
                assert parse_qs(urlsplit(url).query)["state"][-1] == "s"
                new = tokens.exchanged(new, "code", "v", cancel)
                assert re.fullmatch(r"[!-~]+", new.access_token) and new.renew_at >= 0
        except McpError as error:
            require_inert(str(error))


def hook_output(data):
    """The first byte chooses the exit code."""
    notes = []
    agent = SimpleNamespace(masker=Masker([]), note=notes.append)
    handler = SimpleNamespace(event="SessionStart", is_async=False, line="a")
    with patch.object(answers, "_started", lambda *_: (sum(data[:1]) % 3, data[1:], data[1:])):
        answer = answers.run(agent, handler, {}, Cancel())
    require_inert(answer.objection, answer.context, answer.reason, *notes)
    assert len(answer.context) < answers.MAX_HOOK_TEXT_CHARACTERS + 100
    assert answer.objection or sum(data[:1]) % 3 != 2


def _request(method, **given):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": given}).encode()


def _replies(header, *bodies):
    return DIVIDER.join([header, *(b if isinstance(b, bytes) else json.dumps(b).encode() for b in bodies)])


_BLOCKS = [
    {"type": "text", "text": "a"},
    {"type": "image", "data": "AAAA"},
    {"type": "resource_link", "uri": "file:///a%20b#L1-2"},
    {"type": "resource", "resource": {"uri": "zed://a", "text": "```"}},
    {"type": "resource", "resource": {"uri": "file:///a", "blob": "AA==", "mimeType": "image/png"}},
]
_SERVERS = [
    {"name": "a", "command": "b", "args": ["c"], "env": [{"name": "D", "value": "e"}]},
    {"name": "f", "type": "http", "url": "https://a.invalid", "headers": [{"name": "G", "value": "h"}]},
]
_ISSUER = "https://id.invalid/t"
_RESOURCE = {"resource": _SERVER, "authorization_servers": [_ISSUER], "scopes_supported": ["a"]}
_METADATA = {"issuer": _ISSUER, "code_challenge_methods_supported": ["S256"]}
_METADATA |= {f"{kind}_endpoint": f"{_ISSUER}/{kind}" for kind in ("authorization", "token", "registration")}
_CLIENT = {"client_id": "i", "client_secret": "s", "token_endpoint_auth_method": "client_secret_basic"}
_TOKEN = {"access_token": "t", "token_type": "Bearer", "expires_in": 60, "refresh_token": "r"}
_HEADER = b'Basic realm="a\\"", Bearer scope="a b", resource_metadata="https://mcp.invalid/m", error=x'
_SAID = {"permissionDecision": "deny", "permissionDecisionReason": "a", "additionalContext": "b"}
_WORDS = [b" ", *rb'\n \u0000 \ud800 \u001b \u2028 \\ , " { } [ ] %00 %ff # ? : / 1 `'.split()]
PARSERS = {
    "editor": Parser(
        editor_messages,
        [
            _request("initialize", protocolVersion=1, clientCapabilities={"fs": {}}),
            _request(
                "session/load", cwd="/", sessionId="a", additionalDirectories=["/"], mcpServers=_SERVERS
            ),
            _request("session/prompt", sessionId="a", prompt=_BLOCKS),
            _request("session/list", cwd="/a", cursor="1.5 a"),
            b'{"jsonrpc":"2.0","method":"$/cancel_request","params":{"requestId":1}}',
            b'{"jsonrpc":"2.0","id":1,"result":{"outcome":{}}}',
        ],
        _WORDS,
        60,
    ),
    "sign-ins": Parser(
        sign_ins,
        [
            _replies(_HEADER, _RESOURCE, _METADATA, _CLIENT, _TOKEN),
            _replies(b"", b">/b", _RESOURCE, _METADATA, _CLIENT, {"error": "a", "error_description": "b"}),
            _replies(b"Bearer", *[b""] * 5, _CLIENT, _TOKEN),
        ],
        [*_WORDS, *b"= @ . .. http:// [::1] localhost $( xn--".split(), "℀".encode()],
        60,
    ),
    "hook output": Parser(
        hook_output,
        [
            b"\0" + json.dumps({"hookSpecificOutput": _SAID | {"updatedInput": {"a": 1}}}).encode(),
            b'\0{"decision": "block", "reason": "a", "continue": false, "systemMessage": "b"}',
            *(b"%c\x1b[31ma\x1b]0;b\x07" % code for code in range(3)),
        ],
        [*_WORDS, b"\x1b", b"\x1b[", b"\x1b]"],
        40,
    ),
}
