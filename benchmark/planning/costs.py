"""How long runs will take: a table of costs, corrected by the runs already made."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from ...datasets.catalogue import SOURCES
from ..storage.records import Record
from ..storage.settings import Axes
from ..training.options import Training

# Microseconds a target, on one thread of the machine in docs/performance.md.
BACKBONES = {"sasrec": 13, "linrec": 13, "fmlp4rec": 9, "gru4rec": 8, "mamba4rec": 21}
SAMPLERS = {
    "rns": 0,
    "pns": 1,
    "ahns": 1,
    "srns-release": 1,
    "dns": 1,
    "dns+": 2,
    "srns": 5,
    "mixed": 5,
    "softmax-v": 8,
    "dens": 8,
    "in-batch": 14,
    "sce": 32,
    "full-softmax": 62,
}
OTHER_BACKBONE, OTHER_SAMPLER = 20, 3
PREFIX_FACTOR, WITH_VALIDATION = 20, 1.15
USUAL_EPOCHS = 170


def step_cost(run: Axes) -> float:
    extra = SAMPLERS.get(run.sampler.name, OTHER_SAMPLER)
    return sum(BACKBONES.get(model.name, OTHER_BACKBONE) + extra for model in run.models)


def guessed_targets(run: Axes) -> int:
    """It needs no data, and so is the same on every machine."""
    return SOURCES[run.dataset].train_targets if run.dataset in SOURCES else 100_000


def duration(seconds: float) -> str:
    for unit, size in ("days", 86400), ("h", 3600), ("min", 60):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"
    return f"{seconds:.0f} s"


class Estimator:
    """`here` are the stored runs made on hardware like this, `records` all of them."""

    def __init__(self, records: Iterable[Record], here: Iterable[Record]) -> None:
        speeds: dict[object, list[float]] = defaultdict(list)
        epochs = defaultdict(list)
        for record in here:
            s, train = record.settings, Training.model_construct(**record.settings.train.options)
            spent = record.epoch_seconds + median(record.curve("valid_seconds"))
            listed = self._listed(s, record.data.targets[0], train)
            speeds[s.dataset, train.schedule].append(spent / listed)
            speeds[None].append(record.epoch_seconds * WITH_VALIDATION / listed)
        for record in records:
            if not record.reached_cap or record.epochs >= USUAL_EPOCHS:
                epochs[record.settings.dataset].append(record.epochs)
        self.measured = len(speeds.get(None, []))
        self._speeds = {group: median(values) for group, values in speeds.items()}
        self._epochs = {dataset: median(values) for dataset, values in epochs.items()}

    @staticmethod
    def _listed(run: Axes, targets: int, train: Training) -> float:
        factor = WITH_VALIDATION * (PREFIX_FACTOR if train.schedule == "prefix" else 1)
        return targets * step_cost(run) * factor / 1e6

    def epoch_seconds(self, run: Axes, targets: int, train: Training) -> float:
        speed = self._speeds.get((run.dataset, train.schedule), self._speeds.get(None, 1))
        return speed * self._listed(run, targets, train)

    def epochs(self, dataset: str, train: Training) -> float:
        return min(train.epochs, self._epochs.get(dataset, USUAL_EPOCHS))
