"""A grid in shares, for machines that do not talk to one another."""

from ...core.errors import InputError
from .costs import guessed_targets, step_cost
from .planner import Plan


def share(plans: list[Plan], index: int, count: int, keep_seeds_together: bool) -> list[Plan]:
    """Share `index` (from 1) of `count` shares of like cost."""
    if not 1 <= index <= count:
        raise InputError(f"A shard is I/N with I from 1 to N, not {index}/{count}.")
    loads, owners, mine = [0.0] * min(count, len(plans)), dict[object, int](), []
    for number, plan in enumerate(plans):
        lightest = loads.index(min(loads))
        owner = owners.setdefault(plan.family if keep_seeds_together else number, lightest)
        loads[owner] += guessed_targets(plan) * step_cost(plan)
        if owner == index - 1:
            mine.append(plan)
    return mine
