"""Imports run one way: a folder takes only from those before it."""

import ast
from importlib.util import resolve_name

import pytest
from helpers import ROOT

FOLDERS = ["core", "datasets", "kernels", "backbones", "samplers", "benchmark"]
ROOMS = ["storage", "reports", "plugins", "training", "planning", "running"]


def imports(path):
    """The names that the file imports from nsbench, each as its parts after `nsbench`."""
    package = ".".join(["nsbench", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            if module.startswith("nsbench"):
                yield from ([*module.split(".")[1:], alias.name] for alias in node.names)


def taken_by(folder):
    return [name for path in (ROOT / folder).rglob("*.py") for name in imports(path)]


@pytest.mark.parametrize("place", range(len(FOLDERS)), ids=FOLDERS)
def test_folders(place):
    used = {name[0] for name in taken_by(FOLDERS[place])}
    assert FOLDERS[place] in used
    assert used <= set(FOLDERS[: place + 1])


@pytest.mark.parametrize("place", range(len(ROOMS)), ids=ROOMS)
def test_rooms(place):
    names = taken_by(f"benchmark/{ROOMS[place]}")
    assert {name[1] for name in names if name[0] == "benchmark"} <= set(ROOMS[: place + 1])
    if ROOMS[place] in ("storage", "reports"):  # They never import a model.
        assert {name[0] for name in names} <= {"core", "datasets", "benchmark"}
