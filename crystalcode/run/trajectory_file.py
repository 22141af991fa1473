"""The file of `--trajectory`, and the folder of its images."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import stat

from crystalcode.base import disk
from crystalcode.base.errors import UserError, reason
from crystalcode.conversation import Image, Json, well_formed

_HEAD_BYTES = 4096  # Within which a trajectory names its format.
_HEAD = rb'(?s)\s*\{.*"schema_version"\s*:\s*"ATIF-v'


class TrajectoryFile:
    def __init__(self, path: str) -> None:
        """Checks that it can be written, and changes nothing. Raises UserError."""
        self._path, self._mode = path, disk.PRIVATE
        try:
            if os.path.exists(path):
                with disk.open_regular(path) as file:
                    head, self._mode = file.read(_HEAD_BYTES), stat.S_IMODE(os.stat(path).st_mode)
                if head and not re.match(_HEAD, head):
                    raise UserError(
                        f"--trajectory would overwrite {path}, which is no trajectory. Name a new file."
                    )
                if not os.access(path, os.W_OK):
                    raise PermissionError(errno.EACCES, "The file is read-only")
            else:
                open(real := os.path.realpath(path), "xb").close()
                os.unlink(real)
        except OSError as error:
            raise self.refusal(error) from None

    def refusal(self, error: OSError) -> UserError:
        return UserError(f"Cannot write the trajectory to {self._path}: {reason(error)}. Name another file.")

    def save_image(self, image: Image) -> str:
        """ATIF holds no image itself. Gives its path from the trajectory's folder. Raises OSError."""
        folder = f"{self._path}.images"
        name = f"{hashlib.sha256(image.data).hexdigest()[:16]}.{image.mime_type.partition('/')[2]}"
        os.makedirs(folder, exist_ok=True)
        disk.write_bytes(os.path.join(folder, name), image.data, self._mode)
        return f"{os.path.basename(folder)}/{name}"

    def write(self, document: Json) -> None:
        """Raises OSError."""
        text = well_formed(json.dumps(document, ensure_ascii=False, indent=2))
        disk.write_bytes(self._path, f"{text}\n".encode(), self._mode)
