"""The same budget of trials for every sampler, and a choice made on validation alone."""

import math
import random
from collections import defaultdict
from typing import Any

from ..plugins.registry import Registry
from ..running.runner import Runner
from ..storage.records import Method, Search, Settings
from ..storage.store import Store
from .planner import Cell, Planner


def space_of(cell: Cell, registry: Registry) -> dict[str, list[Any]]:
    name = cell.sampler.name
    return {
        option: [registry.method(name, {option: value}).options[option] for value in values]
        for option, values in registry.sampler(name).space.items()
        if option not in cell.fixed
    }


def trials(cell: Cell, budget: int, registry: Registry) -> list[Cell]:
    """The default, then distinct seeded draws from the space. A larger budget only adds to them."""
    name, space = cell.sampler.name, space_of(cell, registry)
    rng, methods, drawn = random.Random(name), [cell.sampler], set[tuple[int, ...]]()
    while len(methods) < budget and len(drawn) < math.prod(map(len, space.values())):
        drawn.add(point := tuple(rng.randrange(len(values)) for values in space.values()))
        values = {option: space[option][i] for option, i in zip(space, point, strict=True)}
        method = registry.method(name, cell.sampler.options | values, cell.dataset)
        if method not in methods:
            methods.append(method)
    return [_using(cell, method) for method in methods]


def families(cells: list[Cell]) -> list[list[Cell]]:
    """The seeds of each setting. Trials use the first."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.family].append(cell)
    return list(groups.values())


def best_trial(tried: list[Settings], store: Store) -> int | None:
    """Among those stored. One that failed has used its share; the default is the yardstick."""
    scores = {i: record.validation for i, t in enumerate(tried) if (record := store.get(t))}
    return max(scores, key=scores.__getitem__) if 0 in scores else None


def expected_cells(cells: list[Cell], budget: int, planner: Planner, store: Store) -> list[Cell]:
    """Without training: the trials, and the other seeds with the best trial so far."""
    expected = []
    for first, *rest in families(cells):
        tried = trials(first, budget, planner.registry)
        best = best_trial([job.settings for job in planner.jobs(tried)], store) or 0
        expected += [*tried, *(_using(cell, tried[best].sampler) for cell in rest)]
    return expected


def tune(cells: list[Cell], budget: int, planner: Planner, runner: Runner) -> list[Cell]:
    """Run the trials, and give back the cells with each sampler at its choice."""
    searches, queue, store = {}, [], runner.store
    for seeds in families(cells):
        if jobs := planner.jobs(trials(seeds[0], budget, planner.registry)):
            searches[seeds[0].family] = search = Search(
                budget=budget,
                space=space_of(seeds[0], planner.registry),
                trials=[job.settings for job in jobs],
                seeds=[cell.seed for cell in seeds],
            )
            if not all(map(runner.done, jobs)):
                store.put_search(search)  # Reports now know these runs for trials.
            queue += jobs
    runner.train(queue)
    chosen = {}
    for family, search in searches.items():
        if (best := best_trial(search.trials, store)) is not None:
            store.put_search(search.model_copy(update={"chosen": best}))
            chosen[family] = search.trials[best].sampler
            if len(search.trials) > 1:
                planner.say(f"Of {len(search.trials)} trials, chose {search.trials[best].label}")
    return [_using(cell, chosen[cell.family]) for cell in cells if cell.family in chosen]


def _using(cell: Cell, sampler: Method) -> Cell:
    return cell.model_copy(update={"sampler": sampler})
