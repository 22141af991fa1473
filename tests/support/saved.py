"""Saved sessions, written as the product writes them."""

import os
import subprocess
from contextlib import closing
from pathlib import Path

from crystalcode.conversation import Message
from crystalcode.engine.config.home import Home
from crystalcode.engine.store.log import Log
from crystalcode.engine.store.state import State


def save(product, *said, at=None, session_id=None, workspace=None, **facts):
    """Texts are the user's and the model's in turn. `facts` are fields of the state. Gives the log's path."""
    state = State()
    state.model = {
        "provider": "my-openai",
        "model": "m",
        "thinking": "default",
        "address": product.server.url("openai"),
    }
    vars(state).update(facts)
    items = [
        Message(("user", "assistant")[number % 2], each) if isinstance(each, str) else each
        for number, each in enumerate(said)
    ]
    with closing(Log(Home(str(product.home)), str(workspace or product.workspace), print)) as log:
        log.id = session_id or log.id
        log.append(items, state)
    if at:
        os.utime(log.path, (at, at))
    return Path(log.path)


def git(folder, *words):
    identity = ("-c", "user.name=t", "-c", "user.email=t@example.com")
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def repository(folder, *flags):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-b", "main", *flags)
    git(folder, "commit", "--allow-empty", "-m", "one")
