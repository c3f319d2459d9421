"""Every report of a results folder, as files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ...core.errors import InputError
from ...core.locks import locked
from ...core.terminal import Terminal
from ..storage.records import Record
from ..storage.settings import Settings
from ..storage.store import Store
from ..storage.studies import Study
from . import figures
from .comparison import Comparison
from .folder import Files, replace_files
from .latex import latex_document, to_latex
from .layout import Layout
from .narrowing import Filter, narrow
from .page import page
from .report import Report, Request
from .runs import runs_frame
from .studies import Runs, study_layout, sweep_frame, sweep_points
from .table import to_csv
from .text import to_markdown, to_terminal
from .views import Asked, newest_first, tunings_of, untuned, views

Versions = Mapping[tuple[str, str], str]
MOST_PRINTED = 4
KEY = "R: Recall. N: NDCG. *: a significant lead, p < 0.05. ^: ran to the cap. !: collapsed."


def write_reports(
    store: Store,
    folder: Path,
    console: Terminal,
    asked: Sequence[Asked] = (),
    *,
    wanted: Filter | None = None,
    study: Study | None = None,
    metrics: Sequence[str] = (),
    versions: Versions | None = None,
    budget: int | None = None,
) -> list[Record]:
    """Report on the store's runs, or on those `wanted`, and return those that are not stale.

    The top folder is for the runs `asked`. A method's current version is the one asked for, or
    in `versions`, or else the one last used.
    """
    waiting = f"Waiting for another command, which is writing reports in {folder}."
    with locked(folder / ".lock", lambda: console.say(waiting)):
        # With a filter nothing was trained, so no run has been copied in from a reused folder.
        stored = store.records(with_sources=wanted is not None)
        searches = store.searches(with_sources=wanted is not None)
        current = {**store.versions(), **(versions or {})}
        for each in asked:
            current |= each.settings.versions
        records = newest_first(stored, asked)
        stale = {r.key: names for r in records if (names := _outdated(r.settings, current))}
        tunings = tunings_of([r for r in records if r.key not in stale], searches, asked)
        spellings = store.spellings() if wanted else {}
        if wanted:
            records, tunings = narrow(records, tunings, wanted, spellings)
            if not records:
                raise InputError(
                    f"None of the {len(stored)} runs in {store.folder} is among those named."
                )
            stale = {record.key: stale[record.key] for record in records if record.key in stale}
        fresh, narrowed = [r for r in records if r.key not in stale], len(records) < len(stored)
        plain = [r for r in untuned(fresh, searches, asked) if not wanted or wanted(r.settings)]
        found = views(plain, tunings, asked, budget)
        request = Request(
            keys=frozenset(each.settings.key for each in asked),
            metrics=metrics,
            narrowed=narrowed,
            failures=[f for f in store.failures() if not _outdated(f.settings, current)],
            other_views=found[1:],
        )
        request = _with_studies(request, Runs(fresh, tunings, spellings), study, store.studies())
        more = [*metrics, *(name for layout in request.layouts for name in layout.metrics)]
        files: Files = {"runs.csv": to_csv(runs_frame(records, stale, more))}
        if found:
            links = {view.conditions.label: f"other/{view.folder}/index.html" for view in found[1:]}
            files |= _files(report := Report(found[0], request), links, with_empty_tables=True)
        for view in found[1:]:
            other = Report(view, Request(metrics=metrics, narrowed=narrowed))
            made = _files(other, {found[0].conditions.label: "../../index.html"})
            files |= {f"other/{view.folder}/{name}": content for name, content in made.items()}
        for message in replace_files(folder, files):
            console.say(message)
    if stale:
        names = sorted({name for names in stale.values() for name in names})
        console.say(
            f"The tables leave out {len(stale)} of the stored runs, made with another version of "
            f"{', '.join(names)}. runs.csv marks them stale."
        )
    if found:
        _show(report, console)
        console.say(f"Tables, figures and {folder / 'index.html'} are written.")
    return fresh


def _outdated(settings: Settings, current: Versions) -> list[str]:
    return [key[1] for key, own in settings.versions.items() if current.get(key, own) != own]


def _with_studies(
    request: Request, runs: Runs, study: Study | None, stored: list[Study]
) -> Request:
    def layouts(each: Study, metrics: Sequence[str]) -> list[Layout]:
        found = (study_layout(table, runs, metrics, request.narrowed) for table in each.tables)
        return [layout for layout in found if layout]

    others = [each for each in stored if not study or each.name != study.name]
    request = replace(request, earlier_layouts=[x for each in others for x in layouts(each, ())])
    swept = (points for each in others if (points := sweep_points(each, runs)))
    request = replace(request, earlier_points=next(swept, []))
    if study is None:
        return request
    own, points = layouts(study, request.metrics), sweep_points(study, runs)
    return replace(request, description=study.description, layouts=own, points=points)


def _files(report: Report, links: dict[str, str], with_empty_tables: bool = False) -> Files:
    drawn, paper = figures.pictures(report), report.paper
    earlier = [Comparison(layout) for layout in report.request.earlier_layouts]
    # Of two tables with one name, the later in this list is written.
    compared = [*paper.comparisons, *report.breakdowns, *reversed(earlier), *report.study_tables]
    comparisons = {comparison.layout.name: comparison for comparison in compared}.values()
    tests = [
        c.tests
        for c in sorted(comparisons, key=lambda c: c not in report.study_tables)
        if len(c.tests)
    ]
    document = [paper.data, *report.tables, *paper.versus]
    captions = {p.name: f"{p.title}. {p.caption}" for p in drawn if p.name == "sensitivity"}
    files: Files = {
        "significance.csv": to_csv(pd.concat(tests or [paper.comparisons[0].tests])),
        "tables.tex": latex_document(document, captions, 1 if report.study_tables else 2),
        "index.html": page(report, drawn, links),
    }
    if points := report.points or report.request.earlier_points:
        files["sensitivity.csv"] = to_csv(sweep_frame(points, report.metric))
    for table in [paper.data, *report.context, *paper.versus, *(c.table for c in comparisons)]:
        if table.bands or with_empty_tables:
            files[f"{table.name}.csv"] = to_csv(table.tidy)
            files[f"{table.name}.tex"] = to_latex(table)
            files[f"{table.name}.md"] = to_markdown(table)
    for picture in drawn:
        files |= {f"{picture.name}.png": picture.png, f"{picture.name}.pdf": picture.pdf}
    return files


def _show(report: Report, console: Terminal) -> None:
    """Print a study's tables. Otherwise the fewest that have the runs asked for, or the first."""
    asked = report.request.keys
    unseen, printed = set(asked), 0
    for c in sorted(
        report.comparisons,
        key=lambda c: not report.study_tables and c.layout.columns == "backbones",
    ):
        keys = {record.key for cell in c.layout.shown for record in cell.records}
        needed = keys & unseen if asked else keys and not printed
        if printed < MOST_PRINTED and (needed or report.study_tables):
            console.print(to_terminal(c.arranged("none")))
            unseen, printed = unseen - keys, printed + 1
    if printed:
        console.print(KEY)
