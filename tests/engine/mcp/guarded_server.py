"""An MCP server that is its own strict issuer: each code and refresh token is good for one use."""

import base64
import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

RESOURCE, ISSUER = "/.well-known/oauth-protected-resource/mcp", "/.well-known/oauth-authorization-server/id"
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("whoami", "write")]


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        site, parts = self.server, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or parts.query))
        self.place, self.token = parts.path, self.headers.get("Authorization", "").removeprefix("Bearer ")
        site.seen.append(self)
        with suppress(OSError):
            if way := site.ways.get(self.place):
                way(self)
            elif self.place in site.documents:
                self.reply(200, site.documents[self.place])
            else:
                getattr(self, f"at_{self.place[1:]}", lambda: self.reply(404))()

    do_GET = do_POST = do_DELETE = serve

    def reply(self, status, fields=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(fields).encode() if fields else b"")

    def at_register(self):
        self.reply(201, {"client_id": f"client-{next(self.server.numbers)}"})

    def at_authorize(self):
        site = self.server
        site.codes[code := f"code-{next(site.numbers)}"] = self.fields
        answer = {"code": code, "state": self.fields["state"], "iss": site.issuer} | site.answer
        query = urlencode({name: value for name, value in answer.items() if value})
        self.reply(302, Location=f"{self.fields['redirect_uri']}?{query}")

    def at_token(self):
        site, fields, scope = self.server, self.fields, None
        if "refresh_token" in fields:
            scope = site.refresh_tokens.pop(fields["refresh_token"], None)
            site.on_refresh()
        elif asked := site.codes.pop(fields["code"], None):
            digest = base64.urlsafe_b64encode(hashlib.sha256(fields["code_verifier"].encode()).digest())
            proof = digest.decode().rstrip("="), fields["redirect_uri"]
            if proof == (asked["code_challenge"], asked["redirect_uri"]):
                scope = asked.get("scope", "")
        if scope is None:
            return self.reply(400, {"error": "invalid_grant"})
        access, refresh = (f"{kind}-Secret{next(site.numbers)}" for kind in ("access", "refresh"))
        site.access_tokens[access] = site.refresh_tokens[refresh] = scope
        return self.reply(200, {"access_token": access, "refresh_token": refresh, "expires_in": 3600})

    def at_revoke(self):
        del self.server.refresh_tokens[self.fields["token"]]
        self.reply(200)

    def at_mcp(self):
        site, method = self.server, self.fields.get("method")
        if (scope := site.access_tokens.get(self.token)) is None:
            return self.reply(401, WWW_Authenticate=site.challenge)
        if method == "tools/call" and self.fields["params"]["name"] == "write" and "write" not in scope:
            return self.reply(403, WWW_Authenticate='Bearer error="insufficient_scope", scope="write"')
        if "id" not in self.fields:
            return self.reply(202 if method else 405)
        result = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
            "tools/list": {"tools": TOOLS},
            "tools/call": {"content": [{"type": "text", "text": f"You are {self.token}."}]},
        }[method]
        return self.reply(200, {"jsonrpc": "2.0", "id": self.fields["id"], "result": result})

    def log_message(self, *_):
        pass


class Guarded(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = origin = f"http://127.0.0.1:{self.server_port}"
        self.url, self.issuer = f"{origin}/mcp", f"{origin}/id"
        self.challenge = f'Bearer scope="read", resource_metadata="{origin}{RESOURCE}"'
        self.documents = {
            RESOURCE: {"resource": self.url, "authorization_servers": [self.issuer]},
            ISSUER: {
                "issuer": self.issuer,
                "authorization_endpoint": f"{origin}/authorize",
                "token_endpoint": f"{origin}/token",
                "registration_endpoint": f"{origin}/register",
                "revocation_endpoint": f"{origin}/revoke",
                "code_challenge_methods_supported": ["S256"],
            },
        }
        self.seen, self.ways, self.answer, self.numbers = [], {}, {}, count(1)
        self.codes, self.access_tokens, self.refresh_tokens = {}, {}, {}
        self.on_refresh = lambda: None

    def at(self, place):
        return [request for request in self.seen if request.place == place]

    @property
    def spent(self):
        """The refresh tokens that were sent, in order."""
        return [each.fields["refresh_token"] for each in self.at("/token") if "refresh_token" in each.fields]


@contextmanager
def guarded():
    with Guarded() as site:
        threading.Thread(target=site.serve_forever, args=(0.005,), daemon=True).start()
        yield site
        site.shutdown()


def fetch(url):
    return httpx.get(url, trust_env=False, verify=False)  # Loopback needs no authorities, which load slowly.


def agreed(url):
    """Where a browser ends once its user has agreed."""
    return fetch(url).headers["location"]
