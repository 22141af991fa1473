"""Puts a command's changes on record, also those of one whose process was killed before it could."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing, suppress

from crystalcode.conversation import Cancel
from crystalcode.engine.undo import attribution, shared_edits, upkeep
from crystalcode.engine.undo.baseline import Baseline
from crystalcode.engine.undo.store import EVERYTHING, Span, Store
from crystalcode.engine.undo.tree import KIND, REF, Difference, Uncoverable
from crystalcode.engine.workspace.fence import Fence


def record(
    store: Store, baseline: Baseline, found: list[Difference], spans: Sequence[Span], turn_start_ns: int
) -> None:
    """Inside a transaction. The store gets its own copy of both sides, so that it needs no base."""
    if not found:
        return
    top, turn = baseline.tree.top, spans[0].turn
    others = shared_edits.since(store.home, store.session_id, spans[0].edits_offset)
    work = attribution.Attribution(top, found, spans, turn_start_ns, others).run()
    paths = {change.path for change in work.changes}
    for path, *sides in found:
        for entry in sides if top + path in paths else ():
            if entry and entry[KIND] == "file" and (data := baseline.data(entry)) is not None:
                store.keep_all({entry[REF]: data})
    store.record(turn, work.changes)
    store.add_names(turn, work.uncovered, work.lost)


def catch_up(store: Store, fence: Fence) -> None:
    """Records what an earlier process left unfinished, before a history is used. Raises UserError."""
    upkeep.adopt_first_format(store)
    store.take_in_gaps()
    if not store.exists:
        return
    with store.transaction():
        if not (span := store.open_span()):
            return
        with closing(Baseline(fence, store)) as baseline:
            found = None
            baseline.watcher.close()
            with suppress(Uncoverable):
                found = baseline.differences(Cancel(), whole=True) if baseline.reopen(span.base_id) else None
            if found is None:
                store.add_names(span.turn, [EVERYTHING], [])
            else:
                record(store, baseline, found, [span], store.spans(span.turn)[0].start_ns)
        store.update_span(span._replace(base_id=""))
