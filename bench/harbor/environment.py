"""A Harbor environment without Docker: a scratch root with a few programs, in namespaces of its own.

It is for the task beside it. It builds no image, and shares the machine's network.
"""

import asyncio
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

_PROGRAMS = "bash cat chmod chown env grep gzip id ls mkdir mkfifo rm sh sleep tar timeout uname"
_GLIBC = ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1", "libutil.so.1")  # Beside libc.
_FOLDERS = (
    "app",
    "bin",
    "dev",
    "logs/agent",
    "logs/artifacts",
    "logs/verifier",
    "proc",
    "root",
    "tmp",
    "usr",
)
_VARIABLES = {"PATH": "/bin", "HOME": "/root"}
_HOLD = 'mount --rbind /dev "$0/dev" && mount -t proc proc "$0/proc" && echo ready && read -r _'


class ScratchRoot(BaseEnvironment):
    def __init__(self, *arguments, python: bool = False, **named) -> None:
        """With `python`, the root has this interpreter as `python3`."""
        super().__init__(*arguments, **named)
        self._has_python = python
        self._holder: asyncio.subprocess.Process | None = None
        self._root: Path | None = None

    @staticmethod
    def type() -> str:
        return "scratch-root"

    def _validate_definition(self) -> None:
        if missing := [name for name in ("unshare", "nsenter", "chroot", "ldd") if not shutil.which(name)]:
            raise RuntimeError(f"A scratch root needs Linux with {', '.join(missing)}.")

    def _outside(self, path: object) -> Path:
        return self._root / str(path).lstrip("/")

    def _copy_in(self, source: object, target: object) -> None:
        self._outside(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, self._outside(target))

    def _furnish(self) -> None:
        for folder in _FOLDERS:
            self._outside(folder).mkdir(parents=True)
        self._outside("usr/bin").symlink_to("../bin")
        binaries = [shutil.which(name) for name in _PROGRAMS.split()]
        for path in binaries:
            self._copy_in(path, f"bin/{Path(path).name}")
        if self._has_python:
            python, library = Path(sys.executable).resolve(), sysconfig.get_path("stdlib")
            self._copy_in(python, python)
            self._outside("bin/python3").symlink_to(python)
            unused = shutil.ignore_patterns("site-packages", "test", "__pycache__", "config-*")
            shutil.copytree(library, self._outside(library), ignore=unused)
            binaries += [python, *Path(library).glob("lib-dynload/*.so")]
        linked = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
        libraries = set(map(Path, re.findall(r"(/\S+) \(0x", linked)))
        libc = next(path for path in libraries if path.name == "libc.so.6")
        for path in {*libraries, *map(libc.with_name, _GLIBC)}:
            self._copy_in(path, path)

    async def start(self, force_build: bool) -> None:
        """One process holds the namespaces, so that what a command leaves running lasts until `stop`."""
        self._root = Path(tempfile.mkdtemp(prefix="crystal-root-"))
        self._furnish()
        namespaces = ("--map-root-user", "--mount", "--pid", "--fork", "--kill-child")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._holder = await asyncio.create_subprocess_exec(
            "unshare", *namespaces, "bash", "-c", _HOLD, self._root, **pipes
        )
        if (said := await self._holder.stdout.readline()) != b"ready\n":
            raise RuntimeError(f"This machine allows no scratch root: {said.decode(errors='replace')}")

    async def stop(self, delete: bool) -> None:
        if self._holder:
            await self._holder.communicate(b"\n")  # The kernel ends the namespace's other processes.
        if self._root and delete:
            shutil.rmtree(self._root)
        self._holder = self._root = None

    async def upload_file(self, source_path, target_path) -> None:
        self._copy_in(source_path, target_path)

    async def upload_dir(self, source_dir, target_dir) -> None:
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path, target_path) -> None:
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir) -> None:
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None) -> ExecResult:
        """There is one user, who is root."""
        held = f"/proc/{self._holder.pid}/ns"
        enter = [f"--user={held}/user", f"--mount={held}/mnt", f"--pid={held}/pid_for_children"]
        inside = ["/bin/env", f"--chdir={cwd or '/app'}", "bash", "-c", command]
        process = await asyncio.create_subprocess_exec(
            *(shutil.which("nsenter"), "--preserve-credentials", *enter),
            *(shutil.which("chroot"), self._root, *inside),
            env=_VARIABLES | (self._merge_env(env) or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        out, err = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(
            stdout=out.decode(errors="replace"),
            stderr=err.decode(errors="replace"),
            return_code=process.returncode,
        )
