"""A Python that cannot save its bytecode: what `doctor` says, and that the documented commands mend it."""

import os
import py_compile
import re
import shlex
import subprocess
import sys
from importlib.util import cache_from_source

import pytest

from crystalcode.cli import bytecode
from tests.support.product import ROOT


def about_bytecode(product):
    return re.findall(r"(?m)^(\w+) +Bytecode +(.*)", product.command("doctor").out)


def test_doctor_names_what_lacks_bytecode_until_it_can_be_saved(product, tmp_path):
    # Python looks for all bytecode under this folder, which cannot be made.
    (blocked := tmp_path / "blocked").touch()
    product.env["PYTHONPYCACHEPREFIX"] = str(blocked / "cache")
    (level, library), (_, own) = about_bytecode(product)
    assert level == "note" and library.startswith(
        "Python's standard library has no usable bytecode and it can"
    )
    assert shlex.split(library.rpartition(": ")[2])[-1] == os.path.dirname(os.__file__)
    assert own.startswith("Crystal Code has no") and " -m compileall " in own
    del product.env["PYTHONPYCACHEPREFIX"]
    assert [level for level, _ in about_bytecode(product)] == ["ok"]


@pytest.mark.parametrize("mode", py_compile.PycInvalidationMode)
def test_bytecode_is_judged_as_python_judges_it(tmp_path, mode):
    (source := tmp_path / "sample.py").write_text("print('old')")
    assert not bytecode._is_usable(str(source), cached := cache_from_source(str(source)))
    py_compile.compile(str(source), invalidation_mode=mode)
    assert bytecode._is_usable(str(source), cached)
    source.write_text("print('newer')")
    ran = subprocess.check_output([sys.executable, "-BSc", "import sample"], cwd=tmp_path)
    assert bytecode._is_usable(str(source), cached) == (ran == b"old\n")


def test_the_dockerfile_compiles_the_library_and_the_product_for_good(tmp_path):
    text = (ROOT / "docs/examples/Dockerfile").read_text().replace("\\\n", "")
    words = shlex.split(re.findall(r"RUN python (-m compileall .*)", text.rpartition("\nFROM ")[2])[0])
    library = "usr/local/lib/python" + re.findall(r"FROM python:([\d.]+)", text)[-1]
    own = f"opt/crystal/lib/{os.path.basename(library)}/site-packages"
    files = {f"{library}/json/a.py": "", f"{own}/crystalcode/b.py": "", f"{library}/test/bad.py": "("}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    subprocess.run([sys.executable, *(word.lstrip("/") for word in words)], cwd=tmp_path, check=True)
    for source in [str(tmp_path / name) for name in files][:2]:
        os.utime(source, (0, 0))
        assert bytecode._is_usable(source, cache_from_source(source))
