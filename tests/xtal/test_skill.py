"""The skill's pages say only what is so. Run this module to rewrite the api reference from the table."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from crystalcode.xtal import VERBS, _command, _help, _install, _script, _tool_set, _verbs
from tests.support.product import ROOT
from tests.xtal.sessions import QUARTZ_CIF

PAGES = [*(_install.SKILL / name for name in _install.pages()), ROOT / "docs/xtal.md"]
API = _install.SKILL / "references/api.md"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def current(text):
    return f"{text.partition('<!-- generated -->')[0]}<!-- generated -->\n{_help.reference()}\n<!-- end -->\n"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def test_there_are_fourteen_pages_and_both_indexes_link_them_all():
    names = _install.pages().keys()
    assert len(names) == 14
    for index in (_install.SKILL / "SKILL.md", ROOT / "docs/xtal.md"):
        assert [name for name in names - {index.name} if f"{name})" not in index.read_text()] == []


def test_the_reference_is_current():
    assert API.read_text() == current(API.read_text()), "run: python -m tests.xtal.test_skill"


@every_page
def test_links_lead_somewhere_and_every_name_exists(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\(([\w/.-]+)", text) if not (page.parent / link).exists()] == []
    assert set(re.findall(r"\bxtal_[a-z_]+", text)) <= _tool_set.TOOLS.keys()
    assert set(re.findall(r"crystal xtal ([a-z_]+)", text)) <= VERBS.keys() | _help.COMMANDS.keys()
    # A word in backticks is a verb, a parameter, a field, a code or a choice, so the source spells it.
    source = "".join(path.read_text() for path in _install.SKILL.parent.rglob("*.py"))
    known = set(re.findall(r"\w+", " ".join(re.findall(r'"([^"\n]*)"', source)))) | _tool_set.TOOLS.keys()
    assert set(re.findall(r"`([a-z][a-z_0-9]*)`", text)) - known - {"null", "true", "false"} == set()


@every_page
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("quartz.cif", "structure.cif"):
        (tmp_path / name).write_text(QUARTZ_CIF)
    for block in blocks(page, "json"):
        example = json.loads(block)
        if "verbs" in example:
            (tmp_path / "steps.json").write_text(block)
            assert "code" not in (answer := _script.run(block.encode(), "standard")), answer["message"]
        elif "mcpServers" not in example:
            _verbs.checked(VERBS[example["verb"]], example["arguments"])
    for line in "".join(blocks(page, "sh")).splitlines():
        words = shlex.split(line, comments=True)
        if words[:2] == ["crystal", "xtal"] and words[2] in VERBS:
            assert "kind" in _command._run_verb(words[2], words[3:])
    for block in blocks(page, "python"):
        exec(block, {})


def test_show_and_install(product):
    assert product.command("xtal", "skill", "show").out.startswith("---\nname: xtal\n")
    assert product.command("xtal", "skill", "show", "api").out == API.read_text()
    assert product.command("xtal", "skill", "show", "../_verbs.py").code == 1
    for folder, words in ((product.user / ".agents/skills", []), (product.workspace / "a/b", ["a/b"])):
        assert product.command("xtal", "skill", "install", *words).code == 0
        assert {name: (folder / "xtal" / name).read_bytes() for name in _install.pages()} == _install.pages()


def test_a_build_holds_every_file_of_the_package(tmp_path):
    pytest.importorskip("setuptools")
    for name in ("setup.cfg", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(
        ROOT / "crystalcode", tmp_path / "crystalcode", ignore=shutil.ignore_patterns("__pycache__")
    )
    command = [sys.executable, "setup.py", "-q", "build_py", "--build-lib", "built"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    source, built = (
        {path.relative_to(top) for path in (top / "crystalcode/xtal").rglob("*")}
        for top in (tmp_path, tmp_path / "built")
    )
    assert built == source


if __name__ == "__main__":
    API.write_text(current(API.read_text()))
