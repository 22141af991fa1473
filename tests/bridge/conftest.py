from contextlib import ExitStack, closing

import pytest

from tests.bridge.editor import Editor


@pytest.fixture
def open_editor(product):
    with ExitStack() as stack:
        yield lambda *flags, **announced: stack.enter_context(closing(Editor(product, *flags, **announced)))


@pytest.fixture
def editor(open_editor):
    """With a new session."""
    (opened := open_editor()).new()
    return opened
