"""Train stored runs again, and say how far the results agree."""

import contextlib
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...datasets.loading import BUILT_IN
from ..planning.planner import Cell, Planner
from ..storage.records import OWN_LOSS, Record
from ..storage.store import Store
from ..training.trainer import Job
from .progress import Display
from .runner import Runner
from .workers import Task, Worker


def stored_cells(records: list[Record], planner: Planner) -> list[Cell]:
    """The cells of those records that name built-in data and methods at hand."""
    cells = []
    for s in (record.settings for record in records):
        if s.dataset in BUILT_IN and all(m.name in planner.registry.versions for m in s.methods):
            axes: dict[str, list[Any]] = {
                "datasets": [s.dataset],
                "backbones": [s.backbone.name],
                "samplers": [s.sampler.name],
                "losses": [s.loss if s.loss != OWN_LOSS else "bce"],
                "seeds": [s.seed],
            }
            options = {m.name: {name: m.options[name] for name in m.changed} for m in s.methods}
            with contextlib.suppress(InputError):  # An option has gone, so the run is stale.
                cells += planner.cells(None, axes, {"train": s.train, "data": s.data, **options})
    return cells


def verify(jobs: list[Job], runner: Runner) -> bool:
    """False if a run fails, or differs although software and hardware are the same."""
    stored = {job.settings.key: r for job in jobs if (r := runner.store.get(job.settings))}
    if not stored:
        raise InputError(_none_found(runner.store))
    identical, faults = [], []

    def again(job: Job, worker: Worker, display: Display) -> str:
        old = stored[job.settings.key]
        with display.running(job) as listener:
            outcome = worker.run(Task(job, old.environment["threads"]), listener)
        if not (new := outcome.record):
            faults.append(job)
            return f"FAILED: {outcome.cause}"
        if new.ranks == old.ranks:
            identical.append(job)
            return f"all {len(new.ranks):,} ranks agree"
        changed = [
            name for name, value in new.environment.items() if old.environment.get(name) != value
        ]
        if not changed:
            faults.append(job)
        return (
            f"{np.mean(np.equal(new.ranks, old.ranks)):.1%} of ranks agree; NDCG@10 is "
            f"{new.metrics['ndcg@10']:.4f} and was {old.metrics['ndcg@10']:.4f}; "
            + (f"not the same: {', '.join(changed)}" if changed else "DIFFERENT on the same set-up")
        )

    runner.each([job for job in jobs if job.settings.key in stored], again)
    runner.console.print(f"{len(identical)} of {len(stored)} runs gave identical ranks.")
    if others := len(runner.store.records()) - len(stored):
        runner.console.print(f"{others} other stored runs are stale or were not named.")
    return not faults


def _none_found(store: Store) -> str:
    message = f"{store.folder} has none of these runs, so nothing can be verified."
    if records := store.records():
        newest = max(records, key=lambda record: record.finished).settings
        message += (
            f" It has {len(records)} others; the newest is {newest.label}, with "
            f"{', '.join(newest.changes) or 'default settings'}. Add --verify to the command that "
            "made a run, with its data, plug-ins and options."
        )
    return message
