"""A model of a file system that ignores letter case and Unicode form, as macOS's does.

For this process only.
"""

import builtins
import os
import unicodedata
from contextlib import suppress

_ONE_PATH = "stat lstat open access listdir scandir mkdir rmdir unlink chmod readlink"


def _fold(name):
    return unicodedata.normalize("NFD", name).casefold()


def fold_names_beneath(top, monkeypatch):
    listdir = os.listdir

    def stored(given):
        if not (isinstance(given, str | os.PathLike) and str(given).startswith(f"{top}/")):
            return given
        path = str(top)
        for name in str(given)[len(path) + 1 :].split("/"):
            with suppress(OSError):
                name = next((each for each in listdir(path) if _fold(each) == _fold(name)), name)
            path = f"{path}/{name}"
        return path

    def of_one(real):
        return lambda path=".", *rest, **options: real(stored(path), *rest, **options)

    def of_two(real):
        def moved(source, target, **options):
            source, taken = stored(source), stored(target)
            respelt = f"{os.path.dirname(taken)}/{os.path.basename(target)}"
            return real(source, respelt if source == taken else taken, **options)

        return moved

    for name in _ONE_PATH.split():
        monkeypatch.setattr(os, name, of_one(getattr(os, name)))
    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, of_two(getattr(os, name)))
    monkeypatch.setattr(builtins, "open", of_one(open))
