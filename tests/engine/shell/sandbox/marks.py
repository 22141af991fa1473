import shutil

import pytest

from crystalcode.engine.shell.sandbox import levels, probe

ABI, PROBLEM = probe.support()
needs_sandbox = pytest.mark.skipif(not ABI, reason=f"there is no sandbox: {PROBLEM}")
NO_NAMESPACES = PROBLEM or levels.missing_namespaces()
needs_namespaces = pytest.mark.skipif(bool(NO_NAMESPACES), reason=NO_NAMESPACES)
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
GIT = "git -c user.name=A -c user.email=a@example.com"
