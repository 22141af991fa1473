import asyncio
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pydantic
import pytest

from crystalcode import sdk
from crystalcode.sdk import Agent, Call, CallResult, Error, Note, Result, Text, Thinking
from tests.support.dialects import Say, call
from tests.support.product import PNG, is_running, wait_until
from tests.support.server import HANG, refusal

WRITE = call("write", path="a", contents="1")
SLEEP = "echo $$ >p; mv p pid; exec sleep 60"


@pytest.fixture(autouse=True)
def here(product, monkeypatch):
    monkeypatch.chdir(product.workspace)


def started(product):
    wait_until((path := product.workspace / "pid").exists)
    return int(path.read_text())


def test_the_names_that_are_promised():
    names = "Agent Call CallResult Error Event Note Request Result Text Thinking"
    assert sdk.__all__ == names.split()
    public = {name for name in vars(Agent) if not name.startswith("_")}
    assert public == {
        *["run", "run_async", "stream", "stream_async", "interrupt", "undo", "close", "session_id"]
    }


def test_a_result_is_of_its_own_turn(product, server):
    product.define_model(prices={"input": 1000, "output": 0})
    product.write("old", "x")
    line = call("bash", command="mkdir d; mv old d/new")
    server.script[:] = [WRITE, line, Say("Done."), Say("Nothing."), refusal("No such thing.", 401)]
    with Agent(approval="full") as agent:
        first, second, third = agent.run("/quit"), agent.run("!more"), agent.run("again")
    assert first[:2] == ("Done.", "completed") and (first.usage.input, second.usage.input) == (300, 100)
    assert (first.cost, second.cost) == pytest.approx((0.3, 0.1))
    assert first.changed_files == tuple(product.workspace / name for name in ("a", "d/new", "old"))
    assert second.changed_files == () and server.requests[-1].said[:2] == ["/quit", "!more"]
    assert (third.status, third.text) == ("failed", "") and "No such thing." in third.error


def test_what_is_not_known_is_none_and_notes_of_the_launch_are_kept(product, server):
    product.configure(undo=False, aproval="full")
    server.script[:] = [WRITE, Say("No.")]
    with Agent() as agent:
        result = agent.run("go")
    assert (result.status, result.cost, result.changed_files) == ("denied", None, None)
    assert "aproval" in result.notes[0] and not (product.workspace / "a").exists()


def test_the_events_of_a_turn_with_a_retry_and_a_child(product, server):
    product.configure(agents={"enabled": True})
    task = call("task", agent="general", label="helper", prompt="p")
    server.script[:] = [refusal("Busy.", 503), task, WRITE, Say("Child."), Say("Done.", reasoning="Hm.")]
    with Agent(approval="full") as agent:
        events = list(agent.stream("go"))
    kinds = [Note, Call, Call, CallResult, CallResult, Thinking, Text, Result]
    assert list(dict.fromkeys(map(type, events))) == list(dict.fromkeys(kinds)) and events[0].is_retry
    assert events[2][1:] == ("write", {"path": "a", "contents": "1"}, "helper") and "+1" in events[3].diff
    assert "".join(event.text for event in events if isinstance(event, Text)) == "Done."


def test_approval_is_asked_on_the_caller_s_thread_and_only_true_allows(product, server):
    answers, asked = ["no", True], []

    def approve(request):
        asked.append((threading.get_ident(), request.risk, "+1" in request.diff))
        return answers.pop(0)

    server.script[:] = [WRITE, WRITE, Say("Done."), call("bash", command="touch b"), Say("Fine.")]
    with Agent(approve=approve) as agent:
        assert agent.run("go").changed_files == (product.workspace / "a",)
        assert asked == [(threading.get_ident(), "write", True)] * 2
        with pytest.raises(IndexError):
            agent.run("again")
        assert agent.run("still there?").text == "Fine." and not (product.workspace / "b").exists()


def test_a_program_s_tools_are_judged_like_any_other(product, server):
    def shout(text: str) -> str:
        """Shouts."""
        return text.upper()

    def peek(path: Path) -> str:
        """Reads a file."""
        sys.exit(path.read_text())

    product.write("closed", "KIWI")
    product.write("open", "PLUM")
    server.script[:] = [
        call("shout", text="a"),
        call("peek", path="closed"),
        call("peek", path="open"),
        Say("Done."),
    ]
    with Agent(tools=[shout, peek], allow=["shout", "peek"], deny="Read(closed)") as agent:
        assert agent.run("go").status == "completed"
    first, second, third = server.requests[-1].results
    assert first == "A" and "Refused" in second and "SystemExit: PLUM" in third


def test_a_pydantic_model_gives_an_instance_or_a_mismatch(server):
    class Count(pydantic.BaseModel):
        n: int

        @pydantic.field_validator("n")
        @classmethod
        def even(cls, n):
            assert n % 2 == 0, "odd"
            return n

    server.script[:] = [Say("two"), Say('{"n": 2}'), Say('{"n": 3}'), *[Say("{}")] * 3, Say("Prose.")]
    with Agent() as agent:
        assert agent.run("go", schema=Count).output == Count(n=2)
        for complaint in ("odd", "after 3 tries"):
            result = agent.run("go", schema=Count)
            assert (result.status, result.output) == (
                "output_schema_mismatch",
                None,
            ) and complaint in result.error
        assert agent.run("go").status == "completed"


def test_an_image_goes_with_its_own_message(product, server):
    product.define_model(imageInput=True)
    server.otherwise = Say("Seen.")
    with Agent() as agent:
        with pytest.raises(Error, match="absent"):
            agent.run("look", images=["absent.png"])
        agent.run("look", images=[product.write("a.png", PNG)])
    assert len(server.requests) == 1 and "data:image/png" in server.requests[0].text


def read():
    """Has a name that is taken."""


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"approval": "yolo"}, "approval must be"),
        ({"workspace": "absent"}, "Cannot work in"),
        ({"workspace": ".."}, 'trust="restricted"'),
        ({"allow": ["Bash(x"]}, "allow must be"),
        ({"tools": [read]}, "is taken"),
        ({"approve": True}, "approve must be"),
        ({"tools": [3]}, "tools must be"),
        ({"resume": "abcdef"}, "no s"),
        ({"resume": "all"}, "Give its id"),
        ({"max_cost": 1}, "price"),
        ({"provider": "anthropic", "model": "claude-sonnet-5"}, "ANTHROPIC_API_KEY"),
    ],
)
def test_what_cannot_be_used_raises_one_kind_of_error(options, complaint):
    with pytest.raises(Error, match=complaint):
        Agent(**options)


def test_misuse_raises_it_too():
    with Agent() as agent:
        for schema in ({"type": "thing"}, {"const": {1}}, int):
            with pytest.raises(Error, match="schema"):
                agent.run("go", schema=schema)
        with pytest.raises(Error, match="some text"):
            agent.run(" ")
        with pytest.raises(Error, match="nothing to undo"):
            agent.undo()
    with pytest.raises(Error, match="closed"):
        agent.run("go")


def test_leaving_a_stream_or_dropping_the_agent_ends_its_commands(product, server):
    server.script[:] = [
        call("bash", command=SLEEP),
        call("bash_start", command=f"sleep 0.1; {SLEEP}"),
        Say("Started."),
    ]
    agent = Agent(approval="full")
    for event in agent.stream("go"):
        if isinstance(event, Call):
            first = started(product)
            (product.workspace / "pid").unlink()
            break
    assert not is_running(first) and agent.run("again").status == "completed"
    second = started(product)
    del agent
    assert wait_until(lambda: not is_running(second))


def test_asyncio_approves_cancels_and_goes_on(product, server):
    async def approve(request):
        await asyncio.sleep(0)
        return True

    async def main(agent):
        task = asyncio.create_task(agent.run_async("go"))
        await asyncio.to_thread(server.hanging.wait, 15)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        async for _ in agent.stream_async("left early"):
            break
        return await agent.run_async("again")

    server.script[:], server.otherwise = [WRITE, HANG, call("bash", command="sleep 0.5")], Say("Back.")
    with Agent(approve=approve) as agent:
        assert asyncio.run(main(agent)).text == "Back." and (product.workspace / "a").exists()
        server.script[:] = [WRITE]
        with pytest.raises(Error, match="run_async"):
            agent.run("go")


def test_an_interrupt_ends_the_wait_for_an_approval_and_a_void_one_is_not_asked(product, server):
    asked = []

    async def approve(request):
        asked.append(request)
        agent.interrupt()
        await asyncio.Future()

    server.otherwise = WRITE
    with Agent(approve=approve) as agent:
        assert asyncio.run(asyncio.wait_for(agent.run_async("go"), 15)).status == "interrupted"
    with Agent(approve=asked.append) as agent:
        for event in agent.stream("go"):
            if isinstance(event, Call):
                time.sleep(0.2)  # The request is waiting by then.
                agent.interrupt()
    assert (len(asked), event.status) == (1, "interrupted") and not (product.workspace / "a").exists()


def test_searches_side_by_side_leave_the_program_s_warnings_on(server):
    def search():
        return "grep", {"pattern": "|".join(f"{os.urandom(4).hex()}.*x" for _ in range(60))}

    server.script[:] = [*(Say(calls=[search() for _ in range(8)], step=9000) for _ in range(3)), Say("Done.")]
    before, interval = list(warnings.filters), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with Agent() as agent:
            assert agent.run("go").status == "completed"
    finally:
        sys.setswitchinterval(interval)
    assert warnings.filters == before


def test_agents_in_threads_share_a_folder_and_an_extension_and_each_undoes_alone(product, server):
    code = '''
        from crystalcode.api import tool
        @tool
        def late() -> str:
            """Imports when it is called."""
            from . import other
            return other.WORD
    '''
    product.extend(
        "tools/late",
        {"tools.json": {"runner": "python", "module": "m"}, "m.py": code, "other.py": "WORD = 'PLUM'"},
    )
    together = threading.Barrier(4, timeout=30)

    def answer(request):
        name, done = request.said[0], request.results
        return Say(done[0]) if done[1:] else call("write", path=name, contents=name) if done else call("late")

    def work(name):
        with Agent(approval="full") as agent:
            together.wait()
            result = agent.run(name)
            together.wait()
            return (
                result.text,
                name in [path.name for path in result.changed_files],
                name == "a" and "removed a" in agent.undo(),
            )

    server.otherwise = answer
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, "abcd")) == [("PLUM", True, True), *[("PLUM", True, False)] * 3]
    assert sorted(path.name for path in product.workspace.iterdir()) == ["b", "c", "d"]


def test_agents_one_after_another_leave_no_thread_or_descriptor(server):
    def held():
        server.script[:] = [call("bash", command="echo 1 >>a"), Say("Done.")]
        with Agent(approval="full") as agent:
            agent.run("go")
        gc.collect()

    def counts():
        return len(os.listdir("/dev/fd")), threading.active_count()

    held()
    before = counts()
    for _ in range(5):
        held()
    assert wait_until(lambda: all(now <= then for now, then in zip(counts(), before, strict=True)))


PROGRAM = """
import gc, os, signal, sys
def state():
    handlers = [signal.getsignal(each) for each in signal.valid_signals()]
    streams = sys.stdout, sys.stderr, os.fstat(1).st_ino
    return handlers, streams, os.getcwd(), dict(os.environ), sys.path[:], gc.get_threshold()
signal.signal(signal.SIGINT, signal.default_int_handler)
before = state()
from crystalcode.sdk import Agent
with Agent(approval="full", workspace="sub") as agent:
    agent.run("go", schema={"type": "string", "pattern": "^a"})
    try:
        agent.run("wait")
    except KeyboardInterrupt:
        print(agent.run("again").text, state() == before)
"""


def test_it_leaves_the_process_as_it_was_and_survives_ctrl_c(product, server):
    product.write("sub/a.py", "a = 1\n")
    product.save("trusted.json", {"directories": [str(product.workspace / "sub")]})
    tools = [
        call("grep", pattern="(a+)+"),
        call("edit", path="a.py", old_string="1", new_string="("),
        call("bash", command="echo out; echo err >&2"),
    ]
    server.script[:] = [*tools, Say('"a"'), HANG, Say("Back.")]
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        assert server.hanging.wait(30)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == "Back. True\n"
