"""The vector registers of the processor that Numba compiles for."""

import numba
from numba.core.codegen import get_host_cpu_features

_chosen = numba.config.CPU_FEATURES
_FEATURES = set((get_host_cpu_features() if _chosen is None else _chosen).split(","))

LANES = 16 if "+avx512f" in _FEATURES else 8
"""Floats that a kernel handles at once: a register of AVX-512 or AVX2, two of NEON or SSE."""

TILE_COLUMNS = 64 if "+avx512f" in _FEATURES else 16
"""Six rows this wide fill three quarters of the registers: 24 of 32, or 12 of 16."""

OWN_PRODUCTS = {"+avx2", "+fma"} <= _FEATURES
"""Elsewhere torch multiplies matrices: its library may reach units that Numba cannot."""
