"""Whatever reads a log holds little more than the live context, however large or damaged the rest is."""

import os
import random
import shutil
import tracemalloc
from collections import deque

import pytest

from crystalcode.conversation import Message, ToolCall, ToolResult
from crystalcode.engine.agent import rewind, views
from crystalcode.engine.config.home import Home
from crystalcode.engine.contract.snapshot import STRETCH_BYTES
from crystalcode.engine.store import archive, copies, facts, log, log_reader, reading, records, search
from crystalcode.engine.store.log_reader import DAMAGED, LogReader
from crystalcode.engine.store.state import State
from tests.support.saved import save

SIZE = 8 << 20
ALLOWED_BYTES = 2 << 20
TEXT = "word " * 4000
LAST = [Message("user", "last question"), Message("assistant", "last answer")]


def lines(*items):
    return log.encoded(map(records.from_item, items))


def repeated(data):
    return data * (SIZE // len(data))


def compactions():
    said = lines(Message("user", TEXT), ToolCall("c", "read", "{}"), ToolResult("c", TEXT))
    return repeated(said * 4 + log.encoded([log.context(State(), [Message("summary", TEXT)])]))


MIDDLES = {
    "NULs": lambda: bytes(SIZE),
    "a long line": lambda: b"x" * SIZE + b"\n",
    "a torn record": lambda: b'{"type":"message","role":"user","text":"' + b"x" * SIZE + b"\n",
    "a torn context": lambda: b'{"type":"context","items":[{"text":"' + b"x" * SIZE + b"\n",
    "a record past the limit": lambda: lines(Message("user", "x" * SIZE)),
    "lines of garbage": lambda: repeated(b"x" * 9999 + b"\n"),
    "no checkpoint": lambda: repeated(log.encoded([{"type": "state", "title": TEXT}])),
    "compactions": compactions,
}


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("middle", MIDDLES)
def test_no_reader_holds_the_log(product, open_agent, monkeypatch, middle):
    if middle == "a record past the limit":
        monkeypatch.setattr(log_reader, "MAX_RECORD_BYTES", SIZE // 2)
    path, home = save(product, "first"), Home()
    with path.open("ab") as file:
        file.write(log.encoded([{"type": "turn", "number": 2}]) + lines(Message("user", "second")))
        file.write(MIDDLES[middle]() + lines(*LAST))
    session, size = open_agent(resume=path.stem).session, path.stat().st_size
    assert session.thread.items[-2:] == LAST

    for name in (
        "config.json",
        "providers.json",
    ):  # Reading one sets aside room for the largest there may be.
        (product.home / name).unlink()

    def resume():
        with log_reader.opened(str(path)) as reader:
            assert reading.replayed(reader).items[-2:] == LAST

    def find():
        ((_, match),) = search.search(home, [facts.read(str(path))], ["last", "answer"], pytest.fail)
        assert match.text == "last answer"

    def scroll():
        spans = ((at, at + STRETCH_BYTES) for at in range(0, size, STRETCH_BYTES))
        assert [*deque((s for span in spans for s in views.transcript(session, str(path), span)), 2)] == LAST

    def export(kind):
        assert b"last answer" in b"".join(deque(archive.render(home, path.stem, kind), 12))

    readers = {
        "resume": resume,
        "the picker and search": find,
        "scrolling": scroll,
        "an editor's replay": lambda: deque(views.transcript(session, str(path), None), 1),
        "fork": lambda: copies.fork(home, path.stem, str(product.workspace)),
        "markdown": lambda: export("markdown"),
        "json": lambda: export("json"),
        "html": lambda: export("html"),
        "rewind": lambda: rewind.go_back(session, rewind.points(session)[0], []),
    }
    export("html")  # Its imports are no part of the count.
    peaks = {name: peak_bytes(reader) for name, reader in readers.items()}
    assert {name: peak for name, peak in peaks.items() if peak > ALLOWED_BYTES} == {}
    session.close()
    shutil.rmtree(path.parent)


def test_a_context_whose_items_are_damaged_gives_way_to_what_came_before():
    data = b"\n" + lines(*LAST) + b'{"type":"context","items":[{"type":"message"}]}\n'
    saved = reading.replayed(LogReader(None, data))
    assert (saved.items, saved.damaged) == (LAST, 1)


def test_scrolling_through_damage_reads_each_byte_a_few_times(monkeypatch):
    sizes, read = [], LogReader.read
    monkeypatch.setattr(LogReader, "read", lambda log, at, end: sizes.append(end - at) or read(log, at, end))
    reader = LogReader(None, lines(*LAST) + bytes(SIZE) + b"x" * SIZE)
    for at in range(0, reader.size, STRETCH_BYTES):
        reading.stretch(reader, at, at + STRETCH_BYTES)
    assert sum(sizes) < 3 * reader.size


def test_where_blocks_and_the_file_end_changes_nothing(tmp_path, monkeypatch):
    chance = random.Random(0)
    for _ in range(150):
        said = [Message("user", "x" * chance.randrange(300)) for _ in range(6)]
        harm = [chance.choice([b"", b"\0" * 200, b'{"type":"mes\0\0\n', b"y" * 250 + b"\n"]) for _ in said]
        data = b"".join(damage + lines(item) for damage, item in zip(harm, said, strict=True))
        (path := tmp_path / "log").write_bytes(data[: (cut := chance.randrange(len(data)))])
        monkeypatch.setattr(log_reader, "_BLOCK_BYTES", chance.randrange(64, 400))
        with path.open("rb") as file:
            reader = LogReader(file.fileno(), data[cut:])
            assert reading.replayed(reader)[::2] == (said, sum(map(bool, harm)))
            assert reading.stretch(reader, 0, cut) + reading.stretch(reader, cut, len(data)) == said
            assert all(
                data.startswith(line, at) or line == DAMAGED for at, line in reader.lines(0, len(data))
            )
            starts = [at + 1 for at in reversed(range(len(data))) if data.startswith(b'\n{"type"', at)]
            assert [*reader.starts_backwards((b'{"type"',), 0, len(data))] == starts


def test_a_log_that_is_closed_while_it_is_read_is_read_to_its_end(product, open_agent):
    thread = open_agent(resume=save(product, *LAST).stem).session.thread
    with thread.log.contents() as reader:
        thread.log.close()
        os.unlink(thread.log.path)
        assert [*reading.archived(reader)] == LAST
