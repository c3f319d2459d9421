"""Hands runs to workers, and stores what comes back."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import filelock
import joblib
from rich.console import Console

from ..planning.costs import Estimator
from ..storage.records import Failure, Record
from ..storage.store import Store
from ..training.environment import processor
from ..training.trained import save_weights
from ..training.trainer import Job
from .cluster import cluster_workers
from .progress import Display
from .workers import Outcome, Task, Worker, local_workers

Handler = Callable[[Job, Worker, Display], str | None]
"""Sees a run through and says how it ended; or gives None to be asked again later."""


@dataclass(frozen=True)
class Resources:
    jobs: int | None = None
    threads: int = 1
    devices: list[str] = field(default_factory=lambda: ["auto"])
    cluster: str | None = None
    checkpoint_seconds: float = 30
    keep_weights: bool = False

    @contextlib.contextmanager
    def workers(self) -> Iterator[list[Worker]]:
        """A local worker starts its process when it first gets a run."""
        if self.cluster:
            workers = cluster_workers(self.jobs, self.cluster, self.devices[0])
        else:
            workers = local_workers(self.jobs, self.threads, self.devices)
        try:
            yield workers
        finally:
            for worker in workers:
                worker.stop()


class Runner:
    def __init__(
        self, store: Store, resources: Resources, workers: list[Worker], console: Console
    ) -> None:
        self.store, self.resources, self.workers, self.console = store, resources, workers, console
        self.failures: list[Failure] = []
        self.stopping = threading.Event()

    def estimator(self) -> Estimator:
        records, cpu = self.store.records(), processor()
        alike = cpu, self.resources.threads, getattr(self.workers[0], "device", "") == "cpu"

        def hardware(record: Record) -> tuple[object, ...]:
            found = record.environment.get
            return found("processor"), found("threads"), found("device") == "cpu"

        return Estimator(records, [record for record in records if hardware(record) == alike])

    def done(self, job: Job) -> bool:
        if self.resources.keep_weights and not self.store.path("weights", job.settings).exists():
            return False
        return self.store.get(job.settings) is not None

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
        settings, resources = job.settings, self.resources
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(self.store.lock(settings))
                if self.done(job):
                    return "made by another command"
                self.store.tidy(settings)
                task = Task(
                    job, resources.threads, self.store.path("checkpoints", settings).absolute(),
                    resources.checkpoint_seconds, resources.keep_weights,
                )  # fmt: skip
                with display.running(job) as listener:
                    outcome = worker.run(task, listener)
                if record := outcome.record:
                    if outcome.weights:
                        path = self.store.path("weights", settings)
                        save_weights(path, outcome.weights, job.split.item_ids)
                    self.store.put(record)
                    cap = ", at the cap" if record.reached_cap else ""
                    return f"NDCG@10 {record.metrics['ndcg@10']:.4f} ({record.epochs} epochs{cap})"
            except filelock.Timeout:  # Another command is training it.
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
