"""Starts threads that do not keep the process alive. RuntimeError means that the system allows no more."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def start(work: Callable[..., object], *arguments: object) -> threading.Thread:
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread


def try_start(work: Callable[..., object], *arguments: object) -> threading.Thread | None:
    """Starts a thread for work that can be left out, or done another way. None if there is none to be had."""
    try:
        return start(work, *arguments)
    except RuntimeError:
        return None


def after(seconds: float, work: Callable[..., object], *arguments: object) -> threading.Timer:
    timer = threading.Timer(seconds, work, arguments)
    timer.daemon = True
    timer.start()
    return timer


def for_each(work: Callable[[T], object], items: Iterable[T]) -> None:
    """Does the work for all items side by side, or in turn where threads run out, and waits for it."""
    started = []
    for item in items:
        if thread := try_start(work, item):
            started.append(thread)
        else:
            work(item)
    for thread in started:
        thread.join()
