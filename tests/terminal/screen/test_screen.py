"""Conversations by keystroke."""

import re
import shutil
import subprocess

import pytest

from tests.support.dialects import Say, call, chat
from tests.support.product import CRYSTAL, ROOT, wait_until
from tests.support.screen import KEYS_SHOWN, draft_is, held, idle, open_screen, say
from tests.support.server import HANG, Raw, document

TERMINALS = {
    "xterm": {},
    "linux": {"TERM": "linux", "COLORTERM": "truecolor"},
    "vt100": {"TERM": "vt100", "LC_ALL": "C"},
    "no colour": {"NO_COLOR": "1"},
}
FULL = ("--approval", "full")


def fix_script():
    return [
        Say("I will **fix** it ✓", [("edit", {"path": "f.py", "old_string": "1", "new_string": "2"})], "Hm."),
        call("bash", command="env cat f.py"),
        Say("Now:\n\n```python\nx = 2\n```\n\nAll done."),
    ]


@pytest.mark.parametrize("kind", TERMINALS)
def test_a_whole_conversation(product, server, kind):
    path = product.write("f.py", "x = 1\n")
    server.script += fix_script()
    with open_screen(product, env=TERMINALS[kind], size=(80, 40)) as terminal:
        say(terminal, "fix it", KEYS_SHOWN)
        assert re.search(r"1 - x = 1 .*\n.* 1 \+ x = 2", terminal.text)
        terminal.type("y")
        terminal.wait_until(lambda: "Run a command" in terminal.text and KEYS_SHOWN in terminal.text)
        terminal.type("enter")
        terminal.wait_for("All done.")
        assert f"I will fix it {'+' if kind in ('vt100', 'linux') else '✓'}" in terminal.text
        terminal.type("/quit", "enter")
        assert terminal.wait_for_exit() == 0 and terminal.restored
        assert "Resume with crystal --resume" in terminal.text
        output = terminal.output
    assert path.read_text() == "x = 2\n" and "it ✓" in next((product.home / "sessions").iterdir()).read_text()
    codes = {
        int(code)
        for found in re.findall(rb"\x1b\[([\d;]+)m", output.replace(b"38;5;243", b"0"))
        for code in found.split(b";")
    }
    assert {code // 10 for code in codes} == ({0} if kind in ("vt100", "no colour") else {0, 3})  # R4
    assert 38 not in codes and output.isascii() == (kind == "vt100")  # R5
    assert not re.search(rb"\?100[23]h", output)  # R8
    assert (b"?1049h" in output) == (kind in ("xterm", "no colour"))


def test_r6_a_dumb_terminal_gets_lines_and_the_same_commands(product, server):
    product.write("f.py", "x = 1\n")
    server.script += fix_script()
    with open_screen(product, env={"TERM": "dumb", "LC_ALL": "C"}, ready="") as terminal:
        terminal.wait_for("Work>")
        say(terminal, "fix it", "1. Once")
        say(terminal, "1", "[Approval] Bash")
        terminal.wait_until(lambda: terminal.text.rstrip().endswith("Approve?"))
        say(terminal, "1", "All done.")
        say(terminal, "/copy code", "/copy code\nx = 2\n")
        say(terminal, "!echo $((6*7))", "  42")
        say(terminal, "/help", "/verbose")
        assert b"\x1b" not in terminal.output and terminal.output.isascii()


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_a_whole_conversation_inside_tmux(product, server):
    product.write("f.py", "x = 1\n")
    server.script += [*fix_script(), Say("".join(f"Line {n} 中文\n\n" for n in range(40)), pause=0.002)]

    def tmux(*words):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", "../tmux", *words]
        return subprocess.run(
            command, env=product.env, cwd=product.workspace, capture_output=True, text=True
        ).stdout

    def see(text):
        return wait_until(lambda: text in (screen := tmux("capture-pane", "-p")) and screen)

    tmux("new", "-d", "-x", "60", "-y", "20", CRYSTAL, "--approval", "edit")
    try:
        see("── Edit")
        tmux("send-keys", "fix it", "Enter")
        see(KEYS_SHOWN)
        tmux("send-keys", "y")
        see("All done.")
        tmux("set-buffer", "two\nlines", ";", "paste-buffer", "-p")
        see("Work › two\n       lines")
        tmux("send-keys", "Enter")
        see("Line 39 中文\n\n\n── Edit")
        tmux("send-keys", "PPage", "PPage", "NPage")
        see("Line 25 中文")
        wait_until(lambda: "Line 24" not in tmux("capture-pane", "-p"))
        painted = tmux("capture-pane", "-p")
        tmux("send-keys", "C-l", "z")
        assert see("Work › z").replace("› z", "›") == painted
    finally:
        tmux("kill-server")


def test_r1_a_key_is_a_byte_and_idle_is_silent(product):
    with open_screen(product) as terminal:
        terminal.type("a")
        draft_is(terminal, "a")
        terminal.watch(0.3)
        before = len(terminal.output)
        for count, key in enumerate("bcd", 2):
            terminal.type(key)
            draft_is(terminal, "abcd"[:count])
        terminal.watch(0.7)
        assert terminal.output[before:] == b"bcd" and terminal.cursor == (23, 11)  # I8


def test_r1_a_slow_link_drops_frames_and_not_keys(product, server):
    reply = "".join(f"Paragraph {n} {'word ' * 12}\n\n" for n in range(300))
    server.script.append(Say(reply + "The end.", step=100, pause=0.005))
    with open_screen(product, baud=19_200) as terminal:
        say(terminal, "go", "Paragraph")
        terminal.type("typed")
        draft_is(terminal, "typed")
        assert "The end." not in terminal.text
        terminal.wait_for("The end.")
        assert len(terminal.output) < len(reply) / 2


def test_r2_resizing_in_mid_reply(product, server):
    go_on = held(server, Say("The rest."))
    with open_screen(product, size=(120, 24)) as terminal:
        say(terminal, "question", "Begun.")
        for size in ((20, 5), (1, 1), (1, 24), (0, 0)):
            terminal.resize(*size)
            terminal.watch(0.15)
        assert len(terminal.rows[-2]) == 80 and terminal.rows[23].startswith("Work")
        terminal.resize(120, 24)
        go_on.set()
        terminal.wait_for("Begun. The rest.")
        assert terminal.text.count("question") == terminal.text.count("Begun") == 1


def test_a_20_by_5_window_can_approve(product, server):
    server.script += [call("bash", command="touch ran"), Say("Done.")]
    with open_screen(product, size=(20, 5)) as terminal:
        say(terminal, "go", "Y N R ?")
        assert "Run a command\ntouch ran" in terminal.text
        terminal.type("y")
        terminal.wait_for("Done.")


def test_r7_copy_takes_source_text(product, server):
    command = "echo " + "word " * 58 + "done!"
    server.script.append(Say(f"1. Run:\n\n   ```sh\n   {command}\n   ```\n\n**That** is all."))
    with open_screen(product) as terminal:
        say(terminal, "go", "That is all.")
        idle(terminal)
        say(terminal, "/copy code", "Sent 1 line")
        assert terminal.clipboard == command and "opied" not in terminal.text
        say(terminal, "/copy", "Sent 7 lines")
        assert terminal.clipboard.endswith("**That** is all.")
        say(terminal, "/copy code print", "then press Enter")
        assert f"\r\n{command}\r\n".encode() in terminal.output and terminal.restored
        terminal.type("enter")
        terminal.wait_for("Work ›")


def test_r8_the_wheel_scrolls_until_it_is_turned_off(product, server):
    server.script.append(Say("".join(f"Line {n}.\n" for n in range(60)), step=999))
    with open_screen(product) as terminal:
        say(terminal, "go", "Line 59.")
        terminal.type("wheelup")
        terminal.wait_for("more below")
        assert "Line 57." not in terminal.text and terminal.rows[-1] == "Work ›"
        terminal.type("ctrl+f", "line 3.")
        terminal.wait_for("Line 3.")
        terminal.type("escape")
        say(terminal, "/mouse off", "Mouse: off")
        assert terminal.output.count(b"?1000h") == terminal.output.count(b"?1000l") == 1
    with open_screen(product) as terminal:
        assert b"?1000h" not in terminal.output and b"?1007l" in terminal.output


def test_r10_hostile_text_is_shown_harmlessly(product, server):
    hostile = "a\x1b[2Jb\x1b]52;c;eA==\x07c\x9b2J"
    product.write(f"{hostile}.txt", hostile)
    calls = [("list", {}), ("bash", {"command": "cat *.txt"}), (hostile, {})]
    calls += [("todowrite", {"todos": [{"id": "1", "content": hostile}]})]
    server.script += [Say(hostile, calls, hostile, step=3), *[document({"error": hostile}, 400)] * 3]
    with open_screen(product, *FULL, size=(80, 50)) as terminal:
        say(terminal, "go", "HTTP 400")
        assert terminal.clipboard is None and terminal.output.count(b"\x1b[2J") == 1
        assert terminal.text.count("abc") == 4 and "\x9b".encode() not in terminal.output


@pytest.mark.parametrize("answers", [True, False])
def test_i1_i3_what_is_typed_before_the_first_frame_is_kept_in_order(product, server, answers):
    server.script.append(Say("Heard."))
    with open_screen(product, ready="", answers=answers) as terminal:
        terminal.send("/plan\rhello\rnext")
        terminal.wait_for("Heard.")
        assert terminal.rows[-1] == "Plan › next"
    assert server.requests[0].said == ["hello"] and b"Plan mode" in server.requests[0].data


def test_i1_guessing_a_paste_is_opt_in(product, server):
    product.configure(guessPaste=True)
    with open_screen(product) as terminal:
        terminal.send("one\rtwo\r")
        terminal.wait_for("Work › one\n       two\n")
    assert not server.requests


def test_i2_i4_pastes_and_new_lines(product, server):
    server.script += [Say("First.")]
    with open_screen(product) as terminal:
        terminal.paste("a\rb")
        terminal.send("\nc\\\rd\x1b\re\x1b[13;2uf\x1b[27;2;13~g")
        draft_is(terminal, "g")
        assert not server.requests
        say(terminal, "", "First.")
    assert server.requests[0].said == ["a\nb\nc\nd\ne\nf\ng"]


def test_i2_a_megabyte_paste_arrives_whole(product, server):
    product.define_model(contextWindow=1_000_000)
    server.script.append(Say("Got it."))
    with open_screen(product) as terminal:
        terminal.send(f"\x1b[200~{'0123456中' * 100_000}\x1b[201~\r")
        terminal.wait_for("Got it.")
    assert server.requests[0].said == ["0123456中" * 100_000]


def test_i5_i7_i8_pauses_inside_sequences_and_late_answers(product, server):
    product.configure(escapeMilliseconds=1000)
    server.script.append(Say("Heard."))
    with open_screen(product, answers=False) as terminal:  # An answer would land inside our sequences.
        say(terminal, "earlier", "Heard.")
        for piece in (b"\x1b", b"[A", b"\xe4\xb8", b"\xad\x1b[?62;4c\x1b]11;rgb:0/0/0\x07\x1b[<35;9;4M!"):
            terminal.send(piece)
            terminal.watch(0.06)
        draft_is(terminal, "earlier中!")
        assert terminal.cursor == (23, 17)
    product.configure()
    with open_screen(product) as terminal:
        terminal.type("ctrl+r", "ear", "down", "enter")
        draft_is(terminal, "earlier")
        terminal.send("\x1b")
        terminal.wait_until(lambda: "Ask anything" in terminal.rows[-1], timeout=0.9)


def test_a4_a_card_that_opens_under_typing_takes_no_key(product, server):
    go_on = held(server, call("bash", command="touch ran"), Say("Done."))
    product.configure(approvalDelayMilliseconds=1000)
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        go_on.set()
        terminal.wait_for("Run a command")
        for key in "yes please\r":
            terminal.send(key)
            terminal.watch(0.15)
            assert KEYS_SHOWN not in terminal.text
        terminal.wait_for(KEYS_SHOWN)
        assert terminal.rows[-1] == "Work › yes please" and not (product.workspace / "ran").exists()
        terminal.type("a")
        terminal.wait_for("Y Confirm")
        assert not (product.home / "permissions.json").exists()
        terminal.type("y")
        terminal.wait_for("Done.")
        assert terminal.rows[-1] == "Work › yes please"
    assert product.load("permissions.json")["grants"][0]["fingerprint"] == "touch ran"


def test_a4_carrying_on_after_a_pause_or_in_a_search_approves_nothing(product, server):
    go_on = held(server, call("bash", command="touch ran"), Say("Done."))
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        terminal.type("ctrl+f", "beg")
        go_on.set()
        terminal.wait_for("● $")
        terminal.watch(0.6)
        terminal.type("enter", "escape", "wait, ")
        terminal.wait_for(KEYS_SHOWN)
        terminal.type("enter", "stop")
        draft_is(terminal, "wait, stop")
        terminal.wait_for(KEYS_SHOWN)
        terminal.resize(80, 2)
        terminal.watch(0.6)
        terminal.type("y")
        draft_is(terminal, "wait, stopy")
    assert not (product.workspace / "ran").exists()


@pytest.mark.parametrize("key", ["y", "n"])
def test_a4_type_ahead_never_answers_the_trust_prompt(product, key):
    product.save("trusted.json", {})
    with open_screen(product, ready="") as terminal:
        terminal.send("yy")
        terminal.wait_for("Y Trust")
        assert product.load("trusted.json") == {} and terminal.rows[-1] == "Work › yy"
        terminal.type(key)
        if key == "y":
            terminal.wait_for("── Default")
        else:
            assert (
                terminal.wait_for_exit() == 4 and terminal.restored and b"was not trusted" in terminal.output
            )


def test_a5_a_card_shows_the_whole_command_and_a_denial_can_give_a_reason(product, server):
    command = "curl x\x1b[8m\u202e\n" + "".join(f"step{n}\n" for n in range(60)) + "the last line"
    server.script += [call("bash", command=command), Say("Understood.")]
    with open_screen(product) as terminal:
        say(terminal, "go", KEYS_SHOWN)
        assert all(part in terminal.text for part in ("curl x\\x1b[8m\\u202e", "↓ more", "Uses the network"))
        assert "Always" not in terminal.text
        terminal.type("a", "s", *["pagedown"] * 8)
        terminal.wait_for("│ the last line")
        terminal.type("r", "not today", "enter")
        terminal.wait_for("Understood.")
    assert server.requests[1].results[0].endswith("Their reason: not today")


@pytest.mark.parametrize("rest", [" the tests", "just this", "1 more"])
def test_a_question_is_not_answered_by_carrying_on_with_a_draft(product, server, rest):
    asked = [{"question": "Which?", "options": [{"label": label, "description": ""} for label in "AB"]}]
    go_on = held(server, call("question", questions=asked), Say("Done."))
    with open_screen(product) as terminal:
        say(terminal, "go", "Begun.")
        terminal.type("fix")
        go_on.set()
        terminal.wait_for("Enter Choose")
        terminal.type("enter", rest)
        terminal.wait_for(f"› fix{rest}")
        terminal.wait_for("Enter Choose")
        terminal.type("down", "enter")
        terminal.wait_for("Done.")
    assert server.requests[-1].results[0].endswith('[["B"]]}')


def test_questions(product, server):
    options = [{"label": f"Option {n}", "description": "why"} for n in range(30)]
    lone = {"question": "Which?", "options": options}
    several = [{**lone, "header": "Many", "multiple": True}, {"header": "Name", "question": "Called what?"}]
    server.script += [call("question", questions=asked) for asked in ([lone], several, [lone])] + [
        Say("Done.")
    ]
    with open_screen(product) as terminal:
        say(terminal, "go", "Enter Choose")
        terminal.type("up", "k")
        terminal.wait_for("› ○ Option 29")
        terminal.type("enter")
        terminal.wait_for("Space Toggle")
        terminal.type(" ", "j", " ", "j", " ", " ", "tab", "mine", "enter")
        terminal.wait_for("Many: Option 0, Option 1")
        terminal.type("enter")
        terminal.wait_for("Enter Choose   Esc Dismiss")
        terminal.type("escape")
        terminal.wait_for("Done.")
    first, second, third = server.requests[-1].results
    assert first.endswith('[["Option 29"]]}') and second.endswith('[["Option 0","Option 1"],["mine"]]}')
    assert "dismissed" in third


def test_a_follow_up_ends_the_turn_after_the_batch(product, server):
    go_on = held(server, call("list"), Say("Both seen."))
    with open_screen(product) as terminal:
        say(terminal, "first", "Begun.")
        terminal.type("second", "enter", "third", "enter", "/plan", "enter")
        terminal.wait_for("2 Queued")
        terminal.wait_for("cannot run during a turn")
        terminal.type("ctrl+c")
        draft_is(terminal, "third")
        go_on.set()
        terminal.wait_for("Both seen.")
    assert (server.requests[1].said, len(server.requests[1].results)) == (["first", "second"], 1)


def test_ctrl_c_in_order(product, server):
    server.script += [
        HANG,
        Raw([*chat(Say("Begun. "))[:1], HANG]),
        Raw([*chat(Say("Again. "))[:1], HANG]),
        Say("Last."),
    ]
    with open_screen(product) as terminal:
        say(terminal, "oops", "Waiting For Model")
        assert server.hanging.wait(10)
        terminal.type("ctrl+c")
        draft_is(terminal, "oops")
        assert terminal.text.count("oops") == 1 and not list((product.home / "sessions").iterdir())
        say(terminal, "!", "Begun.")
        terminal.type("queued", "enter", "draft", "ctrl+c")
        terminal.wait_for("Interrupted.")
        terminal.watch(0.2)
        assert "1 Queued" in terminal.text and terminal.rows[-1] == "Work › draft"
        terminal.type("ctrl+c")
        say(terminal, "", "Again.")
        terminal.type("now", "enter", "enter")
        terminal.wait_for("Last.")
        idle(terminal)
        terminal.type("ctrl+c")
        terminal.wait_for("Press Ctrl+C again")
        terminal.type("ctrl+c")
        assert terminal.wait_for_exit() == 0
    assert server.requests[-1].said == ["oops!", "queued", "now"]


def test_an_interrupted_command_holds_the_queue_and_clear_drops_it(product, server):
    server.script.append(Say("Fresh."))
    with open_screen(product) as terminal:
        say(terminal, "!echo on; sleep 60", "│ on")
        say(terminal, "/cd", "Workspace:")
        terminal.type("stale", "enter", "x", "ctrl+c")
        terminal.wait_for("Interrupted before")
        idle(terminal)
        terminal.type("ctrl+u", "/clear", "enter")
        say(terminal, "new", "Fresh.")
        terminal.type("?")
        terminal.wait_for("Send; while busy")
    assert [request.said for request in server.requests] == [["new"]]


def test_live_output_todos_retry_and_an_own_command(product, server):
    todos = [
        {"id": str(n), "content": f"Step {n}", "status": "completed" if n < 5 else "pending"}
        for n in range(7)
    ]
    waiting = "echo so far; until [ -e go ]; do sleep 0.05; done"
    server.script += [document({"error": "busy"}, 429, retry_after="1"), call("todowrite", todos=todos)]
    server.script += [call("bash", command=waiting), Say("Done."), Say("Seen.")]
    with open_screen(product, *FULL, size=(100, 30)) as terminal:
        say(terminal, "go", "Retrying In 1s (Attempt 1)")
        terminal.wait_for("│ so far")
        assert re.search(r"○ Step 5\n +\+3 more\n. Running Command · \ds .*\n── Full · ", terminal.text)
        product.write("go", "")
        terminal.wait_for("IN 300 OUT 30")
        say(terminal, "!echo $((6*7))", "│ 42")
        say(terminal, "and?", "Seen.")
    assert "exit 0\n42" in server.requests[-1].said[-1]


def test_completion(product, server):
    product.define_model(thinking=True, thinkingEfforts=["high"])
    product.write("src/my module.py", "")
    with open_screen(product) as terminal:
        terminal.type("/thi", "enter")
        terminal.wait_for("  high")
        terminal.type("down", "tab", "enter")
        terminal.wait_for("Think High")
        terminal.type("up")
        draft_is(terminal, "/thinking high")
        assert "› high" not in terminal.text
        terminal.type("ctrl+u", "see @MOD")
        terminal.wait_for("› src/my module.py")
        terminal.type("tab", "tab")
        terminal.wait_for('Plan › see @"src/my module.py"')
    assert product.load("config.json")["thinkingEffort"] == "high" and not server.requests


def test_verbose_switches_hide_what_is_on_screen_but_no_failure(product, server):
    product.write("f", "the contents\n")
    product.configure(verboseTools=True, verboseCommands=True)
    calls = [("read", {"path": "f"}), ("read", {"path": "absent"}), ("bash", {"command": "seq 101 103"})]
    server.script += [Say("", calls, "Musing."), Say("Done.")]
    with open_screen(product, *FULL, size=(80, 40)) as terminal:
        say(terminal, "go", "Done.")
        for keys, gone in (
            (["ctrl+o"], "the contents"),
            (["ctrl+g"], "│ 102"),
            (["/verbose thinking", "enter"], "Musing"),
        ):
            assert gone in terminal.text
            terminal.type(*keys)
            terminal.wait_until(lambda gone=gone: gone not in terminal.text)
        say(terminal, "/verbose results off", "Verbose results: off")
        assert "│ 103" not in terminal.text and "absent does not exist" in terminal.text


def test_themes(product):
    (product.home / "themes").mkdir()
    shutil.copy(ROOT / "fixtures/theme-1.json", product.home / "themes/Sea.json")
    product.save("themes/bad.json", {"styles": {"accent": "blurple"}})
    with open_screen(product, env={"COLORTERM": "truecolor"}) as terminal:
        assert terminal.cell(23, 0) == ("W", "cyan", "default", {"bold"})
        terminal.send("\x1b]11;rgb:ffff/ffff/ffff\x07")
        terminal.wait_until(lambda: terminal.cell(23, 0).foreground == "005faf")
        terminal.type("/theme bad", "enter")  # Where the error wraps depends on the length of the path.
        terminal.wait_until(lambda: "line 3: styles.accent must be" in " ".join(terminal.text.split()))
        say(terminal, "/theme sea", "Theme: sea")
        assert terminal.cell(23, 0).foreground == "5fafff"
    assert product.load("config.json")["theme"] == "sea"


def test_every_form_of_resume(product, server):
    product.write("f", "a")
    edit = call("edit", path="f", old_string="a", new_string="b")
    here = product.run(edit, Say("Answer here."), flags=FULL, task="task here").session
    other = product.user / "other"
    other.mkdir()
    product.run(Say("Answer there."), flags=["-w", str(other), "--workspace-trust", "off"], task="task there")
    with open_screen(product, "--resume", here) as terminal:
        terminal.wait_for("Answer here.")
        assert "1 + b" in terminal.text
        say(terminal, "/clear", "New session.")
        assert "Answer here." not in terminal.text
        say(terminal, "/resume all", "task there")
        terminal.type("THERE", "enter")
        terminal.wait_for("Y Trust")
        terminal.type("y")
        terminal.wait_for("Answer there.")
        assert "~/other" in terminal.rows[-2]
    for value, task in (([], "here"), ([str(other)], "there")):
        with open_screen(product, "-r", *value, ready="") as terminal:
            terminal.wait_for(f"› task {task}")
            assert terminal.text.count("task ") == 2  # Its row, and its last message.
            terminal.type("enter")
            terminal.wait_for(f"Answer {task}.")
    with open_screen(product, "--resume", "0" * 32, ready="") as terminal:
        assert terminal.wait_for_exit() == 1 and b"\x1b" not in terminal.output


def test_first_run_takes_a_key_unseen(product):
    for name in ("config.json", "providers.json"):
        (product.home / name).unlink()
    with open_screen(product, ready="") as terminal:
        terminal.wait_for("Enter an API key")
        say(terminal, "", "Whose key?")
        say(terminal, "", "API key, then Enter")
        terminal.paste("sk-typed-secret\n")
        say(terminal, "", "Which model?")
        say(terminal, "pro", "deepseek-v4-pro ·")
        assert b"sk-typed" not in terminal.output
    assert product.load("credentials.json") == {"deepseek": {"apiKey": "sk-typed-secret"}}


def test_the_demo_plays_on_screen_and_leaves_its_transcript(product):
    with open_screen(product, "demo", size=(100, 70)) as terminal:
        assert "(scripted)" in terminal.text
        assert terminal.wait_for_exit(40) == 0 and terminal.restored
        assert "Fixed median" in terminal.text and "replies were scripted" in terminal.text


def test_doctor(product):
    with open_screen(
        product, "doctor", ready="", env={"CRYSTAL_GLYPHS": "ascii"}, size=(100, 30)
    ) as terminal:
        assert terminal.wait_for_exit() == 0 and terminal.restored
        assert re.search(
            r"Colours +256 .*\nGlyphs +ascii \(set\).*Queries +on, answered", terminal.text, re.S
        )
    product.env["CRYSTAL_COLORS"] = "many"
    assert "CRYSTAL_COLORS must be one of" in product.command("doctor").err


def test_the_smallest_screen_points_to_help_which_starts_with_the_prefixes(product):
    with open_screen(product, size=(40, 12)) as terminal:
        terminal.wait_for("? help")
        terminal.send("?")
        for hint in ("/ for commands", "@ to name", "! to run"):
            terminal.wait_for(hint)


def test_a_command_typed_at_an_open_page_is_a_command(product, server):
    with open_screen(product) as terminal:
        say(terminal, "/help", "Close")
        terminal.type("/quit", "enter")
        assert terminal.wait_for_exit() == 0
    assert server.requests == []
