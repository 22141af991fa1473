"""Images and structured results, on their way to the model."""

import base64

import pytest

from tests.engine.mcp.harness import scripted, settled
from tests.support.dialects import Say
from tests.support.product import PROTOCOLS, png


def text(words):
    return {"type": "text", "text": words}


def image(width=8):
    return {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png(width)).decode()}


@pytest.fixture
def connect(product, open_agent):
    product.define_model(imageInput=True)
    product.save("mcp.json", {"s": scripted(product)})
    return lambda: settled(open_agent())


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_images_reach_the_model(product, connect, server, protocol):
    product.configure(provider=f"my-{protocol}")
    inner = {"uri": "shot://2", "mimeType": "image/png", "blob": image(9)["data"]}
    content = [text("long\n" * 20_000), image(), {"type": "resource", "resource": inner}]
    connect().turn(Say(calls=[("mcp__s__t", {"result": {"content": content}})], step=10**6), Say("Done."))
    # Once in the call's own arguments, and once as an image.
    assert [server.requests[1].text.count(image(width)["data"]) for width in (8, 9)] == [2, 2]


def test_an_image_that_cannot_be_shown_costs_only_itself(connect):
    bad = [image() | {"data": data} for data in ("é", "PHN2Zy8+")]
    lines = connect().succeeds("mcp__s__t", result={"content": [*bad, *map(image, range(1, 10))]}).split("\n")
    assert "not valid base64" in lines[0] and "Not shown: it " in lines[1] and "may have 8" in lines[2]
    assert len(lines) == 3 + 8


def test_structured_content_is_sent_unless_it_repeats_the_text(connect):
    agent = connect()
    for words, structured, added in (
        (["2 boards."], {"boards": ["é", "b"]}, ['{"boards":["é","b"]}']),
        (["7"], {"count": 7, "unit": "m"}, ['{"count":7,"unit":"m"}']),
        ([], {"a": 1}, ['{"a":1}']),
        (['{\n "b": "\\u00e9", "a": 1}'], {"a": 1, "b": "é"}, []),
        (["fine"], {"result": "fine"}, []),
        (["1", '{"a": 2}'], {"result": [1, {"a": 2}]}, []),
        (['Found: {"a": 1, "b": 2}'], {"a": 1, "b": 2}, []),
    ):
        result = {"content": [*map(text, words)], "structuredContent": structured}
        assert agent.succeeds("mcp__s__t", result=result) == "\n".join(words + added)
        assert agent.fails("mcp__s__t", result=result | {"isError": True}) == "\n".join(words + added)
    result = {"content": [image()], "structuredContent": {"shot": image()["data"], "width": 8}}
    assert agent.succeeds("mcp__s__t", result=result).startswith('{"shot":"(the image)","width":8}\n')
