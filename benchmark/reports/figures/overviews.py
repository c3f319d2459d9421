"""Figures across data sets, settings and trials."""

from collections import defaultdict
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from ..statistics import percent_change, rank_methods
from ..table import signed
from ..views import HEADLINE
from .canvas import WIDTH, Canvas, Picture, save, short

SLANTED: dict[str, Any] = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}


def ranks(canvas: Canvas) -> Picture | None:
    real = [cells for name, cells in canvas.cells.items() if name != "synthetic"]
    bands = [cells for cells in real if len(cells) >= 3]
    names = [name for name in canvas.view.samplers if all(name in cells for cells in bands)]
    if len(bands) < 2 or len(names) < 3:
        return None
    found = rank_methods(np.array([[c[name].mean(HEADLINE) for name in names] for c in bands]))
    order, difference = np.argsort(found.mean_ranks), found.critical_difference
    ranks = found.mean_ranks[order]
    figure = Figure((WIDTH, 1.1 + 0.22 * len(names)), layout="constrained")
    ax = figure.add_subplot(xlabel="Mean rank (1 is best)", ylim=(-0.6, len(names) - 0.4))
    for y, (index, rank) in enumerate(zip(order, ranks, strict=True)):
        style = canvas.styles[names[index]]
        ax.plot([rank - difference / 2, rank + difference / 2], [y, y], color=style.colour, lw=1.5)
        ax.plot(rank, y, style.marker, color=style.colour, ms=7)
    titles = [f"{canvas.title('sampler', names[i])} ({found.mean_ranks[i]:.1f})" for i in order]
    ax.set_yticks(range(len(names)), titles)
    ax.set_xticks(range(1, len(names) + 1))
    ax.invert_yaxis()
    ax.set_title(f"Critical difference {difference:.2f}; Friedman p = {found.friedman_p:.2g}")
    caption = (
        f"By test NDCG@10 on {len(bands)} data sets. Each bar is one critical difference "
        "long: samplers whose bars do not overlap differ by Nemenyi's test at 0.05. "
        + canvas.setting
    )
    return save(figure, "critical-difference", "Ranks across data sets", caption)


def gains(canvas: Canvas) -> Picture | None:
    view, rows = canvas.view, {}
    for panel in view.ordered:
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
    ax.pcolormesh(frame, cmap=sns.color_palette("vlag_r", as_cmap=True), vmin=-limit, vmax=limit)
    for (y, x), value in np.ndenumerate(frame.to_numpy()):
        text = signed(value, "+z.0f")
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
    ax.set_xticks(np.arange(frame.shape[1]) + 0.5, [*map(short, frame.columns)], **SLANTED)
    ax.set_yticks(np.arange(len(frame)) + 0.5, [*map(short, frame.index)])
    ax.xaxis.tick_top()
    ax.tick_params(length=0)
    ax.invert_yaxis()
    ax.set(frame_on=False, xlabel="Gain over RNS in test NDCG@10, per cent")
    caption = (
        f"Blue is better than RNS, red worse, a dash not run. {view.schedule.title()} schedule."
    )
    return save(figure, "gain", "Gain over RNS across the grid", caption)


def sensitivity(canvas: Canvas) -> Picture | None:
    points: dict[tuple[str, str], list[tuple[Any, float, bool]]] = defaultdict(list)
    for tuning in canvas.view.tunings:
        _, name = canvas.view.place(tuning.chosen.settings)
        for option, trial in product(tuning.search.space, tuning.trials):
            value = trial.settings.sampler.options[option]
            level = value if isinstance(value, int | float) else str(value)
            change = percent_change(trial.validation, tuning.trials[0].validation)
            points[name, option].append((level, change, trial is tuning.chosen))
    if not points:
        return None
    keys = sorted(points)
    figure, axes = canvas.panels([canvas.title("sampler", name) for name, _ in keys])
    for ax, (name, option) in zip(axes, keys, strict=True):
        values, style = {point[0] for point in points[name, option]}, canvas.styles[name]
        levels = sorted(values, key=lambda level: (isinstance(level, str), level))
        ax.axhline(0, color="0.8", lw=0.8)
        for value, change, chosen in points[name, option]:
            fill = style.colour if chosen else "none"
            ax.plot(levels.index(value), change, style.marker, color=style.colour, mfc=fill, ms=7)
        ax.set_xticks(range(len(levels)), [str(level) for level in levels])
        ax.set(xlabel=option, ylabel="Change, per cent", xlim=(-0.5, len(levels) - 0.5))
    caption = (
        "Each trial's validation NDCG@20 against that of the default, in all tuned settings; a "
        "filled mark was chosen. A trial may change several options at once."
    )
    return save(figure, "sensitivity", "Sensitivity to options", caption)
