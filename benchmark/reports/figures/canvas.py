"""What the figures of one report share: its runs, sizes, legends and saving."""

import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from ..captions import listed, own_loss_notes, setting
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
        drawn = {layout.rows[r]: cell for cells in self.cells.values() for r, cell in cells.items()}
        self.setting = " ".join([self.setting, *own_loss_notes(drawn)])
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
    """A plot a title, with at most `most` in a row.

    Margins are fixed: Matplotlib's own layout takes longer than the drawing.
    """
    rows = math.ceil(len(titles) / most)
    columns = math.ceil(len(titles) / rows)
    width, height = WIDTH / columns, 2.1 if columns > 2 else 2.5
    figure = Figure((WIDTH, rows * height))
    axes = []
    for place, title in enumerate(titles):
        row, column = divmod(place, columns)
        left, bottom = column * width + 0.66, (rows - 1 - row) * height + 0.48
        axes.append(add_plot(figure, left, bottom, width - 0.74, height - 0.76))
        axes[-1].set_title(title, y=1)  # With a place given, Matplotlib does not look for one.
        axes[-1].yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, axes


def add_plot(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """In inches."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


def text_inches(texts: Iterable[str]) -> float:
    """Room for the longest, in the figures' font."""
    return (
        0.1
        + max(
            text_to_path.get_text_width_height_descent(text, FontProperties(), False)[0]
            for text in texts
        )
        / 72
    )


def legend(figure: Figure, styles: dict[str, Style], markers: bool = False) -> None:
    handles = [
        Line2D([], [], color=s.colour, ls="" if markers else s.line, marker=s.marker * markers)
        for s in styles.values()
    ]
    legend_below(figure, handles, list(styles))


def legend_below(figure: Figure, handles: Sequence[Artist], names: list[str]) -> None:
    """Makes the figure taller by the legend's rows."""
    columns = max(1, min(6, 110 // (max(map(len, names)) + 7)))
    height, added = figure.get_figheight(), 0.1 + 0.17 * math.ceil(len(names) / columns)
    figure.set_figheight(height + added)
    for ax in figure.axes:
        box, scale = ax.get_position(), height / (height + added)
        ax.set_position((box.x0, 1 - (1 - box.y0) * scale, box.width, box.height * scale))
    figure.legend(handles, names, loc="lower center", ncols=columns, borderaxespad=0.1)


def short(name: str) -> str:
    """Both ends of a name that would crowd out the plot."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def save(figure: Figure, name: str, title: str, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=170)
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, title, caption, png.getvalue(), pdf.getvalue())
