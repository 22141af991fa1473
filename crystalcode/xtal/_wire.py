"""JSON in and out, and a standard output that no library can print on."""

from __future__ import annotations

import json
import os
import sys
from typing import Any, BinaryIO

from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._parameters import Json


def encoded(value: object) -> str:
    """One line. A file's name may hold bytes that are no UTF-8; they come out as JSON escapes."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    for separator in "\x85\u2028\u2029":  # Some readers end a line at these.
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace").decode()


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON number")


def decoded(data: bytes) -> Any:
    try:
        return json.loads(data, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise XtalError("json", f"That is not valid JSON: {error}.") from None


def failure(error: XtalError) -> Json:
    return {"code": error.code, "message": error.message}


def claim_stdout() -> BinaryIO:
    """From here on, whatever else is printed, by Python or by C, goes to standard error."""
    sys.stdout.flush()
    ours = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return ours


def send(stream: BinaryIO, value: object) -> None:
    stream.write(encoded(value).encode() + b"\n")
    stream.flush()
