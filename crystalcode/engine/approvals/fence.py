"""Where a path really leads, and what that means for a tool that touches it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence

from crystalcode.engine.approvals.risk import Assessment, Authority, Risk
from crystalcode.engine.config.home import Home
from crystalcode.engine.errors import ToolError
from crystalcode.engine.secrets import files

SECRET_FOLDERS = frozenset({".ssh", ".gnupg"})
POWERFUL_FOLDERS = frozenset({".git", ".crystal"})
MAX_PATH_CHARACTERS = 4096  # No system opens a longer one, and resolving it takes quadratic time.


def inside(path: str, root: str) -> bool:
    return path == root or path.startswith(root.rstrip("/") + "/")


def in_data_directory(path: str, home: Home) -> bool:
    """Its `space/` does not count, which is a workspace."""
    return inside(path, home.root) and not inside(path, home.path("space"))


def _without_links(path: str) -> str | None:
    """At a loop `realpath` gives up, and returns the rest of the path with its links still in it."""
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
        self.key_files = tuple(key_files)
        self._credential_files = {
            form.lower() for path in self.key_files for form in (path, os.path.realpath(path))
        }
        # `hides` is false for every other name, so a walk need ask only about these.
        self.suspect_names = SECRET_FOLDERS | {
            os.path.basename(path).lower()
            for path in (*self._credential_files, home.root, "credentials.json")
        }

    def absolute(self, given: str) -> str:
        return os.path.join(self.workspace, os.path.expanduser(given))

    def resolve(self, given: str) -> str:
        """The real path. Credential paths are refused here, whatever the approval mode."""
        if "\0" in given:
            raise ToolError("The path holds a NUL character. Send it without.")
        if len(given) > MAX_PATH_CHARACTERS:
            raise ToolError(f"The path is over {MAX_PATH_CHARACTERS:,} characters long. Send a shorter one.")
        absolute = self.absolute(given)
        if (real := _without_links(absolute)) is None:
            raise ToolError(f"{given} leads through a loop of symbolic links. Give the file's direct path.")
        if self.is_credential(os.path.normpath(absolute)) or self.is_credential(real):
            raise ToolError(f"{given} is a credential path, which tools never touch. Do not try again.")
        return real

    def hides(self, path: str) -> bool:
        """From a walk, which has already passed the folders above `path`."""
        lowered = path.lower()
        suspect = lowered in self._credential_files or lowered.endswith(
            (".ssh", ".gnupg", "/credentials.json")
        )
        return path == self.home.root or (suspect and self.is_credential(path))

    def is_credential(self, path: str) -> bool:
        path = path.lower()
        return (
            path in self._credential_files
            or path.endswith("/.crystal/credentials.json")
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
        """A change counts as reading too, since its result quotes the lines around it."""
        if not name:
            return found
        reason = f"{name} is a secret file, and the model would see what is in it"
        return found._replace(secret=True, reason=reason if found.ordinary else f"{found.reason}. {reason}")

    def judge(self, given: str, risk: Risk) -> Assessment:
        """By where the path leads, whatever is there."""
        real = self.resolve(given)
        verb = "Reads" if risk == Risk.READ else "Writes"
        rules = {self.workspace: "write", **self.rules}
        nearest = max((folder for folder in rules if inside(real, folder)), key=len, default=None)
        if risk > Risk.READ and nearest and rules[nearest] == "read":
            reason = f"{nearest} may only be read"
            return Assessment(Risk.FORBIDDEN, Authority.PRIVILEGED_ESCALATION, reason, barred=True)
        if risk == Risk.READ and any(inside(real, folder) for folder in self.skill_folders):
            return Assessment(risk, Authority.WORKSPACE, "Reads a skill")
        if risk > Risk.READ and any(map(self._grants_power, (real, os.path.normpath(self.absolute(given))))):
            reason = f"Writes {self.shown(real)}, where files can run code or grant rights"
            return Assessment(Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION, reason)
        if self._in_home(real):  # Provider files may hold keys, and sessions anything.
            return Assessment(risk, Authority.OUTSIDE_WORKSPACE, f"{verb} in the data directory: {real}")
        if nearest:
            return Assessment(risk, Authority.WORKSPACE, f"{verb} in the workspace")
        reason = f"{verb} outside the workspace: {real}"
        return Assessment(risk, Authority.OUTSIDE_WORKSPACE, reason)

    def _in_home(self, path: str) -> bool:
        return inside(path.lower(), self.home.root.lower()) and not inside(path, self.home.path("space"))

    def _grants_power(self, path: str) -> bool:
        below_space = path.removeprefix(self.home.path("space", ""))
        return self._in_home(path) or not POWERFUL_FOLDERS.isdisjoint(below_space.lower().split("/"))
