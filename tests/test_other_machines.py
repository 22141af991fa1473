"""Systems that lack what the development machine has: /proc, bash, or a module of Python's."""

import ast
import configparser
import os
import re
import sys

import pytest

from crystalcode.engine.config.settings import Settings
from tests.support.dialects import Say
from tests.support.product import ROOT, is_running


def test_without_proc_a_timed_out_commands_detached_children_end(open_agent, monkeypatch):
    def readlink(path, **options):
        return real("/no/proc" if path == "/proc/self" else path, **options)

    real = os.readlink
    monkeypatch.setattr(os, "readlink", readlink)
    agent = open_agent(overrides={Settings.approval: "full", Settings.bash_timeout: 0.3})
    said = agent.fails("bash", command="setsid sleep 20 & echo $!; sleep 20")
    assert not is_running(int(said.split()[-1]))


@pytest.mark.parametrize("has_bash", [True, False])
def test_the_model_is_told_which_shell_it_has(open_agent, monkeypatch, has_bash):
    if not has_bash:
        monkeypatch.setenv("PATH", "/nowhere")
    shell = re.search(r"Shell: (.*)", open_agent().session.request().system)[1]
    assert shell == "bash" if has_bash else re.fullmatch(r"sh \(\w+\), not bash.*", shell)


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_python_without_sqlite_says_so(product, tmp_path, is_broken):
    name, code = ("_sqlite3", "raise ImportError")
    if not is_broken:
        name, code = "sitecustomize", "import sys; sys.modules['_sqlite3'] = None"
    elif "_sqlite3" in sys.builtin_module_names:
        pytest.skip("it is built in")
    (tmp_path / f"{name}.py").write_text(code)
    product.env["PYTHONPATH"] = str(tmp_path)
    product.server.script[:] = Say(calls=[("write", {"path": "a", "contents": "x"})]), Say("ok")
    run = product.command("run", "--approval", "full", "go")
    assert run.code == 0 and (run.out + run.err).count("no sqlite3") == 1
    for words in (["doctor"], ["undo", "0" * 32]):
        outcome = product.command(*words)
        assert outcome.code == 1 and "no sqlite3" in outcome.out + outcome.err


def test_every_package_that_the_agent_imports_is_declared():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    declared = re.findall(r"(?m)^[a-z]+", setup["options"]["install_requires"])
    imported = {
        name.partition(".")[0].partition("_it")[0]
        for top in ("crystalcode", "display")
        for path in (ROOT / top).rglob("*.py")
        if "xtal" not in path.parts
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in (
            [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
        )
    }
    assert imported - {*sys.stdlib_module_names, "crystalcode", "display", "tomllib", "pyte"} == set(declared)
