"""XML text becomes a table of its elements. Expat fetches nothing unless given a handler that does."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator
from threading import Event
from xml.parsers import expat

from crystalcode.api import ToolError
from crystalcode.query._limits import DEPTH, OTHER_TOOLS, heed, too_deep
from crystalcode.query._source import Source

TOP = 0  # Stands above the document element.
_PIECE_BYTES = 1 << 19  # Expat before 2.6 scans an unfinished token again with every piece.
_TAG_PART = re.compile(rb"""\s*(?:([^\s=/>]+)\s*=\s*("[^"]*"|'[^']*')|(/?>))""")
_UNKNOWN_ENTITY = re.compile(rb"&(?!#|(?:amp|lt|gt|quot|apos);)")


class Document:
    """An element is its number in document order, so its descendants are a range of numbers."""

    def __init__(self, source: Source, stop: Event) -> None:
        self.names = [""]
        self.attributes: dict[int, dict[str, str]] = {}
        self._utf8 = source.utf8
        self._texts: list[str] = []
        self._starts = array("i", [0, 0])  # For each element: its byte, and its first text.
        self._ends = array("i", [0, 0, 0])  # The byte of its end tag, then the next text and element.
        self._parse(source, stop)
        self._ends[1:3] = array("i", [len(self._texts), len(self.names)])

    def descendants(self, element: int) -> range:
        return range(element + 1, self._ends[3 * element + 2])

    def children(self, element: int) -> Iterator[int]:
        child, end = element + 1, self._ends[3 * element + 2]
        while child < end:
            yield child
            child = self._ends[3 * child + 2]

    def text(self, element: int) -> str:
        return "".join(self._texts[self._starts[2 * element + 1] : self._ends[3 * element + 1]]).strip()

    def markup(self, element: int) -> str:
        """The element as written, so that prefixes, comments and CDATA stay."""
        *_, last = self._start_tag(element)
        end = last.end() if last[3] == b"/>" else self._utf8.index(b">", self._ends[3 * element]) + 1
        return self._utf8[self._starts[2 * element] : end].decode().replace("\r\n", "\n")

    def attribute(self, element: int, name: str) -> str:
        written: bytes = next(part[2] for part in self._start_tag(element) if part[1] == name.encode())
        # Expat silently drops from a value the entities that only an external DTD defines.
        return written[1:-1].decode() if _UNKNOWN_ENTITY.search(written) else self.attributes[element][name]

    def _start_tag(self, element: int) -> Iterator[re.Match[bytes]]:
        at = self._starts[2 * element] + 1 + len(self.names[element].encode())
        for part in _TAG_PART.finditer(self._utf8, at):
            yield part
            if part[3]:
                return

    def _parse(self, source: Source, stop: Event) -> None:
        names, texts, starts, ends = self.names, self._texts, self._starts, self._ends
        unclosed: list[int] = []

        def start(name: str, attributes: dict[str, str]) -> None:
            if len(unclosed) == DEPTH:
                raise too_deep(source.path)
            if attributes:
                self.attributes[len(names)] = attributes
            unclosed.append(len(names))
            names.append(name)
            starts.fromlist([parser.CurrentByteIndex, len(texts)])
            ends.fromlist([0, 0, 0])

        def end(_: str) -> None:
            at = 3 * unclosed.pop()
            ends[at], ends[at + 1], ends[at + 2] = parser.CurrentByteIndex, len(texts), len(names)

        def other(token: str) -> None:
            # The handler for entity declarations misses those after an unread parameter entity.
            if token == "<!ENTITY":
                raise ToolError(
                    f"{source.path} declares an entity at line {parser.CurrentLineNumber}, "
                    f"and query expands none; {OTHER_TOOLS}."
                )

        parser = expat.ParserCreate("utf-8")
        parser.buffer_text = parser.specified_attributes = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = texts.append
        parser.SkippedEntityHandler = lambda name, _: texts.append(f"&{name};")
        parser.DefaultHandlerExpand = other
        try:
            for at in range(0, len(source.utf8), _PIECE_BYTES):
                heed(stop)
                parser.Parse(source.utf8[at : at + _PIECE_BYTES], False)
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise _invalid(source, error, bool(unclosed)) from None
        finally:
            # They form a cycle with the parser, which would keep the document until a collection.
            parser.StartElementHandler = parser.EndElementHandler = parser.DefaultHandlerExpand = None


def _invalid(source: Source, error: expat.ExpatError, unclosed: bool) -> ToolError:
    if source.text.lstrip().startswith(("{", "[")):
        return ToolError(f'{source.path} is not valid XML, and looks like JSON; pass format="json".')
    cause = expat.ErrorString(error.code)
    if unclosed and cause == expat.errors.XML_ERROR_NO_ELEMENTS:
        cause = "the file ends too soon"
    return ToolError(
        f"{source.path} is not valid XML at line {error.lineno}, column {error.offset + 1}: {cause}. "
        f"Fix it, or {OTHER_TOOLS}."
    )
