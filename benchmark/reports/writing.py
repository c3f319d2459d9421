"""Every report of a results folder, as files."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock
from rich.console import Console

from ...core.errors import InputError
from ...core.files import replacing
from ..storage.records import Failure, Settings
from ..storage.store import Store
from . import context, figures, runs
from .comparisons import Comparison, layouts
from .page import page
from .paper import claims, reproduction
from .style import Look, looks
from .table import Table, latex_document, to_csv, to_latex, to_markdown, to_terminal
from .views import View, views

MANIFEST = ".generated"
Files = dict[str, str | bytes]


def write_reports(
    store: Store,
    folder: Path,
    console: Console,
    asked: Sequence[Settings] = (),
    budget: int | None = None,
    versions: Mapping[str, str] | None = None,
) -> None:
    """Report on every run of the store. The top folder is for the protocol of the runs `asked`.

    A method's current version is the one asked for, or in `versions`, or else the one last used.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        records = store.records()
        current = {**store.versions(), **(versions or {})}
        for settings in asked:
            current |= settings.versions
        stale = {r.key: names for r in records if (names := _outdated(r.settings, current))}
        failures = [f for f in store.failures() if not _outdated(f.settings, current)]
        files: Files = {"runs.csv": to_csv(runs.runs_frame(records, stale))}
        found = views([r for r in records if r.key not in stale], store.searches(), asked, budget)
        styles = looks(name for view in found for name in view.samplers)
        filled = [[Comparison(layout, view) for layout in layouts(view)] for view in found]
        for view, comparisons in zip(found, filled, strict=True):
            if view is found[0]:
                links = {other.label: f"other/{other.folder}/index.html" for other in found[1:]}
                extra = [context.across(view, found[1:])] if links else []
                files |= _report(view, comparisons, styles, links, extra, failures)
            else:
                made = _report(
                    view, comparisons, styles, {found[0].label: "../../index.html"}, [], []
                )
                files |= {f"other/{view.folder}/{name}": content for name, content in made.items()}
        _replace(folder, files)
    if stale:
        names = sorted({name or "the trainer" for names in stale.values() for name in names})
        console.print(
            f"The tables leave out {len(stale)} of the stored runs, made with another version of "
            f"{', '.join(names)}. runs.csv marks them stale.",
            soft_wrap=True,
        )
    if found:
        _show(filled[0], asked, console)
        console.print(f"Tables, figures and {folder / 'index.html'} are written.", soft_wrap=True)


def _outdated(settings: Settings, current: Mapping[str, str]) -> list[str]:
    return [name for name, own in settings.versions.items() if current.get(name, own) != own]


def _report(
    view: View, comparisons: list[Comparison], styles: dict[str, Look], links: dict[str, str],
    extra: list[Table], failures: list[Failure],
) -> Files:  # fmt: skip
    findings, verdicts = claims.judge(view)
    versus = [verdicts, reproduction.beside_paper(view), reproduction.agreement(view)]
    results, data, cost = [c.table for c in comparisons], context.table2(view), context.costs(view)
    extra = [
        t for t in (*([context.tuning(view)] if view.budget else []), cost, *extra) if t.blocks
    ]
    tables, drawn = [data, *results, *extra, *versus], figures.pictures(view, styles)
    tests = [c.tests for c in comparisons if len(c.tests)] or [comparisons[0].tests]
    files: Files = {
        "significance.csv": to_csv(pd.concat(tests)),
        "tables.tex": latex_document(tables),
    }
    for table in tables:
        files[f"{table.name}.csv"] = to_csv(table.tidy)
        files[f"{table.name}.tex"] = to_latex(table)
        files[f"{table.name}.md"] = to_markdown(table)
    for picture in drawn:
        files |= {f"{picture.name}.png": picture.png, f"{picture.name}.pdf": picture.pdf}
    files["index.html"] = page(
        view, styles, findings=findings, rule=claims.RULE, judged=bool(versus[1].blocks),
        tables=[*results, *extra, data], reproduction=versus, cost=cost, pictures=drawn,
        links=links, failures=failures,
    )  # fmt: skip
    return files


def _show(comparisons: list[Comparison], asked: Sequence[Settings], console: Console) -> None:
    """Print Table 3, and up to three more tables if the runs asked for need them."""
    unseen, printed = {settings.key for settings in asked}, 0
    for c in sorted(comparisons, key=lambda c: c.layout.name in ("table4", "table5")):
        keys = {record.key for cell in c.shown for record in cell.records}
        if printed < 4 and (keys & unseen if asked else keys and not printed):
            console.print(to_terminal(c.table))
            unseen, printed = unseen - keys, printed + 1
    if printed:
        console.print(
            "R: Recall. N: NDCG. *: beats the best baseline, p < 0.05. †: ran to the cap."
        )


def _replace(folder: Path, files: Files) -> None:
    """Write the files, and remove those of an earlier report that this one lacks."""
    manifest = folder / MANIFEST
    earlier = manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
    if foreign := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise InputError(
            f"The runs are stored, but no report is written: it would replace "
            f"{folder / foreign[0]}, which nsbench did not make. Move that, or name another "
            "folder with --reports."
        )

    def write(name: str, content: str | bytes) -> None:
        with replacing(folder / name) as file:
            file.write(content.encode() if isinstance(content, str) else content)

    write(MANIFEST, "\n".join(sorted({*earlier, *files})))  # first, in case this is interrupted
    for name, content in files.items():
        write(name, content)
    for path in (folder / name for name in earlier if name not in files):
        if path.resolve().is_relative_to(folder.resolve()):
            path.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                path.parent.rmdir()
    write(MANIFEST, "\n".join(sorted(files)) + "\n")
