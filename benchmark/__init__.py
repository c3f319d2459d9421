"""Grids, training, stored results and reports."""

# Imported on first use, so that `--help` and the reports do without torch.
__lazy_modules__ = ["nsbench.benchmark.api", "nsbench.benchmark.training.trained"]

from .api import IncompleteError, run
from .training.trained import load_model

__all__ = ["IncompleteError", "load_model", "run"]
