"""Importing a module's names only when they are used, so that s01 never loads what s15 needs."""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def typed_imports(file: Path) -> dict[str, str]:
    """Map each name that `file` imports under `if TYPE_CHECKING:` to the module that defines it."""
    [block] = (node for node in ast.parse(file.read_bytes()).body if isinstance(node, ast.If))
    imports = (node for node in block.body if isinstance(node, ast.ImportFrom))
    return {each.name: str(node.module) for node in imports for each in node.names}


def on_first_use(file: str) -> tuple[Callable[[str], object], list[str]]:
    """Return a `__getattr__` and an `__all__` that offer those names at run time too."""
    homes = typed_imports(Path(file))

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"{file} has no name {name!r}")
        return getattr(import_module(homes[name]), name)

    return find, list(homes)
