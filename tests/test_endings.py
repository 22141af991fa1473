"""However a session ends, with all kinds of work under way, it leaves no process and no temporary file."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from crystalcode.base.disk import TEMPORARY_END
from crystalcode.base.temporary_folder import TemporaryFolder
from tests.engine.mcp.harness import scripted
from tests.engine.shell.sandbox.marks import ABI
from tests.limits.test_trials import slow
from tests.support.attaching import session_pid
from tests.support.dialects import Say, call
from tests.support.holdings import holdings_of, processes_of, with_temporary_folder
from tests.support.product import wait_until
from tests.support.screen import open_screen
from tests.support.soak import Bridge

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
# Each is a `sleep` of its own length, by which it is found. None would notice that its pipes have closed.
WORK = {"server": 101, "hook": 102, "task": 103, "terminal": 104, "orphan": 105, "child": 106, "command": 107}
ENDINGS = {"normal": None, "term": signal.SIGTERM, "hup": signal.SIGHUP, "kill": signal.SIGKILL}
QUICK = {"run-kill-off", "screen-kill-workspace", "screen-hup-off", "bridge-term-workspace"}


def stage_work(product):
    server = scripted(product)
    wrapped = ["-c", f'sleep {WORK["server"]} & exec "$@"', "sh", server["command"], *server["args"]]
    product.save("mcp.json", {"s": {"command": "sh", "args": wrapped}})
    hook = {"command": f"sleep {WORK['hook']}", "async": True}
    product.configure(approval="full", hooks={"PostToolUse": [{"matcher": "write", "hooks": [hook]}]})
    script = [
        call("write", path="folder/a", contents="a"),
        call("bash", command="cat folder/a"),
        call("bash_start", command=f"sleep {WORK['task']}"),
        call("bash_start", command=f"trap '' HUP; printf '> '; sleep {WORK['terminal']}", terminal=True),
        call("bash", command=f'sleep {WORK["orphan"]} > "$TMPDIR/log" 2>&1 &'),
        call("task", agent="general", label="a", prompt="Wait.", background=True),
        call("bash", command=f"sleep {WORK['command']}"),
    ]

    def answer(request):
        if "task" not in request.tool_names:
            return call("bash", command=f"sleep {WORK['child']}")
        return script.pop(0) if script else Say("Finished.")

    product.server.otherwise = answer


def by_run(product, stack, flags):
    process = stack.enter_context(product.start("run", *flags, "go", stdout=subprocess.DEVNULL, stderr=None))
    return process.pid, lambda: process.send_signal(signal.SIGINT), wait_until


def on_screen(product, stack, flags):
    terminal = stack.enter_context(open_screen(product, *flags))
    terminal.type("go", "enter")

    def wait(condition):
        def is_met():
            with suppress(TimeoutError, EOFError):
                terminal.watch(0.01)
            return condition()

        wait_until(is_met)

    return session_pid(terminal), lambda: terminal.type("/exit", "enter"), wait


def for_an_editor(product, stack, flags):
    bridge = Bridge(product, *flags)
    stack.enter_context(bridge.process)
    bridge.new_session()
    bridge.prompt("go")
    return bridge.process.pid, bridge.process.stdin.close, wait_until


# Each starts the work, and gives the session's process, the user's way to end it, and a way to wait.
FRONT_ENDS = {"run": by_run, "screen": on_screen, "bridge": for_an_editor}
CASES = [
    pytest.param(front, ending, sandbox, id=name, marks=[] if name in QUICK else [slow])
    for front in FRONT_ENDS
    for ending in ENDINGS
    for sandbox in ["off", *["workspace"] * bool(ABI)]
    for name in [f"{front}-{ending}-{sandbox}"]
]


def kill_what_is_left(product):
    for pid in processes_of(product):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(("front", "ending", "sandbox"), CASES)
def test_nothing_is_left(product, front, ending, sandbox):
    temporary = with_temporary_folder(product)
    stage_work(product)
    flags = ["--agents", "on", "--sandbox", sandbox]
    with ExitStack() as stack:
        pid, leave, wait = FRONT_ENDS[front](product, stack, flags)
        stack.callback(kill_what_is_left, product)
        wait(lambda: {f"sleep {each}" for each in WORK.values()} <= {*processes_of(product).values()})
        assert holdings_of(product, pid).watches
        if ENDINGS[ending]:
            os.kill(pid, ENDINGS[ending])
        else:
            leave()
        with suppress(AssertionError):
            wait(lambda: not processes_of(product))
        assert processes_of(product) == {}

    (temporary / "log").unlink(missing_ok=True)  # An unconfined command's own.
    if ending == "kill":
        product.server.script[:] = [call("bash", command="cat folder/a"), Say("Read.")]
        with open_screen(product) as terminal:
            terminal.type("go", "enter")
            terminal.wait_for("Read.")
            terminal.type("/exit", "enter")
            terminal.wait_for_exit()
    assert [
        *temporary.iterdir(),
        *product.home.glob("attach/*"),
        *product.user.parent.rglob(f"*{TEMPORARY_END}"),
    ] == []


def test_only_a_temporary_folder_that_nobody_holds_or_kept_is_removed(tmp_path):
    held, kept, later = (TemporaryFolder(str(tmp_path)) for _ in range(3))
    held.make()
    kept.make()
    kept.close(keep=True)
    os.makedirs(f"{held.path}-abandoned/inner", 0o500)
    (tmp_path / "other").mkdir()
    os.symlink(tmp_path / "other", f"{held.path}-link")
    later.make()
    later.close()
    assert {*map(str, tmp_path.iterdir())} == {held.path, kept.path, f"{held.path}-link", f"{tmp_path}/other"}
    held.close()
