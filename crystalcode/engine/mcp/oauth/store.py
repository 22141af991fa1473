"""The saved sign-ins: one private file for each server's address, whatever its entry is called."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from crystalcode.base import disk, document, values
from crystalcode.base.errors import UserError, reason
from crystalcode.base.record import Record
from crystalcode.conversation import Cancel
from crystalcode.engine.config import credentials
from crystalcode.engine.config.home import Home
from crystalcode.engine.mcp.address import Address, McpError

VERSION = 1
MAX_WAIT_SECONDS = 60  # For a lock. Its holder gives up on its request sooner.
_in_this_process: dict[str, threading.Lock] = {}  # A lock on a file does not part a process's threads.


class SignIn(Record):
    resource: str = ""
    issuer: str = ""
    token_endpoint: str = ""
    revocation_endpoint: str = ""
    nearness: int = 0  # How near to this machine those endpoints may be.
    client_id: str = ""
    client_secret: str = ""
    auth_method: str = ""
    redirect_uri: str = ""
    access_token: str = ""
    refresh_token: str = ""
    renew_at: int = 0  # In seconds since 1970, or 0 if the token's life is unknown.
    scopes: tuple[str, ...] = ()  # Those that were asked for.
    wanted_scopes: tuple[str, ...] = ()  # Those that the server has demanded since.
    wanted_metadata: str = ""  # Where it said that its metadata is.

    def __repr__(self) -> str:
        return f"SignIn({self.resource!r}, ...)"


def _spelled(field: str) -> str:
    first, *rest = field.split("_")
    return first + "".join(map(str.capitalize, rest))


_READERS: dict[type, Any] = {
    str: values.verbatim,
    int: values.count(0, 2**53),
    tuple: values.list_of(values.name),
}


def resource_of(url: str) -> str:
    """A server's address as OAuth names it. The user name and the query may be secret, and are left out."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}"


class Store:
    """One server's file. Its methods raise McpError."""

    def __init__(self, home: Home, address: Address) -> None:
        # A query or a Host header may lead to another tenant behind the same address.
        hosts = [value for name, value in address.headers.items() if name.lower() == "host"]
        identity = json.dumps([resource_of(address.url), urlsplit(address.url).query, *hosts])
        self._folder = home.path(credentials.SIGN_INS)
        self.path = f"{self._folder}/{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"
        self._server = address.oauth.server

    def load(self) -> SignIn:
        if not os.path.exists(self.path):  # Also in another user's data directory, as in a container.
            return SignIn()
        try:
            root = document.load(self.path)
            root.require_version(VERSION)
            defaults = SignIn()._asdict().items()
            return SignIn._make(root[_spelled(name)].get(_READERS[type(d)], d) for name, d in defaults)
        except UserError as error:
            raise McpError(f"{error} To start afresh, run `crystal mcp logout {self._server}`.") from None

    def save(self, sign_in: SignIn) -> None:
        """Replaces the file. The caller holds the lock."""
        fields = {_spelled(name): value for name, value in sign_in._asdict().items() if value}
        text = json.dumps({"version": VERSION, **fields}, indent=2) + "\n"
        with self._writing():
            disk.write_bytes(self.path, text.encode(), disk.PRIVATE)

    def remove(self) -> None:
        with self._writing():
            disk.clear_abandoned(self._folder, os.listdir(self._folder))
            with suppress(FileNotFoundError):
                os.unlink(self.path)

    @contextmanager
    def locked(self, cancel: Cancel) -> Iterator[None]:
        """Keeps every other thread and process from changing the file. Readers need no lock."""
        with self._writing():
            os.makedirs(os.path.dirname(self._folder), 0o700, exist_ok=True)
            os.makedirs(self._folder, 0o700, exist_ok=True)
        own = _in_this_process.setdefault(self.path, threading.Lock())
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        while time.monotonic() < deadline:
            cancel.check()
            if not own.acquire(timeout=0.05):
                continue
            with ExitStack() as stack:
                stack.callback(own.release)
                try:
                    stack.enter_context(disk.locked(self.path.removesuffix("json") + "lock"))
                except TimeoutError:
                    continue
                yield
                return
        raise McpError("Another crystal is renewing this sign-in, and seems to be stopped. Resume or end it.")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise McpError(f"Cannot save the sign-in in {self._folder}: {reason(error)}.") from None
