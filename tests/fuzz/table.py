"""The shape of a row in the table of parsers, and what the rows share."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

DIVIDER = b"\n=====\n"  # Between the parts of an input that has several.
FIXTURES = Path(__file__).parents[2] / "fixtures"


class Parser(NamedTuple):
    check: Callable[[bytes], None]
    seeds: list[bytes]
    words: list[bytes]
    quick_runs: int = 500


def text_of(data):
    return data.decode("utf-8", "replace")


def require_inert(*texts):
    """Nothing that a terminal obeys, and nothing that UTF-8 cannot carry."""
    assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "".join(texts))


_folder = cache(TemporaryDirectory)


def saved(name, data):
    """The path of a scratch file with this content."""
    path = Path(_folder().name, name)
    path.write_bytes(data)
    return str(path)
