import subprocess

import pytest

from crystalcode.engine.commands import from_files
from crystalcode.engine.commands.table import COMMANDS
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.library import survey
from crystalcode.engine.library.expansion import Expansion
from crystalcode.engine.library.skills import Skill
from tests.support.dialects import Say

OK = Say("ok")


def pieces(tmp_path, text, typed, dialect="claude"):
    (path := tmp_path / "c.md").write_text(text)
    return Expansion(Skill(str(path), "c", False, dialect), typed, {"CLAUDE_SKILL_DIR": "/my dir"}).pieces()


def sent(server):
    return server.requests[-1].body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("text", "typed", "made", "dialect"),
    [
        (r"$0|$1|$ARGUMENTS[1]|$2|\$1|$HOME", """don't "b c\"""", "don't|b c|b c|$2|$1|$HOME", "claude"),
        ("<$ARGUMENTS> ${CLAUDE_SKILL_DIR}", "$0 !`id` \\1", "<$0 !`id` \\1> /my dir", "claude"),
        ("---\narguments: [from, to]\n---\n$from-x|$to|$fromage", "a", "a-x||$fromage", "claude"),
        ("---\narguments:\n  - name: a\n    required: true\n  - name: b\n---\n$b", "x y", "y", "claude"),
        ("Costs $5.", "a b", "Costs $5.\n\nARGUMENTS: a b", "claude"),
        ("Plain.", "", "Plain.", "claude"),
        ("$1 $2", "a b", "a b", "opencode"),
        ("$FILE !`id`", 'FILE="a b"', "a b !`id`", "codex"),
    ],
)
def test_arguments(tmp_path, text, typed, made, dialect):
    assert "".join(pieces(tmp_path, text, typed, dialect)) == made


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_an_argument_in_an_inline_command_is_one_word(tmp_path, quote):
    typed = """a; echo b 'c' "d" $(echo e) `echo f` * \\\ng"""
    line = pieces(tmp_path, f"!`printf '<%s>' {quote}$ARGUMENTS{quote} ${{CLAUDE_SKILL_DIR}}`", typed)[
        1
    ].command
    assert subprocess.run(["sh", "-c", line], capture_output=True, text=True).stdout == f"<{typed}></my dir>"


@pytest.mark.parametrize("line", ['echo "$(echo $0)"', 'sh -c "echo $0"'])
def test_only_a_plain_argument_goes_into_an_intricate_command(tmp_path, line):
    assert "echo v1.2" in pieces(tmp_path, f"!`{line}`", "v1.2")[1].command
    with pytest.raises(ValueError, match="could take the argument for code"):
        pieces(tmp_path, f"!`{line}`", "a;b")


def test_names_hints_and_who_wins(product, open_agent):
    for name in ("review", "git/sync", "both", "Dup", "skill"):
        product.write(
            f".claude/commands/{name}.md", "---\nargument-hint: [a] [b]\n---\n# The project's\n\nMore."
        )
    product.write(".claude/commands/README.md", "About.")
    product.write(".opencode/command/open.md", "Open.")
    product.save("commands/both.md", "Mine.")
    product.write(".claude/skills/skill/SKILL.md", "A skill.")
    product.write(".claude/skills/hidden/SKILL.md", "---\nuser-invocable: no\n---\nHidden.")
    found = {
        c.names: (c.arguments, c.summary) for c in from_files.commands(open_agent().session.library, COMMANDS)
    }
    assert found == {
        **dict.fromkeys([("project:review",), ("git:sync", "sync"), ("dup",)], ("[a] [b]", "The project's")),
        ("both",): ("", "Mine."),
        ("open",): ("", "Open."),
        ("skill",): ("", "A skill."),
    }


def test_a_manual_skill_is_the_users_alone(product, open_agent, server):
    product.write(
        ".claude/skills/free/SKILL.md", "---\nwhen_to_use: Often.\n---\nIn ${CLAUDE_SKILL_DIR}. !`id`"
    )
    product.write(".claude/skills/ship/SKILL.md", "---\ndisable-model-invocation: true\n---\nShip $0.")
    product.write(".agents/skills/codex/SKILL.md", "Codex's.")
    product.write(".agents/skills/codex/agents/openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    agent = open_agent()
    assert (
        "Often." in (system := agent.session.request().system)
        and "Ship" not in system
        and "Codex" not in system
    )
    assert agent.fails("skill", name="ship").endswith("one of: free.")
    assert f"In {product.workspace}/.claude/skills/free." in (text := agent.succeeds("skill", name="free"))
    assert "have not run" in text
    agent.invoke("/ship v2", OK)
    assert sent(server).endswith("Ship v2.")


def test_a_run_starts_a_command_with_its_files_and_the_piped_input(product, server):
    product.write(".claude/commands/fix.md", "Fix <$ARGUMENTS> by @notes.txt")
    product.write("notes.txt", "the notes")
    server.script[:] = [OK]
    assert product.command("run", "/fix 12", "-", stdin=b"the log").code == 0
    assert all(part in server.requests[0].text for part in ("Fix <12>", "the notes", "the log"))
    product.save("trusted.json", {})
    for outcome in (
        product.run(task="/nothing", flags=["--workspace-trust", "off"]),
        product.run(task="/fix", flags=["--workspace-trust", "restricted"]),
    ):
        assert outcome.code == 1 and "no file has that name" in outcome.err


def test_inline_output_is_put_in_place_and_attaches_nothing(product, open_agent, server):
    product.save("commands/c.md", "Got: !`echo @a.txt $0`.")
    product.write("a.txt", "unasked")
    open_agent().invoke("/c x", OK)
    assert sent(server).endswith("Got: @a.txt x.") and "unasked" not in server.requests[0].text


@pytest.mark.parametrize(("approval", "line"), [("full", "exit 3"), ("default", "touch made")])
def test_a_failure_or_a_denial_cancels_the_whole(product, open_agent, server, approval, line):
    product.save("commands/c.md", f"!`{line}` !`touch made`")
    agent = open_agent(approval)
    assert agent.invoke("/c").stop == "failed" and "nothing was sent" in agent.notes
    assert not (server.requests or agent.session.thread.items or (product.workspace / "made").exists())


def test_allowed_tools_hold_for_one_turn(product, open_agent):
    product.save("commands/c.md", "---\nallowed-tools: Bash(touch *)\n---\n!`touch made`")
    agent = open_agent("default")
    assert agent.invoke("/c", OK).stop == "completed" and (product.workspace / "made").exists()
    assert not agent.proposals and "declined" in agent.fails("bash", command="touch more")


def test_a_projects_code_runs_only_once_agreed(product, server):
    product.write(".claude/commands/c.md", "---\nallowed-tools: Bash(touch *)\n---\n!`touch made`")
    outcome = product.run(OK, task="/c")
    assert "not agreed" in outcome.out and "[not run: touch made]" in sent(server)
    assert not (product.workspace / "made").exists()
    assert product.run(OK, task="/c", flags=["--claude-config", "on"]).code == 0
    assert (product.workspace / "made").exists()


def test_broken_files_make_one_note_and_the_survey_says_why(product, open_agent):
    for number in range(9):
        product.write(f".claude/commands/bad{number}.md", "---\nnever closed")
    product.write(".claude/commands/review.md", "---\nmodel: opus\n---\nGood.")
    product.write(
        ".claude/agents/a.md", "---\nname: a\ndescription: d\ntools: Read, Teleport\nhooks: {}\n---\n"
    )
    product.write("AGENTS.md", "One.")
    product.write("CLAUDE.md", "Two.")
    agent = open_agent()
    session = agent.session
    assert (
        [*session.library.commands] == ["review"]
        and agent.notes.count("bad") == 3
        and "6 more" in agent.notes
    )
    found = survey.findings(session.fence, Settings(session.settings.home), session.known_tools, {"review"})
    said = "\n".join(text for _, text in found)
    wanted = "bad8.md: no line|field model|field hooks|tool Teleport|/project:review|CLAUDE.md is not read"
    assert [part for part in wanted.split("|") if part not in said] == []
