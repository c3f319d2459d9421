"""Figures of training: curves by epoch, and accuracy against time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    FuncFormatter,
    LogLocator,
    MaxNLocator,
    PercentFormatter,
)

from ...storage.records import OWN_CURVES
from ..captions import listed
from ..cells import Cell, usual_hardware
from ..metrics import HEADLINE
from .canvas import Canvas, Picture, save, short, subplots

DIAGNOSTICS = {
    "hardness": "Items outscored",
    "coverage": "Catalogue covered",
    "later_item_share": "User's later items",
}
MOST_LOGS = 12


def _curves(canvas: Canvas, ax: Axes, cells: dict[str, Cell], curve: str) -> list[str]:
    """Gives the rows that have the curve."""
    drawn = [row for row, cell in cells.items() if curve in cell.first.curves]
    for row in drawn:
        values, style = cells[row].curve(curve), canvas.styles[row]
        marker = style.marker if len(values) == 1 else ""
        epochs = np.arange(1, len(values) + 1)
        ax.plot(epochs, values, color=style.colour, ls=style.line, marker=marker)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return drawn


def logs(canvas: Canvas, rows: list[str]) -> Picture | None:
    """The loss of these rows, and what they put in `step.log`."""
    plots = [
        (dataset, curve, own)
        for dataset, cells in canvas.cells.items()
        if (own := {row: cells[row] for row in rows if row in cells})
        for curve in sorted(
            {name for cell in own.values() for name in cell.first.curves} - {*OWN_CURVES}
        )
    ][:MOST_LOGS]
    if not plots:
        return None
    figure, axes = subplots([dataset for dataset, _, _ in plots])
    for ax, (_, curve, cells) in zip(axes, plots, strict=True):
        _curves(canvas, ax, cells, curve)
        ax.set(xlabel="Epoch", ylabel=short(curve))
    canvas.legend(figure, rows)
    caption = f"Each epoch's mean over steps and seeds. {canvas.setting}"
    return save(figure, "logs", "The loss, and what the sampler logs", caption)


def time(canvas: Canvas) -> Picture | None:
    figure, panels = canvas.by_dataset("Seconds to the best epoch", "Test NDCG@10")
    drawn: list[str] = []
    elsewhere: list[str] = []
    for ax, cells in panels:
        hardware = usual_hardware(cells.values())
        for row, cell in cells.items():
            if times := cell.times(hardware):
                style = canvas.styles[row]
                ax.plot(times[1], cell.mean(HEADLINE), style.marker, color=style.colour, ms=7)
            (drawn if times else elsewhere).append(row)
        ax.set_xscale("log")
        ax.margins(0.1)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=6))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.minorticks_off()
    if elsewhere and len(set(drawn)) < 2:
        return None
    canvas.legend(figure, drawn, markers=True)
    caption = f"Training time at the fastest seed's pace, without validation. {canvas.setting}"
    if elsewhere:
        names = listed(map(canvas.title, elsewhere))
        caption += " A plot has one machine's times and none from a shared GPU, "
        caption += f"which leaves out some of {names}."
    return save(figure, "accuracy-time", "Accuracy against training time", caption)


def validation(canvas: Canvas) -> Picture:
    figure, panels = canvas.by_dataset("Epoch", "Validation NDCG@20")
    drawn = [row for ax, cells in panels for row in _curves(canvas, ax, cells, "valid_ndcg@20")]
    canvas.legend(figure, drawn)
    caption = f"The mean over seeds, until the first of them stops. {canvas.setting}"
    return save(figure, "validation", "Validation curves", caption)


def diagnostics(canvas: Canvas) -> Picture | None:
    if not any("hardness" in c.first.curves for p in canvas.cells.values() for c in p.values()):
        return None
    figure, plots = subplots([*DIAGNOSTICS.values()] * len(canvas.cells))
    drawn = []
    for place, (dataset, cells) in enumerate(canvas.cells.items()):
        axes = plots[3 * place : 3 * place + 3]
        axes[0].set_ylabel(dataset)
        for ax, curve in zip(axes, DIAGNOSTICS, strict=True):
            drawn += _curves(canvas, ax, cells, curve)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
            ax.set(xlabel="Epoch")
            if curve == "coverage":  # A difference of a few items must not fill the panel.
                ax.set_ylim(min(ax.get_ylim()[0], 0.9), 1.005)
    canvas.legend(figure, drawn)
    caption = (
        "Measured on one negative a target: the share of the catalogue that it outscores, "
        "the share drawn at least once in the epoch, and how often it is an item that the "
        f"same user takes later in training. {canvas.setting}"
    )
    return save(figure, "negatives", "What the negatives are like", caption)
