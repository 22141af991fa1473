"""A script: verbs to run in order, in one session."""

from __future__ import annotations

from crystalcode.xtal import _verbs, _wire
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._session import Session

SHAPE = '{"verbs": [{"verb": "load", "arguments": {"path": "a.cif"}}, {"verb": "info"}]}'


def run(session: Session, data: bytes) -> Json:
    """A step's failure ends it, and is answered with the step's number and the results before it."""
    script = _wire.decoded(data)
    steps = script.get("verbs") if isinstance(script, dict) else None
    if not isinstance(steps, list) or not all(_is_step(step) for step in steps):
        raise XtalError("json", f"A script has this shape: {SHAPE}")
    results: list[Json] = []
    for running in (False, True):  # All are checked first: a slip in the last must not cost the work before.
        for number, step in enumerate(steps, 1):
            try:
                if running:
                    results.append(session.run(step["verb"], step.get("arguments"), origin="script"))
                else:
                    _verbs.checked(_verbs.find(step["verb"]), step.get("arguments"))
            except XtalError as error:
                return {**_wire.failure(error), "step": number, "results": results}
    return {"kind": "script", "results": results}


def _is_step(step: object) -> bool:
    return isinstance(step, dict) and "verb" in step and step.keys() <= {"verb", "arguments"}
