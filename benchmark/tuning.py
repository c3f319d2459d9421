"""The same budget of trials for every sampler, and a choice made on validation alone."""

import math
import random
from collections import defaultdict
from dataclasses import replace
from typing import Any

from .plan import Cell, Planner
from .records import Search
from .registry import Registry
from .runner import Runner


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
    return [replace(cell, sampler=method) for method in methods]


def families(cells: list[Cell]) -> list[list[Cell]]:
    """The seeds of each setting. Trials use the first."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.family].append(cell)
    return list(groups.values())


def expected_cells(cells: list[Cell], budget: int, registry: Registry) -> list[Cell]:
    """For an estimate: the trials, and the other seeds as if the default were chosen."""
    return [
        cell
        for first, *rest in families(cells)
        for cell in (*trials(first, budget, registry), *rest)
    ]


def tune(cells: list[Cell], budget: int, planner: Planner, runner: Runner) -> list[Cell]:
    """Run the trials, and give back the cells with each sampler at its choice."""
    searches, store = [], runner.store
    for seeds in families(cells):
        if jobs := planner.jobs(trials(seeds[0], budget, planner.registry)):
            space = space_of(seeds[0], planner.registry)
            search = Search(
                budget=budget,
                space=space,
                trials=[job.settings for job in jobs],
                seeds=[cell.seed for cell in seeds],
            )
            if not all(map(runner.done, jobs)):
                store.put_search(search)  # Reports now know these runs for trials.
            searches.append((seeds, jobs, search))
    runner.train([job for _, jobs, _ in searches for job in jobs])
    chosen = {}
    for seeds, _, search in searches:
        # A trial that failed has used its share of the budget; the default is the yardstick.
        scores = {i: r.validation for i, t in enumerate(search.trials) if (r := store.get(t))}
        if 0 in scores:
            best = max(scores, key=scores.__getitem__)
            store.put_search(search.model_copy(update={"chosen": best}))
            chosen[seeds[0].family] = search.trials[best].sampler
    return [replace(cell, sampler=chosen[cell.family]) for cell in cells if cell.family in chosen]
