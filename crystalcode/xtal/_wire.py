"""JSON in and out, and a standard output that no library can print on."""

from __future__ import annotations

import json
import os
import re
import sys
from typing import Any, BinaryIO

from crystalcode.xtal._errors import XtalError, within_memory
from crystalcode.xtal._parameters import Json

MAX_JSON_MARKS = 1_000_000  # Commas and opening brackets. Each may stand for a hundred bytes of objects.
# Some readers end a line at these, and some terminals obey them.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029]")


def encoded(value: object) -> str:
    """One line of JSON. A file's name may hold bytes that are no UTF-8; they come out as JSON escapes."""
    with within_memory("Writing the answer"):
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        text = _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
        return text.encode(errors="backslashreplace").decode()


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON number")


def decoded(data: bytes) -> Any:
    if sum(map(data.count, b",[{")) > MAX_JSON_MARKS:
        message = f"JSON may have {MAX_JSON_MARKS:,} commas and brackets. Load a large file by its path."
        raise XtalError("limit_exceeded", message)
    try:
        with within_memory("Reading the JSON"):
            return json.loads(data, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise XtalError("json", f"That is not valid JSON: {error}.") from None


def failure(error: XtalError) -> Json:
    return {"code": error.code, "message": error.message}


def stdin() -> BinaryIO:
    """Standard input as bytes. Not `sys.stdin`, which is None if the caller closed it."""
    return open(0, "rb", closefd=False)


def claim_stdout() -> BinaryIO:
    """Takes standard output. Whatever else is then printed, by Python or by C, goes to standard error."""
    if sys.stdout:  # None if the caller closed it.
        sys.stdout.flush()
    ours = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return ours


def send(stream: BinaryIO, value: object) -> None:
    stream.write(encoded(value).encode() + b"\n")
    stream.flush()
