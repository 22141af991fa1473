"""Puts the skill and the tool set in place, and takes them away, without losing a file of the user's.

Each folder holds a record of what was written there. A file that no longer matches it is the user's.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from crystalcode.xtal import _files
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import Limits
from crystalcode.xtal._parameters import closest

RECORD = ".installed.json"
SKILL = Path(__file__).with_name("skill")
_MODULE = b'''"""Written by `crystal xtal enable`, and removed by `crystal xtal disable`."""

from crystalcode.xtal._tool_set import TOOLS

globals().update(TOOLS)
'''
Tree = Mapping[str, bytes]


def pages() -> dict[str, bytes]:
    return {path.relative_to(SKILL).as_posix(): path.read_bytes() for path in sorted(SKILL.rglob("*.md"))}


def page(name: str) -> bytes:
    """One page of the skill. Its folder and extension may be left out of the name."""
    known = pages()
    for path, content in known.items():
        if name.lower().removesuffix(".md") in (path.lower()[:-3], Path(path).stem.lower()):
            return content
    hint = closest(name, known) or f" The pages are {', '.join(known)}."
    raise XtalError("invalid_argument", f"The skill has no page {name[:80]!r}.{hint}")


def _digest(name: str, content: bytes) -> str:
    if name == "tools.json":  # `crystal tools disable` sets one field, which does not make it the user's.
        with suppress(ValueError, TypeError):
            content = json.dumps({**json.loads(content), "enabled": True}, sort_keys=True).encode()
    return hashlib.sha256(content).hexdigest()


def _found(folder: Path, name: str) -> str | None:
    """The digest of what is there, or None for nothing. What is no plain file matches no digest."""
    path = folder / name
    if not os.path.lexists(path):
        return None
    with suppress(XtalError):
        if os.path.realpath(path) == os.path.join(os.path.realpath(folder), name):
            return _digest(name, _files.read(str(path), Limits()))
    return "other"


def _record(folder: Path) -> dict[str, str]:
    try:
        record = dict(json.loads(_files.read(str(folder / RECORD), Limits()))["files"])
        return {name: str(digest) for name, digest in record.items() if _is_below(name)}
    except (XtalError, ValueError, TypeError, LookupError):
        return {}


def _is_below(name: str) -> bool:
    return not {"", ".", ".."} & set(str(name).split("/"))


def install(trees: Mapping[Path, Tree]) -> None:
    """Writes each tree into its folder, or nothing if that would replace what the user made or changed."""
    for folder, tree in trees.items():
        record = _record(folder)
        theirs = [n for n in tree if _found(folder, n) not in (None, record.get(n), _digest(n, tree[n]))]
        if not record and _found(folder, RECORD) is not None:
            theirs.append(RECORD)
        if theirs:
            raise XtalError(
                "io", f"{folder / theirs[0]} is yours, so nothing was written. Move it away first."
            )
    for folder, tree in trees.items():
        with _files.reported("write", str(folder)):
            for name, digest in _record(folder).items():
                if name not in tree and _found(folder, name) == digest:
                    (folder / name).unlink()
            for name, content in tree.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                _files.write(str(folder / name), content)
            record = {name: _digest(name, content) for name, content in tree.items()}
            _files.write(str(folder / RECORD), json.dumps({"files": record}, indent=2).encode())


def uninstall(folder: Path) -> list[Path] | None:
    """Removes what was installed. Gives the changed files, renamed so that none loads, or None if absent."""
    record, kept = _record(folder), []
    if not record:
        return None
    with _files.reported("remove", str(folder)):
        for name, digest in record.items():
            if (found := _found(folder, name)) == digest:
                (folder / name).unlink()
            elif found:
                spare = (folder / f"{name}.kept{number or ''}" for number in count())
                kept.append((folder / name).rename(next(path for path in spare if not os.path.lexists(path))))
        (folder / RECORD).unlink()
    for emptied in sorted({(folder / name).parent for name in record} | {folder}, reverse=True):
        with suppress(OSError):
            emptied.rmdir()
    return kept


def _places(home: str) -> tuple[Path, Path]:
    return Path(home, "tools", "xtal"), Path(home, "skills", "xtal")


def install_skill(parent: str) -> str:
    folder = Path(os.path.expanduser(parent), "xtal")
    install({folder: pages()})
    return f"The skill is in {folder}.\n"


def enable(home: str) -> str:
    from crystalcode.xtal._tool_set import manifest

    tools, skill = _places(home)
    with _files.reported("write", home):
        os.makedirs(home, 0o700, exist_ok=True)  # It will hold keys.
    tool_set = {"xtal.py": _MODULE, "tools.json": json.dumps(manifest(), indent=2).encode() + b"\n"}
    install({tools: tool_set, skill: pages()})
    said = f"The xtal tools are in {tools} and the skill in {skill}."
    return f"{said}\nThey are on from the next start of crystal.\n"


def disable(home: str) -> str:
    outcomes = [uninstall(folder) for folder in _places(home)]
    if all(kept is None for kept in outcomes):
        return "Nothing that crystal xtal enable installs was there.\n"
    changed = "".join(f"A file that you changed is now {path}.\n" for kept in outcomes for path in kept or ())
    return f"The xtal tools and skill are off from the next start of crystal.\n{changed}"
