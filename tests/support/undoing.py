"""What the tests of undo share."""

import os
import sqlite3
import stat
import subprocess
import threading
from contextlib import closing, contextmanager

from tests.support.dialects import Say, call
from tests.support.product import wait_until

FULL = ["--approval", "full"]
GIT = "git -c user.name=n -c user.email=e -c gc.auto=0 -c maintenance.auto=false"


def tree(top):
    """The mode and the contents of all that is there."""
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            mode = os.lstat(path).st_mode
            held = os.readlink(path) if stat.S_ISLNK(mode) else None
            if stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    held = file.read()
            found[os.path.relpath(path, top)] = (mode, held)
    return found


def shell(agent, *commands, text="do it"):
    """A turn of commands."""
    agent.turn(*(call("bash", command=command) for command in commands), Say("Done."), text=text)


def by_hand(product, line):
    """A line that the user runs."""
    done = subprocess.run(["sh", "-ec", line], cwd=product.workspace, env=product.env, capture_output=True)
    assert done.returncode == 0, done
    return done.stdout.decode()


@contextmanager
def meanwhile(product, action):
    """Gives a command that waits while the action is taken."""
    begun, ended = product.user / "begun", product.user / "ended"

    def run():
        wait_until(begun.exists)
        try:
            action()
        finally:
            ended.touch()

    thread = threading.Thread(target=run)
    thread.start()
    yield f"touch {begun}; until [ -e {ended} ]; do sleep 0.01; done"
    thread.join()


def set_aside(product):
    return sorted(path.read_text() for path in product.home.glob("undo/removed/**/*") if path.is_file())


def stored_bytes(product):
    return b"".join(path.read_bytes() for path in product.home.glob("undo/*") if path.is_file())


def damaged(open_agent, agent, statement, *values):
    """The session, opened again after the statement has been run on its history."""
    path = agent.session.services.undo.tracker().store.path
    agent.session.close()
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement, values)
    return open_agent(resume=agent.session.thread.log.id)
