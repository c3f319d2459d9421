"""Where the paper's released scripts run something other than what its text says."""

import csv
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ..cells import Cell, Panel
from ..views import View
from . import facts

DEFAULTS = {"gamma": 1, "tau": 1, "m": 1, "pool": 100}
KUAIRAND_DEFAULTS = DEFAULTS | {"m": 10, "pool": 70}


@dataclass(frozen=True)
class Released:
    """The run that follows the release, for one of the paper's cells."""

    sampler: str
    loss: str
    options: dict[str, Any] = field(default_factory=dict)
    difference: str = ""

    def cell(self, view: View, dataset: str, backbone: str) -> Cell | None:
        for panel, cells in view.panels.items():
            for cell in (
                cells.values() if panel == Panel(dataset, panel.backbone, self.loss) else ()
            ):
                s = cell.settings
                changed = {f"{m.name}.{k}": v for m in s.methods for k, v in m.differences.items()}
                if (s.backbone.name, cell.sampler, changed) == (
                    backbone,
                    self.sampler,
                    self.options,
                ):
                    return cell
        return None


@cache
def as_released() -> dict[tuple[str, str, str, str], Released]:
    """By the paper's data set, backbone, loss and sampler."""
    found = {}
    for row in facts.rows():
        dataset, backbone, loss, sampler = row.cell
        if sampler in ("mixgcf", "mixgcf+", "gnno"):
            found[row.cell] = Released(sampler, "bpr", difference="BPR")
        elif sampler == "srns":
            found[row.cell] = Released("srns-release", loss, difference="its own SRNS")
        elif backbone == "mamba4rec" and sampler != "mdcns":
            found[row.cell] = Released(sampler, loss, {"mamba4rec.states": 32}, "32 states")
        elif (dataset, sampler) == ("lastfm", "dns+"):
            found[row.cell] = Released(sampler, loss, {"dns+.m": 20}, "m=20")
    names = {title: name for name, title in facts.SAMPLER_TITLES.items()}
    with Path(__file__).with_name("released_settings.csv").open(encoding="utf-8") as file:
        for line in csv.DictReader(file):
            sampler = names[line["method"]]
            defaults = KUAIRAND_DEFAULTS if line["dataset"] == "kuairand" else DEFAULTS
            values = {k: float(line[k]) for k in defaults if float(line[k]) != defaults[k]}
            if values:
                options = {f"{sampler}.{name}": value for name, value in values.items()}
                difference = ", ".join(f"{name}={value:g}" for name, value in values.items())
                cell = line["dataset"], line["backbone"], line["loss"], sampler
                found[cell] = Released(sampler, line["loss"], options, difference)
    return found
