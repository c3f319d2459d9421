"""Every report of a results folder, as files."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...core.locks import locked
from ...core.terminal import Terminal
from ..storage.records import Failure
from ..storage.settings import Settings
from ..storage.store import Store
from . import context, figures, runs
from .comparisons import Comparison, layouts
from .folder import Files, replace_files
from .page import page
from .paper import claims, reproduction
from .style import Style, sampler_styles
from .table import Table, latex_document, to_csv, to_latex, to_markdown, to_terminal
from .views import View, views


def write_reports(
    store: Store,
    folder: Path,
    console: Terminal,
    asked: Sequence[Settings] = (),
    budget: int | None = None,
    versions: Mapping[tuple[str, str], str] | None = None,
) -> None:
    """Report on every run of the store. The top folder is for the protocol of the runs `asked`.

    A method's current version is the one asked for, or in `versions`, or else the one last used.
    """
    waiting = f"Waiting for another command, which is writing reports in {folder}."
    with locked(folder / ".lock", lambda: console.say(waiting)):
        records = store.records()
        current = {**store.versions(), **(versions or {})}
        for settings in asked:
            current |= settings.versions
        stale = {r.key: names for r in records if (names := _outdated(r.settings, current))}
        failures = [f for f in store.failures() if not _outdated(f.settings, current)]
        files: Files = {"runs.csv": to_csv(runs.runs_frame(records, stale))}
        found = views([r for r in records if r.key not in stale], store.searches(), asked, budget)
        styles = sampler_styles(name for view in found for name in view.samplers)
        filled = [[Comparison(layout, view) for layout in layouts(view)] for view in found]
        for view, comparisons in zip(found, filled, strict=True):
            if view is found[0]:
                links = {other.label: f"other/{other.folder}/index.html" for other in found[1:]}
                extra = [context.across(view, found[1:])] if links else []
                files |= _report(view, comparisons, styles, links, extra, failures, True)
            else:
                made = _report(
                    view, comparisons, styles, {found[0].label: "../../index.html"}, [], []
                )
                files |= {f"other/{view.folder}/{name}": content for name, content in made.items()}
        for message in replace_files(folder, files):
            console.say(message)
    if stale:
        names = sorted({name for names in stale.values() for name in names})
        console.print(
            f"The tables leave out {len(stale)} of the stored runs, made with another version of "
            f"{', '.join(names)}. runs.csv marks them stale.",
            soft_wrap=True,
        )
    if found:
        _show(filled[0], asked, console)
        console.say(f"Tables, figures and {folder / 'index.html'} are written.")


def _outdated(settings: Settings, current: Mapping[tuple[str, str], str]) -> list[str]:
    return [
        method[1] for method, own in settings.versions.items() if current.get(method, own) != own
    ]


def _report(
    view: View, comparisons: list[Comparison], styles: dict[str, Style], links: dict[str, str],
    extra: list[Table], failures: list[Failure], main: bool = False,
) -> Files:  # fmt: skip
    findings, verdicts = claims.judge(view)
    versus = [verdicts, reproduction.beside_paper(view), reproduction.agreement(view)]
    results, data, cost = [c.table for c in comparisons], context.table2(view), context.costs(view)
    extra = [t for t in (*([context.tuning(view)] if view.budget else []), cost, *extra) if t.bands]
    tables, drawn = [data, *results, *extra, *versus], figures.pictures(view, styles)
    tests = [c.tests for c in comparisons if len(c.tests)] or [comparisons[0].tests]
    files: Files = {
        "significance.csv": to_csv(pd.concat(tests)),
        "tables.tex": latex_document(tables),
    }
    for table in (table for table in tables if table.bands or main):
        files[f"{table.name}.csv"] = to_csv(table.tidy)
        files[f"{table.name}.tex"] = to_latex(table)
        files[f"{table.name}.md"] = to_markdown(table)
    for picture in drawn:
        files |= {f"{picture.name}.png": picture.png, f"{picture.name}.pdf": picture.pdf}
    files["index.html"] = page(
        view, styles, findings=findings, rule=claims.RULE, judged=bool(versus[1].bands),
        tables=[*results, *extra, data], reproduction=versus, cost=cost, pictures=drawn,
        links=links, failures=failures,
    )  # fmt: skip
    return files


def _show(comparisons: list[Comparison], asked: Sequence[Settings], console: Terminal) -> None:
    """Print Table 3, and up to three more tables if the runs asked for need them."""
    unseen, printed = {settings.key for settings in asked}, 0
    for c in sorted(comparisons, key=lambda c: c.layout.name in ("table4", "table5")):
        keys = {record.key for cell in c.shown for record in cell.records}
        if printed < 4 and (keys & unseen if asked else keys and not printed):
            console.print(to_terminal(c.table))
            unseen, printed = unseen - keys, printed + 1
    if printed:
        console.print(
            "R: Recall. N: NDCG. *: beats the best baseline, p < 0.05. ^: ran to the cap."
        )
