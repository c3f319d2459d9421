"""The paper's Figure 3, and every sampler's gain over its plainest baseline."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..figures.canvas import (
    WIDTH,
    Canvas,
    Picture,
    add_plot,
    legend_below,
    save,
    short,
    subplots,
    text_inches,
)
from ..metrics import HEADLINE
from ..statistics import percent_change
from ..table import signed
from ..views import View

SLANTED: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}


def losses(canvas: Canvas) -> Picture | None:
    runs = {name: cells["mdcns"] for name, cells in canvas.cells.items() if "mdcns" in cells}
    if not runs:
        return None
    figure, axes = subplots(list(runs))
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
    legend_below(figure, *axes[0].get_legend_handles_labels())
    caption = f"Summed over the two models, and averaged over seeds. {canvas.setting}"
    return save(figure, "figure3", "MDCNS's losses by epoch", caption)


def gains(view: View, rows: list[str]) -> Picture | None:
    changes = {}
    marks: dict[tuple[str, str], str] = {}
    for panel in view.ordered:
        cells, title = view.cells(panel), view.panel_title(panel)
        if "rns" in cells and (others := [row for row in rows if row in cells and row != "rns"]):
            base = cells["rns"].mean(HEADLINE)
            changes[title] = {
                row: percent_change(cells[row].mean(HEADLINE), base) for row in others
            }
            marks |= {(title, row): "‡" * cells[row].collapsed for row in others}
    frame = pd.DataFrame(changes, index=rows).T.dropna(axis=1, how="all")
    if frame.empty:
        return None
    titles = [short(view.title("sampler", row)) for row in frame.columns]
    left, slant = text_inches(map(short, frame.index)), 0.71 * text_inches(titles)
    figure = Figure((WIDTH, 0.45 + slant + 0.21 * len(frame)))
    ax = add_plot(figure, left, 0.3, WIDTH - left - max(0.1, slant - 0.2), 0.21 * len(frame))
    limit = max(1, float(np.nanquantile(frame.abs(), 0.95)))
    ax.pcolormesh(frame, cmap=sns.color_palette("vlag_r", as_cmap=True), vmin=-limit, vmax=limit)
    for (y, x), value in np.ndenumerate(frame.to_numpy()):
        text = signed(value, "+z.0f") + marks.get((frame.index[y], frame.columns[x]), "")
        colour = "white" if abs(value) > 0.7 * limit else "black"
        ax.text(x + 0.5, y + 0.5, text, ha="center", va="center", color=colour, size=7)
    ax.set_xticks(np.arange(frame.shape[1]) + 0.5, titles, **SLANTED)
    ax.set_yticks(np.arange(len(frame)) + 0.5, [*map(short, frame.index)])
    ax.xaxis.tick_top()
    ax.tick_params(length=0)
    ax.invert_yaxis()
    ax.set(frame_on=False, xlabel="Gain over RNS in test NDCG@10, per cent")
    caption = (
        f"Blue is better than RNS, red worse, a dash not run, ‡ collapsed; {view.conditions.label}."
    )
    return save(figure, "gain", "Gain over RNS across the grid", caption)
