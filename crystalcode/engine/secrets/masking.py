"""Replaces known secrets in a text by masks, and puts them back into the file that they came from.

Only what is known to be secret is masked: a key, a variable's value, the password of an address. Nothing is
guessed from how a word looks. A mask ends in 12 bits of a checksum, which tell two secrets of one name apart.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator, Mapping

from crystalcode.record import Record

MARGIN_BYTES = 4096  # What is kept beside a cut, so that a secret which lies across it is still known.
_SHORTEST_SECRET = 8
_MASK = r"\[masked:[\w.-]+:[0-9a-f]{3}\]"
_SECRET_NAME = (
    r"(?i)PASSW|PASSPHRASE|SECRET|(TOKEN|APIKEY)(_|$)|_PWD$"
    r"|(^|_)(KEYS?|PASS|PAT|AUTH|CREDENTIALS?|COOKIE)(_|$)"
)
_ABOUT_A_SECRET = r"(?i)PUBLIC|_(FILE|PATH|DIR|SOCK|NAME|TYPE|MODE|METHOD|HEADER|HOST|URL|URI|ENDPOINT|USER)$"
_USER_INFO = r"://([\w.~%+@-]{0,200})(?::([\w.~%!$*+=&^#@:-]{1,500}))?@(?=[\w\[])"
# Such as `pass`, `mysecret`, `$PASSWORD`, `%s` and `****`.
_STAND_IN = r"(?i)[a-z_-]*(pass|secret|token|change|example)[a-z_-]*|[a-z]{1,5}|postgres|\$\w+|%s|[*.x]+"
_SHORTEST_TOKEN = 20  # A user name this long is a token, if it has digits.


class _Span(Record):
    start: int
    end: int
    mask: str


def _is_common(value: str) -> bool:
    """Such as `true`, `postgres` or `3600`, which ordinary text is full of."""
    return len(value) < _SHORTEST_SECRET or bool(re.fullmatch(r"[A-Z]?[a-z]{,14}|[A-Z]{,14}|\d{,10}", value))


def _is_secret_name(name: str) -> bool:
    return bool(re.search(_SECRET_NAME, name)) and not re.search(_ABOUT_A_SECRET, name)


def _mask(name: str, value: str) -> str:
    checksum = zlib.crc32(value.encode("utf-8", "replace")) & 0xFFF
    return f"[masked:{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}:{checksum:03x}]"


def _in_addresses(text: str) -> Iterator[_Span]:
    for found in re.finditer(_USER_INFO, text):
        user, password = found.groups()
        if len(user) >= _SHORTEST_TOKEN and re.fullmatch(r"[\w-]*\d[\w-]*", user):
            yield _Span(*found.span(1), _mask("token", user))
        if password and password != user and not re.fullmatch(_STAND_IN, password):
            yield _Span(*found.span(2), _mask("password", password))


def in_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The name and value of each secret there."""
    for name, value in environment.items():
        if "://" in value and (spans := list(_in_addresses(value))):
            yield from (("password", value[start:end]) for start, end, _ in spans)
        elif _is_secret_name(name) and not (os.path.isabs(value) and os.path.exists(value)):
            yield name, value


def mask_in(text: str, spared: str = "") -> str | None:
    """The first mask that `spared` does not hold as well."""
    found = re.findall(_MASK, text) if "[masked:" in text else ()
    return next((mask for mask in found if mask not in spared), None)


class Masker:
    def __init__(self, secrets: list[tuple[str, str]]) -> None:
        """Each is a name and a value. One of several lines is known by its lines, since tools number them."""
        lines = ((name, line.strip()) for name, value in secrets for line in value.splitlines())
        self._masks = {
            line: _mask(name, line)
            for name, line in lines
            if not (_is_common(line) or line.startswith("-----"))
        }

    def _spans(self, text: str) -> list[_Span]:
        """In order, and the longest first of those that start together."""
        spans = []
        for value, mask in self._masks.items():
            at = text.find(value)
            while at >= 0:
                spans.append(_Span(at, at + len(value), mask))
                at = text.find(value, at + len(value))
        return sorted([*spans, *_in_addresses(text)], key=lambda span: (span.start, -span.end))

    def masked(self, text: str, start: int = 0, end: int | None = None) -> str:
        """The text between two offsets. A secret that lies across one of them is masked as well."""
        end, pieces = len(text) if end is None else end, list[str]()
        for span in self._spans(text):
            if span.end > start and span.start < end:
                pieces += (text[start : span.start], span.mask)
                start = span.end
        return "".join(pieces) + text[start:end]

    def masked_bytes(self, before: bytes, shown: bytes, after: bytes) -> str:
        """Output as text, given what was cut off on either side of it."""
        first, middle, last = (part.decode("utf-8", "replace") for part in (before, shown, after))
        return self.masked(first + middle + last, len(first), len(first) + len(middle))

    def restored(self, text: str, source: str) -> str:
        """With the real value for each mask whose secret is in `source`."""
        if not mask_in(text, source):
            return text
        values: dict[str, set[str]] = {}
        for start, end, mask in self._spans(source):
            values.setdefault(mask, set()).add(source[start:end])
        known = {mask: found.pop() for mask, found in values.items() if len(found) == 1}
        return re.sub(_MASK, lambda match: known.get(match[0], match[0]), text)
