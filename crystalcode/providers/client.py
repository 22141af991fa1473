"""Joins a codec to the transport."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel, Delta, Reply
from crystalcode.providers.decoder import Decoder
from crystalcode.providers.encoder import Encoder
from crystalcode.providers.errors import ProviderError
from crystalcode.providers.target import Request

if TYPE_CHECKING:
    from crystalcode.providers.transport import Transport

_MIN_SECRET_CHARACTERS = 8  # A shorter key is a placeholder, and could be part of any word.


class HttpClient:
    def __init__(self, encoder: Encoder, new_decoder: Callable[[], Decoder]) -> None:
        self._target = encoder.target
        self._encoder = encoder
        self._new_decoder = new_decoder
        self._transport: Transport | None = None

    def stream(self, request: Request, emit: Callable[[Delta], None], cancel: Cancel) -> Reply:
        if self._transport is None:
            from crystalcode.providers.transport import Transport

            self._transport = Transport(self._target.base_url, self._target.silence_seconds)
        encoder = self._encoder
        content = encoder.encode(request)
        decoder = self._new_decoder()
        try:
            with self._transport.open(encoder.path(), encoder.headers(), content, cancel) as body:
                for chunk in body:
                    for delta in decoder.feed(chunk):
                        emit(delta)
                    if decoder.ended:
                        break
            deltas, reply = decoder.close()
        except ProviderError as error:
            error.message = self._explained(error, self._transport.url(encoder.path()))
            raise
        for delta in deltas:
            emit(delta)
        return reply

    def _explained(self, error: ProviderError, url: str) -> str:
        key = self._target.key
        message = error.message.replace(key, "[key]") if len(key) >= _MIN_SECRET_CHARACTERS else error.message
        if error.status in (401, 403):
            return f"{message} Check the API key{'' if key else '; none was sent'}."
        if error.status == 404:
            return f"{message} Check the model id, and the address {url.partition('?')[0]}"
        return message

    def close(self) -> None:
        if self._transport:
            self._transport.close()
