"""`bash_start`, `bash_status`, `bash_logs` and `bash_stop`: commands that run beside the turn."""

from __future__ import annotations

import codecs
import threading
from typing import TYPE_CHECKING

from crystalcode.conversation import Cancel, Json, ToolSpec
from crystalcode.engine.approvals.risk import Assessment, Authority, Risk
from crystalcode.engine.errors import ToolError
from crystalcode.engine.tools.shell import (
    assess_command,
    assessed,
    command_of,
    command_to_run,
    left_out,
    level_of,
    settled,
    without_project_secrets,
)
from crystalcode.engine.tools.tool import (
    ECHO_CHARACTERS,
    NOTICE_CHARACTERS,
    POSITIVE,
    STRING,
    WORK,
    Context,
    Tool,
    harmless,
    schema,
)

if TYPE_CHECKING:
    from crystalcode.engine.secrets.masking import Masker
    from crystalcode.engine.session import Session
    from crystalcode.engine.tools.processes import Process

MAX_RUNNING_TASKS = 32
MAX_LOG_BYTES = 1024 * 1024
MAX_FINISHED_TASKS = 32
_CHARACTER_BYTES = 4  # A read takes at least the longest character, so that it always moves on.


class Task:
    """Keeps the newest output. Offsets count bytes from the start of the command."""

    def __init__(self, assessment: Assessment, process: Process, seconds: float | None) -> None:
        self.assessment = assessment
        self.process = process
        self.state = "running"
        self._log = bytearray()
        self._dropped = 0
        self._lock = threading.Lock()
        self._cancel = Cancel()
        self._thread = threading.Thread(target=self._run, args=(seconds,), daemon=True)
        self._thread.start()

    def _run(self, seconds: float | None) -> None:
        self.state = self.process.run(self._add, seconds, self._cancel)

    def _add(self, chunk: bytes) -> None:
        with self._lock:
            self._log += chunk
            excess = max(0, len(self._log) - MAX_LOG_BYTES)
            del self._log[:excess]
            self._dropped += excess

    def stop(self) -> None:
        self._cancel.set()
        self._thread.join()
        self.process.kill()  # The shell may have ended and left children.

    def status(self) -> str:
        code = [] if self.state == "running" else [f"exit_code: {self.process.exit_code}"]
        with self._lock:
            offsets = [f"first_offset: {self._dropped}", f"end_offset: {self._dropped + len(self._log)}"]
        return "\n".join([f"state: {self.state}", *code, *offsets])

    def logs(self, offset: int, limit: int, masker: Masker) -> str:
        from crystalcode.engine.secrets.masking import MARGIN_BYTES

        finished = self.state != "running"
        with self._lock:
            end = self._dropped + len(self._log)
            start = min(max(offset, self._dropped), end)
            at = start - self._dropped
            data = bytes(self._log[at : at + max(limit, _CHARACTER_BYTES)])
            before = bytes(self._log[max(0, at - MARGIN_BYTES) : at])
            after = bytes(self._log[at + len(data) : at + len(data) + MARGIN_BYTES])
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        decoder.decode(data, finished and start + len(data) == end)
        following = start + len(data) - len(decoder.getstate()[0])  # Half a character waits for its rest.
        text = masker.masked_bytes(before, data[: following - start], after)
        lost = f"[{start - offset:,} earlier bytes are no longer kept]\n" if start > offset else ""
        gap = "\n" if text and not text.endswith("\n") else ""
        return f"{lost}{text}{gap}next_offset: {following}"


def _start(context: Context, arguments: Json) -> str:
    tasks = context.session.shell.tasks
    finished = [name for name, task in tasks.items() if task.state != "running"]
    if len(tasks) - len(finished) >= MAX_RUNNING_TASKS:
        raise ToolError(f"{MAX_RUNNING_TASKS} tasks are already running. End one with bash_stop first.")
    # Neither an id from before a resume nor another session's saved grant may name a new task.
    name = f"task-{context.session.log.id[:4]}{context.state.tool_calls}"
    shell, assessment = context.session.shell, assessed(arguments)
    process = shell.start(
        command_to_run(assessment), context.fence, level_of(assessment), assessment.is_literal
    )
    if shell.guard:
        shell.guard.watch()
    try:
        tasks[name] = Task(assessment, process, context.settings.background_timeout)
    except RuntimeError:
        process.kill()
        raise ToolError(
            "The system allows no more threads, so it was stopped. End another task first."
        ) from None
    for old in finished[:-MAX_FINISHED_TASKS]:
        del tasks[old]
    return f"Started. taskId: {name}{left_out(assessment)}{settled(context)}"


def _task(context: Context, arguments: Json) -> Task:
    tasks = context.session.shell.tasks
    if arguments["taskId"] not in tasks:
        known = f"Known: {', '.join(tasks)}." if tasks else "Tasks end when their session closes."
        raise ToolError(f"There is no task {arguments['taskId'][:ECHO_CHARACTERS]}. {known}")
    return tasks[arguments["taskId"]]


def _logs(context: Context, arguments: Json) -> str:
    task, outcome = _task(context, arguments), settled(context)
    room = context.room() - 2 * NOTICE_CHARACTERS - len(outcome)  # One notice before the log, one after.
    text = task.logs(
        arguments.get("offset", 0), min(arguments.get("limit", room), room), context.session.masker
    )
    return without_project_secrets(context, task.assessment, text) + outcome


def _status(context: Context, arguments: Json) -> str:
    status = _task(context, arguments).status()
    context.session.shell.check()  # After the status, so that a task which has ended has been judged.
    return status + settled(context)


def _assess_stop(context: Context, arguments: Json) -> Assessment:
    _task(context, arguments)
    return Assessment(Risk.WRITE, Authority.WORKSPACE, "Stops a background command", arguments["taskId"])


def _stop(context: Context, arguments: Json) -> str:
    _task(context, arguments).stop()
    return _status(context, arguments)


def _id_of(arguments: Json) -> str:
    return str(arguments["taskId"])


def _can_start(session: Session) -> bool:
    return "bash_start" not in session.disabled_tools() or bool(session.shell.tasks)


def _is_running(session: Session, arguments: Json) -> bool:
    task = session.shell.tasks.get(str(arguments.get("taskId")))
    return task is not None and task.state == "running"


_ID = {"taskId": STRING}
TOOLS = (
    Tool(
        ToolSpec(
            "bash_start",
            "Start a server, watcher or long command in the background; returns its taskId.",
            schema({"command": STRING}),
        ),
        command_of,
        assess_command,
        _start,
        modes=WORK,
    ),
    Tool(
        ToolSpec("bash_status", "Show a background task's state and exit code.", schema(_ID)),
        _id_of,
        harmless,
        _status,
        modes=WORK,
        offered=_can_start,
        waits=_is_running,
    ),
    Tool(
        ToolSpec(
            "bash_logs",
            "Read a background task's output from a byte offset; pass next_offset to read on.",
            schema(_ID, offset={**POSITIVE, "minimum": 0}, limit=POSITIVE),
        ),
        _id_of,
        harmless,
        _logs,
        modes=WORK,
        offered=_can_start,
        waits=_is_running,
    ),
    Tool(
        ToolSpec("bash_stop", "Stop a background task and its children.", schema(_ID)),
        _id_of,
        _assess_stop,
        _stop,
        modes=WORK,
        offered=_can_start,
    ),
)
