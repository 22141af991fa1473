"""Trials that need a stage set: a stand-in program, a server that misbehaves, aged files, many turns."""

import gzip
import json
import math
import os
import re
import shlex
import sys
import time

import pytest

from tests.engine.shell.sandbox.marks import ABI
from tests.limits.capped import FAR_BYTES, empty_files, padded, sparse
from tests.limits.trial import SLOW, Trial
from tests.limits.trials import ALL_KEPT, DONE, MIB, WHOLE, by_then, cut_to, kept, lost, marked, typed
from tests.support.dialects import Say, call, sse
from tests.support.product import PNG, ROOT
from tests.support.screen import idle, say
from tests.support.server import DROP, HANG, ModelServer, Raw, document

DAY = 86_400
TOOLS = {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}
GREETING = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
EVENTS = {"Content-Type": "text/event-stream"}
_STDIO_SERVER = """
import json, sys, time
def send(**message):
    print(json.dumps({{"jsonrpc": "2.0", **message}}), flush=True)
def text(value):
    return {{"content": [{{"type": "text", "text": str(value)}}]}}
results = {results!r}
for line in sys.stdin:
    request = json.loads(line)
    if "method" not in request:
        continue
    if request["method"] == "tools/call":
        {on_call}
    elif request["method"] in results:
        send(id=request["id"], result=results[request["method"]])
    elif "id" in request:
        send(id=request["id"], error={{"code": -32601, "message": "no"}})
"""
_PLUGIN = """
from crystalcode.api import Command, Contributions, Plugin, StatusField
class Own(Plugin):
    name = "own"
    def attach_status(self, status):
        self.status = status
    def contribute(self):
        commands = [Command("own", "d", self.run)]
        return Contributions(commands=commands, status_fields=[StatusField("own")])
    def run(self, call):
        {on_command}
"""


def fetched(c, page, path="/page"):
    c.server.pages["/page"] = page
    return c.call("webfetch", url=c.server.origin + path)


def wordy_tool(c, n):
    tool = {
        "runner": "exec",
        "command": ["sh", "-c", f"yes | head -c {n}"],
        "description": "d",
        "schema": {"type": "object"},
    }
    c.product.extend("tools/wordy", {"tools.json": tool})
    told = c.call("wordy")
    return told + ending_of_output(c)


def ending_of_output(c):
    (path,) = c.home.glob("outputs/*/*.txt")
    return f" The file has {path.stat().st_size} bytes, and ends {path.read_text()[-200:]}"


def typed_into(c, command, text):
    def typing(request):
        return call(
            "bash_write", taskId=re.search(r"task-\w+", str(request.body["messages"][-1]))[0], text=text
        )

    c.run(call("bash_start", command=command, terminal=True), typing)
    return c.server.requests[-1].results[-1]


def mentioned(c, n):
    for k in range(n):
        c.product.write(str(k), "")
    c.server.script[:] = [Say("ok")]
    return c.command("run", "--format", "json", " ".join(f"@{k}" for k in range(n)))


def late_mention(c, n):
    """Only the last of the words names a file."""
    c.product.write("a", "Attached.")
    c.server.script[:] = [Say("Finished.")]
    return c.command("run", "@nobody " * (n - 1) + "@a")


def long_url(c, n):
    return fetched(c, Raw([b"text"]), "/page".rjust(n - len(c.server.origin), "/"))


def redirected(c, n):
    for hop in range(min(n, 100)):
        c.server.pages[f"/hop{hop}"] = Raw(
            [], 302, {"Location": f"/hop{hop + 1}" if hop + 1 < n else "/page"}
        )
    return fetched(c, Raw([b"text"]), "/hop0")


def packed_page(c, n):
    """All but its first word is a comment, so that the limit on text is not what cuts it."""
    members = [gzip.compress(b" " * MIB)] * (n // MIB - 1)
    start = gzip.compress(b"first<!--".ljust(MIB + n % MIB))
    return fetched(c, Raw([start, *members], 200, {"Content-Type": "text/html", "Content-Encoding": "gzip"}))


def copied(c, n):
    c.server.script[:] = [Say("a" * (n - 10) + " Finished.", step=MIB)]
    with c.screen() as terminal:
        say(terminal, "go", "Finished.")
        idle(terminal)
        say(terminal, "/copy", "clipboard")
        return f"{terminal.clipboard} {terminal.text}"


def slow_clipboard(c, n):
    """The reader lists the clipboard's types at once, and takes that long over the image."""
    image = c.product.write("a.png", PNG)
    reader = f'#!/bin/sh\ncase "$*" in *list*) echo image/png; exit;; esac\nsleep {n} >&- 2>&-; cat {image}'
    c.product.env |= {"PATH": str(c.product.extend("bin", {"wl-paste": reader})) + ":/bin"}
    c.product.env["WAYLAND_DISPLAY"] = "none"
    c.product.define_model(imageInput=True)
    with c.screen() as terminal:
        terminal.type("ctrl+v")
        terminal.wait_until(lambda: re.search(r"took over|\[Image", terminal.text))
        return terminal.text


def indexed_paths(c, n):
    """Paths are listed in order, so the two that are asked for lie on either side of the limit."""
    empty_files(c.workspace, n - 2)
    for name in ("zz-early", "zz-late"):
        (c.workspace / name).touch()
    with c.screen() as terminal:
        terminal.type("@zz-")
        terminal.wait_for("zz-early")
        return terminal.text


def undone_draft(c, n):
    """Each paste is a step. The draft that is left once all are undone."""
    with c.screen() as terminal:
        for _ in range(n):
            terminal.paste("q")
        terminal.type(*["ctrl+_"] * n)
        terminal.paste("!end")
        terminal.wait_for("!end")
        return lost(n, n - terminal.text.count("q"))


def long_sequence(c, n):
    """An answer of the terminal's, which leaves nothing, and then a key, whose last letter is left over."""
    with c.screen() as terminal:
        terminal.send(f"\x1b]11;{'a' * n}\x07\x1b[{'1' * (min(n, 150) - 3)}q")
        terminal.type("!end")
        terminal.wait_for("!end")
        return terminal.rows[-1]


def recalled(c, back):
    """The entry that is reached by going back that far, of those in the file."""
    with c.screen() as terminal:
        terminal.type(*["up"] * back, "end")
        terminal.paste("!end")
        terminal.wait_for("!end")
        return terminal.rows[-1]


def history_line(c, text):
    return json.dumps({"workspace": str(c.workspace), "text": text}) + "\n"


def long_history(c, n):
    """An entry at each end of the file."""
    late = "\n" + history_line(c, "late")
    start = history_line(c, "early").encode() + b"\n" * 10_000
    with open(sparse(c.home / "prompt-history.jsonl", n - len(late), start), "a") as file:
        file.write(late)
    return recalled(c, 2)


def many_prompts(c, n):
    c.product.save("prompt-history.jsonl", "".join(history_line(c, f"entry{k}") for k in range(n)))
    return recalled(c, min(n, c.limit + 1))


def quick_prompts(c, n):
    """The last is chosen, and if that cannot be, the one at the limit."""
    for number in range(1, n + 1):
        c.product.save(f"shortcuts/{number:06}.md", f"Prompt {number}.")
    c.server.otherwise = Say("Finished.")
    typed(c, f"/quick\n{n}\n{c.limit}\n")
    return lost(n, int(re.search(r"Prompt (\d+)", c.server.requests[0].said[-1])[1]))


def unasked(c, command):
    """What the model is told of a line that would only read."""
    if not ABI:
        pytest.skip("there is no sandbox")
    c.server.script[:] = [call("bash", command=command), Say("ok")]
    c.command("run", "do it")
    return c.server.requests[-1].results[-1]


def glob_matches(c, n):
    empty_files(c.workspace, n)
    return unasked(c, "cat f* && echo ran")


def folders_entered(c, n):
    """The workspace is one of them."""
    moves = [f"cd d{number}; " for number in range(1, n)]
    for number in range(1, n):
        (c.workspace / f"d{number}").mkdir()
    return unasked(c, "".join(moves) + "echo ran")


def watched_folders(c, n):
    """Of a hook planted in the nearest repository and one in the farthest, those that stay."""
    if not ABI:
        pytest.skip("there is no sandbox")
    folders = [c.workspace / f"d{number}" for number in range(n - 3)]
    for folder in (*folders, c.workspace / "near/.git/hooks", c.workspace / "near/far/.git/hooks"):
        folder.mkdir(parents=True)
    plant = call("bash", command="echo a > near/.git/hooks/pre-push; echo a > near/far/.git/hooks/pre-push")
    c.run(plant, flags=["--sandbox", "workspace"])
    return " ".join(str(path.relative_to(c.workspace)) for path in c.workspace.rglob("pre-push"))


def add_plugin(c, on_command):
    manifest = {"module": "own.py", "type": "Own"}
    c.product.extend(
        "plugins/own", {"plugin.json": manifest, "own.py": _PLUGIN.format(on_command=on_command)}
    )


def full_log(c, n):
    log = sparse(c.home / "logs/extensions.log", n)
    add_plugin(c, "print('fresh')")
    typed(c, "/own\n")
    with open(log) as file:
        return file.read(100)


def status_field(c, n):
    add_plugin(c, f"self.status.set('own', 'q' * {n - 1} + 'Z')")
    with c.screen(size=(160, 24)) as terminal:
        say(terminal, "/statusline own", "Status line:")
        say(terminal, "/own", "qqq")
        return terminal.text


def plugin_notes(c, n):
    add_plugin(c, f"for number in range({n}): self.status.set(f'f{{number}}', 'a')")
    return lost(n, typed(c, "/own\n").count("ignored text"))


def server_notes(c, n):
    c.serve(
        {"tools/list": {"tools": [{"name": f"t{k}", "inputSchema": {"type": "array"}} for k in range(n)]}}
    )
    return lost(n, c.run().count("Omitted the tool"))


def server_calls(c, count=1):
    return c.calls(*[("mcp__s__t", {})] * count)


def stdio_server(c, *on_call, results=None):
    """`on_call` is the lines that it runs when its tool is called."""
    results = {"tools/list": TOOLS, **(results or {"initialize": GREETING})}
    source = _STDIO_SERVER.format(results=results, on_call="\n        ".join(on_call))
    c.add_server(sys.executable, "-c", source)


def form(c, n):
    """With nobody there, a form that is put to the operator is cancelled, not declined."""
    stdio_server(
        c,
        f"schema = {{'properties': {{f'f{{k}}': {{'type': 'string'}} for k in range({n})}}}}",
        "send(id='form', method='elicitation/create', params={'requestedSchema': schema})",
        "send(id=request['id'], result=text(json.loads(input())['result']['action']))",
    )
    return server_calls(c)


def input_rounds(c, n):
    stdio_server(
        c,
        "asked = int(request['params'].get('requestState', 0))",
        "more = {'resultType': 'input_required', 'requestState': str(asked + 1)}",
        "more['inputRequests'] = {'a': {'method': 'roots/list'}}",
        f"send(id=request['id'], result=more if asked + 1 < {n} else text('done'))",
        results={"server/discover": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}},
    )
    return server_calls(c)


def unread_replies(c, n):
    """The reply to the first ping fills the pipe, so that all the others wait. Then comes a second call."""
    stdio_server(
        c,
        "if request['params']['arguments']: send(id=request['id'], result=text('second')); continue",
        f"send(id='a' * {2 * MIB}, method='ping')",
        "time.sleep(0.5)",
        f"for number in range({n - 1}): send(id=number, method='ping')",
        "send(id=request['id'], result=text('first'))",
        "time.sleep(3)",
    )
    return c.calls(("mcp__s__t", {}), ("mcp__s__t", {"second": True}))


class WebServer(ModelServer):
    """An MCP server on HTTP. `special` may answer a request, given that and its message."""

    request_queue_size = 512

    def __init__(self, c, special):
        super().__init__()
        self.special = special
        c.product.save("mcp.json", {"mcpServers": {"s": {"type": "http", "url": f"{self.origin}/0"}}})

    def answer(self, request):
        message = request.body if request.data else {}
        if answer := self.special(request, message):
            return answer
        if result := {"initialize": GREETING, "tools/list": TOOLS}.get(message.get("method")):
            return document(reply(message, result), Content_Type="application/json")
        return Raw([], 202 if message else 405)


def reply(message, result):
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


def redirects(c, n):
    def special(request, _):
        following = int(request.path[1:]) + 1
        return following < n and document({}, 307, Location=f"/{following}")

    with WebServer(c, special):
        return c.run()


def failed_resumes(c, n):
    """After n tries that fail, the next brings the answer."""
    calls, resumes = [], []

    def special(request, message):
        if message.get("method") == "tools/call":
            calls.append(message)
            return Raw([b"id: 1\nretry: 1\ndata:\n\n", DROP], headers=EVENTS)
        if "last-event-id" in request.headers:
            resumes.append(request)
            answer = sse(reply(calls[0], {"content": [{"type": "text", "text": "done"}]}))
            return Raw([DROP] if len(resumes) <= n else answer, headers=EVENTS)
        return None

    with WebServer(c, special):
        return f"{server_calls(c)} {len(resumes)} resumes"


def held_replies(c, n):
    """The server pings, and then holds open its own stream and the request that brings each reply."""
    c.memory_mib = 3072  # The stack of each thread counts as 8 MiB, used or not.

    def special(_, message):
        if message.get("method") == "tools/call":
            pings = ({"jsonrpc": "2.0", "id": number, "method": "ping"} for number in range(n - 2))
            done = reply(message, {"content": [{"type": "text", "text": "done"}]})
            return Raw([*sse(*pings, done), HANG], headers=EVENTS)
        return "result" in message and HANG

    with WebServer(c, special):
        return server_calls(c, 2)


def summary_tokens(c, n):
    """What is asked of a model that could write n."""
    c.product.define_model(contextWindow=4_000_000, maxTokens=n)
    typed(c, "one\ntwo\n/compact full\n", Say("word " * 2000, step=MIB), Say("Two."), Say("Summary."))
    (body,) = (request.body for request in c.server.requests if not request.tool_names)
    return lost(n, body.get("max_tokens") or body["max_completion_tokens"])


def large_change(c, n):
    return typed(c, "go\n/changes\n", call("bash", command=f"yes | head -c {n} > a"), Say("Finished."))


def many_turns(c, n):
    """The diffs of the first turn and the last."""
    script = [
        step for k in range(1, n + 1) for step in (call("write", path=f"f{k}", contents="a"), Say("ok"))
    ]
    seen = typed(c, "go\n" * n + f"/changes 1\n/changes {n}\n", *script)
    return " ".join(name for name, k in (("first", 1), ("last", n)) if re.search(rf"\+\+\+ \S*f{k}\b", seen))


def undone(c, command, afterwards=lambda: None):
    c.call("bash", command=command)
    afterwards()
    return c.command("undo", next(c.home.glob("sessions/*.jsonl")).stem)


def uncovered_file(name):
    def attempt(c, n):
        c.product.write(".gitignore", "ignored")
        sparse(c.workspace / name, n)
        return undone(c, f"echo > {name}")

    return attempt


def ignored_files(c, n):
    c.product.write(".gitignore", "ignored")
    for number in range(n):
        c.product.write(f"ignored/{number}", "")
    return undone(c, "rm -r ignored")


def unmerged(c, n):
    path = c.product.write("a", "first\nsecond\n".ljust(n - len("\nmine\n"), "x"))
    return undone(c, "echo >> a", lambda: path.write_text("mine\n" + path.read_text()))


def repeated_lines(c, n):
    """A command changes both ends of a run of equal lines, and the user adds a line apart from it."""
    path = c.product.write("a", "top\n\nstart\n" + "x\n" * math.isqrt(n) + "end\n")
    return undone(
        c, "sed -i 's/start/START/; s/end/END/' a", lambda: path.write_text("mine\n" + path.read_text())
    )


def histories_left(c, **files):
    """Of other workspaces' undo histories, each given by its size and its age in seconds."""
    for name, (size, age) in files.items():
        os.utime(sparse(c.home / f"undo/{name}.sqlite", size), (time.time() - age,) * 2)
    c.call("write", path="a", contents="a")
    return " ".join(name for name in files if (c.home / f"undo/{name}.sqlite").exists())


def conversations(c, n):
    """Each opens a document. Then the second is asked for its documents, and the first."""
    c.memory_mib = 1024
    c.product.env["OPENBLAS_NUM_THREADS"] = "1"
    c.product.write("salt.xyz", '1\nLattice="5 0 0 0 5 0 0 0 5"\nNa 0 0 0\n')
    c.command("xtal", "enable")
    logs = []
    with c.screen() as terminal:

        def turn(step):
            done = f"Reply {len(c.server.requests)}."
            c.server.script[:] = [step, Say(done)]
            say(terminal, "go", done)
            idle(terminal)
            return c.server.requests[-1].results[-1]

        def switch(command):
            terminal.type(command, "enter")
            terminal.watch(0.3)
            idle(terminal)

        for _ in range(n):
            switch("/clear")
            turn(call("xtal_load", path="salt.xyz"))
            logs += set(c.home.glob("sessions/*.jsonl")) - set(logs)
        kept = []
        for log in (logs[1], logs[0]):
            switch(f"/resume {log.stem}")
            kept.append("open" if "salt" in turn(call("xtal_list_documents")) else "forgotten")
        return " ".join(kept)


def outputs_left(c, *files):
    """How many of another session's output files stay. Each is given by its size and its age in seconds."""
    for number, (size, age) in enumerate(files):
        os.utime(sparse(c.home / f"outputs/other/{number}.txt", size, b""), (time.time() - age,) * 2)
    c.run()
    return lost(len(files), len(list(c.home.glob("outputs/other/*"))))


def imports(c, **files):
    for name, text in files.items():
        c.product.write(f"{name}.md", text)
    return c.run()


def many_imports(c, n):
    files = {f"f{k}": f"Rule {k + 1}." for k in range(n)}
    return imports(c, AGENTS="\n".join(f"@{name}.md" for name in files), **files)


def chained_imports(c, n):
    return imports(
        c, AGENTS="@f1.md", **{f"f{k}": f"Rule {k}. " + f"@f{k + 1}.md" * (k < n) for k in range(1, n + 1)}
    )


def crowded_folder(c, n):
    c.product.save("commands/own.md", "Whole.")
    for number in range(n - 1):
        (c.home / f"commands/a{number}").touch()
    return typed(c, "/own\n", Say("Finished."))


def insistent_plugin(c, n):
    source = f"""
        from crystalcode.api import Contributions, Hooks, Plugin
        class Own(Plugin, Hooks):
            name = "own"
            def contribute(self):
                return Contributions(hooks=[self])
            def on_stop(self, turn, reply, earlier_stops):
                return "Go on." if earlier_stops < {n} else None
    """
    c.product.extend("plugins/own", {"plugin.json": {"module": "own.py", "type": "Own"}, "own.py": source})
    return c.run(*[Say("Finished.")] * 40)


def long_verdict(c, n):
    """A hook refuses a call, in that many bytes of JSON."""
    start = '{"decision": "block", "reason": "Not that."'
    line = f"printf '{start}'; head -c {n - len(start) - 1} /dev/zero | tr '\\0' ' '; printf }}"
    c.product.configure(hooks={"PreToolUse": [{"command": line}]})
    return c.call("bash", command="echo ran")


def denied(c, command):
    """What comes of a line that reads a file which a rule denies."""
    c.product.write("a/secret", "ran")
    return c.calls(("bash", {"command": command}), flags=["--deny", "Read(a/secret)"])


def ruled_folders(c, n):
    """The workspace is the first, and the secret's folder the last."""
    for number in range(n - 2):
        (c.workspace / f"d{number}").mkdir()
    return denied(c, "".join(f"(cd d{number}); " for number in range(n - 2)) + "cd a; cat secret")


def ruled_matches(c, n):
    """The rule denies the last of the files, in the order in which the folder lists them."""
    for number in range(n):
        c.product.write(f"m/{number}", "")
    last = c.workspace / "m" / os.listdir(c.workspace / "m")[-1]
    return c.calls(("bash", {"command": "cat m/*; echo ran"}), flags=["--deny", f"Read(m/{last.name})"])


def ruled_words(c, n):
    """The denied program is the last of that many words."""
    return c.calls(
        ("bash", {"command": f"env {'a=b ' * (n - 2)}basename ran"}), flags=["--deny", "Bash(basename:*)"]
    )


def ruled_depth(c, n):
    line = "cat a/secret"
    for _ in range(n):
        line = f"sh -c {shlex.quote(line)}"
    return denied(c, line)


def parked(c, n):
    record = json.loads((ROOT / "fixtures/parked-1.json").read_text())
    (c.home / "attach").mkdir(0o700)
    c.product.save("attach/own.json", record)
    os.utime(c.home / "attach/own.json", (time.time() - n,) * 2)
    c.command("attach", "--list")
    return "Kept" if (c.home / "attach/own.json").exists() else "Removed"


def old_copies(c, n):
    """The sandbox takes a planted hook back, and so adds a folder of copies beside the old one."""
    if not ABI:
        pytest.skip("there is no sandbox")
    (c.workspace / ".git/hooks").mkdir(parents=True)
    (old := c.home / "withheld/20200101-000000").mkdir(parents=True)
    os.utime(old, (time.time() - n * DAY + 60,) * 2)
    c.run(call("bash", command="echo a > .git/hooks/pre-push"), flags=["--sandbox", "workspace"])
    return "Kept" if old.exists() else "Removed"


def editor_message(c, n):
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}})
    with open(padded(c.workspace / "a", n, line), "a") as file:
        file.write("\n")
    return c.command("bridge", stdin=c.workspace / "a")


TICKING = "printf '> '; read; while sleep .1; do echo tick; done"
RAN, UNDONE, DENIED = r"\bran\b", "(?i)restored|undid|undone", r"Read\("
TRIALS = {
    "bridge.connection:MAX_MESSAGE_BYTES": Trial(
        editor_message, "agentCapabilities", "over 64 MiB", 1024 * MIB, SLOW
    ),
    "display.screen.clipboard:MAX_BYTES": Trial(copied, "^aaa", "^None .*too long for clipboard", MIB),
    "terminal.screen.clipboard:MAX_READER_SECONDS": Trial(
        slow_clipboard, r"\[Image", "took over", None, SLOW, under=1
    ),
    "engine.completion:MAX_INDEXED_PATHS": Trial(
        indexed_paths, "zz-late", "^(?!.*zz-late).*zz-early", None, SLOW
    ),
    "display.composer.draft:MAX_UNDO_STEPS": Trial(undone_draft, ALL_KEPT, kept(500), 800),
    "display.input.decoder:_MAX_SEQUENCE_BYTES": Trial(long_sequence, "› !end", "› 1*q!end", MIB, over=4),
    "engine.store.prompt_history:_MAX_FILE_BYTES": Trial(long_history, "early", "late", FAR_BYTES, SLOW),
    "engine.store.prompt_history:KEPT": Trial(many_prompts, "entry0!", r"entry[1-9]\d*!", 100_000, SLOW),
    "engine.library.shortcuts:MAX_SHORTCUTS": Trial(quick_prompts, ALL_KEPT, kept(256), 5000),
    "engine.library.instructions:MAX_IMPORTS": Trial(
        many_imports, r"Rule 100\.", r"Skipped[^\n]*f100\.md", 2000, SLOW
    ),
    "engine.library.instructions:MAX_IMPORT_HOPS": Trial(
        chained_imports, r"Rule 4\.", "imports end at", 2000, SLOW
    ),
    "engine.library.sources:MAX_FOLDER_ENTRIES": Trial(
        crowded_folder, r"Whole\.", "only 5,000 entries", 20_000, SLOW
    ),
    "engine.extensions.plugins.hooks:MAX_SENT_BACK": Trial(
        insistent_plugin, f"{DONE}:26", "back 25 times", 10**9, SLOW
    ),
    "engine.extensions.command_hooks.answers:_KEPT_BYTES": Trial(
        long_verdict, r"Not that\.", "over 4 MiB", 200 * MIB, SLOW
    ),
    "engine.shell.ruled_lines:_MOST_FOLDERS": Trial(ruled_folders, DENIED, "too many folders", 200, SLOW),
    "engine.shell.ruled_lines:_MOST_MATCHES": Trial(
        ruled_matches, DENIED, "over 2,000 matches", 10_000, SLOW
    ),
    "engine.shell.loose_line:_MOST_WRAPPED_WORDS": Trial(
        ruled_words, r"Bash\(", "too many shells or wrappers", 5000, SLOW
    ),
    "engine.shell.loose_line:_DEEPEST": Trial(ruled_depth, DENIED, "too many shells", 9),
    "engine.shell.operands:_MAX_MATCHES": Trial(glob_matches, RAN, "(?i)approv", 10_000, SLOW),
    "engine.shell.operands:_MAX_FOLDERS": Trial(folders_entered, RAN, "(?i)approv", 200),
    "engine.shell.sandbox.survey:MAX_FOLDERS": Trial(watched_folders, r"^\Z", r"^near/far/\S+$", None),
    "engine.extensions.python_runner:MAX_LOG_BYTES": Trial(
        full_log, "^text", r"^fresh\s*$", FAR_BYTES, under=10
    ),
    "engine.extensions.plugins.status_fields:MAX_CHARACTERS": Trial(
        status_field, WHOLE, cut_to(64), 100 * MIB
    ),
    "engine.extensions.plugins.plugin:_MAX_NOTES": Trial(plugin_notes, ALL_KEPT, kept(200), 100_000),
    "engine.mcp.connections:_MAX_NOTES": Trial(server_notes, ALL_KEPT, kept(200), 1000),
    "engine.mcp.elicitation:MAX_FIELDS": Trial(form, "cancel", "decline", 50_000),
    "engine.mcp.stateless:MAX_INPUT_ROUNDS": Trial(input_rounds, "done", "20 times over", 10**9),
    "engine.mcp.stdio:_MAX_UNSENT_MESSAGES": Trial(
        unread_replies, "second", "stopped reading", 200_000, SLOW
    ),
    "engine.tool:MAX_WHOLE_CHARACTERS": Trial(
        wordy_tool, r"has 399\d{4} bytes", "Cut: the tool printed", 200 * MIB, under=500
    ),
    "engine.store.outputs:MAX_FILE_BYTES": Trial(
        lambda c, n: c.call("bash", command=f"yes | head -c {n}"),
        "The whole, for grep",
        "first 32 MiB and the end",
        200 * MIB,
        over=3 * MIB,
    ),
    "engine.store.outputs:MAX_FILES": Trial(
        lambda c, n: outputs_left(c, *[(1, 0)] * n), ALL_KEPT, kept(500), 20_000, SLOW
    ),
    "engine.store.outputs:MAX_TOTAL_BYTES": Trial(
        lambda c, n: outputs_left(c, (MIB, 0), (n - MIB, 60)), ALL_KEPT, kept(1), FAR_BYTES, SLOW
    ),
    "engine.store.outputs:MAX_AGE_SECONDS": Trial(
        lambda c, n: outputs_left(c, (1, 0), (1, n)), ALL_KEPT, kept(1), 10_000 * DAY, SLOW, under=60
    ),
    "engine.shell.processes:MAX_TYPED_LINE_BYTES": Trial(
        lambda c, n: typed_into(c, "printf '> '; read line; echo got ${#line}", "a" * n + "\n"),
        "got 1000",
        "may have 1,000 bytes",
        100_000,
    ),
    "engine.shell.waiting:MAX_ANSWER_SECONDS": Trial(
        lambda c, n: by_then(c, n, typed_into(c, TICKING, "\n")), "At work", "tick", None, SLOW, over=2
    ),
    "engine.agent.mentions:MAX_MENTIONS": Trial(mentioned, DONE, "Only the first 20", 5000),
    "engine.agent.mentions:_MOST_LOOKED_AT": Trial(
        late_mention, r"Attached\.", r"^(?!.*Attached\.).*Finished", 10_000, SLOW
    ),
    "engine.web.addresses:MAX_URL_CHARACTERS": Trial(long_url, "text$", "longer than 8,000", MIB),
    "engine.web.fetching:MAX_REDIRECTS": Trial(redirected, "text$", "after 10 redirects", 10**9),
    "engine.web.fetching:MAX_FETCH_SECONDS": Trial(
        lambda c, n: fetched(c, Raw([b"drip", 1] * n)), "(drip){27}", "within 30 seconds", None, SLOW, under=3
    ),
    "engine.web.download:MAX_PAGE_BYTES": Trial(packed_page, "first$", "only its start.*first$", 2000 * MIB),
    "engine.web.fetching:MAX_TEXT_CHARACTERS": Trial(
        lambda c, n: fetched(c, Raw([marked(n).encode()])), WHOLE, "only its start", 4 * MIB
    ),
    "engine.mcp.web:_MAX_REDIRECTS": Trial(redirects, "mcp__s__t", "redirects.*Finished", 10**9),
    "engine.mcp.web:_MAX_JOBS": Trial(held_replies, "done", "Too many requests", 20_000, SLOW, under=1),
    "engine.mcp.streamable:_MAX_FAILED_RESUMES": Trial(
        failed_resumes, "done 3 resumes", "without an answer.* 3 resumes", 10**9, under=1, over=0
    ),
    "engine.compaction.summary:_MAX_SUMMARY_TOKENS": Trial(summary_tokens, ALL_KEPT, kept(16_384), 1_000_000),
    "engine.undo.patches:_MAX_SHOWN_BYTES": Trial(large_change, r"\+y", "Binary or large", 8 * MIB),
    "engine.undo.look:MAX_FILE_BYTES": Trial(uncovered_file("big"), UNDONE, "stay: big", FAR_BYTES),
    "engine.undo.coverage:MAX_IGNORED_FILE_BYTES": Trial(
        uncovered_file("ignored"), UNDONE, "stay: ignored", FAR_BYTES
    ),
    "engine.undo.coverage:MAX_IGNORED_ENTRIES": Trial(ignored_files, UNDONE, "stay: ignored/", 3000),
    "engine.undo.merge:MAX_MERGED_BYTES": Trial(unmerged, UNDONE, "left a: ", 7 * MIB, under=1, over=2),
    "engine.undo.merge:_MOST_PAIRS": Trial(repeated_lines, UNDONE, "left a: ", 10**11, SLOW, over=4001),
    "engine.undo.store:MAX_TURNS": Trial(many_turns, "^first last$", "^last$", None, SLOW),
    "engine.undo.upkeep:MAX_IDLE_SECONDS": Trial(
        lambda c, n: histories_left(c, old=(MIB, n), recent=(MIB, 0)),
        "^old recent$",
        "^recent$",
        10_000 * DAY,
        under=60,
    ),
    "engine.undo.upkeep:MAX_TOTAL_BYTES": Trial(
        lambda c, n: histories_left(c, old=(n - MIB, DAY), recent=(MIB, 0)),
        "^old recent$",
        "^recent$",
        2 * FAR_BYTES,
        under=MIB,
    ),
    "engine.workspace.backups:KEPT_DAYS": Trial(old_copies, "Kept", "Removed", 10_000, SLOW),
    "terminal.attach.registry:_PARKED_SECONDS": Trial(
        parked, "Kept", "Removed", 10_000 * DAY, SLOW, under=60
    ),
    "xtal._tool_set:MAX_CONVERSATIONS": Trial(conversations, "^open open$", "^open forgotten$", None, SLOW),
}
