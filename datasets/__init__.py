"""Files to sequences, sequences to splits, and splits to batches."""

__lazy_modules__ = ["nsbench.datasets.loading"]  # The readers' libraries are slow to import.

from ..core.errors import InputError
from .loading import load
from .sequences import Sequences, Split

__all__ = ["InputError", "Sequences", "Split", "load"]
