"""Finds what a command's output may show of the project's secret files, so that it can be masked."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import lru_cache

from crystalcode.base import disk
from crystalcode.engine.workspace.secrets import files, masking

_FILE_BYTES = 64 * 1024
_SETTING = r"""(?m)^[ \t]*(?:export[ \t]+)?(?:\S*:)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(\S+))"""
# The lines of a private key, each perhaps behind a diff's mark or a search's file name.
_PRIVATE_KEY = r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----\r?\n((?:(?!.*-----END).*\n){1,200})"


@lru_cache(1)
def _secret_names(workspace: str, changed_ns: int) -> list[str]:
    return files.named_among(os.listdir(workspace))


def secrets(output: str, workspace: str, from_git: bool) -> list[tuple[str, str]]:
    """The values of the secret files at the top, and for Git any key in the output, however old."""
    found: list[tuple[str, str]] = []
    with suppress(OSError):
        for name in _secret_names(workspace, os.stat(workspace).st_mtime_ns):
            with suppress(OSError):
                settings = re.findall(_SETTING, disk.read_text(os.path.join(workspace, name), _FILE_BYTES))
                found += masking.in_environment({key: "".join(values) for key, *values in settings})
    if from_git and "PRIVATE KEY" in output:
        found += (
            ("private-key", line)
            for key in re.findall(_PRIVATE_KEY, output)
            for line in re.findall(r"[\w+/=]{16,}(?=\r?\n)", key)
        )
    return found
