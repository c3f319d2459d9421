import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, in_one_process, make_job, no_figures, small_log

from nsbench import samplers
from nsbench.benchmark import IncompleteError, run
from nsbench.benchmark.cli import main
from nsbench.benchmark.plugins.registry import Registry
from nsbench.benchmark.training.trainer import train
from nsbench.core.errors import ComponentError
from nsbench.datasets import InputError

EXAMPLE = (ROOT / "examples/hardest.py").read_text()
IMPORTS = "import torch\nfrom nsbench.samplers import *\nfrom nsbench.backbones import *\n"


def plugin(source, name="my.py"):
    Path(name).write_text(IMPORTS + source)
    return name


def sampler(body, name="mine", title="Mine"):
    return f"class {title}(Sampler):\n name = {name!r}\n def select(self, step):\n  {body}\n"


@no_figures
def test_the_examples_train_in_workers_and_appear_in_the_tables(capsys):
    files = [str(ROOT / "examples" / name) for name in ("hardest.py", "last_item.py")]
    arguments = (
        "--samplers rns hardest --backbones sasrec last-item --set hardest.pool=20 --epochs 1"
    )
    assert main(["--plugin", *files, *arguments.split(), "--jobs", "2"]) == 0
    assert "hardest (pool=20)" in capsys.readouterr().out
    assert "hardest (pool=20)" in Path("reports/local/table3.tex").read_text()
    (matrix,) = Path("reports/local").glob("matrix-last-item*.csv")
    assert set(pd.read_csv(matrix).dropna(subset="mean")["sampler"]) == {"rns", "hardest (pool=20)"}


def test_the_api_examples_run():
    def output(name):
        return subprocess.check_output([sys.executable, ROOT / "examples" / name], text=True)

    assert float(output("own_loop.py").split()[-1]) > 0.9
    assert "dns+" in output("run_grid.py")


def test_a_dropped_file_is_found(monkeypatch, tmp_path):
    monkeypatch.setattr(samplers, "__path__", [str(tmp_path)])
    Path("mine.py").write_text(EXAMPLE.replace("from nsbench.samplers", "from ."))
    assert Registry().sampler("hardest")().pool == 50


def test_an_entry_point_is_found(monkeypatch, tmp_path):
    Path("their_package.py").write_text(EXAMPLE)
    (info := Path("theirs-1.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nsbench.plugins]\nx = their_package:HardestOfPool\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert run(samplers="hardest", epochs=1, quiet=True)["sampler"].tolist() == ["hardest"]


def test_an_edit_changes_the_versions_that_it_touches_and_no_others():
    source = "SIZES = [1]\ndef size():\n return SIZES[-1]\n" + sampler(
        "return step.uniform(size())"
    )
    source += (
        sampler("return step.uniform(2)", "other", "Other") + "class Child(Other):\n name='child'\n"
    )

    def changed(edited):
        before, after = (Registry([plugin(text)]).versions for text in (source, edited))
        return {name for name in before if before[name] != after[name]}

    assert changed("# A comment\n\n" + source) == set()
    assert changed(source.replace("[1]", "[3]")) == {"mine"}
    assert changed(source + "SIZES.append(3)\n") == {"mine"}
    assert changed(source.replace("uniform(2)", "uniform(3)")) == {"other", "child"}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (sampler("pass", "dns"), "Mine takes the name 'dns', which is in use by the class DNS"),
        ("class Mine(DNS):\n pass", "Mine needs a name"),
        ("class Mine(Sampler):\n name = 'mine'", "Mine must define select"),
        ("class Mine(DNS):\n name = 'x'\n space = {'n': [1]}", "x.n, but an option is"),
        ("class Mine(DNS):\n name = 'x'\n size = 1 / 0", "line 6, in Mine: ZeroDivisionError"),
        ("class Mine(", "SyntaxError"),
        ("", "defines no subclass"),
    ],
)
def test_a_plugin_that_cannot_load(source, message):
    with pytest.raises(InputError, match=message):
        Registry([plugin(source)])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("raise KeyError('k')", r"Mine: KeyError: 'k' \[my.py, line 7, in select\]"),
        ("return step.uniform(1)[:, 0]", r"Mine: .* shape \[\d+, k\], not \[\d+\]"),
        ("return step.uniform(1) + step.n_items", "Mine: Item id .* out of range"),
        ("return step.score(step.uniform(1) - 99)", "Mine: Item id -.* out of range"),
        ("return step.rand(1)", "Mine: .* integers, not torch.float32"),
        ("step.uniform(1)", "Mine: .* not NoneType"),
    ],
)
def test_a_sampler_that_goes_wrong(body, message):
    job = make_job("mine", dataset=small_log("log.csv"), plugins=[plugin(sampler(body))])
    with pytest.raises(ComponentError, match=message):
        train(job)


@pytest.mark.parametrize(
    "style",
    [
        "class Mine(DNS):\n def __init__(self):\n  self.calls = 0\n",
        "class Mine(DNS):\n def __init__(self, **options):\n  self.calls = 0\n",
        "class Mine(DNS):\n def __init__(self, **options):\n  super().__init__()\n",
        "class Mine(DNS):\n used: torch.Tensor | None = None\n",
        "import dataclasses\n@dataclasses.dataclass\nclass Mine(DNS):\n other: int = 3\n",
    ],
)
def test_options_reach_a_class_in_any_style(style):
    files, options = [plugin(style + " name = 'mine'\n")], {"mine.pool": 2, "dns.pool": 2}
    request = {"dataset": small_log("log.csv"), "plugins": files, "options": options, "epochs": 1}
    mine, dns = (train(make_job(name, **request))[0] for name in ("mine", "dns"))
    assert mine.curves["loss"] == dns.curves["loss"]


def test_an_init_that_overwrites_an_option_is_refused():
    source = "class Mine(DNS):\n name = 'mine'\n def __init__(self, k=9):\n  self.pool = k\n"
    with pytest.raises(InputError, match="overwrites the option pool, which is 3"):
        make_job("mine", plugins=[plugin(source)], options={"mine.pool": 3})


def test_an_instance_is_refused():
    with pytest.raises(InputError, match="Give the class DNS, not an instance"):
        run(samplers=samplers.DNS(pool=5))


@no_figures
def test_a_run_says_what_its_author_should_know(capsys):
    source = sampler("return step.targets[:, None]") + " def prepare(self, train, table):\n"
    source += "  self.seen = set()\n"
    files = plugin(source), plugin(sampler("pass", "idle"), "idle.py")
    request = [
        "--samplers",
        "rns",
        "mine",
        "--epochs",
        "1",
        "--jobs",
        "1",
        "--checkpoint-seconds",
        "0",
    ]
    assert main(["--plugin", *files, "--datasets", small_log("log.csv"), *request]) == 0
    shown = capsys.readouterr().out
    assert "mine seed 0: some negatives of its first step are the target" in shown
    assert "mine seed 0: a checkpoint cannot hold its seen (set)" in shown
    assert shown.count("rns seed 0:") == 1
    assert "No run here uses idle: name it in --samplers" in shown
    assert "log: so few test targets" in shown


@in_one_process
@no_figures
def test_reports_rebuilt_alone_show_the_version_last_used_or_given(capsys):
    first, second = (sampler(f"return step.uniform({count})") for count in (1, 2))
    request = {"datasets": small_log("log.csv"), "samplers": "mine", "epochs": 1, "quiet": True}
    keys = [run(plugins=plugin(text), **request)["key"][0] for text in (first, second, first)]

    with pytest.raises(IncompleteError):
        run(plugins=plugin(sampler("1 / 0")), **request)

    def current(*flags):
        assert main(["--report-only", *flags]) == 0
        return (
            pd.read_csv("reports/local/runs.csv", dtype={"key": str})
            .query("not stale")["key"]
            .tolist()
        )

    assert current() == [keys[0]]
    assert (
        "leave out 1 of the stored runs, made with another version of mine"
        in capsys.readouterr().out
    )
    assert current("--plugin", plugin(second)) == [keys[1]]
    assert current("--plugin", plugin(sampler("return step.uniform(3)"))) == []


def test_values_in_memory_count_and_every_process_agrees():
    source = "import argparse, functools, numpy, numba, helper\nN = 1\n"
    source += "ARGS = argparse.Namespace(tags={'a', 'b', 'c'}, w=numpy.ones(2), t=torch.ones(2))\n"
    source += "@numba.njit\ndef fast():\n return N\n"
    source += (
        sampler("return step.uniform(fast() + helper.size() + len(ARGS.tags))") + " k: int = 1\n"
    )
    Path("helper.py").write_text("SIZE = 1\ndef size():\n return SIZE\n")
    kind = Registry([plugin(source)]).sampler("mine")
    scope, seen = kind.select.__globals__, [Registry([kind]).versions["mine"]]
    script = "from nsbench.benchmark.plugins.registry import Registry\n"
    script += "print(Registry(['my.py']).versions['mine'])"
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split() == seen
    assert len(run(samplers=kind, epochs=1, quiet=True)) == 1
    for change in "N = 2", "helper.SIZE = 2", "ARGS.w[0] = 2", "ARGS.t[0] = 2", "Mine.k = 2":
        exec(change, scope)
        seen.append(Registry([kind]).versions["mine"])
    assert (len(set(seen)), kind().k) == (6, 2)


def test_a_leak_that_appears_only_in_training_is_refused():
    source = "class Late(Backbone):\n name = 'late'\n def build(self):\n"
    source += "  self.w = torch.nn.Parameter(torch.zeros(64))\n def forward(self, batch):\n"
    source += "  x = self.embed(batch)\n  return batch.at_targets(x + self.w * x.roll(-1, 0))\n"
    with pytest.raises(ComponentError, match="Late: it reads later items"):
        train(make_job(backbone="late", plugins=[plugin(source)], epochs=1))


@in_one_process
def test_tuning_takes_any_option_and_outlives_a_failed_trial():
    source = (
        sampler("return step.uniform(self.band[1])", "v0.5") + " band: tuple[int, int] = (0, 1)\n"
    )
    source += " space = {'band': __import__('numpy').array([(0, 0), (0, 2)])}\n"
    request = f"--plugin {plugin(source)} --samplers v0.5 --seeds 0 1 --epochs 1 --tune 3 --jobs 1"
    assert main(request.split()) == 1
    assert len(pd.read_csv("reports/local/tuning.csv")) == 2
    assert pd.read_csv("reports/local/table3.csv")["seeds"].max() == 2


def test_a_backbone_that_is_not_causal_is_never_trained_packed():
    source = "class Peek(Backbone):\n name = 'peek'\n def forward(self, batch):\n"
    source += "  return batch.at_targets(self.embed(batch).roll(-1, 0))\n"
    with pytest.raises(ComponentError, match="Peek: it reads later items"):
        train(make_job(backbone="peek", plugins=[plugin(source)]))
    declared = [plugin(source + " causal = False\n")]
    with pytest.raises(InputError, match="Peek is not causal"):
        make_job(backbone="peek", plugins=declared)


@pytest.mark.parametrize(
    ("mixed", "refused"),
    [
        ("batch.to_grid(x).roll(-1, 0).mean(1)", True),
        ("batch.at_targets(x.roll(-1, 0))", True),
        ("batch.at_targets(x) + x.mean(0)", True),
        ("self.table[batch.targets]", True),
        ("batch.to_grid(x).roll(-1, 1).mean(1)", False),
    ],
)
def test_under_prefix_a_backbone_may_read_its_own_window_only(mixed, refused):
    source = "class Peek(Backbone):\n name = 'peek'\n causal = False\n def forward(self, batch):\n"
    files = [plugin(source + f"  x = self.embed(batch)\n  return {mixed}\n")]
    job = make_job(backbone="peek", plugins=files, epochs=1, options={"train.schedule": "prefix"})
    with pytest.raises(ComponentError, match="its own window") if refused else nullcontext():
        assert train(job)[0].epochs == 1


def test_failed_runs_are_recorded_and_retried_while_the_others_go_on(tmp_path):
    flag = tmp_path / "broken"
    flag.touch()
    source = f"import os\ndef broken():\n return os.path.exists({str(flag)!r})\n"
    source += sampler("return 1 / 0 if broken() else step.uniform(1)", "raises", "Raises")
    source += sampler(
        "return os.kill(os.getpid(), 9) if broken() else step.uniform(1)", "dies", "Dies"
    )
    source += "class Wild(RNS):\n name = 'wild'\n def loss(self, step):\n"
    source += "  return super().loss(step) * (torch.nan if broken() else 1)\n"
    names = ["raises", "dies", "wild", "rns"]
    request = {
        "datasets": small_log("log.csv"),
        "samplers": names,
        "plugins": [plugin(source)],
        "epochs": 1,
        "jobs": 2,
        "quiet": True,
    }
    with pytest.raises(IncompleteError) as caught:
        run(**request)
    assert caught.value.finished["sampler"].tolist() == ["rns"]
    stored = " ".join(path.read_text() for path in Path("results/local/failures").iterdir())
    assert "[my.py, line 10, in select]" in str(caught.value)
    assert f"Tracebacks are in {Path('results/local/failures')}." in str(caught.value)
    for cause in "Raises: ZeroDivisionError", "worker died (exit status SIGKILL", "diverged":
        assert cause in stored
        assert cause in str(caught.value)
    flag.unlink()
    assert len(run(**request)) == 4
    assert not list(Path("results/local/failures").iterdir())
