"""Packs this checkout with a Python of its own, so that a container needs neither Python nor a network."""

import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}  # As `uname -m` and conda-forge call them.
_PYTHON = ".".join(platform.python_version_tuple()[:2])  # Ours, so that pip's choices and bytecode fit it.
_SOURCES = ("crystalcode", "display", "setup.cfg", "setup.py", "pyproject.toml", "README.md", "LICENSE")
_building = threading.Lock()  # Trials start side by side, and share one archive.


def _run(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} failed:\n{done.stdout[-1000:]}{done.stderr[-2000:]}")
    return done.stdout


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    """It is removed when the process ends."""
    return tempfile.TemporaryDirectory(prefix="crystal-bundle-")


@cache
def _wheel() -> Path:
    """Builds from a copy, since setuptools would add whatever an earlier build has left in the checkout."""
    folder = Path(_scratch().name)
    (source := folder / "source").mkdir()
    for name in _SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if (ROOT / ".git").exists():  # A result then names the commit that earned it.
        commit = _run("git", "-C", ROOT, "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*")
        (source / "crystalcode/commit.txt").write_text(commit)
    _run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


@cache
def _built(machine: str) -> Path:
    if machine not in PLATFORMS:
        raise RuntimeError(f"The container's processor is {machine}. Use one of {', '.join(PLATFORMS)}.")
    if not shutil.which("micromamba"):
        raise RuntimeError("micromamba fetches the Python for the containers. Install it on this machine.")
    prefix = Path(_scratch().name) / machine
    source = ("--override-channels", "--channel", "conda-forge", "--platform", PLATFORMS[machine])
    _run("micromamba", "create", "--yes", "--prefix", prefix, *source, f"python={_PYTHON}")
    target = ("--platform", f"manylinux2014_{machine}", "--only-binary", ":all:")
    packages = prefix / f"lib/python{_PYTHON}/site-packages"
    _run(sys.executable, "-m", "pip", "install", *target, "--target", packages, _wheel())
    with tarfile.open(path := prefix.with_suffix(".tar.gz"), "w:gz", compresslevel=1) as packed:
        packed.add(prefix / f"bin/python{_PYTHON}", "python/bin/python")
        packed.add(prefix / "lib", "python/lib")
    return path


def archive(machine: str) -> Path:
    """A tar file with `python/bin/python`, for Linux with glibc on that processor. Raises RuntimeError."""
    with _building:
        return _built(machine)
