"""`--list`: everything that a command can name."""

from collections.abc import Iterable

from pydantic import BaseModel
from rich.table import Table

from ...core.terminal import Terminal
from ...datasets.catalogue import SOURCES, SYNTHETIC
from ...datasets.options import DataOptions
from ...samplers.losses import LOSSES
from ..plugins.registry import Registry
from ..training.options import Training
from . import grids


def _first_line(documented: object) -> str:
    return (documented.__doc__ or "").strip().partition("\n")[0]


def show(registry: Registry, console: Terminal) -> None:
    def table(header: list[str], rows: Iterable[Iterable[str]]) -> None:
        shown = Table(*header, box=None, pad_edge=False)
        shown.columns[0].no_wrap = True
        for row in rows:
            shown.add_row(*row)
        console.print(shown, "")

    for title, kinds in ("Sampler", registry.samplers), ("Backbone", registry.backbones):
        rows = []
        for name, kind in kinds.items():
            options = registry.method(name, {}).options
            text = " ".join(f"{option}={value}" for option, value in options.items())
            if space := getattr(kind, "space", None):
                text += f" (--tune searches {', '.join(space)})"
            rows.append((name, _first_line(kind), text))
        table([title, "", "Options, for --set NAME.OPTION=VALUE"], rows)
    table(["Loss", ""], [(name, _first_line(loss)) for name, loss in LOSSES.items()])
    datasets = [(name, source.about, source.file) for name, source in SOURCES.items()]
    table(["Data set", "", "File"], [*datasets, (SYNTHETIC, "Generated, with a planted structure")])
    table(["Grid", ""], [(name, grids.read(p).description) for name, p in grids.BUILT_IN.items()])
    groups: dict[str, type[BaseModel]] = {"train": Training, "data": DataOptions}
    table(
        ["Option", "Default", ""],
        [
            (f"{group}.{name}", "" if f.default is None else str(f.default), f.description or "")
            for group, model in groups.items()
            for name, f in model.model_fields.items()
        ],
    )
