"""Joins a codec to the transport."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING

from crystalcode.base import threads
from crystalcode.conversation import Cancel, Delta, Reply
from crystalcode.providers.decoder import Decoder
from crystalcode.providers.encoder import Encoder
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request

if TYPE_CHECKING:
    from crystalcode.providers.transport import Body, Transport

_RECONNECT_SECONDS = 2
_WANTS_HEADER = r"(?i)\bheader\b.*(missing|required)|(missing|require|include|set|send).*\bheader\b"


class HttpClient:
    def __init__(self, encoder: Encoder, new_decoder: Callable[[], Decoder]) -> None:
        self.encoder = encoder
        self._target = encoder.target
        self._new_decoder = new_decoder
        self._made: Transport | None = None
        self._making = threading.Lock()
        self._connect_after = 0.0
        self._is_closed = False

    @property
    def _transport(self) -> Transport:
        from crystalcode.providers.transport import Transport

        with self._making:
            self._made = self._made or Transport(self._target.base_url, self._target.silence_seconds)
        return self._made

    def connect(self) -> None:
        """Opens the connection for the next request if none stands, and sends nothing. Returns at once."""
        if time.monotonic() < self._connect_after or (self._made and self._made.is_connected):
            return
        self._connect_after = time.monotonic() + _RECONNECT_SECONDS

        def work() -> None:
            # Whatever fails here fails again in the request, which reports it.
            with suppress(ProviderError, RuntimeError):
                self._transport.connect(self.encoder.path(), self.encoder.all_headers())
                if self._is_closed:
                    self.close()

        threads.try_start(work)

    def release(self) -> None:
        if self._made:
            self._made.release()

    def open(self, path: str, content: bytes | None, cancel: Cancel) -> AbstractContextManager[Body]:
        """Any request to the endpoint, with its key and headers."""
        return self._transport.open(path, self.encoder.all_headers(), content, cancel)

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        content, decoder = self.encoder.encode(request), self._new_decoder()
        try:
            with self.open(self.encoder.path(), content, cancel) as body:
                for chunk in body:
                    for delta in decoder.feed(chunk):
                        emit(delta)
                    if decoder.ended:
                        break
            deltas, reply = decoder.close()
        except ProviderError as error:
            error.message = self._target.without_secrets(error.message) + self._advice(error)
            error.sent = self.encoder.optional_fields(content) if error.refused else {}
            raise
        for delta in deltas:
            emit(delta)
        return reply

    def _advice(self, error: ProviderError) -> str:
        if error.status in (400, 401, 403) and re.search(_WANTS_HEADER, error.message):
            return " The endpoint's httpHeaders in providers.json can send it."
        if error.status in (401, 403):
            return f" Check the API key{'' if self._target.key else '; none was sent'}."
        if error.status == 404:
            address = self._transport.url(self.encoder.path()).partition("?")[0]
            return f" Check the model id, and the address {address}"
        return ""

    def close(self) -> None:
        self._is_closed = True
        if self._made:
            self._made.close()
