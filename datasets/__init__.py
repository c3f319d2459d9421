"""Files to sequences, sequences to splits, and splits to batches."""

from typing import TYPE_CHECKING, Any

from ..core.errors import InputError
from .sequences import Sequences, Split

if TYPE_CHECKING:
    from .loading import load

__all__ = ["InputError", "Sequences", "Split", "load"]


def __getattr__(name: str) -> Any:
    if name == "load":  # On demand: the readers' libraries are slow to import.
        from .loading import load

        return load
    raise AttributeError(name)
