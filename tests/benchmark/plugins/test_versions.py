"""A plug-in's version misses no edit, however the class reaches what was edited."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import small_log

from nsbench import samplers
from nsbench.benchmark import load_model, run
from nsbench.benchmark.plugins.registry import Registry
from nsbench.core.errors import InputError

CLASS = """
from nsbench.samplers import Sampler
class Mine(Sampler):
    name = "mine"
    def prepare(self, train, table):
        {}
    def select(self, step):
        return step.uniform(self.ops.size())
"""
WAYS = {
    "a module kept as an attribute": ("import helper", "self.ops = helper"),
    "an import inside a method": ("", "import helper as self_ops"),
    "a helper's own late import": ("import outer", "self.ops = outer"),
    "a lazy import": ("lazy import helper", "self.ops = helper"),
    "a lazy import of one name": ("lazy from helper import size", "self.size = size"),
    "a helper's own lazy import": ("lazy import lazily", "self.ops = lazily"),
    "a frozendict": ("import helper\nD = frozendict(a=helper.size())", "self.d = D"),
    "a package without __init__.py": ("import tools.inner", "self.ops = tools.inner"),
    "by name": ("import importlib", "self.ops = importlib.import_module('hel' + 'per')"),
    "through getattr": ("import helper", "self.size = getattr(helper, 'si' + 'ze')"),
    "in a dict": ("import helper\nOPS = {'a': helper}", "self.ops = OPS['a']"),
    "a pattern": ("import re, helper\nP = re.compile(str(helper.size()))", "self.p = P"),
    "a read-only dict": (
        "import types, helper\nD = types.MappingProxyType({1: helper.size()})",
        "self.d = D",
    ),
    "a decorator's state": (
        "import functools, helper\n"
        "class Scaled:\n"
        "    def __init__(self, f, by):\n"
        "        functools.update_wrapper(self, f)\n"
        "        self.by = by\n"
        "f = Scaled(abs, helper.size())",
        "self.f = f",
    ),
}


def write_helpers(size):
    Path("tools").mkdir(exist_ok=True)
    for name in "helper.py", "tools/inner.py":
        Path(name).write_text(f"def size():\n    return {size}\n")
    Path("lazily.py").write_text("lazy from helper import size\n")
    Path("outer.py").write_text("def size():\n    import helper\n    return helper.size()\n")


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_a_helper_file_is_seen(way):
    head, body = WAYS[way]
    Path("my.py").write_text(head + CLASS.format(body))
    versions = []
    for size in 1, 2, 1:
        write_helpers(size)
        versions.append(Registry(["my.py"]).versions["mine"])
    assert versions[0] == versions[2] != versions[1]


@pytest.mark.parametrize("head", ["import helper", "lazy import absent, lazily as helper"])
def test_a_notebooks_class_follows_its_cells_and_its_workers_see_them(head):
    write_helpers(1)
    cells = f"{head}\nfrom nsbench.benchmark import run\n" + CLASS.format("self.ops = helper")
    cells += f"""
def trained():
    row = run(datasets={small_log("log.csv")!r}, samplers=Mine, epochs=3, quiet=True).iloc[0]
    print(row["key"], row["valid_ndcg@20"])
trained()
helper.size = lambda: 9
trained()
"""
    output = subprocess.check_output([sys.executable, "-c", cells], text=True)
    (key, score), (other_key, other_score) = map(str.split, output.splitlines())
    assert key != other_key
    assert score != other_score


def test_kept_weights_open_after_an_edit_only_if_they_score_the_same():
    source = """
from nsbench.backbones import Backbone
class Mine(Backbone):
    name = "mine"
    def forward(self, batch):
        return batch.at_targets(self.embed(batch)){}
"""
    Path("my.py").write_text(source.format(""))
    request = {"samplers": "rns", "backbones": "mine", "epochs": 1, "quiet": True}
    (key,) = run(**request, plugins="my.py", keep_weights=True)["key"]
    scores = load_model(key, plugins=["my.py"]).score([["1"]])
    Path("my.py").write_text(source.format(" * 1"))
    assert load_model(key, plugins=["my.py"]).score([["1"]]).equals(scores)
    Path("my.py").write_text(source.format(" * 2"))
    with pytest.raises(InputError, match="Mine has changed since"):
        load_model(key, plugins=["my.py"])


@pytest.mark.parametrize(
    ("head", "body"), [("from . import _util", "self.ops = _util"), ("", "from . import _util")]
)
def test_so_is_an_edit_to_the_helper_of_a_dropped_file(head, body, monkeypatch, tmp_path):
    monkeypatch.setattr(samplers, "__path__", [str(tmp_path)])
    Path("mine.py").write_text(head + CLASS.format(body))
    versions = set()
    for size in 1, 2:
        Path("_util.py").write_text(f"SIZE = {size}")
        versions.add(Registry().versions["mine"])
        monkeypatch.delattr(samplers, "_util", raising=False)
    assert len(versions) == 2


def test_a_worker_finds_a_helper_that_a_method_imports():
    Path("own").mkdir()
    Path("own/late.py").write_text("def size():\n    return 2\n")
    Path("own/my.py").write_text(CLASS.format("import late; self.ops = late"))
    assert len(run(plugins="own/my.py", samplers="mine", epochs=1, quiet=True)) == 1


def test_a_library_of_another_environment_is_not_the_users_code(monkeypatch, tmp_path):
    (folder := tmp_path / "cluster/site-packages").mkdir(parents=True)
    monkeypatch.syspath_prepend(folder)
    Path("mine.py").write_text(
        "import far_library\n"
        "from nsbench.samplers import Sampler\n"
        "class Mine(Sampler):\n"
        "    name = 'mine'\n"
        "    def select(self, step):\n"
        "        return step.uniform(far_library.SIZE)\n"
    )
    versions = set()
    for size in 1, 22:
        (folder / "far_library.py").write_text(f"SIZE = {size}")
        versions.add(Registry(["mine.py"]).versions["mine"])
        del sys.modules["far_library"]
    assert len(versions) == 1
