"""The `crystal` command. Each branch imports only what it runs."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from crystalcode.base.errors import Untrusted, WantsDemo, explained

TYPE_CHECKING = False  # The first frame does not wait for `typing`.
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from crystalcode.cli.early_picker import EarlyPicker
    from crystalcode.engine.agent.launch import Launch
    from crystalcode.terminal.attach.link import Link

USAGE_ERROR, PARTLY_UNDONE, UNTRUSTED, INTERRUPTED = 1, 3, 4, 5


def _early_picker(given: dict[str, Any]) -> EarlyPicker | None:
    """The picker for `--resume`, or None where the launch has something to check or refuse first."""
    if given.get("--resume") not in ("", "all") or "--continue" in given:
        return None
    from crystalcode.cli.early_picker import EarlyPicker
    from crystalcode.engine.config.home import Home

    home = Home(given.get("--home"))
    workspace = (
        home.path("space") if "--space" in given else os.path.expanduser(given.get("--workspace") or ".")
    )
    try:
        picker = EarlyPicker(home, None if given["--resume"] else workspace)
    except OSError:
        return None
    return picker if picker.found else None


def _converse(given: dict[str, Any], draft: str = "") -> int:
    from crystalcode.terminal import detect

    message = ""
    if "<message>" in given:
        from crystalcode.cli import first_message

        message = first_message.of(given)
    if not detect.has_screen() or "--plain" in given:
        return _line_by_line(given, message)
    from crystalcode.terminal.screen.app import App

    def launch() -> Launch:
        from crystalcode.cli.session_flags import launch_of

        return launch_of(given)._replace(picked=picker.wait if picker else None)

    def show() -> int:
        try:
            return app.run(check_first=("--resume" in given or "--continue" in given) and not picker)
        except WantsDemo:
            return _demo({}, app.state.link)

    app = App(launch, "Plan" if "--plan" in given else "Work", flags=given)
    if draft:
        app.state.composer.draft.set(draft)
    app.send(message)
    if picker := _early_picker(given):
        picker.open(app.state)
    code = _reported(show)
    _hand_back(app.unsent)
    if app.state.link:
        _flush()
        app.state.link.finish(code)
    return code


def _line_by_line(given: dict[str, Any], message: str) -> int:
    from crystalcode.cli.session_flags import launch_of
    from crystalcode.terminal.plain.conversation import Conversation

    def talk() -> int:
        try:
            return conversation.run(launch_of(given), message)
        except WantsDemo:
            return _demo({})

    conversation = Conversation()
    code = _reported(talk)
    _hand_back([] if conversation.controller.is_open else [message])
    return code


def _hand_back(unsent: list[str]) -> None:
    from crystalcode.base.streams import tell

    for message in filter(None, unsent):
        tell(f"Not sent: {message}")


def _attach(given: dict[str, Any]) -> int:
    from crystalcode.cli import attach
    from crystalcode.engine.config.home import Home

    home, prefix = Home(given.get("--home")), given.get("<id>", "").strip().lower()
    if "--list" in given:
        print(attach.listed(home, prefix), end="")
        return 0
    return attach.attach(home, prefix, _converse)


def _run(given: dict[str, Any]) -> int:
    from crystalcode.base.values import one_of
    from crystalcode.cli.flag_values import filled, full_path, value_of
    from crystalcode.cli.session_flags import launch_of
    from crystalcode.run import task, unattended

    launch = launch_of(given)
    form = value_of(given, "--format", one_of("default", "json", "answer")) or "default"
    until = "" if "--pursue" in given else value_of(given, "--until", filled)
    style = unattended.Style(
        form, "--show-thinking" in given, until=until, keeps_running="--keep-running" in given
    )
    style = style._replace(trajectory=value_of(given, "--trajectory", full_path))
    if path := value_of(given, "--output-schema", filled):
        from crystalcode.base import schema_file
        from crystalcode.base.streams import tell

        style = style._replace(schema=(loaded := schema_file.load(path)))
        if loaded.note:
            tell(loaded.note)
    asked = task.read_task(given.get("<task>"), "-" in given)
    return unattended.run(launch._replace(trust=launch.trust or "on"), asked, style)


def _demo(given: dict[str, Any], link: Link | None = None) -> int:
    from crystalcode.cli import demo
    from crystalcode.terminal import detect
    from crystalcode.terminal.screen.app import App

    with demo.staged(watched=os.isatty(1)) as launch:
        code = App(lambda: launch, link=link).perform(demo.TASK) if detect.has_screen() else demo.run(launch)
    print(f"\n{demo.EPILOGUE}")
    return code


def _undo(given: dict[str, Any]) -> int:
    from crystalcode.base.wording import printable
    from crystalcode.engine.config.home import Home
    from crystalcode.engine.store.listing import full_id
    from crystalcode.engine.undo.service import require_sqlite

    require_sqlite()
    from crystalcode.engine.undo import offline

    home = Home(given.get("--home"))
    report, whole = offline.undo(home, full_id(home, given["<session-id>"]))
    print(printable(report))
    return 0 if whole else PARTLY_UNDONE


def _manage(command: str, given: dict[str, Any]) -> int:
    from crystalcode.cli import manage

    print(manage.run(command, given), end="")
    return 0


def _xtal(given: dict[str, Any]) -> int:
    from crystalcode.xtal import _command

    def find_home(chosen: str | None) -> str:
        from crystalcode.engine.config.home import Home

        return Home(chosen).root

    return _command.main(given["<words>"], find_home)


def _in_module(name: str, given: dict[str, Any]) -> int:
    """Runs a command that has a module of its own here."""
    from importlib import import_module

    code: int = import_module(f"crystalcode.cli.{name}").run(given)
    return code


_COMMANDS: dict[str, Callable[[dict[str, Any]], int]] = {
    "": _converse,
    "space": lambda given: _converse({**given, "--space": True}),
    "run": _run,
    "bridge": partial(_in_module, "bridge"),
    "attach": _attach,
    "sessions": partial(_in_module, "sessions"),
    "undo": _undo,
    "mcp": partial(_manage, "mcp"),
    "xtal": _xtal,
    "demo": _demo,
    "models": partial(_in_module, "models"),
    "doctor": partial(_in_module, "checkup"),
    "completions": partial(_in_module, "shells"),
    "version": partial(_in_module, "version"),
}


def _dispatch(argv: list[str]) -> int:
    if not argv:  # The usual start, which need not pay for the table of flags.
        return _converse({})
    from crystalcode.cli import flags, parse

    command, given = parse.parse(argv)
    if flags.HELP.name in given:
        from crystalcode.cli.help import help_text

        print(help_text(command), end="")
        return 0
    if flags.COMMANDS[command].operands == flags.MANAGING:
        return _manage(command, given)
    return _COMMANDS[command](given)


def _reported(work: Callable[[], int]) -> int:
    try:
        return work()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return 0
    except Exception as error:
        from crystalcode.base.streams import tell

        tell(explained(error))
        return UNTRUSTED if isinstance(error, Untrusted) else USAGE_ERROR


def _flush() -> None:
    with suppress(OSError, ValueError):
        if sys.__stdout__:
            sys.__stdout__.flush()


def main() -> NoReturn:
    gc.set_threshold(50_000)  # Imports make no garbage, and collecting during them is slow.
    for descriptor in range(3):  # A closed one would be taken by the next file opened, such as the log.
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    if os.getpid() == 1:
        from crystalcode.cli import process_one

        process_one.fork()
    code = _reported(partial(_dispatch, sys.argv[1:]))
    try:
        _flush()
    finally:
        os._exit(code)  # All is saved and closed; tearing the interpreter down would only take time.
