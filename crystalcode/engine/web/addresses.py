"""Reads a URL into one spelling, and tells public addresses from private and closed ones."""

from __future__ import annotations

import re
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Literal
from urllib.parse import quote, urlsplit

from crystalcode.base import wording
from crystalcode.base.errors import ToolError
from crystalcode.base.record import Record

MAX_URL_CHARACTERS = 8000
Reach = Literal["public", "private", "closed"]
_PORTS = {"http": 80, "https": 443}
_UNESCAPED = "%/?:@!$&'()*+,;=[]"
_CLOSED = tuple(
    map(
        ip_network,
        (
            *("169.254.0.0/16", "fe80::/10"),  # Link-local, where most clouds hand out credentials.
            *("100.100.100.200", "168.63.129.16", "192.0.0.192"),  # Those of Alibaba, Azure and Oracle.
            *("fd00:ec2::/32", "fd20:ce::254"),  # Those of Amazon and Google.
            *("224.0.0.0/3", "ff00::/8"),  # Multicast and reserved.
        ),
    )
)
# Their last 32 bits are an IPv4 address: mapped, translated, compatible, and NAT64's.
_CARRIERS = tuple(map(ip_network, ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")))
_LOCAL_NAT64 = ip_network("64:ff9b:1::/48")
_GLOBAL_IPV6 = ip_network("2000::/3")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Older Pythons take most of it for global.


class Url(Record):
    scheme: str
    host: str  # A lower-case ASCII name, or an address in its usual form.
    port: int
    path: str  # With the query.

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def whole(self) -> str:
        return self.origin + self.path

    @property
    def stated_addresses(self) -> list[str]:
        """Where the host leads by its spelling alone. Empty for a name that must be looked up."""
        if self.host.removesuffix(".").rpartition(".")[2] == "localhost":
            return ["127.0.0.1", "::1"]
        return [self.host] if re.fullmatch(r"[\d.]+|.*:.*", self.host) else []

    @property
    def is_private(self) -> bool:
        return any(reach(address) != "public" for address in self.stated_addresses)


def reach(text: str) -> Reach:
    """Judges an IP address. One that carries an IPv4 address is judged as that."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        carried = str(IPv4Address(address.packed[-4:]))
        if any(address in network for network in _CARRIERS):
            return reach(carried)
        if address in _LOCAL_NAT64:
            return "closed" if reach(carried) == "closed" else "private"
        if address.sixtofour:
            return reach(str(address.sixtofour))
    if any(address in network for network in _CLOSED):
        return "closed"
    is_routed = address in _GLOBAL_IPV6 if address.version == 6 else address not in _PROTOCOL_ASSIGNMENTS
    return "public" if is_routed and address.is_global else "private"


def _host(written: str) -> str:
    if ":" in written and "%" not in written:
        return str(IPv6Address(written))
    name = written.encode("idna").decode().lower()
    if not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?", name):
        raise ValueError(name)
    # Resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, so the card must show them as such.
    if re.fullmatch(r"\d+|0x[0-9a-f]*", name.removesuffix(".").rpartition(".")[2]):
        return socket.inet_ntoa(socket.inet_aton(name.removesuffix(".")))
    return name


def parse(written: str) -> Url:
    """Raises ToolError for a URL that is never fetched. Without a scheme, a public host gets https."""
    text, shown = written.strip(), wording.one_line(wording.printable(written))
    if len(text) > MAX_URL_CHARACTERS:
        raise ToolError(f"The URL is longer than {MAX_URL_CHARACTERS:,} characters. Use a shorter one.")
    # What follows a host's colon is a port.
    has_scheme = re.match(r"[A-Za-z][A-Za-z0-9+.-]*:(?!\d+(?:[/?#]|$))", text)
    try:
        parts = urlsplit(text if has_scheme else f"https://{text}")
        if parts.scheme not in _PORTS:
            raise ToolError(f"Only http and https are fetched, not {shown}. For a local file, use read.")
        if "@" in parts.netloc:
            raise ToolError("A URL with a user name or password is not fetched. Leave them out.")
        path = quote((parts.path or "/") + "?" * bool(parts.query) + parts.query, _UNESCAPED)
        url = Url(parts.scheme, _host(parts.hostname or ""), 0, path)
        scheme = "http" if url.is_private and not has_scheme else url.scheme
        url = url._replace(scheme=scheme, port=_PORTS[scheme] if parts.port is None else parts.port)
    except (ValueError, OSError):
        raise ToolError(f"'{shown}' is not a valid URL. Give one like https://example.com/page.") from None
    if "closed" in map(reach, url.stated_addresses):
        raise ToolError(
            f"Refused: {url.host} is a link-local, cloud metadata or reserved address, which is never "
            "fetched. Do not work around this."
        )
    return url
