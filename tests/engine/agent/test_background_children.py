import threading
from pathlib import Path

import pytest

from crystalcode.engine.shell.sandbox import probe
from tests.support.dialects import Say, call
from tests.support.product import wait_until
from tests.support.repositories import git, linked_trees, make_repository
from tests.support.screen import KEYS_SHOWN, idle, open_screen, say
from tests.support.server import HANG

ON = ["--agents", "on", "--approval", "full"]


def task(label, **more):
    return call("task", agent="general", label=label, prompt=f"Do {label}.", **more)


class Scripts:
    """A script for the parent and one for each child, since their requests come in any order."""

    def __init__(self, server, **scripts):
        self.asked = {name: [] for name in scripts}
        self._scripts = scripts
        server.otherwise = self._answer

    def _answer(self, request):
        name = "parent" if "task" in request.tool_names else request.said[0].removeprefix("Do ").split(".")[0]
        self.asked[name].append(request)
        step = self._scripts[name].pop(0)
        return step(request) if callable(step) else step


def after(event, step):
    return lambda request: event.wait(30) and step


def setting(event, step):
    return lambda request: event.set() or step


def test_a_run_goes_on_beside_the_child_and_waits_for_its_report(product, server):
    waiting = threading.Event()
    scripts = Scripts(
        server,
        parent=[task("a", run_in_background=True), setting(waiting, Say("I wait.")), Say("All done.")],
        a=[after(waiting, call("write", path="made", contents="x")), Say("KIWI")],
    )
    outcome = product.run(flags=ON)
    assert outcome.code == 0 and outcome.of("text")[-1]["text"] == "All done."
    assert "KIWI" not in scripts.asked["parent"][1].text and "KIWI" in scripts.asked["parent"][2].said[-1]
    assert outcome.of("step_finish")[0]["cumulativeUsage"]["inputTokens"] == 500
    assert product.command("undo", outcome.session).code == 0 and not (product.workspace / "made").exists()


def test_a_run_that_ends_early_stops_its_children_and_the_next_hears_of_it(product, server):
    Scripts(server, parent=[task("a", background=True), after(server.hanging, call("list"))], a=[HANG])
    outcome = product.run(flags=[*ON, "--model-calls", "3"])
    assert outcome.code == 3 and outcome.of("child_status")[0]["status"] == "interrupted"
    for told in (1, 1):  # Once, however often it is resumed.
        product.run(Say("Fine."), flags=[*ON, "--resume", outcome.session])
        assert server.requests[-1].text.count("The child stopped: interrupted") == told


def test_a_killed_session_tells_its_model_that_the_child_is_gone(product, server):
    Scripts(server, parent=[task("a", background=True), HANG], a=[HANG])
    with product.start("run", *ON, "go") as process:
        wait_until(lambda: len(server.requests) == 3)
        process.kill()
    (log,) = product.home.glob("sessions/*.jsonl")
    product.run(Say("Fine."), flags=[*ON, "--resume", log.stem])
    assert "The session closed while it was at work" in server.requests[-1].text


def test_the_parent_steers_a_child_at_work_and_cannot_exceed_the_number_allowed(product, server):
    told = threading.Event()

    def steer(request):
        child = request.results[0].split("sessionId: ")[1].rstrip("]")
        return call("task", agent="general", label="a", prompt="Also PLUM.", sessionId=child)

    scripts = Scripts(
        server,
        parent=[
            task("a", background=True),
            task("b", background=True),
            steer,
            setting(told, Say("I wait.")),
            Say("End."),
        ],
        a=[after(told, Say("First.")), Say("Second.")],
    )
    assert product.run(flags=[*ON, "--agents-concurrency", "1"]).code == 0
    assert "As many children" in scripts.asked["parent"][2].results[1]
    assert scripts.asked["a"][-1].said[-1] == "Also PLUM."


@pytest.mark.parametrize("confined", [False, True])
def test_a_child_in_a_work_tree_leaves_the_checkout_alone_and_goes_on_there(product, server, confined):
    if confined and not probe.support().abi:
        pytest.skip("no Landlock")
    checkout = make_repository(product)

    def again(request):
        return task("a", sessionId=request.results[0].split("sessionId: ")[1].rstrip("]"))

    scripts = Scripts(
        server,
        parent=[task("a", isolation="worktree"), again, task("b", worktree=True), Say("End.")],
        a=[
            call("write", path="new", contents="2"),
            Say("Half."),
            call("bash", command="git add -A; git commit -qm two"),
            Say("Whole."),
        ],
        b=[call("bash", command="touch x; rm x"), Say("Nothing.")],
    )
    flags = ["--agents", "on", "--approval", "edit", "--sandbox", "workspace"] if confined else ON
    outcome = product.run(flags=flags)
    (tree,) = linked_trees(checkout)
    first, second, third = scripts.asked["parent"][-1].results
    assert "1 uncommitted change" in first and f"merge {Path(tree).name}" in second and "Removed" in third
    assert f"Workspace: {tree}" in scripts.asked["a"][0].text
    assert (
        git(checkout, "show", f"{Path(tree).name}:new") == "2"
        and git(checkout, "status", "--porcelain") == ""
    )
    assert outcome.code == 0 and "took back" not in outcome.out.lower()


def test_quitting_says_where_a_child_s_work_is_and_to_merge_it_into_the_session_s_tree(product, server):
    checkout = make_repository(product)
    Scripts(
        server,
        parent=[task("a", background=True, worktree=True), after(server.hanging, Say("I wait."))],
        a=[call("write", path="new", contents="2"), HANG],
    )
    with open_screen(product, *ON, "--worktree", "own", size=(300, 30)) as terminal:
        say(terminal, "go", "I wait.")
        idle(terminal)
        terminal.type("/quit", "enter")
        terminal.wait_for_exit()
        (own,) = (tree for tree in linked_trees(checkout) if tree.endswith("/own"))
        assert f"git -C {own} merge agent-a-" in terminal.text


def test_a_work_tree_that_cannot_be_made_fails_the_call_alone(product, server):
    outcome = product.run(task("a", worktree=True), Say("End."), flags=ON)
    assert outcome.code == 0 and "needs a Git repository" in server.requests[-1].results[0]


def test_on_the_screen_a_child_outlasts_the_turn_asks_and_wakes_its_parent(product, server):
    go = threading.Event()
    product.configure(approvalDelayMilliseconds=0)
    product.write("secret.txt", "PEAR")
    scripts = Scripts(
        server,
        parent=[task("a", background=True), Say("I wait."), Say("Chatting."), Say("Heard it.")],
        a=[after(go, call("bash", command="touch made")), Say("KIWI @secret.txt")],
    )
    with open_screen(product, "--agents", "on", size=(120, 30)) as terminal:
        say(terminal, "go", "I wait.")
        idle(terminal)
        terminal.wait_for("1 Agent")
        say(terminal, "/undo", "still changing files")
        terminal.type("ctrl+c")
        say(terminal, "hello", "Chatting.")
        go.set()
        terminal.wait_for("touch made")
        terminal.wait_for(KEYS_SHOWN)
        terminal.type("y")
        terminal.wait_for("Heard it.")
        idle(terminal)
        assert "1 Agent" not in terminal.text and "general: a has finished" in terminal.text
        assert "From Crystal Code" not in terminal.text
    last = scripts.asked["parent"][-1]
    assert "KIWI" in last.said[-1] and "PEAR" not in last.text and (product.workspace / "made").exists()


def test_a_command_that_outlasts_its_turn_can_still_be_undone(product, server):
    line = "echo 1 >early; until [ -e ../go ]; do sleep 0.02; done; echo 2 >late"
    Scripts(
        server,
        parent=[
            task("a", background=True),
            lambda _: wait_until((product.workspace / "early").exists) and Say("I wait."),
            Say("Heard it."),
        ],
        a=[call("bash", command=line), Say("Done.")],
    )
    with open_screen(product, *ON) as terminal:
        say(terminal, "go", "I wait.")
        idle(terminal)
        (product.workspace.parent / "go").touch()
        terminal.wait_for("Heard it.")
    (log,) = product.home.glob("sessions/*.jsonl")
    assert product.command("undo", log.stem).code == 0 and not list(product.workspace.iterdir())


def test_the_user_steers_one_child_and_stops_another_while_the_turn_goes_on(product, server):
    steered = threading.Event()
    both = Say(calls=[*task("yy").calls, *task("zz").calls])
    scripts = Scripts(
        server, parent=[both, Say("Turn over.")], yy=[after(steered, Say("One.")), Say("Two.")], zz=[HANG]
    )
    with open_screen(product, *ON, size=(120, 30)) as terminal:
        say(terminal, "go", "2 Agents")
        wait_until(lambda: scripts.asked["yy"] and scripts.asked["zz"])
        terminal.type("f7", "zz", "enter")
        terminal.wait_for("Enter steers")
        terminal.type("ctrl+c")
        terminal.wait_for("interrupted")
        terminal.type("f7", "yy", "enter")
        terminal.wait_for("Enter steers")
        say(terminal, 'use "PLUM"', "reads that")
        steered.set()
        terminal.wait_for("Two.")
        terminal.type("escape")
        terminal.wait_for("Turn over.")
        say(terminal, "/child stop", "No child is at work")
    first, second = scripts.asked["parent"][-1].results
    assert scripts.asked["yy"][-1].said[-1] == 'use "PLUM"'
    assert 'The user told it: use "PLUM"' in first and "The user stopped this child" in second
