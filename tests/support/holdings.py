"""What a session holds while it lives, and what it leaves when it ends. Needs Linux."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.attaching import status


class Holdings(NamedTuple):
    """Of a session and the processes below it, such as the sandbox's helper. The memory is its own."""

    resident_bytes: int
    threads: int
    descriptors: int
    watches: int
    processes: int
    temporary_files: int

    def gained_since(self, earlier):
        return {name: getattr(self, name) - getattr(earlier, name) for name in self._fields[1:]}


def with_temporary_folder(product):
    """Gives the product a TMPDIR that nothing else uses."""
    (folder := product.user.parent / "tmp").mkdir()
    product.env["TMPDIR"] = str(folder)
    return folder


def holdings_of(product, pid):
    parents = {int(each): status(each)[1:2] for each in filter(str.isdigit, os.listdir("/proc"))}
    family = [pid]
    for member in family:
        family += [each for each, parent in parents.items() if parent == [str(member)]]
    threads, descriptors = 0, []
    for member in family:
        with suppress(OSError):  # It is just ending.
            threads += len(os.listdir(f"/proc/{member}/task"))
            descriptors += [path.read_text() for path in Path(f"/proc/{member}/fdinfo").iterdir()]
    return Holdings(
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"),
        threads,
        len(descriptors),
        "".join(descriptors).count("inotify wd:"),
        len(family),
        len(list(Path(product.env["TMPDIR"]).rglob("*"))),
    )


def processes_of(product):
    """The command line of each that has the product's HOME, wherever its parent has gone, by its id."""
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with suppress(OSError):
            if f"HOME={product.user}\0".encode() in Path(f"/proc/{pid}/environ").read_bytes():
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip()
    return found
