"""What the terminal shows while runs train."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from ...core.terminal import Terminal
from ..planning.costs import Estimator, duration
from ..training.job import Job
from .workers import Listener


class Display:
    """A bar a run and one for all, on a terminal; and a line for each run that ends."""

    def __init__(self, console: Terminal, jobs: list[Job], estimator: Estimator) -> None:
        self.console, self.began, self.guard = console, time.monotonic(), threading.Lock()
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[note]}", markup=False),
            console=console,
            transient=True,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self.overall = self.bars.add_task("All runs", total=1, note="")
        self.epoch_cost, self.epochs_left = {}, {}
        for job in jobs:
            s, train = job.settings, job.options
            self.epoch_cost[s.key] = estimator.epoch_seconds(s, len(job.split.train), train)
            self.epochs_left[s.key] = estimator.epochs(s.dataset, train)
        self.done_cost = 0.0

    @contextmanager
    def running(self, job: Job) -> Iterator[Listener]:
        key, train = job.settings.key, job.options
        expected, began, seen = self.epochs_left[key], time.monotonic(), 0
        bar = self.bars.add_task(job.settings.label, total=None, note="starting")

        def listener(news: tuple[int, int] | str) -> None:
            nonlocal seen
            if isinstance(news, str):
                self.console.say(f"{job.settings.label}: {news}")
                return
            (epoch, best_epoch), seen = news, seen + 1
            soonest = min(train.epochs, max(epoch, best_epoch + train.patience))
            least = duration((soonest - epoch) * (time.monotonic() - began) / seen)
            note = f"epoch {epoch}, best {best_epoch}, at least {least} left"
            self.bars.update(bar, total=soonest, completed=epoch, note=note)
            with self.guard:
                self.done_cost += self.epoch_cost[key]
                self.epochs_left[key] = max(expected, soonest) - epoch
                self._status()

        try:
            yield listener
        finally:
            self.bars.remove_task(bar)
            with self.guard:  # A cluster reports no epochs.
                self.done_cost += 0 if seen else expected * self.epoch_cost[key]

    def ended(self, job: Job, how: str) -> None:
        with self.guard:
            del self.epochs_left[job.settings.key]
            self.console.say(f"[{self._status()}] {job.settings.label}: {how}")

    def _status(self) -> str:
        note = f"{len(self.epoch_cost) - len(self.epochs_left)}/{len(self.epoch_cost)}"
        left = sum(self.epoch_cost[key] * epochs for key, epochs in self.epochs_left.items())
        if self.done_cost and left:
            note += (
                f", about {duration((time.monotonic() - self.began) * left / self.done_cost)} left"
            )
        self.bars.update(
            self.overall, completed=self.done_cost / (self.done_cost + left or 1), note=note
        )
        return note
