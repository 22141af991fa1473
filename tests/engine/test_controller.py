"""The controller, as a front end of a few lines uses it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest

from crystalcode.base import schema_file as schema
from crystalcode.conversation import Message
from crystalcode.engine import Controller, Launch, Settings
from crystalcode.engine.contract import answer, events
from crystalcode.engine.contract.front_end import FrontEnd, Verbatim
from crystalcode.engine.contract.operator import Decision
from tests.support.dialects import Say, call
from tests.support.product import png

PATIENCE = 20


class Listener(FrontEnd):
    def __init__(self, workspace, threaded, approving=lambda: None, queue=()):
        self.events, self.outcomes, self.threads = [], [], set()
        self._approving, self._mail = approving, SimpleQueue()
        self.post = self._mail.put if threaded else None
        self.controller = Controller(self, queue)
        self.controller.open(lambda: Launch(workspace=str(workspace), trust="off"))
        self.settle()

    def show(self, event):
        self.events.append(event)
        self.threads.add(threading.current_thread())

    def operator(self, cancel):
        return self

    def approve(self, proposal, cancel):
        self._approving()
        return Decision("once")

    def report(self, outcome, at_once=False):
        self.outcomes += [outcome] * bool(outcome)

    def settle(self):
        while self.controller.job:
            self._mail.get(timeout=PATIENCE)()

    def submit(self, message):
        self.controller.submit(message)
        self.settle()


@pytest.mark.parametrize("threaded", [True, False])
def test_two_controllers_run_turns_at_once_off_the_main_thread(product, server, threaded):
    """Each waits at its child's card until the other is at its own, which no shared lock would allow."""
    both_ask = threading.Barrier(2, timeout=PATIENCE)

    def reply(request):
        name = request.said[0].split()[-1]
        if request.results:
            return Say(f"{name} is done.")
        if request.said[0].startswith("delegate"):
            return call("task", agent="work", label="l", prompt=f"touch {name}")
        return call("bash", command=f"touch {name}")

    def converse(name):
        (folder := product.workspace / name).mkdir()
        front_end = Listener(folder, threaded, both_ask.wait)
        front_end.submit(f"delegate {name}")
        front_end.controller.close()
        assert not threaded or front_end.threads == {threading.current_thread()}
        return front_end

    product.configure(agents={"enabled": True})
    server.strict, server.otherwise = False, reply
    with ThreadPoolExecutor(2) as pool:
        front_ends = dict(zip(("left", "right"), pool.map(converse, ("left", "right")), strict=True))
    for name, each in front_ends.items():
        assert [path.name for path in (product.workspace / name).iterdir()] == [name]
        assert each.events[-1].stop == "completed" and not each.outcomes and each.controller.is_saved
        assert [message.text for message in each.controller.messages()] == [
            f"delegate {name}",
            f"{name} is done.",
        ]


def test_an_answer_is_checked_off_the_main_thread(tmp_path, monkeypatch):
    (tmp_path / "s.json").write_text('{"pattern": "^(a+)+$"}')
    monkeypatch.setattr(answer, "MAX_CHECK_SECONDS", 0.1)
    wanted = answer.Answer(schema.load(str(tmp_path / "s.json")), lambda event: None)
    wanted.show(events.RoundFinished((Message("assistant", f'"{"a" * 60}b"'),)))
    with ThreadPoolExecutor(1) as pool:
        assert "checking it took over" in pool.submit(wanted.correction).result(PATIENCE)


def test_a_snapshot_does_not_change_and_cannot_be_changed(product, server):
    server.script.append(Say("Hello."))
    front_end = Listener(product.workspace, threaded=False)
    before = front_end.controller.snapshot
    for line in ("hi", "/plan", "/approval edit"):
        front_end.submit(line)
    after = front_end.controller.snapshot
    front_end.controller.close()
    assert (before.is_empty, before.mode, before.settings.approval) == (True, "work", "default")
    assert (after.is_empty, after.mode, after.settings.approval) == (False, "plan", "edit")
    with pytest.raises(TypeError):
        after.settings.save({Settings.approval: "full"})
    assert "approval" not in product.load("config.json")


def test_during_a_turn_a_report_runs_a_change_is_refused_and_a_new_session_stops_it(product, server):
    asking, go_on = threading.Event(), threading.Event()
    server.script.append(call("bash", command="touch ran"))
    front_end = Listener(product.workspace, True, lambda: (asking.set(), go_on.wait(PATIENCE)))
    controller, first = front_end.controller, front_end.controller.snapshot.id
    controller.submit("go")
    assert asking.wait(PATIENCE)
    for line in ("later", "/cd", "/plan", "/clear"):
        controller.submit(line)
    assert controller.queue == ("/clear",)
    go_on.set()
    front_end.settle()
    controller.close()
    where, refusal, cleared = map(str, front_end.outcomes)
    assert (
        where.startswith("Workspace:") and "cannot run during a turn" in refusal and cleared == "New session."
    )
    assert controller.snapshot.id != first and not (product.workspace / "ran").exists()


@pytest.mark.parametrize(
    ("typed_ahead", "said"),
    [(["/attach b.png", "compare"], "compare"), ([Verbatim("!touch made")], "!touch made")],
    ids=["a second image", "a verbatim message"],
)
def test_an_image_that_was_typed_ahead_leaves_the_next_line_what_it_is(product, server, typed_ahead, said):
    product.define_model(imageInput=True)
    for name in ("a.png", "b.png"):
        (product.workspace / name).write_bytes(png())
    server.script.append(Say("Seen."))
    lines = ["/attach a.png", *typed_ahead]
    front_end = Listener(product.workspace, threaded=True, queue=lines)
    front_end.controller.close()
    assert not [each for each in front_end.outcomes if isinstance(each, Exception)]
    message, _ = front_end.controller.messages()
    assert message.text.startswith(said) and message.text.count("[Image #") == len(lines) - 1
