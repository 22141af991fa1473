"""A read-only root file system with Python, the product and `sh`, in namespaces of its own."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.product import CRYSTAL

UID = 54321
SITE = "/app/packages"
_OUTER = ["unshare", "--map-root-user", "--mount"]
_INNER = ["unshare", f"--map-user={UID}", f"--map-group={UID}", "--pid", "--fork", "--kill-child"]
# Run by the interpreter that `crystal` is installed for. Only what pip would install is taken along.
_SURVEY = """
import importlib.metadata, importlib.util, json, os, re, sys, sysconfig
names, modules = ["crystalcode"], {"crystalcode", "display"}
for name in names:
    try:
        found = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:  # Needed only by another version of Python.
        continue
    needs = {re.match(r"[\\w.-]+", line)[0] for line in found.requires or () if "extra" not in line}
    names += needs - set(names)
    if name != "crystalcode":
        modules |= {file.parts[0].split(".")[0] for file in found.files if file.suffix in (".py", ".so")}
specs = [importlib.util.find_spec(name) for name in modules if name]
packages = [(spec.submodule_search_locations or [spec.origin])[0] for spec in specs]
print(json.dumps([os.path.realpath(sys.executable), sysconfig.get_path("stdlib"), packages]))
"""


def obstacle(scratch):
    """Why there can be no container here, if there cannot."""
    if missing := [name for name in ("unshare", "mount", "ldd") if not shutil.which(name)]:
        return f"a container needs Linux and {', '.join(missing)}"
    script = f'mount --bind -o ro "$0" "$0" && {shlex.join(_INNER)} --mount-proc true'
    tried = subprocess.run([*_OUTER, "sh", "-c", script, scratch], capture_output=True, text=True)
    return f"namespaces are not allowed here: {tried.stderr.strip()}" if tried.returncode else ""


class Container:
    """It has no /etc, no temporary folder and no device but /dev/null. Only /work can be written."""

    def __init__(self, root):
        self.root = root
        survey = subprocess.check_output([Path(CRYSTAL).with_name("python"), "-I", "-c", _SURVEY])
        self.python, library, packages = json.loads(survey)
        binaries = [self.python, "/bin/sh", *Path(library).glob("lib-dynload/*.so")]
        binaries += [path for package in packages for path in Path(package).rglob("*.so")]
        linked = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
        for path in {self.python, "/bin/sh", *re.findall(r"(/\S+) \(0x", linked)}:
            shutil.copy(path, self._place(path))
        self._mounts = {library: library, "/dev/null": "/dev/null"}
        self._mounts |= {f"{SITE}/{Path(package).name}": package for package in packages}
        for inside, outside in self._mounts.items():
            place = self._place(inside)
            place.mkdir(exist_ok=True) if Path(outside).is_dir() else place.touch()
        for folder in ("/proc", "/work", "/home/nobody"):
            self._place(folder).mkdir(exist_ok=True)
        self._place("/bin/python").symlink_to(self.python)
        # Without `site`, nothing else that this Python has installed can be imported.
        launcher = self._place("/bin/crystal")
        launcher.write_text("#!/bin/python -S\nfrom crystalcode.cli.main import main\nmain()\n")
        launcher.chmod(0o755)

    def _place(self, inside):
        path = self.root / inside.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @contextmanager
    def start(self, workspace, arguments, variables, proc=True, stdin=subprocess.DEVNULL):
        """Yields `unshare`, whose only child is the container's process 1."""
        root, mounts = str(self.root), self._mounts | {"/work": str(workspace)}
        steps = [["mount", "--bind", "-o", "ro", root, root]]
        steps += [["mount", "--bind", outside, root + inside] for inside, outside in mounts.items()]
        variables = {"PATH": "/bin", "LC_ALL": "POSIX", "PYTHONPATH": SITE, **variables}
        settings = [f"{name}={value}" for name, value in variables.items()]
        enter = [shutil.which("unshare"), *_INNER[1:], f"--root={root}", "--wd=/work"]
        steps.append(
            ["exec", "env", "-i", *settings, *enter, *["--mount-proc"] * proc, "crystal", *arguments]
        )
        command = [*_OUTER, "sh", "-ec", "\n".join(map(shlex.join, steps))]
        with subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def children(pid):
    listed = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True).stdout
    return [int(word) for word in listed.split()]
