import json
import random

import pytest

from crystalcode.base.errors import UserError
from crystalcode.base.schema import misfits
from crystalcode.conversation import Message
from crystalcode.engine.contract.events import RoundFinished
from crystalcode.run import answer, schema
from tests.support.dialects import PROTOCOLS, Say, call

COUNT = {
    "type": "object",
    "properties": {"count": {"type": "integer", "minimum": 0}},
    "required": ["count"],
    "additionalProperties": False,
}


def flag(product, rule=COUNT):
    return ["--output-schema", str(product.write("schema.json", json.dumps(rule)))]


def loaded(tmp_path, rule):
    (tmp_path / "s.json").write_text(rule if isinstance(rule, str) else json.dumps(rule))
    return schema.load(str(tmp_path / "s.json"))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_misfit_goes_back_and_only_the_answer_is_printed(product, server, protocol):
    server.script[:] = [call("list"), Say(""), Say('{"count": "2"}'), Say('So:\n```json\n{"count": 2}\n```')]
    outcome = product.command("run", *flag(product), "-p", f"my-{protocol}", "count")
    assert (outcome.code, outcome.out) == (0, '{"count":2}\n'), outcome
    assert "[List]" in outcome.err and '"minimum":0' in server.requests[0].said[0]
    assert "$.count must be of type integer, not string" in server.requests[-1].said[-1]


def test_the_third_misfit_is_exit_6_and_no_answer(product):
    outcome = product.run(Say("two"), Say('{"count": NaN}'), Say('{"n": 2}'), flags=flag(product))
    assert (outcome.code, outcome.of("output"), len(outcome.of("step_finish"))) == (6, [], 1), outcome
    assert outcome.of("stopped")[0]["status"] == "output_schema_mismatch"
    assert "$.count is missing; $.n is not allowed" in outcome.of("error")[0]["message"]


def test_corrections_spend_the_turns_budget(product):
    outcome = product.run(Say("a"), Say("b"), flags=[*flag(product), "--model-calls", "2"])
    assert (outcome.code, outcome.of("output")) == (3, []), outcome


@pytest.mark.parametrize("value", [None, [2**80, "é\x9b\ud800"]])
def test_the_record_holds_the_very_value(product, value):
    outcome = product.run(Say(json.dumps(value)), flags=flag(product, {}))
    assert (outcome.code, outcome.records[-2]["value"]) == (0, value), outcome


def test_a_denial_keeps_its_code_beside_the_answer(product):
    outcome = product.run(call("bash", command="touch x"), Say('{"count": 0}'), flags=flag(product))
    assert (outcome.code, outcome.of("output")[0]["value"]) == (4, {"count": 0}), outcome


def test_a_bad_schema_costs_no_request(product, server):
    outcome = product.run(flags=flag(product, {"properties": {"a": {"format": "email"}}}))
    assert (outcome.code, server.requests) == (1, []) and "line 1: properties.a.format is a" in outcome.err
    assert "does not exist" in product.run(flags=["--output-schema", "absent.json"]).err


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("", "is empty"),
        ('{"const": NaN}', "holds NaN"),
        ('{"type": "null", "type": "array"}', "defined twice"),
        pytest.param('{"not":' * 900 + "{}" + "}" * 900, "nested too deeply", id="deep"),
        ({"Type": "object"}, "Type is a keyword that is not checked"),
        ({"$defs": {"unused": {"if": {}}}}, "if is a keyword that is not checked"),
        ({"items": {"$id": "x"}}, "id is a keyword that is not checked"),
        ({"type": "int"}, "type must be one of"),
        ({"items": [{}]}, "items must be one schema"),
        ({"properties": {"a": "string"}}, "a must be a schema"),
        ({"exclusiveMinimum": True}, "must be a number"),
        ({"pattern": "("}, "must be a regular expression"),
        ({"$ref": "other.json"}, "must name a schema in this file"),
        ({"anyOf": [{"$ref": "#"}]}, "leads back to itself"),
    ],
)
def test_what_would_not_be_checked_is_refused(tmp_path, rule, problem):
    with pytest.raises(UserError, match=problem):
        loaded(tmp_path, rule)


@pytest.mark.parametrize(
    ("rule", "reply", "problem"),
    [
        ({"pattern": "^a$"}, '"a\\n"', "must match"),
        ({"pattern": r"^[$]\$$"}, '"$$"', ""),
        ({"multipleOf": 0.1}, "0.3", ""),
        ({"pattern": "^(a+)+$"}, f'"{"a" * 60}b"', "checking it took over"),
        ({}, "1e999", "too large"),
        ({}, "```\n1\n```\n```\n2\n```", "not JSON"),
        pytest.param({"items": {"$ref": "#"}}, "[" * 900 + "]" * 900, "too deeply", id="deep"),
    ],
)
def test_awkward_replies(tmp_path, monkeypatch, rule, reply, problem):
    monkeypatch.setattr(answer, "MAX_CHECK_SECONDS", 0.1)
    wanted = answer.Answer(loaded(tmp_path, rule), lambda event: None)
    wanted.show(RoundFinished((Message("assistant", reply),)))
    assert problem in wanted.correction() and (wanted.text is None) == bool(problem)


def random_value(rng, depth=2):
    kind, size = rng.randrange(4 if depth else 2), rng.randrange(4)
    if kind == 2:
        return [random_value(rng, depth - 1) for _ in range(size)]
    if kind == 3:
        return {name: random_value(rng, depth - 1) for name in rng.sample(["a", "b", "a/b"], size)}
    return rng.choice([None, True, False, 0, 1, 1.0, 1.5, -2, 3, "", "a", "ab", "😀"])


def random_rule(rng, depth=2, refers=True):
    def inner():
        return random_rule(rng, depth - 1, refers) if depth and rng.random() < 0.9 else rng.random() < 0.5

    sizes = [end + what for end in ("min", "max") for what in ("Length", "Items", "Properties")]
    makers = {
        "type": lambda: rng.choice([rng.choice(schema.TYPES), rng.sample(schema.TYPES, 3)]),
        "enum": lambda: [random_value(rng, 1) for _ in range(4)],
        "const": lambda: random_value(rng, 1),
        "required": lambda: rng.sample("ab", 1),
        "pattern": lambda: rng.choice(["^a$", "b"]),
        "uniqueItems": lambda: True,
        "multipleOf": lambda: rng.choice([2, 0.5]),
        "properties": lambda: {"a": inner(), "a/b": inner()},
        **({"$ref": lambda: "#/$defs/x~1y"} if refers else {}),
        **dict.fromkeys(sizes, lambda: rng.randrange(3)),
        **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), lambda: 1),
        **dict.fromkeys(("items", "additionalProperties", "propertyNames", "not"), inner),
        **dict.fromkeys(("prefixItems", "allOf", "anyOf", "oneOf"), lambda: [inner(), inner()]),
    }
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), 3)}


def test_verdicts_agree_with_the_jsonschema_package(tmp_path):
    jsonschema, rng = pytest.importorskip("jsonschema"), random.Random(1)
    for _ in range(600):
        rule = random_rule(rng) | {"$defs": {"x/y": random_rule(rng, 1, refers=False)}}
        ours, theirs = loaded(tmp_path, rule), jsonschema.Draft202012Validator(rule)
        for value in (random_value(rng) for _ in range(20)):
            assert (not list(misfits(ours.root, value))) == theirs.is_valid(value), (rule, value)
