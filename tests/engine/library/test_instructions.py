import re

import pytest

from crystalcode.engine.library import instructions, sources
from tests.support.dialects import Say, call


def make(product, files):
    for name, text in files.items():
        product.write(name, text)


def marks(text):
    return " ".join(re.findall(r"M-(\w+)", text))


def prompted(agent):
    return marks(agent.session.request().system)


def test_imports_are_followed_four_hops_once_each_and_not_in_code(product, open_agent):
    text = "M-top See @docs/1.md, me@x.md, @types/node, `a @x.md`\n```\n@x.md\n<!-- M-kept -->\n```\n"
    make(product, {"AGENTS.md": text + "<!-- M-no\n@x.md -->\n@my\\ file.txt @gone.md", "x.md": "M-x"})
    make(product, {f"docs/{n}.md": f"M-{n} @{n + 1}.md @../AGENTS.md" for n in range(1, 6)})
    product.write("my file.txt", "\ufeffM-spaced\r\n")
    agent = open_agent()
    assert prompted(agent) == "top kept 1 spaced 2 3 4"
    assert "docs/5.md: imports end at 4 hops" in agent.notes and "gone.md" in agent.notes
    assert "types" not in agent.notes


def test_a_projects_import_stays_inside_and_no_import_is_a_secret(product, open_agent):
    (product.user / "mine.md").write_text("M-mine")
    (product.user / "other.md").write_text("M-other")
    (product.workspace / "link.md").symlink_to(product.user / "other.md")
    make(
        product,
        {"CLAUDE.md": "@~/other.md @link.md @.env @.git/config", ".env": "M-env", ".git/config": "#M-git"},
    )
    product.save("AGENTS.md", f"@~/mine.md @{product.workspace}/.env")
    agent = open_agent()
    assert prompted(agent) == "mine" and agent.notes.count("Skipped") == 1 and "crystal doctor" in agent.notes


def test_a_rule_keeps_a_file_from_being_imported(product, open_agent):
    make(product, {"CLAUDE.md": "M-top @private/a.md", "private/a.md": "M-a"})
    product.write(".claude/settings.json", '{"permissions": {"deny": ["Read(./private/**)"]}}')
    agent = open_agent()
    assert prompted(agent) == "top" and "closed by the rule Read(./private/**)" in agent.notes


@pytest.mark.parametrize(
    ("files", "read"),
    [
        ({"AGENTS.md": "M-a", "CLAUDE.md": "M-c"}, "a"),
        ({"AGENTS.md": "M-a", "CLAUDE.md": "@AGENTS.md\nM-c"}, "a c"),
        ({"AGENTS.md": "M-a @CLAUDE.md", "CLAUDE.md": "@AGENTS.md\nM-c"}, "a c"),
        ({"AGENTS.md": "M-a", "AGENTS.override.md": "M-o"}, "o"),
        (
            {
                "CLAUDE.md": "M-c",
                "CLAUDE.local.md": "M-l",
                ".claude/CLAUDE.md": "M-d",
                ".claude/rules/a/b.md": "---\nx: M-no\n---\nM-r",
            },
            "c d r l",
        ),
    ],
)
def test_which_files_of_a_folder_are_read(product, open_agent, files, read):
    make(product, files)
    assert prompted(open_agent()) == read


def test_remember_never_writes_to_a_rule_or_a_local_file(product, open_agent):
    make(product, {"CLAUDE.md": "a\n", "CLAUDE.local.md": "b\n", ".claude/rules/c.md": "c\n"})
    assert "Added to CLAUDE.md" in open_agent().command("/remember d")


def test_many_files_past_the_limits_make_few_notes(product, open_agent, monkeypatch):
    make(product, {f".claude/rules/{n:02}.md": "word\n" * 1000 for n in range(40)})
    make(product, {"AGENTS.md": "@a @b @c", "a": "M-a", "b": "M-b", "c": "M-c"})
    monkeypatch.setattr(sources, "MAX_FOLDER_ENTRIES", 30)
    monkeypatch.setattr(instructions, "MAX_IMPORTS", 2)
    agent = open_agent()
    assert prompted(agent) == "a b" and len(agent.session.library.instructions.text) < 34_000
    assert (
        len(agent.notes.splitlines()) == 3
        and "06.md is cut short" in agent.notes
        and "20 more" in agent.notes
    )


def test_a_subfolders_files_come_once_by_any_road_and_leave_the_system_prompt_alone(
    product, open_agent, server
):
    make(product, {f"{name}/AGENTS.md": f"M-{name}" for name in "abcde"})
    make(
        product, {"a/in/CLAUDE.md": "M-in @../../AGENTS.md", "a/in/f": "x", "d/f": "x", "AGENTS.md": "M-top"}
    )
    agent = open_agent()
    read = call("read", path="a/in/f")
    steps = (
        read,
        call("write", path="b/new/f", contents="x"),
        call("bash", command="false", workdir="c"),
        read,
    )
    assert agent.turn(*steps, Say("ok"), text="See @d/f").stop == "completed"
    assert [marks(request.text) for request in server.requests][::4] == ["top d", "top d a in b c"]
    assert len({request.body["messages"][0]["content"] for request in server.requests}) == 1


def test_they_are_not_repeated_after_a_resume_but_are_after_a_compaction(product, open_agent, server):
    make(product, {"a/AGENTS.md": "M-a", "a/f": "x"})
    steps = call("read", path="a/f"), Say("ok")
    agent = open_agent(resume=product.run(*steps).session)
    agent.turn(*steps)
    assert marks(server.requests[-1].text) == "a"
    server.script[:] = [Say("A summary.")]
    agent.command("/compact full")
    agent.turn(*steps)
    assert [marks(request.text) for request in server.requests[-2:]] == ["", "a"]


def test_ignored_and_vendored_folders_give_none(product, open_agent, server):
    folders = ("node_modules/x", "vendor/x", "src/out/x", "src")
    make(product, {f"{folder}/CLAUDE.local.md": f"M-{n}" for n, folder in enumerate(folders)})
    make(product, {".gitignore": "out/\nCLAUDE.local.md", **{f"{folder}/f": "x" for folder in folders}})
    open_agent().turn(*(call("read", path=f"{folder}/f") for folder in folders), Say("ok"))
    assert marks(server.requests[-1].text) == "3"


def test_a_rule_with_paths_waits_for_a_match(product, open_agent, server):
    rules = {"ts": '\n  - "src/**/*.{ts,tsx}"', "dir": "docs/, x", "bad": "['[z-a]']"}
    make(
        product,
        {f".claude/rules/{name}.md": f"---\npaths: {on}\n---\nM-{name}" for name, on in rules.items()},
    )
    make(product, dict.fromkeys(names := ("a.ts", "src/b/c.tsx", "docs/d/e"), "x"))
    open_agent().turn(*(call("read", path=name) for name in names), Say("ok"))
    assert [marks(request.text) for request in server.requests] == ["", "", "ts", "ts dir"]
