"""Every provider's way of saying no, as one exception."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import Any

from crystalcode.conversation import Json
from crystalcode.providers import wire

MAX_MESSAGE_CHARACTERS = 2000
_PASSING_STATUSES = (408, 409, 429)  # And every 5xx but 501, which says that there is no such route.
_REFUSING_STATUSES = (400, 403, 413, 415, 422)
_PASSING = {
    "api_error",
    "overloaded_error",
    "rate_limit_error",
    "rate_limit_exceeded",
    "server_error",
    "timeout_error",
}
# Each server has its own words, so these look for the subject. The engine does not depend on a match.
_CONTEXT = r"context[ _-]?(size|length|window|limit)"
_TOO_LARGE = (
    r"(prompt|input|request|message|conversation|token|payload|body)s?(?![a-z]).{0,40}"
    r"(too[ _](long|large|big)|exceed|longer than)"
    r"|too many (\w+ )?tokens|exceed.{0,30}token|(prompt|input) length|reduce the length"
)
_ACCOUNT = r"api[ _-]?key|credit|billing|balance|quota|authenticat|rate[ _]limit|model[ _]not[ _]found"
_ABOUT_TOOLS = (
    r"schema|\btools?[.\[]|function ['\"`]"  # Whatever else such a refusal says may be a tool's words.
)
_BAD_GENERATION = r"tool_use_failed|(failed to|error) pars\w+ (the )?(tool|function) call"


class ProviderError(Exception):
    """`refused` means that the server objected to what the request held, so that another might pass."""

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
        self.refused = overflow
        self.retry_after = retry_after
        self.sent: Json = {}  # The refused request's optional fields, by dotted path.
        self.window = _window_in(message) if overflow else None  # The server's own figure, in tokens.


def numbers_in(text: str) -> list[int]:
    return [
        int(number.replace(",", ""))
        for number in re.findall(r"(?<![\w.-])\d{1,3}(?:,?\d{3}){0,2}(?![\w-])", text)
    ]


def _window_in(message: str) -> int | None:
    """Of the counts that an overflow quotes, the one called the context, or else the round one."""
    if re.search(r"(?i)bytes|characters", message):
        return None
    if called := re.search(
        r"(?i)context (?:size|length|window)(?: is| of| is only|:)? \(?(\d[\d,]{3,12})", message
    ):
        return int(called[1].replace(",", "")) or None
    message = re.sub(r"(?i)[\d,]+ (tokens )?(in |for |of )?(the )?(completion|output)", "", message)
    numbers = [n for n in numbers_in(message) if n >= 2000]
    # What was sent is quoted too, and is the largest.
    candidates = sorted(numbers)[:-1] or numbers
    return max((n for n in candidates if n % 1000 == 0 or (n + 1) % 1024 <= 2), default=None)


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> ProviderError:
    """The error for a failed response. Content types mislead, so the body alone says if it is JSON."""
    try:
        payload = wire.loads(body)
    except ValueError:
        payload = _page_text(body.decode("utf-8", "replace"))
    error = from_payload(payload, status)
    if (delay := _header_delay(headers)) is not None:
        error.retry_after = delay
    if (advice := headers.get("x-should-retry")) in ("true", "false") and not error.overflow:
        error.retryable = advice == "true"
    return error


def _page_text(page: str) -> str:
    unseen = r"(?is)<(script|style|svg)\b.*?(</\1\s*>|$)|<!--.*?(-->|$)|<[^<>]*>"
    return " ".join(re.sub(unseen, " ", page).split())


def _message(detail: Json) -> str:
    message = wire.arguments_text(detail.get("message") or detail.get("detail") or "")
    if not message and "message" not in detail:
        message = wire.arguments_text(detail)
    metadata = detail.get("metadata")
    # OpenRouter keeps the real cause in the first, and some gateways in the second.
    for more in (metadata.get("raw") if isinstance(metadata, dict) else None, detail.get("param")):
        if more and (text := wire.arguments_text(more)) not in message:
            message = f"{message.removesuffix('.')}: {text}" if message else text
    return message.strip()[:MAX_MESSAGE_CHARACTERS] or "The server gave no reason."


def from_payload(payload: Any, status: int | None = None) -> ProviderError:
    if isinstance(payload, list) and payload:  # Gemini wraps some errors in an array.
        payload = payload[0]
    detail = (payload.get("error") or payload) if isinstance(payload, dict) else payload
    if not isinstance(detail, dict):
        detail = {"message": detail}
    message, details = _message(detail), detail.get("details")
    names = [name for key in ("status", "code", "type") if isinstance(name := detail.get(key), str)]
    names = [name for name in names if name not in ("", "error")]
    numbers = [n for n in (status, detail.get("code"), detail.get("status_code")) if isinstance(n, int)]
    code = next((n for n in numbers if 300 <= n < 600), None)
    label = ", ".join([f"HTTP {code}", *names[:1]] if code else names[:1])
    error = ProviderError(
        f"{message} ({label})" if label else message, status=code, retry_after=_body_delay(details)
    )
    said = " ".join([message, *names]).lower()

    def says(pattern: str) -> bool:
        return re.search(pattern, said) is not None

    if says(_BAD_GENERATION):  # The model's fault, and not the request's.
        error.retryable = True
    elif code == 429 or (code is None and says("rate_limit")):
        # Gemini words a minute's quota like a day's, and tells them apart only in its details.
        is_daily = "PerDay" in wire.arguments_text(details) or (
            says("per[ _-]?day|daily") and not says(r"minute|\b[rt]pm\b")
        )
        error.overflow = error.refused = says("request too large")  # No wait makes room for it.
        error.retryable = not (is_daily or error.overflow or says("insufficient_quota"))
        if is_daily:
            error.message += " The day's quota is spent. Resume when it renews, or choose another model."
    elif code in _PASSING_STATUSES or (code >= 500 if code else _PASSING & {*names}):
        # Local servers and gateways report what they cannot take as a fault of their own.
        error.overflow = says(_CONTEXT) or (code == 500 and says("(input|prompt) (is )?too (long|large)"))
        error.refused = error.overflow or (code == 500 and says(r"\bimages?\b"))
        error.retryable = not (error.refused or code == 501 or says("not implemented"))
    elif code is None or code in _REFUSING_STATUSES or (code == 404 and says(r"\bimage (input|content)")):
        about_account = says(_ACCOUNT) and not says(_ABOUT_TOOLS)
        error.overflow = code == 413 or says(_CONTEXT) or (says(_TOO_LARGE) and not about_account)
        error.refused = error.overflow or not about_account
    error.window = _window_in(message) if error.overflow else None
    return error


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
