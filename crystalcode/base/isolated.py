"""Runs a function in a process of its own, since only a signal can stop a runaway regular expression."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

# Given the function that ends a program, it calls that if the work is cancelled while its block runs.
Waking = Callable[[Callable[[], None]], AbstractContextManager[object]]
_START = """
import marshal, sys
sys.path.append(sys.argv[1])
from {module} import {name} as function
sys.stdout.buffer.write(marshal.dumps(function(*marshal.loads(sys.stdin.buffer.read()))))
"""


def output_of(argv: list[str], given: bytes, waking: Waking) -> tuple[int, bytes]:
    """Runs a program to its end, out of reach of the terminal's signals. Gives its code and its output."""
    import subprocess

    pipe = subprocess.PIPE
    child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True)
    with child, waking(child.kill):
        output = child.communicate(given)[0]
    return child.returncode, output


def run(function: Callable[..., Any], *arguments: Any, waking: Waking = nullcontext) -> tuple[int, Any]:
    """Gives the exit code, and if that is 0 the result. Only values that `marshal` takes can cross."""
    packages = os.path.abspath(__file__).rsplit(os.sep, __name__.count(".") + 1)[0]
    start = _START.format(module=function.__module__, name=function.__name__)
    code, output = output_of([sys.executable, "-ISc", start, packages], marshal.dumps(arguments), waking)
    return code, None if code else marshal.loads(output)
