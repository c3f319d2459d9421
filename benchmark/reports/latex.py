"""Tables as LaTeX. Every text stays text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

from .table import Band, Entry, Table

ROWS_A_PAGE = 52
ROOM_FOR_ASIDES = 8  # columns of numbers
NARROW = 5  # columns, for one column of a two-column page
GREEK = {
    sign: unicodedata.name(sign).split()[-1].lower().replace("lamda", "lambda")
    for sign in "αβγδεζηθικλμνξπρστυφχψω"
}
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"},
    **{'"': r"\texttt{\char34}", "[": "{[}", "]": "{]}", "*": "{*}", "ß": r"\ss{}", "ø": r"\o{}"},
    **{"–": "--", "−": "$-$", "±": r"$\pm$", "×": r"$\times$", "†": r"$\dagger$"},
    **{"‡": r"$\ddagger$", "≤": r"$\leq$", "≥": r"$\geq$", "≠": r"$\neq$", "≈": r"$\approx$"},
    **{"→": r"$\to$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "∞": r"$\infty$", "ℓ": r"$\ell$"},
    **{"‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "—": "{---}", "…": r"\ldots{}"},
    **{"\u00a0": "~", "·": r"$\cdot$", "µ": r"$\mu$", "°": r"$^\circ$"},
    **{sign: f"$^{digit}$" for digit, sign in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{sign: f"$_{digit}$" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{sign.upper(): rf"$\{GREEK[sign].title()}$" for sign in "γδθλξπσυφψω"},
    **{sign: rf"$\{name}$" for sign, name in GREEK.items()},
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


def _entry(entry: Entry, with_aside: bool) -> str:
    text = latex_text(entry.text)
    text = {1: rf"\textbf{{{text}}}", 2: rf"\underline{{{text}}}"}.get(entry.place, text)
    if entry.aside and with_aside:
        text += rf"\,{{\scriptsize {latex_text(entry.aside)}}}"
    marks = entry.marks.replace("†", r"\dagger").replace("‡", r"\ddagger")
    return text + (rf"\rlap{{$^{{{marks}}}$}}" if marks else "")


def _pages(bands: list[Band]) -> Iterator[list[Band]]:
    page: list[Band] = []
    for band in bands:
        for first in range(0, len(band.rows), ROWS_A_PAGE):
            last = first + ROWS_A_PAGE
            footer = band.footer if last >= len(band.rows) else []
            part = replace(band, rows=band.rows[first:last], footer=footer)
            height = sum(len(b.all_rows) + (3 if b.headings else 1) for b in [*page, part])
            if page and height > ROWS_A_PAGE:
                yield page
                page = []
            page.append(part)
    yield page


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _head(table: Table, band: Band | None, skipped: int) -> list[str]:
    """The headings above a band, and the columns' names."""
    names = [*map(latex_text, table.header[skipped:])]
    if not band or not band.headings:
        return [_line(names), r"\midrule"]
    span, before = table.span(band), table.text_columns - skipped
    headings = [heading for heading in band.headings if heading]
    starts = range(before + 1, before + 1 + span * len(headings), span)
    spans = [rf"\multicolumn{{{span}}}{{c}}{{{latex_text(heading)}}}" for heading in headings]
    rules = "".join(rf"\cmidrule(lr){{{start}-{start + span - 1}}}" for start in starts)
    return [_line([""] * before + spans), rules, _line(names[: starts.stop - 1]), r"\midrule"]


def _body(table: Table, page: list[Band], with_asides: bool) -> list[str]:
    skipped = 0 if table.header[0] else 1
    lines = _head(table, page[0] if page else None, skipped)
    for number, band in enumerate(page):
        if number:
            lines.append(r"\midrule")
            if band.headings != page[number - 1].headings:
                lines += _head(table, band, skipped)
        for place, row in enumerate(band.all_rows):
            if place == len(band.rows):
                lines.append(rf"\cmidrule{{{2 - skipped}-{len(table.header) - skipped}}}")
            cells = [
                "" if place else latex_text(band.title),
                *(_entry(e, with_asides) for e in row),
            ]
            lines.append(_line(cells[skipped:]))
    return lines


def to_latex(table: Table) -> str:
    """Needs booktabs and graphicx. A long table goes on in further floats."""
    numbers = len(table.header) - table.text_columns
    columns = "l" * (table.text_columns - (not table.header[0])) + "c" * numbers
    with_asides = numbers <= ROOM_FOR_ASIDES
    caption = f"{table.caption} {table.aside_note}".strip() if with_asides else table.caption
    narrow = len(columns) <= NARROW - bool(table.aside_note)
    float_name = "table" if narrow else "table*"
    lines = ["% Needs the packages booktabs and graphicx."]
    for number, page in enumerate(_pages(table.bands)):
        lines += [rf"\begin{{{float_name}}}[tp]", r"\centering"]
        if number:
            continued = latex_text(f"{table.title} (continued).")
            lines += [r"\addtocounter{table}{-1}", rf"\caption{{{continued}}}"]
        else:
            lines.append(rf"\caption{{{latex_text(caption)}}}\label{{tab:{table.name}}}")
        lines += [
            r"\footnotesize\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
            *_body(table, page, with_asides),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{float_name}}}",
        ]
    return "\n".join(lines) + "\n"


def latex_document(tables: list[Table], figures: dict[str, str], first_number: int) -> str:
    """The tables that have runs, then figures by name with their captions, for pdflatex."""
    lines = [
        r"\documentclass[twocolumn]{article}",
        r"\usepackage[textwidth=7in,textheight=9.25in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        rf"\setcounter{{table}}{{{first_number - 1}}}",
        *(rf"\input{{{t.name}}}\clearpage" if t.bands else r"\stepcounter{table}" for t in tables),
    ]
    for name, caption in figures.items():
        lines += [
            r"\begin{figure*}[tp]\centering",
            rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{{name}.pdf}}",
            rf"\caption{{{latex_text(caption)}}}",
            r"\end{figure*}\clearpage",
        ]
    return "\n".join([*lines, r"\end{document}"]) + "\n"
