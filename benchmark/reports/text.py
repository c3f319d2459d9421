"""Tables as Markdown, and for the terminal. Every text stays text."""

import re

import rich.box
import rich.table
from rich.text import Text

from .table import MISSING, Entry, Table

ASCII = str.maketrans("–−†‡×", "--^!x")


def _escaped(raw: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(raw.split()))


def _markdown_entry(entry: Entry) -> str:
    form = {1: "**{}**", 2: "<ins>{}</ins>"}.get(entry.place, "{}")
    text = form.format(_escaped(entry.text)) + _escaped(entry.marks)
    return f"{text} {_escaped(entry.aside)}".strip()


def to_markdown(table: Table) -> str:
    aligned = ["---"] * table.text_columns + ["---:"] * (len(table.header) - table.text_columns)
    rows, headings = [[*map(_escaped, table.header)], aligned], tuple[str, ...]()
    for band in table.bands:
        if band.headings != headings:  # Markdown has no cell that spans columns.
            headings, rest = band.headings, [""] * (table.span(band) - 1)
            cells = [
                cell for name in headings for cell in (name and f"**{_escaped(name)}**", *rest)
            ]
            rows.append([""] * table.text_columns + cells)
        for place, row in enumerate(band.all_rows):
            rows.append(["" if place else _escaped(band.title), *map(_markdown_entry, row)])
    lines = [f"| {' | '.join(row if table.header[0] else row[1:])} |" for row in rows]
    return "\n".join([_escaped(f"{table.caption} {table.aside_note}"), "", *lines]) + "\n"


def to_terminal(table: Table) -> rich.table.Table:
    """Of a table with nothing side by side. Without missing rows and asides, to fit 80 columns."""
    shown = rich.table.Table(
        title=Text(table.title),
        box=rich.box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for place, name in enumerate(table.header[1:], 1):
        short = name.replace("Recall", "R").replace("NDCG", "N")
        shown.add_column(
            short, justify="left" if place < table.text_columns else "right", overflow="fold"
        )
    styles = {1: "bold", 2: "underline"}
    for band in table.bands:
        shown.add_row(Text(band.title, "bold italic"))
        for method, seeds, *values in band.all_rows:
            if any(entry.text != MISSING for entry in values):
                texts = [
                    Text(entry.text.translate(ASCII), styles.get(entry.place, ""))
                    + (entry.marks or " ")
                    for entry in values
                ]
                shown.add_row(
                    Text(f" {method.text} {method.marks}".rstrip().translate(ASCII)),
                    seeds.text,
                    *texts,
                )
    return shown
