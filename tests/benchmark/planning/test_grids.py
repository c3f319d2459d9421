import subprocess
import sys
from pathlib import Path

import pytest

from nsbench.benchmark.api import session
from nsbench.benchmark.cli import main
from nsbench.benchmark.planning.tuning import trials
from nsbench.benchmark.reports.paper import facts


def names(cells):
    return [(c.dataset, c.backbone.name, c.loss, c.sampler.name, c.seed) for c in cells]


def test_the_full_grid_has_every_run_once_and_the_papers_first():
    full, published = names(session("full").plans), names(session("paper").plans)
    assert len(full) == len(set(full)) == 1620 + 3 * (4 * 3 + 4)
    assert sum(cell[3] in facts.NINE for cell in full) == 1620
    assert {cell[:4] for cell in published} == {row.cell for row in facts.rows()}
    assert full[: len(published)] == published
    assert [cell[4] for cell in published] == sorted(cell[4] for cell in published)


def test_kuairand_has_its_own_m_and_a_loss_of_its_own_runs_once():
    cells = session(
        datasets=["kuairand", "toys"], samplers=["mdcns", "softmax"], losses=["bce", "bpr"]
    ).plans
    assert {c.dataset: c.sampler.options["m"] for c in cells if c.peer} == {
        "kuairand": 10,
        "toys": 1,
    }
    assert [c.loss for c in cells if not c.peer] == ["own", "own"]


def test_a_grid_file():
    Path("study").mkdir()
    Path("study/log.csv").touch()
    Path("study/grid.toml").write_text(
        '\ufeffdatasets = ["log.csv"]\nsamplers = ["dns+"]\nset."dns+".m = 4\n'
        "set.train.epochs = 7\n"
        '[[block]]\n[[block]]\nseeds = [5]\nset = { "dns+.m" = 2 }\n',
        encoding="utf-8",
    )
    cells = session("study/grid.toml", epochs=3).plans
    found = [(c.dataset, c.seed, c.sampler.options["m"], c.train.epochs) for c in cells]
    assert found == [("log", 0, 4, 3), ("log", 5, 2, 3)]


def test_shards_divide_the_grid():
    shards = [names(session("table3", shard=(index, 9)).plans) for index in range(1, 10)]
    assert sorted(cell for shard in shards for cell in shard) == sorted(
        names(session("table3").plans)
    )
    assert max(sum(cell[3] == "mdcns" for cell in shard) for shard in shards) <= 4


def test_trials_are_distinct_and_seeded_and_start_at_the_default():
    asked = session(samplers=["mdcns", "dns+", "rns"], options={"mdcns.tau": 3})
    mdcns, dns, rns = (
        [t.sampler for t in trials(c, 9, asked.planner.registry)] for c in asked.plans
    )
    assert (mdcns[0], len({m.changes for m in mdcns})) == (asked.plans[0].sampler, 9)
    assert {m.options["tau"] for m in mdcns} == {3}
    assert [t.sampler for t in trials(asked.plans[0], 4, asked.planner.registry)] == mdcns[:4]
    assert (sorted(m.options["m"] for m in dns), len(rns)) == ([2, 3, 5, 10, 20, 30, 50], 1)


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
