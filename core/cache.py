"""Where downloads and compiled kernels are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    return Path(os.environ.get("NSBENCH_CACHE") or user_cache_path("nsbench"))
