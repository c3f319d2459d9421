"""Trains the trials of `--tune`, and stores each search with its choice."""

from ..planning.planner import Planner, with_seed
from ..planning.plans import Plan
from ..planning.tuning import best_trial, families, space_of, trials
from ..storage.records import Search
from .runner import Runner


def tune(plans: list[Plan], planner: Planner, runner: Runner) -> list[tuple[Plan, Search | None]]:
    """Run the trials. Gives the plans, each tuned one at its choice and with its search."""
    searches, queue, store = {}, [], runner.store
    for seeds in families(plans):
        first = seeds[0]
        if jobs := planner.jobs(tried := trials(first, planner)):
            search = Search(
                budget=first.budget or 1,
                space=space_of(first, planner),
                shared=first.search,
                trials=[job.settings for job in jobs],
                seeds=[plan.setup.seed for plan in seeds],
            )
            searches[first.family] = tried, search
            if not all(map(runner.done, jobs)):
                store.put_search(search)  # Reports now know these runs for trials.
            queue += jobs
    runner.train(list({job.settings.key: job for job in queue}.values()))

    chosen = {}
    for family, (tried, search) in searches.items():
        if (best := best_trial(search.trials, store)) is not None:
            store.put_search(search := search.model_copy(update={"chosen": best}))
            chosen[family] = tried[best], search
            if len(tried) > 1:
                choice = ", ".join(f"{key}={tried[best].setup.values[key]}" for key in search.space)
                planner.say(f"{tried[0].setup.label}: of {len(tried)} trials, chose {choice}")
    final: list[tuple[Plan, Search | None]] = []
    for plan in plans:
        if not plan.budget:
            final.append((plan, None))
        elif plan.family in chosen:
            best_plan, search = chosen[plan.family]
            final.append((with_seed(best_plan, plan.setup.seed), search))
    return final
