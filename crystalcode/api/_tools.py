"""A tool that a model can call: a class, or a function with `@tool`."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from crystalcode.api._schema import Signature
from crystalcode.conversation import Image

if TYPE_CHECKING:
    from pathlib import Path

Risk = Literal["read", "write", "privileged", "forbidden"]
Authority = Literal["workspace", "outside_workspace", "network", "privileged_escalation"]


class ToolError(Exception):
    """Fails the call. The model reads the message, so say what it should do next."""


class Result(NamedTuple):
    """For a tool that has more to return than text."""

    text: str = ""
    images: Sequence[Image] = ()
    ok: bool = True


class Classification(NamedTuple):
    """How much a call could harm, and how far it reaches."""

    risk: Risk
    authority: Authority = "workspace"


def _path(path: str | os.PathLike[str], make: bool = False) -> Path:
    from pathlib import Path

    if make:
        os.makedirs(path, 0o700, exist_ok=True)
    return Path(path)


class Context:
    """What a tool knows of the call in hand. To test a tool, make one yourself."""

    def __init__(
        self,
        workspace: str | os.PathLike[str],
        *,
        session_id: str = "",
        approval: str = "default",
        accepts_images: bool = False,
        data_directory: str | os.PathLike[str] = "",
        project_data_directory: str | os.PathLike[str] = "",
    ) -> None:
        self.session_id = session_id
        self.approval = approval
        self.accepts_images = accepts_images
        self.stop = threading.Event()  # Set when nobody waits for the result any more.
        self._workspace = workspace
        self._data = data_directory or workspace
        self._project_data = project_data_directory or workspace

    @property
    def workspace(self) -> Path:
        return _path(self._workspace)

    @property
    def data_directory(self) -> Path:
        """For the extension's own state in every project. Made when first read."""
        return _path(self._data, make=True)

    @property
    def project_data_directory(self) -> Path:
        """The same for this project."""
        return _path(self._project_data, make=True)


class Tool(ABC):
    name: str
    description: str
    schema: Mapping[str, Any] = {"type": "object", "properties": {}}
    catalogs: Sequence[Literal["plan", "work"]] = ("plan", "work")
    path_arguments: Sequence[str] = ()  # They are checked against the workspace, and arrive absolute.

    @abstractmethod
    def run(self, arguments: dict[str, Any], context: Context) -> object:
        """Returns text, a Result, or anything that JSON can hold."""

    def classify(self, arguments: dict[str, Any], context: Context) -> Classification:
        """Override it to say what a call would do. It has two seconds."""
        raise NotImplementedError


Classify = Classification | Callable[[dict[str, Any], Context], Classification]


class _Function(Tool):
    def __init__(self, function: Callable[..., object], name: str | None) -> None:
        self._function = function
        self._signature = Signature(function, Context)
        self.name = name or function.__name__
        self.description = self._signature.description
        self.schema = self._signature.schema
        self.path_arguments = self._signature.path_arguments

    def run(self, arguments: dict[str, Any], context: Context) -> object:
        contexts = dict.fromkeys(self._signature.contexts, context)
        return self._function(**self._bound(arguments, context), **contexts)

    def _bound(self, arguments: dict[str, Any], context: Context) -> dict[str, Any]:
        try:
            return self._signature.bind(arguments, lambda path: context.workspace / os.path.expanduser(path))
        except ValueError as error:
            raise ToolError(f"Nothing ran: {error}.") from None

    def _judge(self, classify: Classify, arguments: dict[str, Any], context: Context) -> Classification:
        """It must see what the function will, or a quoted "true" would slip past it."""
        if not callable(classify):
            return classify
        try:
            bound = self._bound(arguments, context)
        except ToolError:  # The function will not run.
            return Classification("read")
        return classify(bound, context)


@overload
def tool(function: Callable[..., object], /) -> Tool: ...


@overload
def tool(
    *,
    name: str | None = None,
    catalogs: Sequence[Literal["plan", "work"]] = ("plan", "work"),
    classify: Classify | None = None,
) -> Callable[[Callable[..., object]], Tool]: ...


def tool(
    function: Callable[..., object] | None = None,
    /,
    *,
    name: str | None = None,
    catalogs: Sequence[Literal["plan", "work"]] = ("plan", "work"),
    classify: Classify | None = None,
) -> Tool | Callable[[Callable[..., object]], Tool]:
    """Makes a Tool of a function. Its docstring is the description, and its signature the schema."""

    def made(function: Callable[..., object]) -> Tool:
        if not callable(function):
            raise TypeError('@tool takes its options by keyword, as in @tool(name="lint")')
        result = _Function(function, name)
        result.catalogs = catalogs
        if classify is not None:
            vars(result)["classify"] = partial(result._judge, classify)
        return result

    return made if function is None else made(function)
