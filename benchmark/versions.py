"""A version for each sampler and backbone, which changes when its results may."""

import ast
import hashlib
import inspect
import sys

import cloudpickle

from ..backbones.component import Component
from .records import digest

SOURCES: dict[str, str] = {}
"""The text that each plug-in module was loaded from, whatever its file holds by now."""


def version(kind: type[Component], built_in_modules: set[str]) -> str:
    """A built-in's revision number; for a plug-in, a hash of its code and that of its bases."""
    if kind.__module__ in built_in_modules:
        return str(kind.revision)
    parts = [
        getattr(base, "revision", None) if base.__module__ in built_in_modules else _code(base)
        for base in kind.__mro__
        if base.__module__.partition(".")[0] not in ("builtins", "torch", "typing", "abc")
    ]
    return digest(parts)


def _code(kind: type) -> str:
    try:
        text = SOURCES.get(kind.__module__) or inspect.getsource(sys.modules[kind.__module__])
    except (OSError, TypeError, KeyError):
        text = ""
    if "<locals>" not in kind.__qualname__ and (used := used_code(text, kind.__qualname__)):
        return used
    # A notebook's or a function's class has no source of its own. This differs between processes,
    # so its runs are repeated rather than wrongly reused.
    return hashlib.sha256(cloudpickle.dumps(kind)).hexdigest()


def used_code(source: str, name: str) -> str:
    """The statements of a module that `name` depends on, without comments or layout.

    So editing one class leaves the other classes of its file as they were.
    """
    statements = ast.parse(source).body
    needed, kept = {name}, set[ast.stmt]()
    while added := {s for s in statements if s not in kept and _writes(s) & needed}:
        kept |= added
        needed |= {n.id for s in added for n in ast.walk(s) if isinstance(n, ast.Name)}
    return "\n".join(
        ast.unparse(_only(statement, needed)) for statement in statements if statement in kept
    )


def _only(statement: ast.stmt, needed: set[str]) -> ast.stmt:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        statement.names = [alias for alias in statement.names if _writes(alias) & needed]
    return statement


def _writes(node: ast.AST) -> set[str]:
    """The names that a top-level statement binds, or whose objects it may alter."""
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.Name(name, ast.Store()):
            return {name}
        case ast.alias(name, alias):
            return {alias or name.partition(".")[0]}
        case (
            ast.Attribute(owner, _, ast.Store())
            | ast.Subscript(owner, _, ast.Store())
            | ast.Expr(ast.Call(ast.Attribute(owner)))
        ):
            return {part.id for part in ast.walk(owner) if isinstance(part, ast.Name)}
    return {name for child in ast.iter_child_nodes(node) for name in _writes(child)}
