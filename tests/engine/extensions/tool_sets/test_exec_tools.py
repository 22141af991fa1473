"""The exec protocol, against real programs."""

import base64
import json
import shutil
import subprocess
import threading

import pytest

from crystalcode.engine.extensions.tool_sets import programs, set_manifest
from tests.support.dialects import Say, call
from tests.support.product import PNG, is_running, wait_until

WORDS = 'printf "[%s]" "$@"'
INLINE = {"mimeType": "image/png", "base64": base64.b64encode(PNG).decode()}


@pytest.fixture
def program(product, open_agent):
    """An agent with the tool t, which is this shell script."""

    def opened(script, **fields):
        manifest = {"runner": "exec", "command": ["./t.sh"], "description": "T.", "schema": {}, **fields}
        product.extend("tools/t", {"tools.json": manifest, "t.sh": f"#!/bin/sh\n{script}\n"})
        return open_agent()

    return opened


def test_argv_is_the_sets_then_the_tools_then_the_flags_in_manifest_order(product, program):
    tool = {"name": "lint", "description": "L.", "schema": {}, "command": ["check", "$HOME", ""]}
    tool |= {"argv": {"rule": "--rule", "file": "--file"}, "pathArguments": ["file"]}
    agent = program(WORDS, description=None, schema=None, tools=[tool])
    said = agent.succeeds("lint", file="a.py", rule=["E1", "W2"], unmapped=1)
    assert said == f"[check][$HOME][][--rule][E1][--rule][W2][--file][{product.workspace}/a.py]"


def test_values_reach_the_program_as_they_are(product, program):
    agent = program(WORDS, argv={"a": "-a"})
    for text in ("$(touch x); `touch x` > x", "* ~ 'a' \"b\"\n晶", "--help", ""):
        assert agent.succeeds("t", a=text) == f"[-a][{text}]"
    assert [agent.succeeds("t", a=a) for a in (False, 1.5, 7, [])] == [
        "[-a][false]",
        "[-a][1.5]",
        "[-a][7]",
        "[]",
    ]
    for bad in ({}, None, ["a", 1], "a\0b", "x" * 3_000_000):
        assert agent.fails("t", a=bad).startswith("Nothing ran")
    assert not (product.workspace / "x").exists()


def test_unusable_arguments_start_nothing(product, program):
    agent = program("touch ran", schema={"required": ["a"]})
    assert all(agent.fails("t", text).startswith("Nothing ran") for text in ("", "{", "[1]", '{"b": 1}'))
    assert not (product.workspace / "ran").exists()


def test_where_a_program_is_sought(product, open_agent, monkeypatch):
    commands = {"own": "echo", "path": "echo", "absolute": shutil.which("echo"), "linked": "bin/echo"}
    for name, command in {**commands, "planted": "planted"}.items():
        manifest = {"runner": "exec", "command": [command, "hi"], "description": "T.", "schema": {}}
        product.extend(f"tools/{name}", {"tools.json": manifest})
    product.extend("tools/own", {"echo": "#!/bin/sh\necho own"})
    (product.home / "tools/linked/bin").symlink_to(commands["absolute"].rpartition("/")[0])
    product.write("planted", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.chdir(product.workspace)
    monkeypatch.setenv("PATH", f".::{product.env['PATH']}")
    agent = open_agent()
    assert [agent.succeeds(name) for name in commands] == ["own\n", "hi\n", "hi\n", "hi\n"]
    assert "There is no planted" in agent.fails("planted")


@pytest.mark.parametrize(
    ("text", "mode", "advice"),
    [
        ("#!/bin/sh\n", 0o644, "chmod +x"),
        ("#!/bin/sh\r\n", 0o755, "ends in LF"),
        ("true\n", 0o755, "#! line"),
    ],
)
def test_a_program_that_cannot_start_gets_a_note_with_the_cure(product, program, text, mode, advice):
    agent, script = program("", command=["t.sh"]), product.home / "tools/t/t.sh"
    script.write_bytes(text.encode())
    script.chmod(mode)
    assert advice in agent.fails("t") and advice in agent.notes and "Tool set 't'" in agent.notes


def test_the_environment(product, program, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hidden")
    monkeypatch.setenv("MINE", "kept")
    agent = program(
        'test -d "$CRYSTAL_TOOL_DATA" && test -d "$CRYSTAL_PROJECT_DATA" && env && echo AT=$(pwd -P)'
    )
    seen = dict(line.split("=", 1) for line in agent.succeeds("t").splitlines())
    assert {name: value for name, value in seen.items() if name.startswith("CRYSTAL")} == {
        "CRYSTAL_WORKSPACE": str(product.workspace),
        "CRYSTAL_SESSION": agent.session.thread.log.id,
        "CRYSTAL_APPROVAL": "full",
        "CRYSTAL_TOOL_DATA": f"{product.home}/data/tools/t",
        "CRYSTAL_PROJECT_DATA": f"{product.workspace}/.crystal/data/tools/t",
    }
    assert (seen["AT"], seen["MINE"], seen.get("OPENAI_API_KEY")) == (str(product.workspace), "kept", None)


@pytest.mark.parametrize(
    ("script", "fields", "ok", "text"),
    [
        ("head -c 9", {}, True, '{"a":"晶'),
        ("cat", {"stdin": False}, True, "(No output.)"),
        ("echo late >&2; printf early", {}, True, "early\nlate\n"),
        (r"printf 'a\377'", {}, True, "a\ufffd"),
        ("echo out; echo why >&2; exit 3", {}, False, "out\nwhy\n(exit 3)"),
        ("kill -9 $$", {}, False, "(exit 137)"),
        ("sleep 60 & echo left", {}, True, "left\n"),
    ],
)
def test_streams_and_exit_codes(program, script, fields, ok, text):
    result = program(script, **fields).call("t", a="晶" * 40_000)
    assert (result.ok, result.text) == (ok, text)


def test_floods_on_every_stream_neither_block_nor_pass_the_limit(program):
    agent = program("yes e | head -c 900000 >&2; yes o | head -c 900000; cat")
    text = agent.succeeds("t", a="x" * 200_000)
    assert text.startswith("o\no\n") and "are left out" in text and len(text) <= 30_000


@pytest.mark.parametrize("letter", ["o", "\U0001f48e"])
@pytest.mark.parametrize("code", [0, 3])
def test_output_over_the_byte_cap_says_how_much_there_was_and_keeps_stderr(product, program, letter, code):
    size = product.write("out", "." + letter * 5_000_000).stat().st_size
    result = program(f"cat out; echo why >&2; exit {code}").call("t")
    start, _, end, rest = result.text.split("\n", 3)
    assert rest == f"why\n[Cut: the tool printed {size + 4:,} bytes in all.]" + "\n(exit 3)" * bool(code)
    assert (
        {*start, *end} <= {".", letter, "\ufffd"} and len(result.text) <= 30_000 and result.ok == (not code)
    )


def test_output_that_just_fits_is_whole(product, program):
    text = product.write("out", "\U0001f48e" * 30_000).read_text("utf-8")
    assert program("cat out").succeeds("t") == text


def test_a_flood_is_counted_and_not_kept():
    head = programs._Head(10)
    for chunk in (b"1234567", b"", b"89abcde", b"f" * 99):
        head.add(chunk)
    assert (head.data, head.total_bytes) == (b"123456789a", 113)


def test_content_over_its_cap_fails_even_if_its_start_is_an_object(product, program, monkeypatch):
    monkeypatch.setattr(programs, "MAX_CONTENT_BYTES", 1 << 20)
    agent = program("cat out", output="content")
    product.write("out", '{"text": "fits"}'.ljust(1 << 20))
    assert agent.succeeds("t") == "fits"
    product.write("out", '{"text": "fits"}'.ljust(1 << 20) + "}")
    assert "under 1 MiB" in agent.fails("t")


def test_long_text_is_cut_before_its_images(product, program):
    product.define_model(imageInput=True)
    images = [
        {"mimeType": "image/png", "path": product.write(f"{n}.png", PNG + b"%d" % n).name} for n in range(8)
    ]
    text = (
        program("cat", output="content").call("t", json.dumps({"text": "x" * 200_000, "images": images})).text
    )
    assert text.count("left out") == 1 and text.count("[Image #") == 8 and len(text) <= 30_000


@pytest.mark.parametrize("ending", ["Killed after", "Interrupted"])
def test_a_timeout_or_a_cancel_kills_the_tree(product, program, monkeypatch, ending):
    monkeypatch.setattr(set_manifest, "DEFAULT_SECONDS", 0.5 if ending == "Killed after" else None)
    agent, pid = program("echo so far; sleep 60 & echo $! > new; mv new pid; wait"), product.workspace / "pid"
    if ending == "Interrupted":
        threading.Thread(target=lambda: wait_until(pid.exists) and agent.cancel.set()).start()
    text = agent.fails("t")
    assert text.startswith(ending) and "so far" in text and not is_running(int(pid.read_text()))
    assert ("Tool set 't': t took more than" in agent.notes) == (ending == "Killed after")


def test_content_with_images(product, program):
    product.define_model(imageInput=True)
    product.write("a.png", PNG + b"2")
    agent = program("cat; echo warned >&2; test ! -e fail", output="content")
    images = [INLINE, {"mimeType": "image/png", "path": "a.png"}]
    said, seen = {"text": "drawn", "images": images}, []
    agent.turn(call("t", **said), lambda asked: seen.append(asked) or Say("ok"))
    assert seen[0].results[0].startswith("drawn\nwarned\n")
    assert all(base64.b64encode(data).decode() in seen[0].text for data in (PNG, PNG + b"2"))
    assert agent.succeeds("t") == "warned\n"
    product.write("fail", "")
    assert agent.fails("t", json.dumps(said)) == "drawn\nwarned\n(exit 1)"


def test_bad_content_fails_the_call(product, program):
    product.define_model(imageInput=True)
    (product.user / "a.png").write_bytes(PNG)
    (product.workspace / "link.png").symlink_to(product.user / "a.png")
    agent = program("cat out", output="content")
    images = [
        ([INLINE] * 9, "more than 8"),
        ([{**INLINE, "path": "a.png"}], "either base64 or path"),
        ([{"base64": INLINE["base64"]}], "needs mimeType"),
        (["a.png"], "needs mimeType"),
        ([{**INLINE, "base64": "?"}], "not valid base64"),
        ([{**INLINE, "base64": "AAAA"}], "is not a PNG"),
        ([{"mimeType": "image/png", "path": "link.png"}], "outside the workspace"),
        *(([{"mimeType": "image/png", "path": path}], "Cannot read") for path in (".", "gone.png")),
    ]
    texts = [(text, f"It printed: {text}") for text in ("oops", "", "[]", "{}{}", '{"text": 1}')]
    for printed, problem in [*texts, *((json.dumps({"images": each}), why) for each, why in images)]:
        product.write("out", printed)
        assert problem in agent.fails("t")


def test_images_fail_on_a_text_only_model(program):
    assert "takes none" in program("cat", output="content").fails("t", images=[INLINE])


def test_the_history_example(product, open_agent):
    product.add_example("tools/history")
    git = ["git", "-C", product.workspace, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "init", "-q"], check=True)
    for word in ("apple", "pear"):
        subprocess.run([*git, "add", product.write(word, word)], check=True)
        subprocess.run([*git, "commit", "-qm", f"Add {word}"], check=True)
    agent = open_agent()
    assert agent.call("history", '{"text": "apple"}').text.split()[2:] == ["Add", "apple"]
    assert agent.succeeds("history", count=1).split()[2:] == ["Add", "pear"] and not agent.notes
