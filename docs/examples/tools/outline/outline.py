import ast
from pathlib import Path

from crystalcode.api import tool


@tool
def outline(path: Path, private: bool = False) -> str:
    """List the classes and functions of a Python file, with their line numbers."""
    kinds = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
    found = sorted((n.lineno, n.name) for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, kinds))
    return "\n".join(f"{line}: {name}" for line, name in found if private or not name.startswith("_"))
