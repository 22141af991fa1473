"""Makes a server's own words fit for an error message. Servers repeat the tokens that they reject."""

from __future__ import annotations

import re
from contextlib import suppress
from urllib.parse import unquote, unquote_plus, urlsplit

from crystalcode.base.wording import printable
from crystalcode.engine.config.credentials import sign_in_secrets
from crystalcode.engine.mcp.address import Address
from crystalcode.providers.network import basic_credentials

MAX_QUOTE_CHARACTERS = 1000
_SHORTEST_SECRET = 4  # Hiding "1" or "on" would only spoil the text.
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL", re.IGNORECASE)
# Any URL, as a local server may have been given one among its arguments.
_URL = re.compile(r"://(?:[^\s/]{0,500}@)?([^\s?\"']*)(?:\?[^\s\"']*)?")


def _secrets(address: Address) -> list[str]:
    found = [value for name, value in address.environment.items() if _SECRET_NAME.search(name)]
    for value in map(str.strip, address.headers.values()):
        found += [value, value.rpartition(" ")[2]]
    if address.oauth.home:
        found += [secret for _, secret in sign_in_secrets(address.oauth.home)]
    with suppress(ValueError):
        parts = urlsplit(address.url)
        written = [parts.query, parts.password or ""]
        written += [pair.partition("=")[2] for pair in parts.query.split("&")]
        found += [*written, *map(unquote, written), *map(unquote_plus, written)]
        found.append(basic_credentials(address.url))
    return sorted({secret for secret in found if len(secret) >= _SHORTEST_SECRET}, key=len, reverse=True)


def cleaned(text: str | bytes, address: Address) -> str:
    text = printable(text if isinstance(text, str) else text.decode(errors="replace"))
    for secret in _secrets(address):
        text = text.replace(secret, "***")
    return _URL.sub(r"://\1", text).strip()


def quoted(text: str | bytes, address: Address, characters: int = MAX_QUOTE_CHARACTERS) -> str:
    """One line. It is cut last, so that no half of a secret is left."""
    line = " ".join(cleaned(text, address)[: characters * 4].split())
    return line.rstrip(".") if len(line) <= characters else line[:characters] + "…"
