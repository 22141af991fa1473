"""Sessions that outlive their terminals."""

import json
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.product import is_running, wait_until


def status(pid):
    """The fields of /proc's stat from the state on; none once it has gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def children(pid):
    return [int(each) for each in os.listdir("/proc") if each.isdigit() and status(each)[1:2] == [str(pid)]]


def session_pid(terminal):
    """The terminal's own process is only the front."""
    return wait_until(lambda: children(terminal.pid))[0]


def records(product):
    return [json.loads(path.read_text()) for path in product.home.glob("attach/*.json")]


def await_record(product, **fields):
    return wait_until(lambda: [r for r in records(product) if fields.items() <= r.items()])[0]


def holders(product):
    """The processes that have this product's own folder of sockets open."""
    found = set()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            for descriptor in os.listdir(f"/proc/{pid}/fd"):
                with suppress(OSError):
                    if os.readlink(f"/proc/{pid}/fd/{descriptor}") == str(product.home / "attach"):
                        found.add(int(pid))
    return found - {os.getpid()}


@contextmanager
def none_left(product):
    """Ends the sessions that a test left detached."""
    try:
        yield
    finally:
        for pid in holders(product):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
                os.kill(pid, signal.SIGCONT)
            wait_until(lambda pid=pid: not is_running(pid))
