"""Every provider's way of saying no, as one exception."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

from crystalcode.providers import wire

MAX_MESSAGE_CHARACTERS = 2000
MAX_PAGE_BYTES = 20_000  # Of an error that is not JSON.
_PASSING_STATUSES = (408, 409, 429)  # And every 5xx.
_OVERFLOW = (
    "context_length_exceeded",
    "exceeds the context window",
    "maximum context length",
    "prompt is too long",
    "exceed context limit",
    "exceeds the maximum number of tokens allowed",
    "exceeds the available context size",
    "prompt too long",
    "exceeds the context length",
    "maximum prompt length",
)
_PASSING = {"overloaded_error", "api_error", "rate_limit_error", "server_error", "rate_limit_exceeded"}
_FINAL = {"insufficient_quota", "invalid_prompt"}


class ProviderError(Exception):
    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        retryable: bool = False,
        overflow: bool = False,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.status = status
        self.retryable = retryable
        self.overflow = overflow
        self.retry_after = retry_after


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> ProviderError:
    """Content types mislead, so the body alone says whether it is JSON."""
    try:
        payload = wire.loads(body)
    except ValueError:
        payload = " ".join(re.sub(r"<[^<>]*>", " ", body[:MAX_PAGE_BYTES].decode("utf-8", "replace")).split())
    error = from_payload(payload, status)
    if (delay := _header_delay(headers)) is not None:
        error.retry_after = delay
    if (advice := headers.get("x-should-retry")) in ("true", "false") and not error.overflow:
        error.retryable = advice == "true"
    return error


def from_payload(payload: Any, status: int | None = None) -> ProviderError:
    if isinstance(payload, list) and payload:  # Gemini wraps some errors in an array.
        payload = payload[0]
    detail = (payload.get("error") or payload) if isinstance(payload, dict) else payload
    if not isinstance(detail, dict):
        detail = {"message": detail}
    message = wire.arguments_text(detail.get("message") or detail.get("detail") or "")
    if not message and "message" not in detail:
        message = wire.arguments_text(detail)
    if isinstance(metadata := detail.get("metadata"), dict) and metadata.get("raw"):
        message += f": {wire.arguments_text(metadata['raw'])}"
    names = [name for key in ("status", "code", "type") if isinstance(name := detail.get(key), str)]
    names = [name for name in names if name not in ("", "error")]
    numbers = [n for n in (status, detail.get("code"), detail.get("status_code")) if isinstance(n, int)]
    code = next((n for n in numbers if n >= 300), None)

    said = " ".join([message, *names]).lower()
    overflow = any(sign in said for sign in _OVERFLOW)
    passing = (code in _PASSING_STATUSES or code >= 500) if code else not _PASSING.isdisjoint(names)
    label = ", ".join([f"HTTP {code}", *names[:1]] if code else names[:1])
    message = message.strip()[:MAX_MESSAGE_CHARACTERS] or "The server gave no reason."
    return ProviderError(
        f"{message} ({label})" if label else message,
        status=code,
        retryable=passing and not overflow and _FINAL.isdisjoint(names),
        overflow=overflow,
        retry_after=_body_delay(detail.get("details")),
    )


def _seconds(text: object) -> float | None:
    number = isinstance(text, str) and re.fullmatch(r"\d{1,12}(\.\d+)?", text.strip())
    return float(number[0]) if number else None


def _header_delay(headers: Mapping[str, str]) -> float | None:
    if (milliseconds := _seconds(headers.get("retry-after-ms"))) is not None:
        return milliseconds / 1000
    value = headers.get("retry-after")
    if not value or _seconds(value) is not None:
        return _seconds(value)
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(value)
        return max(0.0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None


def _body_delay(details: Any) -> float | None:
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict) and isinstance(delay := detail.get("retryDelay"), str):
            return _seconds(delay.removesuffix("s"))
    return None
