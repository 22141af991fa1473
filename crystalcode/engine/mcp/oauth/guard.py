"""Requests to addresses that a server's metadata names, which may lead no nearer than the server is."""

from __future__ import annotations

import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urljoin

from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record
from crystalcode.base.wording import one_line, printable
from crystalcode.conversation import Cancel, Json
from crystalcode.engine.mcp.address import McpError
from crystalcode.engine.web import addresses, download
from crystalcode.engine.web.addresses import Url
from crystalcode.providers import wire

PUBLIC, PRIVATE, LOOPBACK, CLOSED = range(4)
MAX_REQUEST_SECONDS = 30
MAX_REPLY_BYTES = download.MAX_PAGE_BYTES
_MAX_REDIRECTS = 5


class JsonReply(Record):
    status: int
    fields: Json  # Empty unless the body is a JSON object.

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300


def shown(text: object) -> str:
    """Someone else's text, fit for a message."""
    return one_line(printable(str(text)[:2000]))


def text_in(fields: Json, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) and value.isprintable() else ""


def texts_in(fields: Json, name: str) -> list[str]:
    value = fields.get(name)
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def nearness_of(address: str) -> int:
    """How near an IP address is to this machine."""
    found = ip_address(address.partition("%")[0])
    found = getattr(found, "ipv4_mapped", None) or found
    if found.is_loopback or found.is_unspecified:
        return LOOPBACK
    return {"public": PUBLIC, "private": PRIVATE, "closed": CLOSED}[addresses.reach(address)]


def parse(written: str) -> Url:
    with suppress(ToolError):
        if re.fullmatch(r"(?i)https?://[^\s\\]+", written) and written.isprintable():
            return addresses.parse(written)
    raise McpError(
        f'The sign-in leads to "{shown(written)}", which is not an HTTP address that may be used. '
        "Report it to the server's author."
    )


def looked_up(url: Url) -> list[str]:
    """Its host's addresses, or none where only a proxy or the browser can find it."""
    with suppress(OSError):
        return url.stated_addresses or [str(entry[4][0]) for entry in socket.getaddrinfo(url.host, url.port)]
    return []


class Guard(Record):
    server: Url
    nearness: int  # The most that another host may have.

    @staticmethod
    def around(server: str, *chosen: str) -> Guard:
        """Allows as much as the server's own address does, or another that the user chose."""
        each = (min(map(nearness_of, looked_up(parse(url))), default=PUBLIC) for url in (server, *chosen))
        return Guard(parse(server), min(max(each), LOOPBACK))

    def check(self, url: Url, found: list[str]) -> None:
        """Raises McpError unless `url`, whose host has these addresses, may be used."""
        nearnesses = [nearness_of(address) for address in found] or [PUBLIC]
        if max(nearnesses) > self.nearness:
            raise McpError(
                f"The sign-in leads to {url.authority}, which is a more private address than the server's "
                "own. If you trust it, give its metadata's address as oauth.authServerMetadataUrl."
            )
        stays_inside = self.server.scheme == "http" and min(nearnesses) > PUBLIC
        if url.scheme == "http" and not (stays_inside or url.origin == self.server.origin):
            raise McpError(
                f"The sign-in leads to {url.origin}, which is not encrypted. Ask its owner for HTTPS."
            )

    def get(self, written: str, cancel: Cancel) -> JsonReply:
        for _ in range(_MAX_REDIRECTS):
            reply = self._send(written, {}, None, cancel)
            if not reply.location:
                return _answer(reply)
            with suppress(ValueError):
                written = urljoin(written, reply.location)
        raise McpError(f"{shown(written)} redirects too many times. Report it to the server's author.")

    def post(self, written: str, headers: Mapping[str, str], content: bytes, cancel: Cancel) -> JsonReply:
        """A redirect is not followed, because the content is for this address alone."""
        return _answer(self._send(written, headers, content, cancel))

    def _send(
        self, written: str, headers: Mapping[str, str], content: bytes | None, cancel: Cancel
    ) -> download.HttpReply:
        url = parse(written)

        def check(url: Url, found: list[str]) -> None:
            try:
                self.check(url, found)
            except McpError as error:
                raise ToolError(str(error)) from None

        request = download.HttpRequest({"Accept": "application/json", **headers}, content, check)
        try:
            reply = download.send(url, MAX_REQUEST_SECONDS, cancel, request)
        except ToolError as error:
            raise McpError(one_line(str(error), 400)) from None
        if reply is None:
            raise McpError(f"{url.authority} did not answer within {MAX_REQUEST_SECONDS} seconds. Try again.")
        if reply.is_cut and reply.body.lstrip().startswith(b"{"):  # Anything else was no answer anyway.
            raise McpError(
                f"{url.authority} answered with more than {MAX_REPLY_BYTES >> 20} MiB, which is refused. "
                "Report it to the server's author."
            )
        return reply


def _answer(reply: download.HttpReply) -> JsonReply:
    try:
        value = wire.loads(reply.body)
    except ValueError:
        value = None
    return JsonReply(reply.status, value if isinstance(value, dict) else {})
