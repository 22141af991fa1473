import threading

import pytest

from crystalcode.conversation import Message, TextDelta, ToolCall, Usage
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import events
from crystalcode.engine.models import retry
from crystalcode.engine.models.selector import Choice
from tests.support.dialects import Say, call, chat, sse
from tests.support.product import wait_until
from tests.support.server import DROP, HANG, Raw, document


def test_events_come_in_order_with_totals(agent):
    finished = agent.turn(call("list"), Say("Done.", tokens=(150, 5)))
    assert finished == ("completed", 2, 1, Usage(250, 15))
    assert " ".join(type(event).__name__ for event in agent.events) == (
        "TurnStarted RoundStarted RoundFinished ToolStarted ToolApproved ToolFinished "
        "RoundStarted TextDelta RoundFinished TurnFinished"
    )


def test_one_bad_call_fails_alone(agent, server):
    agent.turn(Say(calls=[("no.such", {}), ("read", '{"path":'), ("todoread", "")]), Say("ok"))
    first, second, third = server.requests[1].results
    assert "Use one of" in first and "not valid JSON" in second and third == "No todos."


def test_a_retry_discards_partial_text_and_is_not_a_model_call(agent):
    slow_down = document({"error": "busy"}, 429, retry_after="0.05")
    finished = agent.turn(Raw([*chat(Say("Wrong start"))[:1], DROP]), slow_down, Say("Right."))
    assert (finished.stop, finished.model_calls) == ("completed", 1)
    assert [(retry.attempt, retry.delay_seconds) for retry in agent.of(events.Retrying)] == [
        (1, 0),
        (2, 0.05),
    ]
    assert agent.session.thread.items[1:] == [Message("assistant", "Right.")]
    first, second = agent.server.requests[1:]
    assert second.arrived - first.arrived >= 0.05


@pytest.mark.parametrize(
    ("answer", "stop", "requests"),
    [
        (document({"error": "x"}, 500), "failed", 3),
        (document({"error": "x"}, 401), "failed", 1),
        (document({"error": "x"}, 404), "failed", 1),
        (document({"error": "x"}, 429, retry_after="90000"), "failed", 1),
        (document({"error": "prompt is too long"}, 400), "context_overflow", 1),
    ],
)
def test_what_is_retried(agent, server, answer, stop, requests):
    assert (agent.turn(*[answer] * 5).stop, len(server.requests)) == (stop, requests)


def test_backoff_doubles_to_a_cap(product, open_agent):
    product.configure(retry={"jitterFactor": 0})
    assert [retry.backoff(open_agent().session.settings, Settings.retry, n) for n in range(1, 7)] == [
        2,
        4,
        8,
        16,
        30,
        30,
    ]


def test_a_retry_wait_can_be_interrupted(agent):
    threading.Thread(
        target=lambda: wait_until(lambda: agent.of(events.Retrying)) and agent.cancel.set()
    ).start()
    assert agent.turn(document({"error": "x"}, 429, retry_after="600")).stop == "interrupted"


@pytest.mark.parametrize(
    ("protocol", "finish", "stop"),
    [
        ("openai", "content_filter", "content_filtered"),
        ("anthropic", "refusal", "content_filtered"),
        ("gemini", "OTHER", "failed"),
    ],
)
def test_an_abnormal_finish_keeps_the_text_and_runs_no_tool(product, open_agent, protocol, finish, stop):
    agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
    assert agent.turn(Say("Half", [("bash", {"command": "touch ran"})], finish=finish)).stop == stop
    assert agent.session.thread.items[-1].text == "Half" and not (product.workspace / "ran").exists()
    assert agent.turn(Say("ok")).stop == "completed"


def test_pauses_continue_until_five_in_a_row(open_agent):
    agent, pause = open_agent(choice=Choice("my-anthropic", "m")), Say("a", finish="pause_turn")
    assert agent.turn(*[pause] * 4, Say("b"))[:2] == ("completed", 5)
    assert agent.turn(*[pause] * 5)[:2] == ("failed", 5)


def test_a_batch_over_the_budget_is_dropped_whole(open_agent):
    agent = open_agent(overrides={Settings.tool_calls: 2})
    finished = agent.turn(call("list"), Say("More.", [("list", {}), ("list", {})]))
    assert finished[:3] == ("tool_call_limit_reached", 2, 1)
    assert agent.turn(call("list"), call("list"), Say("ok")).stop == "completed"


def test_an_interrupt_keeps_what_was_read(agent):
    threading.Thread(target=lambda: wait_until(lambda: agent.of(TextDelta)) and agent.cancel.set()).start()
    assert agent.turn(Raw([*chat(Say("So far"))[:1], HANG])).stop == "interrupted"
    assert agent.session.thread.items[-1] == Message("assistant", "So far")


def test_an_interrupt_answers_the_calls_that_did_not_run(product, open_agent):
    agent = open_agent("default")
    agent.decisions = [lambda: agent.cancel.set() or "once"]
    assert agent.turn(Say(calls=[("bash", {"command": "touch ran"})] * 3)).stop == "interrupted"
    assert [item.ok for item in agent.session.thread.items[-3:]] == [False] * 3
    assert not (product.workspace / "ran").exists()


def test_an_id_used_twice_is_replaced(agent):
    calls = [
        {"index": n, "id": "same", "function": {"name": name}} for n, name in enumerate(["list", "tree"])
    ]
    answer = Raw(sse({"choices": [{"delta": {"tool_calls": calls}, "finish_reason": "stop"}]}))
    agent.turn(answer, answer, Say("ok"))
    assert len({item.id for item in agent.session.thread.items if isinstance(item, ToolCall)}) == 4


def test_neither_a_large_message_nor_large_results_end_the_conversation(product, open_agent):
    product.define_model(contextWindow=8000)
    product.write("f", "some text\n" * 5000)
    agent = open_agent()
    assert (agent.turn(text="x" * 40_000).stop, agent.session.thread.items) == ("context_overflow", [])
    reads = Say(calls=[("read", {"path": "f"})] * 5, tokens=None)
    assert agent.turn(reads, Say("The gist."), Say("ok")).stop == "completed"


def test_arguments_nested_very_deeply_spoil_nothing(agent):
    assert (
        agent.turn(Say(calls=[("read", f'{{"path":{"[" * 1000}{"]" * 1000}}}')], step=999), Say("ok")).stop
        == "completed"
    )
    assert len(agent.server.requests[1].data) < 10_000
