"""Approvals, questions and pickers as numbered choices."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from crystalcode.base import wording
from crystalcode.base.errors import UserError
from crystalcode.base.streams import real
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
from crystalcode.engine.contract.saved_sessions import Summary
from crystalcode.terminal import phrases
from crystalcode.terminal.plain import session_list
from crystalcode.terminal.plain.console import Console
from display.paint.text import reveal

_PAGE = 20  # Options listed at a time.
_BAR_COLUMNS = 40
_MAX_NUMBER_DIGITS = 8
_ALWAYS = "Always allow this here? Type y to confirm: "
_KEYS_OF_WORDS = {"yes": "y", "no": "n"}
_PLAN_CHOICES = (
    "1. Approve and work (y)  2. Edit (e)  3. Save (s [file])  4. Keep planning (n [what to change])"
)


class PlainPrompts:
    """The operator and the dialogue of the line-by-line conversation."""

    def __init__(self, console: Console, current_cancel: Callable[[], Cancel]) -> None:
        self._console = console
        self._current_cancel = current_cancel
        self._progress = ("", 0)
        self._shown_plan = ""
        self.call: Callable[[str], object] = lambda event: None  # Tells the operator that they are needed.

    @property
    def cancel(self) -> Cancel:
        return self._current_cancel()

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        console, assessment = self._console, proposal.assessment
        choices = phrases.approval_choices(proposal)
        self.call("approval")
        with console.fresh_input():
            console.line(f"[Approval] {wording.title(proposal.call.name)}: {reveal(assessment.reason)}")
            for line in reveal(proposal.diff or proposal.summary).split("\n"):
                console.line(f"  {line}")
            child = f"  Child: {proposal.child}" if proposal.child else ""
            console.line(phrases.classification(assessment) + child)
            if proposal.verdict:
                console.line(
                    f"Outcome: {proposal.verdict.outcome.capitalize()}. {proposal.verdict.rationale}"
                )
            console.line(_numbered(choices))
            if offered := phrases.offered(proposal):
                console.line(_numbered(offered))
            if wider := phrases.prefix_choices(proposal):
                console.line(f"{_numbered(wider)}  for {reveal(phrases.prefix_scope(assessment))}")
            while (typed := console.read("Approve? ", cancel)) is not None:
                word, _, reason = typed.strip().partition(" ")
                for choice in (*choices, *offered, *wider):
                    if word.lower() in (choice.key, choice.number, choice.answer, *choice.words):
                        if choice.answer == "deny":
                            return Decision("deny", phrases.denial(reason))
                        if not reason and ("always" not in choice.answer or self.agrees(_ALWAYS, cancel)):
                            return Decision(choice.answer)
                console.line("Type one of the numbers or letters. A reason may follow n.")
        return Decision("deny")

    def agrees(self, question: str, cancel: Cancel) -> bool:
        return (self._console.read(question, cancel) or "").strip().lower() in ("y", "yes")

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        answers = []
        self.call("question")
        with self._console.fresh_input():
            for question in questions:
                if not (chosen := self._answer(question, cancel)):
                    return None
                answers.append(chosen)
        return answers

    def _answer(self, question: Question, cancel: Cancel) -> list[str] | None:
        console, options = self._console, question.options
        header = f"{question.header}: " if question.header else ""
        console.line(f"[Question] {header}{question.text}")
        self._list(options, 0, len(options))
        ways = []
        if options:
            ways.append("numbers" if question.multiple else "a number")
        if question.custom:
            ways.append("your own answer")
        while typed := (console.read(f"Type {' or '.join(ways)}; nothing dismisses: ", cancel) or "").strip():
            picked = [_index(word, len(options)) for word in typed.replace(",", " ").split()]
            if picked and None not in picked and (question.multiple or len(picked) == 1):
                return [options[index].label for index in dict.fromkeys(picked) if index is not None]
            if question.custom:
                return [typed]
        return None

    def review_plan(self, card: PlanCard, cancel: Cancel) -> PlanAnswer:
        console = self._console
        if not card.remark:
            self.call("question")
        with console.fresh_input():
            if not card.remark or card.plan != self._shown_plan:
                console.line(f"[Plan]\n{card.plan}")
            self._shown_plan = card.plan
            console.line(f"{card.remark}\n{_PLAN_CHOICES}")
            while (typed := console.read("Go on with this plan? ", cancel)) is not None:
                try:
                    if answer := self._plan_answer(card, typed, cancel):
                        return answer
                    console.line("Type one of the numbers or letters.")
                except UserError as error:
                    console.line(f"[Error] {error}")
        return PlanAnswer("keep planning")

    def _plan_answer(self, card: PlanCard, typed: str, cancel: Cancel) -> PlanAnswer | None:
        word, _, rest = typed.strip().partition(" ")
        word, read = word.lower(), self._console.read
        if word in ("1", "y", "yes") and not rest:
            return PlanAnswer("approve")
        if word in ("2", "e", "edit") and not rest:
            return PlanAnswer("edit", edited(f"{card.plan}\n", lambda: bool(cancel.reason)))
        if word in ("3", "s", "save"):
            return PlanAnswer("save", rest or read(f"Save as ({card.file_name}): ", cancel) or "")
        if word in ("4", "n", "no"):
            return PlanAnswer(
                "keep planning", rest or read("What should change, if anything? ", cancel) or ""
            )
        return None

    def _list(self, options: Sequence[Option], start: int, count: int) -> None:
        for number, option in enumerate(options[start : start + count], start + 1):
            about = f" - {option.description}" if option.description else ""
            self._console.line(f"  {number}. {option.label}{about}")

    def confirm(self, confirmation: Confirmation) -> str | None:
        numbered = list(enumerate(confirmation.responses, 1))
        keys = _KEYS_OF_WORDS | {word: r.key for n, r in numbered for word in (r.key, str(n))}
        with self._console.fresh_input():
            self._console.line(f"[Trust] {reveal(confirmation.subject)}\n{confirmation.warning}")
            self._console.line(
                "  ".join(f"{n}. {response.label} ({response.key})" for n, response in numbered)
            )
            while (typed := self._console.read(f"{confirmation.title} ", self.cancel)) is not None:
                if key := keys.get(typed.strip().lower()):
                    return key
        return None

    def choose(self, title: str, options: Sequence[Option], keys: str = "") -> int | None:
        console, shown = self._console, _PAGE
        with console.fresh_input():
            console.line(title)
            self._list(options, 0, _PAGE)
            while True:
                others = [*keys, *["m for more"] * (shown < len(options))]
                prompt = f"Type {', '.join(['a number', *others])}; nothing goes back: "
                if not (typed := (console.read(prompt, self.cancel) or "").strip()):
                    return None
                if (index := _index(typed, len(options))) is not None:
                    return index
                if (key := _KEYS_OF_WORDS.get(typed.lower(), typed.lower())) in tuple(keys):
                    return keys.index(key)
                if key == "m":
                    self._list(options, shown, _PAGE)
                    shown += _PAGE

    def pick_session(self, sessions: Sequence[Summary], here: str) -> Summary | None:
        with self._console.fresh_input():
            return session_list.pick(self._console, sessions, here, self.cancel)

    def ask(self, prompt: str, secret: bool = False) -> str | None:
        hidden = " (it will not show)" if secret else ""
        return self._console.read(f"{prompt}{hidden}: ", self.cancel, echo=not secret)

    def visit(self, url: str, remark: str, cancel: Cancel) -> str | None:
        self._console.line(f"{remark}\n\n{url}\n")
        return self._console.read("If the browser ends on an error page, paste its address here: ", cancel)

    def progress(self, caption: str, done: int, total: int) -> None:
        """Draws a bar that only grows, because this output cannot go back."""
        console, (earlier, drawn) = self._console, self._progress
        if caption != earlier:
            console.end_line()
            console.write(f"{caption} ({total / 1e6:,.0f} MB) [" if total else f"{caption}\n")
            drawn = 0
        marks = min(_BAR_COLUMNS, _BAR_COLUMNS * done // total) if total else 0
        if marks > drawn:
            console.write("#" * (marks - drawn) + ("] 100%\n" if marks == _BAR_COLUMNS else ""))
        self._progress = (caption, max(marks, drawn))


def edited(text: str, must_stop: Callable[[], bool]) -> str:
    """The text after the operator's editor has had it. Raises UserError."""
    from display.composer import editor

    try:
        return editor.edit(text, lambda argv: editor.run(argv, must_stop, [*map(real, range(3))]))
    except editor.EditorError as error:
        raise UserError(str(error)) from None


def _numbered(choices: Sequence[phrases.ApprovalChoice]) -> str:
    return "  ".join(f"{choice.number}. {choice.label} ({choice.key})" for choice in choices)


def _index(word: str, count: int) -> int | None:
    return (
        int(word) - 1
        if word.isdecimal() and len(word) <= _MAX_NUMBER_DIGITS and 0 < int(word) <= count
        else None
    )
