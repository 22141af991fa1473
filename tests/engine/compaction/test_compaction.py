import json
from itertools import pairwise

import pytest

from crystalcode.conversation import Message, ToolCall, ToolResult
from crystalcode.engine.compaction import cuts
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import events
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.store import reading
from tests.support.dialects import PROTOCOLS, Say
from tests.support.server import document

TOO_LONG = document({"error": {"message": "prompt is too long"}}, 400)


def strict_window(window, rounds, bytes_a_token=4):
    """A model that reads a file `rounds` times, behind a server that counts tokens its own way."""
    done = []

    def answer(request):
        size = int(len(request.data) / bytes_a_token)
        if size > window:
            return TOO_LONG
        if not request.tool_names:
            return Say("The story so far.", step=99)
        done.append(request)
        if len(done) > rounds:
            return Say("All read.", tokens=(size, 5))
        return Say(
            "", [("read", {"path": "f", "limit": 20 + len(done) % 90})], "Go on.", tokens=(size, 20), step=999
        )

    return answer, done


def history(turns, result="word " * 400):
    for n in range(turns):
        yield from (
            Message("user", f"Task {n}."),
            ToolCall(f"c{n}", "read", "{}"),
            ToolResult(f"c{n}", result),
        )
        yield Message("assistant", f"Answer {n}.")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_300_rounds_finish_inside_32_000_tokens(product, open_agent, server, protocol):
    product.define_model(contextWindow=32_000)
    product.write("f", "a line of some length, to fill the window with\n" * 200)
    agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
    server.otherwise, rounds = strict_window(32_000, 300, bytes_a_token=3.3)
    assert agent.turn(text="Read it 300 times.")[:3] == ("completed", 301, 300), agent.notes
    assert max(len(request.data) for request in server.requests) <= 32_000 * 3.3
    assert all("Read it 300 times." in request.text for request in rounds)
    # Between compactions only the end of a request changes: its brackets, and a cache mark.
    stable = sum(later.data.startswith(earlier.data[:-50]) for earlier, later in pairwise(rounds))
    assert 5 < len(agent.of(events.Compacted)) == 300 - stable
    archived = list(reading.archive(agent.session.thread.log.path))
    assert sum(isinstance(item, ToolResult) and "some length" in item.text for item in archived) == 300
    agent.session.close()
    assert open_agent(resume=agent.session.thread.log.id).session.thread.items == agent.session.thread.items


@pytest.mark.parametrize("bytes_a_token", [4, 1.5])
def test_p3_a_history_at_130_percent_of_the_window_compacts(product, open_agent, server, bytes_a_token):
    product.define_model(contextWindow=32_000)
    agent = open_agent()
    agent.session.thread.record(list(history(78)))
    assert agent.session.thread.context_tokens() > 1.3 * 32_000
    server.otherwise, _ = strict_window(32_000, 0, bytes_a_token)
    assert agent.turn(text="Next.").stop == "completed", agent.notes
    summarized = "".join(request.text for request in server.requests if not request.tool_names)
    assert all(f"Task {n}." in summarized + server.requests[-1].text for n in range(78))
    assert agent.session.thread.items[0].text.startswith("## Earlier context\nThe story so far.")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (document({"error": "no"}, 401), "as it was"),
        (Say("Half a", finish="length"), "cut short"),
        (Say(""), "empty"),
        (Say("word " * 60_000, step=10**6), "gained nothing"),
    ],
)
def test_p3_a_failure_keeps_the_original_and_stops_with_the_reason(
    product, open_agent, server, answer, reason
):
    product.define_model(contextWindow=32_000)
    agent, before = open_agent(), list(history(50))
    agent.session.thread.record(before)
    server.otherwise = answer
    assert agent.turn(text="Next.").stop == "context_overflow" and reason in agent.notes
    assert agent.session.thread.items == [*before, Message("user", "Next.")]


def test_a_provider_s_overflow_compacts_once_and_tries_again(agent, server):
    agent.session.thread.record(list(history(20)))
    assert agent.turn(TOO_LONG, Say("Summary."), Say("Done."))[:2] == ("completed", 1)
    agent.session.thread.record([Message("user", "word " * 2000), Message("assistant", "word " * 2000)])
    assert agent.turn(TOO_LONG, Say("Summary."), TOO_LONG, Say("Never.")).stop == "context_overflow"
    assert len(server.script) == 1


def test_dropping_old_results_is_tried_first(product, open_agent, server):
    product.define_model(contextWindow=100_000)
    agent = open_agent()
    agent.session.thread.record(list(history(9, "word " * 8000)))
    assert agent.turn(Say("ok")).stop == "completed" and len(server.requests) == 1
    assert [result == cuts.OMITTED for result in server.requests[0].results] == [True] * 5 + [False] * 4


def test_microcompaction(product, open_agent, server):
    product.configure(microCompaction={"protectTurns": 2, "protectTokens": 600, "minimumTokens": 100})
    agent = open_agent()
    agent.session.thread.record(list(history(4)))
    agent.command("/compact micro on")
    agent.turn(Say("ok"))
    assert [result == cuts.OMITTED for result in server.requests[0].results] == [True, True, False, False]


def test_compact_by_command_with_a_separate_summarizer(product, open_agent, server):
    agent = open_agent(choice=Choice("my-anthropic", "m"))
    agent.turn(Say("One."))
    assert agent.refuses("/compact") == "Nothing earlier to compact."
    agent.turn(
        Say("", [("todowrite", {"todos": [{"id": "1", "content": "a todo"}]})], "Hm."),
        Say("Two."),
        text="second",
    )
    assert agent.command("/compact model my-gemini m") == "Summarizer: my-gemini m"
    server.script.append(Say("Brief."))
    agent.command("/compact")
    assert (server.requests[-1].protocol, "a todo" in server.requests[-1].text) == ("gemini", True)
    assert agent.turn(Say("Three.")).stop == "completed"
    assert server.requests[-1].said[:2] == ["## Earlier context\nBrief.", "second"]
    assert "sealed" not in server.requests[-1].text  # Its signature covered what is gone.
    server.script.append(Say("Briefer."))
    agent.command("/compact full")
    assert agent.session.thread.items == [Message("summary", "## Earlier context\nBriefer.")]
    assert "Brief." in server.requests[-1].text
    path = agent.command("/export json").split()[-1]
    with open(path) as file:
        assert [item["text"] for item in json.load(file)["items"] if item.get("role") == "assistant"] == [
            "One.",
            "Two.",
            "Three.",
        ]


@pytest.mark.parametrize(
    ("model", "config", "ceiling", "cap"),
    [
        ({"contextWindow": 200_000}, {}, 160_000, None),
        ({"contextWindow": 32_000, "maxTokens": 64_000}, {}, 24_000, 8000),
        ({"contextWindow": 100_000, "maxTokens": 4000}, {"compactionThreshold": 1}, 96_000, 4000),
        ({"contextWindow": 100_000, "maxTokens": 64_000}, {"reservedOutputTokens": 30_000}, 70_000, 30_000),
    ],
)
def test_window_accounting(product, open_agent, model, config, ceiling, cap):
    product.define_model(**model)
    product.configure(**config)
    session = open_agent(overrides={Settings.approval: "full"}).session
    assert (session.model.limits.ceiling, session.model.target.max_tokens) == (ceiling, cap)


@pytest.mark.parametrize("padding", [0, 200_000])
def test_answers_skills_and_tasks_outlast_any_number_of_summaries(product, open_agent, server, padding):
    product.save("skills/rules/SKILL.md", f"---\nname: rules\ndescription: d\n---\nSign it.{'x' * padding}")
    agent = open_agent()
    agent.answers = [["Only staging"]]
    batch = [
        ("skill", {"name": "rules"}),
        ("question", {"questions": [{"question": "Which database?"}]}),
        ("bash_start", {"command": "sleep 60"}),
    ]
    agent.turn(Say(calls=batch), Say("ok"))
    slim = cuts.pruned(
        [*agent.session.thread.items, *history(3)],
        agent.session.known_tools,
        turns=1,
        protected_tokens=0,
        least_tokens=0,
    )
    assert slim[: len(agent.session.thread.items)] == agent.session.thread.items
    for _ in range(2):
        server.script.append(Say("Nothing of note."))
        agent.command("/compact full")
        agent.turn(Say("ok"))
        summary = agent.session.thread.items[0].text
        assert summary.count('"Which database?": ["Only staging"]') == 1
        assert f"taskId {next(iter(agent.session.shell.tasks))}: sleep 60" in summary
        assert ("rules (load it again" if padding else "Sign it.") in summary
    assert agent.of(events.Compacted)[-1].summary == "Nothing of note."
