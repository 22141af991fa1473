"""The `crystal` command. Each branch imports only what it runs."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from crystalcode.cli import flags, parse
from crystalcode.engine.errors import Untrusted, WantsDemo, explained

if TYPE_CHECKING:
    from crystalcode.engine.launch import Launch
    from crystalcode.terminal.early_picker import EarlyPicker

USAGE_ERROR, UNTRUSTED, INTERRUPTED = 1, 4, 5


def _early_picker(given: dict[str, Any]) -> EarlyPicker | None:
    """None where the launch has something to check, or to refuse, before any picker."""
    if given.get("--resume") not in ("", "all"):
        return None
    from crystalcode.engine.config.home import Home
    from crystalcode.terminal.early_picker import EarlyPicker

    home = Home(given.get("--home"))
    workspace = (
        home.path("space") if "--space" in given else os.path.expanduser(given.get("--workspace") or ".")
    )
    try:
        picker = EarlyPicker(home, None if given["--resume"] else workspace)
    except OSError:
        return None
    return picker if picker.found else None


def _converse(given: dict[str, Any]) -> int:
    from crystalcode.terminal import detect

    picker = None

    def launch() -> Launch:
        from crystalcode.cli.session_flags import launch_of

        return launch_of(given)._replace(picked=picker.wait if picker else None)

    try:
        if detect.has_screen() and "--plain" not in given:
            from crystalcode.terminal.app import App

            app = App(launch, "Plan" if "--plan" in given else "Work")
            if picker := _early_picker(given):
                picker.open(app)
            return app.run(check_first="--resume" in given and not picker)
        from crystalcode.terminal.plain import Conversation

        return Conversation().run(launch())
    except WantsDemo:
        return _demo({})


def _run(given: dict[str, Any]) -> int:
    from crystalcode.cli.session_flags import launch_of, value_of
    from crystalcode.engine.config.values import one_of
    from crystalcode.run import unattended

    launch = launch_of(given)
    as_json = value_of(given, "--format", one_of("default", "json")) == "json"
    task = unattended.read_task(given.get("<task>"))
    style = unattended.Style(as_json, "--show-thinking" in given)
    return unattended.run(launch._replace(trust=launch.trust or "on"), task, style)


def _demo(given: dict[str, Any]) -> int:
    from crystalcode.run import demo
    from crystalcode.terminal import detect
    from crystalcode.terminal.app import App

    with demo.staged(watched=os.isatty(1)) as launch:
        code = App(lambda: launch).perform(demo.TASK) if detect.has_screen() else demo.run(launch)
    print(f"\n{demo.EPILOGUE}")
    return code


def _doctor(given: dict[str, Any]) -> int:
    from crystalcode.terminal import doctor

    print(doctor.report(), end="")
    return 0


def _version(given: dict[str, Any]) -> int:
    from crystalcode.cli import version

    print(version.report(), end="")
    return 0


def _manage(command: str, given: dict[str, Any]) -> int:
    from crystalcode.cli import manage

    print(manage.run(command, given), end="")
    return 0


_COMMANDS: dict[str, Callable[[dict[str, Any]], int]] = {
    "": _converse,
    "space": lambda given: _converse({**given, "--space": True}),
    "run": _run,
    **{
        name: partial(_manage, name)
        for name, usage in flags.COMMANDS.items()
        if usage.operands == flags.MANAGING
    },
    "demo": _demo,
    "doctor": _doctor,
    "version": _version,
}


def _dispatch(argv: list[str]) -> int:
    try:
        command, given = parse.parse(argv)
        if flags.HELP.name in given:
            print(flags.help_text(command), end="")
            return 0
        return _COMMANDS[command](given)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return 0
    except Exception as error:
        from crystalcode.streams import tell

        tell(explained(error))
        return UNTRUSTED if isinstance(error, Untrusted) else USAGE_ERROR


def main() -> NoReturn:
    gc.set_threshold(50_000)  # Imports make no garbage, and collecting during them is slow.
    for descriptor in range(3):  # A closed one would be taken by the next file opened, such as the log.
        try:
            os.fstat(descriptor)
        except OSError:
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    code = _dispatch(sys.argv[1:])
    try:
        if sys.__stdout__:
            sys.__stdout__.flush()
    finally:
        os._exit(code)  # All is saved and closed; tearing the interpreter down would only take time.
