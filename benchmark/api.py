"""Run a grid from Python. The command line goes through `Session` too."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..backbones import Backbone
from ..core.errors import InputError
from ..core.terminal import Terminal
from ..datasets.loading import BUILT_IN, Origin
from ..samplers import Sampler
from .planning import shards, tuning
from .planning.forecast import Forecast
from .planning.planner import Plan, Planner
from .plugins.registry import Plugin, Registry
from .running import search, verification
from .running.runner import Resources, Runner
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

    planner: Planner
    plans: list[Plan]
    tune: int | None
    resources: Resources
    results: Path
    console: Terminal
    idle: list[str]
    """A class of each plug-in that no run uses."""

    def dry_run(self) -> None:
        self.planner.offline, say = True, self.console.say
        store = Store(self.results, say, read_only=True)
        with self.resources.workers() as workers:
            forecast = self._forecast(Runner(store, self.resources, workers, self.console))
        self.console.out("\n".join(forecast.lines()))
        self.console.print(forecast.by_dataset())
        say(forecast.summary(count_missing_data=True))

    def verify(self, everything: bool) -> bool:
        store = Store(self.results, self.console.say, read_only=True)
        plans = self._expected(store)
        if everything:
            plans = verification.stored_plans(store.records(), self.planner)
        with self.resources.workers() as workers:
            runner = Runner(store, self.resources, workers, self.console)
            return verification.verify(self.planner.jobs(plans), runner)

    def run(self, reports: Path | None) -> pd.DataFrame:
        from .reports.runs import runs_frame
        from .reports.writing import write_reports  # A dry run does without their libraries.

        store, plans = Store(self.results, self.console.say), self.plans
        jobs = self.planner.jobs(plans)  # Bad data is refused before anything is written.
        for folder in filter(None, (self.results, reports)):
            if folder.is_file():
                raise InputError(f"{folder} is a file, not a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        with self.resources.workers() as workers:
            for job in jobs:
                store.restore_held_out(job.settings, job.held_out)
            runner = Runner(store, self.resources, workers, self.console)
            self.console.say(self._forecast(runner).summary(count_missing_data=False))
            if self.tune:
                plans = search.tune(plans, self.tune, self.planner, runner)
            runner.train(jobs := self.planner.jobs(plans))
        asked = [job.settings for job in jobs]
        records = [record for settings in asked if (record := store.get(settings))]
        store.note_use(record.settings for record in records)
        if reports:
            write_reports(store, reports, self.console, asked, self.tune)
        finished = runs_frame(records)
        problems = [f"{failure.settings.label}: {failure.cause}" for failure in runner.failures]
        if runner.failures:
            problems.append(f"Tracebacks are in {self.results / 'failures'}.")
        if problems := [*problems, *self.planner.unavailable.values()]:
            raise IncompleteError(problems, finished)
        return finished

    def _expected(self, store: Store) -> list[Plan]:
        if not self.tune:
            return self.plans
        return tuning.expected_plans(self.plans, self.tune, self.planner, store)

    def _forecast(self, runner: Runner) -> Forecast:
        for name in self.idle:
            flag = "samplers" if name in self.planner.registry.samplers else "backbones"
            self.planner.say(f"No run here uses {name}: name it in --{flag}.")
        plans = self._expected(runner.store)
        return Forecast(plans, self.planner, runner.estimator(), runner.done, len(runner.workers))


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
    tune: int | None = None,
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
    registry = Registry([*_listed(plugins), *classes])
    console = Terminal(quiet)
    folder = Path(data_dir) if data_dir else None
    planner = Planner(registry, folder, offline, console.say, frames)
    capped = {} if epochs is None else {"train.epochs": epochs}
    plans = planner.plans(grid, axes, {**(options or {}), **capped})
    used = {method.name for plan in plans for method in plan.methods}
    idle = [names[0] for names in registry.given if used.isdisjoint(names)]
    if shard:
        plans = shards.share(plans, *shard, keep_seeds_together=bool(tune))
    resources = Resources(jobs, threads, _listed(device), cluster, checkpoint_seconds, keep_weights)
    return Session(planner, plans, tune, resources, Path(results), console, idle)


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
