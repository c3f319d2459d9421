"""Tables of what lies behind the comparisons: the data, tuning, cost and other settings."""

from itertools import product

import numpy as np
import pandas as pd

from .paper import facts
from .statistics import percent_change
from .table import MISSING, Band, Table, entries, p_value, signed
from .views import HEADLINE, View

TARGETS = "train_targets", "valid_targets", "test_targets"


def table2(view: View) -> Table:
    bands, tidy = [], []
    own_study = set(view.datasets).isdisjoint(facts.DATASETS)
    for name in dict.fromkeys([*(() if own_study else facts.DATASETS), *view.datasets]):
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
            }
        if name in facts.TABLE2:
            sources["paper"] = _sizes(*facts.TABLE2[name])
        shown = "{users:,} {items:,} {interactions:,} {mean_length:.1f} {sparsity:.2%}"
        rows = [
            entries(source, *(shown.format(**values).split() if values else [MISSING] * 5))
            for source, values in sources.items()
        ]
        bands.append(Band(view.title("dataset", name), rows))
        tidy += [{"dataset": name, "source": source, **(v or {})} for source, v in sources.items()]
    notes = (
        "After filtering, here and as the paper prints them. A dash is a data set without a run. "
        "The paper's Health row has the counts of Amazon Home and Kitchen, while its logs and this "
        "benchmark use Health and Personal Care. The paper gives no recipe for KuaiRand."
    )
    notes = "After filtering." if own_study else notes
    header = ["Data set", "Source", "Users", "Items", "Interactions", "Mean length", "Sparsity"]
    return Table("table2", "Data sets", notes, header, bands, pd.DataFrame(tidy).convert_dtypes())


def _sizes(users: int, items: int, events: int) -> dict[str, object]:
    counts = {"users": users, "items": items, "interactions": events}
    return {**counts, "mean_length": events / users, "sparsity": 1 - events / (users * items)}


def tuning(view: View) -> Table:
    bands: dict[str, Band] = {}
    tidy = []
    for tuned in sorted(view.tunings, key=lambda tuned: tuned.search.trials[0].label):
        search, trials, best = tuned.search, tuned.trials, tuned.chosen
        panel, sampler = view.place(best.settings)
        space = "; ".join(f"{k}: {', '.join(map(str, v))}" for k, v in search.space.items())
        choice = ", ".join(f"{k}={best.settings.sampler.options[k]}" for k in search.space)
        title = view.panel_title(panel)
        bands.setdefault(title, Band(title, [])).rows.append(
            entries(
                view.title("sampler", sampler), space or "none", choice or "default",
                len(trials), f"{trials[0].validation:.4f}", f"{best.validation:.4f}",
            )
        )  # fmt: skip
        tidy += [
            {
                **panel._asdict(),
                "sampler": sampler, "budget": search.budget, "space": space, "trial": number,
                "options": trial.settings.sampler.changes, "valid_ndcg@20": trial.validation,
                "chosen": trial is best, "key": trial.stored_key,
            }
            for number, trial in enumerate(trials, 1)
        ]  # fmt: skip
    notes = (
        f"Each sampler had {view.budget} trials on the first seed, or all of its space if that is "
        "smaller; the first is its default. The last two columns are validation NDCG@20, on which "
        "the choice was made."
    )
    header = ["Setting", "Sampler", "Space", "Choice", "Trials", "Default", "Chosen"]
    return Table("tuning", "Tuning", notes, header, list(bands.values()), pd.DataFrame(tidy), 4)


def costs(view: View) -> Table:
    """MDCNS against DNS+, where both ran on one kind of hardware."""
    tidy, bands = [], []
    for panel in view.ordered:
        cells = [view.cells(panel).get(name) for name in ("mdcns", "dns+")]
        found = [cell for cell in cells if cell]
        kinds = {record.hardware for cell in found for record in cell.records}
        if len(found) == 2 and len(kinds) == 1:
            epoch = [cell.epoch_seconds for cell in found]
            best = [cell.seconds_to_best for cell in found]
            row = {"mdcns_epoch_seconds": epoch[0], "dns+_epoch_seconds": epoch[1]}
            row |= {"epoch_ratio": epoch[0] / epoch[1], "ratio_to_best_epoch": best[0] / best[1]}
            tidy.append(panel._asdict() | row)
            values = [
                f"{value:.2f}{unit}"
                for value, unit in zip(row.values(), ("", "", "×", "×"), strict=True)
            ]
            bands.append(Band(view.panel_title(panel), [entries(*values)]))
    header = ["Setting", "MDCNS, s an epoch", "DNS+, s an epoch", "An epoch", "To the best epoch"]
    notes = "Training time at the fastest seed's pace, and MDCNS's as a multiple of DNS+'s."
    return Table("cost", "What MDCNS costs", notes, header, bands, pd.DataFrame(tidy), 1)


def across(main: View, others: list[View]) -> Table:
    """The one place where protocols stand side by side, to show what each changes."""
    bands: dict[str, Band] = {}
    tidy = []
    others = [view for view in others if view.protocol == main.protocol]
    plainest = sorted(others, key=lambda view: (len(view.changes), view.budget or 0, view.label))
    for number, view in enumerate(plainest):
        for panel, name in product(view.ordered, view.samplers):
            having = [v for v in (main, *plainest[:number]) if name in v.cells(panel)]
            if name not in view.cells(panel) or not having:
                continue
            base = min(having, key=lambda v: (v is not main, _distance(v, view)))
            ours, theirs = base.cells(panel)[name], view.cells(panel)[name]
            a, b = ours.mean(HEADLINE), theirs.mean(HEADLINE)
            paired = ours.first.settings.fingerprint == theirs.first.settings.fingerprint
            p = theirs.estimate(HEADLINE, less=ours).p if paired else np.nan
            change = percent_change(b, a)
            title = view.label if base is main else f"{view.label}, against {base.label}"
            bands.setdefault(title, Band(title, [])).rows.append(
                entries(
                    view.panel_title(panel), view.title("sampler", name),
                    f"{len(ours.records)}, {len(theirs.records)}", f"{a:.4f}", f"{b:.4f}",
                    signed(change, "+.1f", "%"), p_value(p),
                )
            )  # fmt: skip
            tidy.append({
                **panel._asdict(), "sampler": name, "main": base.label, "other": view.label,
                "main_ndcg@10": a, "other_ndcg@10": b, "percent": change, "p": p,
            })  # fmt: skip
    header = ["Other settings", "Setting", "Sampler", "Seeds", "Base", "Other", "Change", "p"]
    notes = (
        f"Test NDCG@10. The base is {main.label}, unless another is named. The p is the paired "
        "test's, where both have the same data and targets; it ignores the noise of training."
    )
    title, frame = "The effect of other settings", pd.DataFrame(tidy)
    return Table("settings", title, notes, header, list(bands.values()), frame, 3)


def _distance(one: View, other: View) -> int:
    """How many options differ, the tuning budget among them."""
    options = {change.partition("=")[0] for change in set(one.changes) ^ set(other.changes)}
    return len(options) + (one.budget != other.budget)
