"""Gives a connection its saved token and renews it. It never asks anyone anything."""

from __future__ import annotations

import threading
import time
from contextlib import suppress

from crystalcode.base.wording import one_line
from crystalcode.conversation import Cancel
from crystalcode.engine.mcp.address import Address, McpError
from crystalcode.engine.mcp.messages import Refusal
from crystalcode.engine.mcp.oauth.challenge import Challenge, SignInNeeded
from crystalcode.engine.mcp.oauth.store import SignIn, Store, resource_of


def _tokens(sign_in: SignIn) -> tuple[str, str, int]:
    return sign_in.access_token, sign_in.refresh_token, sign_in.renew_at


class Bearer:
    def __init__(self, store: Store, address: Address) -> None:
        self._store = store
        self._options = address.oauth
        self._resource = resource_of(address.url)
        self._refreshing = threading.Lock()

    def current(self, stop: Cancel) -> SignIn:
        """Reads the file for each request, since any process may have renewed or ended the sign-in."""
        sign_in = self._store.load()
        if 0 < sign_in.renew_at <= time.time():
            with suppress(McpError):  # The old token may still do. If not, the next try reports the fault.
                return self.renewed(sign_in, stop)
        return sign_in

    def renewed(self, stale: SignIn, stop: Cancel) -> SignIn:
        """What follows a stale sign-in. Of all who find it stale, only the first spends its refresh token."""
        if not stale.refresh_token:
            return self._store.load()
        from crystalcode.engine.mcp.oauth import tokens

        with self._store.locked(stop), self._refreshing:
            stop.check()
            sign_in = self._store.load()
            if _tokens(sign_in) == _tokens(stale):
                self._store.save(sign_in)  # A token is not spent where its successor could not be saved.
                try:
                    sign_in = tokens.refreshed(sign_in)
                except tokens.Lapsed:
                    sign_in = sign_in._replace(access_token="", refresh_token="", renew_at=0)
                self._store.save(sign_in)
        return sign_in

    def finish(self) -> None:
        """Waits until a renewal that is under way has been saved, so that an exit does not lose it."""
        with self._refreshing:
            pass

    def refusal(self, sign_in: SignIn, status: int, challenge: Challenge | None, stop: Cancel) -> Refusal:
        """Says what to do about a demand that no renewal meets, and keeps it for the next sign-in."""
        name, pinned = self._options.server, self._options.scopes
        command = f"Type /mcp login {name}, or run `crystal mcp login {name}`."
        with suppress(McpError):  # The sign-in then asks the server itself.
            self._keep(sign_in, challenge or Challenge(), stop)
        if not (challenge and challenge.wants_scope and sign_in.access_token):
            state = "Its sign-in has ended" if sign_in.issuer else "It needs a sign-in"
            advice = "" if challenge else " If it has no OAuth, put a valid token in its `headers`."
            return SignInNeeded(f"{state}. {command}{advice}", status=status)
        missing = [scope for scope in challenge.scopes if scope not in sign_in.scopes]
        said = one_line(f"That needs more rights ({' '.join(missing or challenge.scopes) or 'unnamed'})", 300)
        if not missing:
            return Refusal(f"{said}, which the sign-in did not give. Ask the server's owner.", status=status)
        if pinned and not set(missing) <= set(pinned):
            return Refusal(f"{said}. Add them to oauth.scopes in its entry. Then: {command}", status=status)
        return SignInNeeded(f"{said}. {command} Then try again.", status=status)

    def _keep(self, seen: SignIn, challenge: Challenge, stop: Cancel) -> None:
        def with_demand(sign_in: SignIn) -> SignIn:
            return sign_in._replace(
                resource=sign_in.resource or self._resource,
                wanted_scopes=tuple(dict.fromkeys((*sign_in.wanted_scopes, *challenge.scopes))),
                wanted_metadata=challenge.metadata_url or sign_in.wanted_metadata,
            )

        if with_demand(seen) != seen:
            with self._store.locked(stop):
                self._store.save(with_demand(self._store.load()))
