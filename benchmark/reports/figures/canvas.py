"""What the figures of one report share: its runs, sizes, legends and saving."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..captions import listed, setting
from ..cells import Cell
from ..layout import Layout
from ..style import Style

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
    """The rows of a table, with its first backbone and loss. `cells` are by data set's title."""

    def __init__(self, layout: Layout, rows: Sequence[str], styles: dict[str, Style]) -> None:
        self.layout, self.styles, self.rows = layout, styles, rows
        first = next(panel for panel, cells in layout.cells.items() if cells)
        self.cells: dict[str, dict[str, Cell]] = {}
        for panel, cells in layout.cells.items():
            chosen = {row: cells[row] for row in rows if row in cells}
            if chosen and panel[1:] == first[1:]:
                self.cells[short(layout.title_of(panel, ("dataset",)))] = chosen
        pair = layout.title_of(first, ("backbone", "loss"))
        self.setting = f"{pair}; {setting(layout.conditions, layout.shown[0])}."
        collapsed = [
            f"{layout.rows[row]} on {dataset}"
            for dataset, cells in self.cells.items()
            for row, cell in cells.items()
            if cell.collapsed
        ]
        self.setting += f" A run collapsed: {listed(collapsed)}." if collapsed else ""

    def title(self, row: str) -> str:
        return short(self.layout.rows[row])

    def by_dataset(self, x: str, y: str) -> tuple[Figure, Iterator[tuple[Axes, dict[str, Cell]]]]:
        figure, axes = subplots(list(self.cells))
        for ax in axes:
            ax.set(xlabel=x, ylabel=y)
        return figure, zip(axes, self.cells.values(), strict=True)

    def legend(self, figure: Figure, rows: Iterable[str], markers: bool = False) -> None:
        drawn = set(rows)
        legend(
            figure,
            {self.title(row): self.styles[row] for row in self.rows if row in drawn},
            markers,
        )


def subplots(titles: Sequence[str], most: int = 3) -> tuple[Figure, list[Axes]]:
    """A plot a title, with at most `most` in a row."""
    rows = math.ceil(len(titles) / most)
    columns = math.ceil(len(titles) / rows)
    figure = Figure((WIDTH, 0.7 + rows * (2.0 if columns > 2 else 2.4)), layout="constrained")
    axes = [figure.add_subplot(rows, columns, i + 1, title=t) for i, t in enumerate(titles)]
    return figure, axes


def legend(figure: Figure, styles: dict[str, Style], markers: bool = False) -> None:
    handles = [
        Line2D([], [], color=s.colour, ls="" if markers else s.line, marker=s.marker * markers)
        for s in styles.values()
    ]
    columns = max(1, min(6, 100 // (max(map(len, styles)) + 7)))
    figure.legend(handles, list(styles), loc="outside lower center", ncols=columns)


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
