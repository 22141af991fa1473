"""Tells from a command's output what the sandbox refused it, and how the user could allow that.

To a program, a refusal is an ordinary error. So a path that it names is checked against the marks.
"""

from __future__ import annotations

import os
import re
import stat
from itertools import islice

from crystalcode.base.record import Record
from crystalcode.engine.shell import readers
from crystalcode.engine.shell.sandbox.marks import Access, Marks, access_to, frozen
from crystalcode.engine.workspace.fence import Fence, in_data_directory, inside, user_homes

DENIAL = (
    r"(?i:permission denied|operation not permitted|read-only file system|bad system call)|\bE(ACCES|PERM)\b"
)
_NETWORK = (
    r"(?i:could not resolve (host|proxy)|name resolution|network is unreachable"
    r"|failed to lookup address|UnknownHost)"
    r"|\bE(AI_AGAIN|NETUNREACH)\b"
)
_NOBODY_LISTENS = r"(?i:connection refused|could(n't| not) connect to server)|\bECONNREFUSED\b"
_OF_A_SOCKET = r"(?i)\b(socket|listen|bind|connect)"
_OF_OWN_DEVICES = r"out of pty devices|openpty|/dev/ptmx|/dev/shm|SemLock|sem_open|shm_open|shmget"
_PRIVILEGES = r'"no new privileges"|must be owned by uid 0|effective uid is not 0'
_PATH = (
    r"""['"‘`]([^'"’`\n]{1,1000})['"’]|(?<![\w.~-])((?:\.{1,2}|~)?/[^\s'"’:,)]{1,1000})|: ([^\s:]+)(?=: $)"""
)
_MOST_LINES = 20
_LINE_CHARACTERS = 2000
_OPEN_THE_NETWORK = "/sandbox network on, or --sandbox-network on"


class Refusal(Record):
    what: str  # A sentence.
    way_out: str = ""  # What the user can type to allow it, if anything.
    is_sure: bool = True
    is_final: bool = False  # It is a closed path, which the model is not to ask for.


class Walls(Record):
    """What confined the command."""

    marks: Marks
    network: bool  # It was open.
    no_namespaces: str  # Why it had no loopback, terminals or shared memory of its own; empty if it had.


def find(output: str, fence: Fence, walls: Walls) -> Refusal | None:
    denied = (line[:_LINE_CHARACTERS] for line in output.splitlines() if re.search(DENIAL, line))
    paths = [_path_in(line, fence) for line in islice(denied, _MOST_LINES)]
    lacks = f" It has no loopback, pseudo-terminals or shared memory here: {walls.no_namespaces}."
    lacks *= bool(walls.no_namespaces)
    if lacks and re.search(_OF_OWN_DEVICES, output) and (paths or "pty devices" in output):
        return Refusal(f"The sandbox refused this.{lacks}")
    if found := list(
        filter(
            None,
            (_of_path(path, fence, walls.marks, output.startswith("exit 126\n")) for path in paths if path),
        )
    ):
        return max(found, key=lambda refusal: refusal.is_final)
    if not walls.network:
        if re.search(_NETWORK, output):
            return Refusal("The sandbox refused the network.", _OPEN_THE_NETWORK)
        if walls.no_namespaces and (
            re.search(_NOBODY_LISTENS, output) or ("" in paths and re.search(_OF_A_SOCKET, output))
        ):
            return Refusal(f"The sandbox refused a socket.{lacks}", _OPEN_THE_NETWORK)
        if re.search(_NOBODY_LISTENS, output):
            what = "In the sandbox, localhost has only the servers that were started in it, not the user's."
            return Refusal(what, _OPEN_THE_NETWORK, is_sure=False)
    if re.search(_PRIVILEGES, output):
        return Refusal("The sandbox refused a program that runs as another user.")
    return Refusal(f"The sandbox may have refused this.{lacks}", is_sure=False) if "" in paths else None


def may_be_in(output: str) -> bool:
    """A quick look, which spares most commands the work of `find`."""
    return bool(re.search("|".join((DENIAL, _NETWORK, _NOBODY_LISTENS, _PRIVILEGES, "pty devices")), output))


def said_by_readers(output: str) -> str:
    """The denials that the shell or a reading program reports itself."""
    speakers = {*readers.PROGRAMS, "bash", "sh", "fatal", "error", "warning"}
    lines = (line for line in output.splitlines() if re.search(DENIAL, line))
    return "\n".join(line for line in lines if line.partition(": ")[0].rpartition("/")[2] in speakers)


def _path_in(line: str, fence: Fence) -> str:
    """The real path that a denial names: the first after it, as Python's does, or else the last before."""
    denial = re.search(DENIAL, line)
    before, after = (line[: denial.start()], line[denial.end() :]) if denial else (line, "")
    before = re.sub(r"^\S+: ", ": ", before).replace("unix://", " ")  # The program names itself first.
    names = [*re.findall(_PATH, after.replace("unix://", " "))[:1], *re.findall(_PATH, before)[-1:]]
    name = "".join(names[0]) if names else ""
    if "\0" in name or not name or name.startswith(("//", "/dev/tcp/", "/dev/udp/")):
        return ""
    path = os.path.realpath(fence.absolute(name))
    return (
        path
        if "/" in name or "." in name or os.path.lexists(path) or name in re.findall(r"'(.*?)'", line)
        else ""
    )


def _of_path(path: str, fence: Fence, marks: Marks, was_run: bool) -> Refusal | None:
    """The refusal of a path. None if the sandbox allows it, or the user could not do it either."""
    nearest = path
    while not os.path.exists(nearest):
        nearest = os.path.dirname(nearest)
    may, mode = access_to(marks, path), os.stat(nearest).st_mode
    folder = nearest if stat.S_ISDIR(mode) else os.path.dirname(nearest)
    if may < Access.WRITE and (fence.is_credential(path) or in_data_directory(path, fence.home)):
        return Refusal(f"The sandbox refused {path}, which holds credentials or our own data.", is_final=True)
    if stat.S_ISSOCK(mode):
        return Refusal(f"The sandbox refused {path}, the socket of a service outside it.")
    if inside(path, "/dev"):
        return Refusal(f"The sandbox refused the device {path}.") if may < Access.WRITE else None
    if may == Access.WRITE:
        shut = [closed for closed in frozen(marks) if inside(closed, os.path.dirname(path))]
        what = f"The sandbox refused a new or removed name in {os.path.dirname(path)}, to protect "
        return Refusal(f"{what}{shut[0]}.") if shut else None
    verb, rule = ("reading", "read") if may < Access.READ and nearest == path else ("writing", "write")
    if nearest == "/" or not os.access(nearest, os.R_OK if rule == "read" else os.W_OK):
        return None  # A name whose top folder does not exist is more likely part of an address.
    if was_run and stat.S_ISREG(mode) and not os.access(path, os.X_OK):
        return None
    if "/.git/" in path:  # With that alone, a checkout would do half its work.
        folder = path.partition("/.git/")[0]
    if access_to(marks, fence.workspace) < Access.WRITE and rule == "write":
        return Refusal(f"The sandbox refused writing {path}.", "/sandbox workspace")
    is_broad = any(inside(home, folder) for home in user_homes())
    shown = f'"{folder}"' if " " in folder else folder
    instead = " Temporary files go in $TMPDIR." * bool(
        os.stat(folder).st_mode & stat.S_ISVTX and rule == "write"
    )
    return Refusal(
        f"The sandbox refused {verb} {path}.{instead}", "" if is_broad else f"/access add {shown} {rule}"
    )
