"""regnum from Python: the names in __init__.pyi, and the function that each analysis is named after.

A name is imported when it is first used, so that ``regnum --help`` loads no numerical library.
"""

import ast
from functools import cache
from importlib import import_module

from regnum.pipeline import registry


@cache
def _homes() -> dict[str, str]:
    with open(f"{__file__}i", "rb") as stub:
        imports = [node for node in ast.parse(stub.read()).body if isinstance(node, ast.ImportFrom)]
    entry_points = {name: f"{__name__}.analyses.{name}.api" for name in registry.NAMES}
    return entry_points | {alias.name: node.module for node in imports for alias in node.names}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name not in _homes():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return sorted(_homes())
