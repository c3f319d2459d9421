"""The same budget of trials for every sampler, and a choice made on validation alone."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..storage.settings import OWN_LOSS, Settings
from ..storage.store import Store
from .planner import Planner, with_seed
from .plans import Plan

MOST_POINTS = 2**12


def space_of(plan: Plan, planner: Planner) -> dict[str, list[Any]]:
    """What every sampler searches, then the sampler's own options."""
    setup, name = plan.setup, plan.setup.sampler.name
    groups = {"train", *(method.name for method in setup.methods)}
    space = {
        key: values
        for key, values in plan.search.items()
        if key.rpartition(".")[0] in groups or (key == "loss" and setup.loss != OWN_LOSS)
    }
    for option, values in planner.registry.sampler(name).space.items():
        if f"{name}.{option}" not in plan.given:
            space.setdefault(f"{name}.{option}", list(values))
    return {
        key: [_changed(plan, {key: value}, planner).setup.values[key] for value in values]
        for key, values in space.items()
    }


def shared_space(plan: Plan, planner: Planner) -> dict[str, list[Any]]:
    """What is searched for every row: all of `search` but the options of a sampler."""
    samplers = planner.registry.samplers
    return {k: values for k, values in plan.search.items() if k.rpartition(".")[0] not in samplers}


def spread(sizes: list[int]) -> Iterator[tuple[int, ...]]:
    """Distinct places in a grid of these sizes, in an order whose every start covers it evenly."""
    from scipy.stats import qmc  # slow to import

    found = set()
    # Sobol's sequence starts at a corner, and then halves each axis again and again.
    for point in qmc.Sobol(len(sizes), scramble=False).random(MOST_POINTS)[1:]:
        place = tuple(int(share * size) for share, size in zip(point, sizes, strict=True))
        if place not in found:
            found.add(place)
            yield place
        if len(found) == math.prod(sizes):
            return


def trials(plan: Plan, planner: Planner) -> list[Plan]:
    """The default, then points spread over the space. A larger budget only adds to them."""
    found = {plan.setup.treatment: plan}
    for values in _points(plan, planner):
        if len(found) >= (plan.budget or 1):
            break
        trial = _changed(plan, values, planner)
        found.setdefault(trial.setup.treatment, trial)
    return list(found.values())


def _points(plan: Plan, planner: Planner) -> Iterator[dict[str, Any]]:
    """Of what every sampler searches, each trial has the same values for all of them."""
    space, common_space = space_of(plan, planner), shared_space(plan, planner)

    def over(keys: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
        for place in spread([*map(len, keys.values())]) if keys else ():
            yield {key: keys[key][index] for key, index in zip(keys, place, strict=True)}

    def is_default(point: dict[str, Any]) -> bool:
        others = (
            point[key] == plan.setup.values[key] for key in point.keys() & space.keys() - {"loss"}
        )
        return all(others) and point.get("loss", plan.loss) == plan.loss

    shared = over({key: space.get(key, values) for key, values in common_space.items()})
    changed = (point for point in shared if not is_default(point))
    for point, common in zip(over(space), changed, strict=False):
        yield point | {key: value for key, value in common.items() if key in space}
    yield from over(space)


def families(plans: Iterable[Plan]) -> list[list[Plan]]:
    """The seeds of each setting that is to be tuned. Trials use the first."""
    groups = defaultdict(list)
    for plan in plans:
        if plan.budget:
            groups[plan.family].append(plan)
    return list(groups.values())


def best_trial(tried: list[Settings], store: Store) -> int | None:
    """Among those stored. One that failed has used its share; the default is the yardstick."""
    scores = {i: record.validation for i, t in enumerate(tried) if (record := store.get(t))}
    return max(scores, key=scores.__getitem__) if 0 in scores else None


def expected_plans(plans: list[Plan], planner: Planner, store: Store) -> list[Plan]:
    """Without training: the trials, and the other seeds with the best trial so far."""
    expected = [plan for plan in plans if not plan.budget]
    for first, *rest in families(plans):
        tried = trials(first, planner)
        best = best_trial([job.settings for job in planner.jobs(tried)], store) or 0
        expected += [*tried, *(with_seed(tried[best], plan.setup.seed) for plan in rest)]
    return list({(p.setup.treatment, p.data, p.setup.seed): p for p in expected}.values())


def _changed(plan: Plan, values: dict[str, Any], planner: Planner) -> Plan:
    setup, options = plan.setup, plan.given | values
    loss = options.pop("loss", plan.loss)
    changed = planner.plan(setup.dataset, setup.backbone.name, setup.sampler.name, loss, options)
    return with_seed(changed, setup.seed)
