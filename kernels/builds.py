"""Compiled kernels are kept on disk where that is possible, and compiled afresh where not."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from ..core.cache import cache_folder

# Numba notices a change to a kernel's own file only, not to the helpers that it takes from others.
_SOURCES = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
_FOLDER = Path(numba.config.CACHE_DIR or cache_folder()).absolute()
_FOLDER /= f"kernels-{hashlib.sha256(_SOURCES).hexdigest()[:12]}"


class _OptionalCache(FunctionCache):
    """A full disk or a damaged file costs a compilation, and nothing else."""

    def load_overload(self, *arguments: Any) -> Any:
        with contextlib.suppress(Exception):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(*arguments)


def keep_builds(dispatcher: Any) -> Any:
    """Numba's `cache=True`, but never inside the package, where builds outlive an uninstall."""
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_FOLDER)
    try:
        with contextlib.suppress(OSError, RuntimeError):  # The folder cannot be written.
            _FOLDER.mkdir(parents=True, exist_ok=True)
            cache = _OptionalCache(dispatcher.py_func)
            if Path(cache.cache_path).is_relative_to(_FOLDER):
                dispatcher._cache = cache
    finally:
        numba.config.CACHE_DIR = usual
    return dispatcher
