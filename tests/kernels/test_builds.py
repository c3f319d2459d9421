"""Where compiled kernels are kept."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nsbench import kernels

PROBE = """
import numpy
from {package}.kernels.jit import kernel, random_bits
@kernel
def fill(parts: int, out: list):
    out[0] = random_bits(0, 1)
fill(out := numpy.zeros(1, 'uint64'))
print(out[0])
"""
FIRST_OUTPUT = 0xE220A8397B1DCDAF  # of SplitMix64 from seed 0


def drawn(package="nsbench", before=""):
    if not Path("probe.py").exists():
        Path("probe.py").write_text(before + PROBE.format(package=package))
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    return int(subprocess.check_output([sys.executable, "probe.py"], env=environment))


def test_builds_are_kept_outside_the_package_and_follow_an_edited_helper():
    root, builds = Path(kernels.__file__).parents[1], shutil.ignore_patterns("__pycache__")
    for package in "core", "datasets", "kernels":
        shutil.copytree(root / package, f"copied/{package}", ignore=builds)
    assert drawn("copied") == FIRST_OUTPUT
    helpers = Path("copied/kernels/jit.py")
    source = helpers.read_text(encoding="utf-8")
    helpers.write_text(source.replace("z ^ (z >> u64(31))", "u64(7)"), encoding="utf-8")
    assert drawn("copied") == 7
    assert {path.parts[0] for path in Path().rglob("*.nbi")} == {"cache"}


BLOCK = """
import hashlib, torch
from nsbench.kernels import feed_forward
torch.set_num_threads(1)
torch.manual_seed(0)
shapes = {"first_norm": [64], "up": [256, 64], "down": [64, 256], "last_norm": [64]}
layers = {name: (torch.randn(shape), torch.randn(shape[0])) for name, shape in shapes.items()}
x = torch.randn(500, 64, requires_grad=True)
out = feed_forward(x, torch.randn(500, 64), **layers, rate=0.3, inner_rate=0.3)
out.backward(torch.randn(500, 64))
print(hashlib.sha256(torch.cat([out.detach(), x.grad]).numpy()).hexdigest())
"""


def test_a_kernel_rounds_alike_when_just_compiled_and_when_loaded(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    compiled, loaded = (subprocess.check_output([sys.executable, "-c", BLOCK]) for _ in range(2))
    assert list(Path("cache").rglob("*.nbc"))
    assert compiled == loaded


def test_a_cache_that_cannot_be_made_is_done_without():
    Path("cache").touch()  # Root could write into a read-only folder, but not into a file.
    assert drawn() == FIRST_OUTPUT
    assert not list(Path().rglob("*.nb?"))


def test_so_is_one_on_a_full_disk():
    pytest.importorskip("resource")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert drawn(before=limit) == FIRST_OUTPUT
    assert not list(Path().rglob("*.nbc"))
