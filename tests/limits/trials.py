"""For each limit, how to give the command an input of size n, and how to tell what came of it."""

import base64
import json
import os
import re
from itertools import chain, repeat

from crystalcode.xtal import _pxrd
from tests.engine.mcp.harness import scripted
from tests.limits.capped import FAR_BYTES, empty_files, padded, sparse
from tests.limits.trial import HEAVY, SLOW, Trial
from tests.support.dialects import Say, call, chat, sse
from tests.support.product import PNG, ROOT, png
from tests.support.repositories import make_repository
from tests.support.screen import idle, say
from tests.support.server import Raw, document

MIB = 1 << 20
_TOOL = """
from crystalcode.api import tool
@tool
def own_tool() -> str:
    "Does nothing."
    return ""
"""


def marked(n):
    """A text whose last letter shows whether it is whole. WHOLE and `cut_to` look for it."""
    return "q" * (n - 1) + "Z"


def by_then(c, n, seen):
    """For work that never ends: what had come of it n seconds after the model asked for it."""
    asked, told = c.server.requests[-2:]
    return seen if told.began - asked.arrived < n else "At work"


def filled(path, size, start=b"text\n" * 2000):
    return str(sparse(path, size, start))


def text_file(c, text, tool, **arguments):
    c.product.write("a.txt", text)
    return c.call(tool, path="a.txt", **arguments)


def big_file(tool, start=b"text\n" * 2000, **arguments):
    return lambda c, n: c.call(tool, path=filled(c.workspace / "a.json", n, start), **arguments)


def home_file(name, text):
    def attempt(c, n):
        padded(c.home / name, n, text)
        return c.run()

    return attempt


def on_standard_input(*words):
    def attempt(c, n):
        c.server.script[:] = [Say("Finished.")]
        return c.command(*words, stdin=padded(c.workspace / "a", n, "a" * (c.limit + 1), b"a"))

    return attempt


def model_script(c, n):
    path = padded(c.workspace / "s.json", n, '{"version": 1, "turns": [{"text": "Finished."}]}')
    return c.run(flags=["--protocol", "script", "--base-url", str(path)])


def padded_file(name, text, tool, /, memory_mib=512, **arguments):
    def attempt(c, n):
        c.memory_mib = memory_mib
        return c.call(tool, path=str(padded(c.workspace / name, n, text)), **arguments)

    return attempt


def large_edit(c, n):
    padded(c.workspace / "a", n, "x\n")
    edit = {"path": "a", "old_string": "x", "new_string": "y"}
    return c.calls(("read", {"path": "a", "limit": 1}), ("edit", edit))


def replacements(c, n):
    c.product.write("a", "a" * n)
    edit = {"path": "a", "old_string": "a", "new_string": "b", "replace_all": True}
    return c.calls(("read", {"path": "a", "limit": 1}), ("edit", edit))


def schema(c, text, *script):
    return c.run(*script, flags=["--output-schema", str(c.product.write("schema.json", text))])


def endless_check(c, n):
    """What had come of it after n seconds of processor time."""
    before = os.times().children_user
    seen = schema(c, '{"type":"string","pattern":"^(a+)+$"}', Say(f'"{"a" * 60}b"'), Say('"a"'))
    return seen if os.times().children_user - before < n else "At work"


def many_files(c, count, tool):
    empty_files(c.workspace, count)
    return c.call(tool, **({"files": True} if tool == "tree" else {}))


def work_tree(c, n):
    make_repository(c.product)
    return c.run(flags=["--worktree", "a" * n])


def wordy_hook(c, n):
    c.product.configure(hooks={"UserPromptSubmit": [{"command": f"yes q | tr -d '\\n' | head -c {n}"}]})
    c.run()
    return " ".join(c.server.requests[-1].said)


def insistent_hook(c, n):
    c.product.configure(hooks={"Stop": [{"command": f"echo >>n; [ $(wc -l <n) -gt {n} ] || exit 2"}]})
    return c.run(*[Say("Finished.")] * 20)


def prompt_set(c, **fields):
    c.product.extend("promptsets/own", {"prompt.json": {"enabled": True, **fields}, "work.md": "p"})
    return c.run()


def long_prompt(c, n):
    c.product.extend("agents/own", {"agent.json": {"enabled": True, "description": "d"}})
    padded(c.home / "agents/own/prompt.md", n, "a")
    return c.run(flags=["--agents", "on"])


def skill(c, description="d", body="text", size=None):
    text = f"---\nname: own\ndescription: {description}\n---\n{body}"
    padded(c.home / "skills/own/SKILL.md", size or len(text), text)
    return c.run(call("skill", name="own"))


def rules(c, n):
    sparse(c.workspace / "AGENTS.md", n, b"a" * 200_000)
    return c.run()


def key_file(c, n):
    endpoints = c.product.load("providers.json")
    endpoints["my-openai"]["apiKey"] = (
        f"{{file:{filled(c.home / 'key', n, b'kx'.rjust(min(n, c.limit + 1)))}}}"
    )
    c.product.save("providers.json", endpoints)
    c.run()
    return c.server.requests[-1].headers["authorization"]


def ignore_file(c, n):
    sparse(c.workspace / ".gitignore", n, b"early\n" + b"#" * (min(n, c.limit + 1) - 8) + b"\nz")
    for name in ("early", "z", "easy", ".git/HEAD"):
        c.product.write(name, "")
    return " ".join(sorted(c.call("glob", pattern="[ez]*").split()))


def stream(piece, size, start=b""):
    whole, rest = divmod(size, len(piece))
    return chain([start] * bool(start), repeat(piece, whole), [piece[:rest]] * bool(rest))


def long_line(c, n):
    start = b'data: {"choices": [{"delta": {"content": "a"}}]}'
    return c.run(Raw(chain(stream(b" " * MIB, n - len(start), start), [b"\n\n"], chat(Say("Finished.")))))


def long_reply(c, n):
    c.memory_mib = 1024  # What has come is saved, also where the turn fails.
    piece, end = sse({"choices": [{"delta": {"content": "word " * 200_000}}]})[0], chat(Say("Finished."))
    whole, rest = divmod(n - sum(map(len, end)), len(piece))
    return c.run(Raw(chain(repeat(piece, whole), [b":".ljust(rest - 2) + b"\n\n"], end)))


def long_error(c, n):
    """Its message comes last. The rest is still sent to a client that stops reading."""
    end = b'{"error": {"message": "The cause."}}'
    return c.run(Raw(chain(stream(b" " * MIB, n - len(end)), [end]), 400))


def asked_to_wait(c, n):
    c.product.configure()
    c.server.script[:] = [document({}, 429, Retry_After=str(n))]
    with c.screen(size=(200, 24)) as terminal:
        terminal.type("go", "enter")
        terminal.wait_until(lambda: re.search("(?i)retry|asks for a wait", terminal.text))
        return terminal.text


def pauses(c, n):
    return c.run(*[Say("a", finish="pause_turn")] * n, flags=["--provider", "my-anthropic", "--model", "m"])


def lowered(tool, name, **arguments):
    def attempt(c, n):
        ran = re.search(rf'"{name}":(\d+)}}', c.run(call(tool, **arguments, **{name: n})))
        return {n: "As asked", min(n - 1, c.limit): "Lowered"}.get(int(ran[1]), ran[0])

    return attempt


def glob_alternatives(c, n):
    choices = "{" + ",".join("a" * n) + "}" if n < 400 else "{a,b}" * n.bit_length()
    return c.call("glob", pattern=choices)


def image(c, data, *flags):
    c.product.define_model(imageInput=True, contextWindow=4_000_000)
    path = c.product.write("a.png", data) if isinstance(data, bytes) else data
    return str(c.calls(("view_image", {"path": str(path)}), flags=flags))


def image_for_claude(c, data):
    return image(c, data, "--provider", "my-anthropic", "--model", "m")


def long_command(c, n):
    c.server.script[:] = [
        Say(calls=[("bash", {"command": "echo".ljust(n - 3) + "ran"})], step=MIB),
        Say("ok"),
    ]
    c.command("run", "do it")
    return c.server.requests[-1].results[-1]


def task_log(c, n):
    start = ("bash_start", {"command": f"yes | head -c {n}; touch done"})
    wait = ("bash", {"command": "until [ -e done ]; do sleep 0.05; done; sleep 0.1"})

    def read(request):
        return call(
            "bash_logs", taskId=re.search(r"taskId: (\S+)", request.results[0])[1], offset=0, limit=10
        )

    c.run(Say(calls=[start]), Say(calls=[wait]), read)
    return c.server.requests[-1].results[-1]


def images(c, n):
    c.product.define_model(imageInput=True)
    image = {"mimeType": "image/png", "base64": base64.b64encode(PNG).decode()}
    c.product.write("out", json.dumps({"text": "t", "images": [image] * n}))
    return c.program("cat", "out", output="content")


def server_tools(c, count, description="d"):
    tools = [
        {"name": f"t{n}", "description": description, "inputSchema": {"type": "object"}} for n in range(count)
    ]
    c.serve({"tools/list": {"tools": tools}})
    return c.run()


def tool_names(c, n):
    c.serve({"tools/list": {"tools": [{"name": f"t{k:038}"} for k in range(n // 40)]}})
    return c.run()


def restarts(c, n):
    """The server leaves n times, and is then called once more."""
    c.product.save("mcp.json", {"s": scripted(c.product)})
    return c.run(*(call("mcp__s__t", end="exit", n=k) for k in range(n)), call("mcp__s__t"))


def server(c, first=":", name="s"):
    """A server with the tool t, which runs a shell line before it answers."""
    entry = scripted(c.product)
    c.add_server("sh", "-c", f'{first}; exec "$@"', "sh", entry["command"], *entry["args"], name=name)
    return c.run()


def exec_content(c, n):
    c.memory_mib = 1536
    start = '{"text": "Whole."}'
    line = f"printf '{start}'; head -c {n - len(start)} /dev/zero | tr '\\0' ' '"
    return c.program("sh", "-c", line, output="content")


def slow_tool_set(c, n):
    manifest = {"runner": "python", "module": "own.py"}
    c.product.extend(
        "tools/own", {"tools.json": manifest, "own.py": f"import time\ntime.sleep({n})\n{_TOOL}"}
    )
    return c.run()


def long_session(c, n):
    c.memory_mib = 2048
    c.run()
    (path,) = c.home.glob("sessions/*.jsonl")
    sparse(path, n, path.read_bytes())
    forked = c.command("--plain", stdin=c.product.write("typed", f"/fork {path.stem}\n"))
    return forked + c.run(flags=["--resume", path.stem])


def long_record(c, n):
    c.memory_mib = 6144 if n <= c.limit else 512  # orjson reserves twelve times what it reads.
    c.run()
    (path,) = c.home.glob("sessions/*.jsonl")
    with path.open("ab") as file:
        file.write(b'{"type":"reasoning","text":"'.ljust(n - 3, b"q") + b'"}\n')
    return c.run(flags=["--resume", path.stem])


def original_session(c, n):
    c.memory_mib = 2048
    saved = json.loads((ROOT / "fixtures/original-session.json").read_text()) | {
        "workspace": str(c.workspace)
    }
    (padded if n <= c.limit else lambda path, n, _: sparse(path, n))(
        c.home / f"sessions/{saved['id']}.json", n, json.dumps(saved)
    )
    return c.run(flags=["--resume", saved["id"]])


def much_to_save(c, n):
    for number, start in enumerate(range(0, n, 8 * MIB)):
        sparse(c.workspace / f"f{number}", min(8 * MIB, n - start))
    return c.run(call("bash", command="true > f0"))


def paste(c, n):
    with c.screen() as terminal:
        terminal.paste("a" * n)
        terminal.wait_until(lambda: re.search(r"That paste|\[Pasted", terminal.text))
        return terminal.text


def reply_on_screen(c, text, look=lambda terminal: terminal.text):
    c.server.script[:] = [Say(f"{text}\n\nFinished.", step=MIB)]
    with c.screen() as terminal:
        terminal.type("go", "enter")
        terminal.wait_for("Finished.")
        return look(terminal)


def code_colours(c, n):
    """Lexers load in the background, so a short block beside it shows when that is done."""

    def colours(terminal, letters):
        cells = [
            (y, x) for y, row in enumerate(terminal.rows) for x, each in enumerate(row) if each in letters
        ]
        return len({terminal.cell(*cell).foreground for cell in cells})

    def look(terminal):
        terminal.wait_until(lambda: colours(terminal, "JQ") == 2)
        return f"{colours(terminal, 'qz')} colours"

    return reply_on_screen(c, f"```python\n{'z' * (n - 6)} 'qqq'\n```\n\n```python\nJ 'Q'\n```", look)


def title(c, n):
    cell = "".join(f"_cell_length_{axis} 5\n" for axis in "abc")
    tags = "".join(f"_atom_site_{tag}\n" for tag in ("label", "fract_x", "fract_y", "fract_z"))
    c.product.write("a.cif", f"data_{marked(n)}\n{cell}loop_\n{tags}C 0 0 0\n")
    c.product.env["OPENBLAS_NUM_THREADS"] = "1"
    c.command("xtal", "wrap", "a.cif", "--output", "b.cif")
    return (c.workspace / "b.cif").read_text()


def pattern(c, *flags):
    """Of a cell that has thousands of reflections."""
    c.product.write("a.xyz", '1\nLattice="21 0 0 0 23 0 0 0 29"\nCs 0 0 0\n')
    c.product.env["OPENBLAS_NUM_THREADS"] = "1"
    return json.loads(c.command("xtal", "pxrd", "a.xyz", *flags))


def reflections(c, n):
    """The range is ended just after the last that is listed, or is left to hold thousands."""
    listed = pattern(c)["reflections"]
    found = pattern(c, *["--two-theta-max", str(listed[-1][0] + 0.0002)] * (n <= len(listed)))
    return lost(found["n_reflections"], len(found["reflections"]))


def curve_points(c, n):
    points = pattern(c, "--two-theta-min", "5", "--two-theta-max", str(5 + (n - 1) * _pxrd._STEP))["points"]
    return "Thinned" if c.limit // 2 <= len(points) <= min(c.limit, n - 2) else f"{len(points)} points"


def resources(c, n):
    c.serve({"resources/list": {"resources": [{"uri": f"a:{k}", "name": "a"} for k in range(n)]}})
    return c.call("list_mcp_resources")


def many_to_save(c, n):
    empty_files(c.workspace, n)
    return c.run(call("bash", command="true > f0"))


def typed(c, text, *script):
    c.server.script[:] = script
    return c.command("--plain", "--approval", "full", stdin=c.product.write("typed", text))


def many_changes(c, n):
    return typed(c, "go\n/changes\n", call("bash", command=f"seq {n} | xargs touch"), Say("Finished."))


def recorded_diff(c, contents):
    c.call("write", path="a", contents=contents)
    return next(c.home.glob("sessions/*.jsonl")).read_text()


def remembered(c, n):
    c.server.script[:] = [Say("First."), Say("Second.")]
    with c.screen() as terminal:
        terminal.paste("q" * n)
        terminal.type("enter")
        terminal.wait_for("First.")
        idle(terminal)
        say(terminal, "short", "Second.")
    return (c.home / "prompt-history.jsonl").read_text()


def quick_prompt(c, n):
    padded(c.home / "shortcuts/own.md", n, "Ready")
    with c.screen(size=(160, 24)) as terminal:
        say(terminal, "/quick", "own")
        return terminal.text


def running_tasks(c, n):
    c.memory_mib = 1024  # The stack of each thread counts as 8 MiB, used or not.
    return c.run(Say(calls=[("bash_start", {"command": "sleep 20"})] * n))


def finished_tasks(c, n):
    """What becomes of the first, once n have finished and another starts."""
    starts = [call("bash_start", command="true"), call("bash", command="sleep 0.01")] * n
    starts += [call("bash", command="sleep 0.5"), call("bash_start", command="sleep 20")]

    def ask(request):
        return call("bash_status", taskId=re.search(r"taskId: (\S+)", request.results[0])[1])

    c.run(*starts, ask, flags=["--model-calls", "unlimited", "--tool-calls", "unlimited"])
    return c.server.requests[-1].results[-1]


def lost(n, found):
    return f"{n - found} lost of {n}, {found} kept"


def widest_row(c, n):
    with c.screen(size=(n, 8)) as terminal:
        return lost(n, max(map(len, terminal.rows)))


def last_row(c, n):
    with c.screen(size=(40, n)) as terminal:
        terminal.wait_for("Ask anything")
        return lost(n, max(number for number, row in enumerate(terminal.rows, 1) if row))


def edited_draft(c, n):
    c.product.env["EDITOR"] = f"cp {padded(c.workspace / 'a', n, 'a', b'a')}"
    with c.screen() as terminal:
        terminal.type("f8")
        terminal.wait_until(lambda: re.search(r"The text is|\[Pasted|aaaa", terminal.text))
        return terminal.text


def cut_to(count):
    """A marked text that has lost its end, and is no longer than that."""
    return rf"(?<!q)q{{{count * 9 // 10},{count}}}(?![qZ])"


def kept(count):
    return rf"^[1-9]\d* lost of \d+, {count} kept"


def todos(count, content):
    return [{"id": str(n), "content": content, "status": "pending"} for n in range(count)]


LARGER, DONE, WHOLE, ALL_KEPT = "larger than the limit", '"completed","modelCalls"', "qqZ", "^0 lost"
COVERED = f"^(?!.*(holds|takes) over).*{DONE}"
NO_MATCH, VIEWED = "^No ", r"\[Image #1\]"
_NOTEBOOK = json.dumps(
    {"nbformat": 4, "metadata": {}, "cells": [{"cell_type": "markdown", "source": "Prose"}]}, indent=1
)
TRIALS = {
    "run.task:MAX_TASK_BYTES": Trial(on_standard_input("run"), "Finished", "at most 8 MiB", FAR_BYTES, HEAVY),
    "base.schema_file:MAX_SCHEMA_BYTES": Trial(
        lambda c, n: c.run(Say("1"), flags=["--output-schema", str(padded(c.workspace / "a", n, "{}"))]),
        DONE,
        LARGER,
        FAR_BYTES,
    ),
    "base.schema_file:MAX_SCHEMA_DEPTH": Trial(
        lambda c, n: schema(c, '{"items":' * n + "{}" + "}" * n, Say("[]")), DONE, "too deeply", 25_000
    ),
    "engine.contract.answer:MAX_CORRECTIONS": Trial(
        lambda c, n: schema(c, '{"type":"object"}', *[Say("no")] * n, Say("{}")), DONE, "after 3 tries", 1000
    ),
    "engine.contract.answer:MAX_CHECK_SECONDS": Trial(
        endless_check, "At work", "took over 5 s", None, SLOW, under=1, over=2
    ),
    "display.input.decoder:MAX_PASTE_BYTES": Trial(paste, r"\[Pasted", "over 8 MiB", 32 * MIB, SLOW),
    "terminal.plain.console:MAX_LINE_BYTES": Trial(
        on_standard_input("--plain"), "Finished", "ends the input", FAR_BYTES, HEAVY
    ),
    "display.paint.markdown:MAX_NESTING_LEVELS": Trial(
        lambda c, n: reply_on_screen(c, ">" * (n - 1) + " deep"), "deep", ">.*deep", 100_000
    ),
    "display.paint.highlight:MAX_COLOURED_LINE_CHARACTERS": Trial(
        code_colours, "2 colours", "1 colours", MIB
    ),
    "base.document:MAX_DOCUMENT_BYTES": Trial(
        home_file("config.json", '{"provider": "my-openai", "model": "m"}'), DONE, LARGER, FAR_BYTES
    ),
    "engine.models.script:MAX_SCRIPT_BYTES": Trial(model_script, DONE, LARGER, FAR_BYTES),
    "engine.config.credentials:MAX_KEY_FILE_BYTES": Trial(
        key_file, r"^Bearer kx\Z", r"^Bearer k\Z", FAR_BYTES
    ),
    "engine.library.instructions:MAX_RULE_CHARACTERS": Trial(rules, "a{32000}", "is cut short", FAR_BYTES),
    "engine.library.manifests:MAX_MANIFEST_BYTES": Trial(
        long_prompt, DONE, "over 64 KiB.*Finished", FAR_BYTES
    ),
    "engine.library.manifests:MAX_TITLE_CHARACTERS": Trial(
        lambda c, n: prompt_set(c, name="a" * n), DONE, "80 characters.*Finished", 60_000
    ),
    "engine.library.manifests:MAX_DESCRIPTION_CHARACTERS": Trial(
        lambda c, n: prompt_set(c, description="a" * n), DONE, "280 characters.*Finished", 60_000
    ),
    "engine.library.skills:MAX_SKILL_BYTES": Trial(
        lambda c, n: skill(c, body="Whole", size=n), "Whole", "Cut for length", FAR_BYTES
    ),
    "engine.tools.delegation:_SKILL_CHARACTERS": Trial(
        lambda c, n: skill(c, body=marked(n)), WHOLE, "Cut for length", 250_000, under=500
    ),
    "engine.library.front_matter:MAX_FRONT_MATTER_BYTES": Trial(
        lambda c, n: skill(c, "q" * (n - len("---\nname: own\ndescription: \n---"))),
        "qqq",
        "Skipped.*Finished",
        10 * MIB,
    ),
    "engine.library.skills:MAX_SKILL_DESCRIPTION_CHARACTERS": Trial(
        lambda c, n: skill(c, marked(n)), WHOLE, cut_to(1024), 16_000
    ),
    "engine.workspace.walk:MAX_IGNORE_FILE_BYTES": Trial(ignore_file, "^easy$", "^easy z$", FAR_BYTES),
    "providers.framing:MAX_LINE_BYTES": Trial(long_line, DONE, "line of more than 16 MiB", FAR_BYTES),
    "providers.transport:MAX_RESPONSE_BYTES": Trial(
        long_reply, DONE, "grew past 128 MiB", FAR_BYTES, SLOW, over=1000
    ),
    "providers.wire:MAX_DEPTH": Trial(
        lambda c, n: c.calls(("read", '{"path":' + "[" * (n - 1) + "]" * (n - 1) + "}")),
        "must be a string",
        "^(?!.*must be a string).*JSON",
        100_000,
    ),
    "providers.transport:MAX_ERROR_BYTES": Trial(
        long_error, r"The cause\.", r"^(?!.*The cause\. \(HTTP).*HTTP 400", FAR_BYTES
    ),
    "providers.errors:MAX_MESSAGE_CHARACTERS": Trial(
        lambda c, n: c.run(document({"error": {"message": marked(n)}}, 400)), WHOLE, cut_to(2000), 200_000
    ),
    "engine.models.retry:MAX_RETRY_AFTER_SECONDS": Trial(
        asked_to_wait, "(?i)retry", "asks for a wait", 10**9
    ),
    "engine.agent.turn_loop:MAX_PAUSES_IN_A_ROW": Trial(
        pauses, DONE, "paused 5 times", 1000, under=1, over=0
    ),
    "engine.agent.turn_loop:MAX_REMINDERS_IN_A_ROW": Trial(
        lambda c, n: c.run(*[Say("")] * n), DONE, "asked again twice", 1000
    ),
    "engine.agent.repeats:MAX_REPEATED_CALLS": Trial(
        lambda c, n: c.run(*[call("list")] * n),
        DONE,
        '"repeated_call","modelCalls":20,',
        1000,
        under=1,
        over=0,
    ),
    "providers.images:MAX_CLAUDE_IMAGE_BYTES": Trial(
        lambda c, n: image_for_claude(c, png(padding=n - len(PNG))), VIEWED, "over the 7.5 MB", 19 * MIB
    ),
    "providers.images:MAX_CLAUDE_SIDE_PIXELS": Trial(
        lambda c, n: image_for_claude(c, png(n)), VIEWED, "8,000 pixels", 10**7
    ),
    "engine.config.tool_names:MAX_TOOL_NAME_CHARACTERS": Trial(
        lambda c, n: c.call(marked(n)), WHOLE, cut_to(64), MIB
    ),
    "engine.tool:MAX_OUTPUT_CHARACTERS": Trial(
        lambda c, n: c.call("bash", command=f"yes | head -c {n}"),
        r"(y\n){14000}",
        r"^(?=.{1,30000}\Z).*\.txt\]",
        200 * MIB,
        under=500,
    ),
    "engine.config.rules:MAX_PERMISSION_RULE_CHARACTERS": Trial(
        lambda c, n: c.run(flags=["--deny", f"Bash({'a' * (n - 6)})"]), DONE, "at most 10,000", 100_000
    ),
    "engine.extensions.command_hooks.answers:MAX_HOOK_TEXT_CHARACTERS": Trial(
        wordy_hook, "q{10000}", "characters", 100 * MIB
    ),
    "engine.extensions.command_hooks.hooks:MAX_STOP_HOOKS_IN_A_ROW": Trial(
        insistent_hook, f"{DONE}:9", "back 8 times", 1000
    ),
    "engine.work_trees:MAX_NAME_BYTES": Trial(work_tree, DONE, "may have 200 bytes", 100_000),
    "engine.workspace.fence:MAX_PATH_CHARACTERS": Trial(
        lambda c, n: c.product.write("ab", "Whole") and c.call("read", path="." + "ab".rjust(n - 1, "/")),
        "Whole",
        "over 4,096",
        10 * MIB,
    ),
    "engine.shell.line:MAX_CHARACTERS": Trial(long_command, r"\bran\b", "(?i)approv", MIB),
    "engine.tools.read:MAX_READ_LINES": Trial(
        lambda c, n: text_file(c, "a\n" * n, "read"), r"20000\|a", "20,?001", 10_000_000
    ),
    "engine.tools.read:MAX_READ_CHARACTERS": Trial(
        lambda c, n: big_file("read", marked(min(n, 2 * MIB)).encode())(c, n),
        WHOLE,
        r"^(?=.{1,1000500}\Z).*\[",
        1024 * MIB,
        under=500,
    ),
    "engine.workspace.notebooks:MAX_NOTEBOOK_BYTES": Trial(
        padded_file("a.ipynb", _NOTEBOOK, "read", memory_mib=1024, limit=3),
        "Prose",
        r"1\|\{",
        FAR_BYTES,
        SLOW,
    ),
    "engine.tools.edit:MAX_WRITE_BYTES": Trial(
        lambda c, n: c.call("write", path="a", contents="a" * n),
        "^(Wrote|Created)",
        "limit of 2 MiB",
        8 * MIB,
    ),
    "engine.editing.changes:MAX_EDIT_BYTES": Trial(
        large_edit, "^(Edited|Replaced)", LARGER, FAR_BYTES, HEAVY
    ),
    "engine.editing.replacing:MAX_REPLACEMENTS": Trial(
        replacements, "100,?000", "over 100,000 times", 30 * MIB
    ),
    "engine.store.media:MAX_IMAGE_BYTES": Trial(
        lambda c, n: image(c, sparse(c.workspace / "a.png", n, PNG)), VIEWED, LARGER, FAR_BYTES, HEAVY
    ),
    "engine.tools.listing:MAX_LISTED_ENTRIES": Trial(
        lambda c, n: many_files(c, n, "list"), "f999", "1,?001", 10_000
    ),
    "engine.tools.listing:MAX_TREE_LEVELS": Trial(lowered("tree", "depth"), "As asked", "Lowered", 10**18),
    "engine.tools.listing:MAX_TREE_FILES": Trial(
        lambda c, n: many_files(c, n, "tree"), "f9", "more file", 2000
    ),
    "engine.workspace.globs:MAX_GLOB_CHARACTERS": Trial(
        lambda c, n: c.call("glob", pattern="*" + "a" * (n - 1)), NO_MATCH, "over 1,000", MIB
    ),
    "engine.workspace.globs:MAX_GLOB_ALTERNATIVES": Trial(
        glob_alternatives, NO_MATCH, "too many alternatives", 2**190
    ),
    "engine.workspace.globs:MAX_GLOB_DEEP_STARS": Trial(
        lambda c, n: c.call("glob", pattern="**/a/" * n + "b"), NO_MATCH, r"too many \*\*", 190
    ),
    "engine.workspace.search.scan:MAX_FILE_BYTES": Trial(
        big_file("grep", b"found\n" + b"text\n" * 2000, pattern="found"),
        "1:found",
        "Not searched, too large",
        FAR_BYTES,
        HEAVY,
    ),
    "engine.workspace.search.scan:MAX_FILE_SECONDS": Trial(
        lambda c, n: by_then(c, n, text_file(c, "a" * 60 + "b", "grep", pattern="^(a+)+$")),
        "At work",
        "took over 3 seconds",
        None,
        SLOW,
        over=5,
    ),
    "engine.workspace.search.scan:MAX_LINE_CHARACTERS": Trial(
        lambda c, n: text_file(c, marked(n), "grep", pattern="q"), WHOLE, cut_to(500), 8 * MIB
    ),
    "engine.tools.finding:MAX_GREP_MATCHES": Trial(
        lowered("grep", "limit", pattern="a"), "As asked", "Lowered", 10**18
    ),
    "engine.tools.finding:MAX_GREP_CONTEXT_LINES": Trial(
        lowered("grep", "context", pattern="a"), "As asked", "Lowered", 10**18
    ),
    "engine.tools.finding:MAX_SEARCH_FILES": Trial(
        lowered("search", "limit", query="a"), "As asked", "Lowered", 10**18
    ),
    "engine.running.tasks:MAX_RUNNING_TASKS": Trial(
        running_tasks, "(taskId: .*?){32}", "32 tasks are already", 100, SLOW
    ),
    "engine.shell.output:MAX_LOG_BYTES": Trial(task_log, "y\ny", "no longer kept", 1024 * MIB, SLOW),
    "engine.tools.planning:MAX_TODOS": Trial(
        lambda c, n: c.call("todowrite", todos=todos(n, "a")), "id 49", "at most 50", 20_000
    ),
    "engine.tools.planning:MAX_TODO_CHARACTERS": Trial(
        lambda c, n: c.run(call("todowrite", todos=todos(1, "a" * n))), '"status":"success"', "1 to 200", MIB
    ),
    "query._limits:FILE_BYTES": Trial(
        padded_file("a.json", '["Whole"]', "query"), "Whole", "16,777,216 bytes", FAR_BYTES
    ),
    "query._limits:DEPTH": Trial(
        lambda c, n: text_file(c, "[" * n + "]" * n, "query", format="json"),
        r"\[",
        "more than 256 levels",
        100_000,
    ),
    "query._limits:RESULT_CHARACTERS": Trial(
        lambda c, n: text_file(
            c, json.dumps(["a" * (n // 40)] * 39 + [marked(n // 40)]), "query", format="json"
        ),
        WHOLE,
        r"^(?!.*qqZ).{100,50000}\Z",
        500_000,
        under=1000,
    ),
    "query._limits:SCALAR_CHARACTERS": Trial(
        lambda c, n: text_file(c, json.dumps([marked(n)]), "query", format="json"),
        WHOLE,
        cut_to(20_000),
        15_000_000,
        SLOW,
    ),
    "engine.library.manifests:MAX_EXTENSION_BYTES": Trial(
        home_file(
            "tools/own/tools.json",
            json.dumps(
                {"runner": "exec", "command": ["cat"], "description": "Whole", "schema": {"type": "object"}}
            ),
        ),
        "Whole",
        f"{LARGER}.*Finished",
        FAR_BYTES,
    ),
    "engine.extensions.tool_sets.loading:LOAD_SECONDS": Trial(
        slow_tool_set, "own_tool", "30 s.*Finished", None, SLOW, under=3
    ),
    "engine.extensions.tool_sets.programs:MAX_CONTENT_BYTES": Trial(
        exec_content, "Whole", "under 256 MiB", 2048 * MIB, SLOW, under=1
    ),
    "engine.outside_tools:MAX_IMAGES": Trial(images, "^t\n", "more than 8 images", 100_000),
    "engine.mcp.servers:MAX_BYTES": Trial(
        home_file("mcp.json", '{"mcpServers": {"whole": {"command": "true"}}}'),
        "'whole'",
        f"{LARGER}.*Finished",
        FAR_BYTES,
    ),
    "engine.config.tool_names:MAX_SERVER_NAME_CHARACTERS": Trial(
        lambda c, n: server(c, name="a" * n), "mcp__a{32}__t", "mcp__a{27}-[0-9a-f]{4}__t", 100_000
    ),
    "engine.mcp.connections:CONNECT_SECONDS": Trial(
        lambda c, n: server(c, f"sleep {n}"), "mcp__s__t", "30 s.*Finished", None, SLOW, under=3
    ),
    "engine.mcp.messages:MAX_MESSAGE_BYTES": Trial(
        lambda c, n: server(c, f"head -c {n} /dev/zero | tr '\\0' ' '; echo"),
        "mcp__s__t",
        "more than 16 MiB.*Finished",
        FAR_BYTES,
    ),
    "engine.mcp.connections:MAX_RESTARTS": Trial(
        restarts, '"status":"success"', "after 3 restarts.*Finished", 20, SLOW
    ),
    "engine.mcp.lookup:MAX_NAMES_BYTES": Trial(
        tool_names, "t0+208", "in all; look up", 40_000, SLOW, under=40, over=40
    ),
    "engine.mcp.connections:MAX_ENTRIES": Trial(server_tools, "t999", "first 1,000 tools.*Finished", 100_000),
    "engine.mcp.server_tools:MAX_DESCRIPTION_CHARACTERS": Trial(
        lambda c, n: server_tools(c, 1, marked(n)), WHOLE, cut_to(8000), 10 * MIB
    ),
    "engine.store.reading:MAX_READ_BYTES": Trial(
        long_session, DONE, "over 512 MiB.*over 512 MiB", FAR_BYTES, SLOW, over=MIB
    ),
    "engine.store.log_reader:MAX_RECORD_BYTES": Trial(
        long_record, "^(?!.*damaged)", "1 damaged.*Finished", 500 * MIB, HEAVY
    ),
    "engine.store.copies:MAX_ORIGINAL_BYTES": Trial(original_session, DONE, LARGER, FAR_BYTES, HEAVY),
    "engine.undo.baseline:MAX_HELD_BYTES": Trial(
        much_to_save, COVERED, "holds over 2 GiB.*Finished", FAR_BYTES, HEAVY
    ),
    "display.composer.editor:MAX_BYTES": Trial(edited_draft, r"\[Pasted|aaaa", "over 8 MiB", FAR_BYTES, SLOW),
    "engine.store.prompt_history:MAX_ENTRY_CHARACTERS": Trial(
        remembered, "q{20000}", "^(?!.*qqq).*short", MIB, SLOW
    ),
    "engine.library.shortcuts:MAX_SHORTCUT_BYTES": Trial(quick_prompt, "Ready", LARGER, FAR_BYTES, SLOW),
    "engine.workspace.diffs:MAX_DIFF_LINES": Trial(
        lambda c, n: recorded_diff(c, "a\n" * n), r"(\+a\\n){390}", "more lines", 500_000, SLOW, under=3
    ),
    "engine.workspace.diffs:MAX_DIFF_LINE_CHARACTERS": Trial(
        lambda c, n: recorded_diff(c, "a" * (n - 1)), r"\+a{1999}", "line cut", MIB, SLOW
    ),
    "engine.mcp.server_tools:MAX_RESOURCES": Trial(resources, "a:199", "first 200", 200_000, SLOW),
    "engine.undo.look:MAX_ENTRIES": Trial(many_to_save, COVERED, "over 250,000 files.*Finished", None, SLOW),
    "engine.undo.patches:MAX_FILES": Trial(many_changes, "99", "more path", 5000, SLOW),
    "xtal._pxrd:MAX_LISTED_REFLECTIONS": Trial(reflections, "^0 lost of 240,", kept(240), None, SLOW),
    "xtal._pxrd:MAX_POINTS": Trial(curve_points, "^(1999|2000) points", "Thinned", 4000, SLOW, over=2),
    "engine.running.tasks:MAX_FINISHED_TASKS": Trial(finished_tasks, "exit", "There is no task", 100, SLOW),
    "display.screen.tty:MAX_COLUMNS": Trial(widest_row, ALL_KEPT, kept(2000), 30_000, SLOW),
    "display.screen.tty:MAX_LINES": Trial(last_row, ALL_KEPT, kept(1000), 5000, SLOW),
    "xtal._deposited:MAX_TITLE_CHARACTERS": Trial(title, WHOLE, cut_to(200), 900_000, SLOW),
}
