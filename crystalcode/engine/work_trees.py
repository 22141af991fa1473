"""Linked Git work trees in the data directory: making one, holding it, and removing one with no change."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import subprocess
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from crystalcode.base import disk, repository
from crystalcode.base.errors import UserError, reason
from crystalcode.base.wording import counted, one_line
from crystalcode.engine.config.home import Home
from crystalcode.engine.shell.inert_git import STATUS, InertGit
from crystalcode.engine.shell.runner import program_on_path
from crystalcode.engine.undo.coverage import is_cache
from crystalcode.engine.workspace.fence import inside

MAX_NAME_BYTES = 200
_ORIGIN = ".repository"  # Beside a repository's trees. No branch's name starts with a dot.
_GIT_SECONDS = 120
_SUBMODULE = "160000"  # Its mode in the index.
# These would turn Git to another repository or index, as they do in a hook.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
# A project can keep its hooks among its own files, where an agent may have changed them.
_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


@contextmanager
def _locked(folder: str) -> Iterator[None]:
    """Locks a repository's trees against threads and processes. Git can fail if two change at once."""
    with open(f"{folder}/.lock", "ab") as file:
        with suppress(OSError):  # A file system without locks.
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _own_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _REDIRECTING}


class WorkTree:
    """One of our work trees. Nobody removes it while any session or child holds it."""

    def __init__(self, root: str, environment: Mapping[str, str]) -> None:
        """Takes hold of the tree. Raises OSError."""
        self.root = root
        self.made_at = ""  # The commit, if this holder has made the tree.
        self.made_branch = ""
        self.source = ""  # The checkout from which it was asked for, which is where to merge it.
        self._environment = _own_environment(environment)
        self._folder, name = os.path.split(root)
        self._hold = open(f"{self._folder}/.{name}.held", "a+b")  # noqa: SIM115
        self.is_shared = not disk.takes_lock(self._hold.fileno())
        disk.takes_lock(self._hold.fileno(), fcntl.LOCK_SH)

    def leave(self, is_wanted: bool = False) -> str:
        """Removes the tree if it has no change and nobody needs it. Says what became of it."""
        with self._hold, suppress(OSError), _locked(self._folder):
            if (main := repository.main_root(self.root)) == self.root:
                is_there = os.path.isdir(self.root)
                return f"The work tree {self.root} stays. Its repository has moved or is gone." * is_there
            branch = repository.branch(self.root)
            main = self.source if os.path.isdir(self.source) else _checkout(main, self._folder)
            git, at_home = (InertGit(place, self._environment, _GIT_SECONDS) for place in (self.root, main))
            head = (git.run("rev-parse", "HEAD") or "").strip()
            ahead = at_home.run("rev-list", "--count", head, "--not", "HEAD") if head else None
            commits = 0 if head and head == self.made_at else ahead and int(ahead)
            unsaved = self._unsaved(git)
            if commits is None or commits or unsaved != ([], []):
                return _kept(self.root, main, branch, head, int(commits or 0), unsaved)
            is_free = (
                not is_wanted and not _holds_this_process(self.root) and disk.takes_lock(self._hold.fileno())
            )
            if not is_free or at_home.run("worktree", "remove", self.root) is None:
                return f"The work tree {self.root} has no change, but is still in use."
            if (
                self.made_branch
                and at_home.run("rev-parse", f"refs/heads/{self.made_branch}") == f"{self.made_at}\n"
            ):
                at_home.run("branch", "-D", self.made_branch)
            os.unlink(self._hold.name)
            return f"Removed the work tree of {branch}, which had no change to merge."
        return ""

    def _unsaved(self, git: InertGit) -> tuple[list[str], list[str]] | None:
        """The uncommitted paths, and the ignored ones that are no caches. None if Git cannot tell."""
        listed = git.run(*STATUS, "--ignored=matching", "-unormal")
        if listed is None or (index := git.run("ls-files", "-v", "--stage", "-z")) is None:
            return None
        rows = [row for row in listed.split("\0") if row]
        entries = [(row[0], row[2:8], row.partition("\t")[2]) for row in index.split("\0") if row]
        # Git can be told to overlook a tracked file's changes, and never looks into a submodule's folder.
        overlooked = (
            path
            for tag, mode, path in entries
            if (_is_filled(f"{self.root}/{path}") if mode == _SUBMODULE else tag == "S" or tag.islower())
        )
        return [row[3:] for row in rows if row[0] != "!"], [
            *(row[3:] for row in rows if row[0] == "!" and not is_cache(row[3:])),
            *(path for path in overlooked if os.path.lexists(f"{self.root}/{path}")),
        ]


def _is_filled(folder: str) -> bool:
    try:
        return bool(os.listdir(folder))
    except OSError:
        return True


def _checkout(main: str, trees: str) -> str:
    """Where the user works. For a bare repository that is a tree outside `trees`, best that of its HEAD."""
    if os.path.lexists(f"{main}/.git"):
        return main
    listed, head = _listed(main), os.fsdecode(repository.contents(f"{main}/HEAD"))
    theirs = sorted(path for path in listed if os.path.isdir(path) and not inside(path, trees))
    return min(theirs, key=lambda path: listed[path] != head, default=main)


def _holds_this_process(root: str) -> bool:
    """The user's shell is then in it too."""
    with suppress(OSError):
        return inside(os.getcwd(), root)
    return False


def _kept(
    root: str, main: str, branch: str, head: str, commits: int, unsaved: tuple[list[str], list[str]] | None
) -> str:
    changed, ignored = unsaved or ([], [])
    held = [
        counted(commits, "new commit") * bool(commits),
        counted(len(changed), "uncommitted change") * bool(changed),
        f"files that Git ignores, such as {one_line(ignored[0])}"
        if ignored and not (commits or changed)
        else "",
    ]
    there, here = f"git -C {shlex.quote(root)}", f"git -C {shlex.quote(main)}"
    tip = head if " " in branch or not branch else shlex.quote(branch)  # With a space, it says "detached at".
    steps = [
        f"Commit: {there} add -A && {there} commit" * bool(changed),
        f"Merge:  {here} merge {tip}" * bool(commits or changed),
        f"Remove: {here} worktree remove {shlex.quote(root)}",
    ]
    holding = " and ".join(filter(None, held)) or "what Git could not list"
    return "\n  ".join([f"The work tree of {branch} stays at {root}, with {holding}.", *filter(None, steps)])


def _root_around(home: Home, workspace: str) -> str:
    """Where our tree is, or was, that holds a path. Empty for any other path."""
    found = re.match(rf"{re.escape(home.work_trees)}/[^/]+/[^/]+", workspace)
    return found[0] if found else ""


def holding(home: Home, workspace: str, environment: Mapping[str, str]) -> WorkTree | None:
    """Takes hold of the tree that a workspace is in, if it is one of ours."""
    with suppress(OSError):
        if (root := _root_around(home, workspace)) and repository.main_root(root) != root:
            with _locked(os.path.dirname(root)):
                return WorkTree(root, environment)
    return None


def origin_of(home: Home, workspace: str, known: str) -> tuple[str, str] | None:
    """For a workspace in a tree that is gone or has lost its repository: that folder there, and the branch.

    `known` is a folder of the repository, which may have moved since the tree was made.
    """
    if not (root := _root_around(home, workspace)):
        return None
    if repository.main_root(root) != root:  # The tree is whole, so only a folder of it can be gone.
        return root, repository.branch(root)
    recorded = os.fsdecode(repository.contents(f"{os.path.dirname(root)}/{_ORIGIN}"))
    if not (main := repository.main_root(repository.git_root(known) or known) if known else recorded):
        return None
    checkout = _checkout(main, home.work_trees)
    folder = checkout + workspace[len(root) :]
    branch = os.path.basename(root).replace("~", "/")
    return (folder if os.path.isdir(folder) else checkout, branch) if os.path.isdir(checkout) else None


class _Git:
    """Git with the user's filters, which a checkout needs, but with no hooks."""

    def __init__(self, root: str, environment: Mapping[str, str]) -> None:
        if not (program := program_on_path("git")):
            raise UserError("A work tree needs git, which is not on PATH. Install it.")
        self._start, self._root = [program, *_NO_HOOKS], root
        self._environment = _own_environment(environment)

    def run(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*self._start, *words],
            cwd=self._root,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def require(self, *words: str) -> str:
        if (done := self.run(*words)).returncode:
            said = re.sub(r"(?m)^Preparing.*\n|^(fatal|error): ", "", done.stderr)
            raise UserError(f"Git could not make the work tree: {one_line(said, 600)}")
        return done.stdout.strip()


def _listed(common: str) -> dict[str, str]:
    """Each linked tree of a repository, with what its HEAD holds."""
    linked = repository.linked_trees(common)
    return {top: os.fsdecode(repository.contents(f"{own}/HEAD")) for top, own in linked.items()}


def _check_name(git: _Git, name: str) -> None:
    if len(os.fsencode(name)) > MAX_NAME_BYTES:
        raise UserError(f"A work tree's name may have {MAX_NAME_BYTES} bytes. Choose a shorter one.")
    is_odd = name in ("HEAD", "@") or name.startswith("-") or not name.isprintable()
    if is_odd or git.run("check-ref-format", f"refs/heads/{name}").returncode:
        raise UserError(f"'{name}' cannot be the name of a Git branch. Use letters, digits, - and /.")


def open_tree(
    home: Home, workspace: str, name: str, environment: Mapping[str, str]
) -> tuple[str, WorkTree | None]:
    """The same folder in the work tree of the branch `name`, which is made if need be. Raises UserError.

    A tree that the user made is used where it is, and is not ours to hold or remove.
    """
    if (start := repository.git_root(workspace)) is None:
        raise UserError(
            f"A work tree needs a Git repository, and {workspace} is in none. Run git init there."
        )
    git, main = _Git(start, environment), repository.main_root(start)
    _check_name(git, name)
    if main == start and repository.branch(start) == name:
        raise UserError(f"The branch {name} is checked out in {main} itself. Name another.")
    folder = f"{home.work_trees}/{os.path.basename(main)[:60]}-{zlib.crc32(os.fsencode(main)):08x}"
    root, tree = f"{folder}/{name.replace('/', '~')}", None  # No branch's name has a tilde.
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        with _locked(folder):
            listed = _listed(repository.directories(start)[1])
            on_it = (path for path, head in listed.items() if head.strip() == f"ref: refs/heads/{name}")
            found = next((path for path in (*on_it, root) if path in listed and os.path.isdir(path)), "")
            if not found:
                disk.write_bytes(f"{folder}/{_ORIGIN}", os.fsencode(main))
                for gone in (
                    path for path in listed if _root_around(home, path) and not os.path.lexists(path)
                ):
                    git.run("worktree", "remove", gone)  # Its record would keep the branch from us.
                tree = _made(git, root, name, environment)
            elif _root_around(home, root := found):
                if repository.main_root(root) != main:  # The repository was renamed.
                    git.require("worktree", "repair", root)
                tree = WorkTree(root, environment)
    except OSError as error:
        raise UserError(
            f"Cannot make a work tree in {folder}: {reason(error)}. --home names another place."
        ) from None
    if tree and start != root:
        tree.source = start
    same = root + workspace[len(start) :]
    return same if os.path.isdir(same) and os.path.realpath(same) == same else root, tree


def _made(git: _Git, root: str, name: str, environment: Mapping[str, str]) -> WorkTree:
    refs = git.require("for-each-ref", "--format=%(refname)", f"refs/heads/{name}", f"refs/remotes/*/{name}")
    remote = [ref for ref in refs.split() if ref.startswith("refs/remotes/") and ref.split("/", 3)[3] == name]
    is_new = f"refs/heads/{name}" not in refs.split()
    if is_new and len(remote) != 1 and git.run("rev-parse", "--verify", "HEAD").returncode:
        raise UserError("A work tree starts from a commit, and this repository has none yet. Commit first.")
    start = ("-b", name, root, remote[0] if len(remote) == 1 else "HEAD") if is_new else (root, name)
    git.require("worktree", "add", "--quiet", *start)
    tree = WorkTree(root, environment)
    tree.made_at, tree.made_branch = git.require("rev-parse", f"refs/heads/{name}"), name * is_new
    return tree
