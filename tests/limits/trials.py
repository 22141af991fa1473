"""For each limit, how to give the command an input of size n, and how to tell that the limit held."""

import base64
import json
import re
from collections.abc import Callable
from itertools import chain, repeat
from typing import NamedTuple

from tests.engine.mcp.harness import scripted
from tests.limits.capped import FAR_BYTES, sparse
from tests.support.dialects import Say, call, sse
from tests.support.product import PNG, png
from tests.support.repositories import make_repository
from tests.support.screen import idle, say
from tests.support.server import Raw, document

MIB = 1 << 20


class Trial(NamedTuple):
    attempt: Callable  # Of a Capped and a size. Gives text.
    sign: str  # A pattern that the text must hold.
    far: int | None  # None if one size has to do, as for a time.
    slow: bool = False


def filled(path, size, start=b"text\n" * 2000):
    return str(sparse(path, size, start))


def text_file(c, text, tool, **arguments):
    c.product.write("a.txt", text)
    return c.call(tool, path="a.txt", **arguments)


def big_file(tool, start=b"text\n" * 2000, **arguments):
    return lambda c, n: c.call(tool, path=filled(c.workspace / "a.json", n, start), **arguments)


def home_file(name, start=b"text\n" * 2000):
    def attempt(c, n):
        sparse(c.home / name, n, start)
        return c.run()

    return attempt


def schema(c, text, *script):
    return c.run(*script, flags=["--output-schema", str(c.product.write("schema.json", text))])


def many_files(c, count, tool):
    for number in range(count):
        (c.workspace / f"f{number}").touch()
    return c.call(tool, **({"files": True} if tool == "tree" else {}))


def work_tree(c, n):
    make_repository(c.product)
    return c.run(flags=["--worktree", "a" * n])


def wordy_hook(c, n):
    c.product.configure(hooks={"UserPromptSubmit": [{"command": f"yes abcdefg | head -c {n}"}]})
    c.run()
    return c.product.server.requests[-1].said[-1]


def insistent_hook(c, n):
    c.product.configure(hooks={"Stop": [{"command": f"echo >>n; [ $(wc -l <n) -gt {n} ] || exit 2"}]})
    return c.run(*[Say("Finished.")] * 20)


def prompt_set(c, **fields):
    c.product.extend("promptsets/own", {"prompt.json": {"enabled": True, **fields}, "work.md": "p"})
    return c.run()


def long_prompt(c, n):
    c.product.extend("agents/own", {"agent.json": {"enabled": True, "description": "d"}})
    sparse(c.home / "agents/own/prompt.md", n)
    return c.run(flags=["--agents", "on"])


def skill(c, description, size=None):
    head = f"---\nname: own\ndescription: {description}\n---\n".encode()
    body = b"text\n" * 60_000 if size else b"text"
    sparse(c.home / "skills/own/SKILL.md", size or len(head + body), head + body)
    return c.run(call("skill", name="own"))


def rules(c, n):
    sparse(c.workspace / "AGENTS.md", n, b"a" * 200_000)
    return c.run()


def key_file(c, n):
    endpoints = c.product.load("providers.json")
    endpoints["my-openai"]["apiKey"] = f"{{file:{filled(c.home / 'key', n, b'k' + b' ' * 65_535 + b'x')}}}"
    c.product.save("providers.json", endpoints)
    c.run()
    return c.server.requests[-1].headers["authorization"]


def ignore_file(c, n):
    sparse(c.workspace / ".gitignore", n, b"early\n" + b"#" * (MIB - 7) + b"\nz")
    for name in ("early", "z", ".git/HEAD"):
        c.product.write(name, "")
    return c.call("glob", pattern="[ez]*")


def stream(piece, size, start=b""):
    whole, rest = divmod(size, len(piece))
    return chain([start] * bool(start), repeat(piece, whole), [piece[:rest]] * bool(rest))


def long_reply(c, n):
    return c.run(Raw(stream(sse({"choices": [{"delta": {"content": "word " * 200_000}}]})[0], n)))


def pauses(c, n):
    return c.run(*[Say("a", finish="pause_turn")] * n, flags=["--provider", "my-anthropic", "--model", "m"])


def lowered(tool, name, **arguments):
    return lambda c, n: c.run(call(tool, **arguments, **{name: n}))


def image_for_claude(c, data):
    c.product.define_model(imageInput=True)
    c.product.write("a.png", data)
    return c.calls(("view_image", {"path": "a.png"}), flags=["--provider", "my-anthropic", "--model", "m"])


def long_command(c, n):
    c.server.script[:] = [
        Say(calls=[("bash", {"command": "echo".ljust(n, " ")[:-1] + "a"})], step=MIB),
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
    c.serve({"tools/list": {"tools": [{"name": f"t{k:039}"} for k in range(n // 40)]}})
    return c.run()


def restarts(c, n):
    c.product.save("mcp.json", {"s": scripted(c.product)})
    return c.run(*(call("mcp__s__t", end="exit", n=k) for k in range(n + 1)))


def server(c, *command, **options):
    c.add_server(*command, **options)
    return c.run()


def slow_tool_set(c, n):
    manifest = {"runner": "python", "module": "own.py"}
    c.product.extend("tools/own", {"tools.json": manifest, "own.py": f"import time\ntime.sleep({n} + 5)"})
    return c.run()


def long_session(c, n):
    c.memory_mib = 1024
    c.run()
    (path,) = c.home.glob("sessions/*.jsonl")
    sparse(path, n + MIB, path.read_bytes())
    forked = c.command("--plain", stdin=c.product.write("typed", f"/fork {path.stem}\n"))
    return forked + c.run(flags=["--resume", path.stem])


def long_record(c, n):
    c.run()
    (path,) = c.home.glob("sessions/*.jsonl")
    with path.open("ab") as file:
        file.write(b'{"type":"reasoning","text":"'.ljust(n - 3, b"q") + b'"}\n')
    return c.run(flags=["--resume", path.stem])


def original_session(c, n):
    sparse(c.home / f"sessions/{'a' * 32}.json", n)
    return c.run(flags=["--resume", "a" * 32])


def much_to_save(c, n):
    for number in range(n // (8 * MIB) + 1):
        sparse(c.workspace / f"f{number}", 8 * MIB)
    return c.run(call("bash", command="touch new"))


def paste(c, n):
    with c.screen() as terminal:
        terminal.paste("a" * n)
        terminal.wait_for("That paste")
        return terminal.text


def reply_on_screen(c, text, **options):
    c.server.script[:] = [Say(f"{text}\n\nFinished.", step=MIB)]
    with c.screen(**options) as terminal:
        terminal.type("go", "enter")
        terminal.wait_for("Finished.")
        return terminal.text


def title(c, n):
    cell = "".join(f"_cell_length_{axis} 5\n" for axis in "abc")
    tags = "".join(f"_atom_site_{tag}\n" for tag in ("label", "fract_x", "fract_y", "fract_z"))
    c.product.write("a.cif", f"data_{'q' * n}\n{cell}loop_\n{tags}C 0 0 0\n")
    c.product.env["OPENBLAS_NUM_THREADS"] = "1"
    c.command("xtal", "wrap", "a.cif", "--output", "b.cif")
    return (c.workspace / "b.cif").read_text()


def pattern(c, part):
    """Of a cell that has thousands of reflections."""
    c.product.write("a.xyz", '1\nLattice="21 0 0 0 23 0 0 0 29"\nCs 0 0 0\n')
    c.product.env["OPENBLAS_NUM_THREADS"] = "1"
    return str(len(json.loads(c.command("xtal", "pxrd", "a.xyz"))[part]))


def resources(c, n):
    c.serve({"resources/list": {"resources": [{"uri": f"a:{k}", "name": "a"} for k in range(n)]}})
    return c.call("list_mcp_resources")


def many_to_save(c, n):
    for number in range(n):
        (c.workspace / f"f{number}").touch()
    return c.run(call("bash", command="touch new"))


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
    sparse(c.home / "shortcuts/own.md", n)
    with c.screen(size=(160, 24)) as terminal:
        say(terminal, "/quick", "own")
        return terminal.text


def running_tasks(c, n):
    c.memory_mib = 1024  # The stack of each thread counts as 8 MiB, used or not.
    return c.run(Say(calls=[("bash_start", {"command": "sleep 20"})] * n))


def finished_tasks(c, n):
    """What becomes of the first, once there are n and another starts."""
    starts = [call("bash_start", command="true"), call("bash", command="sleep 0.01")] * (n + 1)

    def ask(request):
        return call("bash_status", taskId=re.search(r"taskId: (\S+)", request.results[0])[1])

    c.run(*starts, ask, flags=["--model-calls", "unlimited", "--tool-calls", "unlimited"])
    return c.server.requests[-1].results[-1]


def widest_row(c, n):
    with c.screen(size=(n, 8)) as terminal:
        return str(max(map(len, terminal.rows)))


def last_row(c, n):
    with c.screen(size=(40, n)) as terminal:
        terminal.wait_for("Ask anything")
        return str(max(number for number, row in enumerate(terminal.rows, 1) if row))


def edited_draft(c, n):
    c.product.env["EDITOR"] = f"truncate -s {n}"
    with c.screen() as terminal:
        terminal.type("f8")
        terminal.wait_for("The text is")
        return terminal.text


def cut_to(count):
    """A run of q, no longer than that."""
    return rf"(?<!q)q{{{count * 9 // 10},{count}}}(?!q)"


def todos(count, content):
    return [{"id": str(n), "content": content, "status": "pending"} for n in range(count)]


LARGER = "larger than the limit"
TRIALS = {
    "run.task:MAX_TASK_BYTES": Trial(
        lambda c, n: c.command("run", stdin=filled(c.workspace / "a", n, b"a" * (8 * MIB + 1))),
        "at most 8 MiB",
        FAR_BYTES,
    ),
    "base.schema_file:MAX_SCHEMA_BYTES": Trial(
        lambda c, n: c.run(flags=["--output-schema", filled(c.workspace / "a", n)]), LARGER, FAR_BYTES
    ),
    "base.schema_file:MAX_SCHEMA_DEPTH": Trial(
        lambda c, n: schema(c, '{"items":' * n + "{}" + "}" * n), "too deeply", 25_000
    ),
    "engine.contract.answer:MAX_CORRECTIONS": Trial(
        lambda c, n: schema(c, '{"type":"object"}', *[Say("no")] * n), "after 3 tries", 1000
    ),
    "engine.contract.answer:MAX_CHECK_SECONDS": Trial(
        lambda c, n: schema(c, '{"type":"string","pattern":"^(a+)+$"}', Say(f'"{"a" * 60}b"'), Say('"a"')),
        "took over 5 s",
        None,
        True,
    ),
    "display.input.decoder:MAX_PASTE_BYTES": Trial(paste, "over 8 MiB", 32 * MIB, True),
    "terminal.plain.console:MAX_LINE_BYTES": Trial(
        lambda c, n: c.command("--plain", stdin=filled(c.workspace / "a", n, b"a" * 9000)),
        "ends the input",
        FAR_BYTES,
    ),
    "display.paint.markdown:MAX_NESTING_LEVELS": Trial(
        lambda c, n: reply_on_screen(c, ">" * n + " deep"), ">.*deep", 100_000
    ),
    "display.paint.highlight:MAX_COLOURED_LINE_CHARACTERS": Trial(
        lambda c, n: reply_on_screen(c, f"```js\n{'(' * n}\n```"), r"\({20}", MIB
    ),
    "base.document:MAX_DOCUMENT_BYTES": Trial(home_file("config.json"), LARGER, FAR_BYTES),
    "engine.models.script:MAX_SCRIPT_BYTES": Trial(
        lambda c, n: c.run(flags=["--protocol", "script", "--base-url", filled(c.workspace / "s.json", n)]),
        LARGER,
        FAR_BYTES,
    ),
    "engine.config.credentials:MAX_KEY_FILE_BYTES": Trial(key_file, r"^Bearer k\Z", FAR_BYTES),
    "engine.library.instructions:MAX_RULE_CHARACTERS": Trial(rules, "is cut short", FAR_BYTES),
    "engine.library.manifests:MAX_MANIFEST_BYTES": Trial(long_prompt, "over 64 KiB.*Finished", FAR_BYTES),
    "engine.library.manifests:MAX_TITLE_CHARACTERS": Trial(
        lambda c, n: prompt_set(c, name="a" * n), "80 characters.*Finished", 60_000
    ),
    "engine.library.manifests:MAX_DESCRIPTION_CHARACTERS": Trial(
        lambda c, n: prompt_set(c, description="a" * n), "280 characters.*Finished", 60_000
    ),
    "engine.library.skills:MAX_SKILL_BYTES": Trial(
        lambda c, n: skill(c, "d", n), "Cut for length", FAR_BYTES
    ),
    "engine.library.front_matter:MAX_FRONT_MATTER_BYTES": Trial(
        lambda c, n: skill(c, "q" * n), "Skipped.*Finished", 10 * MIB
    ),
    "engine.library.skills:MAX_SKILL_DESCRIPTION_CHARACTERS": Trial(
        lambda c, n: skill(c, "q" * n), cut_to(1024), 16_000
    ),
    "engine.workspace.walk:MAX_IGNORE_FILE_BYTES": Trial(ignore_file, r"^z\s*\Z", FAR_BYTES),
    "providers.framing:MAX_LINE_BYTES": Trial(
        lambda c, n: c.run(Raw(stream(b"a" * MIB, n, b"data: "))), "line of more than 16 MiB", FAR_BYTES
    ),
    "providers.transport:MAX_RESPONSE_BYTES": Trial(long_reply, "grew past 128 MiB", FAR_BYTES, True),
    "providers.wire:MAX_DEPTH": Trial(
        lambda c, n: c.calls(("read", '{"path":' + "[" * n + "]" * n + "}")), "JSON", 100_000
    ),
    "providers.transport:MAX_ERROR_BYTES": Trial(
        lambda c, n: c.run(Raw(stream(b"q" * MIB, n), 400)), cut_to(2000), FAR_BYTES
    ),
    "providers.errors:MAX_MESSAGE_CHARACTERS": Trial(
        lambda c, n: c.run(document({"error": {"message": "q" * n}}, 400)), cut_to(2000), 200_000
    ),
    "engine.models.retry:MAX_RETRY_AFTER_SECONDS": Trial(
        lambda c, n: c.product.configure() or c.run(document({}, 429, Retry_After=str(n))),
        "asks for a wait",
        10**9,
    ),
    "engine.agent.turn_loop:MAX_PAUSES_IN_A_ROW": Trial(pauses, "paused 5 times", 1000),
    "engine.agent.turn_loop:MAX_REMINDERS_IN_A_ROW": Trial(
        lambda c, n: c.run(*[Say("")] * n), "asked again twice", 1000
    ),
    "engine.agent.repeats:MAX_REPEATED_CALLS": Trial(
        lambda c, n: c.run(*[call("list")] * n), '"repeated_call","modelCalls":20,', 1000
    ),
    "providers.images:MAX_CLAUDE_IMAGE_BYTES": Trial(
        lambda c, n: image_for_claude(c, png(padding=n)), "over the 7.5 MB", 19 * MIB
    ),
    "providers.images:MAX_CLAUDE_SIDE_PIXELS": Trial(
        lambda c, n: image_for_claude(c, png(n)), "8,000 pixels", 10**7
    ),
    "engine.config.tool_names:MAX_TOOL_NAME_CHARACTERS": Trial(lambda c, n: c.call("q" * n), cut_to(64), MIB),
    "engine.tool:MAX_OUTPUT_CHARACTERS": Trial(
        lambda c, n: c.call("bash", command=f"yes | head -c {n + 1}"),
        r"^(?=.{1,30000}\Z).*\.txt\]",
        200 * MIB,
    ),
    "engine.config.rules:MAX_PERMISSION_RULE_CHARACTERS": Trial(
        lambda c, n: c.run(flags=["--deny", f"Bash({'a' * (n - 6)})"]), "at most 10,000", 100_000
    ),
    "engine.extensions.command_hooks.answers:MAX_HOOK_TEXT_CHARACTERS": Trial(
        wordy_hook, "characters", 100 * MIB
    ),
    "engine.extensions.command_hooks.hooks:MAX_STOP_HOOKS_IN_A_ROW": Trial(
        insistent_hook, "back 8 times", 1000
    ),
    "engine.work_trees:MAX_NAME_BYTES": Trial(work_tree, "may have 200 bytes", 100_000),
    "engine.workspace.fence:MAX_PATH_CHARACTERS": Trial(
        lambda c, n: c.call("read", path="a" * n), "over 4,096", 10 * MIB
    ),
    "engine.shell.line:MAX_CHARACTERS": Trial(long_command, "(?i)approv", MIB),
    "engine.tools.read:MAX_READ_LINES": Trial(
        lambda c, n: text_file(c, "a\n" * n, "read"), "20,?001", 10_000_000
    ),
    "engine.tools.read:MAX_READ_CHARACTERS": Trial(
        big_file("read", b"a" * (2 * MIB)), r"^(?=.{1,1000500}\Z).*\[", 1024 * MIB
    ),
    "engine.workspace.notebooks:MAX_NOTEBOOK_BYTES": Trial(
        lambda c, n: c.call("read", path=filled(c.workspace / "a.ipynb", n), limit=1), r"1\|text", FAR_BYTES
    ),
    "engine.tools.edit:MAX_WRITE_BYTES": Trial(
        lambda c, n: c.call("write", path="a", contents="a" * n), "limit of 2 MiB", 8 * MIB
    ),
    "engine.editing.changes:MAX_EDIT_BYTES": Trial(
        big_file("edit", old_string="a", new_string="b"), LARGER, FAR_BYTES
    ),
    "engine.editing.replacing:MAX_REPLACEMENTS": Trial(
        lambda c, n: text_file(c, "a" * n, "edit", old_string="a", new_string="b", replace_all=True),
        "over 100,000 times",
        30 * MIB,
    ),
    "engine.store.media:MAX_IMAGE_BYTES": Trial(
        lambda c, n: c.product.define_model(imageInput=True) or big_file("view_image", PNG)(c, n),
        LARGER,
        FAR_BYTES,
    ),
    "engine.tools.listing:MAX_LISTED_ENTRIES": Trial(lambda c, n: many_files(c, n, "list"), "1,?001", 10_000),
    "engine.tools.listing:MAX_TREE_LEVELS": Trial(lowered("tree", "depth"), '"depth":4}', 10**18),
    "engine.tools.listing:MAX_TREE_FILES": Trial(lambda c, n: many_files(c, n, "tree"), "more file", 2000),
    "engine.workspace.globs:MAX_GLOB_CHARACTERS": Trial(
        lambda c, n: c.call("glob", pattern="a" * n), "over 1,000", MIB
    ),
    "engine.workspace.globs:MAX_GLOB_ALTERNATIVES": Trial(
        lambda c, n: c.call("glob", pattern="{a,b}" * n.bit_length()), "too many alternatives", 2**190
    ),
    "engine.workspace.globs:MAX_GLOB_DEEP_STARS": Trial(
        lambda c, n: c.call("glob", pattern="**/a/" * n + "b"), r"too many \*\*", 190
    ),
    "engine.workspace.search.scan:MAX_FILE_BYTES": Trial(
        big_file("grep", pattern="a"), "Not searched, too large", FAR_BYTES
    ),
    "engine.workspace.search.scan:MAX_FILE_SECONDS": Trial(
        lambda c, n: text_file(c, "a" * 60 + "b", "grep", pattern="^(a+)+$"),
        "took over 3 seconds",
        None,
        True,
    ),
    "engine.workspace.search.scan:MAX_LINE_CHARACTERS": Trial(
        lambda c, n: text_file(c, "q" * n, "grep", pattern="q"), cut_to(500), 8 * MIB
    ),
    "engine.tools.finding:MAX_GREP_MATCHES": Trial(
        lowered("grep", "limit", pattern="a"), '"limit":10000}', 10**18
    ),
    "engine.tools.finding:MAX_GREP_CONTEXT_LINES": Trial(
        lowered("grep", "context", pattern="a"), '"context":50}', 10**18
    ),
    "engine.tools.finding:MAX_SEARCH_FILES": Trial(
        lowered("search", "limit", query="a"), '"limit":200}', 10**18
    ),
    "engine.running.tasks:MAX_RUNNING_TASKS": Trial(running_tasks, "32 tasks are already", 100, True),
    "engine.shell.output:MAX_LOG_BYTES": Trial(task_log, "no longer kept", 1024 * MIB, True),
    "engine.tools.planning:MAX_TODOS": Trial(
        lambda c, n: c.call("todowrite", todos=todos(n, "a")), "at most 50", 20_000
    ),
    "engine.tools.planning:MAX_TODO_CHARACTERS": Trial(
        lambda c, n: c.call("todowrite", todos=todos(1, "a" * n)), "1 to 200", MIB
    ),
    "query._limits:FILE_BYTES": Trial(big_file("query"), "16,777,216 bytes", FAR_BYTES),
    "query._limits:DEPTH": Trial(
        lambda c, n: text_file(c, "[" * n + "]" * n, "query", format="json"), "more than 256 levels", 100_000
    ),
    "query._limits:RESULT_CHARACTERS": Trial(
        lambda c, n: text_file(
            c, json.dumps({str(k): "a" * 1000 for k in range(n // 1000 + 1)}), "query", format="json"
        ),
        r"^.{100,50000}\Z",
        15_000_000,
    ),
    "engine.library.manifests:MAX_EXTENSION_BYTES": Trial(
        home_file("tools/own/tools.json"), f"{LARGER}.*Finished", FAR_BYTES
    ),
    "engine.extensions.tool_sets.loading:LOAD_SECONDS": Trial(slow_tool_set, "30 s.*Finished", None, True),
    "engine.extensions.tool_sets.programs:MAX_CONTENT_BYTES": Trial(
        lambda c, n: c.program("head", "-c", str(n), "/dev/zero", output="content"),
        "under 256 MiB",
        2048 * MIB,
        True,
    ),
    "engine.outside_tools:MAX_IMAGES": Trial(images, "more than 8 images", 100_000),
    "engine.mcp.servers:MAX_BYTES": Trial(home_file("mcp.json"), f"{LARGER}.*Finished", FAR_BYTES),
    "engine.config.tool_names:MAX_SERVER_NAME_CHARACTERS": Trial(
        lambda c, n: server(c, "true", name="a" * n), "'a{27}-[0-9a-f]{4}'.*Finished", 100_000
    ),
    "engine.mcp.connections:CONNECT_SECONDS": Trial(
        lambda c, n: server(c, "sleep", "45"), "30 s.*Finished", None, True
    ),
    "engine.mcp.messages:MAX_MESSAGE_BYTES": Trial(
        lambda c, n: server(c, "sh", "-c", f"head -c {n} /dev/zero; cat > /dev/null"),
        "more than 16 MiB.*Finished",
        FAR_BYTES,
    ),
    "engine.mcp.connections:MAX_RESTARTS": Trial(restarts, "after 3 restarts.*Finished", 20, True),
    "engine.mcp.lookup:MAX_NAMES_BYTES": Trial(tool_names, "in all; look up", 40_000, True),
    "engine.mcp.connections:MAX_ENTRIES": Trial(server_tools, "first 1,000 tools.*Finished", 100_000),
    "engine.mcp.server_tools:MAX_DESCRIPTION_CHARACTERS": Trial(
        lambda c, n: server_tools(c, 1, "q" * n), cut_to(8000), 10 * MIB
    ),
    "engine.store.reading:MAX_READ_BYTES": Trial(long_session, "over 512 MiB.*over 512 MiB", FAR_BYTES, True),
    "engine.store.log_reader:MAX_RECORD_BYTES": Trial(long_record, "1 damaged.*Finished", 500 * MIB, True),
    "engine.store.copies:MAX_ORIGINAL_BYTES": Trial(original_session, LARGER, FAR_BYTES),
    "engine.undo.baseline:MAX_HELD_BYTES": Trial(much_to_save, "holds over 2 GiB.*Finished", FAR_BYTES),
    "display.composer.editor:MAX_BYTES": Trial(edited_draft, "over 8 MiB", FAR_BYTES, True),
    "engine.store.prompt_history:MAX_ENTRY_CHARACTERS": Trial(remembered, "^(?!.*qqq).*short", MIB, True),
    "engine.library.shortcuts:MAX_SHORTCUT_BYTES": Trial(quick_prompt, LARGER, FAR_BYTES, True),
    "engine.workspace.diffs:MAX_DIFF_LINES": Trial(
        lambda c, n: recorded_diff(c, "a\n" * n), "more lines", 500_000, True
    ),
    "engine.workspace.diffs:MAX_DIFF_LINE_CHARACTERS": Trial(
        lambda c, n: recorded_diff(c, "a" * n), "line cut", MIB, True
    ),
    "engine.mcp.server_tools:MAX_RESOURCES": Trial(resources, "first 200", 200_000, True),
    "engine.undo.look:MAX_ENTRIES": Trial(many_to_save, "over 250,000 files.*Finished", None, True),
    "engine.undo.patches:MAX_FILES": Trial(many_changes, "more path", 5000, True),
    "xtal._pxrd:MAX_LISTED_REFLECTIONS": Trial(lambda c, _: pattern(c, "reflections"), "^240$", None, True),
    "xtal._pxrd:MAX_POINTS": Trial(lambda c, _: pattern(c, "points"), r"^(1\d{3}|2000)$", None, True),
    "engine.running.tasks:MAX_FINISHED_TASKS": Trial(finished_tasks, "There is no task", 100, True),
    "display.screen.tty:MAX_COLUMNS": Trial(widest_row, "^2000$", 30_000, True),
    "display.screen.tty:MAX_LINES": Trial(last_row, "^1000$", 5000, True),
    "xtal._deposited:MAX_TITLE_CHARACTERS": Trial(title, cut_to(200), 900_000, True),
}
