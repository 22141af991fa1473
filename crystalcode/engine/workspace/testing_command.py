"""The command that evidently runs a project's tests, judged by the files at its top. Nothing is run."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from crystalcode.base.repository import contents

_LOOKED_AT_BYTES = 1 << 17
_HAS_SCRIPT = r'"test"\s*:\s*"(?!echo \\"Error)'
# A file, what it must hold, and the command. The first that fits decides.
_SIGNS = (
    ("Makefile", r"(?m)^test\s*:(?!=)", "make test"),
    ("justfile", r"(?m)^test\b.*:", "just test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pytest.ini", "", "pytest"),
    ("conftest.py", "", "pytest"),
    *(
        (name, r"\bpytest\b", "pytest")
        for name in ("pyproject.toml", "setup.cfg", "tox.ini", "requirements-dev.txt")
    ),
    ("manage.py", "", "python manage.py test"),
    ("package.json", _HAS_SCRIPT, "npm test"),
    ("gradlew", "", "./gradlew test"),
    ("mvnw", "", "./mvnw test"),
    ("pom.xml", "", "mvn test"),
    ("mix.exs", "", "mix test"),
    (".rspec", "", "bundle exec rspec"),
    ("Package.swift", "", "swift test"),
    ("Makefile", r"(?m)^check\s*:(?!=)", "make check"),
)
_OTHER_LANGUAGES = {"pyproject.toml", "setup.py", "Gemfile", "composer.json", "pom.xml", "mix.exs", "gradlew"}
# What a lock file makes of a command.
_LAUNCHED = {
    "pytest": {"uv.lock": "uv run pytest", "poetry.lock": "poetry run pytest"},
    "npm test": {
        "pnpm-lock.yaml": "pnpm test",
        "yarn.lock": "yarn test",
        "bun.lock": "bun run test",
        "bun.lockb": "bun run test",
    },
}


def evident(folder: str, names: Collection[str]) -> str:
    """The test command of a folder with these names in it. Empty if there is none."""
    if os.path.isfile(f"{folder}/tests/runtests.py"):
        return "python tests/runtests.py"
    if not _OTHER_LANGUAGES.isdisjoint(names):  # Its script then tests only the web pages.
        names = {*names} - {"package.json"}
    for name, sign, command in _SIGNS:
        if name in names and re.search(
            sign, contents(f"{folder}/{name}", _LOOKED_AT_BYTES).decode("utf-8", "replace")
        ):
            return next(
                (other for lock, other in _LAUNCHED.get(command, {}).items() if lock in names), command
            )
    return "dotnet test" * any(name.endswith((".sln", ".slnx")) for name in names)
