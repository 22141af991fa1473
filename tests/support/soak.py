"""A long day at work: every kind of turn in rotation, on the full screen or for an editor."""

import json
import random
import re
import subprocess
import time

from tests.engine.mcp.harness import scripted
from tests.engine.shell.sandbox.marks import ABI
from tests.support.attaching import session_pid
from tests.support.dialects import Say, call, chat
from tests.support.holdings import holdings_of, with_temporary_folder
from tests.support.screen import idle, open_screen
from tests.support.server import DROP, HANG, Raw, document

REPLY = """## Step {n}

The reader for step {n} keeps **one buffer**, and `refill` tops it up when a record runs past its end.

- check the length of record {n}
- refuse what is over the limit

```python
def refill_{n}(stream, limit=4096):
    return stream.read(limit)
```

Done {n}."""


def to_task(tool, **arguments):
    """A call about the task that was named last."""
    return lambda request: call(
        tool, taskId=re.findall(r"task-\w+", json.dumps(request.body["messages"]))[-1], **arguments
    )


def kinds(n):
    """For each kind of turn: what the server does, what then shows, and whether it must be interrupted."""
    done, begun = Say(REPLY.format(n=n), step=60), chat(Say(f"Begun {n}. ", step=99))[0]
    child = {"agent": "general", "label": "look", "prompt": f"Look into {n}."}
    finished = (
        [],
        # These may open a second connection, which the two faults below close.
        [call("task", **child)],
        [call("task", **child, background=True), call("bash", command="sleep 0.1")],
        [call("bash", command=f"echo {n}")],
        [call("write", path="out.txt", contents=f"{n}\n")],
        [document({"error": "busy"}, 503), Raw([begun, DROP])],
        [call("grep", pattern=r"note\w+"), call("read", path="notes.txt")],
        [Raw([b"data: {broken\n\n", DROP])],
        [call("bash", command=f"rm -rf made; mkdir -p made/{n}; echo {n} > made/{n}/a")],
        [
            call("bash_start", command="printf '> '; while read a; do printf \"$a> \"; done", terminal=True),
            to_task("bash_write", text="typed\n"),
            to_task("bash_stop"),
        ],
        [call("bash_start", command="sleep 30 & sleep 30"), to_task("bash_stop")],
        [call("bash", command="seq 8000")],
        [call("mcp__s__t", n=n)],
    )
    return (
        ([Raw([begun, HANG])], f"Begun {n}.", True),
        ([document({"error": f"Refused {n}."}, 402)], f"Refused {n}.", False),
        ([call("bash", command=f"echo Slept-$(({n})).; sleep 30")], f"Slept-{n}.", True),
        *(([*steps, done], f"Done {n}.", False) for steps in finished),
    )


ROTATION = len(kinds(0))


class Soak:
    """Needs Linux. The window is small, so the conversation is compacted every few dozen turns."""

    def __init__(self, product):
        self._product, self._script, self._number = product, [], 0
        with_temporary_folder(product)
        product.define_model(contextWindow=24_000)
        hooks = {
            "PreToolUse": [{"matcher": "write", "hooks": [{"command": f"echo >> {product.user}/hooked"}]}],
            "PostToolUse": [{"matcher": "write", "hooks": [{"command": "cat", "async": True}]}],
        }
        product.configure(approval="full", hooks=hooks)
        product.save("mcp.json", {"s": scripted(product)})
        product.write("notes.txt", "a line of notes\n" * 20)
        product.server.otherwise = self._answer
        self.flags = ["--agents", "on", *["--sandbox", "workspace"] * bool(ABI)]
        self.summaries, self.sent = 0, []
        self.told = {}  # The latest result of each tool, to show that it did its work.

    def __enter__(self):
        return self

    def _answer(self, request):
        self._product.server.requests.clear()
        if not request.tool_names:
            self.summaries += 1
            step = Say("The work so far: many small steps, all done.")
        elif "task" not in request.tool_names:
            step = Say("Looked.") if request.results else call("bash", command="echo looked; :")
        else:
            *_, asked, last = request.body["messages"]
            if last["role"] == "tool" and asked.get("tool_calls"):
                self.told[asked["tool_calls"][0]["function"]["name"]] = last["content"]
            # A child's report may start a turn of its own.
            step = self._script.pop(0) if self._script else Say("Noted.")
            step = step(request) if callable(step) else step
        if isinstance(step, Say):
            step.tokens = None  # So that the context is estimated, and fills.
        return step

    def turns(self, count):
        for _ in range(count):
            n = self._number = self._number + 1
            self._script[:], shown, is_interrupted = kinds(n)[n % ROTATION]
            self.sent.append(n)
            self._turn(n, shown, is_interrupted)

    def holdings(self):
        self.turns(-self._number % ROTATION)  # Always after the same kind of turn.
        return holdings_of(self._product, self._settled())


class ScreenSoak(Soak):
    def __init__(self, product, command=None):
        super().__init__(product)
        self._chance = random.Random(1)
        self.terminal = open_screen(
            product, *self.flags, command=command and [*command, *self.flags], size=(100, 30)
        )

    def __exit__(self, *_):
        self.terminal.close()

    def _turn(self, n, shown, is_interrupted):
        if n % 7 == 0:
            self.terminal.resize(self._chance.randint(50, 140), self._chance.randint(24, 40))
        self.terminal.type(f"Take step {n}", "enter")
        self.terminal.wait_for(shown)
        if is_interrupted:
            self.terminal.type("ctrl+c")
        idle(self.terminal)

    def end(self):
        self.terminal.type("/exit", "enter")
        self.terminal.wait_for_exit()

    def _settled(self):
        self.terminal.watch(0.5)
        return session_pid(self.terminal)


class Bridge:
    """`crystal bridge`, with as little of an editor as it needs."""

    def __init__(self, product, *flags):
        self._workspace = str(product.workspace)
        self.process = product.start("bridge", *flags, stdin=subprocess.PIPE, stderr=None)
        self._call("initialize", protocolVersion=1)
        self.session = None

    def send(self, method, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | (
            {} if "cancel" in method else {"id": 1}
        )
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def until(self, text='"id":1,'):
        return json.loads(next(line for line in self.process.stdout if text.encode() in line))

    def _call(self, method, **params):
        self.send(method, **params)
        return self.until()["result"]

    def new_session(self):
        if self.session:
            self._call("session/close", sessionId=self.session)
        self.session = self._call("session/new", cwd=self._workspace, mcpServers=[])["sessionId"]

    def prompt(self, text):
        self.send("session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": text}])


class BridgeSoak(Soak):
    """The editor closes its session and opens another after every rotation."""

    def __init__(self, product):
        super().__init__(product)
        self._bridge = Bridge(product, *self.flags)

    def __exit__(self, *_):
        with self._bridge.process as process:
            process.terminate()

    def _turn(self, n, shown, is_interrupted):
        if n % ROTATION == 1:
            self._bridge.new_session()
        self._bridge.prompt(f"Take step {n}")
        if is_interrupted:
            self._bridge.until(shown)
            self._bridge.send("session/cancel", sessionId=self._bridge.session)
        self._bridge.until()

    def end(self):
        self._bridge.process.stdin.close()
        self._bridge.process.wait(20)

    def _settled(self):
        time.sleep(0.5)
        return self._bridge.process.pid
