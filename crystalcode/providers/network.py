"""How this machine reaches an address: through which proxy, trusting which authorities."""

from __future__ import annotations

import base64
import ipaddress
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from crystalcode.providers.errors import ProviderError

if TYPE_CHECKING:
    import ssl

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",  # Debian, Ubuntu, Alpine, Arch
    "/etc/pki/tls/certs/ca-bundle.crt",  # Fedora, Red Hat
    "/etc/ssl/ca-bundle.pem",  # SUSE
    "/etc/ssl/cert.pem",  # macOS, the BSDs
)


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = _address(host)
    if address is None:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def is_local(url: str) -> bool:
    """Whether an address shows itself to be on this machine or its private network."""
    host = urlsplit(url).hostname or ""
    address = _address(host)
    return is_loopback(host) or (address.is_private if address else "." not in host)


def origin(url: str) -> str:
    """The scheme, host and port: what tells one server from another."""
    scheme, _, rest = url.lower().partition("://")
    return f"{scheme}://{rest.partition('/')[0].partition('?')[0].rpartition('@')[2]}"


def shown(url: str) -> str:
    """The address without the user name, password and query, any of which may be secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def basic_credentials(url: str) -> str:
    """The user name and password of a URL as an Authorization header carries them, if it has any."""
    parts = urlsplit(url)
    if not parts.username and not parts.password:
        return ""
    pair = unquote(f"{parts.username}:{parts.password or ''}")
    return base64.b64encode(pair.encode(errors="replace")).decode()


def _variable(environment: Mapping[str, str], name: str) -> str:
    return (environment.get(name) or environment.get(name.upper()) or "").strip()


def proxy_for(url: str, environment: Mapping[str, str]) -> str | None:
    """The proxy that the variables name for this address, if any."""
    # urllib's and httpx's readers of NO_PROXY take no address ranges, and would proxy this machine too.
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    proxy = _variable(environment, f"{parts.scheme}_proxy") or _variable(environment, "all_proxy")
    exempt = _variable(environment, "no_proxy").lower().replace(",", " ").split()
    if not proxy or is_loopback(host) or any(_covers(entry, host, port) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, host: str, port: int) -> bool:
    if entry == "*":
        return True
    entry = entry.removesuffix(f":{port}") if entry.count(":") == 1 or "]" in entry else entry
    if (address := _address(host)) is None:
        domain = entry.lstrip("*.")
        return host == domain or host.endswith(f".{domain}")
    try:
        return address in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        return False


def tls_context(needed: bool) -> ssl.SSLContext:
    """Trusts the system store and SSL_CERT_FILE, or certifi where the system has no store."""
    # httpx's own context ignores the system store, and was measured at 21 ms even where no TLS is used.
    import ssl

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not needed:  # Loading authorities costs more than the rest of a local request.
        return context
    paths = ssl.get_default_verify_paths()
    extra = os.environ.get("SSL_CERT_FILE")
    if extra:
        try:
            context.load_verify_locations(extra)
        except OSError as error:
            raise ProviderError(
                f"SSL_CERT_FILE names {extra}, which gave no certificates ({error.strerror}). "
                "Point it at a PEM file."
            ) from None
    folders = [paths.openssl_capath, *os.environ.get("SSL_CERT_DIR", "").split(os.pathsep)]
    folders = [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]
    for folder in folders:
        context.load_verify_locations(capath=folder)
    hashed = [os.path.realpath(each) for each in folders if any(n.endswith(".0") for n in os.listdir(each))]
    # A Python from conda has a store of its own, which lacks what an administrator added to the system's.
    system = [path for path in _SYSTEM_BUNDLES if os.path.isfile(path)][:1]
    files = [paths.openssl_cafile, *(path for path in system if os.path.dirname(path) not in hashed)]
    files = [path for path in dict.fromkeys(map(os.path.realpath, files)) if os.path.isfile(path)]
    for path in files:
        context.load_verify_locations(path)
    if not (files or hashed):
        import certifi

        context.load_verify_locations(certifi.where())
    return context
