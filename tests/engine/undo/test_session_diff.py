"""`/diff`: the net change of a session."""

import pytest

from crystalcode.engine.config.settings import Settings
from crystalcode.engine.undo import patches, store, traces
from tests.support.dialects import Say, call
from tests.support.product import KEY
from tests.support.screen import open_screen, say
from tests.support.undoing import FULL, by_hand, shell

LINES = "".join(f"line {number}\n" for number in range(1, 31))


def signed(said):
    return [row for row in said.split("\n") if row[:1] in ("+", "-") and row[:4] not in ("+++ ", "--- ")]


def test_it_is_one_change_across_tools_commands_turns_and_a_resume(product, open_agent):
    product.write("a", LINES)
    agent = open_agent()
    assert agent.command("/diff") == "This session has no change to show."
    agent.turn(call("read", path="a"), call("write", path="a", contents=LINES + "first\n"), Say("Done."))
    shell(agent, "sed -i.old s/first/second/ a; rm a.old; echo x > passing")
    agent.session.close()
    agent = open_agent(resume=agent.session.thread.log.id)
    shell(agent, "rm passing; echo third >> a")
    said = agent.command("/diff")
    assert signed(said) == ["+second", "+third"] and "1 file changed: +2 -0" in said and "passing" not in said


def test_it_follows_undo_and_redo(product, agent):
    shell(agent, "echo one > a")
    shell(agent, "echo two >> a; mkdir d; echo b > d/b")
    agent.command("/undo")
    assert signed(agent.command("/diff")) == ["+one"]
    agent.command("/redo")
    assert signed(agent.command("/diff")) == ["+one", "+two", "+b"] and "2 files" in agent.command("/diff")
    agent.command("/rewind 2")
    product.write("a", "mine\n")
    assert "no change" in agent.command("/diff")


def test_the_user_s_lines_before_between_and_after_are_left_out(product, agent):
    def edit(old, new):
        product.write("a", (product.workspace / "a").read_text().replace(f"line {old}\n", f"{new}\n"))

    product.write("a", LINES)
    edit(1, "mine before")
    shell(agent, "sed -i.old 's/line 8$/agent one/' a; rm a.old")
    edit(15, "mine between")
    product.write("own", "mine\n")
    shell(agent, "sed -i.old 's/line 22$/agent two/' a; rm a.old")
    edit(29, "mine after")
    (product.workspace / "a").chmod(0o600)
    said = agent.command("/diff")
    assert signed(said) == ["-line 8", "+agent one", "-line 22", "+agent two"]
    assert "someone else" not in said and "Mode" not in said


def test_lines_that_both_changed_are_marked_also_where_an_undo_left_them(product, agent):
    product.write("a", "old\n")
    shell(agent, "printf 'new\\nmore\\n' > a")
    product.write("a", "mine\nmore\n")
    said = agent.command("/diff")
    assert signed(said) == ["-old", "+mine", "+more"] and "With someone else's changes" in said
    assert "left alone" in agent.command("/undo") and agent.command("/diff") == said


def test_every_kind_of_change_has_its_row(product, agent):
    by_hand(product, "echo g > gone; echo m > mode; chmod 644 mode; echo r > from; printf 'a\\0' > bin")
    shell(agent, "rm gone; chmod 755 mode; mv from to; printf 'b\\0' > bin; touch empty; mkdir d; ln -s to l")
    rows = agent.command("/diff").split("\n")
    assert rows[2:9] == [
        "bin  binary or large",
        "d/  new",
        "empty  new",
        "from  renamed to to",
        "gone -1 deleted",
        "l +1 new",
        "mode  mode 644 to 755",
    ]


@pytest.mark.parametrize("command", ["/diff", "/changes"])
def test_secrets_are_masked_and_names_are_no_escapes(product, agent, command):
    product.write("source", f"key = {KEY}\n")
    shell(agent, "cat source source > \"$(printf 'c\\033[2J')\"")
    said = agent.command(command)
    assert KEY not in said and "+key = [masked:" in said and "\x1b" not in said


def test_what_has_no_copy_is_named(product, agent, monkeypatch):
    product.write("node_modules/deep/er/x.js", "old")
    shell(agent, "echo new > node_modules/deep/er/x.js; mkdir __pycache__; touch __pycache__/a.pyc")
    said = agent.command("/diff")
    assert "no copy to compare: node_modules/." in said and "pycache" not in said
    monkeypatch.setattr(traces, "_GLANCE_SECONDS", -1)
    assert "Too large to search for changes: node_modules/." in agent.command("/diff")


def test_turns_that_are_no_longer_on_record_are_owned_up_to(agent, monkeypatch):
    monkeypatch.setattr(store, "MAX_TURNS", 2)
    for name in "abc":
        shell(agent, f"echo {name} > {name}")
    assert "before turn 2 are no longer on record" in agent.command("/diff")


def test_a_huge_change_is_cut_and_a_path_shows_the_rest(agent):
    shell(agent, f"mkdir bulk; cd bulk; seq {patches.MAX_FILES + 50} | xargs touch")
    agent.turn(call("write", path="z", contents="row\n" * 1000), Say("Done."))
    said = agent.command("/diff")
    assert "z +1,000 new" in said and "51 more paths may differ" in said and "Long diffs are cut" in said
    assert len(signed(said)) < 1000 == len(signed(agent.command("/diff z")))
    assert "no change to show in nowhere" in agent.command("/diff nowhere")


def test_without_undo_it_says_why_not(open_agent):
    assert "needs the setting undo" in open_agent(overrides={Settings.undo: False}).refuses("/diff")


def test_it_opens_in_mid_turn_and_spoils_no_undo(product, server):
    gate = product.user / "gate"
    waits = f"echo b > b; until [ -e {gate} ]; do sleep 0.02; done"
    server.script += [
        call("write", path="a", contents="written\n"),
        call("bash", command=waits),
        Say("Done."),
    ]
    with open_screen(product, *FULL, size=(80, 40)) as terminal:
        terminal.type("go", "enter")
        terminal.wait_until((product.workspace / "b").exists)
        say(terminal, "/diff", "A command is still running")
        assert "written" in terminal.text and "1 file changed" in terminal.text
        terminal.type("q")
        gate.touch()
        terminal.wait_for("Done.")
        say(terminal, "/undo", "Leave it")
        terminal.type("enter")
        terminal.wait_for("Undid turn 1")
    assert not list(product.workspace.iterdir())


def test_caches_show_only_when_they_are_named(agent):
    shell(agent, "mkdir -p .pytest_cache/v; echo noise > .pytest_cache/v/ids; echo work > a")
    assert signed(agent.command("/diff")) == ["+work"] and signed(agent.command("/diff .pytest_cache")) == [
        "+noise"
    ]
