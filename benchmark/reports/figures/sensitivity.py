"""A metric against the value of an option: in sweeps, and in the trials of tuning."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..captions import mark_notes
from ..metrics import metric_title
from ..names import title, titled
from ..studies import Point
from ..style import Style
from ..views import View
from .canvas import Picture, legend, save, short, subplots

MOST_PLOTS = 24


def _axis(ax: Axes, values: list[Any], option: str) -> list[Any]:
    """Sets the distinct values at even steps, numbers in order, and gives them."""
    levels = [value for place, value in enumerate(values) if value not in values[:place]]
    if all(isinstance(level, int | float) for level in levels):
        levels.sort()
    texts = [f"{v:g}" if isinstance(v, float) else short(str(v).rpartition("/")[2]) for v in levels]
    ax.set_xticks(range(len(levels)), texts, rotation=30 if sum(map(len, texts)) > 28 else 0)
    ax.set(xlabel=short(option), xlim=(-0.4, len(levels) - 0.6))
    return levels


def sweeps(points: list[Point], metric: str, styles: dict[str, Style]) -> Picture | None:
    plots: dict[tuple[Any, ...], list[Point]] = defaultdict(list)
    for point in points:
        plots[point.option, point.panel].append(point)
    plots = {key: found for key, found in plots.items() if any(p.value is not None for p in found)}
    if not plots:
        return None
    pairs = {panel[1:] for _, panel in plots}
    titles = [
        title(panel.dataset) + f", {title(panel.backbone)}, {panel.loss.upper()}" * (len(pairs) > 1)
        for _, panel in plots
    ]
    figure, axes = subplots([*map(short, titles)])
    names = {}
    for ax, ((option, _), found) in zip(axes, plots.items(), strict=True):
        levels = _axis(ax, [point.value for point in found if point.value is not None], option)
        ax.set_ylabel(f"Test {metric_title(metric)}")
        for row in dict.fromkeys(point.row for point in found):
            own, style = [point for point in found if point.row == row], styles[row]
            names[short(titled(row, own[0].cell.settings.sampler))] = style
            if own[0].value is None:
                ax.axhline(own[0].cell.mean(metric), color=style.colour, ls=style.line, lw=1)
                continue
            own.sort(key=lambda point: levels.index(point.value))
            across = [levels.index(point.value) for point in own]
            means = [point.cell.mean(metric) for point in own]
            spread = np.nan_to_num([point.cell.deviation(metric) for point in own])
            ax.errorbar(
                across, means, spread, color=style.colour, ls=style.line, marker=style.marker
            )
            for x, y, point in zip(across, means, own, strict=True):
                ax.annotate(point.cell.marks, (x, y), (4, 4), textcoords="offset points")
    legend(figure, names)
    notes = [
        "The mean over seeds, with bars of one standard deviation.",
        *["A level line is a sampler that lacks the option."]
        * any(p.value is None for p in points),
        *([f"{title(b)}, {loss.upper()}." for b, loss in pairs] if len(pairs) == 1 else []),
        *mark_notes(point.cell for point in points),
    ]
    return save(figure, "sensitivity", "Sensitivity to options", " ".join(notes))


def trials(view: View, styles: dict[str, Style], name: str) -> Picture | None:
    plots = [(tuning, key) for tuning in view.tunings for key in tuning.search.space]
    plots.sort(key=lambda plot: plot[0].default.label)
    if not (shown := plots[:MOST_PLOTS]):
        return None
    places = [view.place(tuning.default) for tuning, _ in shown]
    titles = [
        f"{view.title('sampler', row)}, {view.title('dataset', p.dataset)}" for p, row in places
    ]
    figure, axes = subplots([*map(short, titles)], most=3)
    for ax, (tuning, key), (_, row) in zip(axes, shown, places, strict=True):
        values, style = [trial.settings.values[key] for trial in tuning.trials], styles[row]
        levels = _axis(ax, values, key)
        ax.set_ylabel("Validation NDCG@20")
        for value, trial in zip(values, tuning.trials, strict=True):
            fill = style.colour if trial is tuning.chosen else "none"
            ax.plot(
                levels.index(value),
                trial.validation,
                style.marker,
                color=style.colour,
                mfc=fill,
                ms=7,
            )
    caption = "Each trial; a filled mark was chosen. A trial may change several options at once."
    caption += " tuning.csv has the other searches." * (len(plots) > len(shown))
    return save(figure, name, "The trials of tuning", caption)
