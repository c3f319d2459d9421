"""A table's rows again: by the target's popularity, by the history's length, and by variety."""

from dataclasses import replace

from . import groups
from .layout import Layout
from .metrics import HEADLINE, LIST_METRICS, metric_title

ABOUT = {
    "popularity": (
        "by the target's popularity",
        "The head, middle and tail of the catalogue each have a third of the training events. "
        "Items in the tail, and in the middle, have at most this many:",
    ),
    "history": (
        "by the length of the history",
        "Each group has about a third of the targets. Short and medium histories have at most:",
    ),
}


def leading_metric(layout: Layout) -> str:
    by_rank = [name for name in layout.metrics if name not in LIST_METRICS]
    return HEADLINE if HEADLINE in by_rank or not by_rank else by_rank[0]


def breakdowns(lead: Layout) -> list[Layout]:
    """None for runs of format 1, which did not store what these need."""
    cells = {
        panel: found
        for panel, found in lead.cells.items()
        if found and all(cell.first.top_counts for cell in found.values())
    }
    if not cells:
        return []
    base = replace(
        lead, cells=cells, columns="datasets", side_by_side=3, ablation_of=None, contests=[]
    )
    metric, layouts = leading_metric(lead), []
    for by, (title, rule) in ABOUT.items():
        limits = {
            lead.title_of(panel, ("dataset",)): groups.bounds(
                next(iter(found.values())).first.held_out, by
            )
            for panel, found in cells.items()
        }
        note = "; ".join(
            f"{name} {pair[0]:,} and {pair[1]:,}" for name, pair in limits.items() if pair
        )
        columns = {f"{metric}/{group}": group.title() for group in groups.GROUPS[by]}
        title = f"{metric_title(metric)} {title}"
        layouts.append(
            replace(base, name=by, title=title, metrics=columns, notes=(f"{rule} {note}.",))
        )
    note = (
        "Coverage is the share of the catalogue that is in some test target's top 10, and Gini the "
        "inequality of how often items are."
    )
    columns = {name: metric_title(name) for name in LIST_METRICS}
    variety = replace(
        base, name="variety", title="Variety of the top 10", metrics=columns, notes=(note,)
    )
    return [*layouts, replace(variety, side_by_side=4)]
