"""Tables of what lies behind the comparisons: the data, tuning and other settings."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd

from .captions import mark_notes
from .metrics import HEADLINE
from .statistics import percent_change
from .table import MISSING, Band, Entry, Table, entries, p_value, signed
from .views import Conditions, View

TARGETS = "train_targets", "valid_targets", "test_targets"


def data_table(view: View, printed: Mapping[str, tuple[int, int, int]], notes: str = "") -> Table:
    """`printed` has the users, items and events of data sets as a paper gives them."""
    bands, tidy = [], []
    for name in dict.fromkeys([*printed, *view.datasets]):
        cells = (c for p, found in view.panels.items() if p.dataset == name for c in found.values())
        sources: dict[str, dict[str, object] | None] = {"here": None}
        if cell := next(cells, None):
            data = cell.first.data
            sources["here"] = {
                **_sizes(data.kept.users, data.kept.items, data.kept.events),
                "events_read": data.read.events,
                "repeats_removed": data.repeats_removed,
                "core_removed": data.core_removed,
                "tied_share": data.tied_share,
                **dict(zip(TARGETS, data.targets, strict=True)),
                "repeated_share": data.repeated_share,
                "untrained_share": data.untrained_share,
            }
        if name in printed:
            sources["paper"] = _sizes(*printed[name])
        shown = "{users:,} {items:,} {interactions:,} {mean_length:.1f} {sparsity:.2%}"
        rows = [
            entries(*[source] * bool(printed), *(shown.format(**v).split() if v else [MISSING] * 5))
            for source, v in sources.items()
        ]
        bands.append(Band(view.title("dataset", name), rows))
        tidy += [{"dataset": name, "source": source, **(v or {})} for source, v in sources.items()]
    texts = ["Data set", "Source"] if printed else ["Data set"]
    header = [*texts, "Users", "Items", "Interactions", "Mean length", "Sparsity"]
    frame, notes = pd.DataFrame(tidy).convert_dtypes(), f"After filtering. {notes}".strip()
    return Table("table2", "Data sets", notes, header, bands, frame, len(texts))


def _sizes(users: int, items: int, events: int) -> dict[str, object]:
    counts = {"users": users, "items": items, "interactions": events}
    return {**counts, "mean_length": events / users, "sparsity": 1 - events / (users * items)}


def tuning_table(view: View) -> Table:
    bands: dict[str, Band] = {}
    tidy = []
    for tuned in sorted(view.tunings, key=lambda tuned: tuned.default.label):
        search, best = tuned.search, tuned.chosen
        panel, sampler = view.place(tuned.default)
        names = {key: key.removeprefix(f"{tuned.default.sampler.name}.") for key in search.space}
        space = "; ".join(f"{names[k]}: {', '.join(map(str, v))}" for k, v in search.space.items())
        choice = ", ".join(f"{name}={best.settings.values[key]}" for key, name in names.items())
        default = next((t.validation for t in tuned.trials if t.key == tuned.default.key), np.nan)
        scores = signed(default, ".4f"), f"{best.validation:.4f}"
        title = view.panel_title(panel)
        row = entries(
            view.title("sampler", sampler), choice or "default", len(tuned.trials), *scores
        )
        bands.setdefault(title, Band(title, [])).rows.append(row)
        for number, trial in enumerate(tuned.trials, 1):
            values = {key: trial.settings.values[key] for key in names}
            changed = [f"{names[k]}={v}" for k, v in values.items() if v != tuned.default.values[k]]
            tidy.append(
                panel._asdict()
                | {
                    "sampler": sampler,
                    "budget": search.budget,
                    "space": space,
                    "trial": number,
                    "options": ", ".join(changed),
                    "valid_ndcg@20": trial.validation,
                    "chosen": trial is best,
                    "key": trial.stored_key,
                }
            )
    notes = (
        f"Each sampler had {view.conditions.tuning}, on the first seed, or all of its space "
        "if that is smaller; the first is its default. The last two columns are validation "
        "NDCG@20, on which the choice was made. The CSV has every trial and each space."
    )
    header = ["Setting", "Sampler", "Choice", "Trials", "Default", "Chosen"]
    return Table("tuning", "Tuning", notes, header, list(bands.values()), pd.DataFrame(tidy), 3)


def settings_table(main: View, others: list[View]) -> Table:
    """The one place where other settings of a protocol stand side by side, to show their effect."""
    bands: dict[str, Band] = {}
    tidy, shown = [], []
    others = [view for view in others if view.conditions.protocol == main.conditions.protocol]
    plainest = sorted(
        others, key=lambda v: (len(v.conditions.changes), v.conditions.budget or 0, v.folder)
    )
    for number, view in enumerate(plainest):
        for panel, name in product(view.ordered, view.samplers):
            having = [v for v in (main, *plainest[:number]) if name in v.cells(panel)]
            if name not in view.cells(panel) or not having:
                continue
            base = min(
                having, key=lambda v: (v is not main, _distance(v.conditions, view.conditions))
            )
            pair = [base.cells(panel)[name], view.cells(panel)[name]]
            shown += pair
            before, after = (cell.mean(HEADLINE) for cell in pair)
            paired = pair[0].settings.fingerprint == pair[1].settings.fingerprint
            p = pair[1].estimate(HEADLINE, less=pair[0]).p if paired else np.nan
            change, labels = (
                percent_change(after, before),
                (base.conditions.label, view.conditions.label),
            )
            title = labels[1] if base is main else f"{labels[1]}, against {labels[0]}"
            seeds = ", ".join(str(len(cell.records)) for cell in pair)
            row = entries(view.panel_title(panel), view.title("sampler", name), seeds)
            row += [Entry(f"{cell.mean(HEADLINE):.4f}", marks=cell.marks) for cell in pair]
            row += entries(signed(change, "+.1f", "%"), p_value(p))
            bands.setdefault(title, Band(title, [])).rows.append(row)
            tidy.append(
                panel._asdict()
                | {"sampler": name, "main": labels[0], "other": labels[1]}
                | {"main_ndcg@10": before, "other_ndcg@10": after, "percent": change, "p": p}
            )
    header = ["Other settings", "Setting", "Sampler", "Seeds", "Base", "Other", "Change", "p"]
    notes = [
        f"Test NDCG@10. The base is {main.conditions.label}, unless another is named.",
        "There is a p where both have the same data and targets, and at least two seeds.",
        *mark_notes(shown),
    ]
    title, frame = "The effect of other settings", pd.DataFrame(tidy)
    return Table("settings", title, " ".join(notes), header, list(bands.values()), frame, 3)


def _distance(one: Conditions, other: Conditions) -> int:
    """How many options differ, the tuning budget among them."""
    options = {change.partition("=")[0] for change in set(one.changes) ^ set(other.changes)}
    return len(options) + (one.budget != other.budget)
