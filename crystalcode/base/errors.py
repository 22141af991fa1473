"""Failures whose message is the whole report: it names the cause and the next step."""


class UserError(Exception):
    """A failure that the operator is told of."""


class Untrusted(UserError):
    """The workspace was not trusted, so nothing opened there."""

    def __init__(self, message: str, leaving: bool = False) -> None:
        super().__init__(message)
        self.leaving = leaving  # It is the workspace of the open session.


class Refused(UserError):
    """A hook has refused a message."""


class InUse(UserError):
    """The session is open in another process."""


class NoProtocol(UserError):
    """Neither a built-in codec nor a loaded plugin speaks it."""


class WantsDemo(Exception):
    """The operator chose the demo over a model, at the first run."""


class ToolError(Exception):
    """A failure that the model is told of. It fails one call, and the turn goes on."""


def reason(error: OSError) -> str:
    return error.strerror or str(error)


def unexpected(error: Exception) -> str:
    """A fault of our own, with the place that a bug report needs."""
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return "The system allows no more threads. Raise the limit on processes or memory, and try again."
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" at {trace.tb_frame.f_globals.get('__name__')}:{trace.tb_lineno}" if trace else ""
    return f"Internal error{place}: {type(error).__name__}: {error}. Please report it."


def explained(error: Exception) -> str:
    return str(error) if isinstance(error, UserError) else unexpected(error)
