import os
import socket
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

from crystalcode.engine.config.settings import Settings
from tests.support.agent import Agent
from tests.support.product import Product
from tests.support.server import ModelServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dead_port():
    """Ours, and refusing connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


@pytest.fixture
def product(tmp_path, server, dead_port, monkeypatch):
    """This process gets the same bare environment as the command does."""
    made = Product(tmp_path.resolve(), server, dead_port)
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    return made


@pytest.fixture
def open_agent(product):
    with ExitStack() as stack:

        def opened(approval="full", **launch):
            agent = Agent(product, **{"overrides": {Settings.approval: approval}, **launch})
            stack.enter_context(closing(agent.session))
            return agent

        yield opened


@pytest.fixture
def agent(open_agent):
    return open_agent()
