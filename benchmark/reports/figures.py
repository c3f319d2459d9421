"""The figures of one view. Each is left out until there are runs for it."""

import io
import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from ..statistics import rank_methods
from .comparisons import percent_change
from .style import Look
from .views import HEADLINE, Cell, Panel, View

WIDTH = 7.0  # inches: a two-column page
THEME: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **{"font.sans-serif": ["DejaVu Sans"], "font.size": 8, "axes.titlesize": 9},
    **{"axes.spines.top": False, "axes.spines.right": False, "lines.linewidth": 1.2},
    **{"text.parse_math": False, "pdf.fonttype": 42, "legend.frameon": False},
}
SLANTED: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
LONGEST_NAME = 36
DIAGNOSTICS = {
    "hardness": "Items outscored",
    "coverage": "Catalogue covered",
    "later_item_share": "User's later items",
}


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes


def pictures(view: View, looks: dict[str, Look]) -> list[Picture]:
    with mpl.rc_context(THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A name in another script.
        a = Artist(view, looks)
        figures = a.losses, a.time, a.validation, a.ranks, a.gains, a.diagnostics, a.sensitivity
        return [picture for draw in figures if (picture := draw())]


class Artist:
    def __init__(self, view: View, looks: dict[str, Look]) -> None:
        self.view, self.looks = view, looks
        sizes = Counter[tuple[str, str]]()
        for panel, cells in view.panels.items():
            sizes[panel[1:]] += len(cells)
        self.pair = max(view.pairs, key=lambda pair: (pair == ("sasrec", "bce"), sizes[pair]))
        found = {dataset: view.cells(Panel(dataset, *self.pair)) for dataset in view.datasets}
        self.cells = {dataset: cells for dataset, cells in found.items() if cells}
        backbone = view.title("backbone", self.pair[0])
        self.setting = f"{backbone}, {self.pair[1].upper()}, {view.schedule} schedule."

    def title(self, axis: str, name: str) -> str:
        return _short(self.view.title(axis, name))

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
            for k in map(self.looks.__getitem__, names)
        ]
        titles = [self.title("sampler", name) for name in names]
        columns = max(1, min(6, 100 // (max(map(len, titles)) + 7)))
        figure.legend(handles, titles, loc="outside lower center", ncols=columns)

    def curves(self, ax: Axes, cells: dict[str, Cell], curve: str) -> None:
        for name, cell in cells.items():
            values, look = cell.curve(curve), self.looks[name]
            marker = look.marker if len(values) == 1 else ""
            ax.plot(
                np.arange(1, len(values) + 1),
                values,
                color=look.colour,
                ls=look.line,
                marker=marker,
            )
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))

    def losses(self) -> Picture | None:
        runs = {name: cells["mdcns"] for name, cells in self.cells.items() if "mdcns" in cells}
        if not runs:
            return None
        figure, axes = self.panels([self.title("dataset", name) for name in runs])
        colour = self.looks["mdcns"].colour
        for ax, cell in zip(axes, runs.values(), strict=True):
            total, ranking = cell.curve("loss"), cell.curve("ranking_loss")
            epochs = np.arange(1, len(total) + 1)
            ax.plot(epochs, total, color=colour, label="Total loss")
            ax.plot(epochs, ranking, color=colour, ls="--", label="Ranking loss")
            ax.fill_between(
                epochs, ranking, total, color=colour, alpha=0.15, lw=0, label="Distillation"
            )
            ax.set(xlabel="Epoch", ylabel="Loss")
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
        caption = f"Summed over the two models, and averaged over seeds. {self.setting}"
        return _save(figure, "figure3", "MDCNS's losses by epoch", caption)

    def time(self) -> Picture:
        figure, panels = self.by_dataset("Seconds to the best epoch", "Test NDCG@10")
        for ax, cells in panels:
            for name, cell in cells.items():
                seconds, look = cell.seconds_to_best, self.looks[name]
                ax.plot(seconds, cell.mean(HEADLINE), look.marker, color=look.colour, ms=7)
            ax.set_xscale("log")
            ax.margins(0.1)
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            ax.xaxis.set_minor_formatter(NullFormatter())
        self.legend(figure, markers=True)
        caption = f"Training time at the fastest seed's pace, without validation. {self.setting}"
        return _save(figure, "accuracy-time", "Accuracy against training time", caption)

    def validation(self) -> Picture:
        figure, panels = self.by_dataset("Epoch", "Validation NDCG@20")
        for ax, cells in panels:
            self.curves(ax, cells, "valid_ndcg@20")
        self.legend(figure)
        caption = f"The mean over seeds, until the first of them stops. {self.setting}"
        return _save(figure, "validation", "Validation curves", caption)

    def diagnostics(self) -> Picture | None:
        if not any("hardness" in c.first.curves for p in self.cells.values() for c in p.values()):
            return None
        figure = Figure((WIDTH, 0.9 + 1.8 * len(self.cells)), layout="constrained")
        grid = figure.subplots(len(self.cells), 3, squeeze=False)
        for axes, (dataset, cells) in zip(grid, self.cells.items(), strict=True):
            axes[0].set_ylabel(self.title("dataset", dataset))
            for ax, (curve, title) in zip(axes, DIAGNOSTICS.items(), strict=True):
                self.curves(ax, cells, curve)
                ax.yaxis.set_major_formatter(PercentFormatter(1))
                ax.set(title=title, xlabel="Epoch")
        self.legend(figure, having="hardness")
        caption = (
            "Measured on one negative a target: the share of the catalogue that it outscores, "
            "the share drawn at least once in the epoch, and how often it is an item that the "
            f"same user takes later in training. {self.setting}"
        )
        return _save(figure, "negatives", "What the negatives are like", caption)

    def ranks(self) -> Picture | None:
        real = [cells for name, cells in self.cells.items() if name != "synthetic"]
        blocks = [cells for cells in real if len(cells) >= 3]
        names = [name for name in self.view.samplers if all(name in cells for cells in blocks)]
        if len(blocks) < 2 or len(names) < 3:
            return None
        found = rank_methods(np.array([[c[name].mean(HEADLINE) for name in names] for c in blocks]))
        order, difference = np.argsort(found.mean_ranks), found.critical_difference
        ranks = found.mean_ranks[order]
        figure = Figure((WIDTH, 1.1 + 0.22 * len(names)), layout="constrained")
        ax = figure.add_subplot(xlabel="Mean rank (1 is best)", ylim=(-0.6, len(names) - 0.4))
        for y, (index, rank) in enumerate(zip(order, ranks, strict=True)):
            look = self.looks[names[index]]
            ax.plot(
                [rank - difference / 2, rank + difference / 2], [y, y], color=look.colour, lw=1.5
            )
            ax.plot(rank, y, look.marker, color=look.colour, ms=7)
        titles = [f"{self.title('sampler', names[i])} ({found.mean_ranks[i]:.1f})" for i in order]
        ax.set_yticks(range(len(names)), titles)
        ax.set_xticks(range(1, len(names) + 1))
        ax.invert_yaxis()
        ax.set_title(f"Critical difference {difference:.2f}; Friedman p = {found.friedman_p:.2g}")
        caption = (
            f"By test NDCG@10 on {len(blocks)} data sets. Each bar is one critical difference "
            "long: samplers whose bars do not overlap differ by Nemenyi's test at 0.05. "
            + self.setting
        )
        return _save(figure, "critical-difference", "Ranks across data sets", caption)

    def gains(self) -> Picture | None:
        view, rows = self.view, {}
        for panel in (Panel(dataset, *pair) for dataset in view.datasets for pair in view.pairs):
            if "rns" in (cells := view.cells(panel)) and len(cells) > 1:
                base = cells["rns"].mean(HEADLINE)
                rows[view.panel_title(panel)] = {
                    view.title("sampler", name): percent_change(cells[name].mean(HEADLINE), base)
                    if name in cells
                    else np.nan
                    for name in view.samplers
                    if name != "rns"
                }
        frame = pd.DataFrame(rows).T.dropna(axis=1, how="all")
        if frame.empty:
            return None
        figure = Figure((WIDTH, 1.3 + 0.21 * len(frame)), layout="constrained")
        ax, limit = figure.add_subplot(), max(1, float(np.nanquantile(frame.abs(), 0.95)))
        ax.pcolormesh(
            frame, cmap=sns.color_palette("vlag_r", as_cmap=True), vmin=-limit, vmax=limit
        )
        for (y, x), value in np.ndenumerate(frame.to_numpy()):
            text = f"{round(value):+d}".replace("-", "−") if np.isfinite(value) else "–"
            colour = "white" if abs(value) > 0.7 * limit else "black"
            size = 7 if frame.shape[1] < 15 else 5.5
            ax.text(
                x + 0.5,
                y + 0.5,
                text,
                ha="center",
                va="center",
                color=colour,
                size=size,
                in_layout=False,
            )
        ax.set_xticks(np.arange(frame.shape[1]) + 0.5, [*map(_short, frame.columns)], **SLANTED)
        ax.set_yticks(np.arange(len(frame)) + 0.5, [*map(_short, frame.index)])
        ax.xaxis.tick_top()
        ax.tick_params(length=0)
        ax.invert_yaxis()
        ax.set(frame_on=False, xlabel="Gain over RNS in test NDCG@10, per cent")
        caption = (
            f"Blue is better than RNS, red worse, a dash not run. {view.schedule.title()} schedule."
        )
        return _save(figure, "gain", "Gain over RNS across the grid", caption)

    def sensitivity(self) -> Picture | None:
        points: dict[tuple[str, str], list[tuple[Any, float, bool]]] = defaultdict(list)
        for tuning in self.view.tunings:
            _, name = self.view.place(tuning.chosen.settings)
            for option, trial in product(tuning.search.space, tuning.trials):
                value = trial.settings.sampler.options[option]
                level = value if isinstance(value, int | float) else str(value)
                change = percent_change(trial.validation, tuning.trials[0].validation)
                points[name, option].append((level, change, trial is tuning.chosen))
        if not points:
            return None
        keys = sorted(points)
        figure, axes = self.panels([self.title("sampler", name) for name, _ in keys])
        for ax, (name, option) in zip(axes, keys, strict=True):
            values, look = {point[0] for point in points[name, option]}, self.looks[name]
            levels = sorted(values, key=lambda level: (isinstance(level, str), level))
            ax.axhline(0, color="0.8", lw=0.8)
            for value, change, chosen in points[name, option]:
                fill = look.colour if chosen else "none"
                ax.plot(levels.index(value), change, look.marker, color=look.colour, mfc=fill, ms=7)
            ax.set_xticks(range(len(levels)), [str(level) for level in levels])
            ax.set(xlabel=option, ylabel="Change, per cent", xlim=(-0.5, len(levels) - 0.5))
        caption = (
            "Each trial's validation NDCG@20 against that of the default, in all tuned settings; a "
            "filled mark was chosen. A trial may change several options at once."
        )
        return _save(figure, "sensitivity", "Sensitivity to options", caption)


def _short(name: str) -> str:
    """Both ends of a name that would crowd out the plot."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


def _save(figure: Figure, name: str, title: str, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=170)
    figure.set_layout_engine("none")  # Once is enough.
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(name, title, caption, png.getvalue(), pdf.getvalue())
