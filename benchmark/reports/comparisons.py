"""Tables 3 to 7 and the other backbone and loss tables, with their tests."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..storage.settings import digest, slug
from .metrics import METRICS
from .paper import facts
from .statistics import LEVEL, holm, percent_change
from .table import MISSING, Band, Entry, Table, entries, signed
from .views import Cell, Panel, View

THREE = ("rns", "dns+", "mdcns")
AT_5_AND_10 = tuple(name for name in METRICS if not name.endswith("@20"))
TIDY = (
    "dataset", "backbone", "loss", "sampler", "split", "schedule", "tuning_trials", "metric",
    "mean", "sd", "seeds", "place", "significant", "reached_cap", "change_percent",
)  # fmt: skip
TESTS = (
    "table", "dataset", "backbone", "loss", "metric", "sampler", "versus", "effect", "low", "high",
    "p", "p_holm", "sd", "sd_versus", "seeds", "seeds_versus", "users", "targets",
)  # fmt: skip


@dataclass(frozen=True)
class TableSpec:
    name: str
    title: str
    pairs: tuple[tuple[str, str], ...]
    rows: tuple[str, ...]
    """Shown even when missing."""
    metrics: tuple[str, ...] = METRICS
    optional: tuple[str, ...] = facts.REFERENCES
    """Shown where they were run, as are a user's samplers."""
    ablation: bool = False

    @property
    def published(self) -> list[str]:
        """The data sets of the paper's table."""
        return list(
            dict.fromkeys(r.dataset for r in facts.rows() if f"table{r.table}" == self.name)
        )


def layouts(view: View) -> Iterator[TableSpec]:
    main = (("sasrec", "bce"),)
    yield TableSpec("table3", "Negative samplers with SASRec and the BCE loss", main, facts.NINE)
    for name, loss, backbones in (
        ("table4", "bce", ("sasrec", "linrec", "fmlp4rec")),
        ("table5", "bpr", ("sasrec", "gru4rec", "mamba4rec")),
    ):
        pairs = tuple((backbone, loss) for backbone in backbones)
        yield TableSpec(
            name, f"Three backbones with the {loss.upper()} loss", pairs, THREE, AT_5_AND_10, ()
        )
    yield TableSpec(
        "table6", "Ablations of MDCNS, with SASRec and the BCE loss", main,
        ("mdcns", "mdcns-no-cd", "mdcns-no-cd-dr", "dns+"), AT_5_AND_10,
        ("mdcns-twin", "dns+x3", "mdcns-text"), ablation=True,
    )  # fmt: skip
    yield TableSpec(
        "table7", "MDCNS with GRU4Rec as a weak peer, with SASRec and the BCE loss", main,
        ("rns", "dns+", "mdcns-weak-peer", "mdcns"), AT_5_AND_10, (),
    )  # fmt: skip
    for backbone, loss in view.pairs:
        if (backbone, loss) not in main:
            safe = slug(backbone).replace("+", "-")
            name = f"matrix-{safe}{'' if safe == backbone else '-' + digest(backbone)[:4]}-{loss}"
            model = view.title("backbone", backbone)
            title = f"Negative samplers with {model} and the {loss.upper()} loss"
            optional = (*facts.VARIANTS, *facts.REFERENCES)
            yield TableSpec(name, title, ((backbone, loss),), facts.NINE, METRICS, optional)


def metric_title(name: str) -> str:
    return name.replace("recall", "Recall").replace("ndcg", "NDCG")


def best_baseline(cells: Mapping[str, Cell], metric: str) -> str | None:
    present = [name for name in facts.BASELINES if name in cells]
    return max(present, key=lambda name: cells[name].mean(metric), default=None)


class Comparison:
    """A layout filled from a view."""

    def __init__(self, layout: TableSpec, view: View) -> None:
        self.layout, self.view = layout, view
        self.shown: list[Cell] = []
        self.tidy: list[dict[str, Any]] = []
        self.tested: list[dict[str, Any]] = []
        own = [name for name in view.samplers if name not in facts.SAMPLER_TITLES]
        self.samplers = [*layout.rows, *layout.optional, *own]
        self.datasets = [dataset for dataset in view.datasets if self._belongs(dataset)]
        panels = [Panel(dataset, *pair) for dataset in self.datasets for pair in layout.pairs]
        self.ever_run = {name for panel in panels for name in view.cells(panel)}
        bands = [band for panel in panels if (band := self._band(panel)).rows]
        first = "Data set, backbone" if len(layout.pairs) > 1 else "Data set"
        header = [first, "Method", "Seeds", *map(metric_title, layout.metrics)]
        tidy = pd.DataFrame(self.tidy, columns=TIDY).astype({"place": "Int64"})
        self.table = Table(layout.name, layout.title, self._notes(bands), header, bands, tidy)
        self.tests = pd.DataFrame(self.tested, columns=TESTS)
        self.tests["p_holm"] = holm(self.tests["p"])

    def _belongs(self, dataset: str) -> bool:
        """It has a run for this table; outside the paper's data sets, one that Table 3 lacks."""
        found = [
            (pair, name)
            for pair in self.layout.pairs
            for name in self.view.cells(Panel(dataset, *pair))
            if name in self.samplers
        ]
        if self.layout.name == "table3" or dataset in self.layout.published:
            return bool(found)
        return any(pair != ("sasrec", "bce") or name in facts.VARIANTS for pair, name in found)

    def _band(self, panel: Panel) -> Band:
        layout, everything = self.layout, self.view.cells(panel)
        cells = {name: everything[name] for name in self.samplers if name in everything}
        self.shown += cells.values()
        rows: dict[str, list[Entry]] = {}
        for name in self.samplers:
            title = self.view.title("sampler", name)
            if layout.ablation and name == "dns+":
                title = facts.LAST_ABLATION
            if cell := cells.get(name):
                rows[name] = entries(title + " †" * cell.reached_cap, len(cell.records))
            elif name in layout.rows:
                rows[name] = entries(title, 0)
        gains = {
            name: entries(f"{self.view.title('sampler', name)} gain", "")
            for name in self._challengers(panel, cells)
        }
        for metric in layout.metrics:
            baseline = best_baseline(cells, metric)
            stars = self._test(panel, metric, cells, baseline)
            levels = sorted({round(cell.mean(metric), 4) for cell in cells.values()}, reverse=True)
            for name, row in rows.items():
                versus = "mdcns" if layout.ablation else baseline
                row.append(self._entry(panel, metric, name, cells, levels, name in stars, versus))
            for name, row in gains.items():
                change = np.nan
                if baseline and name in cells:
                    change = percent_change(cells[name].mean(metric), cells[baseline].mean(metric))
                row.append(Entry(signed(change, "+.2f", "%"), star=name in stars))
        title = self.view.title("dataset", panel.dataset)
        if len(layout.pairs) > 1:
            title += f", {self.view.title('backbone', panel.backbone)}"
        wanted = rows.keys() if panel.dataset in facts.DATASETS else self.ever_run
        return Band(title, [rows[name] for name in rows if name in wanted], [*gains.values()])

    def _challengers(self, panel: Panel, cells: dict[str, Cell]) -> list[str]:
        """The rows whose gain is shown: MDCNS and plug-ins."""
        if self.layout.ablation:
            return []
        names = ["mdcns"] if panel.dataset in facts.DATASETS else []
        if not cells.keys().isdisjoint(facts.BASELINES):
            others = facts.SAMPLER_TITLES.keys() - {"mdcns"}
            names += [name for name, cell in cells.items() if cell.sampler not in others]
        return list(dict.fromkeys(names))

    def _test(
        self, panel: Panel, metric: str, cells: dict[str, Cell], baseline: str | None
    ) -> set[str]:
        """Test each row that is not a baseline; return those that beat the best baseline."""
        stars = set()
        for name, cell in cells.items():
            for versus in () if name in facts.BASELINES else (baseline, "mdcns"):
                if versus and versus != name and (other := cells.get(versus)):
                    lead = cell.estimate(metric, less=other)
                    if versus == baseline and lead.p < LEVEL and lead.mean > 0:
                        stars.add(name)
                    self.tested.append({
                        "table": self.layout.name, **panel._asdict(), "metric": metric,
                        "sampler": name, "versus": versus,
                        "effect": lead.mean, "low": lead.low, "high": lead.high, "p": lead.p,
                        "sd": cell.deviation(metric), "sd_versus": other.deviation(metric),
                        "seeds": len(cell.records), "seeds_versus": len(other.records),
                        "users": len(set(cell.first.held_out.users)),
                        "targets": len(cell.first.ranks),
                    })  # fmt: skip
        return stars

    def _entry(
        self, panel: Panel, metric: str, name: str, cells: dict[str, Cell], levels: list[float],
        star: bool, versus: str | None,
    ) -> Entry:  # fmt: skip
        view = self.view
        row: dict[str, Any] = {**panel._asdict(), "sampler": name, "metric": metric, "seeds": 0}
        row |= {"split": view.split, "schedule": view.schedule, "tuning_trials": view.budget or 0}
        self.tidy.append(row)
        if not (cell := cells.get(name)):
            return Entry(MISSING)
        mean, deviation = cell.mean(metric), cell.deviation(metric)
        place = 1 + levels.index(round(mean, 4))
        row |= {"mean": mean, "sd": deviation, "seeds": len(cell.records), "place": place}
        row |= {"significant": star, "reached_cap": cell.reached_cap}
        asides = [f"±{deviation:.4f}".replace("±0.", "±.")] if np.isfinite(deviation) else []
        if versus in cells and versus != name:
            row["change_percent"] = change = percent_change(mean, cells[versus].mean(metric))
            asides += [f"({signed(change, '+.2f', '%')})"] if self.layout.ablation else []
        marked = place if len(cells) > place else 0
        return Entry(
            f"{mean:.4f}",
            marked,
            star and (name != "mdcns" or self.layout.ablation),
            " ".join(asides),
        )

    def _notes(self, bands: list[Band]) -> str:
        if not self.shown:
            return "No run for this table has been made."
        view, layout = self.view, self.layout
        seeds = sorted({record.settings.seed for cell in self.shown for record in cell.records})
        others = [c for c in view.changes if not c.startswith(("train.schedule=", "data.split="))]
        tuned = f"tuned on validation, at most {view.budget} trials a sampler"
        split = f"{view.split} split" + " (by user)" * (view.split == "paper")
        protocol = f"protocol {view.protocol}", split, f"{view.schedule} schedule", *others
        means = f"Mean over seeds ({', '.join(map(str, seeds))}), ± their standard deviation."
        changes, rival = "A gain is over the best of the paper's baselines shown.", "that baseline"
        if layout.ablation:
            changes, rival = "In brackets, the change from MDCNS.", "DNS+, the last ablation,"
        notes = [
            f"Full ranking on the test set; {'; '.join(protocol)};",
            f"{tuned}." if view.budget else "untuned.",
            means if len(seeds) > 1 else f"One seed ({seeds[0]}).",
            f"Best in bold, second underlined. {changes}",
            f"A star marks a lead over {rival} with p < {LEVEL} (paired two-sided t-test, "
            "jackknife over users, uncorrected).",
        ]
        if any(cell.reached_cap for cell in self.shown):
            notes.append("† A run reached the cap on epochs.")
        if any(row[-1].text == MISSING for band in bands for row in band.rows):
            notes.append("A dash is a missing run.")
        absent = [facts.DATASET_TITLES[n] for n in layout.published if n not in self.datasets]
        if set(self.datasets).isdisjoint(facts.DATASETS):
            ran = {cell.sampler for cell in self.shown}
            absent = [facts.SAMPLER_TITLES[name] for name in layout.rows if name not in ran]
        if absent:
            notes.append(f"Not run: {', '.join(absent)}.")
        if note := stand_in_note(view, self.shown):
            notes.append(note)
        if "synthetic" in self.datasets:
            notes.append("Synthetic is generated data, and says nothing about real users.")
        return " ".join(notes)


def stand_in_note(view: View, cells: list[Cell]) -> str:
    used = {cell.first.settings.backbone.name for cell in cells}
    names = [facts.BACKBONE_TITLES[name] for name in facts.STAND_INS if name in used]
    if not names or view.schedule != "packed":
        return ""
    return (
        f"{' and '.join(names)}: a causal stand-in for the paper's backbone, which is not causal."
    )
