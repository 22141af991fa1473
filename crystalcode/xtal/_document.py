"""An open structure with its log of edits. A document is a value, so a verb that fails changes nothing."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple

from crystalcode.xtal._parameters import Json

if TYPE_CHECKING:
    from crystalcode.xtal._structure import Structure

Origin = Literal["agent", "user", "script"]


class Edit(NamedTuple):
    structure: Structure
    description: str
    optimization: Json | None = None
    fields: Json | None = None  # Of the answer, beside the summary and the description.


class State(NamedTuple):
    structure: Structure
    serial: int  # Unique in the session, and rising.
    description: str = ""  # Of the edit that made it.
    origin: Origin = "user"


class Document(NamedTuple):
    name: str
    source: str | None
    states: tuple[State, ...]  # The first is as far back as undo goes; those after `at` are for redo.
    saved: int  # The serial of the state that was last read or written.
    at: int = 0

    @property
    def state(self) -> State:
        return self.states[self.at]

    @property
    def structure(self) -> Structure:
        return self.state.structure

    @property
    def dirty(self) -> bool:
        return self.state.serial != self.saved

    def edited(self, state: State) -> Document:
        return self._replace(states=(*self.states[: self.at + 1], state), at=self.at + 1)

    def moved(self, steps: int) -> Document:
        return self._replace(at=min(max(self.at + steps, 0), len(self.states) - 1))

    def shortened(self) -> Document:
        """Without its oldest step, or with none left to undo, its farthest step of redo."""
        if self.at:
            return self._replace(states=self.states[1:], at=self.at - 1)
        return self._replace(states=self.states[:-1])

    def described(self) -> Json:
        from crystalcode.xtal._summary import summary

        facts = summary(self.structure, self.name)
        return {
            "name": self.name,
            "title": self.structure.title,
            **{field: facts[field] for field in ("formula", "n_sites", "volume", "density")},
            "source": self.source,
            "dirty": self.dirty,
        }

    def history(self, applied: bool) -> Json:
        log = self.states[1 : self.at + 1]
        return {
            "applied": applied,
            "entries": [{"description": each.description, "origin": each.origin} for each in log],
            "can_undo": self.at > 0,
            "can_redo": self.at < len(self.states) - 1,
        }

    def bursts(self) -> list[Json]:
        found, start = [], 0
        for origin, run in groupby(self.states[1 : self.at + 1], lambda state: state.origin):
            descriptions = [state.description for state in run]
            count = len(descriptions)
            if origin == "agent":
                steps = count if start + count == self.at else None
                found.append(
                    {"start": start, "len": count, "descriptions": descriptions, "undo_steps": steps}
                )
            start += count
        return found
