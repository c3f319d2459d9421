"""One table, and its forms: CSV, LaTeX, Markdown and the terminal's. Every text stays text."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd
import rich.box
import rich.table
from rich.text import Text

MISSING = "–"
ROWS_A_PAGE = 52


@dataclass(frozen=True)
class Entry:
    text: str
    place: int = 0
    """1 for the best of its column, 2 for the second."""
    star: bool = False
    aside: str = ""


@dataclass(frozen=True)
class Band:
    title: str
    rows: list[list[Entry]]
    footer: list[list[Entry]] = field(default_factory=list)

    @property
    def all_rows(self) -> list[list[Entry]]:
        return [*self.rows, *self.footer]


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    notes: str
    header: list[str]
    """The first column is the bands' titles."""
    bands: list[Band]
    tidy: pd.DataFrame = field(default_factory=pd.DataFrame)
    text_columns: int = 2

    @property
    def caption(self) -> str:
        return f"{self.title}. {self.notes}".strip()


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


LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{'"': r"\texttt{\char34}", "[": "{[}", "]": "{]}", "*": "{*}", "ß": r"\ss{}", "ø": r"\o{}"},
    **{"–": "--", "−": "$-$", "±": r"$\pm$", "×": r"$\times$", "†": r"$\dagger$"},
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex_text(text: str) -> str:
    """ASCII that any pdflatex compiles. A character without a glyph shows as its code point."""

    def spell(character: str) -> str:
        if character in LATEX or " " <= character <= "~":
            return LATEX.get(character, character)
        letter, *marks = list(unicodedata.normalize("NFD", character))
        if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
            return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
        return f"(U+{ord(character):04X})"

    pieces = re.split(r"(?<=-)(?=-)", unicodedata.normalize("NFC", text))  # no dash ligatures
    return "{}".join("".join(map(spell, piece)) for piece in pieces)


def _latex_entry(entry: Entry) -> str:
    text = latex_text(entry.text)
    text = {1: rf"\textbf{{{text}}}", 2: rf"\underline{{{text}}}"}.get(entry.place, text)
    aside = rf"\,{{\scriptsize {latex_text(entry.aside)}}}" if entry.aside else ""
    return text + aside + r"\rlap{$^{*}$}" * entry.star


def _pages(bands: list[Band]) -> Iterator[list[Band]]:
    page: list[Band] = []
    for band in bands:
        for first in range(0, len(band.rows), ROWS_A_PAGE):
            last = first + ROWS_A_PAGE
            footer = band.footer if last >= len(band.rows) else []
            part = Band(band.title, band.rows[first:last], footer)
            if page and sum(len(b.all_rows) + 1 for b in [*page, part]) > ROWS_A_PAGE:
                yield page
                page = []
            page.append(part)
    yield page


def to_latex(table: Table) -> str:
    """Needs booktabs and graphicx. A long table goes on in further floats."""
    lines = []
    columns = "l" * table.text_columns + "c" * (len(table.header) - table.text_columns)
    for number, page in enumerate(_pages(table.bands)):
        caption = latex_text(f"{table.title} (continued)." if number else table.caption)
        lines += [
            r"\begin{table*}[tp]",
            r"\addtocounter{table}{-1}"
            if number
            else "% Needs the packages booktabs and graphicx.",
            r"\centering",
            rf"\caption{{{caption}}}" + ("" if number else rf"\label{{tab:{table.name}}}"),
            r"\footnotesize\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            " & ".join(map(latex_text, table.header)) + r" \\",
        ]
        for band in page:
            lines.append(r"\midrule")
            for i, row in enumerate(band.all_rows):
                if i == len(band.rows):
                    lines.append(rf"\cmidrule(l){{2-{len(table.header)}}}")
                cells = ["" if i else latex_text(band.title), *map(_latex_entry, row)]
                lines.append(" & ".join(cells) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}}", r"\end{table*}"]
    return "\n".join(lines) + "\n"


def latex_document(tables: list[Table]) -> str:
    """The tables that have runs, under the paper's numbers, in a two-column layout for pdflatex."""
    lines = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[textwidth=7in,textheight=9.25in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        r"\setcounter{table}{1}",
        *(rf"\input{{{t.name}}}\clearpage" if t.bands else r"\stepcounter{table}" for t in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"


def to_markdown(table: Table) -> str:
    def text(raw: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(raw.split()))

    def shown(entry: Entry) -> str:
        marked = {1: "**{}**", 2: "<ins>{}</ins>"}.get(entry.place, "{}").format(text(entry.text))
        return f"{marked}{text('*') * entry.star} {text(entry.aside)}".strip()

    aligned = ["---"] * table.text_columns + ["---:"] * (len(table.header) - table.text_columns)
    rows = [[*map(text, table.header)], aligned]
    for band in table.bands:
        for i, row in enumerate(band.all_rows):
            rows.append(["" if i else text(band.title), *map(shown, row)])
    return "\n".join([text(table.caption), "", *(f"| {' | '.join(row)} |" for row in rows)]) + "\n"


ASCII = str.maketrans("–−†‡×", "--^!x")


def to_terminal(table: Table) -> rich.table.Table:
    """Without missing rows and deviations, to fit 80 columns."""
    shown = rich.table.Table(
        title=Text(table.title),
        box=rich.box.SIMPLE_HEAD,
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for i, name in enumerate(table.header[1:], 1):
        short = name.replace("Recall", "R").replace("NDCG", "N")
        shown.add_column(
            short, justify="left" if i < table.text_columns else "right", overflow="fold"
        )
    styles = {1: "bold", 2: "underline"}
    for band in table.bands:
        shown.add_row(Text(band.title, "bold italic"))
        for row in band.all_rows:
            if row[-1].text != MISSING:
                texts = [
                    Text(e.text.translate(ASCII), styles.get(e.place, "")) + " *"[e.star]
                    for e in row
                ]
                shown.add_row(Text(" " + row[0].text.translate(ASCII)), row[1].text, *texts[2:])
    return shown
