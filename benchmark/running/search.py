"""Trains the trials of `--tune`, and stores each search with its choice."""

from ..planning.planner import Plan, Planner
from ..planning.tuning import best_trial, families, space_of, trials, using
from ..storage.records import Search
from .runner import Runner


def tune(plans: list[Plan], budget: int, planner: Planner, runner: Runner) -> list[Plan]:
    """Run the trials, and give back the plans with each sampler at its choice."""
    searches, queue, store = {}, [], runner.store
    for seeds in families(plans):
        if jobs := planner.jobs(trials(seeds[0], budget, planner.registry)):
            searches[seeds[0].family] = search = Search(
                budget=budget,
                space=space_of(seeds[0], planner.registry),
                trials=[job.settings for job in jobs],
                seeds=[plan.seed for plan in seeds],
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
    return [using(plan, chosen[plan.family]) for plan in plans if plan.family in chosen]
