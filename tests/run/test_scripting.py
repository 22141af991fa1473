"""`--format answer`, `--image`, `--append-prompt` and `--max-cost`."""

import base64
import json

import pytest

from tests.support.dialects import Say, call
from tests.support.product import png
from tests.support.server import refusal

CENT = {"input": 100, "output": 0}  # For the 100 tokens that a scripted reply reports.
CHILD = call("task", agent="general", label="l", prompt="Look.")


def answer(product, *script, flags=(), stdin=b""):
    product.server.script[:] = script
    return product.command("run", "--format", "answer", *flags, "Review this", "-", stdin=stdin)


def test_only_the_final_reply_is_printed(product, server):
    outcome = answer(product, Say("First.", [("list", {})]), Say("\n  Fine\x1b[2J.\n"), stdin="the diff")
    assert (outcome.code, outcome.out, outcome.err) == (0, "  Fine.\n", "")
    assert "Review this" in server.requests[0].said[0] and "the diff" in server.requests[0].said[0]


@pytest.mark.parametrize(
    ("script", "code", "out", "err"),
    [
        ([Say("First.", [("list", {})]), refusal("No way.", 401)], 2, "", "No way."),
        ([Say("Half", finish="length")], 3, "", "[Stopped] output_truncated"),
        ([call("bash", command="touch x"), Say("I may not.")], 4, "I may not.\n", "operator prompt denied"),
    ],
)
def test_what_went_wrong_goes_to_standard_error(product, script, code, out, err):
    outcome = answer(product, *script)
    assert (outcome.code, outcome.out) == (code, out) and err in outcome.err, outcome


@pytest.mark.parametrize("command", ["run", "--plain"])
def test_images_go_with_the_first_message(product, server, tmp_path, command):
    product.define_model(imageInput=True)
    product.write("a b.png", png(2))
    (tmp_path / "outside.png").write_bytes(png(3))
    server.script.append(Say("Two."))
    outcome = product.command(command, "--image", "a b.png", "--image", "../outside.png", "How many?")
    places = [server.requests[0].text.index(base64.b64encode(png(n)).decode()) for n in (2, 3)]
    assert outcome.code == 0 and places == sorted(places), outcome


def test_an_image_that_cannot_be_sent_costs_no_request(product, server):
    product.write("a.png", png())
    product.write("text.png", "words")
    assert "m takes no images" in product.run(flags=["--image", "a.png"]).err
    product.define_model(imageInput=True)
    for name in ("absent.png", "text.png"):
        outcome = product.run(flags=["--image", "a.png", "--image", name])
        assert (outcome.code, outcome.out) == (1, "") and name in outcome.err, outcome
    assert not server.requests and not list(product.home.glob("sessions/*.jsonl"))


@pytest.mark.parametrize("mode", ["work", "mine"])
def test_appended_text_ends_the_main_agents_prompt_as_it_is(product, server, mode):
    product.extend("modes/mine", {"mode.json": {"description": "d", "enabled": True}, "prompt.md": "Mine."})
    flags = [
        "--mode",
        mode,
        "--agents",
        "on",
        "--append-prompt",
        r"- {{model}} \1",
        "--append-prompt",
        "Two.",
    ]
    explore = call("task", agent="explore", label="l", prompt="Look.")
    assert product.run(explore, Say("Seen."), Say("ok"), flags=flags).code == 0
    main, child, _ = (request.body["messages"][0]["content"] for request in server.requests)
    assert main.endswith("\n\n- {{model}} \\1\n\nTwo.") and "Two." not in child


def looking(number, **fields):
    return Say(calls=[("glob", {"pattern": f"*{number}"})], **fields)


def stopped_by_cost(outcome):
    return outcome.code == 3 and outcome.of("stopped")[0]["status"] == "cost_limit_reached"


def test_the_cost_stops_a_run_and_a_resume_counts_anew(product, server):
    product.define_model(prices=CENT)
    outcome = product.run(*map(looking, range(9)), flags=["--max-cost", "0.03"])
    assert stopped_by_cost(outcome) and len(server.requests) == len(outcome.of("tool_use")) == 3, outcome
    assert "About $0.03 is spent" in outcome.of("note")[0]["message"]
    again = product.run(looking(9), Say("Done."), flags=["--max-cost", "$.02", "--resume", outcome.session])
    assert again.code == 0, again


def test_a_child_spends_the_same_money(product, server):
    product.define_model(prices=CENT)
    outcome = product.run(CHILD, *map(looking, range(9)), flags=["--max-cost", "0.03", "--agents", "on"])
    assert stopped_by_cost(outcome) and len(server.requests) == 3, outcome


@pytest.mark.parametrize(("most", "requests"), [("0.01", 1), ("0.02", 2)])
def test_so_does_a_reviewer(product, server, most, requests):
    product.define_model(prices=CENT)
    product.configure(approvalRetry={"initialDelaySeconds": 0})
    script = [call("bash", command="touch x"), *[Say("unusable")] * 9]
    outcome = product.run(*script, flags=["--max-cost", most, "--approval", "audit"])
    assert stopped_by_cost(outcome) and len(server.requests) == requests, outcome
    assert not (product.workspace / "x").exists()


def test_and_a_checker(product, server):
    product.define_model(prices=CENT)
    verdict = Say(json.dumps({"verdict": "continue", "reason": "r", "nextStep": "More."}))
    outcome = product.run(Say("Done."), verdict, Say("Done."), flags=["--max-cost", "0.02", "--pursue"])
    assert stopped_by_cost(outcome) and len(server.requests) == 2, outcome
    assert outcome.of("pursue")[0]["reasonCode"] == "cost_limit"


def test_a_server_that_counts_nothing_is_not_free(product, server):
    product.define_model(prices=CENT)
    outcome = product.run(*(looking(n, tokens=None) for n in range(9)), flags=["--max-cost", "0.3"])
    assert stopped_by_cost(outcome) and len(server.requests) == 2, outcome
    assert sum("reports no usage" in note["message"] for note in outcome.of("note")) == 1


def test_a_limit_that_cannot_be_kept_costs_no_request(product, server):
    assert "above 0" in product.run(flags=["--max-cost", "0"]).err
    assert "cannot count m, which has no price" in product.run(flags=["--max-cost", "1"]).err
    providers = product.load("providers.json")
    providers["my-openai"]["models"] = {
        "m": {"contextWindow": 99_000, "prices": CENT},
        "side": {"contextWindow": 99_000},
    }
    product.save("providers.json", providers)
    outcome = product.run(flags=["--max-cost", "1", "--approval-model-id", "side"])
    assert (outcome.code, server.requests) == (1, []) and "cannot count side" in outcome.err, outcome
    product.configure(agents={"enabled": True, "general": {"model": "side"}})
    assert product.run(CHILD, Say("ok"), flags=["--max-cost", "1"]).code == 0
    assert len(server.requests) == 2 and "cannot count side" in server.requests[1].results[0]
