"""A session leaves one terminal and comes to another."""

import os
import shlex
import signal
import sys
import termios
from pathlib import Path

import pytest

from tests.support.attaching import await_record, children, none_left, records, session_pid, status
from tests.support.dialects import Say, call
from tests.support.product import CRYSTAL, is_running, wait_until
from tests.support.pty import LineTerminal
from tests.support.screen import KEYS_SHOWN, draft_is, held, idle, open_screen, say

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can detach")
OVER_SSH = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 22", "SSH_AUTH_SOCK": "/old/agent"}
COMMAND = shlex.quote(CRYSTAL)


@pytest.fixture(autouse=True)
def _tidy(product):
    with none_left(product):
        yield


def shell(product, **env):
    command = ["bash", "--norc", "--noediting", "-i"]
    return open_screen(product, command=command, env={"PS1": "shell> ", **env}, ready="")


def detached(product, *arguments):
    """Returns the session's process."""
    with open_screen(product, *arguments) as terminal:
        pid = session_pid(terminal)
        say(terminal, "/detach", "come back with crystal attach")
        assert terminal.wait_for_exit() == 0 and terminal.restored
    return pid


def wake_ups(pid):
    lines = (line for task in Path(f"/proc/{pid}/task").iterdir() for line in (task / "status").open())
    return sum(int(line.split()[1]) for line in lines if "ctxt_switches" in line)


def test_a_turn_outlives_a_hang_up_and_goes_on_at_another_kind_of_terminal(product, server):
    go_on = held(server, call("bash", command="echo $SSH_AUTH_SOCK > agent"), Say("All done."), Say("Next."))
    leaking = ["sh", "-c", f"exec {COMMAND} 7>&1"]
    with open_screen(product, command=leaking, env=OVER_SSH) as first:
        pid = session_pid(first)
        say(first, "go", "go")
        wait_until(lambda: server.requests)
        say(first, "queued one", "Queued")
        first.type("draft ")
        draft_is(first, "draft")
        first.hang_up()
        assert first.wait_for_exit(5) == 0
    go_on.set()
    await_record(product, activity="waiting", attached=False)
    assert not [each for each in Path(f"/proc/{pid}/fd").iterdir() if "/dev/pts" in os.readlink(each)]
    linux = {"TERM": "linux", "LANG": "C", "SSH_AUTH_SOCK": "/new/agent"}
    with open_screen(product, "attach", env=linux, size=(60, 20), ready="") as second:
        second.type("y")  # Before the card shows.
        second.wait_for(KEYS_SHOWN)
        assert second.rows[-1] == "Work > draft y" and not (product.workspace / "agent").exists()
        assert second.output.isascii() and b"?1049h" not in second.output
        second.resize(100, 30)
        second.wait_until(lambda: second.rows[-1] == "Work > draft y" and len(second.rows[-2]) == 100)
        second.type("y")
        second.wait_for("All done.")
        assert "queued one" in str(server.requests[-1])
        os.kill(second.pid, signal.SIGTERM)
        assert second.wait_for_exit() == 0 and second.restored and "Session saved" in second.text
    assert (product.workspace / "agent").read_text() == "/new/agent\n"
    assert not list(product.home.glob("attach/*"))


@pytest.mark.parametrize(
    ("setting", "env", "in_a_turn", "stays"),
    [("auto", OVER_SSH, False, False), ("exit", OVER_SSH, True, False), ("detach", {}, False, True)],
)
def test_what_a_hang_up_does(product, server, setting, env, in_a_turn, stays):
    product.configure(hangUp=setting)
    server.script.append(call("bash", command="touch x"))
    with open_screen(product, env=env) as terminal:
        say(terminal, *(("go", KEYS_SHOWN) if in_a_turn else ("/todos", "odo")))
        pid = session_pid(terminal)
        await_record(product)
        terminal.hang_up()
        assert terminal.wait_for_exit(5) == 0
    assert is_running(pid) == stays and len(records(product)) == stays


def test_a_takeover_keeps_the_place_and_gives_the_old_terminal_back(product, server):
    product.add_example("plugins/redact")  # With a plugin, the standard streams have moved.
    server.script.append(Say("\n\n".join(f"Line {n}." for n in range(60))))
    with open_screen(product) as first:
        first.send("\x1b[?0u")
        say(first, "go", "Line 59.")
        idle(first)
        first.type("pageup")
        first.wait_for("more below")
        with open_screen(product, "attach", records(product)[0]["id"][:4]) as second:
            top = first.rows[0:3]
            second.wait_until(lambda: second.rows[0:3] == top and "more below" in second.text)
            assert first.wait_for_exit() == 0 and first.restored
            assert "Attached from another terminal" in first.text
            assert first.output.count(b"\x1b[>5u") == first.output.count(b"\x1b[<u") == 1
            say(second, "/copy print", "then press Enter")
            assert second.restored
            second.type("enter")
            second.wait_for("Work ›")
            say(second, "/quit", "Session saved")
            assert second.wait_for_exit() == 0


def test_a_takeover_from_a_link_that_takes_no_output(product, server):
    go_on = held(server, Say("Words. " * 3000 + "The end."))
    with open_screen(product) as first:
        say(first, "go", "go")
        wait_until(lambda: server.requests)
        termios.tcflow(first._slave, termios.TCOOFF)
        go_on.set()
        with open_screen(product, "attach") as second:
            second.wait_for("The end.")
            wait_until(lambda: not is_running(first.pid))


def test_a_takeover_closes_the_editor_and_keeps_what_it_saved(product):
    editor = {"EDITOR": """sh -c 'echo saved text > "$0"; echo in editor; exec sleep 60'"""}
    with open_screen(product, env=editor) as first:
        first.type("f8")
        first.wait_for("in editor")
        with open_screen(product, "attach", env={"EDITOR": "no-such-editor"}) as second:
            draft_is(second, "saved text")
            assert first.wait_for_exit() == 0 and first.restored
            second.type("f8")
            second.wait_for("Cannot run the editor")


def test_job_control_the_editor_and_the_bell_when_attached(product, server):
    product.configure(bell=True)
    server.script.append(call("bash", command="touch x"))
    pid = detached(product)
    with shell(product, EDITOR="""sh -c 'echo in editor >/dev/tty; read x; echo $x > "$0"'""") as terminal:
        say(terminal, f"{COMMAND} attach", "Work ›")
        terminal.type("ctrl+z")
        terminal.wait_for("Stopped")
        assert terminal.restored and wait_until(lambda: status(pid)[0] == "T")
        say(terminal, "bg", "&")
        wait_until(lambda: status(pid)[0] != "T")
        say(terminal, "echo $((6 * 7))", "42")
        say(terminal, "fg", "Work ›")
        terminal.type("f8")
        terminal.wait_for("in editor")
        terminal.type("go", "enter")
        draft_is(terminal, "go")
        before = len(terminal.output)
        terminal.type("enter")
        terminal.wait_until(lambda: b"\a" in terminal.output[before:] and KEYS_SHOWN in terminal.text)
        terminal.type("ctrl+c")
        idle(terminal)
        terminal.type("ctrl+z")
        terminal.wait_until(lambda: terminal.text.count("Stopped") == 2)
        say(terminal, f"{COMMAND} attach", "Work ›")  # On the same terminal, past the stopped job.
        say(terminal, "/quit", "Session saved")
        say(terminal, "fg", "Attached from another terminal")


def test_a_front_stopped_by_force_leaves_the_keys_to_the_shell(product):
    with shell(product) as terminal:
        say(terminal, f"sh -c 'echo $$ > front; exec \"$0\"' {COMMAND}", "── ")
        os.kill(int((product.workspace / "front").read_text()), signal.SIGSTOP)
        terminal.wait_for("Stopped")
        terminal.type("echo $((6 * 7)) > answer\n")
        wait_until((product.workspace / "answer").exists)
        terminal.type("fg\n")
        terminal.wait_until(lambda: "Stopped" not in terminal.text)
        terminal.type("x")
        draft_is(terminal, "x")


@pytest.mark.parametrize("suspended", [False, True])
def test_killing_the_front_ends_the_session(product, suspended):
    with shell(product) as terminal:
        say(terminal, f"sh -c 'echo $$ > front; exec \"$0\"' {COMMAND}", "── ")
        front = int((product.workspace / "front").read_text())
        pid = children(front)[0]
        terminal.type("unsent", *["ctrl+z"] * suspended)
        terminal.wait_for("Stopped" if suspended else "unsent")
        os.kill(front, signal.SIGKILL)
        terminal.wait_until(lambda: not is_running(pid) and terminal.restored)
    assert "unsent" in (product.home / "prompt-history.jsonl").read_text()


def test_a_killed_session_leaves_the_terminal_as_it_was_and_can_be_resumed(product, server):
    server.script.append(Say("Kept."))
    with open_screen(product) as terminal:
        say(terminal, "go", "Kept.")
        session = await_record(product, activity="idle")["id"]
        os.kill(session_pid(terminal), signal.SIGKILL)
        assert terminal.wait_for_exit() == 137 and terminal.restored and "signal 9" in terminal.text
    outcome = product.command("attach")
    assert outcome.code == 1 and "No session is detached or running" in outcome.err
    assert not list(product.home.glob("attach/*"))
    pid = detached(product, "attach", session[:6])
    with open_screen(product, "attach") as terminal:
        terminal.wait_for("Kept.")
        os.kill(pid, signal.SIGKILL)
        assert (
            terminal.wait_for_exit() == 1 and terminal.restored and session in terminal.text.replace("\n", "")
        )


def test_several_sessions_are_listed_and_an_id_follows_clear(product, server):
    server.script += [Say("One."), Say("Two.")]
    quiet = detached(product)
    with open_screen(product) as other:
        say(other, "first task", "One.")
        old = await_record(product, attached=True)["id"]
        say(other, "/clear", "New session.")
        say(other, "second task", "Two.")
        new = await_record(product, attached=True, activity="idle")["id"]
        before = wake_ups(quiet)
        other.type("/detach", "enter")
        assert other.wait_for_exit() == 0 and f"attach {new[:8]}" in other.text and new != old
    assert "needs a terminal" in product.command("attach").err
    with open_screen(product, "attach", size=(200, 24), ready="") as terminal:
        terminal.wait_for("Attach to which?")
        row = next(row for row in terminal.rows if new[:8] in row)
        assert "done, detached" in row and "second task" in row
        say(terminal, row.split()[0], "Two.")
    assert wake_ups(quiet) == before


@pytest.mark.parametrize("waits", [False, True])
def test_left_alone_it_saves_and_exits_and_attach_resumes_it(product, server, waits):
    product.configure(hangUp="detach", detached={"waitSeconds" if waits else "idleSeconds": 0.1})
    server.script += [call("bash", command="touch x") if waits else Say("Kept."), Say("Again.")]
    with open_screen(product, "--approval", "edit") as terminal:
        pid = session_pid(terminal)
        say(terminal, "my task", "Awaiting Approval" if waits else "Kept.")
        terminal.paste("my draft")
        draft_is(terminal, "my draft")
    wait_until(lambda: not is_running(pid))
    assert await_record(product)["activity"] == "saved" and not (product.workspace / "x").exists()
    product.configure()
    workspace, product.workspace = product.workspace, product.user
    with open_screen(product, "attach") as terminal:
        terminal.wait_for("my task")
        draft_is(terminal, "my draft")
        assert "Edit" in terminal.rows[-2]
        assert await_record(product, activity="idle")["workspace"] == str(workspace)
        wait_until(lambda: len(records(product)) == 1)


def test_a_long_home(product):
    home = product.user / ("long" * 40)
    product.home = product.home.rename(home)
    product.env["CRYSTAL_HOME"] = str(home)
    detached(product)
    with open_screen(product, "attach") as terminal:
        assert await_record(product, attached=True) and "Work ›" in terminal.text


def test_without_a_socket_it_says_that_it_cannot_detach(product):
    product.save("attach", "in the way")
    with open_screen(product, env=OVER_SSH, size=(200, 24)) as terminal:
        terminal.wait_for("A hang-up saves and exits.")
        say(terminal, "/detach", "Run it inside tmux")
        assert "cannot make a socket" in terminal.text


def test_where_it_cannot_fork_one_process_does_everything(product):
    code = "import sys; from crystalcode.terminal.attach import split; split.obstacle = lambda: 'no reason'"
    command = [sys.executable, "-c", f"{code}; from crystalcode.cli.main import main; main()"]
    with open_screen(product, command=command, env={"EDITOR": """sh -c 'echo /detach > "$0"'"""}) as terminal:
        terminal.type("f8")
        draft_is(terminal, "/detach")
        say(terminal, " ", "cannot detach: no reason")
        os.kill(terminal.pid, signal.SIGTERM)
        assert terminal.wait_for_exit() == 0 and terminal.restored


def test_line_by_line_it_says_what_is_missing(product):
    with LineTerminal(product, "--plain") as terminal:
        terminal.expect("Work> ", "/detach\n")
        terminal.expect("a session cannot detach")
    assert "starts with 'abc'" in product.command("attach", "abc").err
