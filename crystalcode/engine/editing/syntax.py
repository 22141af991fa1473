"""Tells whether a change leaves a Python, JSON or TOML file that no longer parses.

The parsers run in a child process, which is this module: they print warnings, and deep or huge input can
crash or stall them. So it imports next to nothing.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from crystalcode.base import isolated

_MAX_SECONDS = 3
_MAX_MEMORY_BYTES = 1 << 30
PYTHON = (
    f"Python {sys.version_info.major}.{sys.version_info.minor}"  # A project may be written for a later one.
)
_COMMENTED = "JSON with comments"
# By path. The first that fits counts.
_LANGUAGES = {
    PYTHON: r"\.py[iw]?",
    _COMMENTED: r"\.jsonc|\.code-workspace|/bun\.lock|/\.(vscode|devcontainer|zed|crystal)/.*\.json"
    r"|/([tj]sconfig[^/]*|\.[^/]*rc(\.[^/]+)?|(appsettings|language-configuration)[^/]*)\.json"
    r"|/\.?(devcontainer|deno|biome|turbo|tslint|typedoc|api-extractor|rush|cspell|launchsettings)\.json",
    "JSON": r"\.(json|ipynb|geojson|webmanifest)|/(composer|pipfile|flake)\.lock",
    "TOML": r"\.toml|/pipfile|/(cargo|poetry|uv)\.lock",
}


def _python(text: str) -> None:
    compile(text, "", "exec", dont_inherit=True)


def _json(text: str) -> None:
    import json

    json.loads(text, parse_int=len)  # `int` refuses very long numbers.


def _commented_json(text: str) -> None:
    from crystalcode.base import jsonc

    jsonc.parse(text)


def _toml(text: str) -> None:
    import_module("tomllib").loads(text)


# Strictest first. A file is held to the first that it has satisfied so far.
_PARSERS = {
    PYTHON: [_python],
    _COMMENTED: [_commented_json],
    "JSON": [_json, _commented_json],
    **({"TOML": [_toml]} if sys.version_info >= (3, 11) else {}),
}


def _complaint(parser: Callable[[str], None], text: str) -> str:
    try:
        parser(text.removeprefix("\ufeff"))
    except SyntaxError as error:
        return f"{error.msg} (line {error.lineno})" if error.lineno else error.msg
    except ValueError as error:
        return str(error)
    return ""


def new_complaint(language: str, before: str, after: str) -> str:
    """What the parser says of `after`, unless it refuses `before` too. For `isolated.run`."""
    import resource
    import signal

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_MAX_SECONDS)
    for limit, size in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, _MAX_MEMORY_BYTES)):
        with suppress(ValueError, OSError):  # It is lower already, or this is macOS.
            resource.setrlimit(limit, (size, size))
    for parser in _PARSERS[language]:
        complaint = _complaint(parser, after)
        if not complaint or not before.strip() or not _complaint(parser, before):
            return complaint
    return ""


def _language_of(path: str, text: str) -> str:
    named = (language for language, ending in _LANGUAGES.items() if re.search(rf"(?i)({ending})\Z", path))
    return next(named, PYTHON if re.match(r"#!.{,100}\bpython3?\b", text) else "")


def breakage(path: str, before: str, after: str, waking: isolated.Waking) -> str:
    """The parser's new complaint, such as `JSON: Expecting value`. Empty if none, or if unknown."""
    if (language := _language_of(path, after)) not in _PARSERS or before == after:
        return ""
    try:
        _, complaint = isolated.run(new_complaint, language, before, after, waking=waking)
    except OSError:
        return ""
    return f"{language}: {complaint}" if complaint else ""
