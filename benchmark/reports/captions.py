"""What a reader must know of a table's runs."""

from collections.abc import Iterable

from ...datasets.summary import Summary
from ..storage.settings import OWN_LOSS
from .cells import Cell
from .layout import Layout
from .metrics import LOWER_IS_BETTER
from .statistics import LEVEL
from .views import Conditions

TEST = f"p < {LEVEL} (paired two-sided t-test over users and seeds, uncorrected)"


def listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def setting(conditions: Conditions, cell: Cell) -> str:
    split, schedule = cell.settings.data.options["split"], cell.settings.train.options["schedule"]
    others = [c for c in conditions.changes if not c.startswith(("train.schedule=", "data.split="))]
    tuned = f"tuned on validation, each sampler with at most {conditions.tuning}"
    parts = [
        f"protocol {conditions.protocol}",
        f"{split} split" + " (by user)" * (split == "paper"),
        f"{schedule} schedule",
        *others,
        tuned if conditions.budget else "untuned",
    ]
    return "; ".join(parts)


def mark_notes(cells: Iterable[Cell]) -> list[str]:
    marks = "".join(cell.marks for cell in cells)
    meanings = {
        "†": "† A run reached the cap on epochs.",
        "‡": "‡ A run collapsed: training drove its scores to zero.",
    }
    return [meaning for mark, meaning in meanings.items() if mark in marks]


def own_loss_notes(cells: dict[str, Cell]) -> list[str]:
    """`cells` are by their rows' titles. Where all have their own loss, no other is named."""
    own = [row for row, cell in cells.items() if cell.settings.loss == OWN_LOSS]
    return [f"With a loss of its own: {listed(own)}."] if 0 < len(own) < len(cells) else []


def caption(layout: Layout, fixed_axes: tuple[str, ...]) -> str:
    """`fixed_axes` are those of a panel that the table itself does not show."""
    if not (cells := layout.shown):
        return "No run for this table has been made."
    fixed = layout.title_of(next(iter(layout.cells)), fixed_axes)
    notes = [
        "; ".join(
            filter(
                None, [fixed, "full ranking on the test set", setting(layout.conditions, cells[0])]
            )
        )
        + ".",
        _seeds(cells),
        "Best in bold, second underlined.",
        *("A lower Gini is better." for name in layout.metrics if name in LOWER_IS_BETTER),
    ]
    notes[0] = notes[0][0].upper() + notes[0][1:]
    if layout.ablation_of:
        whole = layout.rows[layout.ablation_of]
        notes.append(f"In brackets, the change from {whole}; a star marks a drop with {TEST}.")
    elif any(contest.starred for contest in layout.contests):
        notes.append(f"{layout.rivals} A star marks a lead with {TEST}.".strip())
    rows = {
        layout.rows[r]: found[r]
        for r in layout.rows
        for found in layout.cells.values()
        if r in found
    }
    notes += [*layout.notes, *own_loss_notes(rows), *mark_notes(cells)]
    if any(row not in found for found in layout.cells.values() for row in layout.always):
        notes.append("A dash is a missing run.")
    return " ".join([*notes, *_origins(layout)])


def _seeds(cells: list[Cell]) -> str:
    seeds = sorted({record.settings.seed for cell in cells for record in cell.records})
    fewest = min(len(cell.records) for cell in cells)
    if len(seeds) == 1:
        return f"One seed ({seeds[0]}), which allows no test."
    text = f"Mean over seeds ({', '.join(map(str, seeds))})"
    if fewest < len(seeds):
        text += f", of which some cells have only {fewest}" + " and so no test" * (fewest == 1)
    return f"{text}."


def _origins(layout: Layout) -> list[str]:
    """Where its runs and its data come from."""
    reused: dict[str, list[str]] = {}
    data: dict[str, Summary] = {}
    for panel, cells in layout.cells.items():
        for row, cell in ((row, cells[row]) for row in layout.rows if row in cells):
            data[layout.title_of(panel, ("dataset",))] = cell.first.data
            if cell.reused:
                in_part = not all(record.reused for record in cell.records)
                name = layout.rows[row] + " (some seeds)" * in_part
                reused.setdefault(cell.reused, []).append(name)
    notes = [f"Reused from {source}: {listed(rows)}." for source, rows in reused.items()]
    if ordered := [name for name, summary in data.items() if summary.ties_in_file_order]:
        notes.append(
            f"In {listed(ordered)}, tied events keep the file's order, which a model can learn."
        )
    if masked := [
        f"{name} {summary.left_out[1]:,}" for name, summary in data.items() if summary.left_out[1]
    ]:
        notes.append(f"Test targets left out as repeats: {listed(masked)}.")
    if any(panel.dataset == "synthetic" for panel in layout.cells):
        notes.append("Synthetic is generated data, and says nothing about real users.")
    return notes
