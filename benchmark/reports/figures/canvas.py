"""What the figures of one view share: its runs, sizes, legends and saving."""

import io
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..style import Style
from ..views import Cell, Panel, View

WIDTH = 7.0  # inches: a two-column page
THEME: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **{"font.sans-serif": ["DejaVu Sans"], "font.size": 8, "axes.titlesize": 9},
    **{"axes.spines.top": False, "axes.spines.right": False, "lines.linewidth": 1.2},
    **{"text.parse_math": False, "pdf.fonttype": 42, "legend.frameon": False},
}
LONGEST_NAME = 36


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes


class Canvas:
    """`cells` are the runs of one backbone and loss: SASRec with BCE, or else the fullest."""

    def __init__(self, view: View, styles: dict[str, Style]) -> None:
        self.view, self.styles = view, styles
        sizes = Counter[tuple[str, str]]()
        for panel, cells in view.panels.items():
            sizes[panel[1:]] += len(cells)
        self.pair = max(view.pairs, key=lambda pair: (pair == ("sasrec", "bce"), sizes[pair]))
        found = {dataset: view.cells(Panel(dataset, *self.pair)) for dataset in view.datasets}
        self.cells = {dataset: cells for dataset, cells in found.items() if cells}
        backbone = view.title("backbone", self.pair[0])
        self.setting = f"{backbone}, {self.pair[1].upper()}, {view.schedule} schedule."

    def title(self, axis: str, name: str) -> str:
        return short(self.view.title(axis, name))

    def panels(self, titles: Sequence[str], most: int = 3) -> tuple[Figure, list[Axes]]:
        rows = math.ceil(len(titles) / most)
        columns = math.ceil(len(titles) / rows)
        figure = Figure((WIDTH, 0.7 + rows * (2.0 if columns > 2 else 2.4)), layout="constrained")
        axes = [figure.add_subplot(rows, columns, i + 1, title=t) for i, t in enumerate(titles)]
        return figure, axes

    def by_dataset(self, x: str, y: str) -> tuple[Figure, Iterator[tuple[Axes, dict[str, Cell]]]]:
        figure, axes = self.panels([self.title("dataset", name) for name in self.cells])
        for ax in axes:
            ax.set(xlabel=x, ylabel=y)
        return figure, zip(axes, self.cells.values(), strict=True)

    def legend(self, figure: Figure, markers: bool = False, having: str | None = None) -> None:
        names = [
            name
            for name in self.view.samplers
            if any(
                name in cells and (not having or having in cells[name].first.curves)
                for cells in self.cells.values()
            )
        ]
        handles = [
            Line2D([], [], color=k.colour, ls="" if markers else k.line, marker=k.marker * markers)
            for k in map(self.styles.__getitem__, names)
        ]
        titles = [self.title("sampler", name) for name in names]
        columns = max(1, min(6, 100 // (max(map(len, titles)) + 7)))
        figure.legend(handles, titles, loc="outside lower center", ncols=columns)


def short(name: str) -> str:
    """Both ends of a name that would crowd out the plot."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def save(figure: Figure, name: str, title: str, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=170)
    figure.set_layout_engine("none")  # Once is enough.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, title, caption, png.getvalue(), pdf.getvalue())
