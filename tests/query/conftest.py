import pytest

from crystalcode.api import Context, ToolError
from crystalcode.query import query


class File:
    """Stands for a model that asks about one file."""

    def __init__(self, path):
        self.path = path
        self.context = Context(path.parent)

    def __call__(self, selector=None, **more):
        return query.run({"path": str(self.path), "selector": selector, **more}, self.context)

    def error(self, selector=None, **more):
        with pytest.raises(ToolError) as caught:
            self(selector, **more)
        return str(caught.value)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Of module scope, so that generated examples can share it."""
    top = tmp_path_factory.mktemp("query")

    def written(name, content=None):
        path = top / name
        if content is not None:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return File(path)

    return written
