"""The software and hardware that a run used."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ...kernels.jit import fused, gpu_kernels


def processor(info: Path = Path("/proc/cpuinfo")) -> str:
    """With its family and model: a virtual machine may give every generation one name."""
    fields = dict(re.findall(r"(.+?)\t*: (.+)", info.read_text())) if info.exists() else {}
    name = fields.get("model name") or platform.processor() or platform.machine()
    numbers = [f"{field} {fields[field]}" for field in ("cpu family", "model") if field in fields]
    return ", ".join([name, *numbers])


def kernels_are_on() -> bool:
    return fused(torch.empty(0))


def describe(device: torch.device) -> dict[str, Any]:
    on_device = torch.empty(0, device=device)
    return {
        **{package: version(package) for package in ("nsbench", "torch", "numba", "numpy")},
        "python": platform.python_version(),
        "system": platform.system(),
        "processor": processor(),
        "instructions": torch.backends.cpu.get_cpu_capability(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": torch.get_num_threads(),
        "kernels": fused(on_device) or bool(gpu_kernels(on_device)),
    }
