"""The plan's card, on the screen and line by line."""

from tests.support.dialects import Say, call
from tests.support.pty import LineTerminal
from tests.support.screen import draft_is, open_screen, say

PLAN = "# Steps\n\n" + "\n".join(f"- Do **step{number}**" for number in range(40))
KEYS = "Y Approve and work"


def editor(product):
    return str(product.extend("bin", {"edit": '#!/bin/sh\necho "- Mine" >> "$1"\n'}) / "edit")


def test_on_the_screen_it_is_read_edited_saved_approved_and_found_again(product, server):
    product.configure(approvalDelayMilliseconds=50)
    server.script += [call("propose_plan", plan=PLAN), Say("Working.")]
    with open_screen(product, "--plan", env={"EDITOR": editor(product)}) as terminal:
        say(terminal, "go", KEYS)
        assert "Do step0" in terminal.text and "step39" not in terminal.text
        terminal.type(*["pagedown"] * 4)
        terminal.wait_for("Do step39")
        terminal.type("e")
        terminal.wait_until(lambda: "your edits" in terminal.text and KEYS in terminal.text)
        terminal.type("s", "enter")
        terminal.wait_until(lambda: "Saved as plan.md" in terminal.text and KEYS in terminal.text)
        terminal.type("y")
        terminal.wait_for("Working.")
        assert terminal.rows[-1].startswith("Work")
    assert (product.workspace / "plan.md").read_text() == f"{PLAN}\n- Mine\n"
    (log,) = (product.home / "sessions").glob("*.jsonl")
    with open_screen(product, "--resume", log.stem) as terminal:
        terminal.resize(80, 60)
        terminal.wait_for("Plan · edited, approved")
        assert all(each in terminal.text for each in ("Do step0", "Do step39", "Mine"))


def test_it_takes_no_keys_of_a_draft(product, server):
    server.script += [call("propose_plan", plan="Short.")]
    with open_screen(product, "--plan") as terminal:
        terminal.type("go", "enter", "and ")
        terminal.wait_for(KEYS)
        terminal.type("enter", "yes sen")
        draft_is(terminal, "and yes sen")
        terminal.wait_for(KEYS)
        terminal.type("escape")
        terminal.wait_for("Plan · not approved")
        assert terminal.rows[-1].startswith("Plan") and len(server.requests) == 1


def test_line_by_line(product, server):
    product.env["EDITOR"] = editor(product)
    server.script += [call("propose_plan", plan=PLAN)] * 2 + [Say("Working.")]
    with LineTerminal(product, "--plain", "--plan") as terminal:
        terminal.expect("Plan> ", "go\n")
        terminal.expect("step39")
        for answer in ("yes but", "n fewer steps", "e", "s my plan.md", "y"):
            terminal.expect("this plan? ", f"{answer}\n")
        terminal.expect("Work> ")
    assert server.requests[1].results[0].endswith("fewer steps")
    assert (product.workspace / "my plan.md").read_text().endswith("- Mine\n")
    (log,) = (product.home / "sessions").glob("*.jsonl")
    assert "[Plan] (edited, approved)" in product.command("--plain", "--resume", log.stem).out
