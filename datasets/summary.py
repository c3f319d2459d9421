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
    """Training, validation, test; without those that were left out."""
    ties_in_file_order: bool = False
    """Some events have one time and stand as the file has them, which a model can learn."""
    repeated_share: float | None = None
    """Of the held-out targets, those left out included, the share that repeat their history."""
    left_out: tuple[int, int] = (0, 0)
    """The validation and test targets that are not evaluated, because they are such repeats."""
    untrained_share: float | None = None
    """Of the evaluated targets, the share whose item is in no training sequence."""
    rows_filtered: int = 0
    """Rows that `data.filter` removed. They are not among those read."""
    rows_missing: int = 0
    """The same for `data.missing=drop`."""
    notes: tuple[str, ...] = ()

    @property
    def core_removed(self) -> int:
        return self.read.events - self.repeats_removed - self.kept.events

    def __str__(self) -> str:
        steps = []
        if self.rows_filtered:
            steps.append(f"{self.rows_filtered:,} rows removed by data.filter")
        if self.rows_missing:
            steps.append(f"{self.rows_missing:,} rows without a user, item or time removed")
        steps.append(f"read {self.read}")
        if self.repeats_removed:
            steps.append(f"{self.repeats_removed:,} repeated events removed")
        if self.core_removed:
            steps.append(f"{self.core_removed:,} removed by the k-core filter")
        if self.kept != self.read:
            steps.append(f"kept {self.kept}")
        if self.tied_share is not None:
            steps.append(f"{self.tied_share:.0%} of adjacent events tie in time")
        if self.ties_in_file_order:
            steps.append("events at one time keep the file's order")
        steps.append(
            "{:,} / {:,} / {:,} training / validation / test targets".format(*self.targets)
        )
        if self.repeated_share is not None:
            steps.append(f"{self.repeated_share:.1%} of held-out targets repeat their history")
        if any(self.left_out):
            steps[-1] += " and are left out ({:,} validation, {:,} test)".format(*self.left_out)
        if self.untrained_share is not None:
            steps.append(f"{self.untrained_share:.1%} are items that training never saw")
        return "; ".join([*steps, *self.notes])
