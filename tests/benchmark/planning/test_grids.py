import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from nsbench.benchmark.api import session
from nsbench.benchmark.cli import main
from nsbench.benchmark.planning.costs import guessed_targets, step_cost
from nsbench.benchmark.planning.tuning import trials
from nsbench.benchmark.reports.paper import facts
from nsbench.benchmark.reports.paper.released import as_released


def setups(*grid, **request):
    return [plan.setup for plan in session(*grid, **request).plans]


def names(*grid, **request):
    found = setups(*grid, **request)
    return [(s.dataset, s.backbone.name, s.loss, s.sampler.name, s.seed) for s in found]


def test_the_full_grid_has_every_run_once_and_the_papers_first():
    full, published = names("full"), names("paper")
    assert len(full) == len(set(full)) == 1620 + 3 * (4 * 3 + 4)
    assert sum(cell[3] in facts.NINE for cell in full) == 1620
    assert {cell[:4] for cell in published} == {row.cell for row in facts.rows()}
    assert full[: len(published)] == published
    assert [cell[4] for cell in published] == sorted(cell[4] for cell in published)


def test_kuairand_has_its_own_m_and_pool_and_a_loss_of_its_own_runs_once():
    found = setups(
        datasets=["kuairand", "toys"], samplers=["mdcns", "softmax"], losses=["bce", "bpr"]
    )
    options = {s.dataset: (s.values["mdcns.m"], s.values["mdcns.pool"]) for s in found if s.peer}
    assert options == {"kuairand": (10, 70), "toys": (1, 100)}
    assert [s.loss for s in found if not s.peer] == ["own", "own"]


def test_the_released_grid_is_what_the_comparison_with_the_paper_looks_for():
    planned = set()
    for s in setups("released"):
        options = {f"{m.name}.{k}": v for m in s.methods for k, v in m.differences.items()}
        planned.add((s.dataset, s.backbone.name, s.loss, s.sampler.name, *sorted(options.items())))
    assert planned == {
        (*cell[:2], run.loss, run.sampler, *sorted(run.options.items()))
        for cell, run in as_released().items()
    }
    assert ("lastfm", "sasrec", "bce", "mdcns", ("mdcns.gamma", 0.3), ("mdcns.tau", 5)) in planned


def test_a_grid_file():
    Path("study").mkdir()
    Path("study/log.csv").touch()
    Path("study/grid.toml").write_text(
        '\ufeffdatasets = ["log.csv"]\nsamplers = ["dns+"]\nset."dns+".m = 4\n'
        "set.train.epochs = 7\n"
        '[[block]]\n[[block]]\nseeds = [5]\nset = { "dns+.m" = 2 }\n',
        encoding="utf-8",
    )
    found = [
        (s.dataset, s.seed, s.values["dns+.m"], s.values["train.epochs"])
        for s in setups("study/grid.toml", epochs=3)
    ]
    assert found == [("log", 0, 4, 3), ("log", 5, 2, 3)]


def test_shards_divide_the_grid():
    shards = [names("table3", shard=(index, 9)) for index in range(1, 10)]
    assert sorted(cell for shard in shards for cell in shard) == sorted(names("table3"))
    costs = [
        [guessed_targets(s) * step_cost(s) for s in setups("table3", shard=(index, 9))]
        for index in range(1, 10)
    ]
    assert max(map(sum, costs)) - min(map(sum, costs)) <= max(map(max, costs))


def tried(sampler, budget, *keys, **request):
    asked = session(samplers=sampler, tune=budget, **request)
    return [tuple(map(t.setup.values.get, keys)) for t in trials(asked.plans[0], asked.planner)]


def test_trials_are_distinct_and_nested_and_start_at_the_default():
    keys, fixed = ("mdcns.m", "mdcns.gamma", "mdcns.tau"), {"mdcns.tau": 3}
    nine = tried("mdcns", 9, *keys, options=fixed)
    assert (nine[0], len(set(nine)), {tau for _, _, tau in nine}) == ((1, 1, 3), 9, {3})
    assert tried("mdcns", 4, *keys, options=fixed) == nine[:4]
    assert sorted(m for (m,) in tried("dns+", 9, "dns+.m")) == [2, 3, 5, 10, 20, 30, 50]
    assert len(tried("rns", 9)) == 1


def test_a_few_trials_fall_on_both_sides_of_the_default():
    default, *others = (m for (m,) in tried("dns+", 3, "dns+.m"))
    assert min(others) < default < max(others)


def test_every_sampler_searches_training_and_the_backbone_alike():
    search = {"train.learning_rate": [3e-4, 1e-3, 3e-3], "sasrec.dropout": [0.1, 0.3, 0.5, 0.7]}
    search |= {"gru4rec.layers": [1, 3], "loss": ["bce", "bpr"]}
    keys = "train.learning_rate", "sasrec.dropout", "loss"
    rns, srns, softmax = (
        tried(name, 4, *keys, search=search) for name in ("rns", "srns", "softmax")
    )
    assert rns == srns
    rates = {"train.learning_rate": search["train.learning_rate"]}
    for name in "rns", "dns+", "mdcns", "softmax":
        assert tried(name, 2, *rates, search=rates) == [(1e-3,), (3e-3,)]
    assert [len(set(values)) > 1 for values in zip(*rns, strict=True)] == [True] * 3
    assert (len(softmax), {loss for _, _, loss in softmax}) == (4, {"own"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--samplers mdnsc", "Did you mean 'mdcns'"),
        ("--backbones SASRec", "Did you mean 'sasrec'"),
        ("--datasets beuty", "Did you mean 'beauty'"),
        ("--datasets absent.csv", "no file or folder absent.csv"),
        ("--losses brp", "Did you mean 'bpr'"),
        ("--grid ful", "Did you mean 'full'"),
        ("--set mdcns.taus=1", "Did you mean 'mdcns.tau'"),
        ("--set mdcn.tau=1", "Did you mean 'mdcns'"),
        ("--set mdcns.tau=0", "mdcns.tau cannot be '0'"),
        ("--set mdcns.tau=nan", "mdcns.tau cannot be 'nan'"),
        ("--set sasrec.heads=3", "not a multiple of heads"),
        ("--set train.schedule=padded", "'packed' or 'prefix'"),
        ("--set dns.m=1 --set dns.m=2", "dns.m is set twice"),
        ("--set dns.m=1 --sweep dns.m=2,3", "dns.m is set twice"),
        ("--epochs 2 --set train.epochs=3", "train.epochs is set twice"),
        ("--sweep dns.n=2,3", "Did you mean 'dns.m'"),
        ("--search train.batch=8,16", "give a budget"),
        ("--tune 2 --search data.core=2,3", "cannot be searched"),
        ("--metrics auc", "Unknown metric 'auc'"),
        ("--reuse absent", "no runs to reuse"),
        ("--epochs 0", "train.epochs cannot be 0"),
        ("--seeds x", "seeds cannot be 'x'"),
        ("--shard 0/2", "I from 1 to N"),
        ("--jobs 0", "jobs must be at least 1"),
        ("--device cuda:99", "no device 'cuda:99'"),
        ("--data-dir absent", "does not exist"),
        ("--report-only", "holds no runs"),
        ("--verify", "nothing can be verified"),
    ],
)
def test_bad_usage_is_refused_before_training(arguments, message, capsys):
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("results/*/*"))


def test_list_and_dry_run_write_nothing(capsys, monkeypatch):
    monkeypatch.delenv("NSBENCH_DATA", raising=False)
    assert main(["--list"]) == main(["--grid", "full", "--dry-run"]) == 0
    shown = capsys.readouterr().out
    for part in "mu=10.24", "mamba4rec", "kuairand", "extended", "data.ties", "1,668 runs: 0 done":
        assert part in shown
    assert not list(Path().iterdir())


def test_the_command_line_starts_without_the_heavy_libraries():
    script = "import sys, nsbench.benchmark.cli; print({'torch', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_fair_grid_shuffles_ties_and_gives_each_tuned_row_the_same_budget():
    asked = session("fair")
    kinds = Counter((plan.setup.changes, plan.budget) for plan in asked.plans)
    alone = "data.split=leave-one-out"
    assert {(frozenset(changes), budget): count for (changes, budget), count in kinds.items()} == {
        (frozenset([alone]), None): 18 * 2 * 3,
        (frozenset([alone]), 6): 5 * 2 * 3,
        (frozenset(["data.split=temporal"]), None): 5 * 2 * 3,
        (frozenset([alone, "data.ties=keep"]), None): 5 * 3,
    }
    for plan in (plan for plan in asked.plans if plan.budget):
        tried = trials(plan, asked.planner)
        assert {trial.setup.loss for trial in tried} == {"bce", "bpr"}
        assert len(tried) == 6
