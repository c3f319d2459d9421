"""Hands runs to workers, and stores what comes back."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

import filelock
import joblib
import torch

from ...core.locks import locked
from ...core.terminal import Terminal
from ..planning.costs import Estimator
from ..reports.metrics import mean_metric
from ..storage.records import Failure, Record, hardware
from ..storage.store import Store
from ..storage.weights import Weights
from ..training.environment import describe, kernels_are_on
from ..training.job import Job
from .cluster import cluster_workers
from .progress import Display
from .workers import Outcome, Task, Worker, local_workers

Handler = Callable[[Job, Worker, Display], str | None]
"""Sees a run through and says how it ended; or gives None to be asked again later."""


@dataclass(frozen=True)
class Resources:
    jobs: int | None = None
    threads: int = 1
    devices: list[str] = field(default_factory=lambda: ["cpu"])
    cluster: str | None = None
    checkpoint_seconds: float = 30
    keep_weights: bool = False

    @contextlib.contextmanager
    def workers(self) -> Iterator[list[Worker]]:
        """A local worker starts its process when it first gets a run."""
        if self.cluster:
            workers = cluster_workers(self.jobs, self.cluster, self.devices)
        else:
            workers = local_workers(self.jobs, self.threads, self.devices)
        try:
            yield workers
        finally:
            for worker in workers:
                worker.stop()


class Runner:
    def __init__(
        self, store: Store, resources: Resources, workers: list[Worker], console: Terminal
    ) -> None:
        self.store, self.resources, self.workers, self.console = store, resources, workers, console
        self.failures: list[Failure] = []
        self.stopping = threading.Event()
        self.kernels = kernels_are_on()
        self._say_once = cache(console.say)

    def estimator(self) -> Estimator:
        here = describe(torch.device(self.workers[0].device)) | {"threads": self.resources.threads}
        records = self.store.records()
        return Estimator(records, [r for r in records if r.hardware == hardware(here)])

    def done(self, job: Job) -> bool:
        record = self.store.get(job.settings)
        if record and self.resources.keep_weights:
            return self.store.weights_path(record).exists()
        return record is not None

    def train(self, jobs: list[Job]) -> None:
        failed = {failure.settings.key for failure in self.failures}
        self.each(
            [j for j in jobs if not self.done(j) and j.settings.key not in failed], self._train
        )

    def each(self, jobs: list[Job], handle: Handler) -> None:
        if not jobs:
            return
        queue, display = deque(jobs), Display(self.console, jobs, self.estimator())

        def serve(worker: Worker) -> None:
            while not self.stopping.is_set():
                try:
                    job = queue.popleft()
                except IndexError:
                    return
                if (how := handle(job, worker, display)) is not None:
                    display.ended(job, how)
                else:
                    queue.append(job)
                    self.stopping.wait(0.2)

        try:
            with display.bars:
                threads = joblib.Parallel(len(self.workers), backend="threading", batch_size=1)
                threads(map(joblib.delayed(serve), self.workers))
        except BaseException:
            self.stopping.set()
            raise

    def _train(self, job: Job, worker: Worker, display: Display) -> str | None:
        settings = job.settings
        try:
            with locked(self.store.path("locks", settings)) as has_lock:
                if self.done(job):
                    return "made by another command"
                if has_lock:
                    self.store.tidy(settings)
                else:
                    self._say_once(
                        f"The file system of {self.store.folder} has no locks. Results are safe, "
                        "but commands that share the folder may repeat each other's runs."
                    )
                with display.running(job) as listener:
                    outcome = worker.run(self._task(job), listener)
                if outcome.record:
                    return self._keep(outcome.record, outcome.weights)
        except filelock.Timeout:
            self._say_once(f"{settings.label}: waiting for another command, which is training it.")
            return None
        except OSError as error:
            outcome = Outcome(cause=f"its result cannot be stored: {error}")
        if self.stopping.is_set():
            return None
        failure = Failure(settings=settings, cause=outcome.cause, details=outcome.details)
        self.failures.append(failure)
        with contextlib.suppress(OSError):  # On a full disk, the terminal still says why.
            self.store.put_failure(failure)
        return f"FAILED: {failure.cause}"

    def _task(self, job: Job) -> Task:
        return Task(
            job=job,
            threads=self.resources.threads,
            kernels=self.kernels,
            checkpoint=self.store.path("checkpoints", job.settings).absolute(),
            checkpoint_seconds=self.resources.checkpoint_seconds,
            keep_weights=self.resources.keep_weights,
        )

    def _keep(self, record: Record, weights: Weights | None) -> str:
        if weights:
            weights.save(self.store.weights_path(record))
        self.store.put(record)
        cap = ", at the cap" * record.reached_cap + ", collapsed" * record.collapsed
        return f"NDCG@10 {mean_metric('ndcg@10', record.ranks):.4f} ({record.epochs} epochs{cap})"
