import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crystalcode.base import jsonc
from crystalcode.base.errors import UserError
from crystalcode.engine.config import credentials, trust
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.endpoints import Endpoint
from crystalcode.engine.config.home import Home
from crystalcode.engine.config.known_models import Listed
from crystalcode.engine.config.settings import Settings
from tests.support.product import ROOT

LAB = '"protocol": "openai",\n"baseUri": "http://lab.test/"'


def catalog():
    return Catalog(Home(), Settings(Home()).root)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it_reads_and_keeps_its_form(product, codec):
    text = (
        '// café\r\n{\r\n\t"Approval": "AutoEdit", /* a */\r\n\t"server": {"url": "http://a//b",},\r\n}\r\n'
    )
    (product.home / "config.json").write_bytes(text.encode(codec))
    settings = Settings(Home())
    assert (settings.approval, settings.notes) == ("edit", [])
    settings.save({Settings.approval: "full", Settings.thinking: "high"})
    saved = text.replace("AutoEdit", "full").replace("},\r\n}", '},\r\n\t"thinkingEffort": "high"\r\n}')
    assert (product.home / "config.json").read_bytes() == saved.encode(codec)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("config.json", '{\n"a": 1\n"b": 2}', "line 3, column 1: not valid JSON"),
        ("config.json", "[]", "line 1: the file must hold one object"),
        ("config.json", "[" * 100_000, "nested too deeply"),
        ("config.json", " " * 5_000_000, "larger than the limit"),
        ("config.json", '{\n\n"APPROVAL": "yes"}', "line 3: APPROVAL must be default, edit"),
        (
            "config.json",
            '{"retry": {\n"maximumRetries": -1}}',
            "line 2: retry.maximumRetries must be a whole",
        ),
        ("config.json", '{\n"retry": true}', "line 2: retry must be an object"),
        ("config.json", '{"bashTimeoutSeconds": NaN}', "bashTimeoutSeconds must be a whole number"),
        ("config.json", '{\n"provider": "nope"}', "line 2: provider names 'nope'"),
        ("providers.json", '{"a": {\n"protocol": "openai"}}', "line 1: a.baseUri is missing"),
        ("providers.json", f'{{"a": {{{LAB}}},\n"a": {{{LAB}}}}}', "line 3: a is defined twice"),
        ("providers.json", f'{{"a": [{{{LAB}}}, {{{LAB}}}]}}', "line 2: a[1].protocol is used twice"),
        ("providers.json", '{"a": []}', "a is an empty list"),
        ("providers.json", '{"a b": {}}', "is not a provider name"),
        (
            "providers.json",
            f'{{"a": {{{LAB}, "models": {{\n"m": {{}}}}}}}}',
            "line 3: a.models.m.contextWindow",
        ),
        ("providers.json", f'{{"a": {{{LAB}, "options": {{"x": 1}}}}}}', "a.options.x is not an option"),
        (
            "providers.json",
            f'{{"a": {{{LAB}, "models": {{"m": {{"contextWindow": 0.2}}}}}}}}',
            "contextWindow must be a token count",
        ),
        ("providers/more.json", f'{{"MY-openai": {{{LAB}}}}}', "also in"),
        ("providers/1st/a.json", "{}", "is not a valid category"),
        ("trusted.json", '{"directories": [\n1]}', "line 2: directories[0] must be text"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_is_named_with_line_and_field(product, name, text, message):
    path = product.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    outcome = product.run()
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err and name.removesuffix("/a.json") in outcome.err
    assert path.read_text() == text


def test_only_a_near_miss_gets_a_note(product):
    product.configure(aproval="full", approvalModel={}, myOwnField=1, retry={"maximumRetry": 1})
    first, second = Settings(Home()).notes
    assert first.endswith("aproval is not a known field; is approval meant?") and "maximumRetries" in second


@pytest.mark.parametrize(
    ("budget", "limits"),
    [
        ({"maximumModelCalls": 60, "maximumDurationSeconds": None}, (60, 8192, None)),
        ("Unlimited", (None, None, None)),
        (None, (1024, 8192, 604_800)),
    ],
)
def test_null_lifts_a_limit_and_absence_keeps_it(product, budget, limits):
    product.configure(executionBudget=budget)
    settings = Settings(Home())
    assert (settings.model_calls, settings.tool_calls, settings.duration) == limits


def test_an_own_endpoint_merges_into_the_built_in_one(product):
    models = {"gpt-5.6-sol": {"contextWindow": 5}}
    own = [
        {"protocol": "openai", "baseUri": "http://a.test"},
        {"protocol": "responses", "baseUri": "http://b.test", "models": models},
    ]
    product.save("providers.json", {"OpenAI": own})
    found = {e.protocol: (e.base_url, sorted(e.models)) for e in catalog().of("openai")}
    assert found == {
        "openai": ("http://a.test", sorted(set(Listed("openai")) - {"gpt-5.6-sol"})),
        "responses": ("http://b.test", ["gpt-5.6-sol"]),
    }


def test_the_legacy_catalog_is_read_and_copied_at_the_next_save(product):
    legacy = product.load("providers.json")
    (product.home / "providers.json").unlink()
    product.configure(providers=legacy, promptSet="old", tierSelections={"a/b/c": "Flex"})
    assert catalog().models("my-gemini") == ["m"]
    assert Settings(Home()).tiers == {"a": {"b/c": "flex"}}
    Settings(Home()).save({Settings.approval: "edit"})
    assert product.load("providers.json") == product.load("config.json")["providers"] == legacy
    assert "promptSet" not in product.load("config.json")


def test_key_precedence(product, monkeypatch):
    endpoint = Endpoint("my-lab", "openai", "", {}, key="{file:key.txt}", key_variable="NAMED")
    (product.home / "key.txt").write_bytes(b"\xef\xbb\xbffile\r\n")
    credentials.save(Home(), "my-lab", "stored")
    variables = ["NAMED", "MY_LAB_API_KEY"]
    for name in (*variables, "CRYSTAL_API_KEY"):
        monkeypatch.setenv(name, name)
    for name in variables:
        assert credentials.find(Home(), endpoint) == name
        assert credentials.find(Home(), endpoint._replace(ad_hoc=True)) == "CRYSTAL_API_KEY"
        monkeypatch.setenv(name, " ")
    assert credentials.find(Home(), endpoint) == "file"
    assert credentials.find(Home(), endpoint._replace(key="{env:UNSET}")) == "stored"
    keyless = Endpoint("other", "openai", "", {})
    assert credentials.find(Home(), keyless) == "CRYSTAL_API_KEY"
    assert credentials.find(Home(), keyless._replace(requires_key=False)) == ""
    assert credentials.find(Home(), keyless._replace(headers={"api-key": "its own"})) == ""
    with pytest.raises(UserError, match="line break") as caught:
        credentials.find(Home(), endpoint._replace(key="top\nsecret"))
    assert "secret" not in str(caught.value)


def test_writers_at_once_lose_nothing_and_a_link_stays(product):
    (product.home / "trusted.json").rename(product.user / "real.json")
    (product.home / "trusted.json").symlink_to(product.user / "real.json")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: trust.set_trusted(Home(), f"/p{n}", True), range(24)))
    assert len(product.load("trusted.json")["directories"]) == 25
    assert (product.home / "trusted.json").is_symlink()


def test_the_frozen_home_opens(product, open_agent):
    shutil.copytree(ROOT / "fixtures/home-1", product.home, dirs_exist_ok=True)
    agent = open_agent("default", trust="off")
    target = agent.session.model.target
    assert (target.model, target.key, target.window, target.thinking) == (
        "coder",
        "not-a-key",
        200_000,
        "high",
    )
    assert trust.is_trusted(Home(), "/src/shop")
    assert agent.session.services.grants.covers(("/src/shop", "bash", "make test")) and not agent.notes


names = st.sampled_from(["a", "b", "c"])
objects = st.dictionaries(
    names, st.integers() | st.text(',]}/*"\\', max_size=4) | st.dictionaries(names, st.booleans())
)


@given(
    objects,
    st.sampled_from([None, 2]),
    st.booleans(),
    st.lists(names, min_size=1, max_size=2),
    st.none() | st.integers(),
)
def test_changing_one_member_changes_nothing_else(value, indent, commented, path, new):
    text = json.dumps(value, indent=indent)
    if commented:
        text = f"// head\n{text[:-1].rstrip()}{',' * bool(value)} // tail\n}}"
    changed = jsonc.with_member(text, tuple(path), new)
    holder = value
    if path[1:]:
        holder = value[path[0]] if isinstance(value.get(path[0]), dict) else {}
        if new is not None:
            value[path[0]] = holder
    holder.pop(path[-1], None)
    holder.update({} if new is None else {path[-1]: new})
    assert (jsonc.parse if commented else json.loads)(changed) == value
    assert ("// head" in changed and "// tail" in changed) == commented
