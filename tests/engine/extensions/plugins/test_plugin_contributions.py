"""A plugin's tools, classifiers, commands, placeholders, status fields and protocols."""

import threading

import pytest

from crystalcode.conversation import Image
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.contract import events
from crystalcode.engine.contract.risk import Authority, Risk
from crystalcode.engine.extensions import python_tools
from tests.engine.extensions.plugins.test_plugins import add_plugin, instance, logged
from tests.support.dialects import Say, call
from tests.support.product import KEY, PNG, wait_until

TOOLS = f"""
def named(name, **terms):
    def run(context: Context, picture: bool = False):
        "Does it."
        return Result(f"{{Main.name}} {{context.data_directory}}", [Image("image/png", {PNG})] * picture)
    return tool(name=name, **terms)(run)
"""


def test_tools_claim_names_after_the_built_in_ones_and_before_the_sets(product, server, open_agent):
    product.define_model(imageInput=True)
    add_plugin(product, "", "tools=[named('read'), named('one', catalogs=['work'])]", TOOLS, "a")
    add_plugin(product, "", "tools=[named('one'), named('two')]", TOOLS, "b")
    lint = {"runner": "exec", "command": ["true"], "description": "L.", "schema": {"type": "object"}}
    product.extend("tools/two", {"tools.json": lint})
    agent = open_agent()
    for omitted in ("read of the plugin a", "one of the plugin b", "two of the tool set"):
        assert f"Omitted the tool {omitted}" in agent.notes
    assert agent.succeeds("one") == f"a {product.home}/data/plugins/a"
    assert agent.succeeds("two", picture=True).endswith("[Image #1]")
    assert list(agent.session.tools())[-3:] == ["one", "two", "query"]
    agent.session.set_mode("plan")
    assert "not available" in agent.fails("one") and agent.succeeds("two")


def test_tools_have_a_time_limit_of_their_own(product, open_agent):
    top = """
        @tool
        def nap(context: Context, seconds: float):
            "Naps."
            return log("stopped") if context.stop.wait(seconds) else "Awake."
    """
    add_plugin(product, "", "tools=[nap]", top, toolTimeoutSeconds=1)
    agent = open_agent()
    assert agent.fails("nap", seconds=60).startswith("nap took more than 1 second")
    assert wait_until(lambda: (product.user / "log").exists()) and "Plugin 'p': nap took" in agent.notes
    assert agent.succeeds("nap", seconds=0) == "Awake."
    add_plugin(product, "", "tools=[nap]", top, timeoutSeconds=1, toolTimeoutSeconds="unlimited")
    agent.command("/plugins reload")
    assert agent.succeeds("nap", seconds=1.1) == "Awake."
    add_plugin(product, "", "tools=[nap]", top, toolTimeoutSeconds=0)
    assert "toolTimeoutSeconds must be a whole number" in agent.command("/plugins reload")


def test_text_that_is_cut_for_its_images_says_so(product, open_agent):
    product.define_model(imageInput=True)
    top = f"""
        @tool
        def draw():
            "Draws."
            return Result("x" * 200_000, [Image("image/png", {PNG})])
    """
    add_plugin(product, "", "tools=[draw]", top)
    _, remark, _, marker = open_agent().succeeds("draw").split("\n")
    assert "The middle is left out" in remark and marker.endswith("[Image #1]")


def test_an_exception_that_is_false_still_fails_the_call(product, open_agent):
    use_protocol(product)
    add_protocol(product, "raise type('Empty', (ModelError,), {'__len__': lambda _: 0})('None left.')")
    agent = open_agent()
    assert agent.turn().stop == "failed" and "None left." in agent.notes


UNKNOWN = (Risk.PRIVILEGED, Authority.PRIVILEGED_ESCALATION)


@pytest.mark.parametrize(
    ("answer", "asked", "said"),
    [
        ("Classification('read')", None, ""),
        ("Classification('Write', 'outsideWorkspace')", (Risk.WRITE, Authority.OUTSIDE_WORKSPACE), ""),
        ("None", UNKNOWN, ""),
        ("Classification('mild')", UNKNOWN, "'mild' is no risk"),
        ("sys.exit()", UNKNOWN, "raised SystemExit"),
        ("time.sleep(5)", UNKNOWN, "until a reload"),
    ],
)
def test_a_classifier_judges_only_tools_that_nothing_else_does(
    product, open_agent, monkeypatch, answer, asked, said
):
    monkeypatch.setattr(python_tools, "CLASSIFY_SECONDS", 0.3 if "sleep" in answer else 30)
    add_plugin(product, gives=f"classifiers=[lambda name, *_: log(name) or {answer}]", name="a")
    add_plugin(product, "", "tools=[named('bare')]", TOOLS, "b")
    add_plugin(
        product,
        "",
        "tools=[named('own')], classifiers=[lambda n, *_: READ.get(n)]",
        TOOLS + "READ = {'own': Classification('read')}",
        "c",
    )
    agent = open_agent("default")
    assert agent.call("bare").ok == (asked is None) and said in agent.notes
    assert [proposal.assessment[:2] for proposal in agent.proposals] == [asked] * bool(asked)
    assert agent.succeeds("own") and agent.fails("bash", command="exit") and logged(product) == ["bare"]


def test_commands(product, open_agent):
    run = "def run(self, call): call.write(call.arguments); call.fail(call.session.mode); call.arguments[0]"
    for name in "ab":
        add_plugin(product, run, "commands=[Command('Say', 'Says\\nit', self.run)]", name=name)
    agent = open_agent()
    assert agent.notes == "Plugin 'b': dropped the command Say: that name is taken."
    agent.command('/SAY  "a  b" c')
    assert agent.events[-2:] == [events.Note('"a  b" c'), events.Failure("work")]
    assert "Plugin 'a': /Say raised IndexError" in agent.refuses("/say")
    assert agent.session.services.extensions.commands()[0].summary == "Says it"


def test_placeholders(product, open_agent):
    facts = "f'{b.session.mode} {b.models.session.name} {b.catalog.plugins[0].name} ' + '{{model}}'"
    slots = f"Placeholder('Facts', lambda b: {facts}), Placeholder('none', lambda b: None)"
    add_plugin(product, gives=f"placeholders=[{slots}, Placeholder('bad', lambda b: 1 / 0)]", name="a")
    add_plugin(product, gives="placeholders=[Placeholder('facts', str)]", name="b")
    for mode in ("work", "plan"):
        product.save(f"prompts/{mode}.md", "{{FACTS}} {{none}} {{bad}}")
    agent = open_agent()
    for mode in ("work", "plan"):
        agent.session.set_mode(mode)
        assert agent.session.request().system == mode + " m a {{model}} {{none}} {{bad}}"
    assert [note[:10] for note in agent.notes.splitlines()] == ["Plugin 'b'", "Plugin 'a'", "Plugin 'a'"]


def test_status_text(product, open_agent):
    keep = "def attach_status(self, status): self.status = status; status.set(self.name, 'up')"
    add_plugin(product, keep, "status_fields=[StatusField('A', 'x' * 99)]", name="a")
    add_plugin(product, keep + "; 1 / 0", "status_fields=[StatusField('a'), StatusField('b')]", name="b")
    agent = open_agent()
    host, status = agent.session.services.extensions, instance(agent).status
    instance(agent, 1).status.set("b", "late")
    assert {name: field.text for name, field in host.status_fields.items()} == {"a": "up", "b": ""}
    assert len(host.status_fields["a"].description) <= 80
    agent.events.clear()
    for _ in range(2):
        status.set("A", " one\n\ttwo\u202e\x07 " + "x" * 99)
        status.set("b", "not mine")
    text = host.status_fields["a"].text
    assert text.startswith("one two") and text.isprintable() and len(text) == 64
    assert len(agent.of(events.StatusChanged)) == 1 == agent.notes.count("not its own")
    status.set("a", " ")
    assert [field.text for field in host.status_fields.values()] == ["", ""]
    agent.command("/plugins reload")
    status.clear("a")
    assert host.status_fields["a"].text == "up"


def use_protocol(product, protocol="mine", **model):
    endpoint = {"protocol": protocol, "baseUri": product.server.url("openai"), "apiKey": KEY}
    models = {"m": {"contextWindow": 200_000, **model}}
    product.save("providers.json", {**product.load("providers.json"), "lab": {**endpoint, "models": models}})
    product.configure(provider="lab")


def add_protocol(product, send, claims="protocol == 'mine'", name="p", more=""):
    top = f"""
        def said(text, **more): return Reply((Message("assistant", text),), **more)
        class Mine(Client, ProtocolFactory):
            def can_create(self, protocol): return {claims}
            def create(self, endpoint): self.endpoint = endpoint; return self
            def send(self, request, emit, stop): {send}
            def close(self): log("closed")
            {more}
    """
    add_plugin(product, "", "protocols=[Mine()]", top, name)


def test_the_example_protocol_is_the_session_s_model_from_the_start(product, server):
    flags = ["--protocol", "echo", "--base-url", server.url("openai"), "--model", "any"]
    missing = product.run(flags=flags)
    assert missing.code == 1 and "add a plugin" in missing.out + missing.err
    product.add_example("plugins/echo")
    assert product.run(flags=flags, task="Say it back.").of("text")[0]["text"] == "Say it back."
    use_protocol(product, "echo", serviceTiers=["flex"])
    refused = product.run(flags=["--tier", "flex"])
    assert refused.code == 1 and "no tiers" in refused.out + refused.err and not server.requests


def test_a_protocol_across_reloads(product, open_agent):
    use_protocol(product, temperature=0.5)
    add_protocol(product, "e = self.endpoint; return said(f'{e.key} {e.model.temperature} {e}')")
    add_protocol(product, "1 / 0", name="q")
    add_protocol(product, "1 / 0", "True", name="r")
    agent = open_agent()
    assert "'q': an earlier plugin has" in agent.notes and "'r': dropped a protocol factory" in agent.notes
    agent.turn()
    assert agent.of(events.TextDelta)[0].text == f"{KEY} 0.5 Endpoint(mine, m)"
    ask = "Reply([ToolCall('', 'bash', '{\"command\": \"echo ran\"}')])"
    add_protocol(
        product,
        f"i = request.items[-1]; return said(i.text + '\\udc80') if isinstance(i, ToolResult) else {ask}",
    )
    agent.command("/plugins reload")
    assert logged(product) == ["closed"] and agent.turn().stop == "completed"
    assert "ran" in agent.session.thread.items[-1].text and agent.session.thread.items[-1].text.endswith(
        "\ufffd"
    )
    agent.command("/plugins off")
    assert agent.turn().stop == "failed" and "There is no protocol 'mine'" in agent.notes
    agent.command("/model my-openai m")
    assert agent.turn(Say("Back.")).stop == "completed"


@pytest.mark.parametrize(
    ("send", "said", "retries"),
    [
        ("sys.exit(self.endpoint.key)", "Plugin 'p': the protocol mine raised SystemExit: [key]", 0),
        ("raise ModelError('Busy.', retryable=True)", "Busy.", 2),
        ("return 'text'", "returned no Reply", 0),
        ("return Reply([Message('user', 'x')])", "not the assistant's", 0),
        ("return Reply([ToolCall('1', 'read', {})])", "no well-formed", 0),
        ("return said('x', usage=Usage(1.5, 2))", "whole numbers", 0),
        ("emit('x')", "no TextDelta", 0),
    ],
)
def test_a_failing_protocol_fails_only_the_turn(product, open_agent, send, said, retries):
    use_protocol(product)
    add_protocol(product, send)
    agent = open_agent()
    assert agent.turn().stop == "failed" and said in agent.notes and len(agent.of(events.Retrying)) == retries


def test_a_protocol_is_told_to_stop(product, open_agent):
    use_protocol(product)
    add_protocol(product, "emit(TextDelta('Begun')); stop.wait(); log('stopped'); time.sleep(5)")
    agent = open_agent()
    threading.Thread(
        target=lambda: wait_until(lambda: agent.of(events.TextDelta)) and agent.cancel.set()
    ).start()
    assert agent.turn().stop == "interrupted" and agent.session.thread.items[-1].text == "Begun"
    assert wait_until(lambda: (product.user / "log").exists())


def impatient(open_agent):
    return open_agent(overrides={Settings.model_timeout: 0.3})


def test_a_silent_protocol_is_stopped_and_tried_again(product, open_agent):
    use_protocol(product)
    add_protocol(product, "stop.wait(); emit(TextDelta('late')); log('stopped')")
    agent = impatient(open_agent)
    assert agent.turn().stop == "failed" and len(agent.of(events.Retrying)) == 2
    assert "mine sent nothing for 0.3 seconds" in agent.notes and "raise modelTimeoutSeconds" in agent.notes
    log = product.user / "log"
    assert wait_until(lambda: log.exists() and log.read_text().count("stopped") == 3)
    assert not agent.of(events.TextDelta)


def test_a_protocol_that_keeps_emitting_is_not_silent(product, open_agent):
    use_protocol(product)
    add_protocol(
        product, "[time.sleep(0.02) or emit(ReasoningDelta('.')) for _ in range(25)]; return said('Done.')"
    )
    agent = impatient(open_agent)
    assert agent.turn().stop == "completed" and not agent.of(events.Retrying)
    assert [delta.text for delta in agent.of(events.TextDelta)] == ["Done."]


@pytest.mark.parametrize(("refusals", "stop"), [(1, "completed"), (2, "context_overflow")])
def test_a_protocol_s_overflow_compacts_once(product, open_agent, refusals, stop):
    use_protocol(product)
    more = f"""
            refusals = {refusals}
            def answer(self, request):
                if request.tools and request.items[-1].text == "more" and Mine.refusals:
                    Mine.refusals -= 1
                    log(len(request.items))
                    raise ModelError("Too long.", overflow=True)
                return said("word " * 20_000 if request.tools else "In short.")
    """
    add_protocol(product, "return self.answer(request)", more=more)
    agent = open_agent()
    assert [agent.turn().stop for _ in range(3)] == ["completed"] * 3
    assert agent.turn(text="more").stop == stop
    assert sum(bool(event.summary) for event in agent.of(events.Compacted)) == 1 and not agent.of(
        events.Retrying
    )
    assert (
        agent.session.thread.items[0].role == "summary" and "In short." in agent.session.thread.items[0].text
    )
    sizes = [*map(int, logged(product))]
    assert sizes[0] == 7 and len(set(sizes)) == refusals and ("Too long." in agent.notes) == (refusals == 2)


def test_create_multimodal_s_client_gets_the_images(product, open_agent):
    use_protocol(product, imageInput=True)
    product.write("a.png", PNG)
    more = """
            def create_multimodal(self, endpoint): log(endpoint.model.images); return self
            def answer(self, request):
                if not request.images:
                    return Reply([ToolCall("", "view_image", '{"path": "a.png"}')])
                return said(f"{image_marker(1) in request.items[-1].text} {request.images[1]}")
    """
    add_protocol(product, "return self.answer(request)", more=more)
    agent = open_agent()
    assert agent.turn().stop == "completed" and logged(product) == ["True"]
    assert agent.session.thread.items[-1].text == f"True {Image('image/png', PNG)}"


def test_an_image_model_needs_create_multimodal(product, open_agent):
    use_protocol(product, imageInput=True)
    product.configure()
    add_protocol(product, "pass")
    agent = open_agent()
    assert "takes no images" in agent.refuses("/model lab m")


def test_a_protocol_serves_a_reviewer(product, open_agent):
    use_protocol(product)
    product.configure(approvalModel={"enabled": True, "provider": "lab", "model": "m"})
    verdict = '{"outcome": "deny", "risk_level": "low", "user_authorization": "low", "rationale": "Mine."}'
    add_protocol(product, f"return said({verdict!r})")
    agent = open_agent("review")
    agent.turn(call("bash", command="exit"), Say("Done."))
    assert "declined this action: Mine." in agent.session.thread.items[2].text
