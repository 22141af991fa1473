"""Stamps the commit into builds. The metadata is in setup.cfg."""

import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

ROOT = Path(__file__).parent
STAMP = Path("crystalcode", "commit.txt")


def commit() -> str:
    if (ROOT / STAMP).exists():  # An unpacked source distribution.
        return (ROOT / STAMP).read_text()
    if not (ROOT / ".git").exists():  # Git would answer for an enclosing repository.
        return ""
    try:
        return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    except (OSError, subprocess.CalledProcessError):
        return ""


class StampedBuild(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            Path(self.build_lib, STAMP).write_text(commit())


class StampedSource(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        Path(base_dir, STAMP).write_text(commit())


setup(cmdclass={"build_py": StampedBuild, "sdist": StampedSource})
