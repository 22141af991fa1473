"""A long day on the full screen: every kind of turn in rotation, and what the session then holds."""

import os
import random
from pathlib import Path
from typing import NamedTuple

from tests.support.attaching import session_pid
from tests.support.dialects import Say, call, chat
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


class Holdings(NamedTuple):
    resident_bytes: int
    threads: int
    descriptors: int
    children: int


class Soak:
    """Needs Linux. The window is small, so the conversation is compacted every few dozen turns."""

    def __init__(self, product, command=None):
        self._server, self._chance = product.server, random.Random(1)
        self._script, self._number = [], 0
        product.define_model(contextWindow=16_000)
        product.configure(approval="full")
        product.write("notes.txt", "a line of notes\n" * 20)
        self._server.otherwise = self._answer
        self.summaries = 0
        self.sent = []
        self.terminal = open_screen(product, command=command, size=(100, 30))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.terminal.close()

    def _answer(self, request):
        self._server.requests.clear()
        if not request.tool_names:
            self.summaries += 1
            return Say("The work so far: many small steps, all done.", tokens=None)
        return self._script.pop(0)

    def turns(self, count):
        for _ in range(count):
            self._number += 1
            if self._number % 7 == 0:
                self.terminal.resize(self._chance.randint(50, 140), self._chance.randint(16, 40))
            self._turn(self._number)

    def _turn(self, n):
        done, begun = Say(REPLY.format(n=n), tokens=None, step=60), chat(Say(f"Begun {n}. ", step=99))[0]
        # What the server does, what then shows, and the key that ends it.
        kinds = (
            ([done], f"Done {n}.", ""),
            ([call("bash", command=f"echo {n}"), done], f"Done {n}.", ""),
            ([Raw([begun, HANG])], f"Begun {n}.", "ctrl+c"),
            ([call("write", path="out.txt", contents=f"{n}\n"), done], f"Done {n}.", ""),
            ([document({"error": "busy"}, 503), Raw([begun, DROP]), done], f"Done {n}.", ""),
            ([call("grep", pattern=r"note\w+"), call("read", path="notes.txt"), done], f"Done {n}.", ""),
            ([document({"error": f"Refused {n}."}, 402)], f"Refused {n}.", ""),
            ([call("bash", command=f"echo Slept-$(({n})).; sleep 30")], f"Slept-{n}.", "ctrl+c"),
            ([Raw([b"data: {broken\n\n", DROP]), done], f"Done {n}.", ""),
            ([call("bash", command=f"echo {n} > made.txt"), done], f"Done {n}.", ""),
        )
        script, shown, key = kinds[n % len(kinds)]
        for step in script:
            if isinstance(step, Say):
                step.tokens = None  # So that the context is estimated, and fills.
        self._script[:] = script
        self.sent.append(n)
        self.terminal.type(f"Take step {n}", "enter")
        self.terminal.wait_for(shown)
        if key:
            self.terminal.type(key)
        idle(self.terminal)

    def holdings(self):
        self.turns(-self._number % 10)  # Always after the same kind of turn.
        self.terminal.watch(1)
        process = Path(f"/proc/{session_pid(self.terminal)}")
        threads = list((process / "task").iterdir())
        return Holdings(
            int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"),
            len(threads),
            len(os.listdir(process / "fd")),
            sum(len((thread / "children").read_text().split()) for thread in threads),
        )
