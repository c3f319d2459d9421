"""A sampler's own weights: the modules and parameters among its attributes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from ..core.errors import InputError


def _leaves(value: Any) -> Iterator[Any]:
    """The value, or all that is in its lists, tuples and dicts."""
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _leaves(inner)
    else:
        yield value


def own_weights(sampler: object) -> nn.Module:
    """All of them as one module, to train, move and save."""
    leaves = list(_leaves(vars(sampler)))
    modules = [leaf for leaf in leaves if isinstance(leaf, nn.Module)]
    parameters = nn.ParameterList(leaf for leaf in leaves if isinstance(leaf, nn.Parameter))
    return nn.ModuleList([*modules, parameters])


def without_weights(state: Mapping[str, Any]) -> Mapping[str, Any]:
    """A sampler's state, less the attributes that `own_weights` saves."""
    if type(state) is not dict:
        return state

    def only_weights(value: Any) -> bool:
        kinds = {isinstance(leaf, nn.Module | nn.Parameter) for leaf in _leaves(value)}
        return kinds == {True}

    return {name: value for name, value in state.items() if not only_weights(value)}


def refuse_untrained(sampler: object, trained: Iterable[Tensor]) -> None:
    """After a backward pass: nothing that got a gradient may be unknown to the optimiser."""
    if any(isinstance(leaf, torch.optim.Optimizer) for leaf in _leaves(vars(sampler))):
        return  # It trains them itself.
    known = set(map(id, trained))
    for name, value in vars(sampler).items():
        for leaf in _leaves(value):
            for tensor in leaf.parameters() if isinstance(leaf, nn.Module) else [leaf]:
                has_gradient = (
                    isinstance(tensor, Tensor) and tensor.is_leaf and tensor.grad is not None
                )
                if has_gradient and id(tensor) not in known:
                    raise InputError(
                        f"self.{name} gets a gradient, but would never be trained. Make it an "
                        "nn.Module or an nn.Parameter in prepare(train, table)."
                    )
