"""What is done, what is left, and how long that will take."""

from collections.abc import Callable
from dataclasses import dataclass

from rich.table import Table

from ..training.job import Job
from ..training.options import Training
from .costs import Estimator, duration, guessed_targets
from .planner import Planner
from .plans import Plan


@dataclass(frozen=True)
class Entry:
    plan: Plan
    state: str  # done, left or no data
    seconds: float
    seconds_at_cap: float


class Forecast:
    def __init__(
        self,
        plans: list[Plan],
        planner: Planner,
        estimator: Estimator,
        done: Callable[[Job], bool],
        workers: int,
    ) -> None:
        self.entries, self.workers, self.measured = [], workers, estimator.measured
        for plan in plans:
            job = planner.job(plan)
            state = "no data" if not job else "done" if done(job) else "left"
            targets = len(job.split.train) if job else guessed_targets(plan.setup)
            train = Training(**plan.setup.train.options)
            epoch = estimator.epoch_seconds(plan.setup, targets, train)
            usual = estimator.epochs(plan.setup.dataset, train)
            self.entries.append(Entry(plan, state, epoch * usual, epoch * train.epochs))

    def having(self, *states: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.state in states]

    def _wall(self, seconds: list[float]) -> str:
        return duration(max(sum(seconds) / self.workers, *seconds))

    def summary(self, count_missing_data: bool) -> str:
        counts = {state: len(self.having(state)) for state in ("done", "left", "no data")}
        runs = "1 run" if len(self.entries) == 1 else f"{len(self.entries):,} runs"
        text = f"{runs}: {counts['done']:,} done, {counts['left']:,} left"
        text += f", {counts['no data']:,} without their data." if counts["no data"] else "."
        if left := self.having("left", "no data" if count_missing_data else "left"):
            basis = "another machine's CPU timings"
            if self.measured:
                basis = f"{self.measured:,} stored runs on this hardware"
            usual = self._wall([entry.seconds for entry in left])
            at_cap = self._wall([entry.seconds_at_cap for entry in left])
            text += f" About {usual}, {min(self.workers, len(left))} at a time, going by {basis}"
            text += (
                "." if usual == at_cap else f"; {at_cap} if none stops before the cap on epochs."
            )
            if sum(entry.seconds for entry in left) / self.workers > 1800:
                text += " You can stop at any time: the same command goes on from there."
        return text

    def lines(self) -> list[str]:
        return [f"{entry.state:8}{entry.plan.setup.label}" for entry in self.entries]

    def by_dataset(self) -> Table:
        table = Table("Data set", "Runs", "Done", "Left", "Time left", box=None)
        for name in dict.fromkeys(entry.plan.setup.dataset for entry in self.entries):
            mine = [entry for entry in self.entries if entry.plan.setup.dataset == name]
            left = [entry.seconds for entry in mine if entry.state != "done"]
            counts = len(mine), len(mine) - len(left), len(left)
            table.add_row(name, *(f"{n:,}" for n in counts), self._wall(left) if left else "")
        return table
