"""Applies a patch to real files. What follows DIVIDER in the input is the content of the file `c`."""

import os
import stat
from contextlib import nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from crystalcode.base.encoding import detect
from crystalcode.base.errors import ToolError
from crystalcode.conversation import Cancel
from crystalcode.engine.config.home import Home
from crystalcode.engine.editing import changes, patch_format
from crystalcode.engine.store.state import State
from crystalcode.engine.tools import patch
from crystalcode.engine.workspace.fence import Fence, inside
from crystalcode.engine.workspace.secrets.masking import Masker
from tests.fuzz.table import DIVIDER

_FILES = {
    "dos": b"\xef\xbb\xbfone\r\n\ttwo \r\nthree\nfour",
    "wide": "\ufeffone\ntwo é\nthree\n".encode("utf-16-le"),
    "d/old": b"caf\xe9\n\x0cone\ntwo\n\n",
    "binary": b"\0\1",
}


def _patch(body, content=b""):
    return b"*** Begin Patch\n%s\n*** End Patch%s%s" % (body, DIVIDER, content)


SEEDS = [
    _patch(b"*** Update File: c\n@@ f\n a\n-b\n+c\n@@\n-d\n*** End of File", b"f\na\nb\nx\r\nd\n"),
    _patch(b"*** Update File: c\n-a\n+b\n+\n", b"x\na\ny"),
    _patch(b"*** Update File: c\n@@\n+a", b"x\ny"),
    _patch(b"*** Update File: c\n     a\n-    b\n+        c", b"\ta\r\n\tb\r\n\xe2\x80\x9cq\r\n"),
    _patch(b"*** Update File: dos\n*** Move to: n/e/w\n one\n-two\n+2\n*** Add File: n/f\n+x"),
    _patch(b"*** Update File: wide\n-one\n+1\n*** Delete File: binary\n*** Update File: link\n-two\n+2"),
    _patch(b"*** Add File: n\n+x\n*** Update File: d/old\n-one\n+1\n*** Delete File: c\n*** Add File: n/f"),
]
WORDS = [b"*** %s " % verb for verb in (b"Add File:", b"Update File:", b"Delete File:", b"Move to:")]
WORDS += [b" ", b"\n", b"\r", b"\r\n", b"\t", *b"@@ + - / .. c d dos wide link".split()]


def _contents(top):
    """Each path's mode, and a file's bytes."""
    modes = {
        os.path.join(folder, name): os.lstat(os.path.join(folder, name)).st_mode
        for folder, folders, files in os.walk(top)
        for name in folders + files
    }
    return {path: (mode, stat.S_ISREG(mode) and Path(path).read_bytes()) for path, mode in modes.items()}


def _lines(text):
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + [last] * bool(last)


def _letters(line):
    return [character for character in line if character.isalnum()]


def _check_update(section, old, new):
    encoding = detect(old)
    assert new.startswith(encoding.bom)
    was, now = _lines(encoding.decode(old)), _lines(encoding.decode(new))
    rows = [row for block in section.blocks for row in block.lines]
    removed = [_letters(row) for row in rows if row[0] == "-"]
    expected = len(was) - len(removed) + sum(row[0] == "+" for row in rows)
    is_unended = bool(was) and not was[-1].endswith("\n")
    assert len(now) == expected or (is_unended and len(now) == expected - 1)
    remaining = iter(now)
    for line in was:
        forms = {line}
        if is_unended:  # The file stays so, and its last line may be another one now.
            forms |= {line + "\n", line + "\r\n", line[:-1], line.removesuffix("\r\n")}
        is_kept = any(each in forms for each in remaining) if _letters(line) not in removed else True
        assert is_kept or "" in forms
    if is_unended and _letters(was[-1]) not in removed:
        assert was[-1] in "".join(now)


def check(data):
    text, _, content = data.partition(DIVIDER)
    arguments = {"patchText": text.decode("utf-8", "replace")}
    with suppress(ToolError):
        sections = patch_format.parse(arguments["patchText"])
        with TemporaryDirectory() as top:
            _apply(os.path.realpath(top), content, arguments, sections)


def _apply(top, content, arguments, sections):
    os.mkdir(f"{top}/d")
    for name, held in {**_FILES, "c": content}.items():
        Path(top, name).write_bytes(held)
    os.chmod(f"{top}/dos", 0o751)
    os.symlink("d/old", f"{top}/link")
    fence = Fence(top, Home(f"{top}/home"), ())
    ends = [(fence.resolve(each.path), fence.resolve(each.destination or each.path)) for each in sections]
    named = {path for pair in ends for path in pair}
    if not all(inside(path, top) and path != top for path in named):
        return  # Nothing beyond the temporary tree is read or written.
    context = SimpleNamespace(
        fence=fence,
        state=State(),
        settings=SimpleNamespace(file_encoding=None, home=fence.home),
        agent=SimpleNamespace(
            shell=SimpleNamespace(guard=None), masker=Masker([]), thread=SimpleNamespace(items=[])
        ),
        call_id="",
        cancel=Cancel(),
    )
    before = _contents(top)
    try:
        changes.commit(context, patch.TOOLS[0].plan(context, arguments), nullcontext())
    except ToolError:
        assert _contents(top) == before
        return
    after = _contents(top)
    assert all(after.get(path) == held for path, held in before.items() if path not in named)
    assert all(path in named or stat.S_ISDIR(after[path][0]) for path in after.keys() - before.keys())
    for section, (source, target) in zip(sections, ends, strict=True):
        assert (source in after) == (section.action != "delete" and source == target)
        if section.action == "update":
            assert after[target][0] == before[source][0]
            _check_update(section, before[source][1], after[target][1])
