"""What was read of a data set, and what became of it."""

from pydantic import BaseModel


class Counts(BaseModel, frozen=True):
    users: int
    items: int
    events: int

    def __str__(self) -> str:
        return f"{self.users:,} users, {self.items:,} items, {self.events:,} events"


class Summary(BaseModel, frozen=True):
    read: Counts
    repeats_removed: int
    kept: Counts
    """After the k-core filter."""
    tied_share: float | None
    """Of a user's adjacent events, the share with one time; None without times."""
    targets: tuple[int, int, int]
    """Training, validation, test."""

    @property
    def core_removed(self) -> int:
        return self.read.events - self.repeats_removed - self.kept.events

    def __str__(self) -> str:
        steps = [f"read {self.read}"]
        if self.repeats_removed:
            steps.append(f"{self.repeats_removed:,} repeated events removed")
        if self.core_removed:
            steps.append(f"{self.core_removed:,} removed by the k-core filter")
        if self.kept != self.read:
            steps.append(f"kept {self.kept}")
        if self.tied_share is not None:
            steps.append(f"{self.tied_share:.0%} of adjacent events tie in time")
        steps.append(
            "{:,} / {:,} / {:,} training / validation / test targets".format(*self.targets)
        )
        return "; ".join(steps)
