"""A protocol whose model says the last message back, a word at a time."""

import re

from crystalcode import api


class EchoClient(api.Client):
    def send(self, request, emit=None, stop=None):
        text = request.items[-1].text
        words = re.findall(r"\s*\S+", text)
        for word in words:
            if stop and stop.is_set():
                raise api.ModelError("Stopped.")
            if emit:
                emit(api.TextDelta(word))
        return api.Reply((api.Message("assistant", text),), usage=api.Usage(len(words), len(words)))


class Echo(api.Plugin, api.ProtocolFactory):
    name = "Echo"

    def contribute(self):
        return api.Contributions(protocols=[self])

    def can_create(self, protocol):
        return protocol == "echo"

    def create(self, endpoint):
        if endpoint.model.tier or endpoint.model.speed:
            raise api.ModelError("The echo protocol has no tiers or speeds.")
        return EchoClient()
