"""Runs verbs. Each works on the documents as it found them, and only its last step replaces them."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple, get_args

from crystalcode.xtal import _capabilities, _files, _formats, _overwriting, _verbs
from crystalcode.xtal._document import Document, Edit, Origin, State
from crystalcode.xtal._errors import XtalError, within_memory
from crystalcode.xtal._limits import NAME_CHARACTERS, PROFILES, Limits
from crystalcode.xtal._open_documents import OpenDocuments
from crystalcode.xtal._parameters import Json

_STEM_CHARACTERS = NAME_CHARACTERS[1] - 10  # Leaves room for a number.


class Outcome(NamedTuple):
    answer: Json
    picture: bytes = b""


class Session:
    """Named documents, each with its own undo. `limits` is standard, generous or warn_only."""

    def __init__(self, *, limits: str = "standard") -> None:
        if limits not in PROFILES:
            raise XtalError("invalid_argument", f"limits must be one of {', '.join(PROFILES)}.")
        self._profile = limits
        self._documents = OpenDocuments()
        self._serials = count()
        self._lock = threading.Lock()

    def run(self, verb: str, arguments: Mapping[str, Any] | None = None, *, origin: Origin = "agent") -> Json:
        """The answer, as plain JSON values. Raises XtalError, and then nothing has changed."""
        return perform(self, verb, arguments, origin).answer


def perform(
    session: Session,
    name: object,
    arguments: object,
    origin: Origin = "agent",
    abandoned: Callable[[], bool] = lambda: False,
) -> Outcome:
    verb = _verbs.find(name)
    given = _verbs.checked(verb, arguments)
    if origin not in get_args(Origin):
        raise XtalError("invalid_argument", f"origin must be one of {', '.join(get_args(Origin))}.")
    if verb.name not in _capabilities.WITHOUT_LIBRARIES and (lack := _capabilities.lack()):
        raise XtalError("unknown_verb", lack)
    call = _Call(session, origin, abandoned)
    answer: Json = {"kind": verb.result.partition(":")[0]}
    try:
        with within_memory(verb.name):
            if "document" in given:
                document = session._documents.pick(given.pop("document"))
                answer["document"] = document.name
                fields = call.on(document, verb.name, given)
            else:
                fields = getattr(call, verb.name)(**given)
    except ImportError as error:
        message = f"{verb.name} needs a library that does not load ({error}). {_capabilities.HOW_TO_INSTALL}"
        raise XtalError("unknown_verb", message) from error
    if call.limits.warnings:
        answer["warnings"] = list(dict.fromkeys(call.limits.warnings))
    return Outcome(answer | fields, call.picture)


class _Call:
    """One run of a verb. The verbs that are neither questions nor edits are its methods."""

    def __init__(self, session: Session, origin: Origin, abandoned: Callable[[], bool]) -> None:
        self.limits = Limits(session._profile)
        self.picture = b""
        self._session = session
        self._origin = origin
        self._abandoned = abandoned

    def on(self, document: Document, verb: str, given: Json) -> Json:
        if own := getattr(self, verb, None):
            fields: Json = own(document, **given)
            return fields
        from crystalcode.xtal._science import EDITS, QUESTIONS

        if verb in QUESTIONS:
            return QUESTIONS[verb](document.structure, limits=self.limits, **given)
        return self._edit(document, EDITS[verb](document.structure, self.limits, **given))

    @contextmanager
    def _committing(self, document: Document | None = None) -> Iterator[OpenDocuments]:
        """Locks the documents for the last step only, so that an abandoned call holds up no other."""
        with self._session._lock:
            if self._abandoned():
                raise XtalError("invalid_input", "The call was interrupted, and changed nothing.")
            if document and self._session._documents.pick(document.name).state is not document.state:
                raise XtalError(
                    "invalid_input", f"Another call changed {document.name} meanwhile. Try again."
                )
            yield self._session._documents

    def _warn_of_loss(self, document: Document) -> None:
        if document.dirty:
            self.limits.warnings.append(f"The unsaved edits of {document.name} are gone.")

    def capabilities(self) -> Json:
        return {"capabilities": _capabilities.probe()}

    def list_documents(self) -> Json:
        return self._session._documents.listed()

    def load(self, path: str | None, text: str | None, format: str | None, name: str | None) -> Json:
        if path is None:
            data = str(text).encode(errors="replace")
            _files.check_size(len(data), self.limits)
        else:
            data = _files.read(path := _files.expanded(path), self.limits)
        filename = os.path.basename(path or "")
        state = State(_formats.read(data, format, filename, self.limits), next(self._session._serials))
        with self._committing() as documents:
            if name in documents.names:
                self._warn_of_loss(documents.pick(name))
            name = name or documents.unused(os.path.splitext(filename)[0][:_STEM_CHARACTERS] or "structure")
            document = Document(name, path, (state,), state.serial)
            described = document.described()
            self._session._documents = documents.opened(document).bounded(name, self.limits)
        return {"document": described}

    def save(self, document: Document, path: str, format: str | None) -> Json:
        path = _files.expanded(path)
        data, format = _formats.write(document.structure, format, os.path.basename(path), self.limits)
        _overwriting.check_structure(path, self.limits, (data, format))
        with self._committing(document) as documents:
            _files.write(path, data)
            saved = documents.pick(document.name)._replace(source=path, saved=document.state.serial)
            self._session._documents = documents.updated(saved)
        return {"path": path, "format": format, "bytes": len(data)}

    def info(self, document: Document) -> Json:
        from crystalcode.xtal._science import info

        return info(document.structure, document.name, self.limits)

    def render(
        self,
        document: Document,
        format: str,
        width: int,
        height: int,
        path: str | None,
        direction: tuple[int, int, int] | None,
    ) -> Json:
        from crystalcode.xtal._picture import draw

        self.picture = draw(document.structure, format, width, height, self.limits, direction)
        if path:
            _overwriting.check_picture(path := _files.expanded(path))
            with self._committing():
                _files.write(path, self.picture)
        return {"format": format, "width": width, "height": height, "path": path, "bytes": len(self.picture)}

    def _edit(self, document: Document, edit: Edit) -> Json:
        from crystalcode.xtal._summary import summary

        state = State(edit.structure, next(self._session._serials), edit.description, self._origin)
        fields = (
            {"optimization": edit.optimization, "summary": summary(edit.structure, document.name)}
            if edit.optimization
            else {"summary": document.edited(state).described(), "description": edit.description}
        )
        fields |= edit.fields or {}
        with self._committing(document) as documents:
            edited = documents.pick(document.name).edited(state)
            self._session._documents = documents.updated(edited).bounded(document.name, self.limits)
        return fields

    def _move(self, document: Document, steps: int) -> Json:
        with self._committing(document) as documents:
            moved = documents.pick(document.name).moved(steps)
            self._session._documents = documents.updated(moved)
        return moved.history(applied=moved.state is not document.state)

    def undo(self, document: Document) -> Json:
        return self._move(document, -1)

    def redo(self, document: Document) -> Json:
        return self._move(document, 1)

    def history(self, document: Document) -> Json:
        return document.history(applied=False)

    def changes(self, document: Document) -> Json:
        return {"bursts": document.bursts()}

    def close(self, document: Document) -> Json:
        with self._committing(document) as documents:
            documents = self._session._documents = documents.without(document.name)
        self._warn_of_loss(document)
        return documents.listed()
