"""The `oauth` field of a server's entry."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from crystalcode.base import values
from crystalcode.base.document import Node
from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home

_TEXTS = {
    "client_id": "clientId",
    "client_secret": "clientSecret",
    "client_metadata_url": "clientMetadataUrl",
    "metadata_url": "authServerMetadataUrl",
}


class Options(Record):
    server: str = ""  # The entry's name.
    home: Home | None = None  # Where sign-ins are kept. Without one, OAuth is not used.
    client_id: str = ""
    client_secret: str = ""
    client_metadata_url: str = ""
    metadata_url: str = ""
    callback_port: int = 0
    scopes: tuple[str, ...] = ()
    is_on: bool = True

    def filled(self, fill: Callable[[str], str]) -> Options:
        """The same, with the variables in its texts filled in."""
        texts: dict[str, Any] = {field: fill(getattr(self, field)) for field in _TEXTS}
        return self._replace(**texts)


def _scopes(value: Any) -> tuple[str, ...]:
    words = values.list_of(values.name)(value) if isinstance(value, list) else [values.text(value)]
    return tuple(" ".join(words).split())


def read(node: Node) -> Options:
    """Reads the field, which may be absent, or false for no OAuth. Raises UserError."""
    if isinstance(node.value, bool):
        return Options(is_on=node.value)
    texts: dict[str, Any] = {field: node[name].get(values.text, "") for field, name in _TEXTS.items()}
    if texts["client_secret"] and not texts["client_id"]:
        raise node["clientSecret"].error("needs a clientId beside it")
    return Options(
        callback_port=node["callbackPort"].get(values.count(1, 65535), 0),
        scopes=node["scopes"].get(_scopes, node["scope"].get(_scopes, ())),
        **texts,
    )
