"""Grids, training, stored results and reports."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import IncompleteError, run
    from .training.trained import load_model

__all__ = ["IncompleteError", "load_model", "run"]


def __getattr__(name: str) -> Any:
    """Imported on demand, so that `--help` and the reports do without torch."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(
        import_module(".training.trained" if name == "load_model" else ".api", __name__), name
    )
