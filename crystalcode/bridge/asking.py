"""Puts the engine's questions to the user, as permission requests or as forms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from crystalcode.base.errors import ToolError, UserError
from crystalcode.base.wording import fenced, one_line, printable
from crystalcode.bridge import content, params
from crystalcode.bridge.connection import Connection
from crystalcode.bridge.updates import Updates
from crystalcode.conversation import Cancel, Json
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

Answers = dict[str, tuple[str, str]]  # By id, the name and the kind of each.
_ONCE: Answers = {"once": ("Allow once", "allow_once")}
_REMEMBERED: Answers = {
    "session": ("Allow for this session", "allow_always"),
    "always": ("Always allow here", "allow_always"),
}
_DENY: Answers = {"deny": ("Deny", "reject_once")}
_CONFIRMING = {"y": "allow_once", "a": "allow_always", "d": "reject_always"}
_NO_TYPING = (
    "The user's editor has no field for a typed answer. Ask in your reply instead, and end your turn: "
    "their next message answers."
)


def _listed(options: Sequence[Option]) -> Answers:
    named = (": ".join(filter(None, option)) for option in options)
    return {str(number): (one_line(printable(name)), "allow_once") for number, name in enumerate(named, 1)}


def _fields(name: str, question: Question) -> Json:
    words = {"title": question.header or question.text, "description": question.text}
    if not question.options:
        return {name: {"type": "string", **words}}
    choices = [
        {"const": label, "title": label, **({"description": about} if about else {})}
        for label, about in question.options
    ]
    shape = (
        {"type": "array", "items": {"anyOf": choices}}
        if question.multiple
        else {"type": "string", "oneOf": choices}
    )
    own = {f"{name}_own": {"type": "string", "title": "Or your own answer"}} if question.custom else {}
    return {name: {**shape, **words}, **own}


def _filled(name: str, question: Question, form: Json) -> list[str]:
    given, own = form.get(name), form.get(f"{name}_own" if question.options else name)
    labels = [
        label for label, _ in question.options if label in (given if isinstance(given, list) else [given])
    ]
    typed = [own.strip()] if isinstance(own, str) and own.strip() and question.custom else []
    return [*labels, *typed] if question.multiple else (typed or labels)[:1]


class Asking:
    """The operator and the dialogue. Jobs call it on their own threads. Any unknown answer is a refusal."""

    def __init__(
        self, connection: Connection, session_id: str, capabilities: Json, updates: Updates, cancel: Cancel
    ) -> None:
        self.cancel = cancel
        self._connection = connection
        self._session_id = session_id
        self._has_forms = params.announces(capabilities, "elicitation", "form")
        self._updates = updates
        self._calls = updates.calls
        self._caption = ""

    def _permission(self, fields: Callable[[], Json], answers: Answers, cancel: Cancel) -> str:
        """The id of the answer, or nothing.

        Editors draw a request on a tool call, so one whose fields name none gets a call of its own.
        """
        options = [{"optionId": key, "name": name, "kind": kind} for key, (name, kind) in answers.items()]
        own, chosen = ("", f"question {id(options)}"), ""

        def request() -> Json:
            call = named if "toolCallId" in (named := fields()) else self._calls.begin(own, named).fields
            return {"sessionId": self._session_id, "toolCall": call, "options": options}

        try:
            outcome = self._connection.ask("session/request_permission", request, cancel).get("outcome")
            if isinstance(outcome, dict) and outcome.get("outcome") == "selected":
                chosen = next((key for key in answers if key == outcome.get("optionId")), "")
        finally:
            is_accepted = bool(chosen) and answers[chosen][1].startswith("allow")
            self._connection.post(partial(self._calls.end, own, is_accepted))
        return chosen

    def _card(self, title: str, shown: Sequence[str], answers: Answers, cancel: Cancel) -> str:
        fields = {
            "title": one_line(printable(title)),
            "kind": "other",
            "content": [*map(content.item, shown)],
        }
        return self._permission(lambda: fields, answers, cancel)

    def _form(self, message: str, fields: Json, cancel: Cancel) -> Json:
        schema = {"type": "object", "properties": fields}
        request = {
            "sessionId": self._session_id,
            "mode": "form",
            "message": message,
            "requestedSchema": schema,
        }
        result = self._connection.ask("elicitation/create", lambda: request, cancel)
        form = result.get("content")
        return form if result.get("action") == "accept" and isinstance(form, dict) else {}

    # The operator.

    def _proposed(self, proposal: Proposal) -> Json:
        card = self._calls.find(proposal.call)
        reasons = [f"Asked by {proposal.child}." * bool(proposal.child), f"{proposal.assessment.reason}."]
        if proposal.verdict:
            reasons.append(f"The reviewer says: {proposal.verdict.rationale}")
        why = content.item(content.literal(content.revealed(" ".join(filter(None, reasons)))))
        change = self._calls.change_of(proposal.edits, proposal.diff)
        what = change.get("content") or [content.item(fenced(content.revealed(proposal.summary)))]
        # A further step of a call, such as a redirect, has no card yet.
        named = card.fields if card else {"title": one_line(printable(proposal.summary)), "kind": "other"}
        return {**named, "status": "pending", **change, "content": [*what, why]}

    def approve(self, proposal: Proposal, cancel: Cancel) -> Decision:
        answers = _ONCE | (_REMEMBERED if proposal.assessment.can_be_granted else {}) | _DENY
        chosen = self._permission(partial(self._proposed, proposal), answers, cancel)
        return next(
            (Decision(each) for each in ("once", "session", "always") if each == chosen), Decision("deny")
        )

    def answer(self, questions: Sequence[Question], cancel: Cancel) -> list[list[str]] | None:
        if self._has_forms:
            named = {f"q{number}": question for number, question in enumerate(questions, 1)}
            fields = {key: field for pair in named.items() for key, field in _fields(*pair).items()}
            form = self._form("\n".join(question.text for question in questions), fields, cancel)
            answers = [_filled(name, question, form) for name, question in named.items()]
            return answers if any(answers) else None
        if not all(question.options for question in questions):
            raise ToolError(_NO_TYPING)
        answers = []
        for question in questions:
            if not (picked := self._by_buttons(question, cancel)):
                return None
            answers.append(picked)
        return answers

    def _by_buttons(self, question: Question, cancel: Cancel) -> list[str]:
        """Asks with a button for each option; where several may be chosen, until the user is done."""
        picked: list[str] = []
        while left := [option for option in question.options if option.label not in picked]:
            answers = _listed(left)
            if picked:
                answers = {"done": ("No more", "allow_once"), **answers}
            elif question.custom:
                answers["own"] = ("Answer in a message", "reject_once")
            answers["deny"] = ("Dismiss", "reject_once")
            shown = [content.literal(text) for text in (question.text, ", ".join(picked)) if text]
            chosen = self._card(question.text, shown, answers, cancel)
            if chosen == "own":
                raise ToolError(_NO_TYPING)
            if not chosen.isdecimal():
                return picked if chosen == "done" else []
            picked.append(left[int(chosen) - 1].label)
            if not question.multiple:
                break
        return picked

    def review_plan(self, card: PlanCard, cancel: Cancel) -> PlanAnswer:
        answers = {
            "approve": ("Approve and work", "allow_once"),
            "save": (f"Save as {card.file_name}", "allow_once"),
            "deny": ("Keep planning", "reject_once"),
        }
        shown = [card.plan, *[content.literal(card.remark)] * bool(card.remark)]
        chosen = self._card("Go on with this plan?", shown, answers, cancel)
        return PlanAnswer(
            "approve" if chosen == "approve" else "save" if chosen == "save" else "keep planning"
        )

    # The dialogue.

    def confirm(self, confirmation: Confirmation) -> str | None:
        answers = {r.key: (r.label, _CONFIRMING.get(r.key, "reject_once")) for r in confirmation.responses}
        shown = [fenced(content.revealed(confirmation.subject)), content.literal(confirmation.warning)]
        return self._card(confirmation.title, shown, answers, self.cancel) or None

    def choose(self, title: str, options: Sequence[Option], keys: str = "") -> int | None:
        answers = _listed(options) | {"deny": ("Cancel", "reject_once")}
        chosen = self._card(title, [content.literal(title)], answers, self.cancel)
        return int(chosen) - 1 if chosen.isdecimal() else None

    def pick_session(self, sessions: Sequence[Summary], here: str) -> Summary | None:
        raise UserError("Choose the session in the editor's own history.")

    def ask(self, prompt: str, secret: bool = False) -> str | None:
        if secret or not self._has_forms:
            raise UserError("That cannot be typed through this editor. Do it in `crystal` on a terminal.")
        typed = self._form(prompt, {"answer": {"type": "string", "title": prompt}}, self.cancel).get("answer")
        return typed if isinstance(typed, str) else None

    def visit(self, url: str, remark: str, cancel: Cancel) -> str | None:
        """Shows the address. The browser must come back by itself, since the one it ends on is a secret."""
        self._connection.post(partial(self._updates.say, f"{content.literal(remark)}\n\n{fenced(url)}"))
        while True:
            cancel.sleep(3600)

    def progress(self, caption: str, done: int, total: int) -> None:
        if caption != self._caption:
            self._caption = caption
            self._connection.post(partial(self._updates.note, caption))
