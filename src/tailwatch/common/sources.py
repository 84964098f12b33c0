"""Which of Tailwatch's source a piece of code uses, and which libraries are installed."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from tailwatch.common.registry import PACKAGE


def read_modules() -> dict[str, bytes]:
    """The source of every module of the package, as it is on disk now."""
    modules = {}
    for file in PACKAGE.rglob("*.py"):
        parts = ("tailwatch", *file.relative_to(PACKAGE).with_suffix("").parts)
        modules[".".join(parts).removesuffix(".__init__")] = file.read_bytes()
    return modules


def used_by(names: Iterable[str], modules: dict[str, bytes]) -> dict[str, bytes]:
    """The named modules and all that they import."""
    found: dict[str, bytes] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        if name in modules and name not in found:
            found[name] = modules[name]
            pending += [name.rpartition(".")[0], *imports(modules[name])]
    return dict(sorted(found.items()))


@cache
def imports(source: bytes) -> tuple[str, ...]:
    """Every dotted name that the source imports. Relative imports are banned by the linter."""
    try:
        body = ast.parse(source).body
    except SyntaxError:
        return ()  # running the code reports it
    names = []
    for node in _statements(body):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [str(node.module), *(f"{node.module}.{alias.name}" for alias in node.names)]
    return tuple(names)


def _statements(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, ast.expr):
            yield node
            yield from _statements(ast.iter_child_nodes(node))


def installed() -> list[str]:
    """Python's version, and the name and version of every installed library."""
    folders = (Path(entry) for entry in sys.path if entry)
    return [
        sys.version,
        *sorted({d.name for folder in folders for d in folder.glob("*.dist-info")}),
    ]


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
