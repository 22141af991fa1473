"""Where a server is, and how its failures are told without giving away how it is reached."""

from __future__ import annotations

from collections.abc import Mapping

from crystalcode.base.record import Record
from crystalcode.engine.config.home import Home
from crystalcode.engine.mcp.oauth.options import Options


class Address(Record):
    kind: str  # "stdio", "http" or "sse"
    argv: tuple[str, ...] = ()
    environment: Mapping[str, str] = {}  # The child's whole environment.
    folder: str = ""
    url: str = ""
    headers: Mapping[str, str] = {}
    oauth: Options = Options()

    def kept_in(self, home: Home, name: str) -> Address:
        """The same, using the sign-ins of that data directory."""
        return self._replace(oauth=self.oauth._replace(home=home, server=name))

    def __repr__(self) -> str:
        return f"Address({self.kind!r}, ...)"  # Any other field may hold a secret.


class McpError(Exception):
    """Its text is the whole report: the cause and the next step, and nothing secret."""
