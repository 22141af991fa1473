"""Where a path really leads, and what that means for a tool that touches it."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from crystalcode.base.errors import ToolError
from crystalcode.base.filesystem import folded, on_disk
from crystalcode.engine.config.home import Home, user_directory
from crystalcode.engine.contract.risk import Assessment, Authority, Risk
from crystalcode.engine.workspace.secrets import files

if TYPE_CHECKING:
    from crystalcode.engine.config.rules import Rule
    from crystalcode.engine.workspace.path_rules import PathRules

SECRET_FOLDERS = frozenset({".ssh", ".gnupg"})
# In a user's home.
_CREDENTIAL_STORES = """.ssh .gnupg .crystal/credentials.json .aws .azure .kube .netrc .pypirc
.git-credentials .config/git/credentials .config/gh .config/gcloud .docker/config.json .pgpass .vault-token
.password-store .local/share/keyrings .terraform.d/credentials.tfrc.json .claude/.credentials.json
.codex/auth.json .crystal/mcp-sign-ins"""
_MOST_OTHER_HOMES = 50
POWERFUL_FOLDERS = frozenset({".git", ".crystal"})
RULE_FILES = ("/.claude/settings.json", "/.claude/settings.local.json")
_CLOSING = ("deny", "ask")
MAX_PATH_CHARACTERS = 4096  # No system opens a longer one, and resolving it takes quadratic time.


def inside(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip("/") + "/")


def in_data_directory(path: str, home: Home) -> bool:
    """Whether a path is in the data directory. The workspaces in it do not count."""
    return inside(folded(path), folded(home.root)) and not any(inside(path, each) for each in home.workplaces)


def user_homes(others_too: bool = True) -> set[str]:
    """The home folders to guard. HOME may differ from the account's, and root can read the others' too."""
    homes = {user_directory() or "/"}
    with suppress(KeyError):
        homes.add(pwd.getpwuid(os.geteuid()).pw_dir)
    if others_too and os.geteuid() == 0:
        with suppress(OSError):
            homes.update(f"/home/{name}" for name in os.listdir("/home")[:_MOST_OTHER_HOMES])
    return {os.path.realpath(home) for home in homes}


def _without_links(path: str) -> str | None:
    """The real path, or None at a loop, where `realpath` gives up and leaves the rest of the links in."""
    try:
        real = os.path.realpath(path)
        return real if real == path or os.path.realpath(real) == real else None
    except RecursionError:
        return None


class Fence:
    def __init__(self, workspace: str, home: Home, key_files: Iterable[str]) -> None:
        self.workspace = workspace
        self.home = home
        self.rules: Mapping[str, str] = {}  # Further directories, each "read" or "write".
        self.skill_folders: Sequence[str] = ()
        self.outputs_folder = ""  # Where this session keeps long results.
        self.granted_folders: list[str] = []  # They may be read for the rest of the session.
        self.key_files = tuple(key_files)
        self.path_rules: PathRules | None = None

    def take_rules(self, rules: Sequence[Rule]) -> None:
        """Takes the permission rules that have a pattern of paths."""
        if rules:
            from crystalcode.engine.workspace.path_rules import PathRules
        self.path_rules = PathRules(rules, self.workspace) if rules else None

    def rule_for(self, given: str, subject: str) -> Rule | None:
        """The rule that denies or asks about a path, by its name or where it leads, for "read" or "edit"."""
        if not self.path_rules:
            return None
        path = self.absolute(given)
        return self.path_rules.first(
            [os.path.normpath(path), _without_links(path) or path], [subject], _CLOSING
        )

    def closed_among(self, folder: str, names: Iterable[str], approved: Rule | None = None) -> list[str]:
        """The names in a real folder that a rule keeps from a search, unless that rule was `approved`."""
        if not (rules := self.path_rules) or not rules.closes_reading:
            return []
        start, found = folder.rstrip("/"), rules.suspects(folder, names)
        return [name for name in found if rules.first([f"{start}/{name}"], ["read"], _CLOSING) != approved]

    def moved(self, workspace: str) -> Fence:
        """The same fence around another workspace."""
        other = Fence(workspace, self.home, self.key_files)
        other.skill_folders, other.outputs_folder = self.skill_folders, self.outputs_folder
        other.granted_folders = self.granted_folders
        other.take_rules(self.path_rules.rules if self.path_rules else ())
        return other

    @property
    def own_folders(self) -> list[str]:
        """Folders that the agent may always read, even in the data directory."""
        return [*self.skill_folders, *filter(None, [self.outputs_folder])]

    @cached_property
    def closed_paths(self) -> list[str]:
        """The user's credential stores and key files. Neither a tool, the sandbox nor undo opens one."""
        stores = (os.path.join(home, name) for home in user_homes() for name in _CREDENTIAL_STORES.split())
        return [*stores, *self.key_files]

    @cached_property
    def _closed(self) -> tuple[str, ...]:
        """The closed paths and where they lead, folded, and each with a slash at its end."""
        linked = (os.path.realpath(path) for path in self.closed_paths if os.path.lexists(path))
        return tuple({f"{folded(path)}/" for path in (*self.closed_paths, *linked)})

    @cached_property
    def suspect_names(self) -> frozenset[str]:
        """The casefolded names for which `hides` may be true, so that a walk need ask only about these."""
        paths = (*(path[:-1] for path in self._closed), self.home.root, "credentials.json")
        return SECRET_FOLDERS | {os.path.basename(path).casefold() for path in paths}

    def absolute(self, given: str) -> str:
        return os.path.join(self.workspace, os.path.expanduser(given))

    def resolve(self, given: str) -> str:
        """The real path, spelt as on disk. Credential paths are refused here, whatever the approval mode."""
        if "\0" in given:
            raise ToolError("The path holds a NUL character. Send it without.")
        if len(given) > MAX_PATH_CHARACTERS:
            raise ToolError(f"The path is over {MAX_PATH_CHARACTERS:,} characters long. Send a shorter one.")
        absolute = self.absolute(given)
        if (real := _without_links(absolute)) is None:
            raise ToolError(f"{given} leads through a loop of symbolic links. Give the file's direct path.")
        if self.is_credential(os.path.normpath(absolute)) or self.is_credential(real):
            raise ToolError(f"{given} is a credential path, which tools never touch. Do not try again.")
        return on_disk(real)

    def hides(self, path: str) -> bool:
        """Whether a path is kept from a walk, which has already passed the folders above it."""
        return path == self.home.root or self.is_credential(path)

    def is_credential(self, path: str) -> bool:
        path = f"{folded(path)}/"
        return (
            path.startswith(self._closed)
            or path.endswith("/.crystal/credentials.json/")
            or "/.crystal/mcp-sign-ins/" in path
            or not SECRET_FOLDERS.isdisjoint(path.split("/"))
        )

    def shown(self, path: str) -> str:
        return path[len(self.workspace) :].lstrip("/") or "." if inside(path, self.workspace) else path

    def assess(self, paths: Iterable[str], risk: Risk) -> Assessment:
        """Judges a call by its worst path."""
        given = tuple(dict.fromkeys(paths))
        worst = max((self.judge(path, risk) for path in given), key=lambda each: (each.barred, each))
        names = {path.replace("\\", "/") for path in given}  # As the original product stores a grant.
        found = worst._replace(fingerprint="\n".join(sorted(names)), paths=given)
        return self.with_secret(found, next(filter(None, map(self.secret_at, given)), ""))

    def secret_at(self, given: str) -> str:
        """The secret file that a path names or leads to, as shown; empty for any other."""
        path = self.absolute(given)
        real = os.path.realpath(path)
        is_secret = files.is_secret(real) or (files.has_secret_name(path) and os.path.isfile(real))
        return self.shown(real) if is_secret else ""

    @staticmethod
    def with_secret(found: Assessment, name: str) -> Assessment:
        """Marks a call as showing a secret file. A change does too: its result quotes the lines nearby."""
        if not name:
            return found
        reason = f"{name} is a secret file, and the model would see what is in it"
        return found._replace(
            secret=True, folder="", reason=reason if found.ordinary else f"{found.reason}. {reason}"
        )

    def judge(self, given: str, risk: Risk) -> Assessment:
        """Assesses one path by where it leads, whatever is there."""
        real = self.resolve(given)
        verb = "Reads" if risk == Risk.READ else "Writes"
        rules = {self.workspace: "write", **self.rules}
        nearest = max((folder for folder in rules if inside(real, folder)), key=len, default=None)
        if risk > Risk.READ and nearest and rules[nearest] == "read":
            reason = f"{nearest} may only be read"
            return Assessment(Risk.FORBIDDEN, Authority.PRIVILEGED_ESCALATION, reason, barred=True)
        if risk == Risk.READ and any(inside(real, folder) for folder in self.own_folders):
            return Assessment(risk, Authority.WORKSPACE, "Reads a skill or a saved result")
        if risk > Risk.READ and any(map(self._grants_power, (real, os.path.normpath(self.absolute(given))))):
            reason = f"Writes {self.shown(real)}, where files can run code or grant rights"
            return Assessment(Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION, reason)
        if in_data_directory(real, self.home):  # Provider files may hold keys, and sessions anything.
            return Assessment(risk, Authority.OUTSIDE_WORKSPACE, f"{verb} in the data directory: {real}")
        if nearest:
            return Assessment(risk, Authority.WORKSPACE, f"{verb} in the workspace")
        if risk == Risk.READ and any(inside(real, folder) for folder in self.granted_folders):
            return Assessment(risk, Authority.WORKSPACE, "Reads in a folder that was granted")
        reason = f"{verb} outside the workspace: {real}"
        folder = real if os.path.isdir(real) else os.path.dirname(real)
        is_broad = any(inside(each, folder) for each in (*user_homes(), self.home.root))
        return Assessment(
            risk, Authority.OUTSIDE_WORKSPACE, reason, folder=folder * (risk == Risk.READ and not is_broad)
        )

    def _grants_power(self, path: str) -> bool:
        top = next((each for each in self.home.workplaces if inside(path, each)), "")
        names = folded(path.removeprefix(top)).split("/")
        is_rule_file = folded(path).endswith(RULE_FILES)
        return is_rule_file or in_data_directory(path, self.home) or not POWERFUL_FOLDERS.isdisjoint(names)
