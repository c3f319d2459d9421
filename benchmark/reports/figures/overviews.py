"""Figures across data sets, and across groups of targets."""

import numpy as np
from matplotlib.figure import Figure

from ..cells import Cell
from ..layout import Layout
from ..metrics import HEADLINE, metric_title
from ..statistics import rank_methods
from .canvas import WIDTH, Canvas, Picture, add_plot, save, text_inches


def independent_datasets(canvas: Canvas) -> list[dict[str, Cell]]:
    """Real ones with three rows or more. Versions and copies of one file count once."""
    found, taken = [], set[object]()
    for cells in (cells for cells in canvas.cells.values() if len(cells) >= 3):
        record = next(iter(cells.values())).first
        marks = {record.settings.dataset, record.settings.fingerprint}
        if taken.isdisjoint(marks) and record.settings.dataset != "synthetic":
            found.append(cells)
        taken |= marks
    return found


def ranks(canvas: Canvas) -> Picture | None:
    datasets = independent_datasets(canvas)
    names = [row for row in canvas.rows if all(row in cells for cells in datasets)]
    if len(datasets) < 2 or len(names) < 3:
        return None
    found = rank_methods(np.array([[c[name].mean(HEADLINE) for name in names] for c in datasets]))
    order, difference = np.argsort(found.mean_ranks), found.critical_difference
    ranks = found.mean_ranks[order]
    titles = [f"{canvas.title(names[i])} ({found.mean_ranks[i]:.1f})" for i in order]
    figure, left = Figure((WIDTH, 0.8 + 0.22 * len(names))), text_inches(titles) + 0.1
    ax = add_plot(figure, left, 0.48, WIDTH - left - 0.1, 0.22 * len(names))
    ax.set(xlabel="Mean rank (1 is best)", ylim=(-0.6, len(names) - 0.4))
    for y, (index, rank) in enumerate(zip(order, ranks, strict=True)):
        style = canvas.styles[names[index]]
        ax.plot([rank - difference / 2, rank + difference / 2], [y, y], color=style.colour, lw=1.5)
        ax.plot(rank, y, style.marker, color=style.colour, ms=7)
    ax.set_yticks(range(len(names)), titles)
    ax.set_xticks(range(1, len(names) + 1))
    ax.invert_yaxis()
    ax.set_title(f"Critical difference {difference:.2f}; Friedman p = {found.friedman_p:.2g}")
    caption = (
        f"By test NDCG@10 on {len(datasets)} data sets. Each bar is one critical difference "
        "long: samplers whose bars do not overlap differ by Nemenyi's test at 0.05. "
        + canvas.setting
    )
    return save(figure, "critical-difference", "Ranks across data sets", caption)


def by_group(canvas: Canvas, layout: Layout) -> Picture:
    """`layout` is a breakdown of the canvas's table: its metrics are one, in groups of targets."""
    metric = metric_title(next(iter(layout.metrics)).partition("/")[0])
    figure, panels = canvas.by_dataset("", f"Test {metric}")
    drawn = []
    for ax, cells in panels:
        width = 0.8 / len(cells)
        for place, (row, cell) in enumerate(cells.items()):
            style, across = canvas.styles[row], np.arange(3) - 0.4 + width * (place + 0.5)
            means = [cell.mean(name) for name in layout.metrics]
            ax.bar(across, means, width, color=style.colour, lw=0)
            ax.plot(across, means, style.marker, color=style.colour, ms=3.5, mec="white", mew=0.3)
            drawn.append(row)
        ax.set_xticks(range(3), list(layout.metrics.values()))
    canvas.legend(figure, drawn, markers=True)
    return save(figure, layout.name, layout.title, f"{' '.join(layout.notes)} {canvas.setting}")
