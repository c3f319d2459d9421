"""Which devices runs take, and how many at once."""

import joblib

from ...core.errors import InputError

RUNS_A_GPU = 8
GPU_BYTES_A_RUN = 3.5 * 2**30
"""MDCNS under `prefix` needs 3 GB, and each process has a CUDA context."""


def devices(names: list[str]) -> list[str]:
    """`auto` is every GPU, or else the CPU; `cuda` is every GPU."""
    if set(names) == {"cpu"}:
        return names
    import torch

    # A card can be listed and yet unusable, as with a driver that is too old.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [f"cuda:{index}" for index in range(count)]
    choices = {"auto": gpus or ["cpu"], "cpu": ["cpu"], "cuda": gpus, **{g: [g] for g in gpus}}
    for name in names:
        if not choices.get(name):
            raise InputError(f"There is no device {name!r}. This machine can use {['cpu', *gpus]}.")
    return [device for name in names for device in choices[name]]


def device_of_each_job(jobs: int | None, threads: int, names: list[str]) -> list[str]:
    """Devices in turn. By default a job for each core, as far as each GPU has room."""
    chosen = devices(names)
    if jobs is not None:
        return [chosen[slot % len(chosen)] for slot in range(jobs)]
    cores = max(len(chosen), joblib.cpu_count(only_physical_cores=True) // threads)
    room = {device: cores if device == "cpu" else _room_on(device) for device in chosen}
    return [device for turn in range(cores) for device in chosen if turn < room[device]][:cores]


def _room_on(gpu: str) -> int:
    import torch

    fitting = int(torch.cuda.get_device_properties(gpu).total_memory // GPU_BYTES_A_RUN)
    return max(1, min(RUNS_A_GPU, fitting))
