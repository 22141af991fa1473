"""Folders of copies, made before a file that may exist nowhere else is taken away."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from itertools import count

KEPT_DAYS = 30
_OWN_NAME = re.compile(r"\d{8}-\d{6}(-\d+)?")


def new_folder(parent: str) -> str:
    """Makes a folder for copies, never reusing one, whose copies would be overwritten. Raises OSError."""
    os.makedirs(parent, 0o700, exist_ok=True)
    _prune(parent)
    folder = first = os.path.join(parent, time.strftime("%Y%m%d-%H%M%S"))
    for number in count(2):
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
            break
        folder = f"{first}-{number}"
    return folder


def _prune(parent: str) -> None:
    """Removes old folders, by age alone, so that the time promised holds however much is added later."""
    import shutil

    oldest = time.time() - KEPT_DAYS * 86_400
    for name in filter(_OWN_NAME.fullmatch, os.listdir(parent)):
        with suppress(OSError):
            if os.lstat(folder := os.path.join(parent, name)).st_mtime < oldest:
                shutil.rmtree(folder)  # It follows no link.
