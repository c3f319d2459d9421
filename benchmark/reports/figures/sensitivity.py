"""A metric against the value of an option: in sweeps, and in the trials of tuning."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ...storage.settings import OWN_LOSS
from ..captions import mark_notes, own_loss_notes, setting
from ..metrics import metric_title
from ..names import loss_title, title, titled
from ..studies import Point
from ..style import Style
from ..views import View
from .canvas import Picture, legend, save, short, subplots

MOST_PLOTS = 24


def _tick(value: Any) -> str:
    if isinstance(value, str) and Path(value).is_absolute():  # a file of side information
        return Path(value).name
    return f"{value:g}" if isinstance(value, float) else str(value)


def _axis(ax: Axes, values: list[Any], option: str) -> list[Any]:
    """Sets the distinct values at even steps, numbers in order, and gives them."""
    levels = [value for place, value in enumerate(values) if value not in values[:place]]
    if all(isinstance(level, int | float) for level in levels):
        levels.sort()
    texts = [short(_tick(value)) for value in levels]
    ax.set_xticks(range(len(levels)), texts, rotation=30 if sum(map(len, texts)) > 28 else 0)
    ax.set(xlabel=short(option), xlim=(-0.4, len(levels) - 0.6))
    return levels


def _dataset_title(point: Point) -> str:
    return point.titles.get(point.panel.dataset) or title(point.panel.dataset)


def _row_title(point: Point) -> str:
    return point.titles.get(point.row) or titled(point.row, point.cell.settings.sampler)


def _facts(points: list[Point]) -> list[str]:
    """The backbone, loss and conditions of one plot."""
    first = points[0]
    backbone, loss = first.panel[1:]
    if all(point.cell.settings.loss == OWN_LOSS for point in points):
        loss = OWN_LOSS
    backbone = first.titles.get(backbone) or titled(backbone, first.cell.settings.backbone)
    # Where the split or the schedule is swept, the points have no one value of it.
    each = [setting(point.conditions, point.cell).split("; ") for point in points]
    return [backbone, loss_title(loss), *_in_all(each)]


def _in_all(lists: list[list[str]]) -> list[str]:
    return [text for text in lists[0] if all(text in others for others in lists)]


def _series(ax: Axes, points: list[Point], levels: list[Any], metric: str, style: Style) -> None:
    if not points[0].has_option:
        ax.axhline(points[0].cell.mean(metric), color=style.colour, ls=style.line, lw=1)
        return
    points = sorted(points, key=lambda point: levels.index(point.value))
    across = [levels.index(point.value) for point in points]
    means = [point.cell.mean(metric) for point in points]
    spread = np.nan_to_num([point.cell.deviation(metric) for point in points])
    ax.errorbar(across, means, spread, color=style.colour, ls=style.line, marker=style.marker)
    for x, y, point in zip(across, means, points, strict=True):
        ax.annotate(point.cell.marks, (x, y), (4, 4), textcoords="offset points")


def sweeps(points: list[Point], metric: str, styles: dict[str, Style]) -> Picture | None:
    """Runs that differ in more than their sampler and the swept option get a plot each."""
    alike: dict[tuple[Any, ...], list[Point]] = defaultdict(list)
    for point in points:
        alike[point.option, point.panel, point.conditions].append(point)
    if not (plots := [found for found in alike.values() if any(p.has_option for p in found)]):
        return None
    facts = [_facts(found) for found in plots]
    common = _in_all(facts)
    titles = [
        ", ".join([_dataset_title(found[0]), *(fact for fact in own if fact not in common)])
        for found, own in zip(plots, facts, strict=True)
    ]
    figure, axes = subplots([*map(short, titles)])
    names = {}
    for ax, found in zip(axes, plots, strict=True):
        levels = _axis(ax, [point.value for point in found if point.has_option], found[0].option)
        ax.set_ylabel(f"Test {metric_title(metric)}")
        for row in dict.fromkeys(point.row for point in found):
            own = [point for point in found if point.row == row]
            names[short(_row_title(own[0]))] = styles[row]
            _series(ax, own, levels, metric, styles[row])
    legend(figure, names)
    shown = [point for found in plots for point in found]
    notes = [f"{'; '.join(common)}."] if common else []
    notes.append("The mean over seeds, with bars of one standard deviation.")
    if not all(point.has_option for point in shown):
        notes.append("A level line is a sampler that lacks the option.")
    notes += own_loss_notes({_row_title(point): point.cell for point in shown})
    notes += mark_notes(point.cell for point in shown)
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
