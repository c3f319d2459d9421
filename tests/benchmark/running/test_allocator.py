"""glibc's settings, as a new process shows them by its page faults."""

import os
import platform
import subprocess
import sys

import pytest

from nsbench.benchmark.running import allocator

pytestmark = pytest.mark.skipif(
    platform.libc_ver()[0] != "glibc", reason="It is glibc that is set."
)

STEPS = """
import resource, runpy, sys
if sys.argv[1] == "dask":
    runpy.run_path(sys.argv[2])["keep_freed_memory"]()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(100):
    b"x" * 2**20  # 256 pages
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)"""


@pytest.mark.parametrize("worker", ["local", "dask"])
@pytest.mark.parametrize(
    ("theirs", "kept"),
    [
        ("", True),
        ("glibc.rtld.optional_static_tls=2048", True),
        ("glibc.malloc.trim_threshold=100000000", True),
        ("glibc.malloc.trim_threshold=0:glibc.malloc.hugetlb=0", False),
        ("glibc.malloc.mmap_threshold=65536", False),
    ],
)
def test_freed_memory_is_kept_unless_the_user_says_otherwise(worker, theirs, kept, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # as Dask does
    monkeypatch.setenv("GLIBC_TUNABLES", theirs)
    environment = os.environ | (allocator.tunables() if worker == "local" else {})
    command = [sys.executable, "-c", STEPS, worker, allocator.__file__]
    assert (int(subprocess.check_output(command, env=environment)) < 1000) == kept


def test_every_tunable_has_a_name_and_a_value(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    assert all("=" in part for part in allocator.tunables()["GLIBC_TUNABLES"].split(":"))
