"""Options that name a file. Its content, not its path, is part of a run's key."""

import hashlib
from functools import cache
from pathlib import Path

from ...core.component import Component
from ...core.errors import InputError
from ..storage.settings import Method


def with_files(method: Method, kind: type[Component]) -> Method:
    """The method with its files' full paths and hashes."""
    options, files = dict(method.options), {}
    for name in kind.file_options():
        key = f"{method.name}.{name}"
        if options[name] is None and not hasattr(kind, name):
            raise InputError(f"{kind.__name__} needs a file: set {key}=FILE.")
        if isinstance(options[name], str):
            if not (path := Path(options[name]).expanduser().absolute()).is_file():
                raise InputError(f"{key} must name a file, and there is none at {path}.")
            options[name], files[name] = str(path), _content(path)
    return method.model_copy(update={"options": options, "files": files})


def check_files(method: Method) -> None:
    """Where a run trains, its files must be those that its key stands for."""
    for name, content in method.files.items():
        if not (path := Path(method.options[name])).is_file() or _content(path) != content:
            raise InputError(f"{path} has changed since the command began, or is not on this node.")


def _content(path: Path) -> str:
    status = path.stat()
    return _hash(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hash(path: Path, *status: int) -> str:
    """`status` only tells the cache when to read the file again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
