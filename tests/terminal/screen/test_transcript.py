"""The transcript is quiet, and all that it folds can be opened. Cards show the change, and end the asking."""

import json
import re

import pytest

from crystalcode.terminal import outcomes
from tests.engine.shell.sandbox.marks import needs_sandbox
from tests.support.dialects import Say, call
from tests.support.screen import KEYS_SHOWN, open_screen, say

FULL = ("--approval", "full")
CART = "".join(f"line_{n} = total({n})\n" for n in range(30))
FAILING = (
    "seq -f 'noise %g' 15; echo 'FAILED test_a - 180 != 18'; seq -f 'more %g' 15; echo '1 failed'; exit 1"
)


def the_task(product):
    product.write("shop/cart.py", CART)
    product.write("tests/test_cart.py", "the hidden needle\n")
    product.write("test.sh", FAILING)
    looks = [("read", {"path": "shop/cart.py"}), ("read", {"path": "tests/test_cart.py"})]
    product.server.script[:] = (
        Say("I'll look first.", looks),
        call("grep", pattern="total"),
        Say("Now the tests.", [("bash", {"command": "sh test.sh"})]),
        Say(
            reasoning="The divisor.\n\nIt is wrong.",
            calls=[("edit", {"path": "shop/cart.py", "old_string": "total(7)", "new_string": "total(70)"})],
        ),
        call("bash", command="seq 20; echo '=== 3 passed ==='"),
        Say("All fixed."),
    )


def row_of(terminal, text):
    return next(at for at, row in enumerate(terminal.rows) if text in row)


def click(terminal, text):
    place = f"3;{row_of(terminal, text) + 1}"
    terminal.send(f"\x1b[<0;{place}M\x1b[<0;{place}m")


def test_the_pictured_task_takes_few_rows_and_reads_the_same_after_a_resume(product):
    the_task(product)
    with open_screen(product, *FULL, size=(100, 50)) as terminal:
        say(terminal, "fix it", "All fixed.")
        rows = terminal.rows[row_of(terminal, "fix it") : row_of(terminal, "All fixed.")]
        terminal.type("/quit", "enter")
        terminal.wait_for_exit()
        assert re.search(r"All fixed\.\s+Session saved", terminal.text)  # In the shell's own screen.
        session = re.search(r"--resume (\w+)", terminal.text)[1]
    shown = [re.sub(r" · (\d+s|auto)", "", row).rstrip() for row in rows]
    assert shown == [
        "▌ fix it",
        "",
        "I'll look first.",
        '✓ Read cart.py, test_cart.py · Searched "total" (30 matches) ▸',
        "",
        "Now the tests.",
        "✗ $ sh test.sh · exit 1  32 lines ▸",
        "  │ FAILED test_a - 180 != 18",
        "  │ 1 failed",
        "",
        "○ Thinking · The divisor. It is wrong. ▸",
        "✓ Edit shop/cart.py  +1 -1 ▸",
        "   7   line_6 = total(6)",
        "   8 - line_7 = total(7)",
        "   8 + line_7 = total(70)",
        "   9   line_8 = total(8)",
        "✓ $ seq 20; echo '=== 3 passed ===' · 3 passed  21 lines ▸",
        "",
    ]
    with open_screen(product, "--resume", session, size=(100, 50)) as terminal:
        terminal.wait_for("All fixed.")
        assert [
            row.rstrip() for row in terminal.rows[row_of(terminal, "fix it") : row_of(terminal, "All fixed.")]
        ] == shown
        click(terminal, "sh test.sh")
        terminal.wait_for("noise 15")


def test_folds_open_and_close_by_click_by_key_and_by_a_search(product):
    the_task(product)
    with open_screen(product, *FULL, size=(100, 30)) as terminal:
        say(terminal, "fix it", "All fixed.")
        closed = terminal.rows[:-3]
        click(terminal, "sh test.sh")
        terminal.wait_for("noise 15")
        click(terminal, "sh test.sh")
        terminal.wait_until(lambda: terminal.rows[:-3] == closed)
        terminal.type("ctrl+t")
        terminal.wait_for("│ 12")
        terminal.type("enter", "up", "up", "enter")
        terminal.wait_for("\n  It is wrong.")
        terminal.type("enter", "next")
        terminal.wait_for("Work › next")
        terminal.type("ctrl+u")
        say(terminal, "/find hidden nee", "the hidden needle")
        terminal.type("ctrl+u", "noise 1")
        terminal.wait_for("noise 15")
        terminal.type("escape")
        terminal.wait_until(lambda: "Find" not in terminal.text)
        terminal.type("ctrl+home")
        terminal.wait_for("(30 matches) ▸")  # What an earlier search opened is closed again.


def test_a_search_finds_each_match_in_saved_folds_once(product):
    echoes = [call("bash", command=f"echo kiwi-{n} | tr k K; echo last") for n in range(3)]
    session = product.run(*echoes, Say("Done."), flags=FULL).session
    with open_screen(product, "--resume", session, size=(100, 30)) as terminal:
        terminal.wait_for("Done.")
        say(terminal, "/find kiwi", "│ Kiwi-2")
        terminal.type(*["enter"] * 5)
        terminal.wait_for("│ Kiwi-0")
        assert "No earlier" not in terminal.text
        terminal.type("enter")
        terminal.wait_for("No earlier match")
        terminal.type("ctrl+u", "zzz")
        terminal.wait_until(lambda: "No match" in terminal.text and "│ Kiwi" not in terminal.text)


def test_a_running_command_shows_its_last_lines_and_escape_interrupts(product):
    product.server.script[:] = [call("bash", command="seq 101 120; sleep 60")]
    with open_screen(product, *FULL) as terminal:
        say(terminal, "go", "│ 116")
        assert "│ 115" not in terminal.text and "Esc interrupts" in terminal.text
        terminal.type("draft", "escape")
        terminal.wait_until(lambda: "draft" not in terminal.text)
        assert "Interrupted" not in terminal.text
        terminal.type("escape")
        terminal.wait_for("Interrupted.")


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "linux"}, {"CRYSTAL_BACKGROUND": "dark"}])
def test_the_changed_word_stands_out_with_any_colours(product, env):
    the_task(product)
    with open_screen(product, *FULL, env=env, size=(100, 50)) as terminal:
        say(terminal, "fix it", "All fixed.")
        line = terminal.rows[row := row_of(terminal, "+ line_7")]
        word, beside = (terminal.cell(row, line.index(text)) for text in ("70", "total"))
        assert "reverse" in word.attributes or word.background != beside.background != "default"


@pytest.mark.parametrize("size", [(40, 12), (80, 24)])
@pytest.mark.parametrize("before, after", [(10, 9000), (9000, 9000), (9000, 0)])
def test_a_card_shows_the_change_inside_one_very_long_line(product, size, before, after):
    product.write("a.js", "first\n" * 5 + "a=1;" * before + "OLD" + ";b=2" * after + "\n")
    product.server.script[:] = [call("edit", path="a.js", old_string="OLD", new_string="KIWI")]
    with open_screen(product, size=size) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert all(text in terminal.text for text in ("Edit a.js", "OLD", "KIWI", "E All edits"))


@pytest.mark.parametrize(
    "first, keys, cards", [("write", "ep", 2), pytest.param("bash", "b", 1, marks=needs_sandbox)]
)
def test_taking_what_the_cards_offer_ends_the_asking(product, first, keys, cards):
    product.configure(approvalDelayMilliseconds=0)
    test, writes = (
        call("bash", command="touch -c a ~/out" if keys == "b" else "touch -c a"),
        [call("write", path=name, contents="x") for name in "abcde"],
    )
    product.server.script[:] = (
        *[test] * (first == "bash"),
        *writes[:3],
        test,
        *writes[3:],
        test,
        test,
        Say("Built."),
    )
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        for key in keys:
            terminal.wait_for({"e": "E All edits this session", "p": "P Session", "b": "B Sandbox"}[key])
            terminal.type(key)
        terminal.wait_for("Built.")
        assert len(keys) == cards and ("· Sandbox ·" in terminal.text) == (keys == "b")
    assert "approval" not in product.load("config.json") and "sandbox" not in product.load("config.json")


@needs_sandbox
def test_the_command_on_the_card_runs_in_the_sandbox_that_it_turns_on(product, open_agent):
    product.configure(approval="default")
    agent = open_agent(overrides={})
    agent.decisions = ["sandbox"]
    assert "refused writing" in agent.fails("bash", command="touch ~/out") and len(agent.proposals) == 1
    for name, arguments in (("write", {"path": "~/out", "contents": ""}), ("bash", {"command": "sudo ls"})):
        agent.fails(name, **arguments)
        assert agent.proposals[-1].offer is None


def test_the_other_answers_are_under_the_question_mark(product):
    product.configure(approvalDelayMilliseconds=0)
    product.server.script[:] = call("write", path="a", contents="x"), Say("Made.")
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert "Create a" in terminal.text and "always" not in terminal.text
        terminal.type("?")
        terminal.wait_for("A The same always")
        assert "Risk: Write" in terminal.text
        terminal.type("s")
        terminal.wait_for("Made.")


def test_copy_offers_answers_code_and_commands(product):
    product.server.script[:] = (
        call("bash", command="echo  'two  spaces'"),
        Say("See:\n```sh\nls -l\n```\n**Done.**"),
    )
    with open_screen(product, *FULL, env={"SSH_CONNECTION": "1"}) as terminal:
        say(terminal, "go", "Done.")
        say(terminal, "/copy", "/copy 3")
        assert terminal.clipboard.endswith("**Done.**")
        terminal.type("/copy 3", "enter")
        terminal.wait_until(lambda: terminal.clipboard == "echo  'two  spaces'")
        say(terminal, "/copy pick", "─ Copy ─")
        terminal.type("down", "enter")
        terminal.wait_until(lambda: terminal.clipboard == "ls -l")


def test_plain_lines_give_the_same(product):
    the_task(product)
    with open_screen(product, "--plain", ready="", size=(100, 200)) as terminal:
        terminal.wait_for(">")
        say(terminal, "fix it", "Approve?")
        say(terminal, "y", "8. All edits this session (e)")
        say(terminal, "e", "All fixed.")
        assert "FAILED test_a" in terminal.text and "noise" not in terminal.text
        assert "(30 matches)" in terminal.text and "hidden needle" not in terminal.text
        say(terminal, "/show 5", "the hidden needle")


@pytest.mark.parametrize(
    "errors",
    [
        ["src/a.c:3:5: error: no such name"],
        ["error[E0308]: mismatched types", "thread 'main' panicked at a.rs"],
        ["--- FAIL: TestA (0.00s)"],
        ["a.ts(3,5): error TS2322: wrong"],
        ["not ok 7 - adds", "ValueError: bad"],
    ],
)
def test_the_lines_that_matter(errors):
    assert outcomes.telling_lines("\n".join(["noise"] * 9 + errors + ["no errors here"] * 9 + ["end"])) == [
        *errors,
        "end",
    ]


def patch(*sections):
    return call("apply_patch", patchText="\n".join(["*** Begin Patch", *sections, "*** End Patch"]))


def test_a_deletion_behind_a_long_change_is_on_the_card_and_in_the_row(product):
    product.configure(approvalDelayMilliseconds=0)
    product.write("b.txt", "gone\n")
    (long := patch("*** Add File: big.txt", *["+x"] * 3000, "*** Delete File: b.txt")).step = 9999
    product.server.script[:] = long, Say("Made.")
    with open_screen(product, size=(40, 12)) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert "2 files, deleting 1" in terminal.text
        terminal.type("y")
        terminal.resize(100, 40)
        terminal.wait_for("also in b.txt (deleted)")
        assert "b.txt  +3000 -1" in terminal.text


@pytest.mark.parametrize(
    "change, title",
    [
        (patch("*** Update File: n (new)", "*** Move to: z", "@@", " old"), "Move n (new) → z"),
        (call("edit", path="n (new)", old_string="old", new_string="x"), "Edit n (new)"),
        (patch("*** Delete File: n (new)"), "Delete n (new)"),
    ],
)
def test_the_title_has_the_right_verb(product, change, title):
    product.write("n (new)", "old\n")
    product.server.script[:] = [change]
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert f"─ {title} " in terminal.text


def test_a_reviewers_long_reason_can_be_read_to_its_end(product):
    product.configure(approvalDelayMilliseconds=0)
    verdict = {
        "outcome": "ask",
        "risk_level": "high",
        "user_authorization": "low",
        "rationale": "word " * 120 + "DROPS",
    }
    product.server.script[:] = call("bash", command="touch a"), Say(json.dumps(verdict), step=999)
    with open_screen(product, "--approval", "audit", size=(80, 30)) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert " …" in terminal.text and "DROPS" not in terminal.text
        terminal.type("?")
        terminal.wait_for("DROPS")


def test_a_long_command_keeps_its_outcome_in_its_row(product):
    product.server.script[:] = call("bash", command=f": {'x' * 200}; seq 41 42"), Say("Done.")
    with open_screen(product, *FULL) as terminal:
        say(terminal, "go", "Done.")
        assert "x… · 42" in terminal.text
