"""An output schema: asks for JSON, and sends a reply back until it fits.

It takes only messages, so it works alike on every protocol, and beside tools.
"""

from __future__ import annotations

import json
import re
from itertools import islice
from typing import Any

from crystalcode.base import isolated
from crystalcode.base.schema import misfits, timed_misfits
from crystalcode.base.schema_file import Schema
from crystalcode.conversation import unmarked, well_formed
from crystalcode.engine.contract.event_text import said
from crystalcode.engine.contract.events import Emit, Event, Failure, Note, RoundFinished

MAX_CORRECTIONS = 2
MAX_CHECK_SECONDS = 5.0
_MAX_MISFITS_NAMED = 10
_FORM = "one JSON value and nothing else: no prose and no code fence"


def _value_in(reply: str) -> Any:
    """Parses the reply, or its only code fence: models fence JSON whatever they are told."""
    pieces = re.split(r"(?m)^[ \t]*```.*$", reply)
    return json.loads(pieces[1] if len(pieces) == 3 else reply)


class Answer:
    def __init__(self, schema: Schema, emit: Emit) -> None:
        self.text: str | None = None  # One line of ASCII, once a reply has fitted.
        self._schema = schema
        self._emit = emit
        self._reply = ""
        self._corrections = 0

    def asked_for(self, task: str) -> str:
        return (
            f"{task}\n\nUse tools as the task needs. Your final reply is read by a program, so it must be "
            f"{_FORM}. It must fit this JSON Schema:\n{unmarked(self._schema.text)}"
        )

    def show(self, event: Event) -> None:
        if isinstance(event, RoundFinished):
            _, self._reply = said(event.items)
        self._emit(event)

    def correction(self) -> str:
        """What to tell the model of its last reply. Empty if that fits, or the tries are used up."""
        if not (problems := well_formed(unmarked("; ".join(self._problems())))):
            return ""
        if self._corrections == MAX_CORRECTIONS:
            self._emit(
                Failure(
                    f"The answer does not fit the schema after {MAX_CORRECTIONS + 1} tries: {problems}. "
                    "Describe the fields in the schema, loosen it, or use a stronger model."
                )
            )
            return ""
        self._corrections += 1
        self._emit(Note(f"The answer does not fit the schema: {problems}. Asking again."))
        return f"That reply does not fit the JSON Schema: {problems}. Send the whole answer again as {_FORM}."

    def _problems(self) -> list[str]:
        try:
            text = json.dumps(value := _value_in(self._reply), allow_nan=False, separators=(",", ":"))
            problems = self._misfits(value, text)
        except json.JSONDecodeError as error:
            return [f"it is not JSON ({error})" if self._reply else "it is empty"]
        except ValueError:
            return ["it holds NaN, or a number that is too large"]
        except RecursionError:
            return ["it is nested too deeply"]
        self.text = None if problems else text
        return problems

    def _misfits(self, value: Any, text: str) -> list[str]:
        if not re.search(r'"(pattern|unevaluated|\$ref)', self._schema.text):  # Only those can run away.
            return list(islice(misfits(self._schema.root, value), _MAX_MISFITS_NAMED))
        code, found = isolated.run(
            timed_misfits, json.dumps(self._schema.root), text, _MAX_MISFITS_NAMED, MAX_CHECK_SECONDS
        )
        if code:
            return [f"checking it took over {MAX_CHECK_SECONDS:g} s, as a pattern that backtracks can"]
        return ["it is nested too deeply"] if found is None else found
