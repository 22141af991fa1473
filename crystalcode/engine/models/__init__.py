"""Chooses a model and talks to it: selection, clients, retries and requests beside the conversation."""
