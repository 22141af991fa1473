"""The commands that show a turn's changes, take them back and make them again."""

import os
from pathlib import Path

from tests.support.dialects import Say, call
from tests.support.screen import draft_is, idle, open_screen, say
from tests.support.undoing import FULL, shell


def test_a_new_change_ends_redo_and_changes_shows_each_turn(product, agent):
    shell(agent, "echo one > a", text="first")
    shell(agent, "echo two > a; chmod +x a", text="second")
    shell(agent, "true", text="idle")
    agent.command("/undo")
    shell(agent, "printf '\\0' > b", text="fourth")
    assert "nothing to redo" in agent.refuses("/redo")
    listed = agent.command("/changes")
    assert all(
        part in listed for part in ("undone second", "-one\n+two", "Mode 644 to 755", "Binary", "first")
    )
    assert "idle" not in listed and "+two" not in agent.command("/changes 1")
    assert "changed nothing" in agent.refuses("/changes 3")


def test_rewind_goes_back_past_a_compaction_and_survives_a_resume(product, open_agent, server):
    agent = open_agent()
    shell(agent, "echo 1 > a", text="first")
    shell(agent, "echo 2 > a", text="second")
    server.script.append(Say("A summary."))
    agent.command("/compact full")
    agent.turn(Say("Only words."), text="third")
    agent.command("/rewind 2")
    agent.session.close()
    agent = open_agent(resume=agent.session.thread.log.id)
    agent.turn(Say("Again."), text="other")
    sent = server.requests[-1].text
    assert "first" in sent and not any(gone in sent for gone in ("echo 2", "A summary.", "Only words."))
    assert (product.workspace / "a").read_text() == "1\n"
    assert "from 1 to 2" in agent.refuses("/rewind 3") and "before turn 1." in agent.command("/rewind 2")
    assert (
        os.listdir(product.workspace) == []
        and "Only words." in Path(agent.session.thread.log.path).read_text()
    )


def test_the_command_needs_no_screen(product, server):
    product.write("a", "old")
    session_id = product.run(call("bash", command="rm a; touch b"), Say("Done."), flags=FULL).session
    product.run(call("bash", command="echo x > c"), Say("Done."), flags=[*FULL, "-r", session_id])
    product.write("c", "mine")
    assert product.command("undo", session_id).code == 3
    outcome = product.command("undo", session_id)
    assert outcome.code == 0 and "restored a\n  removed b" in outcome.out
    assert "nothing to undo" in product.command("undo", session_id).err
    assert [product.command("undo", *bad).code for bad in ([], ["x"], ["0" * 32])] == [1, 1, 1]
    product.run(Say("Seen."), flags=["-r", session_id])
    assert "restored a" in server.requests[-1].text


def test_the_screen_shows_what_will_be_restored_first(product, server):
    product.write("a", "old\n")
    server.script += [call("bash", command="echo new > a"), Say("Done.")]
    with open_screen(product, *FULL, size=(80, 40)) as terminal:
        say(terminal, "change it", "Done.")
        idle(terminal)
        say(terminal, "/changes", "1 + new")
        terminal.type("q")
        say(terminal, "/undo", "Leave it")
        assert "restore a" in terminal.text
        terminal.type("escape")
        terminal.wait_for("Nothing was changed.")
        assert (product.workspace / "a").read_text() == "new\n"
        say(terminal, "/rewind", "Rewind?")
        terminal.type("enter")
        draft_is(terminal, "change it")
    assert (product.workspace / "a").read_text() == "old\n"


def test_rewinding_a_fork_says_that_its_files_stay(product, agent, server):
    shell(agent, "touch a")
    agent.command("/fork")
    assert "Files stay as they are" in agent.command("/rewind")
    agent.turn(Say("Seen."))
    assert "Files stay as they are" in server.requests[-1].text and os.listdir(product.workspace) == ["a"]
