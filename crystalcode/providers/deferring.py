"""Lets a library be imported without the modules that it names at the top and seldom uses."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


class _StandIn(ModuleType):
    """Imports the real module when a name of it is first asked for."""

    def __getattr__(self, name: str) -> Any:
        _withdraw(self)
        return getattr(import_module(self.__name__), name)


def _withdraw(stand_in: ModuleType) -> None:
    if sys.modules.get(stand_in.__name__) is stand_in:
        sys.modules.pop(stand_in.__name__, None)


@contextmanager
def deferred(*names: str) -> Iterator[list[Any]]:
    """Imports of these modules made inside the block take effect at first use. Later ones are as usual."""
    stand_ins = [_StandIn(name) for name in names]
    for stand_in in stand_ins:
        sys.modules.setdefault(stand_in.__name__, stand_in)
    try:
        yield stand_ins
    finally:
        for stand_in in stand_ins:
            _withdraw(stand_in)
