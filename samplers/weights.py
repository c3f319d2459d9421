"""A sampler's own weights: the modules and parameters among its attributes."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from ..core.errors import InputError

if TYPE_CHECKING:
    from .base import Sampler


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


def weights_to_train(sampler: object) -> list[nn.Parameter]:
    """All but those that are frozen, or that an optimiser of the sampler's own holds."""
    held = _held_by_own_optimisers(sampler)
    return [w for w in own_weights(sampler).parameters() if w.requires_grad and id(w) not in held]


def _held_by_own_optimisers(sampler: object) -> set[int]:
    optimisers = [
        leaf for leaf in _leaves(vars(sampler)) if isinstance(leaf, torch.optim.Optimizer)
    ]
    return {id(w) for each in optimisers for group in each.param_groups for w in group["params"]}


def state_to_save(sampler: "Sampler") -> dict[str, Any]:
    """Its state, less what `own_weights` saves and the files that its options name."""
    state = sampler.state()
    if type(state) is not dict:
        return state

    def only_weights(value: Any) -> bool:
        kinds = {isinstance(leaf, nn.Module | nn.Parameter) for leaf in _leaves(value)}
        return kinds == {True}

    files = sampler.file_options()
    return {k: v for k, v in state.items() if k not in files and not only_weights(v)}


def refuse_untrained(sampler: object, trained: Iterable[Tensor]) -> None:
    """After a backward pass: nothing that got a gradient may be unknown to the optimiser."""
    known = set(map(id, trained)) | _held_by_own_optimisers(sampler)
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


Strays = dict[int, tuple[Tensor, Tensor]]
"""By a parameter's id: the parameter, and a copy of its values."""


def stray_weights(loss: Tensor, trained: Iterable[Tensor]) -> Strays:
    """The parameters that the loss depends on, and that are not among those `trained`."""
    known, found = set(map(id, trained)), Strays()
    nodes, visited = [loss.grad_fn], set()
    while nodes:
        if (node := nodes.pop()) is None or node in visited:
            continue
        visited.add(node)
        nodes += [earlier for earlier, _ in node.next_functions]
        leaf = getattr(node, "variable", None)
        if isinstance(leaf, nn.Parameter) and id(leaf) not in known:
            found[id(leaf)] = leaf, leaf.detach().clone()
    return found


def refuse_unmoved(before: Strays, after: Strays) -> None:
    """An epoch apart. A stray weight that has moved has an optimiser of the sampler's own."""
    for key in before.keys() & after.keys():
        if torch.equal(before[key][1], values := after[key][1]):
            raise InputError(
                f"a weight of the shape {list(values.shape)} gets a gradient, but would never be "
                "trained. Make the nn.Parameter or its nn.Module an attribute of the sampler, not "
                "a copy from .to() or part of a plain object. Or freeze it: requires_grad_(False)."
            )
