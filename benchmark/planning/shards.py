"""A grid in shares, for machines that do not talk to one another."""

from ...core.errors import InputError
from .costs import guessed_targets, step_cost
from .plans import Plan


def share(plans: list[Plan], index: int, count: int) -> list[Plan]:
    """Share `index` (from 1) of `count` shares of like cost. A search stays in one share."""
    if not 1 <= index <= count:
        raise InputError(f"A shard is I/N with I from 1 to N, not {index}/{count}.")
    loads, owners, mine = [0.0] * min(count, len(plans)), dict[object, int](), []
    for number, plan in enumerate(plans):
        lightest = loads.index(min(loads))
        owner = owners.setdefault(plan.family if plan.budget else number, lightest)
        loads[owner] += guessed_targets(plan.setup) * step_cost(plan.setup)
        if owner == index - 1:
            mine.append(plan)
    return mine
