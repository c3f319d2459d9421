"""One run: train until validation stops improving, then test once."""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...backbones import Backbone, Batch
from ...backbones.checks import leaks, mixes_windows
from ...core.component import construct
from ...core.errors import InputError
from ...datasets.batches import Schedule
from ...kernels.tape import final_backward
from ...samplers import Step
from ...samplers.base import why_not_saved
from ...samplers.step import logged_number
from ...samplers.weights import (
    Strays,
    own_weights,
    refuse_unmoved,
    refuse_untrained,
    state_to_save,
    stray_weights,
    weights_to_train,
)
from ..plugins.blame import blame
from ..plugins.side_files import check_files
from ..reports.metrics import mean_metric
from ..storage.records import OWN_CURVES, SELECTION, Record, now
from ..storage.settings import OWN_LOSS, digest
from .checkpoints import Checkpoint
from .diagnostics import Diagnostics
from .environment import describe
from .evaluation import rank_targets
from .job import Job
from .optimiser import FlatAdam
from .replay import training_pass
from .stopping import best_epoch, has_collapsed, has_converged, score_size
from .top_lists import top_counts


class Trainer:
    def __init__(self, job: Job, device: torch.device) -> None:
        self.job, self.device, settings = job, device, job.settings
        self.options = job.options
        self.prefix = self.options.schedule == "prefix"
        self.models = nn.ModuleList()
        for kind, method in zip(job.backbones, settings.models, strict=True):
            self.reseed("weights", len(self.models))
            with blame(kind):
                check_files(method)
                model = construct(kind, method.options, job.split.n_items, self.options.window)
            self.models.append(model.to(device))
        self.model: Backbone = next(iter(self.models))  # type: ignore[assignment]
        self.refuse_leaks()
        # This moves the table in memory, so it comes before the sampler is shown it.
        self.optimiser = FlatAdam(self.models.parameters(), self.options.learning_rate)
        self.encoders = list(map(training_pass, self.models))
        self.reseed("sampler")
        with blame(job.sampler):
            check_files(settings.sampler)
            self.sampler = construct(job.sampler, settings.sampler.options)
            self.sampler.prepare(job.split.train.sequences, self.model.table.detach())
        self.trained = nn.ModuleList([self.models, own_weights(self.sampler).to(device)])
        # torch's own Adam, which lets a sampler treat its gradients as it would anywhere.
        weights, rate = weights_to_train(self.sampler), self.options.learning_rate
        self.sampler_optimiser = torch.optim.Adam(weights, rate) if weights else None
        self.diagnostics = Diagnostics(job.split.train.sequences, device)
        self.train_schedules = [self.schedule("train", kind) for kind in job.backbones]
        self.valid_schedule = self.schedule("valid", job.backbones[0])
        self.history: list[dict[str, float]] = []
        self.best_weights: dict[str, Tensor] = {}
        self.strays: Strays = {}

    def refuse_leaks(self) -> None:
        for model in self.models:
            assert isinstance(model, Backbone)
            with blame(type(model)):
                if self.prefix and mixes_windows(model):
                    raise InputError(
                        "a query depends on more than its own window, so it could see its target. "
                        "Mix tokens only inside a window: batch.to_grid(x) has one in each row."
                    )
                if not self.prefix and leaks(model):
                    raise InputError(
                        "it reads later items or neighbouring sequences, so the packed schedule "
                        "would show it its targets. Set `causal = False` and train.schedule=prefix."
                    )

    def schedule(self, part: str, kind: type[Backbone]) -> Schedule:
        targets, pad = getattr(self.job.split, part), self.prefix and kind.reads_padding
        return Schedule(targets, self.options.window, self.prefix, pad, self.device)

    def seed(self, *names: object) -> int:
        """Each use of chance has a seed of its own, so samplers share weights and batch order."""
        return int(digest([self.job.settings.seed, *names]), 16) >> 1

    def reseed(self, *names: object) -> None:
        """Dropout uses torch's global generator, and a plug-in may use any."""
        torch.manual_seed(seed := self.seed(*names))
        np.random.seed(seed % 2**32)  # noqa: NPY002
        random.seed(seed)

    def batches(self, epoch: int) -> Iterator[tuple[Batch, ...]]:
        """A batch for each model: the same one, unless only one of them reads padding."""
        streams = {
            s.pad: s.training(self.options.batch, np.random.default_rng(self.seed("order", epoch)))
            for s in self.train_schedules
        }
        steps = zip(*streams.values(), strict=True)
        # Sixteen at a time: between steps, the code that builds them would leave the CPU's cache.
        while ready := list(islice(steps, 16)):
            for batches in ready:
                by_padding = dict(zip(streams, batches, strict=True))
                yield tuple(by_padding[schedule.pad] for schedule in self.train_schedules)

    def step(self, batches: tuple[Batch, ...], epoch: int, generator: torch.Generator) -> Step:
        steps, name = [], self.job.settings.loss
        name = "bce" if name == OWN_LOSS else name
        for model, encode, batch in zip(self.models, self.encoders, batches, strict=True):
            assert isinstance(model, Backbone)
            with blame(type(model)):
                queries = encode(batch)
            steps.append(
                Step.from_batch(batch, model.queries, model.table, epoch, name, generator, queries)
            )
        step, *peers = steps
        step.peer_step = peers[0] if peers else None
        with blame(self.job.sampler):
            loss = self.sampler.loss(step)
            if not isinstance(loss, Tensor) or loss.ndim or not loss.requires_grad:
                raise InputError("loss(step) must return a scalar tensor that has a gradient.")
            final_backward(loss)
        # A name that the trainer records too is kept apart.
        step.log = {f"own_{k}" if k in OWN_CURVES else k: v for k, v in step.log.items()}
        step.log["loss"] = loss
        return step

    def train_epoch(self, epoch: int) -> dict[str, float]:
        self.reseed("dropout", epoch)
        generator = torch.Generator(self.device).manual_seed(self.seed("negatives", epoch))
        self.models.train()  # The mode of a sampler's own modules is its own affair.
        # Running sums: a small tensor kept from each step would fragment the heap.
        sums = defaultdict[str, Tensor](lambda: torch.zeros((), device=self.device))
        counts = Counter[str]()
        for number, batches in enumerate(self.batches(epoch)):
            step = self.step(batches, epoch, generator)
            if number == 0:
                step.log["score_size"] = score_size(step)
            with blame(self.job.sampler):
                if number == 0 and epoch < 2:
                    self.watch_strays(step.log["loss"])
                self.diagnostics.watch(step, number)
                for name, value in step.log.items():
                    sums[name] += logged_number(name, value)
                    counts[name] += 1
            self.optimiser.step()
            if self.sampler_optimiser:
                self.sampler_optimiser.step()
                self.sampler_optimiser.zero_grad()
        with blame(self.job.sampler), torch.no_grad():
            refuse_untrained(self.sampler, self.trained.parameters())
            self.sampler.end_epoch(epoch, self.model.table.detach())
        means = {name: float(total) / counts[name] for name, total in sums.items()}
        if not math.isfinite(means["loss"]):
            raise FloatingPointError(
                f"the loss is {means['loss']} in epoch {epoch + 1}: it diverged"
            )
        return means | self.diagnostics.finish_epoch()

    def watch_strays(self, loss: Tensor) -> None:
        trained = [*self.models.parameters(), *own_weights(self.sampler).parameters()]
        before, self.strays = self.strays, stray_weights(loss, trained)
        refuse_unmoved(before, self.strays)

    def run_epoch(self) -> None:
        began = time.perf_counter()
        row = self.train_epoch(len(self.history))
        trained = time.perf_counter()
        ranks = rank_targets(self.model, self.valid_schedule)
        row |= {f"valid_{name}": mean_metric(name, ranks) for name in ("ndcg@10", SELECTION)}
        row |= {"train_seconds": trained - began, "valid_seconds": time.perf_counter() - trained}
        self.history.append(row)
        if len(self.history) == 1:
            self.refuse_leaks()
        if self.best_epoch == len(self.history):
            self.best_weights = {k: v.clone() for k, v in self.model.state_dict().items()}

    def curve(self, name: str) -> list[float]:
        return [row[name] for row in self.history]

    @property
    def best_epoch(self) -> int:
        return best_epoch(self.curve(f"valid_{SELECTION}"))

    @property
    def converged(self) -> bool:
        steps = max(1, round(len(self.job.split.train) / self.options.batch))
        return has_converged(self.curve(f"valid_{SELECTION}"), self.options.patience, steps)

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.options.epochs or self.converged

    def state(self) -> dict[str, Any]:
        with blame(self.job.sampler):
            sampler = state_to_save(self.sampler)
        return {
            "progress": (self.history, self.best_weights),
            "weights": dict(self.trained.state_dict()),
            "adam": self.optimiser.state,
            "sampler": sampler,
            "sampler_adam": self.sampler_optimiser and self.sampler_optimiser.state_dict(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.history, self.best_weights = state["progress"]
        self.trained.load_state_dict(state["weights"])
        self.optimiser.state = state["adam"]
        if self.sampler_optimiser:
            self.sampler_optimiser.load_state_dict(state["sampler_adam"])
        with blame(self.job.sampler):
            self.sampler.restore(state["sampler"])

    def test(self) -> Record:
        self.model.load_state_dict(self.best_weights)
        self.refuse_leaks()
        names = dict.fromkeys(name for row in self.history for name in row)
        schedule = self.schedule("test", type(self.model))
        return Record(
            stored_key=self.job.settings.key,
            settings=self.job.settings,
            data=self.job.summary,
            environment=describe(self.device),
            finished=now(),
            best_epoch=self.best_epoch,
            reached_cap=not self.converged,
            collapsed=has_collapsed(self.curve("score_size")),
            curves={name: [_short(name, row.get(name)) for row in self.history] for name in names},
            ranks=rank_targets(self.model, schedule).tolist(),
            top_counts=top_counts(self.model, schedule),
            held_out=self.job.held_out(),
        )


def _short(curve: str, value: float | None) -> float | None:
    """With no more digits than the curve needs: they are most of its size on disk."""
    digits = 3 if curve in OWN_CURVES and "ndcg" not in curve else 6
    return None if value is None else float(f"{value:.{digits}g}")


def train(
    job: Job,
    device: str = "cpu",
    checkpoint_path: Path | None = None,
    checkpoint_seconds: float = 0,
    on_epoch: Callable[[int, int], object] = lambda epoch, best_epoch: None,
    say: Callable[[str], object] = lambda text: None,
) -> tuple[Record, dict[str, Tensor]]:
    """The run's record and its best weights."""
    if torch.device(device).index is not None:
        torch.accelerator.set_device_index(device)  # Graphs are recorded on the current card.
    trainer = Trainer(job, torch.device(device))
    checkpoint = Checkpoint(checkpoint_path, checkpoint_seconds, describe(trainer.device))
    say = cache(say)  # once each
    if state := checkpoint.load(trainer.device):
        trainer.restore(state)
        say(f"going on from epoch {len(trainer.history)}")
    while not trainer.finished:
        trainer.run_epoch()
        if len(trainer.history) == 1 and trainer.diagnostics.took_history:
            say("some negatives of its first step are the target or its history")
        if checkpoint.due:
            state = trainer.state()
            if why := why_not_saved(state["sampler"], trainer.model.table):
                say(why)
            checkpoint.save(None if why else state)
        on_epoch(len(trainer.history), trainer.best_epoch)
    return trainer.test(), trainer.best_weights
