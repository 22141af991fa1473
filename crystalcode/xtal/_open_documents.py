"""The open documents of one session, and the bounds on the memory that they hold."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from crystalcode.xtal._document import Document
from crystalcode.xtal._errors import XtalError
from crystalcode.xtal._limits import OPEN_ATOMS, OPEN_DOCUMENTS, Limits
from crystalcode.xtal._parameters import Json

MAX_STEPS = 200  # Of one document.
MAX_REMEMBERED_ATOMS = 1_000_000  # In the states that undo and redo could bring back, over all documents.


class OpenDocuments(NamedTuple):
    """The open documents, as a value like each of them. The last is the active one."""

    documents: tuple[Document, ...] = ()

    @property
    def names(self) -> list[str]:
        return [document.name for document in self.documents]

    def pick(self, name: str | None) -> Document:
        if name is None and not self.documents:
            raise XtalError("no_document", "No document is open. Use load first.")
        for document in reversed(self.documents):
            if name in (None, document.name):
                return document
        hint = f"The open ones are {', '.join(self.names)}." if self.documents else "Use load first."
        raise XtalError("unknown_document", f"No open document is named {str(name)[:100]!r}. {hint}")

    def unused(self, stem: str) -> str:
        candidates = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in candidates if name not in self.names)

    def without(self, name: str) -> OpenDocuments:
        return OpenDocuments(tuple(document for document in self.documents if document.name != name))

    def opened(self, document: Document) -> OpenDocuments:
        return OpenDocuments((*self.without(document.name).documents, document))

    def updated(self, document: Document) -> OpenDocuments:
        return OpenDocuments(
            tuple(document if each.name == document.name else each for each in self.documents)
        )

    def bounded(self, changed: str, limits: Limits) -> OpenDocuments:
        """Refuses too much that is open, and forgets old steps, but never the one just made."""
        advice = "Close a document first."
        limits.check(OPEN_DOCUMENTS, len(self.documents), advice)
        limits.check(OPEN_ATOMS, sum(each.structure.n_atoms for each in self.documents), advice)
        documents, shortened = self, {}
        while victim := documents._to_shorten(changed):
            documents, shortened[victim.name] = documents.updated(victim.shortened()), True
        limits.warnings += [f"To bound memory, the history of {name} lost its far end." for name in shortened]
        return documents

    def _to_shorten(self, changed: str) -> Document | None:
        if len((document := self.pick(changed)).states) > MAX_STEPS + 1:
            return document
        held = sum(s.structure.n_atoms for each in self.documents for s in each.states if s is not each.state)
        spare = [each for each in self.documents if len(each.states) > 1 + (each.name == changed)]
        if held <= MAX_REMEMBERED_ATOMS or not spare:
            return None
        return min(spare, key=lambda each: each.states[1].serial)

    def listed(self) -> Json:
        active = self.documents[-1].name if self.documents else None
        return {"documents": [document.described() for document in self.documents], "active": active}
