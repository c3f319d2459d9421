"""Options that name a file. Its content, not its path, is part of a run's key."""

import hashlib
from functools import cache
from pathlib import Path

from ...core.component import Component
from ...core.errors import InputError
from ..storage.settings import Method, digest


def with_files(method: Method, kind: type[Component]) -> Method:
    """The method with its files' full paths and hashes."""
    options, files = dict(method.options), {}
    for name in kind.file_options():
        key = f"{method.name}.{name}"
        if options[name] is None and not hasattr(kind, name):
            raise InputError(f"{kind.__name__} needs a file: set {key}=FILE.")
        paths = [Path(given).expanduser().absolute() for given in method.paths(name)]
        for path in paths:
            if not path.is_file():
                raise InputError(f"{key} must name a file, and there is none at {path}.")
        if paths:
            options[name] = str(paths[0]) if isinstance(options[name], str) else [*map(str, paths)]
            files[name] = digest([*map(_content, paths)])
    return method.model_copy(update={"options": options, "files": files})


def check_files(method: Method) -> None:
    """Where a run trains, its files must be those that its key stands for."""
    for name, hashed in method.files.items():
        paths = [*map(Path, method.paths(name))]
        if not all(map(Path.is_file, paths)) or digest([*map(_content, paths)]) != hashed:
            raise InputError(
                f"the file of {name} has changed since the command began, or is not on this node."
            )


def _content(path: Path) -> str:
    status = path.stat()
    return _hash(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hash(path: Path, *status: int) -> str:
    """`status` only tells the cache when to read the file again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
