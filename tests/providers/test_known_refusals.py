"""What is kept from a provider because it would be refused, and how a refusal is read."""

import io
import json

import jsonschema
import pytest
from PIL import Image

from crystalcode.providers import errors, images, schemas
from crystalcode.providers.target import Target
from tests.providers.test_decoders import decode
from tests.support.dialects import sse
from tests.support.product import png

CLAUDE, OTHER = Target("openai", "", "anthropic/claude-opus-5.5"), Target("openai", "", "m")


def form(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


NODE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
TEXT = {"type": "string"}


@pytest.mark.parametrize("protocol", ["anthropic", "deepseek", "ollama"])
@pytest.mark.parametrize(
    ("schema", "valid"),
    [
        (
            {"anyOf": [form(id={"type": "integer"}), form(id=TEXT, of=TEXT)]},
            [{"id": 1}, {"id": "a", "of": "b"}],
        ),
        (
            {"oneOf": [{"required": ["a"]}, {"required": ["b"]}], "properties": {"a": TEXT}},
            [{"a": "x"}, {"b": 1}],
        ),
        (
            {"allOf": [form(a=TEXT), {"$ref": "#/$defs/b"}], "$defs": {"b": form(b=TEXT)}},
            [{"a": "x", "b": "y"}],
        ),
        ({"$ref": "#/$defs/node", "$defs": {"node": NODE}}, [{"children": [{"children": []}]}]),
        (form(a={"type": "array"}, b=True, c={**TEXT, "pattern": "^(?!x)"}), [{"a": [1], "b": 1, "c": "y"}]),
        (
            form(items={"type": ["array", "null"]}, d={"$ref": "#/properties/items"}),
            [{"items": None, "d": []}],
        ),
    ],
)
def test_a_fitted_schema_breaks_no_rule_and_allows_what_the_original_did(protocol, schema, valid):
    before = json.dumps(schema)
    fitted = schemas.fitted({"type": "object", "properties": {}, **schema}, Target(protocol, "", "m"))
    text = json.dumps(fitted)
    assert fitted["type"] == "object" and fitted.keys().isdisjoint(schemas.ROOT_RULES) and "true" not in text
    assert text.count('"array"') <= text.count('"items": {') and json.dumps(schema) == before
    assert not (protocol == "ollama" and "$ref" in text) and not (
        protocol == "deepseek" and "pattern" in text
    )
    for value in valid:
        jsonschema.validate(value, fitted)
        assert value.keys() <= fitted["properties"].keys()


def test_references_that_multiply_stay_small():
    levels = {
        f"d{n}": form(a={"$ref": f"#/$defs/d{n + 1}"}, b={"$ref": f"#/$defs/d{n + 1}"}) for n in range(40)
    }
    fitted = schemas.fitted({**levels["d0"], "$defs": levels}, Target("ollama", "", "m"))
    assert len(json.dumps(fitted)) < 30_000


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("PNG", {}),
        ("GIF", {}),
        ("JPEG", {}),
        ("JPEG", {"progressive": True}),
        ("WEBP", {}),
        ("WEBP", {"lossless": True}),
        ("WEBP", {"exif": b"x" * 9}),
    ],
)
def test_an_image_s_header_is_read(kind, options):
    def saved(*size):
        Image.effect_noise(size, 50).save(file := io.BytesIO(), kind, **options)
        return file.getvalue()

    data = saved(8000, 3)
    assert (images.mime_type(data), images.objection(data, CLAUDE)) == (f"image/{kind.lower()}", "")
    assert "8,000 pixels" in images.objection(saved(3, 8001), CLAUDE) and not images.objection(
        saved(3, 8001), OTHER
    )
    for length in (12, 25, len(data) // 2):
        assert "cut short" in images.objection(data[:length], OTHER)


def test_an_image_that_cannot_be_sent_never_joins_the_conversation(product, open_agent):
    product.define_model(imageInput=True)
    product.write("a.png", png(40, 40)[:-20])
    agent = open_agent()
    assert (
        "a.png is damaged" in agent.fails("view_image", path="a.png")
        and not agent.session.thread.state.images
    )


@pytest.mark.parametrize(
    ("status", "message", "window"),
    [
        (400, "Input is too long for requested model.", None),
        (400, "Please reduce the length of the messages or completion.", None),
        (400, "The input (9001 tokens) is longer than the model's context length (8192 tokens).", 8192),
        (400, "Your request exceeded model token limit: 262,144 (requested: 300000)", 262_144),
        (400, "invalid params, context window exceeds limit (2013)", None),
        (400, "litellm.ContextWindowExceededError", None),
        (
            400,
            "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)",
            1_048_575,
        ),
        (413, "Request too large on tokens per minute: Limit 6000, Requested 12001. Rate limit.", 6000),
        (
            400,
            "The maximum context length is 22500 tokens. You asked 23373 (4096 in the completion).",
            22_500,
        ),
        (413, "The body is over 32000000 bytes", None),
        (500, "Context size has been exceeded.", None),
    ],
)
def test_an_overflow_and_the_window_that_it_states(status, message, window):
    error = errors.from_payload({"error": {"message": message}}, status)
    assert (error.overflow, error.retryable, error.window) == (True, False, window)


@pytest.mark.parametrize(
    ("status", "detail"),
    [
        (504, {"message": "context deadline exceeded"}),
        (429, {"message": "Too many tokens, please wait before trying again."}),
        (429, {"message": "Limit of 30 per minute reached. You also have 1000 per day."}),
        (400, {"message": "Failed to call a function.", "code": "tool_use_failed"}),
        (None, {"message": "Request timed out", "type": "timeout_error"}),
    ],
)
def test_what_only_sounds_like_one_is_retried(status, detail):
    error = errors.from_payload({"error": detail}, status)
    assert (error.overflow, error.retryable) == (False, True)


def test_the_reason_is_found_in_a_param_a_page_and_a_refusal():
    assert (
        "bad: too short"
        in errors.from_payload({"error": {"message": "bad", "param": "too short"}}, 400).message
    )
    page = b"<html><style>p{}</style><script>" + b"var a = 1 < 2;" * 9000 + b"</script><p>Access denied</p>"
    assert errors.from_response(403, {}, page).message == "Access denied (HTTP 403)"
    stop = {
        "stop_reason": "refusal",
        "stop_details": {"category": "cyber", "explanation": "It could do harm."},
    }
    assert (
        decode("anthropic", sse({"type": "message_delta", "delta": stop})).reason
        == "refusal: It could do harm."
    )
