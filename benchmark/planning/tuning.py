"""The same budget of trials for every sampler, and a choice made on validation alone."""

import math
import random
from collections import defaultdict
from typing import Any

from ..plugins.registry import Registry
from ..storage.settings import Method, Settings
from ..storage.store import Store
from .planner import Plan, Planner


def space_of(plan: Plan, registry: Registry) -> dict[str, list[Any]]:
    name = plan.sampler.name
    return {
        option: [registry.method(name, {option: value}).options[option] for value in values]
        for option, values in registry.sampler(name).space.items()
        if option not in plan.fixed
    }


def trials(plan: Plan, budget: int, registry: Registry) -> list[Plan]:
    """The default, then distinct seeded draws from the space. A larger budget only adds to them."""
    name, space = plan.sampler.name, space_of(plan, registry)
    rng, methods, drawn = random.Random(name), [plan.sampler], set[tuple[int, ...]]()
    while len(methods) < budget and len(drawn) < math.prod(map(len, space.values())):
        drawn.add(point := tuple(rng.randrange(len(values)) for values in space.values()))
        values = {option: space[option][i] for option, i in zip(space, point, strict=True)}
        method = registry.method(name, plan.sampler.options | values, plan.conditions)
        if method not in methods:
            methods.append(method)
    return [using(plan, method) for method in methods]


def families(plans: list[Plan]) -> list[list[Plan]]:
    """The seeds of each setting. Trials use the first."""
    groups = defaultdict(list)
    for plan in plans:
        groups[plan.family].append(plan)
    return list(groups.values())


def best_trial(tried: list[Settings], store: Store) -> int | None:
    """Among those stored. One that failed has used its share; the default is the yardstick."""
    scores = {i: record.validation for i, t in enumerate(tried) if (record := store.get(t))}
    return max(scores, key=scores.__getitem__) if 0 in scores else None


def expected_plans(plans: list[Plan], budget: int, planner: Planner, store: Store) -> list[Plan]:
    """Without training: the trials, and the other seeds with the best trial so far."""
    expected = []
    for first, *rest in families(plans):
        tried = trials(first, budget, planner.registry)
        best = best_trial([job.settings for job in planner.jobs(tried)], store) or 0
        expected += [*tried, *(using(plan, tried[best].sampler) for plan in rest)]
    return expected


def using(plan: Plan, sampler: Method) -> Plan:
    return plan.model_copy(update={"sampler": sampler})
