"""Figures of training: curves by epoch, and accuracy against time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    PercentFormatter,
)

from ..views import HEADLINE, Cell
from .canvas import WIDTH, Canvas, Picture, save

DIAGNOSTICS = {
    "hardness": "Items outscored",
    "coverage": "Catalogue covered",
    "later_item_share": "User's later items",
}


def _curves(canvas: Canvas, ax: Axes, cells: dict[str, Cell], curve: str) -> None:
    for name, cell in cells.items():
        values, style = cell.curve(curve), canvas.styles[name]
        marker = style.marker if len(values) == 1 else ""
        ax.plot(
            np.arange(1, len(values) + 1), values, color=style.colour, ls=style.line, marker=marker
        )
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def losses(canvas: Canvas) -> Picture | None:
    runs = {name: cells["mdcns"] for name, cells in canvas.cells.items() if "mdcns" in cells}
    if not runs:
        return None
    figure, axes = canvas.panels([canvas.title("dataset", name) for name in runs])
    colour = canvas.styles["mdcns"].colour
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
    caption = f"Summed over the two models, and averaged over seeds. {canvas.setting}"
    return save(figure, "figure3", "MDCNS's losses by epoch", caption)


def time(canvas: Canvas) -> Picture:
    figure, panels = canvas.by_dataset("Seconds to the best epoch", "Test NDCG@10")
    for ax, cells in panels:
        for name, cell in cells.items():
            seconds, style = cell.seconds_to_best, canvas.styles[name]
            ax.plot(seconds, cell.mean(HEADLINE), style.marker, color=style.colour, ms=7)
        ax.set_xscale("log")
        ax.margins(0.1)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    canvas.legend(figure, markers=True)
    caption = f"Training time at the fastest seed's pace, without validation. {canvas.setting}"
    return save(figure, "accuracy-time", "Accuracy against training time", caption)


def validation(canvas: Canvas) -> Picture:
    figure, panels = canvas.by_dataset("Epoch", "Validation NDCG@20")
    for ax, cells in panels:
        _curves(canvas, ax, cells, "valid_ndcg@20")
    canvas.legend(figure)
    caption = f"The mean over seeds, until the first of them stops. {canvas.setting}"
    return save(figure, "validation", "Validation curves", caption)


def diagnostics(canvas: Canvas) -> Picture | None:
    if not any("hardness" in c.first.curves for p in canvas.cells.values() for c in p.values()):
        return None
    figure = Figure((WIDTH, 0.9 + 1.8 * len(canvas.cells)), layout="constrained")
    grid = figure.subplots(len(canvas.cells), 3, squeeze=False)
    for axes, (dataset, cells) in zip(grid, canvas.cells.items(), strict=True):
        axes[0].set_ylabel(canvas.title("dataset", dataset))
        for ax, (curve, title) in zip(axes, DIAGNOSTICS.items(), strict=True):
            _curves(canvas, ax, cells, curve)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
            ax.set(title=title, xlabel="Epoch")
            if curve == "coverage":  # A difference of a few items must not fill the panel.
                ax.set_ylim(min(ax.get_ylim()[0], 0.9), 1.005)
    canvas.legend(figure, having="hardness")
    caption = (
        "Measured on one negative a target: the share of the catalogue that it outscores, "
        "the share drawn at least once in the epoch, and how often it is an item that the "
        f"same user takes later in training. {canvas.setting}"
    )
    return save(figure, "negatives", "What the negatives are like", caption)
