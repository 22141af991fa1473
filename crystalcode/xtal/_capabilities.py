"""What this installation can do, found out when asked."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.util import find_spec

from crystalcode import __version__
from crystalcode.xtal._formats import FORMATS
from crystalcode.xtal._parameters import Json
from crystalcode.xtal._verbs import VERBS

# Each library's name on PyPI, and its module.
LIBRARIES = {name: name for name in ("ase", "gemmi", "numpy", "scipy", "spglib")} | {"pillow": "PIL"}
WITHOUT_LIBRARIES = ("capabilities", "list_documents")
HOW_TO_INSTALL = 'In your clone of Crystal Code, and with the Python that runs it, run: pip install ".[xtal]"'
_FEATURES = ("documents", "undo", "change_bursts", "scripts", "mcp", "skill")


def lack() -> str:
    """What is missing and how to get it, or nothing. It imports none of them, so it is quick."""
    missing = [
        name for name, module in LIBRARIES.items() if not (sys.modules.get(module) or find_spec(module))
    ]
    if not missing:
        return ""
    return f"crystal xtal needs the xtal extra, and this lacks {', '.join(missing)}. {HOW_TO_INSTALL}"


def _bundle(name: str) -> Json:
    try:
        return {"name": name, "available": True, "detail": import_module(LIBRARIES[name]).__version__}
    except Exception as error:  # A library built for another numpy fails in many ways.
        return {"name": name, "available": False, "detail": f"{error}. {HOW_TO_INSTALL}"}


def probe() -> Json:
    bundles = [_bundle(name) for name in sorted(LIBRARIES)]
    whole = all(bundle["available"] for bundle in bundles)
    formats = [
        {"name": name, "extensions": list(extensions), "readable": True, "writable": True}
        for name, extensions in FORMATS.items()
    ]
    return {
        "version": __version__,
        "features": list(_FEATURES) if whole else [],
        "engines": [],  # No verb runs another program, so none on PATH is a capability.
        "bundles": bundles,
        "verbs": list(VERBS if whole else WITHOUT_LIBRARIES),
        "formats": formats if whole else [],
    }
