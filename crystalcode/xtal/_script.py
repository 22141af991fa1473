"""A script: verbs to run in order, in one session."""

from __future__ import annotations

from crystalcode.xtal import _verbs, _wire
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import SCRIPT_RESULTS, SCRIPT_STEPS, Limits
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._session import Session

SHAPE = '{"verbs": [{"verb": "load", "arguments": {"path": "a.cif"}}, {"verb": "info"}]}'


def run(data: bytes, profile: str) -> Json:
    """Runs a script. A failure ends it, and is answered with the step's number and the results before it."""
    script = _wire.decoded(data)
    steps = script.get("verbs") if isinstance(script, dict) else None
    if not isinstance(steps, list) or not all(_is_step(step) for step in steps):
        raise XtalError("json", f"A script has this shape: {SHAPE}")
    session, limits = Session(limits=profile), Limits(profile)
    limits.check(SCRIPT_STEPS, len(steps), "Split the script.")
    results: list[Json] = []
    number = characters = 0
    try:
        for step in steps:  # All are checked first: a slip in the last must not cost the work before.
            number += 1
            _verbs.checked(_verbs.find(step["verb"]), step.get("arguments"))
        for step in steps:
            number = len(results) + 1
            characters += len(_wire.encoded(results[-1])) if results else 0
            limits.check(SCRIPT_RESULTS, characters, "Put this step and the rest in another script.")
            results.append(session.run(step["verb"], step.get("arguments"), origin="script"))
    except XtalError as error:
        return {**_wire.failure(error), "step": number, "results": results}
    return {"kind": "script", "results": results}


def _is_step(step: object) -> bool:
    return isinstance(step, dict) and "verb" in step and step.keys() <= {"verb", "arguments"}
