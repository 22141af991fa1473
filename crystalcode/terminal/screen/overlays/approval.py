"""The approval card, and the card that confirms trust or a project's code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from crystalcode.base import wording
from crystalcode.engine.contract.operator import Answer, Confirmation, Decision, Proposal
from crystalcode.engine.contract.risk import Assessment, Risk
from crystalcode.terminal import phrases
from crystalcode.terminal.screen.overlays.overlay import (
    Box,
    Drawn,
    Overlay,
    Pane,
    key_hint,
    key_hints,
    key_name,
)
from display.composer.field import Field
from display.input.events import Event
from display.paint import rows, text
from display.paint.diff import Diff
from display.paint.rows import Row
from display.paint.widgets import Text, Widget, paragraphs
from display.screen import layout

UNARMED: Row = (("muted", "Waiting for a pause in typing"),)
_HOW_LONG = {"s": "this session", "a": "always"}
MORE_STYLE = "warning bold"
_MIN_PADDING_CHARACTERS = 80
_FACT_ROWS = 6
_ROOMY_ROWS = 12  # With that many, a change has unchanged lines around it.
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


def _title(proposal: Proposal, diff: Diff) -> Row:
    """Says what will happen, for the card's title."""
    assessment = proposal.assessment
    if len(diff.names) == 1:
        before, after = diff.names[0]
        verb = "Create" if not before else "Delete" if not after else "Edit" if before == after else "Move"
        name = diff.files[0] if verb == "Move" else before or after
        return (("bold", f"{verb} {name}"), ("", " "), *diff.counts)
    if diff.names:
        gone = sum(not after for _, after in diff.names)
        deleting = f", deleting {gone}" * bool(gone)
        return (("bold", f"Change {len(diff.names)} files{deleting}"), ("", " "), *diff.counts)
    if assessment.sandbox and not assessment.is_typing:
        where = {"outside": " outside the sandbox", "off": ""}.get(assessment.sandbox, " in the sandbox")
        return (("bold", f"{'Start' if proposal.call.name.endswith('start') else 'Run'} a command{where}"),)
    return (("bold", "Type into a program" if assessment.is_typing else wording.title(proposal.call.name)),)


class Approval(Overlay):
    guarded = stops_the_turn = True
    caption = "Awaiting Approval"
    notice = "approval"

    def __init__(self, proposal: Proposal, coloured: bool) -> None:
        super().__init__()
        self._proposal = proposal
        self._choices = phrases.approval_choices(proposal)
        # These are taken only while the screen says what they allow.
        self._wider: tuple[phrases.ApprovalChoice, ...] = ()
        self._offered: tuple[phrases.ApprovalChoice, ...] = ()
        self._confirming: Answer | None = None
        self._reason: Field | None = None
        self._shows_more = False
        self._style = _style_of(proposal.assessment) if coloured else "border"
        self._diff = Diff(text.reveal(proposal.diff.replace("\r\n", "\n")))
        self._pane, self._layout = Pane(()), (-1, False, False)

    def _widgets(self, context: int, names_the_file: bool) -> Iterator[Widget]:
        proposal, diff = self._proposal, self._diff
        if not diff.files:
            yield from paragraphs("bold", _without_padding(text.reveal(proposal.summary)), words=False)
        elif diff.names[1:] and context:
            yield Text(("muted", ", ".join(diff.files)))
        yield from diff.widgets(names_the_file, context)

    def dismiss(self) -> None:
        self.done(Decision("deny"))

    def handle(self, event: Event) -> bool:
        name = key_name(event)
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
        keys = ["enter", *"ysanr12345?", *("pw67" if self._wider else "")]
        keys += [key for choice in self._offered for key in (choice.key, choice.number)]
        return not (self._reason or self._confirming) and key.lower() in keys

    def _choose(self, name: str) -> bool:
        offered = (*self._choices, *self._wider, *self._offered)
        choice = next((choice for choice in offered if name in (choice.key, choice.number)), None)
        if name in ("r", "5"):
            self._reason = Field()
        elif name == "?":
            self._shows_more = not self._shows_more
        elif choice and "always" in choice.answer:
            self._confirming = choice.answer
        elif choice:
            self.done(Decision(choice.answer))
        # The keys of choices that are not offered must not reach the draft either.
        return bool(choice) or name in ("r", "5", "s", "2", "a", "3", "?")

    def _footer(self, box: Box) -> Drawn:
        if not self.armed:
            return [UNARMED], None
        if self._reason:
            return self._reason.rows(
                (("warning", "Deny because: "),), box.columns, 1, "Enter sends, Esc goes back"
            )
        if self._confirming:
            hints = [("Y", "Confirm that this is always allowed here"), ("N", "Back")]
            return [*self._scope(box), *key_hints(hints, box.columns)], None
        scope = self._scope(box)
        return [*self._keys(box, has_scope=bool(scope)), *scope], None

    def _keys(self, box: Box, has_scope: bool) -> list[Row]:
        """Once, the one wider answer that fits best, and the denials. After `?`, all of them."""
        offer, self._offered = self._proposal.offer, phrases.offered(self._proposal)
        wide = [(each.key.upper(), each.label, offer.short_label) for each in self._offered if offer]
        what = "This host" if self._proposal.assessment.host else "The same"
        remembered = [(c.key.upper(), f"{what} {_HOW_LONG[c.key]}", c.label) for c in self._choices[1:-1]]
        if self._shows_more:
            wide += remembered
        elif not (wide or has_scope):
            wide = remembered[:1]
        keys = [("Y", "Once", "Once"), *wide, ("N", "Deny", "Deny"), ("R", "Deny and say why", "Reason")]
        keys.append(("?", "Less", "Less") if self._shows_more else ("?", "More", "More"))
        most = max(1, min(2 + 2 * self._shows_more, box.height - _MIN_CALL_ROWS - has_scope))
        long, short = ([(each[0], each[at]) for each in keys] for at in (1, 2))
        mixed = [*long[:-2], *short[-2:]]
        for hints, height in (
            (long, 1),
            (mixed, 1),
            (long if self._shows_more else mixed, most),
            (short, most),
        ):
            if len(made := _flowed(hints, box.columns)) <= height:
                return made
        self._offered = ()
        return key_hints([short[0], *short[-3:]], box.columns)

    def _scope(self, box: Box) -> list[Row]:
        choices = phrases.prefix_choices(self._proposal)
        offered = () if self._confirming else choices
        keys = [run for c in offered for run in key_hint(c.key.upper(), f"{c.label}   ")]
        scope = ("", text.reveal(phrases.prefix_scope(self._proposal.assessment)))
        shown = rows.wrap((*keys, ("muted", "for "), scope), box.columns)
        self._wider = choices if box.height - len(shown) > _MIN_CALL_ROWS else ()
        return shown if self._wider and self._confirming != "always" else []

    def _facts(self) -> list[Widget]:
        """Who asks and why. An ordinary call needs no reason."""
        proposal, assessment = self._proposal, self._proposal.assessment
        is_plain = assessment.ordinary and not assessment.secret and not assessment.is_typing
        said: list[Row] = [(("muted", "Child "), ("", proposal.child))] * bool(proposal.child)
        if (
            self._shows_more
            or not is_plain
            or ". " in assessment.reason
            or not (assessment.sandbox or proposal.diff)
        ):
            reason = text.reveal(assessment.reason).replace("\n", "\\n")
            said.append((("muted" if is_plain else self._style.replace("border", ""), reason),))
        if verdict := proposal.verdict:
            said.append((("warning", f"Reviewer: {verdict.outcome}. "), ("", verdict.rationale)))
        if self._shows_more:
            said.append((("muted", phrases.classification(assessment)),))
        return [Text(*runs) for runs in said]

    def draw(self, columns: int, height: int) -> Drawn:
        box, assessment = Box(columns, height), self._proposal.assessment
        footer, caret = self._footer(box)
        every_fact = [row for fact in self._facts() for row in fact.rows(box.columns)]
        facts = every_fact[: max(0, min(_FACT_ROWS, box.height - len(footer) - _MIN_CALL_ROWS + 1))]
        is_cut = len(facts) < len(every_fact)
        if is_cut and self._shows_more:  # They are then read whole, by scrolling.
            facts = []
        elif is_cut and facts:
            facts[-1] = (*rows.clip(facts[-1], box.columns - 2), ("muted", " …"))
        title = _title(self._proposal, self._diff)
        if is_cut and not assessment.ordinary:  # A small window must not hide this.
            worst = assessment.risk if assessment.risk > Risk.WRITE else assessment.authority
            title = (("bold", f"{wording.title(worst.name)}: "), *title)
        room = max(1, box.height - len(footer) - len(facts))
        wanted = (
            2 * (room >= _ROOMY_ROWS),
            rows.width(title[: -len(self._diff.counts) or None]) > box.columns - 2,
            is_cut and self._shows_more,
        )
        if wanted != self._layout:
            self._pane, self._layout = Pane([*self._facts() * wanted[2], *self._widgets(*wanted[:2])]), wanted
        shown = self._pane.rows(box.columns, room)
        more = self._pane.more(MORE_STYLE)
        if more and not box.framed and self.armed and not caret:
            footer = [rows.clip(first := (*more, ("", " "), *footer[0]), box.columns), *footer[1:]]
            self._offered = self._offered if rows.width(first) <= box.columns else ()
        gap: list[Row] = [()] * (room - len(shown) > 0 and box.height >= _ROOMY_ROWS)
        body = [*shown, *facts, *gap, *footer]
        return box.around(title, body, layout.moved(caret, down=len(body) - 1), more, self._style)


def _flowed(hints: Sequence[tuple[str, str]], columns: int) -> list[Row]:
    """Puts as many hints on a row as fit. One that fits no row counts as very many."""
    gap = "   " if columns > 60 else "  "
    pieces = [key_hint(*each) for each in hints]
    if rows.width(last_two := layout.joined(pieces[-2:], gap)) <= columns:  # The last must not wrap alone.
        pieces[-2:] = [last_two]
    made: list[Row] = []
    for piece in pieces:
        if made and rows.width(joined := layout.joined([made[-1], piece], gap)) <= columns:
            made[-1] = joined
        else:
            made += [piece] * (1 if rows.width(piece) <= columns else len(hints))
    return made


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
        name = key_name(event).lower()
        if name in self._keys or name == "escape":
            self.done(self._keys.get(name))
        # An Enter that answers nothing must not send the draft either.
        return name in (*self._keys, "escape", "enter") or self._pane.scroll(name)

    def draw(self, columns: int, height: int) -> Drawn:
        box, hints = Box(columns, height), [(each.key.upper(), each.word) for each in self._asked.responses]
        footer = key_hints(hints, box.columns) if self.armed else [UNARMED]
        room = max(1, box.height - 1)
        body = [*self._pane.rows(box.columns, room), ()][:room]
        return box.around(self._asked.title, [*body, *footer], None, self._pane.more(MORE_STYLE), "warning")
