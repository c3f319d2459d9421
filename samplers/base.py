"""The sampler interface."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ..core.component import Component
from ..datasets.sequences import Sequences
from .step import Step
from .weights import own_weights


class Sampler(Component):
    """Chooses the negatives of a step. Write `select`; the other methods are optional hooks."""

    space: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """The values of each option that `--tune` may try."""
    own_loss: ClassVar[bool] = False
    """`loss` ignores the run's ranking loss, so one run serves the whole loss axis."""

    def __init__(self, **options: Any) -> None:
        self._take_options(options)

    def select(self, step: Step) -> Tensor:
        """[targets, k] negative item ids. Runs without gradients."""
        raise NotImplementedError(f"{type(self).__name__} must define select(step) or loss(step)")

    def loss(self, step: Step) -> Tensor:
        """The scalar to minimise."""
        with torch.no_grad():
            negatives = self.select(step)
        return step.loss(negatives)

    def prepare(self, train: Sequences, table: Tensor) -> None:
        """Called once before training, with the item table for its width and device.

        An `nn.Module` or `nn.Parameter` attribute that is made here is trained with the model.
        """

    def parameters(self) -> Iterator[nn.Parameter]:
        """Its own weights after `prepare`, for the optimiser of your own training loop."""
        return own_weights(self).parameters()

    def end_epoch(self, epoch: int, table: Tensor) -> None:
        """Called after each epoch's last step."""

    def peer(self, backbone: str) -> str | None:
        """The name of a second backbone to train beside `backbone`; see `Step.peer`."""
        return None

    def state(self) -> dict[str, Any]:
        """What a resumed run needs after `prepare`: by default, every attribute.

        A checkpoint holds weights, tensors, numbers and text, in lists, tuples and dicts. A run
        whose state holds anything else starts again from its first epoch instead.
        """
        return dict(vars(self))

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def why_not_saved(state: Mapping[str, Any], weights: Tensor) -> str | None:
    """A checkpoint must load without running code, and cannot hold a live view of the `weights`."""

    def plain(value: object) -> bool:
        if type(value) is dict:
            return plain([*value, *value.values()])
        if type(value) is list or type(value) is tuple:
            return all(map(plain, value))
        if type(value) is Tensor:
            return value.is_sparse or value.untyped_storage() is not weights.untyped_storage()
        return type(value) in (int, float, bool, str, type(None))

    if plain(state):
        return None
    items = state.items() if type(state) is dict else [("state()", state)]
    name, value = next(item for item in items if not plain(item))
    return (
        f"a checkpoint cannot hold its {name} ({type(value).__name__}), so a stopped run starts "
        "again. Have state() give only its own tensors, numbers and text, in lists and dicts."
    )
