"""Replaces known secrets in a text by masks, and puts them back into the file that they came from.

Only what is known to be secret is masked: a key, a variable's value, the password of an address. Nothing is
guessed from how a word looks. A mask ends in 12 bits of a checksum, which tell two secrets of one name apart.
"""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from crystalcode.base.record import Record

MARGIN_BYTES = 4096  # What is kept beside a cut, so that a secret which lies across it is still known.
_SHORTEST_SECRET = 8
_MASK = r"\[masked:[\w.-]+(?::[0-9a-f]{3})?\]"
_SECRET_NAME = (
    r"(?i)PASSW|PASSPHRASE|SECRET|(TOKENS?|(API|ACCESS|PRIVATE)_?KEYS?)\d*(_|$)"
    r"|_PWD?$|(^|_)(PASS|CREDENTIALS?)(_|$)"
)
# These as often name a column, a cache entry or a server, so their value must not look like such a name.
_PERHAPS_A_SECRET = r"(?i)KEYS?\d*(_|$)|(^|_)(PAT|AUTH|COOKIE)(_|$)"
_PLAIN_NAME = r"[a-z]+([_.:/-]+([a-z]+|v?\d{1,5}))*"
_ABOUT_A_SECRET = (
    r"(?i)PUBLIC|_(FILE|PATH|DIR|SOCK|NAME|TYPE|MODE|METHOD|HEADER|HOST|ENDPOINT|USER)$|(?<!SECRET)_UR[IL]$"
)
_COMMON = (
    r"[A-Z]?[a-z]{,9}|[A-Z]{,9}|\d{,10}|(?i:development|production|postgresql|administrator|elasticsearch)"
)
_ADDRESS = r"""://[^\s"'`<>]{,1500}[@=][^\s"'`<>]{,1500}"""
# A port is no password, and nor is the tag before an image's digest.
_USER_INFO = r"://([\w.~%+@-]{,200})(?::(?!\d+[/?,;)])([^{}\[\]\\]{1,500}?))?@(?!sha\d+:)(?=[\w\[][^@/?,;]*(?:[/?,;]|$))"
_PARAMETER = r"(?i)[?&;](password|pwd|(?:access_|private_)?token|api_?key)=([\w.~%!*+/=-]+)(?=[&;#]|$)"
# Such as `pass`, `password123`, `$PASSWORD`, `%s` and `****`.
_STAND_IN = (
    r"[a-z_-]*(pass|secret|token|change|example)[a-z_-]*\d{,3}|[A-Z_]+|[a-zA-Z]{1,5}|postgres"
    r"|\$[A-Za-z_]+|\$\(.*|%s|%\(.*|%\w+%|[*.x]+"
)
_SHORTEST_TOKEN = 20  # A user name this long is a token, if it has digits.


class _Span(Record):
    start: int
    end: int
    mask: str


def _is_common(value: str) -> bool:
    """Whether ordinary text is full of the value, as of `true`, `postgres` or `3600`."""
    return len(value) < _SHORTEST_SECRET or bool(re.fullmatch(_COMMON, value))


def _is_secret(name: str, value: str) -> bool:
    if re.search(_ABOUT_A_SECRET, name) or (os.path.isabs(value) and os.path.exists(value)):
        return False
    return bool(
        re.search(_SECRET_NAME, name)
        or (re.search(_PERHAPS_A_SECRET, name) and not re.fullmatch(_PLAIN_NAME, value))
    )


def _mask(name: str, value: str) -> str:
    checksum = zlib.crc32(value.encode("utf-8", "replace")) & 0xFFF
    return f"[masked:{re.sub(r'[^A-Za-z0-9_.-]', '_', name)}:{checksum:03x}]"


def _in_addresses(text: str) -> Iterator[_Span]:
    for address in re.finditer(_ADDRESS, text):
        for found in re.compile(_USER_INFO).finditer(text, *address.span()):
            user, password = found.groups()
            if len(user) >= _SHORTEST_TOKEN and re.fullmatch(r"[\w-]*\d[\w-]*", user):
                yield _Span(*found.span(1), _mask("token", user))
            if (
                password
                and password != user
                and "://" not in password
                and not re.fullmatch(_STAND_IN, password)
            ):
                yield _Span(*found.span(2), _mask("password", password))
        for found in re.compile(_PARAMETER).finditer(text, *address.span()):
            if not (_is_common(found[2]) or re.fullmatch(_STAND_IN, found[2])):
                yield _Span(*found.span(2), _mask("password", found[2]))


def in_environment(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The name and value of each secret there."""
    for name, value in environment.items():
        if "://" in value and (spans := list(_in_addresses(value))):
            yield from (("password", value[start:end]) for start, end, _ in spans)
        elif _is_secret(name, value):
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

    def with_more(self, secrets: list[tuple[str, str]]) -> Masker:
        both = Masker(secrets)
        both._masks |= self._masks
        return both

    def _spans(self, text: str) -> list[_Span]:
        """Where the secrets are in a text: in order, and the longest first of those that start together."""
        spans = []
        for value, mask in self._masks.items():
            at = text.find(value)
            is_name = at >= 0 and re.fullmatch(_PLAIN_NAME, value)  # Then it may be part of a longer one.
            while at >= 0:
                end = at + len(value)
                if not (is_name and re.search(r"\w", text[max(0, at - 1) : at] + text[end : end + 1])):
                    spans.append(_Span(at, end, mask))
                at = text.find(value, end)
        return sorted([*spans, *_in_addresses(text)], key=lambda span: (span.start, -span.end))

    def masked(self, text: str, start: int = 0, end: int | None = None) -> str:
        """The text between two offsets. A secret that lies across one of them is masked as well."""
        end, pieces = len(text) if end is None else end, list[str]()
        for span in self._spans(text):
            if span.end > start and span.start < end:
                pieces += (text[start : span.start], span.mask)
                start = span.end
        return "".join(pieces) + text[start:end]

    def masked_within(self, value: Any) -> Any:
        """A JSON value with each of its texts masked."""
        if isinstance(value, dict):
            return {self.masked(name): self.masked_within(member) for name, member in value.items()}
        if isinstance(value, list):
            return [self.masked_within(member) for member in value]
        return self.masked(value) if isinstance(value, str) else value

    def restored(self, text: str, source: str) -> str:
        """Puts back the real value for each mask whose secret is in `source`."""
        if not mask_in(text, source):
            return text
        values: dict[str, set[str]] = {}
        for start, end, mask in self._spans(source):
            values.setdefault(mask, set()).add(source[start:end])
        known = {mask: found.pop() for mask, found in values.items() if len(found) == 1}
        return re.sub(_MASK, lambda match: known.get(match[0], match[0]), text)
