"""Where a run trains: a process of its own on this machine.

A worker imports this module before torch, so that it notices at once if the command dies.
"""

import contextlib
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from ...core.errors import ComponentError
from ..storage.records import Record
from ..storage.weights import Weights
from .allocator import tunables
from .devices import device_of_each_job

Listener = Callable[[tuple[int, int] | str], object]
"""Hears of each epoch with the best so far, and of what the user should know."""


@dataclass(frozen=True)
class Task:
    job: Any
    threads: int
    kernels: bool = True
    checkpoint: Path | None = None
    checkpoint_seconds: float = 0
    keep_weights: bool = False


@dataclass(frozen=True)
class Outcome:
    """A record, or the cause of its absence."""

    record: Record | None = None
    weights: Weights | None = None
    cause: str = ""
    details: str = ""


class Worker(Protocol):
    device: str

    def run(self, task: Task, listener: Listener) -> Outcome: ...

    def stop(self) -> None: ...


_one_at_a_time = threading.Lock()  # Runs in one process would share its random generators.
_command: Any = None  # the pipe to the command, in a local worker


def work(payload: bytes, device: str, shared: bool) -> Outcome:
    """Train a pickled `Task` in this process, on a device that may be `shared` with others."""
    try:
        import torch

        from ...kernels import use_kernels
        from ..training.trained import weights_to_keep
        from ..training.trainer import train

        task: Task = cloudpickle.loads(payload)
        sys.path += [folder for folder in task.job.folders if folder not in sys.path]
        with _one_at_a_time, use_kernels(task.kernels):
            torch.set_num_threads(task.threads)
            torch.set_flush_denormal(True)
            record, weights = train(
                task.job,
                device,
                checkpoint_path=task.checkpoint,
                checkpoint_seconds=task.checkpoint_seconds,
                on_epoch=lambda *progress: _tell(progress),
                say=_tell,
            )
            record = record.model_copy(update={"shared_gpu": shared and device != "cpu"})
            return Outcome(
                record, weights_to_keep(task.job, weights) if task.keep_weights else None
            )
    except Exception as error:
        return failed(error)


def _tell(news: tuple[int, int] | str) -> None:
    if _command:
        _command.send(news)


def failed(error: BaseException) -> Outcome:
    named = isinstance(error, ComponentError | FloatingPointError)
    cause = str(error) if named else f"{type(error).__name__}: {error}"
    return Outcome(cause=cause, details="".join(traceback.format_exception(error)))


def _serve(connection: Any) -> None:
    global _command
    _command = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the command's to handle.

    def leave_with_the_command() -> None:
        with contextlib.suppress(EOFError, OSError):
            connection.recv()
        os._exit(1)

    threading.Thread(target=leave_with_the_command, daemon=True).start()


def worker_environment(threads: int) -> dict[str, str]:
    limits = {f"{name}_NUM_THREADS": str(threads) for name in ("OMP", "MKL", "NUMBA")}
    return limits | {"OPENBLAS_NUM_THREADS": "1"} | tunables()


class LocalWorker:
    """One process with a pool to itself, so that its death takes no other run with it."""

    def __init__(self, device: str, shared: bool = False) -> None:
        self.device, self.shared = device, shared
        self.threads, self.stopped = 0, False
        self.pool: Any = None
        self.guard = threading.Lock()

    def run(self, task: Task, listener: Listener) -> Outcome:
        try:
            with self.guard:
                if self.stopped:
                    return Outcome(cause="stopped")
                if task.threads != self.threads:
                    self._start(task.threads)
                future = self.pool.submit(work, cloudpickle.dumps(task), self.device, self.shared)
            ended = False
            while not ended:
                ended = bool(wait([future], timeout=0.2).done)
                while self.pipe.poll():
                    listener(self.pipe.recv())
            outcome: Outcome = future.result()
            if not outcome.record and self.device != "cpu":
                self.threads = 0  # After a CUDA error, every later call in that process fails.
        except BrokenProcessPool as error:
            self.threads = 0
            codes = str(error).partition("{")[2].partition("}")[0] or "unknown"
            cause = f"its worker died (exit status {codes}), as happens when memory runs out"
            return Outcome(cause=cause, details=str(error))
        except Exception as error:
            return failed(error)
        return outcome

    def _start(self, threads: int) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pipe, self.far_end = Pipe()
        env = worker_environment(threads)
        self.pool = ProcessPoolExecutor(1, initializer=_serve, initargs=(self.far_end,), env=env)
        self.threads = threads

    def stop(self) -> None:
        with self.guard:
            self.stopped = True
            if self.pool:
                self.pool.shutdown(kill_workers=True)


def local_workers(jobs: int | None, threads: int, names: list[str]) -> list[Worker]:
    devices = device_of_each_job(jobs, threads, names)
    return [LocalWorker(device, shared=devices.count(device) > 1) for device in devices]
