import shutil

import pytest

from crystalcode.engine.shell.sandbox import probe

ABI, PROBLEM = probe.support()
needs_sandbox = pytest.mark.skipif(not ABI, reason=f"there is no sandbox: {PROBLEM}")
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
GIT = "git -c user.name=A -c user.email=a@example.com"
