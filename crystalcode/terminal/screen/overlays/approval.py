"""The approval card, and the card that confirms trust or a project's code."""

from __future__ import annotations

import re
from collections.abc import Iterator

from crystalcode.base import wording
from crystalcode.engine.contract.operator import Answer, Confirmation, Decision, Proposal
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.terminal import phrases
from crystalcode.terminal.screen.overlays.overlay import Box, Drawn, Overlay, Pane, key_hints
from display.composer.field import Field
from display.input.events import Event, Key
from display.paint import rows, text
from display.paint.diff import Diff
from display.paint.rows import Row
from display.paint.widgets import Text, Widget, paragraphs
from display.screen import layout

_UNARMED: Row = (("muted", "Waiting for a pause in typing"),)
_MORE_STYLE = "warning bold"
_MIN_PADDING_CHARACTERS = 80
_REASON_ROWS = 3
_MIN_CALL_ROWS = 3  # What is asked for keeps these before the facts or the wider choices get any.


def _without_padding(command: str) -> str:
    """Replaces long runs of blanks with a count, since they could push a command's rest out of sight."""
    blank = r"[^\S\n]"  # Also the no-break space and its kind.
    command = re.sub(rf"\n(?:{blank}*\n){{2,}}", _counted_lines, command)
    return re.sub(rf"{blank}{{{_MIN_PADDING_CHARACTERS},}}", lambda run: f" [{len(run[0])} blanks] ", command)


def _counted_lines(run: re.Match[str]) -> str:
    count = run[0].count("\n") - 1
    return f"\n[{count} blank lines]\n"


def _style_of(assessment: Assessment) -> str:
    if assessment.risk > Risk.WRITE:
        return "error"
    return "accent" if assessment.ordinary and not assessment.secret else "warning"


def _widgets(proposal: Proposal) -> Iterator[Widget]:
    if proposal.child:
        yield Text(("muted", "Child "), ("", proposal.child))
    yield from paragraphs("bold", _without_padding(text.reveal(proposal.summary)), words=False)
    if verdict := proposal.verdict:
        yield Text(
            ("muted", "Outcome "), ("warning", f"{verdict.outcome.capitalize()}  "), ("", verdict.rationale)
        )
    yield from Diff(text.reveal(proposal.diff)).widgets(name_one_file=proposal.call.name == "apply_patch")


class Approval(Overlay):
    guarded = stops_the_turn = True
    caption = "Awaiting Approval"
    notice = "approval"

    def __init__(self, proposal: Proposal, coloured: bool) -> None:
        super().__init__()
        self._proposal = proposal
        self._choices = phrases.approval_choices(proposal)
        self._wider: tuple[phrases.ApprovalChoice, ...] = ()  # Offered only while their scope is on screen.
        self._confirming: Answer | None = None
        self._reason: Field | None = None
        self._style = _style_of(proposal.assessment) if coloured else "border"
        self._pane = Pane(list(_widgets(proposal)))

    def dismiss(self) -> None:
        self.done(Decision("deny"))

    def handle(self, event: Event) -> bool:
        name = event.name if isinstance(event, Key) else ""
        if self._pane.scroll(name):
            return True
        if self._reason:
            if name == "enter":
                self.done(Decision("deny", phrases.denial(self._reason.draft.whole)))
            elif name == "escape":
                self._reason = None
            else:
                return self._reason.handle(event)
        elif self._confirming:
            answer, self._confirming = self._confirming, None
            if name.lower() == "y":
                self.done(Decision(answer))
        else:
            return self._choose({"enter": "y", "escape": "n"}.get(name, name.lower()))
        return True

    def is_answer(self, key: str) -> bool:
        keys = ("enter", *"ysanr12345", *("pw67" if self._wider else ""))
        return not (self._reason or self._confirming) and key.lower() in keys

    def _choose(self, name: str) -> bool:
        offered = (*self._choices, *self._wider)
        choice = next((choice for choice in offered if name in (choice.key, choice.number)), None)
        if name in ("r", "5"):
            self._reason = Field()
        elif choice and "always" in choice.answer:
            self._confirming = choice.answer
        elif choice:
            self.done(Decision(choice.answer))
        # The keys of choices that are not offered must not reach the draft either.
        return bool(choice) or name in ("r", "5", "s", "2", "a", "3")

    def _footer(self, box: Box) -> Drawn:
        if not self.armed:
            return [_UNARMED], None
        if self._reason:
            return self._reason.rows(
                (("warning", "Deny because: "),), box.columns, 1, "Enter sends, Esc goes back"
            )
        hints = [(choice.key.upper(), choice.label) for choice in self._choices]
        hints.append(("R", "Reason for denying"))
        if self._confirming:
            hints = [("Y", "Confirm that this is always allowed here"), ("N", "Back")]
        return [*self._scope(box), *key_hints(hints, box.columns)], None

    def _scope(self, box: Box) -> list[Row]:
        choices = phrases.prefix_choices(self._proposal)
        offered = () if self._confirming else choices
        keys = [run for c in offered for run in (("accent bold", c.key.upper()), ("", f" {c.label}   "))]
        scope = ("", text.reveal(phrases.prefix_scope(self._proposal.assessment)))
        shown = rows.wrap((*keys, ("muted", "for "), scope), box.columns)
        self._wider = choices if box.height - len(shown) > _MIN_CALL_ROWS else ()
        return shown if self._wider and self._confirming != "always" else []

    def _facts(self, columns: int) -> list[Row]:
        assessment = self._proposal.assessment
        risk, authority = wording.title(assessment.risk.name), wording.title(assessment.authority.name)
        style = "" if assessment.ordinary else self._style
        # No-break spaces keep each label with its value while the row wraps.
        grid: Row = (
            ("muted", "Status\xa0"),
            ("", "Waiting   "),
            ("muted", "Risk\xa0"),
            (style, f"{risk}   "),
        )
        grid += (("muted", "Authority\xa0"), (style, authority))
        reason = (("muted", "Reason "), ("", text.reveal(assessment.reason).replace("\n", "\\n")))
        spaced = [
            tuple((s, piece.replace("\xa0", " ")) for s, piece in row) for row in rows.wrap(grid, columns)
        ]
        return [*rows.wrap(reason, columns)[:_REASON_ROWS], *spaced]

    def draw(self, columns: int, height: int) -> Drawn:
        box, assessment = Box(columns, height), self._proposal.assessment
        footer, caret = self._footer(box)
        facts = [(), *self._facts(box.columns)]
        facts = facts if box.height - len(footer) - len(facts) >= _MIN_CALL_ROWS else []
        room = max(1, box.height - len(footer) - len(facts))
        shown = self._pane.rows(box.columns, room)
        more = self._pane.more(_MORE_STYLE)
        if more and not box.framed and self.armed and not caret:
            footer = [rows.clip((*more, ("", " "), *footer[0]), box.columns)]
        body = [*shown, *facts, *footer]
        title = f"Allow {wording.title(self._proposal.call.name)}?"
        if not (facts or assessment.ordinary):  # The one fact that a small window must not hide.
            worst = assessment.risk if assessment.risk > Risk.WRITE else assessment.authority
            title = f"{wording.title(worst.name)}: {title}"
        return box.around(title, body, layout.moved(caret, down=len(body) - 1), more, self._style)


class Confirm(Overlay):
    guarded = True

    def __init__(self, confirmation: Confirmation) -> None:
        super().__init__()
        self._asked = confirmation
        self._keys = {"enter": confirmation.on_enter} if confirmation.on_enter else {}
        for number, response in enumerate(confirmation.responses, 1):
            self._keys |= dict.fromkeys((response.key, str(number)), response.key)
        subject = paragraphs("bold", _without_padding(text.reveal(confirmation.subject)), words=False)
        self._pane = Pane([*subject, Text(("", confirmation.warning))])

    def is_answer(self, key: str) -> bool:
        return key.lower() in self._keys

    def handle(self, event: Event) -> bool:
        name = event.name.lower() if isinstance(event, Key) else ""
        if name in self._keys or name == "escape":
            self.done(self._keys.get(name))
        # An Enter that answers nothing must not send the draft either.
        return name in (*self._keys, "escape", "enter") or self._pane.scroll(name)

    def draw(self, columns: int, height: int) -> Drawn:
        box, hints = Box(columns, height), [(each.key.upper(), each.word) for each in self._asked.responses]
        footer = key_hints(hints, box.columns) if self.armed else [_UNARMED]
        room = max(1, box.height - 1)
        body = [*self._pane.rows(box.columns, room), ()][:room]
        return box.around(self._asked.title, [*body, *footer], None, self._pane.more(_MORE_STYLE), "warning")
