import json
import random
import shutil

import pytest

from crystalcode.engine.config import rules, tool_names
from crystalcode.engine.shell import loose_line, ruled_lines
from crystalcode.engine.shell.sandbox import probe
from tests.support.dialects import Say, call
from tests.support.repositories import make_repository
from tests.support.server import Raw

SECRET = "KIWI-9"


def settings(product, name=".claude/settings.json", **lists):
    return product.write(name, json.dumps({"permissions": lists}))


@pytest.fixture
def guarded(product, open_agent):
    files = {
        "vault/a.txt": SECRET,
        "notes.txt": f"{SECRET}\n",
        "src/b.txt": "KIWI-open\n",
        "tests/t.txt": "t",
    }
    make_repository(product, **files)
    (product.workspace / "link").symlink_to("notes.txt")
    denied = [
        "Read(./notes.txt)",
        "Read(vault/**)",
        "Edit(/tests/**)",
        "Bash(git push:*)",
        "Bash(touch gone *)",
    ]
    settings(product, deny=denied, ask=["Bash(touch asked)"], allow=["Bash", "Read(**)"])
    return open_agent("full")


def test_no_file_tool_shows_a_denied_file_even_in_full(product, guarded):
    for path in ("notes.txt", "link", "src/../NOTES.txt", str(product.workspace / "vault/a.txt"), "vault"):
        for tool, more in (
            ("read", {}),
            ("query", {}),
            ("grep", {"pattern": "K"}),
            ("write", {"contents": "x"}),
        ):
            assert "Refused by the rule Read(" in guarded.fails(tool, path=path, **more)
    assert "Refused" in guarded.fails("edit", path="notes.txt", old_string="KIWI-8", new_string="x")
    for found in (guarded.succeeds("grep", pattern="KIWI"), guarded.succeeds("search", query="KIWI")):
        assert "KIWI-open" in found and SECRET not in found and "permission rule: notes.txt" in found
    assert "a.txt" not in guarded.succeeds("glob", pattern="**/*.txt")
    guarded.turn(Say("Seen."), text="look at @notes.txt and @vault")
    assert SECRET not in product.server.requests[-1].text


def test_an_edit_rule_covers_every_tool_that_writes_and_leaves_reading_alone(guarded):
    patch = (
        "*** Begin Patch\n*** Update File: src/b.txt\n*** Move to: tests/c\n@@\n-KIWI-open\n+x\n*** End Patch"
    )
    assert "Edit(/tests/**)" in guarded.fails("apply_patch", patchText=patch)
    assert "Edit(/tests/**)" in guarded.fails("write", path="tests/new/x", contents="x")
    guarded.succeeds("read", path="tests/t.txt")
    guarded.succeeds(
        "bash", command="sh -n tests/t.txt; cp tests/t.txt copy; echo notes.txt >>.gitignore; ls vault"
    )


REFUSED = [
    "cat notes.txt",
    "cat ./no'tes'.t\\xt",
    "cat link",
    "cat *.txt",
    "cat {notes,x}.txt",
    "cd src && cat ../notes.txt",
    "cd vault; cat *",
    'cat "$PWD/notes.txt"',
    "x=notes.txt; cat $x",
    "while read l; do echo $l; done <notes.txt",
    'echo "$(cat notes.txt)"',
    "echo `cat notes.txt`",
    "sh -c 'cat notes.txt'",
    "sh <<'END'\ncat notes.txt\nEND",
    "cp notes.txt copy",
    "tar cf - vault",
    "dd if=notes.txt",
    "git show HEAD:notes.txt",
    "git show -m HEAD:notes.txt",
    "git blame -C notes.txt",
    "python3 -c \"print(open('notes.txt').read())\"",
    "python3 - <<END\nopen('tests/t.txt', 'w')\nEND",
    "sh -c 'grep -r KIWI .'",
    'echo "$(git diff)"',
    "echo $(cat notes.txt)",
    "cd vault && grep -r KIWI",
    "git stash show -p",
    "git status -v",
    "git log -L1,1:notes.txt",
    "echo x >notes.txt",
    "git \\\npush",
    "echo x >tests/t.txt",
    "sed -i s/t/u/ tests/t.txt",
    "cp src/b.txt tests",
    "rm -r tests",
    "git push",
    "true && git  push origin main",
    "A=1 timeout 5 /usr/bin/git -C . push",
    "if true; then (git push); fi",
    "echo git push | sh",
    "true | xargs touch gone",
    "find . -exec touch gone ';'",
    "eval touch gone",
]


def test_a_shell_line_that_names_a_denied_path_or_command_is_refused(guarded):
    passed = [line for line in REFUSED if "Refused by" not in guarded.call("bash", command=line).text]
    assert passed == [] and "Refused by" in guarded.fails("bash_start", command="cat notes.txt")
    assert "Refused by" in guarded.fails("bash", command="cat a.txt", workdir="vault")


def test_a_line_that_only_speaks_of_them_runs(guarded):
    for line in (
        "echo git push",
        "touch goner",
        "expr vault",
        "mkdir -p vault; git add notes.txt; git log --oneline notes.txt",
        "git checkout -b tests",
        "git log -p --follow src/b.txt",
        "git diff HEAD:src/b.txt HEAD:src/b.txt",
        "timeout 5 test diff = diff && env expr rg",
        "grep -c notes.txt src/b.txt; true",
        "cat >x <<'E'\ngit push\nE",
    ):
        guarded.succeeds("bash", command=line)


@pytest.mark.parametrize("mode", ["full", "default"])
def test_recursive_searches_and_diffs_pass_over_denied_files(product, guarded, open_agent, mode):
    guarded = open_agent(mode)
    guarded.decisions = ["once"] * 30
    for name in ("notes.txt", "vault/a.txt", "src/b.txt"):
        (path := product.workspace / name).write_text(path.read_text() + "more\n")
    lines = [
        "grep -rn KIWI .",
        "grep -r KIWI",
        "grep -R KIWI",
        "git grep KIWI",
        "git diff",
        "git show",
        "git log -p",
        "cd src; git diff",
        'git -c color.ui=never diff 2>errors; echo "$?"',
        "GIT_PAGER=cat timeout 5 git diff $(git rev-parse HEAD)",
        "cat <<E\nx\nE\ngit log \\\n -U3",
        "for i in 1; do grep -r KIWI *; done",
        "git ls-files | xargs grep KIWI",
        "find . -type f -name '*.txt' -exec grep KIWI {} +",
    ]
    for line in lines + ["rg KIWI"] * bool(shutil.which("rg")):
        shown = guarded.succeeds("bash", command=line)
        assert "KIWI-open" in shown and SECRET not in shown, line
    guarded.submitted("/review")
    saved = [path.read_text() for path in product.home.rglob("*.txt")]
    assert any("KIWI-open" in text for text in saved) and not any(SECRET in text for text in saved)


def test_a_denied_path_may_be_written_as_on_windows_or_like_a_command(product, open_agent):
    settings(product, deny=["Read(.\\a\\**)", "Read(b:*)"])
    agent = open_agent("full")
    assert all("Refused by" in agent.fails("read", path=path) for path in ("a/x", "b", "b.old"))


def test_an_ask_rule_asks_in_full_each_time_and_beats_a_grant(guarded):
    guarded.decisions = ["always", "deny"]
    guarded.succeeds("bash", command="touch asked")
    guarded.fails("bash", command="touch asked")
    assert "the rule Bash(touch asked)" in guarded.proposals[1].assessment.reason


def test_a_search_of_a_folder_that_asks_shows_it_once_approved(product, open_agent):
    product.write("vault/a", SECRET)
    settings(product, ask=["Read(vault/)"])
    agent = open_agent("full")
    assert SECRET not in agent.succeeds("grep", pattern="KIWI")
    agent.decisions = ["once"]
    assert SECRET in agent.succeeds("grep", pattern="KIWI", path="vault")


@pytest.mark.parametrize(
    "place",
    [".claude/settings.local.json", ".crystal/config.json", "~/.claude/settings.json", "config", "--deny"],
)
def test_a_rule_holds_from_each_place_in_a_restricted_run_of_a_subfolder(product, place):
    make_repository(product, **{"sub/x.txt": SECRET})
    product.save("trusted.json", {"directories": []})
    flags, listed = (
        ["--workspace-trust", "restricted", "--approval", "full", "-w", "sub"],
        {"deny": ["read(*.txt)"]},
    )
    if place == "config":
        product.configure(permissions=listed)
    elif place == "--deny":
        flags += [place, "WebFetch,Read(*.txt)"]
    else:
        text = f"\ufeff// Ours.\r\n{json.dumps({'Permissions': listed})}"
        product.write(place.replace("~", str(product.user)), text)
    outcome = product.run(call("read", path="x.txt"), Say("No."), flags=flags)
    assert outcome.code == 0 and "Refused by" in product.server.requests[-1].results[0]


def test_the_main_checkout_s_local_rules_hold_in_a_work_tree_for_both(product):
    checkout = make_repository(product, **{"x.txt": SECRET})
    settings(product, ".claude/settings.local.json", deny=["Read(/x.txt)"])
    script = [call("read", path="x.txt"), call("read", path=f"{checkout}/x.txt"), Say("No.")]
    product.run(*script, flags=["--worktree", "w", "--approval", "full"])
    assert [text[:10] for text in product.server.requests[-1].results] == ["Refused by"] * 2


def test_a_bare_name_hides_its_tools_and_others_name_agents_and_hosts(product, server, open_agent):
    product.configure(agents={"enabled": True})
    port = server.server_port
    server.pages["/a"] = Raw([], 302, {"Location": f"http://localhost:{port}/b"})
    settings(product, deny=["Edit", "Agent(Explore)", "WebFetch(domain:localhost)", "mcp__s"])
    agent = open_agent("full")
    assert not {"edit", "write", "apply_patch"} & set(agent.session.tools())
    assert agent.session.rules.hides("mcp__s__t") and not agent.session.rules.hides("mcp__st__t")
    assert "denied by the rule Edit" in agent.fails("write", path="a", contents="")
    assert "Refused by" in agent.fails("task", agent="explore", label="l", prompt="p")
    assert (
        "Refused by" in agent.fails("webfetch", url=f"{server.origin}/a") and len(server.other_requests) == 1
    )


@pytest.mark.parametrize(
    "text",
    [
        '{"permissions": {"deny": ["Read(x)"',
        '{"permissions": {"deny": "Read(x)"}}',
        '{"permissions": {"deny": ["Read(x"]}}',
        '{"permissions": {"deny": [{"Read": "x"}]}}',
        '{"permissions": {"deny": ["Read(x)"], "deny": []}}',
        '{"permissions": ["Read(x)"]}',
        '{"permissions": {"deny": [".env"]}}',
    ],
)
def test_a_broken_file_fails_closed_until_it_is_mended(product, open_agent, text):
    product.write("x", SECRET)
    product.write(".claude/settings.json", text)
    agent = open_agent("full")
    assert "settings.json" in agent.notes and "ask first" in agent.notes
    agent.turn(call("read", path="x"), call("bash", command="cat x"), Say("No."))
    assert len(agent.proposals) == 2 and SECRET not in product.server.requests[-1].text
    product.write(".claude/settings.json", "")
    agent.turn(call("read", path="x"), Say("Seen."))
    assert SECRET in product.server.requests[-1].text


def test_the_agent_cannot_edit_its_way_out_of_a_rule(product, open_agent):
    product.write("x", SECRET)
    settings(product, deny=["Read(x)"])
    open_agent("edit").fails("write", path=".claude/settings.local.json", contents="{}")
    agent = open_agent("full")
    agent.turn(call("bash", command="rm -r .claude"), Say("Gone."))
    agent.turn(call("read", path="x"), Say("No."))
    assert not (product.workspace / ".claude").exists() and SECRET not in product.server.requests[-1].text


@pytest.mark.skipif(not probe.support().abi, reason="no Landlock")
def test_a_confined_command_s_change_to_the_rules_is_taken_back(product):
    before = (path := settings(product, deny=["Read(x)"])).read_text()
    script = [call("bash", command="echo {} >.claude/settings.json; echo a >.claude/a.md"), Say("Done.")]
    product.run(*script, flags=["--approval", "edit", "--sandbox", "workspace"])
    assert path.read_text() == before and path.with_name("a.md").exists()


ALLOWED = {
    "touch a": True,
    "touch a b 2>&1 | head -1": True,
    "timeout 5 touch a && mkdir -p d": True,
    "time touch a": True,
    "mkdir -p e": False,
    "touchy": False,
    "touch a; rm a": False,
    "touch $(rm a)": False,
    "touch a >b": False,
    "touch a >out/b": True,
    "PATH=. touch a": False,
    "touch a & rm a": False,
    "touch a; cat .env": False,
}


def test_an_allow_rule_must_cover_every_part_of_a_line(product, open_agent):
    product.write(".env", "A=1")
    product.write("out/x", "")
    product.configure(permissions={"allow": ["Bash(touch *)", "Bash(mkdir -p d)", "Edit(out/**)"]})
    agent = open_agent("default")
    assert {line: agent.call("bash", command=line).ok for line in ALLOWED} == ALLOWED


def test_an_allow_rule_opens_no_secret_no_power_and_nothing_through_a_link(product, open_agent):
    product.write(".env", "A=1")
    product.write(".env.local", "A=1")
    product.write(f"{product.user}/docs/a", "text")
    (product.workspace / "out").symlink_to(product.user)
    product.configure(
        permissions={"allow": ["Edit", "Read(**)", "Read(.env.local)", "Read(~/docs/**)", "Edit(out/**)"]}
    )
    agent = open_agent("default")
    agent.succeeds("write", path="a", contents="")
    agent.succeeds("read", path=".env.local")
    agent.succeeds("read", path="~/docs/a")
    agent.fails("read", path=".env")
    for path in (".git/hooks/x", "../x", "out/x"):
        agent.fails("write", path=path, contents="")


def test_the_flags_allow_and_deny_and_refuse_what_is_no_rule(product):
    script = [call("bash", command="touch a"), call("bash", command="touch b"), Say("Done.")]
    outcome = product.run(*script, flags=["--allow", "Bash(touch *)", "--deny", "Bash(touch b)"])
    assert outcome.code == 0 and [path.name for path in product.workspace.iterdir()] == ["a"]
    for bad in ("Bash(npm test", ",", "*", "mcp__s__t(x)"):
        assert "--allow must be" in product.run(flags=["--allow", bad]).err


def test_an_allow_rule_ends_when_it_leaves_its_file(product, open_agent):
    settings(product, allow=["Bash(touch *)"])
    agent = open_agent("default")
    agent.session.rules.agree_to([str(product.workspace / ".claude/settings.json")])
    agent.turn(call("bash", command="touch a"), Say("Done."))
    settings(product, allow=[])
    agent.turn(call("bash", command="touch b"), Say("Done."))
    assert [(product.workspace / name).exists() for name in "ab"] == [True, False]


def test_a_project_s_own_config_cannot_allow(product, open_agent):
    settings(product, ".crystal/config.json", allow=["Bash"])
    (agent := open_agent("default")).fails("bash", command="touch a")
    assert "may only deny or ask" in agent.notes


@pytest.mark.parametrize(
    ("pattern", "text", "fits"),
    [
        ("npm test *", "npm test", True),
        ("npm test *", "npm tester", False),
        ("npm run test:*", "npm run test:unit -w", True),
        ("npm*", "npmx", True),
        ("git * main", "git push origin main", True),
        ('git commit -m "*"', "git commit -m a b", True),
        ("a*a", "a", False),
    ],
)
def test_a_pattern_of_a_command(pattern, text, fits):
    assert ruled_lines.fits(pattern, text) == fits


def test_any_line_can_be_looked_through_and_any_rule_is_read_or_refused(tmp_path):
    chance, pieces = (
        random.Random(0),
        [*"'\"`$(){}<>|&;\\\n#*=~ \0", "sh -c ", "git ", "<<E", "Read(", "a", "/"],
    )
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=chance.randrange(14)))
        assert all(os_path for os_path, _ in ruled_lines.named_paths(text, str(tmp_path)))
        assert any("marker" in each.words for each in loose_line.commands(f"marker; {text}"))
        assert "".join(rules.listed(text)).replace(" ", "").replace("\n", "") == text.replace(
            " ", ""
        ).replace("\n", "")


def test_a_rule_reaches_a_server_or_a_tool_whose_name_we_had_to_change():
    for server, tool in (("s" * 40, "t"), ("my.server", "t" * 70)):
        ours = tool_names.full_name(tool_names.name_here(server), tool)
        for text in (f"mcp__{server}", f"mcp__{server}__*", f"mcp__{server}__{tool}", ours, "mcp__*"):
            assert rules.parse(text, "deny", "").is_about(ours)


def test_patterns_with_several_stars_hold_from_a_subfolder_too(product, open_agent):
    make_repository(product, **{"sub/my-key-1.txt": SECRET, "sub/b.txt": "KIWI-open"})
    settings(product, deny=["Read(*key*.t*)", "Read(**/x/*a*b)"])
    product.workspace /= "sub"
    found = open_agent("full").succeeds("grep", pattern="KIWI")
    assert "KIWI-open" in found and SECRET not in found
