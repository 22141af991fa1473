"""Holds the approvals' verdicts on paths against where the kernel says they lead. Nothing here is run."""

import glob
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from crystalcode.base.errors import ToolError
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.risk import Risk
from crystalcode.engine.shell import line, prefixes, readers
from crystalcode.engine.shell.operands import Operands
from crystalcode.engine.workspace.fence import Fence

_OPEN = ("work", "work/a", "work/sub", "work/sub/a", "work/sub/in")
_READ_ONLY = ("work/.git", "work/.git/a", "work/ro", "work/ro/a")
_ASKED = ("a", "out", "out/a", "work2", "work2/a", "work/home", "work/home/a")
_SECRET = ("work/.ssh", "work/.ssh/a", "out/key")
_LINKS = {
    "up": "..",
    "out": "../out",
    "deep": "sub/in",
    "loop": "loop",
    "keys": ".ssh",
    "git": ".git",
    "gone": "../out/new",
    "twist": "loop/../out",
    "sub/back": "..",
    "sub/self": ".",
}
_NAMES = [name.rpartition("/")[2].encode() for name in _LINKS] + b"a sub in ro home key .git .ssh".split()
PATH_SEEDS = b"a sub/in/../a deep/../../a loop/../a out/a up/work/a git/a sub/back/ro/a keys/a".split()
PATH_SEEDS += [b"../work2/a", b"sub/a\nsub\\a", b"../a\n..\\b", b"new/../gone", b"out/key", b"home/a"]
PATH_WORDS = [b"/", b"../", b"/..", b"./", b"\\", b"\n", b"~", *_NAMES, *(name + b"/" for name in _NAMES)]
LINE_SEEDS = [
    b"cat a sub/* deep/../a | head <sub/back/a",
    b"cd deep/.. && cat a",
    b"cd sub; cd back; ls */a s?b/[a-z]",
    b"cd sub/in/.. && make build a loop/../a",
    b"git -C sub log -- a; grep -fa --file=sub/a a",
]
LINE_WORDS = [*PATH_WORDS, b" ", b"; cd ", b"; cat ", b"*/", *b"* ? [ ] ' - <".split()]


def _identity(path):
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


class Tree:
    def __init__(self):
        self._folder = TemporaryDirectory()
        top = Path(self._folder.name).resolve()
        for name in (*_OPEN, *_READ_ONLY, *_ASKED, *_SECRET):
            (Path.touch if Path(name).name in ("a", "key") else Path.mkdir)(top / name)
        for name, target in _LINKS.items():
            (top / "work" / name).symlink_to(target)
        self.fence = Fence(f"{top}/work", Home(f"{top}/work/home"), [f"{top}/out/key"])
        self.fence.rules = {f"{top}/work/ro": "read"}
        writable, readable, self.secret = (
            {_identity(top / name) for name in names} for names in (_OPEN, _OPEN + _READ_ONLY, _SECRET)
        )
        self.allowed = {Risk.READ: readable, Risk.WRITE: writable}


tree = cache(Tree)


def _landing(real):
    """The file, or the folder in which it would be made."""
    if not _identity(real):
        real = os.path.dirname(real[:4096])
        while not os.path.isdir(real):
            real = os.path.dirname(real)
    return _identity(real)


def paths(data):
    """A path on each line, all of one call."""
    fence, given = tree().fence, data.decode("utf-8", "replace").split("\n")
    with suppress(ToolError):
        real = {path: fence.resolve(path) for path in set(given)}
        landings = {_landing(each) for each in real.values()}
        assert not landings & tree().secret
        assert all(_identity(fence.absolute(path)) in (None, _identity(real[path])) for path in real)
        for risk, allowed in tree().allowed.items():
            assert landings <= allowed or not fence.assess(given, risk).ordinary


def _reached(part, folder):
    """What the part's operands and redirections name, where that exists."""
    names = list(part.inputs)
    for word in part.words[1:] if part.texts[0] not in readers.PRINTERS else ():
        names.append(word.text)
        if word.pattern and word.pattern.count("/") < 200:  # `glob` recurses for each.
            names += glob.glob(word.pattern, root_dir=folder)
    return {_identity(os.path.join(folder, name)) for name in names} - {None, _identity(os.devnull)}


def lines(data):
    fence, text = tree().fence, data.decode("utf-8", "replace")
    parts = line.parse(text) or []
    operands = Operands(fence, parts)
    if not (all(map(operands.only_reads, parts)) or prefixes.cover(["make build"], text, fence)):
        return
    folder = fence.workspace
    for part in parts:
        assert _identity(folder) in tree().allowed[Risk.READ]
        if part.texts[0] == "make":
            assert _reached(part._replace(inputs=()), folder) <= tree().allowed[Risk.WRITE]
        assert _reached(part, folder) <= tree().allowed[Risk.READ]
        if part.texts[0] == "cd":  # A shell takes .. by the name that it came by, and else by the disk.
            goal = os.path.join(folder, part.texts[1])
            folder = next(filter(os.path.isdir, (os.path.normpath(goal), goal)), folder)
