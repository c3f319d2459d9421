"""Run a grid from Python. The command line goes through `Session` too."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..backbones import Backbone
from ..core.errors import InputError
from ..core.options import checked, unique
from ..core.terminal import Terminal
from ..datasets.loading import BUILT_IN, Origin
from ..samplers import Sampler
from .planning import grids, shards, tuning
from .planning.forecast import Forecast
from .planning.grids.model import Block, flatten
from .planning.planner import Planner
from .planning.plans import Plan
from .planning.studies import StudyPlan
from .plugins.registry import Plugin, Registry
from .reports.metrics import checked_metrics
from .running import verification
from .running.runner import Resources, Runner
from .running.search import tune as run_searches
from .storage.store import Store

OFF = ("", "0", "false", "no")


class IncompleteError(RuntimeError):
    """Some runs failed or had no data. `finished` has the others."""

    def __init__(self, problems: list[str], finished: pd.DataFrame) -> None:
        super().__init__("\n".join(problems))
        self.finished = finished


@dataclass
class Session:
    """A checked request, and what can be done with it."""

    study: StudyPlan
    plans: list[Plan]
    """The study's, or this shard's share of them."""
    resources: Resources
    results: Path
    reuse: list[str | Path]
    metrics: list[str]
    console: Terminal

    @property
    def planner(self) -> Planner:
        return self.study.planner

    def dry_run(self) -> None:
        self.planner.offline = True
        self.study.study(with_data=False)  # for its errors
        store = Store(self.results, self.console.say, read_only=True, reuse=self.reuse)
        with self.resources.workers() as workers:
            forecast = self._forecast(Runner(store, self.resources, workers, self.console))
        self.console.out("\n".join(forecast.lines()))
        self.console.print(forecast.by_dataset())
        self.console.say(forecast.summary(count_missing_data=True))

    def verify(self, everything: bool) -> bool:
        store = Store(self.results, self.console.say, read_only=True)
        plans = tuning.expected_plans(self.plans, self.planner, store)
        if everything:
            plans = verification.stored_plans(store.records(), self.planner)
        with self.resources.workers() as workers:
            runner = Runner(store, self.resources, workers, self.console)
            return verification.verify(self.planner.jobs(plans), runner)

    def run(self, reports: Path | None) -> pd.DataFrame:
        from .reports.runs import runs_frame  # A dry run does without their libraries.
        from .reports.views import Asked
        from .reports.writing import write_reports

        store = Store(self.results, self.console.say, reuse=self.reuse)
        jobs = self.planner.jobs(self.plans)  # Bad input is refused before anything is written.
        study = self.study.study(with_data=True)
        for folder in filter(None, (self.results, reports)):
            if folder.is_file():
                raise InputError(f"{folder} is a file, not a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        with self.resources.workers() as workers:
            for job in jobs:
                store.restore_held_out(job.settings, job.held_out)
                store.note_spelling(job.settings)
            runner = Runner(store, self.resources, workers, self.console)
            self.console.say(self._forecast(runner).summary(count_missing_data=False))
            final = run_searches(self.plans, self.planner, runner)
            runner.train(self.planner.jobs(plan for plan, _ in final))
        asked = [Asked(j.settings, by) for plan, by in final for j in self.planner.jobs([plan])]
        records = {r.key: r for each in asked if (r := store.get(each.settings))}
        store.note_use(each.settings for each in asked if each.settings.key in records)
        if study:
            store.put_study(study)
        if reports:
            write_reports(store, reports, self.console, asked, study=study, metrics=self.metrics)
        finished = runs_frame(records.values(), metrics=self.metrics)
        problems = [f"{failure.settings.label}: {failure.cause}" for failure in runner.failures]
        if runner.failures:
            problems.append(f"Tracebacks are in {self.results / 'failures'}.")
        if problems := [*problems, *self.planner.unavailable.values()]:
            raise IncompleteError(problems, finished)
        return finished

    def _forecast(self, runner: Runner) -> Forecast:
        self._say_what_is_idle()
        plans = tuning.expected_plans(self.plans, self.planner, runner.store)
        return Forecast(plans, self.planner, runner.estimator(), runner.done, len(runner.workers))

    def _say_what_is_idle(self) -> None:
        registry, command = self.planner.registry, self.study.command
        used = {method.name for plan in self.study.plans for method in plan.setup.methods}
        for names in registry.given:
            if used.isdisjoint(names):
                flag = "samplers" if names[0] in registry.samplers else "backbones"
                self.console.say(f"No run here uses {names[0]}: name it in --{flag}.")
        for key in (*command.set, *command.sweep, *command.search):
            if (name := key.rpartition(".")[0]) not in {*used, "train", "data", ""}:
                self.console.say(f"{key} changes nothing, since no run here uses {name}.")


def session(
    grid: str | Path | None = None,
    *,
    datasets: Iterable[Origin] | Mapping[str, pd.DataFrame] | Origin | None = None,
    samplers: Iterable[str | type[Sampler]] | None = None,
    backbones: Iterable[str | type[Backbone]] | None = None,
    losses: Iterable[str] | None = None,
    seeds: Iterable[int] | None = None,
    options: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    plugins: Iterable[Plugin] = (),
    sweep: Mapping[str, Iterable[Any]] | None = None,
    tune: int | None = None,
    search: Mapping[str, Iterable[Any]] | None = None,
    reuse: Iterable[str | Path] | str | Path = (),
    metrics: Iterable[str] = (),
    shard: tuple[int, int] | None = None,
    jobs: int | None = None,
    threads: int = 1,
    device: Iterable[str] = "cpu",
    cluster: str | None = None,
    checkpoint_seconds: float = 30,
    keep_weights: bool = False,
    data_dir: str | Path | None = None,
    offline: bool = False,
    results: str | Path = "results/local",
    quiet: bool = False,
) -> Session:
    for name, count in {"tune": tune, "jobs": jobs, "threads": threads}.items():
        if count is not None and count < 1:
            raise InputError(f"{name} must be at least 1, not {count}.")
    data_dir = data_dir or os.environ.get("NSBENCH_DATA")
    if data_dir and not Path(data_dir).is_dir():
        raise InputError(f"The data folder {data_dir} does not exist.")
    offline = offline or os.environ.get("NSBENCH_OFFLINE", "").lower() not in OFF

    axes, classes, frames = _by_name(
        datasets=datasets, samplers=samplers, backbones=backbones, losses=losses, seeds=seeds
    )
    capped = [] if epochs is None else [("train.epochs", epochs)]
    said = {
        "set": unique([*flatten(options or {}).items(), *capped]),
        "sweep": {key: _listed(values) for key, values in flatten(sweep or {}).items()},
        "search": {key: _listed(values) for key, values in flatten(search or {}).items()},
    }
    command = checked(Block, "grid", axes | said | ({"tune": tune} if tune else {}))
    grid = grid or (None if axes else "demo")
    # The grid names plug-ins, and only they can tell which of its options are paths.
    registry = Registry([*(grids.load(grid).plugins if grid else []), *_listed(plugins), *classes])
    loaded = grids.load(grid, registry.is_file_option) if grid else grids.Grid()
    console = Terminal(quiet)
    planner = Planner(registry, Path(data_dir) if data_dir else None, offline, console.say, frames)
    study = StudyPlan(loaded, command, planner)
    return Session(
        study=study,
        plans=shards.share(study.plans, *shard) if shard else study.plans,
        resources=Resources(
            jobs, threads, _listed(device), cluster, checkpoint_seconds, keep_weights
        ),
        results=Path(results),
        reuse=[*loaded.reuse, *_listed(reuse)],
        metrics=checked_metrics(_listed(metrics)),
        console=console,
    )


def _by_name(**given: Any) -> tuple[dict[str, list[Any]], list[type], dict[str, Origin]]:
    """The axes as a command line gives them, and the classes and DataFrames behind the names."""
    frames = dict(given["datasets"]) if isinstance(given["datasets"], Mapping) else {}
    for name, frame in frames.items():
        if name in BUILT_IN or not isinstance(frame, pd.DataFrame):
            raise InputError(f"{name!r} must name a DataFrame, and not be a built-in data set.")
    classes = []

    def name_of(value: Any) -> Any:
        if isinstance(value, pd.DataFrame):
            frames[name := f"dataframe{len(frames) + 1 if frames else ''}"] = value
            return name
        if isinstance(value, Sampler | Backbone):
            raise InputError(
                f"Give the class {type(value).__name__}, not an instance, and its options as in "
                'options={"mdcns.tau": 0.7}.'
            )
        if isinstance(value, type):
            classes.append(value)
            return getattr(value, "name", None)  # The registry refuses a class without one.
        return str(value.absolute()) if isinstance(value, Path) else value

    axes = {axis: [*map(name_of, _listed(v))] for axis, v in given.items() if v is not None}
    return axes, classes, frames


def _listed(values: Any) -> list[Any]:
    single = isinstance(values, str | pd.DataFrame) or not isinstance(values, Iterable)
    return [values] if single else list(values)


def run(
    grid: str | Path | None = None, *, reports: str | Path | None = None, **request: Any
) -> pd.DataFrame:
    """Train the runs that are not stored yet; return a row for each run of the grid.

    The keywords are those of `session`, and mean what the command line's flags mean. Reports are
    written if `reports` names a folder. Raises `InputError` before training if the request is
    wrong, and `IncompleteError` after it if a run failed.
    """
    return session(grid, **request).run(Path(reports) if reports else None)
