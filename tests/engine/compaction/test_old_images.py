import base64
import json
import re
import shutil
from itertools import pairwise

import pytest

from crystalcode.conversation import Image, Reasoning
from crystalcode.engine.agent import rewind
from crystalcode.engine.config.home import Home
from crystalcode.engine.models.selector import Choice
from crystalcode.engine.store import archive, model_context
from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import ROOT, png

SMALL = {"keepRecent": 2, "slack": 2}
LEFT_OUT = "was shown here. It is now left out"


def shot(number):
    return png(number, 1, padding=900)


def looks(product, numbers, **fields):
    for number in numbers:
        product.write(f"{number}.png", shot(number))
    return [Say(calls=[("view_image", {"path": f"{number}.png"})], **fields) for number in numbers]


def held(data, most=30):
    return [number for number in range(1, most + 1) if base64.b64encode(shot(number)) in data]


@pytest.fixture
def seeing(product, open_agent):
    def opened(trim=SMALL, settings=(), **launch):
        product.define_model(imageInput=True)
        product.configure(resourceTrim=trim, **dict(settings))
        return open_agent(**launch)

    return opened


def test_by_default_the_25th_image_leaves_16(product, server, seeing):
    seeing({}).turn(*looks(product, range(1, 27)), Say("ok"))
    assert [len(held(request.data)) for request in server.requests] == [*range(25), 16, 17]
    assert held(server.requests[-1].data) == [*range(10, 27)]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_they_leave_in_steps_and_the_model_is_told(product, server, seeing, protocol):
    agent = seeing(choice=Choice(f"my-{protocol}", "m"))
    assert agent.turn(*looks(product, range(1, 10), reasoning="hm"), Say("ok")).stop == "completed"
    assert [len(held(request.data)) for request in server.requests] == [0, 1, 2, 3, 4, 2, 3, 4, 2, 3]
    assert re.findall(rf"\[Image #(\d) {LEFT_OUT}", server.requests[-1].text) == [*"123456"]
    # Between two steps, each request starts with the whole of the one before.
    sent = [request.text.replace(',"cache_control":{"type":"ephemeral"}', "") for request in server.requests]
    assert [at for at, (a, b) in enumerate(pairwise(sent), 1) if not b.startswith(a[:-2])] == [5, 8]


def test_only_the_signatures_after_the_first_change_are_void(product, seeing):
    agent = seeing(choice=Choice("my-anthropic", "m"))
    agent.turn(*looks(product, range(1, 6), reasoning="hm"), Say("ok", reasoning="hm"))
    thoughts = [item for item in agent.session.thread.items if isinstance(item, Reasoning)]
    assert [bool(each.state.data["binding"]) for each in thoughts] == [True, *[False] * 4, True]


def test_no_image_leaves_unseen(product, server, seeing):
    calls = [each.calls[0] for each in looks(product, range(1, 7))]
    seeing().turn(Say(calls=calls), call("list"), Say("ok"))
    assert [held(request.data) for request in server.requests] == [[], [1, 2, 3, 4, 5, 6], [5, 6]]


def test_size_alone_makes_them_leave_in_steps_too(product, server, seeing):
    seeing({"maxBytes": 6500}).turn(*looks(product, range(1, 11)), Say("ok"))
    assert [len(held(request.data)) for request in server.requests] == [0, 1, 2, 3, 4, 5, 6, 4, 5, 6, 4]


def test_it_can_be_switched_off(product, server, seeing):
    seeing(SMALL | {"enabled": False}).turn(*looks(product, range(1, 7)), Say("ok"))
    assert len(held(server.requests[-1].data)) == 6


@pytest.mark.parametrize(("included", "expected"), [(False, [4, 5, 6, 7, 20]), (True, [6, 7])])
def test_the_users_own_stay_unless_they_are_included(product, server, seeing, included, expected):
    agent = seeing(SMALL | {"includeUserResources": included})
    marker = agent.session.thread.attach(Image("image/png", shot(20)))
    agent.turn(*looks(product, range(1, 8)), Say("ok"), text=f"Make it like {marker}")
    assert held(server.requests[-1].data) == expected


def test_those_of_an_outside_tool_and_of_a_child_leave_too(product, server, seeing):
    printed = {"text": "", "images": [{"mimeType": "image/png", "path": "1.png"}]}
    tool = {"runner": "exec", "command": ["sh", "-c", f"echo '{json.dumps(printed)}'"], "output": "content"}
    product.extend("tools/snap", {"tools.json": tool | {"description": "d", "schema": {"type": "object"}}})
    agent = seeing(settings={"agents": {"enabled": True}, "approval": "full"})
    task = call("task", agent="explore", label="look", prompt="look")
    agent.turn(task, *looks(product, range(1, 6)), Say("seen"), Say("ok"))
    assert held(server.requests[-2].data) == [4, 5]
    agent.turn(*[call("snap", n=n) for n in range(5)], Say("ok"))
    assert [LEFT_OUT in result for result in server.requests[-1].results[1:]] == [True] * 3 + [False] * 2


def test_a_resumed_session_sends_the_same_and_a_trim_repeats_nothing(product, server, seeing):
    agent = seeing(choice=Choice("my-anthropic", "m"))
    agent.turn(*looks(product, range(1, 10), reasoning="hm"), Say("ok"))
    thread = agent.session.thread
    agent.session.close()
    resumed = seeing(resume=thread.log.id)
    assert resumed.session.thread.items == thread.items and "damaged" not in resumed.notes
    assert (product.home / f"sessions/{thread.log.id}.jsonl").read_text().count('"type":"context"') == 1


def test_exports_forks_and_rewinding_have_every_image(product, server, seeing):
    agent = seeing()
    agent.turn(*looks(product, range(1, 4)), Say("ok"))
    agent.turn(*looks(product, range(4, 10)), Say("ok"))
    agent.command("/fork")
    for kind in ("json", "html"):
        assert held(b"".join(archive.render(Home(), agent.session.thread.log.id, kind))) == [*range(1, 10)]
    agent.turn(Say("ok"))
    assert held(server.requests[-1].data) == [7, 8, 9]
    rewind.go_back(agent.session, rewind.points(agent.session)[1], [])
    agent.turn(Say("ok"))
    assert held(server.requests[-1].data) == [1, 2, 3]


def test_the_command(product, server, seeing):
    agent = seeing()
    marker = agent.session.thread.attach(Image("image/png", shot(20)))
    agent.turn(*looks(product, range(1, 5)), Say("ok"), text=marker)
    assert agent.command("/trim").startswith("Left out 2 images. The model still gets 3. Those that you")
    assert "Left out 2 images" in agent.command("/trim 0") and "how many" in agent.refuses("/trim some")
    agent.turn(Say("ok"))
    assert held(server.requests[-1].data) == [20]
    assert agent.command("/trim OFF").endswith("off")
    assert product.load("config.json")["resourceTrim"] == SMALL | {"enabled": False}


def test_the_frozen_sample_opens(product, open_agent):
    (product.home / "sessions").mkdir()
    shutil.copy(ROOT / "fixtures/session-1-trim.jsonl", product.home / f"sessions/{'8' * 32}.jsonl")
    thread = open_agent(resume="8" * 32).session.thread
    assert model_context.image_numbers(thread.items) == [2] and LEFT_OUT in thread.items[2].text
    assert [*thread.state.images] == ["1", "2"]
