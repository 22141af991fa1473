"""At a limit on processes or memory, no thread can be started."""

import threading

import pytest

from crystalcode.base.errors import explained
from crystalcode.engine.running import tasks
from tests.support.product import is_running, wait_until


@pytest.fixture
def exhaust():
    """A stack larger than any address space makes each start fail as it would at the limit."""
    yield lambda: threading.stack_size(1 << 60)
    threading.stack_size(0)


def test_closing_still_ends_every_task(product, agent, exhaust):
    agent.succeeds("bash_start", command="echo $$ > p; mv p pid; exec sleep 60")
    wait_until((product.workspace / "pid").exists)
    exhaust()
    agent.session.close()
    assert not is_running(int((product.workspace / "pid").read_text()))


def test_a_task_that_cannot_be_watched_is_stopped(agent, exhaust, monkeypatch):
    started, task = [], tasks.Task
    monkeypatch.setattr(
        tasks,
        "Task",
        lambda command, process, *rest: (
            started.append(process),
            exhaust(),
            task(command, process, *rest),
        ),
    )
    assert "no more threads" in agent.fails("bash_start", command="sleep 60")
    assert not started[0].group_alive


def test_it_is_not_reported_as_a_fault_of_ours(exhaust):
    exhaust()
    with pytest.raises(RuntimeError) as caught:
        threading.Thread().start()
    assert explained(caught.value).startswith("The system allows no more threads. Raise")
