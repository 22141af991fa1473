"""One agent's conversation: its items, its state, the log that saves them, and their size in tokens."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

from crystalcode.conversation import MARK, Cancel, Image, Item, Json, Message, ToolCall
from crystalcode.engine.config.home import Home
from crystalcode.engine.store import media, model_context
from crystalcode.engine.store.gauge import Gauge
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State
from crystalcode.providers import wire
from crystalcode.providers.target import Request

_SHOWN_ADDRESS_CHARACTERS = 200


class Thread:
    """Every change to the conversation goes through it, under its lock."""

    def __init__(
        self,
        home: Home,
        log: Log,
        note: Callable[[str], None],
        build_prompt: Callable[[], Request],
        describe_model: Callable[[], Json],
    ) -> None:
        """`build_prompt` gives a request without items. `describe_model` words the model for the log."""
        self.note = note
        self.lock = threading.RLock()
        self.cancel = Cancel()  # The running turn's.
        self.request_text = ""  # The running turn's message.
        self.command_text = ""  # What that stands for, if it starts a skill or a command file.
        self._home = home
        self._build_prompt = build_prompt
        self._describe_model = describe_model
        self._prompt: Request | None = None
        self._prefix_tokens = 0
        self._gauge: Gauge | None = None
        self.open(log, [], State())

    def open(self, log: Log, items: list[Item], state: State) -> None:
        """Takes up another conversation."""
        with self.lock:
            self.log, self.items, self.state = log, items, state
            self.call_ids = _call_ids(items)
            self.side_exchanges: list[tuple[str, str]] = []
            self.drop_prompt()

    def record(self, items: Sequence[Item] = (), opens_turn: bool = False) -> None:
        """Adds to the conversation, and saves that with any change of state."""
        with self.lock:
            self.items += items
            self.state.model = self._describe_model()
            self.log.append(items, self.state, opens_turn)

    def replace(self, items: list[Item], summary: Message | None = None) -> None:
        """Rewrites what the model is sent."""
        with self.lock:
            self.items, self.call_ids = items, _call_ids(items)
            self.drop_count()
            self.log.restart(items, self.state, summary)

    def retract(self) -> None:
        """Takes the last message back. A session with nothing else in it leaves no file."""
        with self.lock:
            self.items.pop()
            self.state.user_turns -= 1
            self._gauge = None
            self.log.retract(everything=not self.items)

    # Images.

    def attach(self, image: Image) -> str:
        """Stores an image, and gives the marker that stands for it in text."""
        digest = media.store(self._home, image.data)
        with self.lock:
            number = max((int(key) for key in self.state.images if key.isdecimal()), default=0) + 1
            self.state.put("images", str(number), {"mimeType": image.mime_type, "contentHash": digest})
        return f"{MARK}[Image #{number}]"

    def trim(self, numbers: list[int]) -> None:
        """Leaves those images out of what the model is sent from now on."""
        if numbers:
            with self.lock:
                self.items = model_context.trimmed(self.items, set(numbers))
                self.drop_count()
                self.log.trim(numbers)
                self.record()

    def image(self, number: int) -> Image | None:
        found = media.load(self._home, self.state, number)
        if found is None and (address := self.state.images.get(str(number), {}).get("uri")):
            shown = address[:_SHOWN_ADDRESS_CHARACTERS]
            self.note(f"Image #{number} is only an address, {shown}. Download it and use /attach.")
        elif found is None:
            self.note(f"Image #{number} is missing from {self._home.path('media')}; its marker stays.")
        return found

    # The prompt and the count.

    def prompt(self) -> Request:
        """The system text and the tools. They are built once and hold still, so that provider caches hit."""
        if (prompt := self._prompt) is None:
            prompt = self._build_prompt()
            described = len(wire.dumps([(s.name, s.description, s.parameters) for s in prompt.tools]))
            self._prefix_tokens = (len(prompt.system) + described) // model_context.CHARACTERS_PER_TOKEN
            if not self.cancel.reason:  # Else a plugin's part may have been cut short.
                self._prompt = prompt
        return prompt

    def drop_prompt(self, keeps_count: bool = False) -> None:
        """Has the prompt built again, after a change to something that it is made of."""
        self._prompt = None
        if not keeps_count:
            self._gauge = None

    def drop_count(self) -> None:
        """Forgets the provider's count, which no longer describes the conversation."""
        self._gauge, self.state.context_count = None, 0

    def prefix_tokens(self) -> int:
        self.prompt()
        return self._prefix_tokens

    @property
    def gauge(self) -> Gauge:
        if (gauge := self._gauge) is None:
            gauge = self._gauge = Gauge(self.items, self.prefix_tokens())
            if self.state.context_count:
                gauge.recall(self.state.context_count)
        return gauge

    def context_tokens(self) -> int:
        """The provider's last count, plus an estimate of what has come since."""
        return self.gauge.tokens()

    def context_size(self) -> int:
        """The tokens in the context, for a caller beside the turn, which must not build the prompt."""
        return (self._gauge or Gauge(self.items, self._prefix_tokens)).tokens()


def _call_ids(items: Sequence[Item]) -> set[str]:
    return {item.id for item in items if isinstance(item, ToolCall)}
