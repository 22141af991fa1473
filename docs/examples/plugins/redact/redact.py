"""Keeps access tokens in tool results from the model and from saved sessions."""

import re

from crystalcode.api import Contributions, Hooks, Plugin

TOKEN = re.compile(r"\b(ghp_[A-Za-z0-9]{36}|AKIA[A-Z0-9]{16})\b")


class Redact(Plugin, Hooks):
    name = "Redact"

    def contribute(self):
        return Contributions(hooks=[self])

    def on_tool_result(self, call, result):
        return result._replace(text=TOKEN.sub("[redacted]", result.text))
