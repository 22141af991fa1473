"""Who is compared, where each is installed, and how it is pointed at the scripted server."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tests.support.product import KEY, Product

OURS = "Crystal Code"
CODEX = "Codex"


class Setup(NamedTuple):
    unattended: Sequence[str]  # The task follows.
    always: Sequence[str] = ()
    files: Mapping[str, str] = {}  # By their path from HOME.
    variables: Mapping[str, str] = {}


class Program(NamedTuple):
    command: str
    set_up: Callable[[Product], Setup]
    # Its shell tool's name, the argument that takes the command line, and other arguments.
    shell: tuple[str, str, Mapping[str, object]] | None = ("bash", "command", {})
    native: str = ""  # Where npm puts the real executable, as a pattern under node_modules.

    @property
    def variable(self) -> str:
        return f"CRYSTAL_BENCH_{self.command.upper()}"


def _base_url(product: Product, protocol: str = "openai") -> str:
    return product.server.url(protocol).rstrip("/")


def _crystal(product: Product) -> Setup:
    product.reach_here("my-openai", "openai", models={"m": {"contextWindow": 1_000_000}})
    return Setup(["run", "--approval", "full"], variables=product.env)


def _codex(product: Product) -> Setup:
    settings = {
        "model": "m",
        "model_provider": "scripted",
        "model_providers.scripted.name": "scripted",
        "model_providers.scripted.wire_api": "responses",
        "model_providers.scripted.base_url": _base_url(product, "responses"),
        f"projects.{json.dumps(str(product.workspace))}.trust_level": "trusted",
        "sandbox_mode": "danger-full-access",
        "approval_policy": "never",
        "analytics.enabled": False,
        "check_for_update_on_startup": False,
    }
    toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    return Setup(["exec"], files={".codex/config.toml": toml})


def _pi(product: Product) -> Setup:
    server = {"api": "openai-completions", "apiKey": KEY, "baseUrl": _base_url(product)}
    catalogue = {"providers": {"scripted": server | {"models": [{"id": "m", "contextWindow": 1_000_000}]}}}
    return Setup(
        ["--print"],
        always=["--provider", "scripted", "--model", "m"],
        files={".pi/agent/models.json": json.dumps(catalogue)},
        variables={"PI_OFFLINE": "1"},
    )


def _opencode(product: Product) -> Setup:
    server = {
        "models": {"m": {}},
        "npm": "@ai-sdk/openai-compatible",
        "options": {"apiKey": KEY, "baseURL": _base_url(product)},
    }
    settings = {"autoupdate": False, "provider": {"scripted": server}, "model": "scripted/m"}
    return Setup(
        ["run"],
        files={".config/opencode/opencode.json": json.dumps(settings)},
        variables={f"OPENCODE_DISABLE_{part}": "1" for part in ("DEFAULT_PLUGINS", "MODELS_FETCH")},
    )


def _aider(product: Product) -> Setup:
    unwanted = ("analytics", "check-update", "gitignore", "show-model-warnings", "show-release-notes")
    return Setup(
        ["--message"],
        always=["--model", "openai/m", *(f"--no-{feature}" for feature in unwanted)],
        variables={
            "OPENAI_API_BASE": _base_url(product),
            "OPENAI_API_KEY": KEY,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
    )


PEERS = {
    # A login shell, its default, would add the time of this machine's profile to each round.
    CODEX: Program("codex", _codex, ("exec_command", "cmd", {"login": False}), "@openai/*/vendor/*/*/codex"),
    "pi": Program("pi", _pi),
    "opencode": Program("opencode", _opencode, native="opencode-linux-*/bin/opencode"),
    "aider": Program("aider", _aider, shell=None),
}
PROGRAMS = {OURS: Program("crystal", _crystal), **PEERS}


def locate(peer: Program) -> str | None:
    """Starts nothing. Node's launcher is passed over, since its time and memory are not the peer's own."""
    found = shutil.which(os.environ.get(peer.variable) or peer.command)
    if not found:
        return None
    target = Path(found).resolve()
    if peer.native and not _is_native(target):
        # A global install keeps the dependencies inside the package, and a local one beside it.
        for folder in target.parents:
            modules = folder if folder.name == "node_modules" else folder / "node_modules"
            if executables := sorted(modules.glob(peer.native), key=lambda path: len(str(path))):
                return str(executables[0])  # Builds for old processors and other C libraries add a suffix.
            if modules == folder:
                break
    return os.path.abspath(found)


def _is_native(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
