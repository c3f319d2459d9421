"""glibc would hand a step's buffers back to the system, and fault them in again at the next."""

import ctypes
import os
import platform

KEPT_BYTES, LARGEST_KEPT_BLOCK = 2**28, 2**25
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h

TUNABLES = (
    f"glibc.malloc.hugetlb=1:glibc.malloc.trim_threshold={KEPT_BYTES}:"
    f"glibc.malloc.mmap_threshold={LARGEST_KEPT_BLOCK}"
)
"""`GLIBC_TUNABLES` for a process that we start."""


def keep_freed_memory() -> None:
    """For a process that Dask started, which it tells to keep only 64 kB."""
    set_by_the_user = "_threshold=" in os.environ.get("GLIBC_TUNABLES", "")
    if platform.libc_ver()[0] == "glibc" and not set_by_the_user:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BLOCK)
