"""A run before its data is read."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...datasets.options import DataOptions
from ..storage.settings import Setup


@dataclass(frozen=True)
class Plan:
    setup: Setup
    data: DataOptions
    """How to read its data, as well as how to prepare it."""
    loss: str
    """As it was asked for, even if the sampler has a loss of its own."""
    given: dict[str, Any]
    """The options that the user set. Tuning leaves a sampler's alone."""
    budget: int | None = None
    search: dict[str, list[Any]] = field(default_factory=dict)

    @cached_property
    def family(self) -> str:
        """The same for plans that differ only in their seed."""
        fixed = sorted(key for key in self.given if key.startswith(f"{self.setup.sampler.name}."))
        tuning = [self.budget, self.search, fixed] if self.budget else None
        return json.dumps([self.setup.treatment, vars(self.data), tuning], default=str)
