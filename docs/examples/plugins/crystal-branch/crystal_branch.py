"""The git branch as a status field, a prompt placeholder and a command."""

import subprocess

from crystalcode.api import Command, Contributions, Hooks, Placeholder, Plugin, StatusField


def branch(session):
    command = ["git", "branch", "--show-current"]
    return subprocess.run(command, cwd=session.workspace, capture_output=True, text=True).stdout.strip()


class Branch(Plugin, Hooks):
    name = "Branch"

    def contribute(self):
        return Contributions(
            commands=[Command("branch", "Show the git branch", self.show)],
            placeholders=[Placeholder("branch", lambda binding: branch(binding.session))],
            status_fields=[StatusField("branch", "The git branch")],
            hooks=[self],
        )

    def show(self, call):
        call.write(f"On {name}." if (name := branch(call.session)) else "On no branch.")

    def attach_status(self, status):
        self.status = status

    def on_session_started(self, session):
        self.session = session
        self.status.set("branch", branch(session))

    def on_turn_finished(self, turn):
        self.status.set("branch", branch(self.session))
