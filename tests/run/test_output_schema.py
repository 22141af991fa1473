import datetime
import json
import os
import random
import sys
from pathlib import Path
from typing import Annotated, Literal

import pytest

from crystalcode.base import schema_file as schema
from crystalcode.base.errors import UserError
from crystalcode.base.schema import misfits
from crystalcode.conversation import Message
from crystalcode.engine.contract import answer
from crystalcode.engine.contract.events import RoundFinished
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
    outcome = product.run(flags=flag(product, {"properties": {"a": {"$dynamicRef": "#a"}}}))
    assert (outcome.code, server.requests) == (
        1,
        [],
    ) and "line 1: properties.a.$dynamicRef is a" in outcome.err
    assert "does not exist" in product.run(flags=["--output-schema", "absent.json"]).err


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("", "is empty"),
        ('{"const": NaN}', "holds NaN"),
        ('{"type": "null", "type": "array"}', "defined twice"),
        pytest.param('{"not":' * 900 + "{}" + "}" * 900, "nested too deeply", id="deep"),
        ({"Type": "object"}, "Type is a keyword that is not checked"),
        ({"$defs": {"unused": {"$recursiveRef": "#"}}}, "recursiveRef is a keyword that is not checked"),
        ({"$schema": "https://example.com/mine"}, "must be a draft of json-schema.org"),
        ({"type": "int"}, "type must be one of"),
        ({"items": 1}, "items must be a schema"),
        ({"properties": {"a": "string"}}, "a must be a schema"),
        ({"exclusiveMinimum": True}, "must be a number"),
        ({"pattern": "("}, "must be a regular expression"),
        ({"pattern": r"\p{Script=Greek}"}, "is not known. Use a general category"),
        pytest.param({"pattern": "[" * 200_000}, "never closed", id="unclosed"),
        ({"pattern": "[a-z&&[^b]]"}, "operations on classes"),
        ({"patternProperties": {r"[\ud800-\udbff]": {}}}, "half a character"),
        ({"if": {"$ref": "#"}}, "leads back to itself"),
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
        ({"patternProperties": {"^(a+)+$": {}}}, f'{{"{"a" * 60}b": 1}}', "checking it took over"),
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
        "patternProperties": lambda: {"^a": inner()},
        "dependentRequired": lambda: {"a": ["b"]},
        "dependentSchemas": lambda: {"a": inner()},
        **dict.fromkeys(
            ("if", "then", "else", "contains", "unevaluatedProperties", "unevaluatedItems"), inner
        ),
        **dict.fromkeys([*sizes, "minContains", "maxContains"], lambda: rng.randrange(3)),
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


def fits(tmp_path, rule, value):
    return not any(misfits(loaded(tmp_path, rule).root, value))


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\w+$", "José Jose\u0301 हिन्दी 名_1", "a-b a\n"),
        (r"^[^\W\d_]+$", "José", "a1 a_"),
        (r"^[\w-.]+\b", "a-é.b", "/"),
        (r"^\d\D\s?$", "1٣ 1a\ufeff", "٣a 11"),
        (r"^(?<y>\p{Lu})\P{L}\k<y>(?<!A)$", "É1É", "é1é É1E A1A"),
        (r"^(?P<y>[\pL\p{Nd}])(?P=y)\z", "ßß", "ßs"),
        (r"^(\p{Extended_Pictographic}|\p{Emoji_Component})+$", "👍🏽 🇩🇪", "a"),
        (r"^[\u{1F600}-\ud83d\ude02]\cJ[^]$", "😁\n\n", "😃\n\n"),
        (r"^[^]]+[[:digit:][]$", "a1 a[", "]1 aa"),
        (r"^[+--&&]\/\@$", ",/@ &/@", "a/@"),
        (r"(?im)^a$", "b\nA\nb", "ab"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_patterns_match_what_their_authors_meant(tmp_path, pattern, good, bad):
    texts = [*good.split(" "), *bad.split(" ")]
    assert [text for text in texts if fits(tmp_path, {"pattern": pattern}, text)] == good.split(" ")


@pytest.mark.parametrize("package", ["pydantic", "pydantic.v1"])
def test_schemas_as_pydantic_writes_them(tmp_path, package):
    if (is_old := package.endswith("v1")) and sys.version_info >= (3, 14):
        pytest.skip("pydantic 1 does not run here")
    pydantic = pytest.importorskip(package)
    cat, dog = (pydantic.create_model(name, kind=(Literal[name], ...)) for name in ("cat", "dog"))
    word = pydantic.constr(**{"regex" if is_old else "pattern": r"^\w+$"})
    fields = {
        "pet": Annotated[cat | dog, pydantic.Field(discriminator="kind")],
        "pair": tuple[int, word],
        "counts": dict[word, int],
        "at": datetime.datetime,
        "secret": pydantic.SecretStr,
    }
    model = pydantic.create_model("M", **{name: (kind, ...) for name, kind in fields.items()})
    rule = model.schema() if is_old else model.model_json_schema()
    good = {"pet": {"kind": "cat"}, "pair": [1, "José"], "counts": {"é": 1}, "at": "soon", "secret": ""}
    assert fits(tmp_path, rule, good) and not loaded(tmp_path, rule).note
    for change in ({"pet": {"kind": "cow"}}, {"pair": [1, "a b"]}, {"counts": {"é": "1"}}):
        assert not fits(tmp_path, rule, good | change)


DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        ({"items": [{"type": "string"}], "additionalItems": {"type": "number"}}, ["a", 1], ["a", "b"]),
        ({"dependencies": {"a": ["b"], "c": {"maxProperties": 1}}}, {"a": 1, "b": 1}, {"c": 1, "b": 1}),
        ({**DRAFT_7, "$ref": "#/definitions/a", "definitions": {"a": {"minimum": 1}}, "maximum": 2}, 3, 0),
        ({"type": "number", "nullable": True}, None, "a"),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"items": {"$ref": "Item"}, "$defs": {"a%b": {"$id": "Item", "type": "null"}}}, [None], [1]),
    ],
)
def test_other_dialects(tmp_path, rule, good, bad):
    assert fits(tmp_path, rule, good) and not fits(tmp_path, rule, bad)


def test_an_unknown_keyword_demands_nothing_and_is_named(product):
    rule = {"requird": ["a"], "x-unit": "kg", "format": "uuid"}
    outcome = product.run(Say("{}"), flags=flag(product, rule))
    assert outcome.code == 0 and outcome.err.endswith("schema.json: requird.\n"), outcome


@pytest.mark.parametrize(
    "rule",
    [
        {"not": {"pattern": "^a"}},
        {"oneOf": [{"pattern": "^a"}, {"pattern": "^b"}]},
        {"if": {"$ref": "#/$defs/a"}, "then": False, "$defs": {"a": {"pattern": "^a"}}},
    ],
)
def test_a_pattern_that_is_not_checked_refuses_no_argument(rule):
    assert list(misfits(rule, "b", checks_patterns=False)) == []


@pytest.mark.skipif("CRYSTAL_TEST_SCHEMA_SUITE" not in os.environ, reason="needs the JSON Schema Test Suite")
@pytest.mark.parametrize("draft", ["draft2020-12", "draft7"])
@pytest.mark.parametrize("part", ["", "optional"])
def test_the_official_suite_gets_no_wrong_verdict(tmp_path, draft, part):
    accepted, refused, wrong = 0, 0, []
    for path in sorted(Path(os.environ["CRYSTAL_TEST_SCHEMA_SUITE"], "tests", draft, part).glob("*.json")):
        for group in json.loads(path.read_bytes()):
            rule = group["schema"]
            try:
                root = loaded(
                    tmp_path, DRAFT_7 | rule if draft == "draft7" and isinstance(rule, dict) else rule
                ).root
            except UserError:
                refused += len(group["tests"])
                continue
            accepted += len(group["tests"])
            tests = (test for test in group["tests"] if any(misfits(root, test["data"])) == test["valid"])
            wrong += [(path.stem, group["description"], test["description"]) for test in tests]
    print(f"\n{draft} {part}: {accepted} accepted, {refused} refused, {len(wrong)} wrong", *wrong, sep="\n")
    # Some optional tests want \w in ASCII, or the content of a string checked.
    on_purpose = [each for each in wrong if part and (r"\w" in each[1].lower() or each[0] == "content")]
    assert accepted and wrong == on_purpose
