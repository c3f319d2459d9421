"""Tables of runs, data sets, searches and costs."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from .. import paper
from ..records import METRICS, Record
from .table import MISSING, Block, Table, entries
from .views import HEADLINE, Panel, View, changes

COLUMNS = (
    "dataset", "backbone", "loss", "sampler", "seed", "schedule", "split",
    "epochs", "best_epoch", "reached_cap",
    "train_targets", "train_seconds_per_epoch", "valid_seconds_per_epoch",
    *METRICS, "valid_ndcg@20", "options", "device", "threads", "stale", "fingerprint", "key",
)  # fmt: skip


def runs_frame(records: Iterable[Record], stale: Collection[str] = ()) -> pd.DataFrame:
    rows = []
    for r in records:
        s = r.settings
        methods = [method for method in (s.backbone, s.sampler, s.peer) if method]
        options = [f"{m.name}.{name}={m.options[name]}" for m in methods for name in m.changed]
        rows.append((
            s.dataset, s.backbone.name, s.loss, s.sampler.name, s.seed,
            s.train["schedule"], s.data["split"], r.epochs, r.best_epoch, r.reached_cap,
            r.data.targets[0], r.epoch_seconds, float(np.median(r.curve("valid_seconds"))),
            *r.metrics.values(), r.validation, " ".join([*changes(s), *options]),
            r.environment.get("device"), r.environment.get("threads"), r.key in stale,
            s.fingerprint, r.key,
        ))  # fmt: skip
    frame = pd.DataFrame(rows, columns=COLUMNS)
    order = ["dataset", "backbone", "loss", "sampler", "options", "seed", "key"]
    return frame.sort_values(order, ignore_index=True)


def table2(view: View) -> Table:
    blocks, tidy = [], []
    for name in dict.fromkeys([*paper.DATASETS, *view.datasets]):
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
                **dict(
                    zip(
                        ("train_targets", "valid_targets", "test_targets"),
                        data.targets,
                        strict=True,
                    )
                ),
            }
        if name in paper.TABLE2:
            sources["paper"] = _sizes(*paper.TABLE2[name])
        shown = "{users:,} {items:,} {interactions:,} {mean_length:.1f} {sparsity:.2%}"
        rows = [
            entries(source, *(shown.format(**values).split() if values else [MISSING] * 5))
            for source, values in sources.items()
        ]
        blocks.append(Block(view.title("dataset", name), rows))
        tidy += [{"dataset": name, "source": source, **(v or {})} for source, v in sources.items()]
    notes = (
        "After filtering, here and as the paper prints them. A dash is a data set without a run. "
        "The paper's Health row has the counts of Amazon Home and Kitchen, while its logs and this "
        "benchmark use Health and Personal Care. The paper gives no recipe for KuaiRand."
    )
    header = ["Data set", "Source", "Users", "Items", "Interactions", "Mean length", "Sparsity"]
    return Table("table2", "Data sets", notes, header, blocks, pd.DataFrame(tidy).convert_dtypes())


def _sizes(users: int, items: int, events: int) -> dict[str, object]:
    counts = {"users": users, "items": items, "interactions": events}
    return {**counts, "mean_length": events / users, "sparsity": 1 - events / (users * items)}


def tuning(view: View) -> Table:
    blocks: dict[str, Block] = {}
    tidy = []
    for tuned in sorted(view.tunings, key=lambda tuned: tuned.search.trials[0].label):
        search, trials, best = tuned.search, tuned.trials, tuned.chosen
        panel, sampler = view.place(best.settings)
        space = "; ".join(f"{k}: {', '.join(map(str, v))}" for k, v in search.space.items())
        choice = ", ".join(f"{k}={best.settings.sampler.options[k]}" for k in search.space)
        title = view.panel_title(panel)
        blocks.setdefault(title, Block(title, [])).rows.append(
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
                "chosen": trial is best, "key": trial.key,
            }
            for number, trial in enumerate(trials, 1)
        ]  # fmt: skip
    notes = (
        f"Each sampler had {view.budget} trials on the first seed, or all of its space if that is "
        "smaller; the first is its default. The last two columns are validation NDCG@20, on which "
        "the choice was made."
    )
    header = ["Setting", "Sampler", "Space", "Choice", "Trials", "Default", "Chosen"]
    return Table("tuning", "Tuning", notes, header, list(blocks.values()), pd.DataFrame(tidy), 4)


def costs(view: View) -> Table:
    """MDCNS against DNS+, where both ran on one kind of hardware."""
    tidy, blocks = [], []
    for panel in (Panel(d, *pair) for d in view.datasets for pair in view.pairs):
        cells = [view.cells(panel).get(name) for name in ("mdcns", "dns+")]
        found = [cell for cell in cells if cell]
        kinds = {
            tuple(r.environment.get(name) for name in ("processor", "device", "threads"))
            for cell in found
            for r in cell.records
        }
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
            blocks.append(Block(view.panel_title(panel), [entries(*values)]))
    header = ["Setting", "MDCNS, s an epoch", "DNS+, s an epoch", "An epoch", "To the best epoch"]
    notes = "Training time at the fastest seed's pace, and MDCNS's as a multiple of DNS+'s."
    return Table("cost", "What MDCNS costs", notes, header, blocks, pd.DataFrame(tidy), 1)


def across(main: View, others: list[View]) -> Table:
    """The one place where protocols stand side by side, to show what each changes."""
    blocks, tidy = [], []
    for view in others:
        rows = []
        for panel in (Panel(d, *pair) for d in view.datasets for pair in view.pairs):
            for name in view.samplers:
                ours, theirs = main.cells(panel).get(name), view.cells(panel).get(name)
                if ours and theirs:
                    a, b = ours.mean(HEADLINE), theirs.mean(HEADLINE)
                    where = view.panel_title(panel), view.title("sampler", name)
                    counts = f"{len(ours.records)}, {len(theirs.records)}"
                    rows.append(entries(*where, counts, f"{a:.4f}", f"{b:.4f}"))
                    tidy.append({
                        **panel._asdict(), "sampler": name, "main": main.label, "other": view.label,
                        "main_ndcg@10": a, "other_ndcg@10": b,
                    })  # fmt: skip
        blocks += [Block(view.label, rows)] if rows else []
    header = ["Other settings", "Setting", "Sampler", "Seeds", "Main", "Other"]
    notes = f"Test NDCG@10 with {main.label} (main) and otherwise. Another split has other targets."
    return Table(
        "settings", "The effect of other settings", notes, header, blocks, pd.DataFrame(tidy), 3
    )
