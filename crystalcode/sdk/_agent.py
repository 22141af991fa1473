"""`Agent`: a session that a program drives. A turn runs on a thread, and its events come to the caller's."""

from __future__ import annotations

import inspect
import json
import os
import threading
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, closing, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, cast

from crystalcode import api
from crystalcode.base import schema_file, threads
from crystalcode.base.errors import Untrusted, UserError
from crystalcode.conversation import Cancel, unmarked
from crystalcode.engine import Controller
from crystalcode.engine.contract.commands import parts_of
from crystalcode.sdk._options import launch_of
from crystalcode.sdk._records import Error, Event, Request, Result
from crystalcode.sdk._turn import Delivery, Embedded, OpenApproval, RunningTurn

StrPath = str | os.PathLike[str]
_STOP_SECONDS = 3  # For a turn that was interrupted to save its work.
_TRUST = 'In Python, that is trust="restricted" or trust="off".'


@contextmanager
def _worded() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise Error(f"{error} {_TRUST}" if isinstance(error, Untrusted) else str(error)) from None


class Agent:
    """A conversation with the agent. What is not given comes from the user's settings."""

    def __init__(
        self,
        *,
        workspace: StrPath | None = None,
        provider: str | None = None,
        model: str | None = None,
        base_url: StrPath | None = None,
        protocol: str | None = None,
        thinking: str | None = None,
        mode: str | None = None,
        approval: str | None = None,
        sandbox: str | None = None,
        allow: Sequence[str] = (),
        deny: Sequence[str] = (),
        approve: Callable[[Request], bool | Awaitable[bool]] | None = None,
        tools: Sequence[api.Tool | Callable[..., object]] = (),
        append_prompt: str = "",
        max_cost: float | None = None,
        resume: str | None = None,
        trust: str = "on",
        home: StrPath | None = None,
    ) -> None:
        options = locals()
        self._approve = approve
        self._front_end = Embedded()
        self._controller = Controller(self._front_end)
        self._busy = threading.Lock()
        self._turn: RunningTurn | None = None
        with _worded():
            launch = launch_of(options)
            self._controller.open(lambda: launch)
        options.clear()  # It refers to the agent, which would then wait for the collector.
        # A program that forgets to close it still ends its commands.
        self._closer = weakref.finalize(self, self._controller.close)

    @property
    def session_id(self) -> str:
        """For `resume`, and for `crystal --resume`."""
        return self._controller.snapshot.id

    def run(self, message: str, *, schema: Any = None, images: Sequence[StrPath] = ()) -> Result:
        """Runs one turn. `schema` is a JSON Schema as a dictionary, or a pydantic model."""
        with closing(self.stream(message, schema=schema, images=images)) as events:  # type: ignore[type-var]
            for event in events:
                last = event
        return cast(Result, last)

    async def run_async(self, message: str, *, schema: Any = None, images: Sequence[StrPath] = ()) -> Result:
        """The same, without blocking the event loop. Cancelling it interrupts the turn."""
        async with aclosing(self.stream_async(message, schema=schema, images=images)) as events:  # type: ignore[type-var]
            async for event in events:
                last = event
        return cast(Result, last)

    def stream(self, message: str, *, schema: Any = None, images: Sequence[StrPath] = ()) -> Iterator[Event]:
        """The events of one turn, of which the last is its Result. Leaving early interrupts the turn."""
        queue: SimpleQueue[Delivery] = SimpleQueue()
        turn, worker = self._begin(queue.put, message, schema, images)
        try:
            while not isinstance(item := queue.get(), Result | Exception):
                if isinstance(item, OpenApproval):
                    item.answer(_verdict(self._asked(item)))
                else:
                    yield item
        except BaseException:
            turn.cancel.set()
            worker.join(_STOP_SECONDS)
            raise
        if isinstance(item, Exception):
            raise item
        yield item

    async def stream_async(
        self, message: str, *, schema: Any = None, images: Sequence[StrPath] = ()
    ) -> AsyncIterator[Event]:
        """The same, for `async for`. Here `approve` may be a coroutine function."""
        import asyncio

        loop, queue = asyncio.get_running_loop(), asyncio.Queue[Delivery]()

        def soon(work: Callable[..., object], *arguments: object) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(work, *arguments)

        async def awaited(said: Awaitable[object], cancel: Cancel) -> object:
            """A person may never answer, so the end of the turn ends the wait."""
            task = asyncio.ensure_future(said)
            try:
                with cancel.waking(partial(soon, task.cancel)):
                    await asyncio.wait([task])
            finally:
                task.cancel()
            return not task.cancelled() and task.result()

        turn, worker = self._begin(partial(soon, queue.put_nowait), message, schema, images)
        try:
            while not isinstance(item := await queue.get(), Result | Exception):
                if isinstance(item, OpenApproval):
                    said = self._asked(item)
                    item.answer(
                        _verdict(await awaited(said, item.cancel) if inspect.isawaitable(said) else said)
                    )
                else:
                    yield item
        except BaseException:
            turn.cancel.set()
            await asyncio.to_thread(worker.join, _STOP_SECONDS)
            raise
        if isinstance(item, Exception):
            raise item
        yield item

    def interrupt(self) -> None:
        """Stops the running turn, whose Result then says so. Any thread may call it."""
        if turn := self._turn:
            turn.cancel.set()

    def undo(self) -> str:
        """Takes back the changes to files of the last turn that made any, and gives the report."""
        with self._alone(), _worded():
            self._controller.command("/undo")
            if isinstance(outcome := self._front_end.outcome, Exception):
                raise outcome
            return "\n".join(map(str, parts_of(outcome)))

    def close(self) -> None:
        """Stops the work, ends its commands and saves the session."""
        self.interrupt()
        has_stopped = self._busy.acquire(timeout=_STOP_SECONDS)
        try:
            self._closer()
        finally:
            if has_stopped:
                self._busy.release()

    def __enter__(self) -> Agent:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _asked(self, asking: OpenApproval) -> object:
        return self._approve and not asking.cancel.reason and self._approve(asking.request)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Holds the agent. It waits a little, since a turn that was left early may still be stopping."""
        if not self._busy.acquire(timeout=_STOP_SECONDS):
            raise Error("This agent is in a turn. Wait for its Result, or use another Agent.")
        try:
            if not self._closer.alive:
                raise Error("This agent is closed. Open another, with resume= to go on.")
            yield
        finally:
            self._busy.release()

    def _begin(
        self,
        send: Callable[[Delivery], object],
        message: str,
        schema: Any,
        images: Sequence[StrPath],
    ) -> tuple[RunningTurn, threading.Thread]:
        if not (isinstance(message, str) and message.strip()):
            raise Error("The message must be some text.")
        is_model = hasattr(schema, "model_json_schema")
        with _worded():
            wanted = (
                None
                if schema is None
                else schema_file.of(_json(schema.model_json_schema() if is_model else schema))
            )
        turn = RunningTurn(send, self._approve is not None, wanted)
        parse = schema.model_validate_json if is_model else json.loads
        paths = [
            os.path.abspath(path) for path in ([images] if isinstance(images, str | os.PathLike) else images)
        ]

        def work() -> None:
            last: Result | Exception
            try:
                with self._alone(), _worded():
                    self._turn = turn
                    try:
                        text = " ".join([unmarked(message), *map(self._controller.attach_image, paths)])
                        self._front_end.begin(turn)
                        last = turn.perform(self._controller, text, parse)
                    finally:
                        self._turn = self._front_end.turn = None
            except Exception as error:
                last = error
            send(last)  # Only now, so that the program finds the agent free.

        self._turn = self._turn or turn  # An interrupt may come before the thread runs.
        return turn, threads.start(work)


def _json(schema: object) -> str:
    try:
        if isinstance(schema, Mapping):
            return json.dumps(dict(schema))
    except (TypeError, ValueError, RecursionError) as error:
        raise Error(f"The schema is not JSON: {error}.") from None
    raise Error("The schema must be a JSON Schema as a dictionary, or a pydantic model.")


def _verdict(said: object) -> bool:
    """Only True allows: the text "no" would count as true, and so would a coroutine."""
    if inspect.iscoroutine(said):
        said.close()
        raise Error("approve is a coroutine function, so use run_async or stream_async.")
    return said is True
