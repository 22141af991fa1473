"""`@tool`: the schema that a signature gives, and what the function gets of a model's arguments."""

import enum
import sys
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NewType, Optional, TypedDict

import pytest

from crystalcode import api
from crystalcode.api import Argument, Classification, Context, ToolError, tool

CONTEXT = Context("/shop")
ABSENT = object()
STRING, INTEGER = {"type": "string"}, {"type": "integer"}
Count = Annotated[int, Argument("How many", minimum=0, maximum=9)]


class Colour(enum.Enum):
    RED = "red"


class Point(TypedDict):
    x: int
    label: str | None


class Place(TypedDict):
    file: Path


class Tree(TypedDict):
    children: "list[Tree]"


def echo(hint, default=ABSENT, **options):
    def function(a):
        """Echo."""
        return a

    function.__annotations__ = {"a": hint}
    function.__defaults__ = None if default is ABSENT else (default,)
    return tool(**options)(function)


@pytest.mark.parametrize(
    ("hint", "schema", "given", "got"),
    [
        (str, STRING, "1", "1"),
        (int, INTEGER, "12", 12),
        (int, INTEGER, 3.0, 3),
        (int, INTEGER, 2**70, 2**70),
        (float, {"type": "number"}, 2, 2.0),
        (bool, {"type": "boolean"}, "False", False),
        (Any, {}, None, None),
        (Optional[int], INTEGER, None, None),  # noqa: UP045
        (NewType("Id", int), INTEGER, 4, 4),
        (Literal[1, 2], {**INTEGER, "enum": [1, 2]}, "2", 2),
        (Colour, {**STRING, "enum": ["red"]}, "red", Colour.RED),
        (Count, {**INTEGER, "description": "How many", "minimum": 0, "maximum": 9}, 0, 0),
        (Annotated[str, "Why", 7], {**STRING, "description": "Why"}, "", ""),
        (Annotated[int | None, Argument(minimum=1)], {**INTEGER, "minimum": 1}, None, None),
        (list, {"type": "array", "items": {}}, [1, "b"], [1, "b"]),
        (Sequence[int], {"type": "array", "items": INTEGER}, '[1, "2"]', [1, 2]),
        (list[int | None], {"type": "array", "items": INTEGER}, [1, None], [1, None]),
        (dict, {"type": "object"}, {"k": None}, {"k": None}),
        (Mapping[str, int], {"type": "object", "additionalProperties": INTEGER}, {"k": "1"}, {"k": 1}),
        (
            Point,
            {"type": "object", "properties": {"x": INTEGER, "label": STRING}, "required": ["x"]},
            {"x": 1},
            {"x": 1, "label": None},
        ),
        (Path, STRING, "/a", Path("/a")),
        (list[Path], {"type": "array", "items": STRING}, ["a"], [Path("/shop/a")]),
    ],
)
def test_a_type_gives_a_schema_and_reads_a_value(hint, schema, given, got):
    made = echo(hint)
    assert made.schema["properties"] == {"a": schema}
    assert made.path_arguments == ("a",) * ("Path" in str(hint))
    assert repr(made.run({"a": given}, CONTEXT)) == repr(got)


@pytest.mark.parametrize(
    ("hint", "arguments", "problem"),
    [
        (str, {}, "a is missing"),
        (str, {"a": "", "b": 1}, "there is no argument b; there are a"),
        *((str, {"a": value}, "a must be a string") for value in (1, None)),
        *((int, {"a": value}, "a must be a whole number") for value in (True, 1.5, "x", "[" * 100_000)),
        *((float, {"a": value}, "a must be a number") for value in ("NaN", "-Infinity", "1e999")),
        (bool, {"a": 1}, "a must be true or false"),
        (Colour, {"a": "RED"}, 'a must be one of "red"'),
        (Count, {"a": -1}, "a must be at least 0"),
        (Count, {"a": "10"}, "a must be at most 9"),
        (Annotated[str, Argument(max_length=2)], {"a": "abc"}, "a must have at most 2 characters"),
        (list[Point], {"a": [{"x": 1}, {}]}, "a[1].x is missing"),
        (dict[str, int], {"a": {"k": []}}, "a.k must be a whole number"),
    ],
)
def test_bad_arguments_are_named(hint, arguments, problem):
    with pytest.raises(ToolError) as caught:
        echo(hint).run(arguments, CONTEXT)
    assert str(caught.value) == f"Nothing ran: {problem}."


@pytest.mark.parametrize(
    ("hint", "default", "shown", "got"),
    [
        (int, 5, 5, 5),
        (Count | None, None, None, None),
        (float, float("inf"), None, float("inf")),
        (Colour, Colour.RED, "red", Colour.RED),
        (Path, Path("src"), "src", Path("/shop/src")),
        (Path | None, None, None, None),
        (list[Path], ("a",), None, [Path("/shop/a")]),
    ],
)
def test_a_default_stands_in_for_nothing_and_for_null(hint, default, shown, got):
    made = echo(hint, default)
    assert "required" not in made.schema and made.schema["properties"]["a"].get("default") == shown
    assert made.run({}, CONTEXT) == made.run({"a": None}, CONTEXT) == got


@pytest.mark.parametrize(
    "hint",
    [
        *(bytes, int | str, set[int], dict[int, str], Literal[1, "a"], Tree),
        *(Place, dict[str, Path], list[list[Path]]),
        *(Annotated[str, Argument(minimum=1)], Annotated[list[str], Argument(max_length=3)]),
    ],
    ids=str,
)
def test_a_type_that_cannot_be_checked_is_refused_at_once(hint):
    with pytest.raises(TypeError, match="The tool function, parameter a: "):
        echo(hint)


def defined(source):
    names = {**vars(typing), **vars(api), "__name__": __name__}
    exec(source, names)
    return names["f"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("@tool\ndef f(): pass", "needs a docstring"),
        ("@tool\nasync def f(): 'F.'", "may not be async"),
        ("@tool\ndef f(a): 'F.'", "a must be a named parameter with a type annotation"),
        ("@tool\ndef f(*a: int): 'F.'", "a must be a named parameter"),
        ("@tool('g')\ndef f(): 'F.'", "by keyword"),
    ],
)
def test_a_function_that_no_model_could_call_is_refused(source, problem):
    with pytest.raises(TypeError, match=problem):
        defined(source)


@pytest.mark.parametrize("context", ["c: Context", "c: 'Context'", "c: Context = None", "c: Context | None"])
def test_the_context_is_given_and_not_asked_for(context):
    made = defined(f"@tool\ndef f(a: int, *, {context}):\n    '''One.\n\n    Two.'''\n    return c")
    assert (made.name, made.description) == ("f", "One.\n\nTwo.")
    assert made.schema == {"type": "object", "properties": {"a": INTEGER}, "required": ["a"]}
    assert made.run({"a": 1}, CONTEXT) is CONTEXT


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs NotRequired")
def test_members_marked_as_not_required_even_in_postponed_annotations():
    made = echo(TypedDict("Options", {"x": "int", "y": "typing.NotRequired[int]"}))
    assert made.schema["properties"]["a"]["required"] == ["x"]
    assert made.run({"a": {"x": 1, "y": None}}, CONTEXT) == {"x": 1}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
def test_a_type_statement_is_seen_through():
    assert defined("type Id = int\n@tool\ndef f(a: Id): 'F.'").schema["properties"] == {"a": INTEGER}


def test_a_classifier_sees_what_the_function_will():
    seen, risky = [], Classification("privileged")
    made = echo(bool, False, classify=lambda arguments, _: seen.append(arguments) or risky)
    risks = [made.classify(arguments, CONTEXT).risk for arguments in ({"a": "TRUE"}, {}, {"a": 3})]
    assert seen == [{"a": True}, {"a": False}] and risks == ["privileged", "privileged", "read"]
    made = echo(int, name="other", catalogs=["work"], classify=risky)
    assert (made.name, made.catalogs, made.classify({}, CONTEXT)) == ("other", ["work"], risky)


def test_every_public_name_exists():
    assert [name for name in api.__all__ if not hasattr(api, name)] == [] and not hasattr(api, "other")
