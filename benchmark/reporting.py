"""`--report-only`: reports on the stored runs that a command names."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..core.errors import InputError
from ..core.terminal import Terminal
from .reports.metrics import checked_metrics
from .reports.writing import write_reports
from .storage.protocols import CURRENT
from .storage.settings import OWN_LOSS, Settings, Setup
from .storage.store import Store

Filter = Callable[[Settings], bool]


def report_only(request: dict[str, Any], reports: Path, console: Terminal) -> None:
    """`request` has the keywords of `api.session`. Only grids and plug-ins need torch."""
    reuse, study, versions = request.get("reuse", []), None, {}
    wanted: Filter = _named_by_flags(request)
    if request.keys() & {"grid", "sweep"}:
        from .api import session

        asked = session(**request)
        reuse, study = asked.reuse, asked.study.study(with_data=False)
        registry, setups = asked.planner.registry, [plan.setup for plan in asked.plans]
        wanted = _like(setups, any_options=any(plan.budget for plan in asked.plans))
    elif "plugins" in request:
        from .plugins.registry import Registry

        registry = Registry(request["plugins"])
    if request.keys() & {"grid", "sweep", "plugins"}:
        given = [name for names in registry.given for name in names]
        versions = {(CURRENT, name): registry.versions[name] for name in given}

    store = Store(request["results"], console.say, read_only=True, reuse=reuse)
    if not (records := store.records(with_sources=True)):
        raise InputError(f"{store.folder} holds no runs. Name the folder with --results.")
    chosen = [record for record in records if wanted(record.settings)]
    if not chosen:
        raise InputError(f"None of the {len(records)} runs in {store.folder} is among those named.")
    if not request.keys() & {"grid", "sweep"}:
        study = next(iter(store.studies()), None)
    write_reports(
        store,
        reports,
        console,
        records=chosen,
        study=study,
        metrics=checked_metrics(request.get("metrics", [])),
        versions=versions,
        budget=request.get("tune"),
        narrowed=len(chosen) < len(records),
    )


def _like(setups: list[Setup], any_options: bool) -> Filter:
    """The runs of a grid, under any protocol. Tuning may have chosen other options and losses."""

    def mark(s: Setup) -> tuple[Any, ...]:
        if any_options:
            return s.dataset, s.backbone.name, s.sampler.name, s.seed
        return s.dataset, s.loss, s.seed, str([m.identity for m in s.methods]), *s.train.spelt()

    marks = set(map(mark, setups))
    return lambda settings: mark(settings) in marks


def _named_by_flags(request: dict[str, Any]) -> Filter:
    options = dict(request.get("options", {}))
    options |= {"train.epochs": request["epochs"]} if "epochs" in request else {}
    datasets = {_dataset_name(given) for given in request.get("datasets", [])}

    def wanted(s: Settings) -> bool:
        axes = {"backbones": s.backbone.name, "samplers": s.sampler.name, "seeds": str(s.seed)}
        axes |= {} if s.loss == OWN_LOSS else {"losses": s.loss}
        return (
            (not datasets or s.dataset in datasets)
            and all(value in request.get(axis, [value]) for axis, value in axes.items())
            and all(_has(s, key, value) for key, value in options.items())
        )

    return wanted


def _dataset_name(given: str) -> str:
    """As the tables name it; a file's path serves too."""
    if not Path(given).exists():
        return given
    from ..datasets.loading import dataset_name

    return dataset_name(given)


def _has(settings: Settings, key: str, given: Any) -> bool:
    """True also where the option does not concern the run."""
    try:
        stored = settings.value(key)
    except KeyError:
        return True
    try:
        return bool(TypeAdapter(type(stored)).validate_python(given) == stored)
    except ValidationError:
        return False
