"""Replies that are of no use as they stand: written-out, doubled, cut, empty or going in circles."""

import json
import os
import re

import pytest

from crystalcode.conversation import Message
from crystalcode.engine.agent import repeats
from crystalcode.engine.contract import events
from crystalcode.engine.models.selector import Choice
from tests.support.dialects import Say, call, sse
from tests.support.server import Raw

JSON = '{"name": "write", "arguments": {"path": "made", "contents": "hi"}}'
QWEN = (
    "<function=write>\n<parameter=path>\nmade\n</parameter>\n"
    "<parameter=contents>\nhi\n</parameter>\n</function>"
)
GLM = (
    "write\n<arg_key>path</arg_key>\n<arg_value>made</arg_value>\n"
    "<arg_key>contents</arg_key><arg_value>hi</arg_value>"
)
FORMS = [
    *(
        form.format(body)
        for body in (JSON, QWEN, GLM)
        for form in ("<tool_call>{}</tool_call>", "{}\n</tool_call>", "<tool_call>\n{}")
    ),
    JSON,
    QWEN,
    f"<tools>{JSON}</tools><|im_end|>",
    JSON.replace('"name"', '"tool"').replace('"arguments"', '"args"'),
    JSON.replace("write", "Write").replace('"path"', '"file_path"'),
    json.dumps({"tool_calls": [{"type": "function", "function": json.loads(JSON)}]}),
    '[TOOL_CALLS]write[ARGS]{"path": "made", "contents": "hi"}',
    '<function_calls><invoke name="write"><parameter name="path">made</parameter>'
    '<parameter name="contents">hi</parameter></invoke></function_calls>',
]


@pytest.mark.parametrize("place", ["alone", "after prose", "in reasoning"])
@pytest.mark.parametrize("form", FORMS)
def test_a_written_call_runs_with_no_further_round(product, agent, server, form, place):
    text = form if place == "alone" else f"I will make the file.\n\n{form}"
    reply = Say(reasoning=text) if place == "in reasoning" else Say(text)
    assert agent.turn(reply, Say("Done."))[:3] == ("completed", 2, 1)
    assert (product.workspace / "made").read_text() == "hi"
    assert (Message("assistant", "I will make the file.") in agent.session.thread.items) == (
        place == "after prose"
    )


@pytest.mark.parametrize(
    "prose", ["Let me make it ", "I found that it does not exist. Now the fix:\n", "Creo el archivo.\n"]
)
def test_prose_that_acts_is_no_quotation(agent, prose):
    assert agent.turn(Say(f"{prose}<tool_call>{JSON}</tool_call>"), Say("Done."))[:3] == ("completed", 2, 1)


@pytest.mark.parametrize("shown", ["cat -n notes", "diff -u /dev/null notes", "jq -Rs . notes"])
def test_markup_never_runs_however_a_command_showed_it(product, agent, shown):
    markup = f"<tool_call>{QWEN}</tool_call>".replace("hi", 'one "line"\nand another')
    product.write("notes", markup)
    assert agent.turn(call("bash", command=shown), *[Say(f"Now.\n{markup}")] * 2)[:3] == ("completed", 3, 1)


def test_several_calls_whose_values_hold_markup(product, agent):
    contents = f"```\n<tool_call>\n{QWEN}\n</tool_call>\n```".replace("</parameter>\n", "</parameter>.")
    first = QWEN.replace("hi", contents).replace("made", "doc", 1)
    agent.turn(Say(f"Two files.<tool_call>{first}</tool_call>\n<tool_call>{JSON}</tool_call>"), Say("Done."))
    assert (
        sorted(os.listdir(product.workspace)) == ["doc", "made"]
        and (product.workspace / "doc").read_text() == contents
    )


@pytest.mark.parametrize(
    ("text", "is_asked"),
    [
        (f"```json\n{JSON}\n```", True),
        (f"Like so:\n````\n```\n<tool_call>{QWEN}</tool_call>\n```\n````", True),
        (f"For example, a call looks like this:\n<tool_call>{JSON}</tool_call>", True),
        (f"<tool_call>{JSON}</tool_call>\nThat would make it.", True),
        (f"<tool_call>{JSON[:-9]}</tool_call>", True),
        (JSON[:-1], True),
        *[
            (f"{lead}\n<tool_call>{JSON}</tool_call>", True)
            for lead in ("I will not run this:", "Shall I?", "例如：")
        ],
        ('```\n<tool_call>{"name": "get_weather", "arguments": {}}</tool_call>\n```', False),
        ("<tool_call> opens one and </tool_call> closes it.", False),
        (f"The form is:\n```\n{QWEN}\n```\nThat is all.", False),
        (f"Qwen writes `<tool_call>{JSON}</tool_call>`", False),
        (f"Quoting.\n> <tool_call>{JSON}</tool_call>", False),
        ('{"name": "Ada", "arguments": {}}', False),
        ("Models use <tool_call> tags and <function=name> too.", False),
    ],
)
def test_markup_that_may_be_quoted_never_runs(product, agent, server, text, is_asked):
    assert agent.turn(Say(text), Say("I was only showing it."))[:3] == ("completed", 1 + is_asked, 0)
    assert ("real tool call" in server.requests[-1].text) == is_asked and Message(
        "assistant", text
    ) in agent.session.thread.items


@pytest.mark.parametrize("lead", ["", "Here it is.\n"])
@pytest.mark.parametrize("again", [f"<tool_call>\n{QWEN}\n</tool_call>", JSON], ids=["as it is", "reworded"])
def test_markup_from_a_file_never_runs(product, agent, lead, again):
    product.write("notes", f"Hello.\n<tool_call>\n{QWEN}\n</tool_call>\n")
    assert agent.turn(call("read", path="notes"), *[Say(lead + again)] * 2).stop == "completed"
    assert os.listdir(product.workspace) == ["notes"]


@pytest.mark.parametrize(
    "reply",
    [
        Say(""),
        Say(" \n", reasoning="hm"),
        Say(f"```\n{JSON}\n```"),
        Say(f"Let me write it:\n```\n{JSON}\n```"),
        Say(f"{JSON}\nDone."),
    ],
)
def test_a_reply_that_stays_useless_is_no_success(product, server, reply):
    outcome = product.run(call("list"), *[reply] * 9)
    assert (outcome.code, len(server.requests)) == (2, 4) and "asked again twice" in outcome.of("error")[0][
        "message"
    ]


def test_an_empty_reply_is_asked_again_each_time_and_the_reminder_is_not_the_user_s(open_agent, server):
    agent = open_agent("audit")
    verdict = Say('{"outcome": "allow", "risk_level": "low", "user_authorization": "high"}')
    script = [call("list"), Say(""), Say("")] * 2
    assert agent.turn(*script, call("bash", command="touch a"), verdict, Say("Done.")).stop == "completed"
    assert re.findall(r'\[user\] "(.*)"', server.requests[-2].body["messages"][-1]["content"]) == ["do it"]


def deltas(*parts):
    events = [{"choices": [{"delta": {"tool_calls": [part]}}]} for part in parts]
    return Raw(sse(*events, {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}))


COUNT = '{"command":"echo x >>count"}'
WHOLE = {"index": 0, "id": "a", "function": {"name": "bash", "arguments": COUNT}}


def part(arguments, **fields):
    return {"index": 0, "function": {"arguments": arguments, **fields.pop("function", {})}, **fields}


@pytest.mark.parametrize(
    "parts",
    [
        [part("{}", id="a", function={"name": "bash"}), part(COUNT[:9]), part(COUNT[9:])],
        [part("{}", id="a", function={"name": "bash"}), WHOLE],
        [WHOLE, WHOLE],
        [WHOLE, {**WHOLE, "index": 1}],
        [WHOLE, part("{}")],
        [{**WHOLE, "id": None}] * 2,
        [
            part(COUNT[:9], id="a", function={"name": "bash"}),
            part(COUNT[9:]),
            part(json.dumps(json.loads(COUNT))),
        ],
    ],
)
def test_what_a_gateway_sends_twice_runs_once(product, agent, server, parts):
    assert agent.turn(deltas(*parts), Say("ok"))[:3] == ("completed", 2, 1)
    assert (product.workspace / "count").read_text() == "x\n"


def test_a_call_that_the_model_makes_twice_runs_twice(product, agent):
    agent.turn(deltas(WHOLE, {**WHOLE, "index": 1, "id": "b"}), Say("ok"))
    assert (product.workspace / "count").read_text() == "x\nx\n"


@pytest.mark.parametrize(
    ("protocol", "finish"),
    [
        ("openai", "length"),
        ("responses", "max_output_tokens"),
        ("anthropic", "max_tokens"),
        ("gemini", "CONTINUATION"),
        ("ollama", "length"),
    ],
)
@pytest.mark.parametrize("form", ["call", "written", "lost"])
def test_a_cut_call_never_runs_and_the_model_is_told(product, open_agent, server, protocol, finish, form):
    calls = [("bash", {"command": "touch ran"})] * 2 if form == "call" else []
    cut = Say(f"<tool_call>{JSON[:-9]}" if form == "written" else "", calls, finish=finish)
    agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
    assert agent.turn(cut, Say("Smaller, then.")).stop == "completed"
    assert "Send less" in server.requests[1].text and not os.listdir(product.workspace)
    assert agent.turn(*[cut] * 9)[:3] == ("output_truncated", 3, 0)


def test_a_cut_answer_stops_the_turn_and_the_model_hears_of_it_next(agent, server):
    assert agent.turn(Say("Half", finish="length")).stop == "output_truncated"
    agent.turn(Say("ok"), text="continue")
    assert "output limit" in server.requests[1].text


@pytest.mark.parametrize(
    ("protocol", "finish"), [("gemini", "MALFORMED_FUNCTION_CALL"), ("deepseek", "aborted")]
)
def test_a_reply_that_the_server_gave_up_is_retried(open_agent, protocol, finish):
    agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
    assert (
        agent.turn(Say(finish=finish), Say("ok"))[:2] == ("completed", 1)
        and len(agent.of(events.Retrying)) == 1
    )


@pytest.mark.parametrize("calls", [[("read", {"path": "absent"})], [("list", {}), ("tree", {})]])
def test_a_loop_is_remarked_on_at_the_third_time_and_stopped_at_the_twentieth(product, server, calls):
    outcome = product.run(*[Say(calls=calls)] * 30)
    assert (outcome.code, len(server.requests), outcome.of("stopped")[0]["status"]) == (
        3,
        20,
        "repeated_call",
    )
    assert [repeats.REMARK in request.text for request in server.requests[:5]] == [False] * 3 + [True] * 2
    assert product.run(Say("ok"), flags=["--resume", outcome.session]).code == 0


def test_new_results_or_new_work_between_are_no_loop(agent, server):
    growing = [call("bash", command="echo x >>count; wc -l count")] * 4
    mixed = [Say(calls=[("todoread", {}), ("write", {"path": "a", "contents": f"{n}"})]) for n in range(4)]
    agent.turn(*growing, *mixed, Say("ok"))
    assert repeats.REMARK not in server.requests[-1].text


def test_waiting_for_a_running_task_is_no_loop(agent, server):
    task = agent.succeeds("bash_start", command="sleep 30").split()[-1]
    agent.session.thread.items.clear()
    waits = [call("bash_status", taskId=task)] * 21 + [call("bash", command="sleep 0")] * 4
    assert (
        agent.turn(*waits, Say("ok")).stop == "completed" and repeats.REMARK not in server.requests[-1].text
    )
    assert agent.turn(call("bash_stop", taskId=task), *waits).stop == "repeated_call"


def test_a_tool_that_cannot_be_used_is_not_offered(product, server):
    product.run(Say("ok"), flags=["--disable-tool", "bash_start"])
    product.extend("skills/own", {"SKILL.md": "---\nname: own\ndescription: d\n---\ntext"})
    product.run(Say("ok"))
    without, with_them = (set(request.tool_names) for request in server.requests)
    assert with_them - without == {
        "skill",
        "bash_start",
        "bash_status",
        "bash_logs",
        "bash_write",
        "bash_stop",
    }
