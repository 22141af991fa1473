"""The browser's part of a sign-in: opening it, and hearing where it ends, on loopback or by a paste."""

from __future__ import annotations

import errno
import hmac
import os
import secrets
import shlex
import shutil
import socketserver
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qsl

from crystalcode.base import threads
from crystalcode.base.errors import reason
from crystalcode.conversation import Cancel, Cancelled
from crystalcode.engine.mcp.address import McpError

MAX_SIGN_IN_SECONDS = 600
# Shows an address and a remark, and gives what the user pastes, or None if they give up. Raises Cancelled.
Visit = Callable[[str, str, Cancel], "str | None"]
_OTHER = "That is not the address that this sign-in ended on, which has code= and state= in it."


def command(environment: Mapping[str, str]) -> list[str]:
    """The program that opens the user's browser. Over SSH, this machine's browser is not theirs."""
    choices = []
    for written in environment.get("BROWSER", "").split(os.pathsep):
        with suppress(ValueError):
            choices.append(shlex.split(written))
    if not any(map(environment.get, ("SSH_CONNECTION", "SSH_TTY"))):
        has_desktop = any(map(environment.get, ("DISPLAY", "WAYLAND_DISPLAY")))
        choices += [["open"]] if sys.platform == "darwin" else [["wslview"], ["xdg-open"] * has_desktop]
    return next(
        (argv for argv in choices if argv and shutil.which(argv[0], path=environment.get("PATH"))), []
    )


def opened(url: str, environment: Mapping[str, str]) -> bool:
    if not (argv := command(environment)):
        return False
    argv = [url if word == "%s" else word for word in argv] if "%s" in argv else [*argv, url]
    null = subprocess.DEVNULL
    try:  # It may outlive us, so it holds no pipe, folder or terminal of ours.
        process = subprocess.Popen(
            argv, stdin=null, stdout=null, stderr=null, cwd="/", env=environment, start_new_session=True
        )
    except OSError:
        return False
    threads.start(process.wait)
    return True


class _Page(BaseHTTPRequestHandler):
    server: Listener
    timeout = 10  # Browsers open connections that they never use.

    def do_GET(self) -> None:
        fields = self.server.fields_of(self.path)
        try:
            self.send_response(200 if fields else 400)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(
                b"Go back to Crystal Code. You can close this page.\n"
                if fields
                else b"This is not the sign-in that Crystal Code waits for.\n"
            )
        finally:
            if fields:
                self.server.take(fields)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Nothing is logged: the address holds the code."""


class Listener(socketserver.ThreadingTCPServer):
    """Where the issuer sends the browser back to."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, port: int, is_fixed: bool) -> None:
        """Takes another port if that one is in use and not fixed."""
        super().__init__(("127.0.0.1", port), _Page, bind_and_activate=False)
        try:
            try:
                self.server_bind()
            except OSError as error:
                if is_fixed or error.errno != errno.EADDRINUSE:
                    raise
                self.server_address = ("127.0.0.1", 0)
                self.server_bind()
            self.server_activate()
        except OSError as error:
            self.server_close()
            raise McpError(
                f"Cannot listen on port {port}: {reason(error)}. Free it, or change oauth.callbackPort."
            ) from None
        # Clients that were registered by hand for other agents have the name in their address.
        self.uri = f"http://{'localhost' if is_fixed else '127.0.0.1'}:{self.server_address[1]}/callback"
        self.state = secrets.token_urlsafe(16)
        self._fields: dict[str, str] = {}
        self._over = Cancel()

    def handle_error(self, *_: Any, **__: Any) -> None:
        """A browser that hangs up is no fault."""

    def fields_of(self, address: str) -> dict[str, str]:
        """The query of an address that ends this very sign-in, and nothing for any other."""
        query = "".join(address.split()).strip("'\"<>").partition("#")[0].split("?", 1)[-1]
        fields = dict(parse_qsl(query, keep_blank_values=True))
        is_ours = hmac.compare_digest(fields.get("state", "").encode(errors="replace"), self.state.encode())
        return fields if is_ours and (fields.get("code") or fields.get("error")) else {}

    def take(self, fields: dict[str, str]) -> None:
        self._fields = self._fields or fields
        self._over.set()

    def wait(self, url: str, remark: str, visit: Visit, cancel: Cancel) -> dict[str, str]:
        """What the issuer answered, by whichever way it comes first."""
        timer = threads.after(MAX_SIGN_IN_SECONDS, self._over.set)
        threads.start(self.serve_forever, 0.05)
        try:
            with suppress(Cancelled), cancel.waking(self._over.set):
                while not self._over.reason:
                    if (pasted := visit(url, remark, self._over)) is None:
                        raise McpError("The sign-in was given up, and nothing has changed.")
                    if fields := self.fields_of(pasted):
                        self.take(fields)
                    remark = _OTHER
        finally:
            timer.cancel()
            self.shutdown()
        cancel.check()
        if not self._fields:
            raise McpError(f"Nobody signed in within {MAX_SIGN_IN_SECONDS // 60} minutes. Try again.")
        return self._fields
