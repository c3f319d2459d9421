"""Grids: which runs to make, as TOML. The built-in ones are the files of this folder."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from ....core.errors import InputError, unknown
from ....core.options import Options, checked
from ...reports.paper.facts import NINE

AXES = ("datasets", "backbones", "losses", "samplers", "seeds")
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
Names = Annotated[list[str], Field(min_length=1)]


class Block(Options):
    """Every combination of these axes."""

    datasets: Names = ["synthetic"]
    backbones: Names = ["sasrec"]
    losses: Names = ["bce"]
    samplers: Names = list(NINE)
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1)] = [0]
    set: dict[str, Any] = {}

    def given(self) -> dict[str, Any]:
        return {axis: getattr(self, axis) for axis in AXES if axis in self.model_fields_set}


class GridFile(Block):
    """Its own axes and options are the defaults of its blocks."""

    description: str = ""
    include: list[str] = []
    block: list[Block] = []


def flatten(options: Mapping[str, Any]) -> dict[str, Any]:
    """{"train": {"epochs": 2}} as {"train.epochs": 2}."""
    flat: dict[str, Any] = {}
    for name, value in options.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": inner_value for inner, inner_value in value.items()}
        else:
            flat[name] = value
    return flat


def read(path: Path) -> GridFile:
    try:
        return checked(GridFile, "grid", tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise InputError(f"The grid {path} cannot be used: {error}") from None


def blocks(grid: str | Path, parents: tuple[Path, ...] = ()) -> list[Block]:
    """A grid's blocks, those that it includes first. Paths in a file are relative to it."""
    folder = parents[-1].parent if parents else Path()
    path = BUILT_IN.get(str(grid), folder / grid).resolve()
    if not path.exists() and not path.suffix:
        raise unknown("grid", str(grid), BUILT_IN)
    if path in parents:
        raise InputError(f"The grid {path} includes itself.")
    if not (file := read(path)).model_fields_set:
        raise InputError(f"The grid {path} is empty.")
    found = [
        block.model_copy(update={"set": block.set | flatten(file.set)})
        for name in file.include
        for block in blocks(name, (*parents, path))
    ]
    for block in file.block or ([Block()] if file.given() or not file.include else []):
        axes = file.given() | block.given()
        if "datasets" in axes:
            axes["datasets"] = [_beside(path, name) for name in axes["datasets"]]
        found.append(Block(**axes, set=flatten(file.set) | flatten(block.set)))
    return found


def _beside(grid: Path, dataset: str) -> str:
    from ....datasets.loading import BUILT_IN as DATASETS

    is_path = dataset not in DATASETS and (grid.parent / dataset).exists()
    return str(grid.parent / dataset) if is_path else dataset
