"""Run as a script after the session has gone: copies a command's output into a file, up to a limit.

With no reader, the command would die at its next line.
"""

import os
import sys
from contextlib import suppress

if __name__ == "__main__":
    os.set_blocking(0, True)
    with suppress(OSError):  # A pseudo-terminal ends with an error.
        while chunk := os.read(0, 1 << 16):
            with suppress(OSError):
                if os.fstat(1).st_size < int(sys.argv[1]):
                    os.write(1, chunk)
