"""Git itself says what is right here."""

import shutil

import pytest

from crystalcode.engine.completion import Completer
from crystalcode.engine.workspace import git_config
from crystalcode.engine.workspace.search import matching
from tests.support.product import wait_until
from tests.support.undoing import GIT, by_hand, shell, tree

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
USE_A, USE_B = (f"[core]\n\texcludesFile = ~/{name}\n" for name in "ab")


def including(condition):
    return {".gitconfig": f'{USE_A}[includeIf "{condition}"]\npath = more\n', "more": USE_B}


# Files in the home, variables, a line to run in the repository, and the endings that are then ignored.
SETUPS = {
    "default": ({}, {}, "", "d"),
    "xdg": ({"x/git/ignore": "*.a"}, {"XDG_CONFIG_HOME": "~/x"}, "", "a"),
    "xdg config": ({"x/git/config": USE_B}, {"XDG_CONFIG_HOME": "~/x"}, "", "b"),
    "named": ({".gitconfig": USE_A}, {}, "", "a"),
    "home outranks xdg": ({".gitconfig": USE_A, ".config/git/config": USE_B}, {}, "", "a"),
    "the last counts": ({".gitconfig": USE_A + USE_B}, {}, "", "b"),
    "empty": ({".gitconfig": "[core]\nexcludesfile =\n"}, {}, "", ""),
    "missing": ({".gitconfig": "[core]\nexcludesfile = ~/none\n"}, {}, "", ""),
    "other section": ({".gitconfig": '[x]\nexcludesfile=~/a\n[core "y"]\nexcludesfile=~/b'}, {}, "", "d"),
    "commented": ({".gitconfig": "[core]\n# excludesfile = ~/a\n;excludesfile = ~/b"}, {}, "", "d"),
    "quoted": ({".gitconfig": '[Core] ExcludesFile = "~/my #"\\\n1 ; why\n', "my #1": "*.b"}, {}, "", "b"),
    "windows": ({".gitconfig": "\ufeff[core]\r\nexcludesfile = ~/w\r\n", "w": "\ufeff*.a\r\n"}, {}, "", "a"),
    "global variable": ({".gitconfig": USE_A, "g": ""}, {"GIT_CONFIG_GLOBAL": "~/g"}, "", "d"),
    "system": ({"s": USE_B}, {"GIT_CONFIG_SYSTEM": "~/s"}, "", "b"),
    "no system": ({"s": USE_B}, {"GIT_CONFIG_SYSTEM": "~/s", "GIT_CONFIG_NOSYSTEM": "1"}, "", "d"),
    "variables": (
        {".gitconfig": USE_A},
        {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.excludesFile", "GIT_CONFIG_VALUE_0": "~/b"},
        "",
        "b",
    ),
    "include": ({".gitconfig": f"{USE_A}[include]\npath = i/1", "i/1": USE_B}, {}, "", "b"),
    "after an include": ({".gitconfig": f"[include]\npath = ~/i\n{USE_A}", "i": USE_B}, {}, "", "a"),
    "gitdir": (including("gitdir:work/"), {}, "", "b"),
    "whole gitdir": (including("gitdir:/**/work/.git"), {}, "", "b"),
    "other gitdir": (including("gitdir:~/"), {}, "", "a"),
    "gitdir's case": (including("gitdir:WORK/"), {}, "", "a"),
    "gitdir/i": (including("gitdir/i:WORK/"), {}, "", "b"),
    "branch": (including("onbranch:fix/"), {}, "git checkout -qb fix/it", "b"),
    "other branch": (including("onbranch:it"), {}, "git checkout -qb fix/it", "a"),
    "remote": (including("hasconfig:remote.*.url:/srv/**"), {}, "git remote add o /srv/a/b", "b"),
    "repository": ({".gitconfig": USE_A}, {}, "git config core.excludesFile '~/b'", "b"),
    "relative": ({}, {}, "echo '*.a' >.git/mine; git config core.excludesFile .git/mine", "a"),
    "work tree": (
        {".gitconfig": USE_A},
        {},
        "git config extensions.worktreeConfig true; git config --worktree core.excludesFile '~/b'",
        "b",
    ),
    ".gitignore outranks": ({}, {}, "echo '!*.d' >.gitignore", ""),
    "info/exclude outranks": ({}, {}, "echo '!*.d' >.git/info/exclude", ""),
    "anchored": ({".config/git/ignore": "/src/f.a\n/f.b"}, {}, "", "a"),
    "ignoring case": ({".config/git/ignore": "*.A"}, {}, "git config core.ignoreCase true", "a"),
}


def at_home(product, files):
    for name, text in files.items():
        (product.user / name).parent.mkdir(parents=True, exist_ok=True)
        (product.user / name).write_bytes(text.encode())


@pytest.mark.parametrize(("files", "variables", "line", "ignored"), SETUPS.values(), ids=list(SETUPS))
def test_the_file_that_holds_is_the_one_git_takes(
    product, agent, monkeypatch, files, variables, line, ignored
):
    by_hand(product, f"git init -q; mkdir src; touch src/f.a src/f.b src/f.d src/f.z; {line}")
    at_home(product, {"a": "*.a", "b": "*.b", ".config/git/ignore": "*.d", **files})
    for name, value in variables.items():
        product.env[name] = value.replace("~", str(product.user))
        monkeypatch.setenv(name, product.env[name])
    expected = [f"src/f.{ending}" for ending in "abdz" if ending not in ignored]
    assert by_hand(product, "git ls-files -o --exclude-standard src").split() == expected
    monkeypatch.setenv("PATH", "")
    for path in (".", "src"):
        assert agent.succeeds("glob", pattern="f.*", path=path).split() == expected


@pytest.fixture
def ignoring_idea(product):
    at_home(product, {".config/git/ignore": ".idea\n*.own\ndata\n"})
    product.write(".idea/needle.xml", "needle\n")
    product.write("needle.txt", "needle\n")


def test_every_search_leaves_them_out_unless_they_are_named(product, agent, ignoring_idea, monkeypatch):
    assert ".idea" in agent.succeeds("grep", pattern="needle"), "they hold only in a repository"
    by_hand(product, f"git init -q; mkdir z; cd z; touch $(seq {matching.RIPGREP_FROM_FILES})")
    for path in (product.env["PATH"], ""):
        monkeypatch.setenv("PATH", path)
        assert agent.succeeds("grep", pattern="needle") == "needle.txt:1:needle"
    assert ".idea" not in agent.succeeds("tree") + agent.succeeds("search", query="needle")
    assert "ignored: .idea/" in agent.succeeds("glob", pattern="*.xml")
    assert agent.succeeds("grep", pattern="needle", path=".idea") == ".idea/needle.xml:1:needle"
    completer = Completer(list, lambda command: None, lambda: None)
    offer = wait_until(lambda: completer.complete(agent.session.fence, "@needle", 7))
    assert offer.words == ["@needle.txt "]


def test_undo_still_covers_what_they_ignore(product, open_agent, ignoring_idea):
    by_hand(product, f"git init -q; {GIT} commit -q --allow-empty -m first")
    for name, text in {"large.own": "x" * (2 << 20), "data/table": "1"}.items():
        product.write(name, text)
    by_hand(product, "cd .idea; touch $(seq 150)")
    before, agent = tree(product.workspace), open_agent()
    shell(agent, "rm -r large.own data .idea")
    agent.decisions.append("once")
    agent.command("/undo")
    assert tree(product.workspace) == before


def test_files_that_include_each_other_end(product):
    at_home(product, {".gitconfig": "[include]\n" + "path = .gitconfig\n" * 20 + USE_A})
    assert git_config.excludes_file(str(product.workspace), product.env) == f"{product.user}/a"


def test_the_sandbox_is_told_of_files_under_any_condition(product):
    at_home(product, including("gitdir:/elsewhere/"))
    configs, ignores, _ = git_config.user_files(product.env)
    assert f"{product.user}/more" in configs and f"{product.user}/b" in ignores
