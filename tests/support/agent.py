"""The engine in this process, with a scripted operator."""

import json
from itertools import count

import pytest

from crystalcode.base.errors import UserError
from crystalcode.conversation import Cancel, ToolCall
from crystalcode.engine.agent import calls
from crystalcode.engine.agent.launch import Launch, open_session
from crystalcode.engine.agent.slips.correction import corrected
from crystalcode.engine.agent.turn import run_turn
from crystalcode.engine.commands import from_files
from crystalcode.engine.commands.table import COMMANDS
from crystalcode.engine.contract import events
from crystalcode.engine.contract.budget import Budget
from crystalcode.engine.contract.commands import Call, find, parts_of
from crystalcode.engine.contract.front_end import Reserved
from crystalcode.engine.contract.operator import Decision, PlanAnswer
from crystalcode.terminal import commands, status


class Agent:
    def __init__(self, product, **launch):
        self.server = product.server
        self.events = []
        self.proposals = []
        self.decisions = []  # An answer, or a function that gives one; with none left, the call is denied.
        self.answers = None
        self.plan_cards, self.plan_answers = [], []
        self.cancel = Cancel()
        self._numbers = count(1)
        verbs = {name for command in (*commands.table(None), *COMMANDS) for name in command.names}
        asked = Launch(workspace=str(product.workspace), **launch)
        self.session = open_session(
            asked, self.events.append, reserved=Reserved(lambda: verbs, status.FIELDS)
        )

    def approve(self, proposal, cancel):
        self.proposals.append(proposal)
        decision = self.decisions.pop(0) if self.decisions else "deny"
        return Decision(decision() if callable(decision) else decision)

    def answer(self, questions, cancel):
        self.questions = questions
        return self.answers

    def review_plan(self, card, cancel):
        self.plan_cards.append(card)
        return PlanAnswer(*self.plan_answers.pop(0))

    def call(self, name, /, text=None, **arguments):
        """One tool call, through checking and approval."""
        session = self.session
        session.thread.state.tool_calls += 1
        call = ToolCall(f"c{next(self._numbers)}", name, json.dumps(arguments) if text is None else text)
        call = corrected(session, call)
        context = calls.start(session, call, self, self.cancel, Budget(session.settings))
        calls.finish(session, call, calls.perform(session, context, call))
        return session.thread.items[-1]

    def succeeds(self, name, /, **arguments):
        result = self.call(name, **arguments)
        assert result.ok, result.text
        return result.text

    def fails(self, name, /, text=None, **arguments):
        result = self.call(name, text, **arguments)
        assert not result.ok and "unexpectedly" not in result.text, result.text
        return result.text

    def turn(self, *script, text="do it"):
        self.server.script[:] = script
        return run_turn(self.session, text, self, self.cancel)

    def invoke(self, line, *script):
        """A turn that a skill or a command file begins."""
        started = from_files.invocation([*from_files.commands(self.session.library, COMMANDS)], line)
        self.server.script[:] = script
        return run_turn(self.session, started, self, self.cancel, command=started.line)

    def _output(self, line):
        command, words = find([*COMMANDS, *self.session.services.extensions.commands(line)], line)
        return command.run(Call(self.session, None, words, self.cancel))

    def submitted(self, line):
        """The message that a slash command would send."""
        return self._output(line).text

    def command(self, line):
        """A slash command's output as text."""
        parts = parts_of(self._output(line))
        return "\n".join(
            p if isinstance(p, str) else "\n".join(map(" ".join, (p.headers, *p.rows))) for p in parts
        )

    def refuses(self, line):
        with pytest.raises(UserError) as caught:
            self.command(line)
        return str(caught.value)

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def notes(self):
        return "\n".join(event.message for event in self.of(events.Note | events.Failure))
