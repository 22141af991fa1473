"""The manual's examples, against a wheel that is built here and installed in an environment of its own."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

from tests.support.dialects import Say, call
from tests.support.product import ROOT
from tests.support.server import HANG

PACKAGES = ("crystalcode", "display")
FIX = [call("edit", path="notes.txt", old_string="teh", new_string="the"), Say("Fixed.")]
# For each example in turn: the model's replies, and what is printed.
EXPECTED = [
    ([*FIX, Say("One word.")], "completed ['notes.txt']\nOne word.\n"),
    ([call("stock", item="bolts"), lambda request: Say(f"{request.results[0]} bolts.")], "40 bolts.\n"),
    (FIX, "Asked: edit notes.txt\n"),
    (FIX, "[edit]\nFixed. (completed)\n"),
    ([Say('{"typos": 1}')], "1\n"),
    ([*FIX, HANG], "interrupted\nUndid turn 1 (Fix the typo in notes.txt): 1 path.\n  restored notes.txt\n"),
    ([Say("Yes."), Say("Yes.")], "['Yes.', 'Yes.']\n"),
]


def installed(top):
    """The environment's Python, and the names in the wheel. It borrows only our dependencies."""
    (source := top / "source").mkdir()
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    venv.create(top / "env", symlinks=True)
    (packages,) = top.glob("env/lib/*/site-packages")
    with zipfile.ZipFile(next(top.glob("*.whl"))) as wheel:
        wheel.extractall(packages)
        names = set(wheel.namelist())
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return top / "env/bin/python", names


def test_the_wheel_holds_every_file_and_runs_each_example(product, server, tmp_path):
    python, names = installed(tmp_path)
    own = (
        path for name in PACKAGES for path in (ROOT / name).rglob("*.*") if "__pycache__" not in path.parts
    )
    assert {str(path.relative_to(ROOT)) for path in own} - names == set()

    def run(code):
        done = subprocess.run(
            [python, "-c", code],
            cwd=product.workspace,
            env=product.env,
            capture_output=True,
            text=True,
            timeout=60,
        )
        return done.stdout + done.stderr

    assert Path(run("import crystalcode.sdk as sdk; print(sdk.__file__)")).is_relative_to(tmp_path)
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text())
    for example, (script, printed) in zip(examples, EXPECTED, strict=True):
        product.write("notes.txt", "teh end\n")
        server.script[:] = script
        assert run(example) == printed
