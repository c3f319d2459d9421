"""Locks on files, by which commands that share a folder take turns."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

NOT_SUPPORTED = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path, before_waiting: Callable[[], object] | None = None) -> Iterator[bool]:
    """Hold the lock, which the system frees if its holder dies.

    If another command has it, call `before_waiting` and wait, or without that raise `Timeout`.
    Gives False on a file system that has no locks.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # A soft lock is a file that outlives a killed holder, so it is worse than none.
    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if before_waiting is None:
            raise
        before_waiting()
        lock.acquire()
    except OSError as error:
        if error.errno not in NOT_SUPPORTED:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()
