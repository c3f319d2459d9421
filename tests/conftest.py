import os
import sys
from contextlib import nullcontext
from pathlib import Path

import cloudpickle
import pytest
import torch
from hypothesis import settings

from nsbench.benchmark.reports import figures
from nsbench.benchmark.running import runner, workers
from nsbench.core.cache import cache_folder
from nsbench.kernels import plain_torch

KERNELS = os.environ.get("NUMBA_CACHE_DIR") or str(cache_folder().absolute())

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton's kernels then run in NumPy.

settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """One thread, a fixed seed, no cached data, no network, and a scratch working folder."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    monkeypatch.setenv("NSBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", KERNELS)
    monkeypatch.setenv("NSBENCH_OFFLINE", "1")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def _in_one_process(monkeypatch):
    class Worker:
        device = "cpu"

        def run(self, task, listener):
            monkeypatch.setattr(workers, "_tell", listener)
            try:
                return workers.work(cloudpickle.dumps(task), self.device, shared=False)
            finally:
                torch.set_flush_denormal(False)

        def stop(self):
            pass

    monkeypatch.setattr(sys, "path", [*sys.path])  # A run adds its plug-ins' folders.
    monkeypatch.setattr(runner, "local_workers", lambda *_: [Worker()])


@pytest.fixture
def _no_figures(monkeypatch):
    monkeypatch.setattr(figures, "pictures", lambda *_: [])


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("NSBENCH_DATA"):
        pytest.skip("NSBENCH_DATA does not name a folder of the real data sets")
    return Path(os.environ["NSBENCH_DATA"])


@pytest.fixture(params=["kernels", "plain"])
def both_paths(request):
    with plain_torch() if request.param == "plain" else nullcontext():
        yield
