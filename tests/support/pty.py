"""The command on a real pseudo-terminal, read as a stream of text."""

import fcntl
import os
import select
import termios
import time


class LineTerminal:
    def __init__(self, product, *arguments):
        self._master, self._slave = os.openpty()
        self.text = ""
        self._seen = 0
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._slave)
        self.process = product.start(
            *arguments,
            **streams,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def send(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, wanted, then=""):
        """Waits for text that has not been expected before, and then types."""
        deadline = time.monotonic() + 20
        while (at := self.text.find(wanted, self._seen)) < 0:
            assert time.monotonic() < deadline, f"never saw {wanted!r} in:\n{self.text}"
            if select.select([self._master], [], [], 0.1)[0]:
                self.text += os.read(self._master, 65536).decode(errors="replace").replace("\r", "")
        self._seen = at + len(wanted)
        self.send(then)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)
