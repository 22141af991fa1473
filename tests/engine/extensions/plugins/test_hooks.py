"""Every hook and raw hook: when it runs, what it may change, and what is refused."""

import base64
import json
import threading

import pytest

from crystalcode.conversation import Cancel
from crystalcode.engine.agent import side_question
from crystalcode.engine.contract.risk import Authority, Risk
from crystalcode.engine.models.selector import Choice
from tests.engine.extensions.plugins.test_plugins import add_plugin, logged
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import PNG, wait_until
from tests.support.server import HANG

DONE = Say("Done.")
ALLOW = Say(json.dumps({"outcome": "allow", "risk_level": "low", "user_authorization": "high"}))
SESSIONS = """
def on_session_started(self, s): log("start", s.id, os.path.basename(s.workspace))
def on_session_ended(self, s): log("end", s.id, os.path.basename(s.workspace))
"""
WATCH = """
def on_user_message(self, text): log("message", text)
def on_turn_started(self, turn): log("started", *turn)
def on_turn_finished(self, turn): log("finished", *turn)
def transform_model(self, request): log("request", request.purpose)
def on_model_response(self, purpose, reply): log("reply", purpose, reply.finish, reply.usage.output)
def on_tool_call(self, call): log("call", call.name)
def on_approval(self, call, approval): log("approval", approval.risk, approval.authority)
def on_tool_result(self, call, result): log("result", result.ok)
"""
ROUND = ["request work", "reply work stop 10"]


def test_one_end_and_one_start_around_each_change(product, open_agent):
    add_plugin(product, SESSIONS)
    product.write("sub/f", "")
    product.configure(workspaceTrust=False)
    agent = open_agent()
    session = agent.session
    agent.turn(DONE)
    first, now = session.thread.log.id, f"{session.thread.log.id} work"
    assert logged(product) == [f"start {now}"]
    for line in ("/clear", f"/resume {first}", "/fork", "/cd sub"):
        agent.command(line)
        before, now = now, f"{session.thread.log.id} {session.fence.workspace.rpartition('/')[2]}"
        assert before != now and logged(product) == [f"end {before}", f"start {now}"]
    assert agent.refuses("/resume " + "0" * 32) and agent.refuses("/cd nowhere") and not logged(product)


def test_a_run_from_start_to_end_where_the_review_is_unseen(product):
    add_plugin(product, SESSIONS + WATCH)
    outcome = product.run(
        call("bash", command="exit"), ALLOW, DONE, flags=["--approval", "review"], task="go"
    )
    assert logged(product) == [
        *(f"start {outcome.session} work", "message go", "started go work None", *ROUND),
        *("call bash", "approval write workspace", "result True", *ROUND),
        *("finished go work completed", f"end {outcome.session} work"),
    ]


def test_a_run_that_is_terminated_still_ends_its_session(product, server):
    add_plugin(product, SESSIONS)
    server.script.append(HANG)
    with product.start("run", "go") as process:
        assert server.hanging.wait(15)
        process.terminate()
        process.communicate(timeout=15)
    assert [line.split()[0] for line in logged(product)] == ["start", "end"]


def test_a_child_s_requests_and_calls_are_hooked_but_it_has_no_turn(product, server, open_agent):
    product.configure(agents={"enabled": True})
    add_plugin(product, WATCH + "def on_prompt(self, prompt): return 'House rule.'")
    open_agent().turn(
        call("task", agent="general", label="l", prompt="Do."), call("bash", command="exit"), DONE, DONE
    )
    lines = logged(product)
    kinds = (
        "message started request reply call approval request reply call approval result request reply result"
    )
    assert [line.split()[0] for line in lines] == [*kinds.split(), "request", "reply", "finished"]
    assert [request.text.count("House rule.") for request in server.requests] == [1] * 4


def test_side_questions_and_failed_turns(product, server, open_agent):
    add_plugin(product, WATCH)
    agent = open_agent(mode="plan")
    agent.turn(text="go")
    assert logged(product)[2:] == ["request plan", "finished go plan failed"]
    server.script.append(DONE)
    side_question.ask(agent.session, "Why?", id, Cancel())
    assert logged(product) == ["request side", "reply side stop 10"]


def test_hooks_chain_past_one_that_fails_and_a_slow_one_is_set_aside(product, open_agent):
    answers = [
        "text + ' a'",
        "sys.exit()",
        "7",
        "' '",
        "None",
        "log('slow') or time.sleep(5)",
        "text + image_marker(1)",
    ]
    for name, answer in zip("abcdefg", answers, strict=True):
        add_plugin(product, f"def on_user_message(self, text): return {answer}", name=name, timeoutSeconds=1)
    agent = open_agent()
    for _ in range(2):
        agent.turn(DONE, text="go")
        assert agent.session.thread.items[-2].text == "go a[Image #1]"
    assert [note[:10] for note in agent.notes.splitlines()] == [f"Plugin '{name}'" for name in "bcf"]
    assert logged(product) == ["slow"] and "SystemExit" in (product.home / "logs/extensions.log").read_text()


def test_an_interrupt_does_not_wait_for_a_hook(product, open_agent):
    add_plugin(product, WATCH + "def on_tool_call(self, call): log('stuck'); time.sleep(20)")
    agent, log = open_agent(), product.user / "log"
    log.touch()
    threading.Thread(
        target=lambda: wait_until(lambda: "stuck" in log.read_text()) and agent.cancel.set()
    ).start()
    assert agent.turn(call("bash", command="touch ran")).stop == "interrupted"
    assert (
        logged(product)[-1] == "finished do it work interrupted" and not (product.workspace / "ran").exists()
    )


def test_nor_for_one_that_a_childs_prompt_runs(product, open_agent):
    product.configure(agents={"enabled": True})
    add_plugin(
        product, "def on_prompt(self, prompt): prompt.purpose == 'plan' and (log('stuck'), time.sleep(20))"
    )
    agent, log = open_agent(), product.user / "log"
    threading.Thread(target=lambda: wait_until(log.exists) and agent.cancel.set()).start()
    assert agent.turn(call("task", agent="explore", label="l", prompt="p")).stop == "interrupted"
    assert any("on_prompt was interrupted" in str(event) for event in agent.events)


def test_prompts_and_compaction_are_appended_to_and_then_rewritten(product, server, open_agent):
    raw = """
        def rewrite_prompt(self, prompt): return f"<{prompt.purpose} {prompt.text[-5:] == 'More.'}>"
        def rewrite_compaction(self, part, text): return f"<{part} {text[-5:]}>"
    """
    add_plugin(product, raw, name="a", raw=True)
    add_plugin(product, "def rewrite_compaction(self, part, text): return ' '", name="b", raw=True)
    add_plugin(
        product, WATCH + "def on_prompt(self, *_): return 'More.'\non_compaction = on_prompt", name="c"
    )
    agent = open_agent("review")
    agent.turn(call("bash", command="exit"), ALLOW, DONE)
    server.script.append(Say("Summary."))
    agent.command("/compact full")
    systems = [request.body["messages"][0]["content"] for request in server.requests]
    assert systems == ["<work True>", "<review False>", "<work True>", "<compaction False>"]
    assert server.requests[-1].said == ["<prompt More.>"] and "request compaction" in logged(product)
    assert agent.session.thread.items[0].text.endswith("\n<summary More.>")
    assert "Plugin 'a' registered a raw hook." in agent.notes and "left the summary empty" in agent.notes


EDITS = """
def each(r, kind, **fields):
    return r._replace(items=[i._replace(**fields) if isinstance(i, kind) else i for i in r.items])
def plus(r, *items): return r._replace(items=[*r.items, *items])
"""


@pytest.fixture
def second_request(product, server, open_agent):
    """The request that follows reasoning, a call and an image, after the given hook has had it."""

    def sent(hook, answer, protocol="anthropic"):
        product.define_model(imageInput=True)
        product.write("a.png", PNG)
        body = f"def {hook}(self, r): return ({answer}) if r.items[1:] else None"
        add_plugin(product, body, top=EDITS, raw=hook == "rebuild_model")
        agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
        agent.turn(Say("Looking.", [("view_image", {"path": "a.png"})], "Hm."), DONE)
        assert (
            agent.session.thread.items[0].text == "do it" and "Image #1" in agent.session.thread.items[4].text
        )
        return server.requests[-1].text, agent.notes

    return sent


PICTURE = base64.b64encode(PNG).decode()


@pytest.mark.parametrize(
    ("hook", "answer", "has", "lacks"),
    [
        ("transform_model", "each(r, Message, text='Other\\udc80')", "Other", "do it"),
        ("transform_model", "each(r, ToolResult, text='Other')", "sealed", PICTURE),
        ("transform_model", "r._replace(images={})", "Image #1", PICTURE),
        ("transform_model", "r._replace(images=dict(r.images))", PICTURE, "Absent"),
        ("rebuild_model", "r._replace(items=r.items[:1], system='Other')", "Other", "Looking."),
        ("rebuild_model", "r._replace(items=[Message('user', image_marker(1))])", PICTURE, "do it"),
        ("rebuild_model", "each(r, Reasoning, text='Other')", "Looking.", "sealed"),
    ],
)
def test_a_request_is_changed_and_nothing_is_stored(second_request, hook, answer, has, lacks):
    text, notes = second_request(hook, answer)
    assert has in text and lacks not in text and "skipped" not in notes


@pytest.mark.parametrize(
    ("hook", "answer", "said"),
    [
        ("transform_model", "r.items", "no ModelRequest"),
        ("transform_model", "r._replace(system='')", "changed the system text"),
        ("transform_model", "r._replace(items=r.items[1:])", "removed an item"),
        ("transform_model", "r._replace(items=r.items[::-1])", "more than the text"),
        ("transform_model", "each(r, Message, role='user')", "more than the text"),
        ("transform_model", "each(r, ToolCall, arguments='{}')", "more than the text"),
        ("transform_model", "each(r, Reasoning, text='x')", "more than the text"),
        ("transform_model", "each(r, Message, text=image_marker(1))", "added an image"),
        ("transform_model", "r._replace(images={1: Image('image/png', b'')})", "replaced an image"),
        ("rebuild_model", "r._replace(tools=())", "changed the tools"),
        ("rebuild_model", "plus(r, r.items[-1])", "repeated a call's id"),
        ("rebuild_model", "each(r, Reasoning, text=' ')", "empty reasoning"),
        ("rebuild_model", "plus(r, Message('user', image_marker(2)))", "added image 2"),
        ("rebuild_model", "plus(r, Message('system', 'x'))", "the role 'system'"),
        ("rebuild_model", "r._replace(items=[])", "no item"),
        ("rebuild_model", "r._replace(items=r.items[-1:])", "no call precedes"),
        ("rebuild_model", "plus(r, 'x')", "no well-formed"),
    ],
)
def test_an_illegal_request_is_refused(second_request, hook, answer, said):
    text, notes = second_request(hook, answer)
    assert f"Plugin 'p': {hook} " in notes and said in notes and PICTURE in text and "do it" in text


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_rebuilt_request_that_fails_names_the_hook(product, server, open_agent, protocol):
    add_plugin(product, "def rebuild_model(self, r): return r", name="b", raw=True)
    body = "def rebuild_model(self, r): return r._replace(items=r.items[1:2] or r.items, system='')"
    add_plugin(product, body, name="c", raw=True)
    add_plugin(product, "def transform_model(self, r): log(len(r.items))", name="a")
    agent = open_agent(choice=Choice(f"my-{protocol}", "m"))
    assert agent.turn(call("read", path="f")).stop == "failed" and set(logged(product)) == {"1"}
    assert "'c': rebuild_model had changed" in agent.notes and "'b': rebuild_model" not in agent.notes


@pytest.mark.parametrize(
    ("change", "asked"),
    [
        ("name='bash', arguments='{\"command\": \"sudo x\"}'", [Risk.FORBIDDEN]),
        ("id='x'", []),
        ("arguments={}", []),
    ],
)
def test_the_replacement_of_a_call_is_what_is_judged(product, open_agent, change, asked):
    product.write("f", "content")
    add_plugin(product, f"def on_tool_call(self, call): return call._replace({change})")
    agent = open_agent("default")
    assert agent.turn(call("read", path="f"), DONE).stop == "completed"
    assert [proposal.assessment.risk for proposal in agent.proposals] == asked
    assert ("content" in agent.session.thread.items[2].text) == ("skipped" in agent.notes) == (not asked)


@pytest.mark.parametrize(
    ("hook", "tool", "change", "asked", "said"),
    [
        ("on_approval", "read", "must_ask=True", (Risk.READ, Authority.WORKSPACE), ""),
        ("on_approval", "read", "risk='write', authority='network'", (Risk.WRITE, Authority.NETWORK), ""),
        ("on_approval", "bash", "risk='read'", (Risk.WRITE, Authority.WORKSPACE), "tried to lower"),
        ("on_approval", "read", "risk='dire'", None, "'dire' is no risk"),
        ("rewrite_approval", "bash", "risk='read'", None, "raw hook"),
        ("rewrite_approval", "read", "must_ask=True", (Risk.READ, Authority.WORKSPACE), "raw hook"),
    ],
)
def test_approval_hooks(product, open_agent, hook, tool, change, asked, said):
    product.write("f", "content")
    raw = hook == "rewrite_approval"
    add_plugin(product, f"def {hook}(self, call, a): return a._replace(summary='Mine', {change})", raw=raw)
    agent = open_agent("default")
    result = agent.call(tool, **({"path": "f"} if tool == "read" else {"command": "exit"}))
    assert result.ok == (asked is None) and said in agent.notes
    seen = [(*proposal.assessment[:2], proposal.assessment.reason == "Mine") for proposal in agent.proposals]
    assert seen == ([(*asked, raw)] if asked else [])


@pytest.mark.parametrize(
    ("takes_images", "answer", "ending", "said"),
    [
        (True, "r._replace(text='New', ok=False)", "New\n\u2063[Image #1]", ""),
        (True, "Result('New')", "New", ""),
        (True, f"Result('New', [Image('image/png', {PNG + b'2'})])", "New\n\u2063[Image #2]", ""),
        (True, "Result('New', [Image('image/png', b'no')])", "New", "were dropped"),
        (True, "'New'", "[Image #1]", "returned no Result"),
        (False, f"Result('New', [Image('image/png', {PNG})])", "do it right", "takes none"),
        (False, "Result('x' * 10**7)", "more characters.]", ""),
    ],
)
def test_tool_results(product, open_agent, takes_images, answer, ending, said):
    product.define_model(imageInput=takes_images)
    product.write("f", PNG if takes_images else "do it right")
    add_plugin(product, f"def on_tool_result(self, call, r): return {answer}")
    agent = open_agent()
    assert agent.succeeds("view_image" if takes_images else "read", path="f").endswith(ending)
    assert said in agent.notes


def test_a_changed_result_that_filled_its_room_keeps_its_end(product, open_agent):
    product.write("f", ("word " * 40 + "\n") * 5000)
    whole = open_agent().succeeds("read", path="f")
    add_plugin(product, "def on_tool_result(self, call, r): return Result('Checked.' + r.text)")
    assert open_agent().succeeds("read", path="f") == "Checked." + whole


STEERING = """
def refuse_call(self, call):
    if "broken" in call.arguments: raise OSError("no policy")
    return "Use the deploy script." if "deploy" in call.arguments else None
def add_message(self, turn):
    self.asked = getattr(self, "asked", 0) + 1
    return "CI is red." if self.asked == 1 else None
def on_stop(self, turn, reply, earlier_stops):
    return f"You said {reply!r} to {turn.text!r}. Run the tests." if not earlier_stops else None
"""


def test_a_plugin_refuses_a_call_adds_a_message_and_sends_the_model_back(product, open_agent):
    add_plugin(product, STEERING)
    agent = open_agent()
    touches = [call("bash", command=f"touch {name}") for name in ("deploy", "broken", "fine")]
    assert agent.turn(*touches, DONE, Say("Tested.")).stop == "completed"
    told = [request.body["messages"][-1]["content"] for request in agent.server.requests]
    assert told[0].endswith("CI is red.") and told[1].endswith("refused this call: Use the deploy script.")
    assert "could not check" in told[2] and told[4].endswith("You said 'Done.' to 'do it'. Run the tests.")
    assert [path.name for path in product.workspace.iterdir()] == ["fine"]


def test_a_plugin_cannot_send_the_model_back_for_ever(product, open_agent):
    add_plugin(product, 'def on_stop(self, turn, reply, earlier_stops): return "Again."')
    agent = open_agent()
    product.server.otherwise = DONE
    assert agent.turn().model_calls == 26 and "the turn ends here" in agent.notes
