"""The engine's questions, put as overlays. Each method runs on the job's thread and blocks there."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from crystalcode.conversation import Cancel
from crystalcode.engine.contract.operator import (
    Confirmation,
    Decision,
    Option,
    PlanAnswer,
    PlanCard,
    Proposal,
    Question,
)
from crystalcode.terminal.screen import bar_rows
from crystalcode.terminal.screen.overlays.approval import Approval, Confirm
from crystalcode.terminal.screen.overlays.choosing import Asker, Chooser
from crystalcode.terminal.screen.overlays.overlay import Overlay
from crystalcode.terminal.screen.overlays.question import Questions
from display.composer.picker import Item

if TYPE_CHECKING:
    from crystalcode.engine.contract.saved_sessions import Summary
    from crystalcode.terminal.screen.mirror import Mirror
    from crystalcode.terminal.screen.state import ScreenState


class OverlayPrompts:
    def __init__(self, state: ScreenState, mirror: Mirror, cancel: Cancel) -> None:
        self._state = state
        self.cancel = cancel
        self._mirror = mirror

    @property
    def _is_mid_sentence(self) -> bool:
        """Whether the operator is writing a message, and so could choose from a list by accident."""
        return bool(self._state.composer.draft.text) and self._state.router.is_typing

    def _put(self, overlay: Overlay, cancel: Cancel | None = None) -> Any:
        """Opens an overlay and awaits its result. A child has its own `cancel`, and may outlast the job."""
        state, answers, cancel = self._state, SimpleQueue[Any](), cancel or self.cancel
        state.post(lambda: state.open(overlay, answers.put))
        try:
            return cancel.awaited(answers)
        finally:
            state.post(lambda: state.close(overlay))

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        return Decision(*self._put(Approval(proposal, self._mirror.settings.approval_colours), cancel))

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        answers: list[list[str]] | None = self._put(Questions(questions), cancel)
        return answers

    def review_plan(self, card: PlanCard, cancel: Cancel) -> PlanAnswer:
        from crystalcode.terminal.screen.external_editor import edit_plan
        from crystalcode.terminal.screen.overlays.plan import PlanReview

        answer: PlanAnswer = self._put(PlanReview(card, partial(edit_plan, self._state)))
        return answer

    def confirm(self, confirmation: Confirmation) -> str | None:
        key: str | None = self._put(Confirm(confirmation))
        return key

    def choose(self, title: str, options: Sequence[Option], keys: str = "") -> int | None:
        index: int | None = self._put(
            Chooser(title, [Item(*option) for option in options], self._is_mid_sentence, keys)
        )
        return index

    def pick_session(self, sessions: Sequence[Summary], here: str) -> Summary | None:
        from crystalcode.terminal.screen.overlays.session_picker import SessionPicker

        chosen: Summary | None = self._put(SessionPicker(sessions, here, self._is_mid_sentence))
        return chosen

    def ask(self, prompt: str, secret: bool = False) -> str | None:
        typed: str | None = self._put(Asker(prompt, secret))
        return typed

    def visit(self, url: str, remark: str, cancel: Cancel) -> str | None:
        from crystalcode.terminal.screen.overlays.visit import Visit

        pasted: str | None = self._put(Visit(url, remark, self._state.copy), cancel)
        return pasted

    def progress(self, caption: str, done: int, total: int) -> None:
        said = bar_rows.download(caption, done, total)
        self._state.post(lambda: self._mirror.progress.set(said, restart=False))
