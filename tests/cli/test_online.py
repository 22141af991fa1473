"""`crystal models` and `crystal doctor --online`."""

import re
import ssl

import pytest
import trustme

from tests.support.dialects import PROTOCOLS, Say, call
from tests.support.product import KEY
from tests.support.server import ModelServer, document, refusal


def verdict(product, *flags):
    outcome = product.command("doctor", "--online", *flags)
    assert KEY not in outcome.out
    return outcome.code, "\n".join(re.findall(r"(?m)^\w+ +Model +(.*)", outcome.out))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_round_trip_is_two_tiny_requests(product, server, protocol):
    server.script += [call("get_word"), Say("plum")]
    code, said = verdict(product, "-p", f"my-{protocol}")
    assert code == 0 and "called a tool and took its result" in said
    assert server.requests[1].results == ["plum"] and max(len(r.data) for r in server.requests) < 1000
    assert not (product.home / "sessions").exists()


@pytest.mark.parametrize(
    ("answer", "start"),
    [
        (refusal(f"Incorrect key {KEY}", 401), "Key: the one from the apiKey of my-openai was refused."),
        (refusal("API key not valid."), "Key:"),
        (refusal("Insufficient balance", 402), "Account:"),
        (refusal("The model does not exist", 404), "Model id: the server has no m. The closest are m2"),
        (refusal("m does not support tools"), "Tool support:"),
        (Say("The word is fig."), 'Tool support: m answered ("The word is fig.") but did not call'),
        (refusal("Who are you?", 407), "Proxy:"),
        (refusal("Oops", 500), "The request failed. Oops"),
    ],
)
def test_it_says_what_is_wrong(product, server, answer, start):
    server.otherwise, server.pages["/models"] = answer, document({"data": [{"id": "other"}, {"id": "m2"}]})
    code, said = verdict(product)
    assert code == 1 and said.startswith(start) and len(server.requests) == 1


def test_a_dead_proxy_a_dead_server_and_an_unknown_authority(product, dead_port):
    assert "\nProxy: " in verdict(product, "--base-url", "https://models.test", "-m", "m")[1]
    assert "\nNetwork: " in verdict(product, "--base-url", f"http://127.0.0.1:{dead_port}", "-m", "m")[1]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with ModelServer(tls=context) as secure:
        code, said = verdict(product, "--base-url", secure.url("openai"), "-m", "m")
    assert code == 1 and "\nCertificate: " in said and "SSL_CERT_FILE" in said


def test_models_lists_what_has_a_key_and_says_what_has_none(product, server):
    product.env |= {"ANTHROPIC_API_KEY": KEY, "CRYSTAL_API_KEY": KEY, "OLLAMA_HOST": server.url("ollama")}
    del product.env["LLAMACPP_HOST"]
    server.pages["/api/tags"] = document({"models": [{"name": "mine:1b"}]})
    outcome = product.command("models", "--format", "text")
    assert outcome.code == 0 and KEY not in outcome.out and not server.requests
    for row in (
        r"\* +my-openai +m +200k",
        r"anthropic +claude-opus-5-5 +1m +128k +yes +low-max +\d+ +\d+",
        "ollama +mine:1b",
    ):
        assert re.search(row, outcome.out), outcome
    assert (
        "Not deepseek, openai, gemini, openrouter: no key" in outcome.out
        and "Not llamacpp: a local" in outcome.out
    )
    assert "qwen3" not in outcome.out


def test_models_asks_a_server_that_it_is_given(product, server):
    server.pages["/models"] = document({"data": [{"id": "a\x1b[2Jb", "max_model_len": 64_000}]})
    out = product.command("models", "--base-url", server.url("openai")).out
    assert "64k" in out and "my-openai" not in out and "\x1b" not in out
