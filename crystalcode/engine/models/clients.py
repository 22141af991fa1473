"""The models in use: what all agents share, and the one that each agent talks to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, Item, Reply, Usage
from crystalcode.engine.config import credentials
from crystalcode.engine.config.catalog import Catalog
from crystalcode.engine.config.settings import Settings
from crystalcode.engine.models import selector
from crystalcode.engine.models.ladder import Lessons
from crystalcode.engine.models.selector import Choice, Limits, Selection, Tuning
from crystalcode.engine.store import model_context
from crystalcode.providers.client import HttpClient
from crystalcode.providers.protocols import PROTOCOLS
from crystalcode.providers.target import Client, ClientFactory, Request, Target

if TYPE_CHECKING:
    from crystalcode.engine.contract.requests import Watcher
    from crystalcode.engine.models.recording import Recording
    from crystalcode.engine.models.replay import Replay
    from crystalcode.engine.models.script_names import Names
    from crystalcode.engine.models.spending import Spending
    from crystalcode.engine.store.thread import Thread
    from crystalcode.engine.workspace.secrets.masking import Masker

BUILT_IN_PROTOCOLS = (*PROTOCOLS, "script")


def _script(target: Target) -> Client:
    from crystalcode.engine.models.script import ScriptClient

    return ScriptClient(target)


Send = Callable[[Request], Reply]


class _Clients:
    """Open clients, each kept under a name for as long as its target stays the same."""

    def __init__(self, protocols: Mapping[str, ClientFactory]) -> None:
        self.open: dict[str, tuple[Target, Client]] = {}
        self._protocols = protocols

    def kept(self, name: str, target: Target) -> Client:
        old_target, old = self.open.get(name, (None, None))
        if old is not None and old_target == target:
            return old
        client = selector.new_client(target, self._protocols)
        self.open[name] = target, client
        if old is not None:
            old.close()
        return client


class Models:
    """What all agents share: the catalog, the protocols, the keys, and what each server has taught us."""

    def __init__(self, settings: Settings, catalog: Catalog, general_key_at: str) -> None:
        self.settings = settings
        self.catalog = catalog
        self.general_key_at = general_key_at  # The one place that may get CRYSTAL_API_KEY.
        self.protocols: dict[str, ClientFactory] = {**PROTOCOLS, "script": _script}
        self.selections: dict[tuple[str, str | None], Selection] = {}  # Auxiliary models, once found.
        self.lessons: dict[tuple[str, str], Lessons] = {}  # By address and model.
        self._scripts = _Clients(self.protocols)  # Each is read once, for all who ask.
        # Set while there are plugins, whose hooks see each request and may change it.
        self.intercept: Callable[[Thread, str, Request, Send, Cancel], Reply] | None = None
        self.spending: Spending | None = None  # Set if the cost is limited.
        self.watcher: Watcher | None = None
        self.recording: Recording | None = None
        self.replays: dict[str, Replay] = {}  # The scripts of version 2, by path.
        # Set once --base-url has named such a script. It then stands in for every model.
        self._replayed: Selection | None = None
        self._masker: Masker | None = None
        self._sign_ins: object = None  # Their stamps, as the masker knows them.

    @property
    def can_spend(self) -> bool:
        return not (self.spending and self.spending.is_used_up)

    def require_prices(self, selection: Selection) -> None:
        """Raises UserError for a model that a limit on the cost could not count."""
        if self.spending:
            self.spending.require_prices(selection)

    def admit(self, selection: Selection, cancel: Cancel) -> None:
        """Raises Cancelled if a limit on the cost allows no further request."""
        if self.spending:
            self.spending.admit(selection, cancel)

    @property
    def masker(self) -> Masker:
        """Hides the providers' keys, the tokens of MCP servers and the environment's secrets in a text."""
        stamps = credentials.sign_in_stamps(self.settings.home)
        if (masker := self._masker) is None:
            from crystalcode.engine.workspace.secrets import masking

            keys = credentials.every_key(self.settings.home, self.catalog.endpoints)
            masker = self._masker = masking.Masker([*keys, *masking.in_environment(os.environ)])
        elif stamps != self._sign_ins:  # Any process may have renewed one.
            masker = self._masker = masker.with_more([*credentials.sign_in_secrets(self.settings.home)])
        self._sign_ins = stamps
        return masker

    def select(self, choice: Choice, note: Callable[[str], None]) -> Selection:
        """Finds another model than the one that the run began with. Raises UserError."""
        if self._replayed:
            return self.as_scripted(self._replayed._replace(name=choice.model or self._replayed.name))
        self._masker = None  # Its key may have been saved since.
        return selector.select(choice, self.catalog, self.settings, note, self.general_key_at)

    @cached_property
    def names(self) -> Names:
        from crystalcode.engine.models.script_names import Names

        return Names(self.settings.home.root)

    def record_to(self, path: str) -> None:
        """Saves every later reply in a script. Raises UserError."""
        from crystalcode.engine.models.recording import Recording

        self.recording = Recording(path, self.names, lambda: self.masker)

    def meet_child(self, child_id: str, branch: str, parent: Thread, call_id: str) -> None:
        """Gives a child its name in a script, which knows it by the call that started it."""
        if self.recording or self.replays:
            self.names.meet(child_id, branch, parent, call_id)

    def script_at(self, path: str) -> Client:
        """The one client of a script. Raises UserError."""
        from crystalcode.engine.models.script import ScriptClient

        if self.recording and os.path.exists(path) and os.path.samefile(path, self.recording.path):
            raise UserError("--record names the script that is being played. Name another file.")
        client = self._scripts.kept(path, Target("script", path, ""))
        if isinstance(client, ScriptClient) and client.script.version > 1 and path not in self.replays:
            from crystalcode.engine.models.replay import Replay

            self.replays[path] = Replay(client.script, self.names)
        return client

    def as_scripted(self, selection: Selection) -> Selection:
        """Gives a selection the recorded model's abilities, if --base-url names a recording."""
        endpoint = selection.endpoint
        if not (endpoint.protocol == "script" and endpoint.ad_hoc):
            return selection
        if endpoint.base_url not in self.replays:
            self.script_at(endpoint.base_url)
        if not (replay := self.replays.get(endpoint.base_url)):
            return selection
        self._replayed, recorded = self._replayed or selection, replay.script.models
        model = recorded.get(selection.name) or next(iter(recorded.values()), selection.model)
        window = model.window or selector.ASSUMED_WINDOW
        return selection._replace(model=model._replace(window=window))

    def close(self) -> None:
        if self.recording:
            self.recording.close()

    def lessons_of(self, target: Target) -> Lessons:
        # A script's counts are of the recorded requests, so they cannot show that ours was cut.
        usual = Lessons(counts_oddly=target.protocol == "script")
        return self.lessons.get((target.base_url, target.model)) or usual

    def learn(self, target: Target, lessons: Lessons) -> None:
        self.lessons[target.base_url, target.model] = lessons


class ActiveModel:
    """The model that one thread is sent to, with that thread's connections."""

    selection: Selection = selector.UNDECIDED
    target: Target

    def __init__(self, shared: Models, thread: Thread) -> None:
        self.shared = shared
        self.thread = thread
        self._clients = _Clients(shared.protocols)

    def _target_of(self, selection: Selection, tuning: Tuning | None = None) -> Target:
        settings = self.shared.settings
        return selector.target_of(selection, tuning or selector.saved_tuning(selection, settings), settings)

    def take(self, selection: Selection) -> None:
        """Takes up a model without checking that it can be spoken to: its protocol may be a plugin's."""
        self.selection, self.target = selection, self._target_of(selection)

    def use(self, selection: Selection, tuning: Tuning | None = None) -> None:
        """Takes up a model, or new settings for it. If that fails, nothing changes."""
        selection = self.shared.as_scripted(selection)
        self.shared.require_prices(selection)
        target = self._target_of(selection, tuning)
        self.client_for("turn", self.shared.lessons_of(target).applied(target))
        if selection[:2] != self.selection[:2]:  # Another model counts in its own way.
            self.thread.drop_count()
        self.selection, self.target = selection, target
        self.thread.drop_prompt(keeps_count=True)

    def client_for(self, purpose: str, target: Target) -> Client:
        """The client for a target. Each purpose keeps its own connection."""
        shared, client = self.shared, self._bare_client(purpose, target)
        if replay := shared.replays.get(target.base_url):
            from crystalcode.engine.models.replay import ReplayClient

            client = ReplayClient(replay, self.thread, purpose)
        if shared.recording:
            from crystalcode.engine.models.recording import RecordingClient

            client = RecordingClient(shared.recording, client, self.thread, purpose, target)
        return client

    def _bare_client(self, purpose: str, target: Target) -> Client:
        if target.protocol == "script":
            return self.shared.script_at(target.base_url)
        # A simple server takes one connection at a time, and would wait for ever on one that is only held.
        if purpose != "turn" and target.base_url.startswith("http:") and (held := self._turn_client):
            held.release()
        return self._clients.kept(purpose, target)

    @property
    def _turn_client(self) -> HttpClient | None:
        _, client = self._clients.open.get("turn", (None, None))
        return client if isinstance(client, HttpClient) else None

    def warm_up(self) -> None:
        """Loads what the next request needs, so that no thread started after this competes with that."""
        if self._turn_client:
            selector.warm_up()

    def connect(self) -> None:
        """Has the connection ready for the next request. It sends nothing, and returns at once."""
        if client := self._turn_client:
            client.connect()

    def drop_clients(self, is_stale: Callable[[str, Target], bool] = lambda purpose, target: True) -> None:
        for purpose, (target, client) in list(self._clients.open.items()):
            if is_stale(purpose, target):
                del self._clients.open[purpose]
                client.close()

    def exchange(self, purpose: str, request: Request, send: Send, cancel: Cancel) -> Reply:
        """Sends a request, by way of the plugins' hooks if there are any."""
        if (watcher := self.shared.watcher) and request.cache_key:  # A side request has none.
            from crystalcode.engine.contract.requests import Sent

            watcher(Sent(self.thread.log.id, self.selection.name, self.target.effort, request))
        intercept = self.shared.intercept
        return intercept(self.thread, purpose, request, send, cancel) if intercept else send(request)

    def spend(self, usage: Usage | None, said: Sequence[Item] = ()) -> None:
        """Counts the cost of a reply in the conversation, before that is recorded."""
        self.account(
            self.selection, usage, lambda: Usage(self.thread.context_tokens(), model_context.size(said))
        )

    def account(
        self,
        selection: Selection,
        usage: Usage | None,
        estimate: Callable[[], Usage],
        purpose: str = "",
        text: str = "",
    ) -> None:
        """Adds any reply's cost to the limit's count and the session's, and tells the watcher of it."""
        if spending := self.shared.spending:
            spending.add(selection, usage, estimate)
        cost = prices.of(usage) if usage and (prices := selection.model.prices) else None
        if cost and purpose != "aside":  # That leaves no trace.
            self.thread.state.cost += cost
        if watcher := self.shared.watcher:
            from crystalcode.engine.contract.requests import Spent

            watcher(Spent(self.thread.log.id, selection.name, usage, cost, purpose, text))

    @property
    def lessons(self) -> Lessons:
        return self.shared.lessons_of(self.target)

    def learn(self, lessons: Lessons) -> None:
        self.shared.learn(self.target, lessons)

    @contextmanager
    def supposing(self, lessons: Lessons) -> Iterator[None]:
        """Takes what a trial assumes for known, while the block runs."""
        known = self.lessons
        self.learn(lessons)
        try:
            yield
        finally:
            self.learn(known)

    @property
    def window(self) -> int:
        configured = self.target.window or selector.ASSUMED_WINDOW
        return min(configured, self.lessons.window or configured)

    @property
    def limits(self) -> Limits:
        return selector.limits(self.window, self.selection.model.max_tokens, self.shared.settings)

    def tail_tokens(self) -> int:
        """What the newest round may take, for it to outlast a compaction."""
        return (self.limits.ceiling - self.thread.prefix_tokens()) * 2 // 3
