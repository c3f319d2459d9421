"""glibc would hand a step's buffers back to the system, and fault them in again at the next.

What the user sets in `GLIBC_TUNABLES` stands, setting by setting.
"""

import ctypes
import os
import platform

THRESHOLDS = {"glibc.malloc.trim_threshold": 2**28, "glibc.malloc.mmap_threshold": 2**25}
MALLOPT_CODES = {"glibc.malloc.trim_threshold": -1, "glibc.malloc.mmap_threshold": -3}  # malloc.h


def _not_set_by_the_user(settings: dict[str, int]) -> dict[str, int]:
    theirs = os.environ.get("GLIBC_TUNABLES", "")
    return {name: value for name, value in settings.items() if f"{name}=" not in theirs}


def tunables() -> dict[str, str]:
    """The environment for a process that we start."""
    ours = _not_set_by_the_user(THRESHOLDS | {"glibc.malloc.hugetlb": 1})
    parts = [f"{name}={value}" for name, value in ours.items()]
    if theirs := os.environ.get("GLIBC_TUNABLES"):  # A newer glibc may refuse an empty part.
        parts.append(theirs)
    return {"GLIBC_TUNABLES": ":".join(parts)}


def keep_freed_memory() -> None:
    """For a process that Dask started, which it tells to keep only 64 kB."""
    if platform.libc_ver()[0] == "glibc":
        for name, value in _not_set_by_the_user(THRESHOLDS).items():
            ctypes.CDLL(None).mallopt(MALLOPT_CODES[name], value)
