"""Trials that need a stage set: a stand-in program, a server that misbehaves, aged files, many turns."""

import gzip
import json
import os
import re
import sys
import time

import pytest

from tests.engine.shell.sandbox.marks import ABI
from tests.limits.capped import FAR_BYTES, sparse
from tests.limits.trials import MIB, Trial, cut_to, typed
from tests.support.dialects import Say, call, sse
from tests.support.screen import idle, say
from tests.support.server import DROP, HANG, ModelServer, Raw, document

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
    return c.call("wordy")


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
    return c.product.run(Say("ok"), task=" ".join(f"@{k}" for k in range(n))).out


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
    """The reader would give an image, were it left to finish."""
    reader = f"#!/bin/sh\nexec {sys.executable} -c 'import time; time.sleep({n}); print(\"GIF89a\")'"
    c.product.env |= {"PATH": str(c.product.extend("bin", {"wl-paste": reader})) + ":/bin"}
    c.product.env["WAYLAND_DISPLAY"] = "none"
    c.product.define_model(imageInput=True)
    with c.screen() as terminal:
        terminal.type("ctrl+v")
        terminal.wait_for("took over")
        return terminal.text


def indexed_paths(c, n):
    """Paths are listed in order, so the two that are asked for lie on either side of the limit."""
    for name in (*(f"f{number}" for number in range(n - 2)), "zz-early", "zz-late"):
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
        return f"{n - terminal.text.count('q')} undone"


def long_sequence(c, n):
    """An answer of the terminal's, which leaves nothing, and then a key, whose last letter is left over."""
    with c.screen() as terminal:
        terminal.send(f"\x1b]11;{'a' * n}\x07\x1b[{'1' * min(n, 150)}q")
        terminal.type("!end")
        terminal.wait_for("!end")
        return terminal.rows[-1]


def long_history(c, n):
    """An entry at each end of the file."""
    early, late = (json.dumps({"workspace": str(c.workspace), "text": t}) + "\n" for t in ("early", "late"))
    path = sparse(c.home / "prompt-history.jsonl", n - 1, early.encode() + b"\n" * 10_000)
    with open(path, "a") as file:
        file.write(f"\n{late}")
    with c.screen() as terminal:
        terminal.type("up")
        terminal.wait_until(lambda: terminal.rows[-1][7:] in ("early", "late"))
        return terminal.rows[-1]


def quick_prompts(c, n):
    """The first number is one too many to choose."""
    for number in range(1, n + 1):
        c.product.save(f"shortcuts/{number:06}.md", f"Prompt {number}.")
    typed(c, "/quick\n257\n256\n", Say("Finished."))
    return c.server.requests[-1].said[-1]


def unasked(c, command):
    """What the model is told of a line that would only read."""
    if not ABI:
        pytest.skip("there is no sandbox")
    c.server.script[:] = [call("bash", command=command), Say("ok")]
    c.command("run", "do it")
    return c.server.requests[-1].results[-1]


def glob_matches(c, n):
    for number in range(n):
        (c.workspace / f"{'f' if number < 2000 else 'g'}{number}").touch()
    return unasked(c, "cat f* && echo ran") + unasked(c, "cat [fg]*")


def folders_entered(c, n):
    """The workspace is one of them."""
    moves = [f"cd d{number}; " for number in range(1, n)]
    for number in range(1, n):
        (c.workspace / f"d{number}").mkdir()
    return unasked(c, "".join(moves[:15]) + "echo ran") + unasked(c, "".join(moves) + "echo ran")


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
    add_plugin(c, f"self.status.set('own', 'q' * {n})")
    with c.screen(size=(160, 24)) as terminal:
        say(terminal, "/statusline own", "Status line:")
        say(terminal, "/own", "qqq")
        return terminal.text


def plugin_notes(c, n):
    add_plugin(c, f"for number in range({n}): self.status.set(f'f{{number}}', 'a')")
    return str(typed(c, "/own\n").count("ignored text"))


def server_notes(c, n):
    c.serve(
        {"tools/list": {"tools": [{"name": f"t{k}", "inputSchema": {"type": "array"}} for k in range(n)]}}
    )
    return str(c.run().count("Omitted the tool"))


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
        "actions = []",
        f"for count in (8, {n}):",
        "    schema = {'properties': {f'f{k}': {'type': 'string'} for k in range(count)}}",
        "    send(id=count, method='elicitation/create', params={'requestedSchema': schema})",
        "    actions.append(json.loads(input())['result']['action'])",
        "send(id=request['id'], result=text(' '.join(actions)))",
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
    """The reply to the first ping fills the pipe, so that all the others wait."""
    stdio_server(
        c,
        f"send(id='a' * {2 * MIB}, method='ping')",
        f"for number in range({n}): send(id=number, method='ping')",
        "send(id=request['id'], result=text('done'))",
        "time.sleep(20)",
    )
    return server_calls(c, 2)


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
    resumes = []

    def special(request, message):
        if message.get("method") == "tools/call":
            return Raw([b"id: 1\nretry: 1\ndata:\n\n", DROP], headers=EVENTS)
        if "last-event-id" in request.headers:
            resumes.append(request)
            return Raw([DROP] if len(resumes) < n else [], headers=EVENTS)
        return None

    with WebServer(c, special):
        return f"{server_calls(c)} {len(resumes)} resumes"


def held_replies(c, n):
    """The server pings, and then holds open its own stream and the request that brings each reply."""
    c.memory_mib = 3072  # The stack of each thread counts as 8 MiB, used or not.

    def special(_, message):
        if message.get("method") == "tools/call":
            pings = ({"jsonrpc": "2.0", "id": number, "method": "ping"} for number in range(n - 2))
            return Raw([*sse(*pings, reply(message, {"content": []})), HANG], headers=EVENTS)
        return "result" in message and HANG

    with WebServer(c, special):
        return server_calls(c, 2)


def summary_tokens(c, n):
    """What is asked of a model that could write n."""
    c.product.define_model(contextWindow=4_000_000, maxTokens=n)
    typed(c, "one\ntwo\n/compact full\n", Say("word " * 2000, step=MIB), Say("Two."), Say("Summary."))
    (body,) = (request.body for request in c.server.requests if not request.tool_names)
    return str(body.get("max_tokens") or body["max_completion_tokens"])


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
        return undone(c, f"echo >> {name}")

    return attempt


def ignored_files(c, n):
    c.product.write(".gitignore", "ignored")
    for number in range(n):
        c.product.write(f"ignored/{number}", "")
    return undone(c, "rm -r ignored")


def unmerged(c, n):
    path = c.product.write("a", "first\nsecond\n" + "x" * n)
    return undone(c, "echo >> a", lambda: path.write_text("mine\n" + path.read_text()))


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


DAY = 86_400
TRIALS = {
    "display.screen.clipboard:MAX_BYTES": Trial(copied, "^None .*too long for clipboard", MIB),
    "terminal.screen.clipboard:MAX_READER_SECONDS": Trial(slow_clipboard, "took over", None, True),
    "engine.completion:MAX_INDEXED_PATHS": Trial(indexed_paths, "^(?!.*zz-late).*zz-early", None, True),
    "display.composer.draft:MAX_UNDO_STEPS": Trial(undone_draft, "^500 undone", 800),
    "display.input.decoder:_MAX_SEQUENCE_BYTES": Trial(long_sequence, "› 1*q!end", MIB),
    "engine.store.prompt_history:_MAX_FILE_BYTES": Trial(long_history, "late", FAR_BYTES, True),
    "engine.library.shortcuts:MAX_SHORTCUTS": Trial(quick_prompts, r"Prompt 256\.", 5000),
    "engine.shell.operands:_MAX_MATCHES": Trial(glob_matches, r"(?i)\bran\b.*approv", 10_000, True),
    "engine.shell.operands:_MAX_FOLDERS": Trial(folders_entered, r"(?i)\bran\b.*approv", 200),
    "engine.shell.sandbox.survey:MAX_FOLDERS": Trial(watched_folders, r"^near/far/\S+$", None),
    "engine.extensions.python_runner:MAX_LOG_BYTES": Trial(full_log, r"^fresh\s*$", FAR_BYTES),
    "engine.extensions.plugins.status_fields:MAX_CHARACTERS": Trial(status_field, cut_to(64), 100 * MIB),
    "engine.extensions.plugins.plugin:_MAX_NOTES": Trial(plugin_notes, "^200$", 100_000),
    "engine.mcp.connections:_MAX_NOTES": Trial(server_notes, "^200$", 1000),
    "engine.mcp.elicitation:MAX_FIELDS": Trial(form, "cancel decline", 50_000),
    "engine.mcp.stateless:MAX_INPUT_ROUNDS": Trial(input_rounds, "20 times over", 10**9),
    "engine.mcp.stdio:_MAX_UNSENT_MESSAGES": Trial(unread_replies, "stopped reading", 200_000, True),
    "engine.tool:MAX_WHOLE_CHARACTERS": Trial(wordy_tool, "Cut: the tool printed", 200 * MIB),
    "engine.store.outputs:MAX_FILE_BYTES": Trial(
        lambda c, n: c.call("bash", command=f"yes | head -c {n + 3 * MIB}"), "first 32 MiB and the end", None
    ),
    "engine.shell.processes:MAX_TYPED_LINE_BYTES": Trial(
        lambda c, n: typed_into(c, "printf '> '; cat", "a" * n), "may have 1,000 bytes", 100_000
    ),
    "engine.shell.waiting:MAX_ANSWER_SECONDS": Trial(
        lambda c, n: typed_into(c, "printf '> '; read; while sleep .1; do echo tick; done", "\n"),
        "tick",
        None,
        True,
    ),
    "engine.agent.mentions:MAX_MENTIONS": Trial(mentioned, "Only the first 20", 5000),
    "engine.web.addresses:MAX_URL_CHARACTERS": Trial(long_url, "longer than 8,000", MIB),
    "engine.web.fetching:MAX_REDIRECTS": Trial(redirected, "after 10 redirects", 10**9),
    "engine.web.fetching:MAX_FETCH_SECONDS": Trial(
        lambda c, n: fetched(c, Raw([b"drip", 1] * n)), "within 30 seconds", None, True
    ),
    "engine.web.download:MAX_PAGE_BYTES": Trial(packed_page, "only its start.*first$", 2000 * MIB),
    "engine.web.fetching:MAX_TEXT_CHARACTERS": Trial(
        lambda c, n: fetched(c, Raw([b"a" * n])), "only its start", 4 * MIB
    ),
    "engine.mcp.web:_MAX_REDIRECTS": Trial(redirects, "redirects.*Finished", 10**9),
    "engine.mcp.web:_MAX_JOBS": Trial(held_replies, "Too many requests", 20_000, True),
    "engine.mcp.streamable:_MAX_FAILED_RESUMES": Trial(
        failed_resumes, "without an answer.* 3 resumes", 10**9
    ),
    "engine.compaction.summary:_MAX_SUMMARY_TOKENS": Trial(summary_tokens, "^16384$", 1_000_000),
    "engine.undo.patches:_MAX_SHOWN_BYTES": Trial(large_change, "Binary or large", 8 * MIB),
    "engine.undo.look:MAX_FILE_BYTES": Trial(uncovered_file("big"), "stay: big", FAR_BYTES),
    "engine.undo.coverage:MAX_IGNORED_FILE_BYTES": Trial(
        uncovered_file("ignored"), "stay: ignored", FAR_BYTES
    ),
    "engine.undo.coverage:MAX_IGNORED_ENTRIES": Trial(ignored_files, "stay: ignored/", 3000),
    "engine.undo.merge:MAX_MERGED_BYTES": Trial(unmerged, "left a: ", 7 * MIB),
    "engine.undo.store:MAX_TURNS": Trial(many_turns, "^last$", None, True),
    "engine.undo.upkeep:MAX_IDLE_SECONDS": Trial(
        lambda c, n: histories_left(c, old=(MIB, n), recent=(MIB, 29 * DAY)), "^recent$", 10_000 * DAY
    ),
    "engine.undo.upkeep:MAX_TOTAL_BYTES": Trial(
        lambda c, n: histories_left(c, old=(n - MIB, DAY), recent=(MIB, 0)), "^recent$", FAR_BYTES
    ),
    "xtal._tool_set:MAX_CONVERSATIONS": Trial(conversations, "^open forgotten$", None, True),
}
