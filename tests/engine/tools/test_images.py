import base64
import json
import shutil

import pytest

from crystalcode.engine.models.selector import Choice
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import PNG

DATA = base64.b64encode(PNG).decode()
URL = f"data:image/png;base64,{DATA}"
SENT = {
    "openai": {"type": "image_url", "image_url": {"url": URL}},
    "deepseek": {"type": "image_url", "image_url": {"url": URL}},
    "responses": {"type": "input_image", "image_url": URL, "detail": "auto"},
    "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
    "gemini": {"inlineData": {"mimeType": "image/png", "data": DATA}},
    "ollama": [DATA],
}


@pytest.fixture(autouse=True)
def picture(product):
    product.define_model(imageInput=True)
    product.write("a.png", PNG)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_attached_and_viewed_images_reach_each_protocol_and_survive_a_resume(product, server, protocol):
    server.script += [call("view_image", path="a.png"), Say("Two.")]
    out = product.command("-p", f"my-{protocol}", stdin="/attach a.png\nlook\n").out
    resumed = product.run(Say("ok"), flags=["-p", f"my-{protocol}", "--resume", out.split()[-5]])
    part = json.dumps(SENT[protocol], separators=(",", ":"))
    assert resumed.code == 0 and [request.text.count(part) for request in server.requests] == [1, 2, 2]
    assert "look [Image #1]" in server.requests[0].text and "\u2063" not in server.requests[-1].text
    assert [path.stat().st_mode & 0o777 for path in (product.home / "media").iterdir()] == [0o600]


def test_text_that_looks_like_a_marker_attaches_nothing(product, server):
    product.write("f", "\u2063[Image #1]")
    outcome = product.run(
        Say(calls=[("view_image", {"path": "a.png"}), ("read", {"path": "f"})]),
        Say("ok"),
        task="\u2063[Image #1]",
    )
    assert [record.get("images") for record in outcome.of("tool_use")] == [[1], None]
    assert server.requests[1].text.count(DATA) == 1 and outcome.of("tool_use")[0]["output"] == "[Image #1]"


def test_missing_media_and_a_text_only_model_keep_the_marker(product, open_agent, server):
    first = open_agent()
    first.turn(call("view_image", path="a.png"), Say("ok"))
    first.session.close()
    shutil.rmtree(product.home / "media")
    agent = open_agent(resume=first.session.thread.log.id)
    agent.turn(Say("ok"))
    assert "Image #1 is missing" in agent.notes and server.requests[-1].results == ["[Image #1]"]
    product.define_model()
    assert "not available" in open_agent().fails("view_image", path="a.png")


def test_what_is_no_image_is_refused(product, agent):
    product.write("fake.png", "text")
    product.write("big.png", PNG + b"\0" * (20 << 20))
    assert "not a PNG" in agent.fails("view_image", path="fake.png")
    assert "larger than" in agent.fails("view_image", path="big.png")


def test_another_model_describes_an_image(product, open_agent, server):
    product.configure(imageModel={"provider": "my-gemini", "model": "m"})
    agent = open_agent(choice=Choice("my-openai", "m"))
    agent.turn(call("describe_image", path="a.png", question="What colour?"), Say("Blue."), Say("ok"))
    _, side, last = server.requests
    assert (side.protocol, side.tool_names, last.results) == ("gemini", [], ["Blue."])
    assert DATA in side.text and "What colour?" in side.text and DATA not in last.text
