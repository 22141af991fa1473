"""The ladder, against servers that refuse in their own words."""

import base64
import json
import re

import pytest

from crystalcode.conversation import Message, ToolResult
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import events
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.store import reading
from tests.support.dialects import PROTOCOLS, Say, call, chat, sse
from tests.support.product import png
from tests.support.server import DROP, Raw, refusal

PLAIN = {"type": "object", "properties": {"a": {"type": "string"}}}


def on(protocol):
    return Choice(f"my-{protocol}", "m")


def refusing(server, objection, *script):
    """Refuses while `objection` has one, writes summaries, and otherwise follows the script."""
    left, refused = list(script), []

    def answer(request):
        if found := objection(request):
            refused.append(request)
            return refusal(found) if isinstance(found, str) else found
        step = (left.pop(0) if left else Say("ok")) if request.tool_names else Say("The story so far.")
        return step(request) if callable(step) else step

    server.otherwise = answer
    return refused


def notes(agent):
    """As front ends show them."""
    shown = [event.cause or "compacted" for event in agent.of(events.Compacted) if event.summary]
    return [event.message for event in agent.of(events.Note)] + shown


def printing(rounds, lines=1500):
    return [call("bash", command=f"seq {number} {lines}") for number in range(rounds)]


@pytest.mark.parametrize(
    ("protocol", "field", "answer", "kept"),
    [
        ("openai", "stream_options", "Unrecognized request argument supplied: stream_options", "temperature"),
        ("openai", "temperature", refusal("Unsupported value", param="temperature"), "top_p"),
        (
            "openai",
            "max_completion_tokens",
            refusal({"detail": [{"loc": ["body", "max_completion_tokens"]}]}, 422),
            "max_tokens",
        ),
        (
            "responses",
            "summary",
            "Your organization must be verified to generate reasoning summaries.",
            "effort",
        ),
        (
            "responses",
            "include",
            refusal("Encrypted content is not supported with this model.", param="include"),
            "summary",
        ),
        ("responses", "prompt_cache_key", "Unknown parameter: 'prompt_cache_key'.", "store"),
        ("responses", "strict", "Unknown parameter: 'tools[0].strict'.", "tools"),
        ("anthropic", "cache_control", "system.0.cache_control: Extra inputs are not permitted", "thinking"),
        ("anthropic", "display", "thinking.adaptive.display: Extra inputs are not permitted", "thinking"),
        ("anthropic", "output_config", "output_config: Extra inputs are not permitted", "thinking"),
        ("gemini", "thinkingLevel", "Thinking level is not supported for this model.", "maxOutputTokens"),
        ("gemini", "thinkingConfig", "This model only works in thinking mode.", "maxOutputTokens"),
        ("ollama", "think", '"m" does not support thinking', "num_ctx"),
    ],
)
def test_a_field_that_the_server_names_is_dropped_for_the_session(
    product, open_agent, server, protocol, field, answer, kept
):
    product.define_model(temperature=1, topP=1, maxTokens=900, thinking=True, thinkingEfforts=["low"])
    agent = open_agent(choice=on(protocol), overrides={Settings.thinking: "low"})
    refused = refusing(server, lambda request: f'"{field}":' in request.text and answer, call("list"))
    assert [agent.turn().stop, agent.turn().stop] == ["completed"] * 2, agent.notes
    assert (len(refused), len(notes(agent))) == (1, 1) and f'"{kept}":' in server.requests[-1].text


def test_several_fields_make_one_note_and_a_wrong_guess_is_taken_back(product, open_agent, server):
    product.define_model(temperature=1, topP=1)
    words = {"stream_options": "No stream_options.", "top_p": "Do not set top_p beside a temperature."}
    refusing(server, lambda request: next((words[name] for name in words if name in request.body), None))
    agent = open_agent()
    assert agent.turn().stop == "completed" and len(notes(agent)) == 1 and "stream_options" in agent.notes
    assert not {"stream_options", "top_p"} & server.requests[-1].body.keys()


@pytest.mark.parametrize("field", ["inference_geo", "store"])
def test_a_field_that_guards_the_user_s_data_is_never_dropped(product, open_agent, server, field):
    product.reach_here(
        "lab", "responses", models={"m": {"contextWindow": 99_000}}, extraBody={"inference_geo": "eu"}
    )
    refusing(server, lambda request: field in request.body and f"Unknown parameter: {field}")
    agent = open_agent(choice=Choice("lab", "m"))
    assert (agent.turn().stop, len(server.requests)) == ("failed", 1) and field in agent.notes


@pytest.mark.parametrize(
    ("said", "sent"),
    [
        ("max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens", 8192),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (
            "This model's maximum context length is 32768 tokens. You asked 34100 (32000 completion).",
            8192,
        ),
        ("max_tokens is invalid", 4096),
    ],
)
def test_an_output_limit_comes_down_to_the_server_s(open_agent, server, said, sent):
    refusing(server, lambda request: request.body["max_tokens"] > 8192 and said)
    assert open_agent(choice=on("anthropic")).turn().stop == "completed"
    assert [request.body["max_tokens"] for request in server.requests] == [32_000, sent]


def test_tools_on_chat_completions_turn_reasoning_off_where_they_must(product, open_agent, server):
    product.define_model(thinking=True, thinkingEfforts=["high"])
    said = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
    refusing(server, lambda request: request.body.get("reasoning_effort") != "none" and said)
    agent = open_agent(overrides={Settings.thinking: "high"})
    assert agent.turn().stop == "completed" and notes(agent)[0].endswith("after turning reasoning off.")


def test_a_gateway_that_wants_reasoning_back_gets_it(agent, server):
    def objection(request):
        said = [message for message in request.body["messages"] if message["role"] == "assistant"]
        return (
            any("reasoning_content" not in m for m in said) and "The `reasoning_content` must be passed back."
        )

    refusing(server, objection, Say("", [("list", {})], "my musing"))
    assert agent.turn().stop == "completed" and "my musing" in server.requests[-1].text


def test_a_side_request_is_repaired_too(product, open_agent, server):
    agent = open_agent()
    refusing(
        server,
        lambda request: "max_completion_tokens" in request.body and refusal("max_completion_tokens?", 422),
    )
    agent.turn()
    agent.command("/compact full")
    assert agent.session.thread.items[0].role == "summary" and "max_tokens" in server.requests[-1].body


@pytest.mark.parametrize("protocol", ["responses", "anthropic", "gemini"])
def test_refused_signatures_are_left_out(open_agent, server, protocol):
    said = "The encrypted content could not be verified." if protocol == "responses" else "Invalid signature"
    refusing(server, lambda request: "sealed" in request.text and said, Say("Looking.", [("list", {})], "hm"))
    agent = open_agent(choice=on(protocol))
    assert agent.turn().stop == "completed" and len(server.requests[-1].results) == 1


@pytest.mark.parametrize(
    "words",
    [
        "tools.{index}.custom.input_schema: JSON schema is invalid.",
        "Invalid schema for function '{name}': it is wrong.",
        "* GenerateContentRequest.tools[0].function_declarations[{index}].parameters: no",
        "json: cannot unmarshal a value into a tool's parameters",
        "Bad request",
    ],
)
def test_the_tool_whose_schema_is_refused_is_left_out(product, open_agent, server, words):
    odd = {"type": "object", "properties": {"a": {"type": "string", "format": "odd"}}}
    product.add_tools(bad=odd, worse=odd, good=PLAIN)

    def objection(request):
        names = request.tool_names
        return next(
            (words.format(index=names.index(n), name=n) for n in ("bad", "worse") if n in names), None
        )

    refused, agent = refusing(server, objection, call("good", a="x"), call("bad")), open_agent()
    assert agent.turn().stop == "completed" and len(refused) <= 2 and len(notes(agent)) == 1
    good, bad = server.requests[-1].results
    assert (
        '"x"' in good and "not available" in bad and {"read", "query"} <= set(server.requests[-1].tool_names)
    )


def test_a_server_that_refuses_every_tool_does_not_get_a_model_without_any(agent, server):
    refused = refusing(server, lambda request: request.tool_names and "tools[0]: unknown form")
    assert (agent.turn().stop, len(refused)) == ("failed", 3) and "read" in agent.session.tools()


def test_tools_past_the_server_s_count_are_left_out(product, open_agent, server):
    tools = [{"name": f"t{number}", "description": "d", "schema": PLAIN} for number in range(140)]
    product.extend("tools/many", {"tools.json": {"runner": "exec", "command": ["cat"], "tools": tools}})
    refusing(server, lambda request: len(request.tool_names) > 128 and "Invalid 'tools': array too long.")
    assert open_agent().turn().stop == "completed" and len(server.requests[-1].tool_names) == 128


class TestImages:
    @pytest.fixture(autouse=True)
    def pictures(self, product):
        product.define_model(imageInput=True)
        for number in range(1, 7):
            product.write(f"{number}.png", png(number))
        product.write("bad.png", png(padding=999))

    @staticmethod
    def sent(request):
        found = map(base64.b64decode, re.findall(r"iVBOR[\w+/=]*", request.text))
        return ["bad" if len(data) > 999 else data[19] for data in found]

    @staticmethod
    def viewing(*names):
        return Say(calls=[("view_image", {"path": f"{name}.png"}) for name in names])

    @pytest.mark.parametrize("protocol", PROTOCOLS)
    def test_only_the_refused_one_becomes_a_line_and_stays_so_on_resume(self, open_agent, server, protocol):
        script = self.viewing(1), self.viewing(2, "bad")
        refused = refusing(server, lambda r: "bad" in self.sent(r) and "Could not process image", *script)
        agent = open_agent(choice=on(protocol))
        assert agent.turn().stop == "completed" and len(notes(agent)) == 1
        agent.session.close()
        assert open_agent(choice=on(protocol), resume=agent.session.thread.log.id).turn().stop == "completed"
        assert self.sent(server.requests[-1]) == [1, 2] and "Image #3 is left out" in server.requests[-1].text
        assert len(refused) == 2 and ToolResult in map(
            type, archived := list(reading.archive(agent.session.thread.log.path))
        )
        assert any(item[1] == "\u2063[Image #3]" for item in archived)

    @pytest.mark.parametrize("answer", ["Too many images.", refusal("", 413), "No."])
    def test_of_too_many_the_oldest_go(self, open_agent, server, answer):
        refusing(server, lambda r: len(self.sent(r)) > 4 and answer, *map(self.viewing, range(1, 7)))
        assert open_agent().turn().stop == "completed" and self.sent(server.requests[-1]) == [4, 5, 6]

    @pytest.mark.parametrize("status", [404, 500])
    def test_a_server_that_takes_none(self, open_agent, server, status):
        said = refusal("image input is not supported", status)
        refusing(server, lambda request: self.sent(request) and said, self.viewing(1))
        agent = open_agent()
        assert agent.turn().stop == "completed" and not agent.of(events.Retrying)


@pytest.mark.parametrize(
    ("answer", "most"),
    [
        ("The input is too long for this model.", 1),
        ("prompt token count of 17001 exceeds the limit of 15000", 1),
        ("Range of input length should be [1, 14336]", 1),
        (refusal("<html><script>var a</script>Entity</html>", 413), 1),
        (
            Raw(
                [
                    *chat(Say("Begun"))[:1],
                    *sse({"error": {"code": 500, "message": "Context size has been exceeded."}}),
                ]
            ),
            1,
        ),
        (refusal("Request too large on tokens per min (TPM): Limit 15000, Requested 19270", 429), 1),
        (refusal("BedrockException - Input is too long for requested model.", 500), 1),
        ("E1077", 2),
    ],
)
def test_an_overflow_in_any_words_is_compacted_and_the_window_learned(agent, server, answer, most):
    refused = refusing(server, lambda request: len(request.data) > 60_000 and answer, *printing(40))
    assert agent.turn(text="Count.").stop == "completed", agent.notes
    assert (
        len(refused) == most and "Count." in server.requests[-1].text and agent.session.model.window < 16_000
    )
    assert "Begun" not in server.requests[-1].text


def test_a_resumed_conversation_far_past_the_real_window(agent, server):
    agent.session.thread.record([Message(role, "word " * 2000) for role in ("user", "assistant") * 30])
    refusing(server, lambda request: len(request.data) > 40_000 and "Input is too long.")
    assert agent.turn().stop == "completed", agent.notes


def test_a_passing_refusal_does_not_shrink_the_window(agent):
    script = *printing(3), refusal("E1"), Say("The story so far."), Say("ok")
    assert agent.turn(*script).stop == "completed" and agent.session.model.window == 200_000


@pytest.mark.parametrize("status", [400, 403])
def test_a_result_that_a_filter_refuses_is_left_out_and_nothing_else(product, agent, server, status):
    product.write("f", "POISON")
    refusing(
        server,
        lambda r: "POISON" in r.text and refusal("Blocked", status),
        *printing(3),
        call("read", path="f"),
    )
    assert agent.turn().stop == "completed" and agent.session.thread.items[0] == Message("user", "do it")
    *counted, poisoned = server.requests[-1].results
    assert all("1500" in text for text in counted) and len(counted) == 3 and "Left out" in poisoned
    assert "POISON" in str(list(reading.archive(agent.session.thread.log.path)))


def test_a_refused_message_or_call_does_not_block_what_follows(agent, server):
    refusing(server, lambda request: "POISON" in request.text and "Blocked", call("grep", pattern="POISON"))
    assert [agent.turn(text=text).stop for text in ("POISON", "Something else")] == ["failed", "completed"]


def test_the_ladder_is_short_repeats_nothing_and_ends_in_the_server_s_reason(product, open_agent, server):
    product.define_model(imageInput=True)
    product.write("a.png", png())
    agent = open_agent()
    agent.turn(call("view_image", path="a.png"), *printing(5), Say("ok"))
    before = list(agent.session.thread.items)
    refused = refusing(server, lambda request: "The moon is wrong.")
    assert agent.turn(text="More.").stop == "failed" and agent.notes == "The moon is wrong. (HTTP 400)"
    assert len({request.data for request in refused}) == len(refused) <= 8
    assert agent.session.thread.items == [*before, Message("user", "More.")]


DAILY = {"@type": "QuotaFailure", "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}


@pytest.mark.parametrize(
    "answer",
    [
        refusal("You exceeded your current quota", 429, details=[DAILY, {"retryDelay": "0s"}]),
        refusal("Rate limit exceeded: free-models-per-day", 429),
        refusal("Your credit balance is too low"),
        refusal("API key not valid."),
    ],
)
def test_what_no_repair_or_wait_can_mend_is_sent_once(agent, server, answer):
    agent.turn(*printing(3), Say("ok"))
    refused = refusing(server, lambda request: answer)
    assert (agent.turn().stop, len(refused)) == ("failed", 1)


def counting(count):
    """A script step whose usage is what `count` makes of the request's true size."""
    return lambda say: lambda request: Say(say.text, say.calls, tokens=(count(len(request.data) // 4), 9))


@pytest.mark.parametrize("window", [4096, 8192])
def test_a_server_that_silently_cuts_counts_as_overflowing(agent, server, window):
    script = [*printing(25, 300), Say("Done.")]
    cut = []

    def answer(request):
        size = len(request.data) // 4
        if size > window:
            cut.append(size)
            return Say("A guess.", tokens=(window, 9))
        step = script.pop(0) if request.tool_names else Say("The story so far.")
        return Say(step.text, step.calls, tokens=(size, 9))

    agent.session.thread.record([Message(role, "word " * 1000) for role in ("user", "assistant") * 8])
    server.otherwise = answer
    assert agent.turn().stop == "completed" and agent.session.thread.items[-1].text == "Done.", agent.notes
    assert (
        len(cut) == 1
        and agent.session.model.window == window
        and "A guess." not in str(agent.session.thread.items)
    )


def test_a_count_that_stops_growing_is_a_cut_at_once(agent, server):
    refusing(server, lambda request: None, *map(counting(lambda size: min(size, 8192)), printing(6)))
    agent.turn()
    sent = [len(request.data) // 4 for request in server.requests]
    assert agent.session.model.window == 8192 and sum(size > 9000 for size in sent) == 1


def test_a_count_that_stops_growing_across_resumes_is_a_cut(product, server):
    server.otherwise = lambda request: Say("Noted.", tokens=(min(len(request.data) // 4, 4096), 9))
    task = " ".join(f"note{number} apple" for number in range(450))
    flags = ["--resume", product.run(task=task).session]
    notes = [note["message"] for _ in range(2) for note in product.run(flags=flags, task=task).of("note")]
    assert any("Compacted" in note for note in notes), notes


def test_a_table_of_rules_takes_few_tokens_and_is_no_cut(product, agent):
    product.write("table", f"+{'-' * 98}+\n" * 400)
    script = call("bash", command="cat table"), Say("ok", tokens=(4000, 9))
    assert agent.turn(*script).stop == "completed" and not agent.of(events.Compacting)


def test_a_cut_that_nothing_mends_is_no_success(product, server):
    outcome = product.run(*[Say("A guess.", tokens=(4096, 9))] * 3, task="word " * 20_000)
    assert (
        outcome.code == 3
        and "read only 4,096 tokens" in outcome.of("error")[0]["message"]
        and not outcome.of("text")
    )


@pytest.mark.parametrize(
    "count",
    [lambda size: 100, lambda size: size * 6 // 10, lambda size: 2300 if size < 2400 else 1600],
    ids=["a placeholder", "a thrifty tokenizer", "only what was not cached"],
)
def test_low_counts_that_are_no_cut(agent, server, count):
    refusing(server, lambda request: None, *map(counting(count), [*printing(12), Say("Done.")]))
    assert agent.turn().stop == "completed" and not agent.of(events.Compacting)


@pytest.mark.parametrize(("window", "files"), [(32_000, 3), (32_000, 12), (8000, 30)])
def test_results_that_fill_the_window_are_cut_and_seen_before_any_summary(
    product, open_agent, server, window, files
):
    product.define_model(contextWindow=window)
    for number in range(files):
        product.write(f"f{number}", f"the text of file {number}\n" * 3000)
    agent = open_agent()
    agent.session.thread.record([Message("user", "earlier"), Message("assistant", "word " * (window // 3))])
    refusing(
        server,
        lambda request: None,
        Say(calls=[("read", {"path": f"f{n}"}) for n in range(files)], tokens=None),
    )
    assert agent.turn().stop == "completed", agent.notes
    assert all(f"the text of file {n}" in text for n, text in enumerate(server.requests[-1].results))
    assert len(server.requests[-1].results) == files and len(server.requests[-1].data) < 4 * window
    assert not any(
        "the text of file" in request.text for request in server.requests if not request.tool_names
    )


def test_text_on_screen_is_kept_when_the_stream_fails_for_good(agent):
    begun = Raw([*chat(Say("So far", step=99))[:1], DROP])
    assert agent.turn(begun, refusal("busy", 503), refusal("busy", 503)).stop == "failed"
    assert list(reading.archive(agent.session.thread.log.path))[-1] == Message("assistant", "So far")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_blank_text_is_sent(product, open_agent, server, protocol):
    product.extend(
        "tools/quiet",
        {"tools.json": {"runner": "exec", "command": ["echo", " "], "description": "d", "schema": PLAIN}},
    )
    agent = open_agent(choice=on(protocol))
    agent.session.thread.record([Message("user", "a"), Message("assistant", " \n"), Message("user", " ")])
    assert agent.turn(Say("\n\n", [("quiet", {})]), Say("ok")).stop == "completed"
    blank = re.findall(r'"(?:text|content|output)":("(?:\s|\\n)*")', server.requests[-1].text)
    assert [text for text in map(json.loads, blank) if text or protocol != "ollama"] == []
