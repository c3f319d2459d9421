"""The paper's Tables 3 to 7 in its own layout, and a table for each other backbone and loss."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...storage.settings import digest, slug
from ...storage.studies import Columns
from ..captions import listed
from ..cells import Cell, Panel
from ..layout import Contest, Layout
from ..metrics import METRICS, metric_title
from ..views import View
from . import facts

MAIN = ("sasrec", "bce")
THREE = ("rns", "dns+", "mdcns")
AT_5_AND_10 = tuple(name for name in METRICS if not name.endswith("@20"))


@dataclass(frozen=True)
class PaperTable:
    name: str
    title: str
    rows: tuple[str, ...]
    """Shown even when missing."""
    optional: tuple[str, ...] = ()
    """Shown where they were run."""
    pairs: tuple[tuple[str, str], ...] = (MAIN,)
    metrics: tuple[str, ...] = AT_5_AND_10
    columns: Columns = "datasets"
    side_by_side: int = 3
    ablation: bool = False

    @property
    def datasets(self) -> list[str]:
        """Those of the paper's table, in its order."""
        return list(
            dict.fromkeys(r.dataset for r in facts.rows() if f"table{r.table}" == self.name)
        )


def _three_backbones(name: str, loss: str, *backbones: str) -> PaperTable:
    pairs = tuple((backbone, loss) for backbone in backbones)
    return PaperTable(
        name, f"Three backbones with {loss.upper()}", THREE, pairs=pairs, columns="backbones"
    )


def _matrix(view: View, backbone: str, loss: str) -> PaperTable:
    safe = slug(backbone).replace("+", "-")
    name = f"matrix-{safe}{'' if safe == backbone else '-' + digest(backbone)[:4]}-{loss}"
    title = f"Negative samplers with {view.title('backbone', backbone)} and {loss.upper()}"
    optional = (*facts.VARIANTS, *facts.REFERENCES)
    return PaperTable(
        name, title, facts.NINE, optional, ((backbone, loss),), METRICS, side_by_side=2
    )


TABLES = (
    PaperTable(
        "table3",
        "Negative samplers compared",
        facts.NINE,
        ("srns-release", *facts.REFERENCES),
        metrics=METRICS,
        side_by_side=2,
    ),
    _three_backbones("table4", "bce", "sasrec", "linrec", "fmlp4rec"),
    _three_backbones("table5", "bpr", "sasrec", "gru4rec", "mamba4rec"),
    PaperTable(
        "table6",
        "Ablations of MDCNS",
        rows=("mdcns", "mdcns-no-cd", "mdcns-no-cd-dr", "dns+"),
        optional=("mdcns-twin", "dns+x3", "mdcns-text"),
        ablation=True,
    ),
    PaperTable(
        "table7",
        "MDCNS with GRU4Rec as a weak peer",
        ("rns", "dns+", "mdcns-weak-peer", "mdcns"),
        columns="none",
    ),
)


def is_plugin(cell: Cell) -> bool:
    return cell.sampler not in facts.SAMPLER_TITLES


def paper_layouts(
    view: View, metrics: Sequence[str], hidden: Collection[Cell], narrowed: bool
) -> list[Layout]:
    """`hidden` cells show elsewhere. With `narrowed`, a row without runs is left out."""
    tables = [*TABLES, *(_matrix(view, *pair) for pair in view.pairs if pair != MAIN)]
    layouts = [_layout(table, view, metrics, hidden, narrowed) for table in tables]
    return layouts[: len(TABLES)] + [layout for layout in layouts[len(TABLES) :] if layout.shown]


def _layout(
    table: PaperTable, view: View, metrics: Sequence[str], hidden: Collection[Cell], narrowed: bool
) -> Layout:
    cells = _cells(table, view, hidden)
    run = {row: cell for found in cells.values() for row, cell in found.items()}
    on_papers_data = any(panel.dataset in facts.DATASETS for panel in cells) and not narrowed
    always = [row for row in table.rows if on_papers_data or row in run]
    listed_rows = [*table.rows, *table.optional]
    names = [row for row in listed_rows if row in always or row in run]
    names += [row for row in view.samplers if row in run and row not in listed_rows]
    rows = {row: view.title("sampler", row) for row in names}
    if table.ablation and "dns+" in rows:
        rows["dns+"] = facts.LAST_ABLATION

    contests, rivals = ([], []) if table.ablation else _contests(rows, run)
    notes = []
    datasets = {panel.dataset for panel in cells}
    absent = [name for name in table.datasets if name not in datasets]
    absent = absent if on_papers_data else [row for row in table.rows if row not in run]
    if absent and not narrowed:
        notes.append(f"Not run: {listed(facts.TITLES[name] for name in absent)}.")
    return Layout(
        name=table.name,
        title=table.title,
        conditions=view.conditions,
        rows=rows,
        cells=cells,
        titles=view.titles,
        metrics={name: metric_title(name) for name in metrics or table.metrics},
        columns=table.columns,
        side_by_side=table.side_by_side,
        always=tuple(always if on_papers_data else rows),
        contests=contests,
        rivals=" ".join(rivals),
        ablation_of="mdcns" if table.ablation and "mdcns" in rows else None,
        notes=(
            *notes,
            *filter(None, [stand_in_note([c for f in cells.values() for c in f.values()])]),
        ),
    )


def _cells(table: PaperTable, view: View, hidden: Collection[Cell]) -> dict[Panel, dict[str, Cell]]:
    """Of each data set with a run for this table; outside the paper's, one that Table 3 lacks."""
    listed_rows = {*table.rows, *table.optional}

    def belongs(cell: Cell) -> bool:
        return cell not in hidden and (
            cell.sampler in listed_rows or (is_plugin(cell) and not table.ablation)
        )

    cells: dict[Panel, dict[str, Cell]] = {}
    for dataset in dict.fromkeys([*table.datasets, *view.datasets]):
        panels = [Panel(dataset, *pair) for pair in table.pairs]
        found = {p: {row: c for row, c in view.cells(p).items() if belongs(c)} for p in panels}
        expected = table.name == "table3" or dataset in table.datasets
        if any(
            expected or panel[1:] != MAIN or cell.sampler in facts.VARIANTS
            for panel in panels
            for cell in found[panel].values()
        ):
            cells |= found
    return cells


def _contests(rows: dict[str, str], run: dict[str, Cell]) -> tuple[list[Contest], list[str]]:
    contests, notes = [], []
    for row, cell in run.items():
        if row not in facts.BASELINES:
            if is_plugin(cell):
                contests.append(Contest(row, tuple(rows), gain=True))
            gain = cell.sampler == "mdcns"
            contests.append(Contest(row, facts.BASELINES, starred=not is_plugin(cell), gain=gain))
            contests.append(Contest(row, ("mdcns",), starred=False))
    if any(row not in facts.BASELINES and not is_plugin(cell) for row, cell in run.items()):
        notes.append("A built-in's lead is over the best of the paper's baselines shown.")
    if plugins := [rows[row] for row, cell in run.items() if is_plugin(cell)]:
        notes.append(f"The lead of {listed(plugins)} is over the best other row.")
    return sorted(contests, key=lambda contest: list(rows).index(contest.row)), notes


def stand_in_note(cells: list[Cell]) -> str:
    packed = [c.settings for c in cells if c.settings.train.options["schedule"] == "packed"]
    used = {settings.backbone.name for settings in packed}
    if names := [facts.TITLES[name] for name in facts.STAND_INS if name in used]:
        return f"{' and '.join(names)}: a causal stand-in for the paper's form, which is not."
    return ""
