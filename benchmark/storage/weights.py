"""A run's best weights on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...core.files import replacing

# No parameter's name has a space.
ITEM_IDS, PROBE = "item ids", "probe queries"


@dataclass(frozen=True)
class Weights:
    parameters: dict[str, NDArray[Any]]
    item_ids: list[str]
    probe: NDArray[Any] | None
    """The model's queries for fixed histories: later code must give the same. Not in format 1."""

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            **self.parameters,
            ITEM_IDS: np.array(self.item_ids),
            PROBE: self.probe,
        }
        with replacing(path) as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            arrays = dict(file)
        item_ids, probe = arrays.pop(ITEM_IDS).tolist(), arrays.pop(PROBE, None)
        return cls(arrays, item_ids, probe)
