"""One table, as its forms (LaTeX, Markdown, the page and the terminal) take it, and its CSV."""

import math
import re
from dataclasses import dataclass, field

import pandas as pd

MISSING = "–"


@dataclass(frozen=True)
class Entry:
    text: str
    place: int = 0
    """1 for the best of its column, 2 for the second."""
    marks: str = ""
    """Signs that the notes explain, such as a star."""
    aside: str = ""


@dataclass(frozen=True)
class Band:
    title: str
    rows: list[list[Entry]]
    footer: list[list[Entry]] = field(default_factory=list)
    headings: tuple[str, ...] = ()
    """Of the groups of columns that stand side by side."""

    @property
    def all_rows(self) -> list[list[Entry]]:
        return [*self.rows, *self.footer]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    notes: str
    header: list[str]
    """The first column is the bands' titles, and is left out if it has no name."""
    bands: list[Band]
    tidy: pd.DataFrame = field(default_factory=pd.DataFrame)
    text_columns: int = 2
    aside_note: str = ""
    """What the entries' asides are, for the forms that show them."""

    @property
    def caption(self) -> str:
        return " ".join(filter(None, [f"{self.title.rstrip('.')}.", self.notes]))

    def span(self, band: Band) -> int:
        """How many columns each of its headings covers."""
        return (len(self.header) - self.text_columns) // len(band.headings)


def entries(*texts: object) -> list[Entry]:
    return [Entry(str(text)) for text in texts]


def signed(value: float, form: str, unit: str = "") -> str:
    """With a true minus sign."""
    return format(value, form).replace("-", "−") + unit if math.isfinite(value) else MISSING


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else signed(p, ".3f")


def to_csv(frame: pd.DataFrame) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""

    def guard(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    texts = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{str(name): texts[name].map(guard) for name in texts})
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.6g")
