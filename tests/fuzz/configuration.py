"""The files that users write: front matter, rules, hooks, servers, keys, schemas and scripts."""

import json
import os
import re
import warnings
from contextlib import suppress
from random import Random

import jsonschema
import yaml

from crystalcode.base import document, patterns, schema, schema_file
from crystalcode.base.errors import UserError
from crystalcode.engine.approvals import rule_lists
from crystalcode.engine.config import rules
from crystalcode.engine.config.rule_files import RuleFile
from crystalcode.engine.extensions.command_hooks import handlers
from crystalcode.engine.library import agent_files, expansion, front_matter, imports
from crystalcode.engine.mcp import servers, variables
from crystalcode.engine.models import script
from crystalcode.engine.shell import line, loose_line, ruled_lines
from crystalcode.engine.workspace.path_rules import PathRules
from crystalcode.terminal.screen import keymap_file
from crystalcode.terminal.screen.keys import DEFAULT_KEYMAP
from tests.fuzz import fencing
from tests.fuzz.table import DIVIDER, FIXTURES, Parser, require_inert, saved, text_of


def yaml_values(data):
    """However PyYAML writes a text or a list, we read what it reads."""
    value, random = text_of(data[:1000]), Random(len(data))
    # PyYAML ends a line at some of these, and we take all for the spaces that a person meant.
    value = re.sub(r"(?![\0-\x1b ])\s", "", value)
    words = re.findall(r"-*[\w*./:@!][\w*./:@!-]*", value) or ["a"]
    header = yaml.safe_dump(
        {"description": value, "paths": words, "z": {"a": value}},
        default_style=random.choice((None, None, '"', "'", "|", ">")),
        default_flow_style=random.choice((False, None)),
        allow_unicode=random.random() < 0.7,
        width=random.choice((20, 80)),
    )
    if len(header.encode()) < front_matter.MAX_FRONT_MATTER_BYTES - 10:
        fields, _ = front_matter.split(f"---\n{header}---\n")
        theirs = yaml.safe_load(header)
        assert fields.text("description").strip() == theirs["description"].strip()
        assert fields.nested("z").text("a").strip() == theirs["z"]["a"].strip()
        assert fields.items("paths") == tuple(words)


def agents(data):
    with suppress(OSError, ValueError):
        role = agent_files._role(saved("agent.md", data))
        require_inert(role.name, role.description)
    text = text_of(data)
    assert len(imports.without_comments(text)) <= len(text)
    assert all(path and "\0" not in path for path in imports.named_in(text))
    assert len("".join(expansion.words_in(text))) <= len(text)


def path_rules(data):
    """A rule, and after DIVIDER a path. Whatever a pattern allows, the same pattern denies."""
    text, _, path = map(text_of, data.partition(DIVIDER))
    assert "".join(rules.listed(text)).count("(") == text.count("(")
    try:
        both = [
            rule_lists.checked(text, effect, "/w/.claude/settings.json", "/w") for effect in rules.EFFECTS
        ]
    except ValueError:
        assert rules.in_doubt(text, "").tools
        return
    if both[0].subject == "read" and "\\" not in text and ":*" not in text:
        path = path[:4000].replace("\n", "")
        denying, _, allowing = (PathRules([rule], "/w") for rule in both)
        is_denied = bool(denying.first([f"/w/{path}"], ["read"], ["deny"]))
        assert is_denied == bool(denying.suspects("/w", [path]))
        assert is_denied or "[" in text or not allowing.first([f"/w/{path}"], ["read"], ["allow"])


_ALLOWED, _DENIED = (rules.parse(text, "allow", "") for text in ("Bash(make *)", "Bash(rm *)"))


def ruled_shell_lines(data):
    with suppress(ruled_lines.TooInvolved):  # Such a line is refused.
        _check_ruled_line(data)


def _check_ruled_line(data):
    """The loose reader misses nothing that the exact one finds. Nothing here may run a line."""
    text, fence = text_of(data), fencing.tree().fence
    is_named = ruled_lines.names_command(_DENIED, text)
    if any(part.texts[0] == "rm" for part in line.parse(text) or ()):
        assert is_named and not ruled_lines.is_allowed([_ALLOWED], text, fence, bool)
    assert all(end <= len(text) for command in loose_line.commands(text) for end in command.ends[-1:])
    if not re.search(r"(?<!sub)/|~|\.\.|HOME", text):  # Its globs stay in the temporary tree.
        assert all(path for path, _ in ruled_lines.named_paths(text, fence.workspace))


def settings(data):
    """A deny list that is not empty always restricts something, however broken the file is."""
    with suppress(UserError):
        file = RuleFile(path := saved("settings.json", data), "project", "/w", document.load(path))
        found, hooks = rule_lists.read(file, "/w"), handlers.read(file)
        assert found.restricting or found.in_doubt or not file.root["permissions"]["deny"].value
        for handler in hooks.handlers:
            assert handler.seconds > 0 and b"\0" not in os.fsencode(handler.line)


def server_lists(data):
    """No server is started or reached."""
    for entry in servers._listed("project", saved(".mcp.json", data)):
        require_inert(entry.name)
        if entry.root and entry.enabled and not servers.read(entry.root).variables_file:
            servers.remarks(entry.root)
            with suppress(UserError):
                address = variables.address_of(entry, {"A": "b c", "E": ""}, "/w")
                assert address.argv or address.url.lower().startswith("http")


def key_bindings(data):
    keymap, _ = keymap_file.load(saved("keys.json", data), DEFAULT_KEYMAP)
    assert keymap.bindings["ctrl+c"].name == "interrupt"
    assert any(keymap.bindings[key].name == "send" for key in keymap.keys["send"])
    require_inert(*(cell for row in keymap.help_rows() for cell in row))


def scripts(data):
    with suppress(UserError):
        for turn in script.load(saved("script.json", data)).turns:
            assert 0 <= turn.delay_seconds <= script.MAX_DELAY_SECONDS and turn.asked_at <= turn.place


_VALUES = [None, True, 1, 2.5, "", "ab", [], [1, 1], ["a", 2], {}, {"a": 1}, {"a": "b", "c": {"a": [3]}}]


def schemas(data):
    """A schema that is taken judges values as the package jsonschema does."""
    with suppress(UserError):
        root = schema_file.load(saved("schema.json", data)).root
        verdicts = [not any(schema.misfits(root, value, checks_patterns=False)) for value in _VALUES]
        if len(data) < 1000 and not re.search(rb'pattern|\$id|\$schema|nullable|"items": ?\[|clusive', data):
            assert verdicts == [*map(jsonschema.Draft202012Validator(root).is_valid, _VALUES)]


def schema_patterns(data):
    """On ASCII, a pattern that means the same in every dialect matches as in Python."""
    text = text_of(data)
    if len(re.findall(r"\\[wWpP]", text)) > 50:
        return  # Python takes milliseconds to compile each of those large sets.
    with suppress(ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours = patterns.regex.__wrapped__(text)
        if len(text) < 60 and not re.search(r"\[\^?\]|\[:|\\[^dwsDWS.\]\\-]|\(\?|\d{3}", text):
            with suppress(re.error):
                for sample in ("", "a", "ab-1", "A_ b", "]", "a.b@c", "\\"):
                    assert bool(ours.search(sample)) == bool(re.search(text, sample))


def _json(*values):
    return [json.dumps(value, indent=1).encode() for value in values]


_JSON_WORDS = [b" ", b"\n", b'"a":1,', b'"a",', *rb'\n \u0000 \ud800 \u001b \\ , " { } [ ]'.split()]
_YAML_WORDS = [
    b" ",
    b"\n",
    b"\n\n",
    b": ",
    b" #",
    b"- ",
    *b"--- ' \" \\ > | [ ] { } , ~ null a 1 user:".split(),
]
_HOOK = {"type": "command", "command": "a", "args": ["b"], "timeout": 5, "if": "Bash(a *)", "async": True}
_SERVERS = {
    "a b": {
        "command": "cmd",
        "args": ["/c", "${A:-${E}}", "--x=$A/b", 1],
        "env": {"K": "{env:A}"},
        "cwd": "~",
    },
    "c": {"type": "http", "url": "https://a.invalid/${E-x}", "headers": {"H": "${input:a}"}, "timeout": 1},
    "d": {"url": "http://a.invalid", "oauth": {"clientId": "i", "callbackPort": 1, "scopes": ["s"]}},
    "e": {"transport": {"command": ["a 'b'"]}, "includeTools": ["a"], "disabled": False},
}
PARSERS = {
    "yaml": Parser(
        yaml_values,
        [b"Use it: now #1, 'a' \"b\"\n\n  c\nd", b"src/**/*.py a long line of words"],
        _YAML_WORDS,
        40,
    ),
    "agents": Parser(
        agents,
        [
            b"---\nname: a\ndescription: b Examples: <example>c</example>\nuser: d\ntools: Read, Bash(a *)\n"
            b'disallowedTools: ["Write", e]\nmaxTurns: 3\nskills:\n  - f\n---\nSee @a.md, `@b`\n<!-- c -->\n',
            b'---\nname: "a\\e"\ndescription: |\n  b\ntools: {write: false}\n---\n```\n@c\n```\n@d\\ e',
        ],
        [*_YAML_WORDS, *b"@ ` ``` ~~~ <!-- --> ( ) Example:".split()],
        60,
    ),
    "rules": Parser(
        path_rules,
        [
            b"Read(./src/**/*.{py,md})" + DIVIDER + b"src/a/b.py",
            b"Read(//w/[a-c]?/*a*b)" + DIVIDER + b"ax/ab",
            b"Read(.env*)" + DIVIDER + b"a/.env.b",
            *b"Bash(npm:*) mcp__a__* WebFetch(domain:*.a.b) Edit(~/a\\b),Task(a)".split(),
        ],
        [b" ", b"{a,b}", b"**/", *b"* ** / . .. ~ ( ) [ ] ! ^ - { } , \\ : a".split()],
        60,
    ),
    "ruled lines": Parser(
        ruled_shell_lines,
        [
            b"make a && r'm' -r sub/a >b 2>&1 | \\\n tee \"c d\" # e\ncd sub; rm *",
            b"make 'a <<E' \"b\" # c\nrm a\nE\nmake;ls 'd'",
            b"A=b timeout 5 env sh -c 'rm a' \"$(cat `ls`)\"; find . -exec rm {} \\; | xargs sed -i s",
            b"python - <<'E'\nopen('a', 'w')\nE\ncat <<-F | sh\n$(rm a)\nF\ngit -C sub -c a log -p {a,b}",
        ],
        [
            *b" |\n|\\\n|\nrm a|; rm a|<<E\n|'<<E'|\nE\n| -exec|sh |env |git -a |cd sub;|{a,b}".split(b"|"),
            *b"' \" \\ $ $( ${ ( ) ` | & ; < > * [ { } = # 1 - a E".split(),
        ],
        60,
    ),
    "settings": Parser(
        settings,
        _json(
            {
                "permissions": {"allow": ["Bash(a *)"], "deny": ["Read(./a/*)"], "ask": []},
                "hooks": {"PreToolUse": [{"matcher": "Edit|a.*", "hooks": [_HOOK]}], "stop": [_HOOK]},
            }
        ),
        [
            *_JSON_WORDS,
            b'"deny":[],',
            b'"permissions<n>":1,',
            b'"allow<n>":1,',
            b"1,",
            b"{},",
            *b"( ) * (? {a,b}".split(),
        ],
        60,
    ),
    "servers": Parser(
        server_lists,
        _json({"mcpServers": _SERVERS}, {"mcp": {"servers": _SERVERS}}, _SERVERS),
        [*_JSON_WORDS, b'"x":{"command":1},', *b"${ ${A :- $ ' ~ : @".split()],
        40,
    ),
    "bindings": Parser(
        key_bindings,
        [(FIXTURES / "keys-1.json").read_bytes(), b'{"bindings":{"exit":["Enter","?"],"send":"Ctrl-Space"}}'],
        [*_JSON_WORDS, b'"send":[],', *b"ctrl+ alt+ shift+ + - enter tab c f1".split()],
        60,
    ),
    "scripts": Parser(scripts, [(FIXTURES / f"script-{n}.json").read_bytes() for n in "12"], _JSON_WORDS, 40),
    "schemas": Parser(
        schemas,
        _json(
            {"type": ["object", "array"], "properties": {"a": {"$ref": "#/$defs/b"}}, "required": ["a"]}
            | {"$defs": {"b": {"enum": [1, "b"], "multipleOf": 0.5}}, "unevaluatedProperties": False},
            {"oneOf": [{"minLength": 1}, {"const": 1}], "not": {"maximum": 1}, "uniqueItems": True}
            | {"if": {"minItems": 1}, "then": {"contains": {"type": "integer"}}, "prefixItems": [True]},
            {"$id": "a", "patternProperties": {"^a": {"$anchor": "c", "items": {"$ref": "a#c"}}}},
        ),
        [*_JSON_WORDS, b'"$ref":"#",', b'"items":{"type":"string"},', b'"minContains":0,', b'{"not":'],
        40,
    ),
    "patterns": Parser(
        schema_patterns,
        [
            rb"^[a-z\d_-]+(\.[^]\s@]{1,3})*$",
            rb"(?<a>\p{Lu}|[[:alpha:]])\k<a>\u{1F600}\cA\x41\z",
            rb"[^\S-]|b?",
        ],
        [*rb"[ ] [^ - ( ) (? (?< { } , 1 a * + ? | $ ^ \ \d \S \p{ \u \k< [: :] &&".split()],
        40,
    ),
}
