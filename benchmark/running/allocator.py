"""glibc would hand a step's buffers back to the system, and fault them in again at the next.

What the user sets in `GLIBC_TUNABLES` stands, setting by setting.
"""

import ctypes
import os
import platform

THRESHOLDS = (  # Each has its name in GLIBC_TUNABLES, its code in malloc.h, and its bytes.
    ("glibc.malloc.trim_threshold", -1, 2**28),
    ("glibc.malloc.mmap_threshold", -3, 2**25),
)


def _set_by_the_user(name: str) -> bool:
    return f"{name}=" in os.environ.get("GLIBC_TUNABLES", "")


def tunables() -> dict[str, str]:
    """The environment for a process that we start."""
    ours = {name: size for name, _, size in THRESHOLDS} | {"glibc.malloc.hugetlb": 1}
    parts = [f"{name}={value}" for name, value in ours.items() if not _set_by_the_user(name)]
    if theirs := os.environ.get("GLIBC_TUNABLES"):  # A newer glibc may refuse an empty part.
        parts.append(theirs)
    return {"GLIBC_TUNABLES": ":".join(parts)}


def keep_freed_memory() -> None:
    """For a process that Dask started, which it tells to keep only 64 kB."""
    if platform.libc_ver()[0] == "glibc":
        for name, code, size in THRESHOLDS:
            if not _set_by_the_user(name):
                ctypes.CDLL(None).mallopt(code, size)
