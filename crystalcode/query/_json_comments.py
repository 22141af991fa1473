"""JSON with comments becomes JSON, with everything else at the same line and column."""

from __future__ import annotations

import re
from threading import Event

from crystalcode.query._limits import heed

# Besides .jsonc, the files that their own programs write with comments.
_NAMES = r"(?i)(?:\.jsonc|/(?:[tj]sconfig[^/]*|\.?devcontainer|\.vscode/[^/]+)\.json)\Z"
# What stays is matched in runs, for speed; they are bounded, as each repeat costs the matcher memory.
_COMMENTS = r'(?s)(?:[^"/]+|"[^"]*"?){1,999}|(//[^\r\n]*|/\*.*?\*/)|/\*.*'
_TRAILING_COMMAS = r'(?:[^",]+|"[^"]*"?|,(?!\s*[\]}])){1,999}|(,)'


def allowed(path: str) -> bool:
    return bool(re.search(_NAMES, path))


def masked(text: str) -> str:
    """Of the same length, but every quote left opens or closes a string."""
    return text.replace("\\\\", "__").replace('\\"', "__")


def blanked(text: str, stop: Event) -> str:
    for pattern in (_COMMENTS, _TRAILING_COMMAS):
        parts, done = [], 0
        for match in re.finditer(pattern, masked(text)):
            heed(stop)
            if match[1]:
                parts += [text[done : match.start()], "\n".join(" " * len(s) for s in match[1].split("\n"))]
                done = match.end()
        text = "".join([*parts, text[done:]])
    return text
