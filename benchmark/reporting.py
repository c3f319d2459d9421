"""`--report-only`: reports on the stored runs that a command names."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from ..core.errors import InputError, unknown
from ..core.terminal import Terminal
from ..datasets.options import DataOptions, Preparation
from .reports.metrics import checked_metrics
from .reports.names import TITLES
from .reports.narrowing import Filter
from .reports.writing import Versions, write_reports
from .storage.protocols import CURRENT
from .storage.settings import OWN_LOSS, Axes, Settings, Setup, digest
from .storage.store import Store

if TYPE_CHECKING:
    from .plugins.registry import Registry

Names = dict[str, set[str]]
"""By axis, as messages call it."""
READING_OPTIONS = DataOptions.model_fields.keys() - Preparation.model_fields.keys()


def report_only(request: dict[str, Any], reports: Path, console: Terminal) -> None:
    """`request` has the keywords of `api.session`. Only grids and plug-ins need torch."""
    if request.keys() & {"grid", "sweep"}:
        from .api import session

        asked = session(**request)
        store = _store(request["results"], asked.reuse, console)
        study, versions = asked.study.study(with_data=False), _versions(asked.planner.registry)
        setups = [plan.setup for plan in asked.plans]
        wanted, named = _in_grid(setups), _names(setups)
        budget = asked.plans[0].budget if asked.plans else None
    else:
        store = _store(request["results"], request.get("reuse", []), console)
        study, versions = next(iter(store.studies()), None), {}
        named = {
            "data set": {_dataset_name(given) for given in request.get("datasets", [])},
            "sampler": set(request.get("samplers", [])),
            "backbone": set(request.get("backbones", [])),
        }
        wanted, budget = _named_by_flags(request, named["data set"], store), request.get("tune")
        if "plugins" in request:
            from .plugins.registry import Registry

            versions = _versions(Registry(request["plugins"]))
        stored = _names([record.settings for record in store.records(with_sources=True)])
        _check_names(named, stored, {name for _, name in versions})
        named["data set"] = named["data set"] or stored["data set"]
    metrics = checked_metrics(request.get("metrics", []))
    reported = write_reports(
        store,
        reports,
        console,
        wanted=wanted,
        study=study,
        metrics=metrics,
        versions=versions,
        budget=budget,
    )
    # A rival or a data set that is left out in silence would flatter the other rows.
    for axis, shown in _names([record.settings for record in reported]).items():
        for name in sorted(named[axis] - shown):
            console.say(f"The {axis} {name} has no run to report, and is left out.")


def _store(results: Path, reuse: Iterable[str | Path], console: Terminal) -> Store:
    store = Store(results, console.say, read_only=True, reuse=reuse)
    if not store.records(with_sources=True):
        raise InputError(f"{results} holds no runs. Name the folder with --results.")
    return store


def _versions(registry: "Registry") -> Versions:
    """Of the plug-ins that the command gave."""
    return {(CURRENT, name): registry.versions[name] for names in registry.given for name in names}


def _in_grid(setups: list[Setup]) -> Filter:
    """Under any protocol."""

    def mark(s: Setup) -> tuple[Any, ...]:
        return s.dataset, s.loss, s.seed, digest([m.identity for m in s.methods]), s.changes

    marks = set(map(mark, setups))
    return lambda settings: mark(settings) in marks


def _names(runs: Sequence[Axes]) -> Names:
    return {
        "data set": {run.dataset for run in runs},
        "sampler": {run.sampler.name for run in runs},
        "backbone": {run.backbone.name for run in runs},
    }


def _check_names(named: Names, stored: Names, plugins: set[str]) -> None:
    for axis, names in stored.items():
        for name in sorted(named[axis] - names - TITLES.keys() - plugins):
            raise unknown(f"{axis} of the stored runs,", name, names)


def _named_by_flags(request: dict[str, Any], datasets: set[str], store: Store) -> Filter:
    options = dict(request.get("options", {}))
    options |= {"train.epochs": request["epochs"]} if "epochs" in request else {}
    # How a file was read is not stored.
    options = {k: v for k, v in options.items() if k.removeprefix("data.") not in READING_OPTIONS}
    if options:
        known = {key for r in store.records(with_sources=True) for key in r.settings.values}
        for key in options.keys() - known:
            raise unknown("option of the stored runs,", key, known)

    def wanted(s: Settings) -> bool:
        axes = {"backbones": s.backbone.name, "samplers": s.sampler.name, "seeds": str(s.seed)}
        axes |= {} if s.loss == OWN_LOSS else {"losses": s.loss}
        return (
            (not datasets or s.dataset in datasets)
            and all(value in request.get(axis, [value]) for axis, value in axes.items())
            and all(_same(s.values[key], options[key]) for key in options.keys() & s.values.keys())
        )

    return wanted


def _dataset_name(given: str) -> str:
    """As the tables name it; a file's path serves too."""
    if not Path(given).exists():
        return given
    from ..datasets.loading import dataset_name

    return dataset_name(given)


def _same(stored: Any, given: Any) -> bool:
    """`given` is as the command line has it. A file is stored with its full path."""
    if isinstance(stored, str) and isinstance(given, str):
        return stored in (given, str(Path(given).absolute()))
    try:
        return bool(TypeAdapter(type(stored)).validate_python(given) == stored)
    except ValidationError:
        return False
