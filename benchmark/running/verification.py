"""Train stored runs again, and say how far the results agree."""

import contextlib

import numpy as np

from ...core.errors import InputError
from ...datasets.loading import BUILT_IN
from ..planning.grids.model import flatten
from ..planning.planner import Planner, with_seed
from ..planning.plans import Plan
from ..reports.metrics import mean_metric
from ..storage import protocols
from ..storage.records import Record
from ..storage.settings import OWN_LOSS
from ..storage.store import Store
from ..training.job import Job
from .progress import Display
from .runner import Runner
from .workers import Task, Worker


def stored_plans(records: list[Record], planner: Planner) -> list[Plan]:
    """The plans of those records that name built-in data and methods at hand."""
    plans = []
    for s in (record.settings for record in records):
        at_hand = all(method.name in planner.registry.versions for method in s.methods)
        if s.protocol == protocols.CURRENT and s.dataset in BUILT_IN and at_hand:
            loss = s.loss if s.loss != OWN_LOSS else "bce"
            options = {method.name: method.differences for method in s.methods}
            options |= {"train": s.train.differences, "data": s.data.differences}
            with contextlib.suppress(InputError):  # An option has gone, so the run is stale.
                plan = planner.plan(
                    s.dataset, s.backbone.name, s.sampler.name, loss, flatten(options)
                )
                plans.append(with_seed(plan, s.seed))
    return plans


def verify(jobs: list[Job], runner: Runner) -> bool:
    """False if a run fails, or differs although software and hardware are the same."""
    stored = {job.settings.key: r for job in jobs if (r := runner.store.get(job.settings))}
    if not stored:
        raise InputError(_none_found(runner.store))
    identical, faults = [], []

    def again(job: Job, worker: Worker, display: Display) -> str:
        old = stored[job.settings.key]
        task = Task(job, old.environment["threads"], runner.kernels)
        with display.running(job) as listener:
            outcome = worker.run(task, listener)
        if not (new := outcome.record):
            faults.append(job)
            return f"FAILED: {outcome.cause}"
        note = "" if new.environment["kernels"] else " (with kernels off)"
        if new.ranks == old.ranks:
            identical.append(job)
            return f"all {len(new.ranks):,} ranks agree{note}"
        if not (why := _excuse(old, new)):
            faults.append(job)
        now, before = (mean_metric("ndcg@10", record.ranks) for record in (new, old))
        return (
            f"{np.mean(np.equal(new.ranks, old.ranks)):.1%} of ranks agree{note}; NDCG@10 is "
            f"{now:.4f} and was {before:.4f}; {why or 'DIFFERENT on the same set-up'}"
        )

    runner.each([job for job in jobs if job.settings.key in stored], again)
    runner.console.print(f"{len(identical)} of {len(stored)} runs gave identical ranks.")
    if others := len(runner.store.records()) - len(stored):
        runner.console.print(
            f"{others} other stored runs are stale, have another protocol, or were not named."
        )
    return not faults


def _excuse(old: Record, new: Record) -> str:
    """Why two runs with one key may differ; empty if they may not."""
    changes = [
        f"{name} is {value} and was {old.environment.get(name, 'not recorded')}"
        for name, value in new.environment.items()
        if old.environment.get(name) != value
    ]
    if changes:
        return f"not the same set-up: {', '.join(changes)}"
    return "" if new.environment["device"] == "cpu" else "a GPU's sums round differently each time"


def _none_found(store: Store) -> str:
    message = f"{store.folder} has none of these runs, so nothing can be verified."
    if records := store.records():
        newest = max(records, key=lambda record: record.finished).settings
        protocol = ", ".join([f"protocol {newest.protocol}", *newest.changes])
        if newest.protocol != protocols.CURRENT:
            return f"{message} Its newest has {protocol}, which this release cannot train."
        message += (
            f" It has {len(records)} others; the newest is {newest.label}, with {protocol}. "
            "Add --verify to the command that made a run, with its data, plug-ins and options."
        )
    return message
