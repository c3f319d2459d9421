"""Matrix products inside a kernel, a tile of the result at a time.

A tile of six rows stays in registers while the inner dimension runs. Each entry is one chain of
multiply-adds in the order of that dimension, so equal rows give equal results wherever they stand.
"""

from typing import Any

import numpy as np

from .jit import Array, inline, scratch
from .memory import add, entry, load, prefetch, put
from .processor import TILE_COLUMNS
from .vectors import filled

TILE_ROWS = 6
LINE = 16  # floats in a cache line
CHUNK = 60  # rows that go through several steps together, while they are in the cache


@inline
def _tile(a: Array, a_walk: Any, rows: int, b: Array, b_walk: Any, depth: int) -> Any:
    """The six vectors Σ_k a[i, k] b[k], for k below `depth`. Those from `rows` on are of no use.

    Walks count floats from an array's start: `a_walk` is (a[0, 0]'s place, the step of i, the step
    of k) and `b_walk` is (b[0]'s place, the step of k).
    """
    a0, down, along = a_walk
    b0, b_step = b_walk
    last = a0 + (rows - 1) * down
    a1, a2, a3 = min(a0 + down, last), min(a0 + 2 * down, last), min(a0 + 3 * down, last)
    a4, a5 = min(a0 + 4 * down, last), min(a0 + 5 * down, last)
    s0 = s1 = s2 = s3 = s4 = s5 = filled(0, TILE_COLUMNS)
    for k in range(depth):
        b_row, shift = load(b, (0, b0 + k * b_step), TILE_COLUMNS), k * along
        s0 += entry(a, (0, a0 + shift)) * b_row
        s1 += entry(a, (0, a1 + shift)) * b_row
        s2 += entry(a, (0, a2 + shift)) * b_row
        s3 += entry(a, (0, a3 + shift)) * b_row
        s4 += entry(a, (0, a4 + shift)) * b_row
        s5 += entry(a, (0, a5 + shift)) * b_row
    return s0, s1, s2, s3, s4, s5


@inline
def _fetch(array: Array, first_row: int, turn: int, lines: int) -> None:
    """Ask for the `turn`th run of `lines` cache lines from a row on, ahead of their use."""
    for line in range(turn * lines, (turn + 1) * lines):
        prefetch(array, (first_row, line * LINE))


@inline
def whole_tiles(columns: int) -> int:
    """`columns`, rounded up to a multiple of a tile's."""
    return -(-columns // TILE_COLUMNS) * TILE_COLUMNS


@inline
def pack(b: Array, transposed: bool) -> Array:
    """`b` or its transpose as `multiply` reads it: a row for each tile's columns, filled with 0."""
    depth, columns = b.shape[::-1] if transposed else b.shape
    panels = scratch(whole_tiles(columns) // TILE_COLUMNS, depth * TILE_COLUMNS)
    for panel in range(len(panels)):
        first = panel * TILE_COLUMNS
        count = min(TILE_COLUMNS, columns - first)
        for k in range(depth):
            if count == TILE_COLUMNS and not transposed:
                put(panels, (panel, k * TILE_COLUMNS), load(b, (k, first), TILE_COLUMNS))
                continue
            put(panels, (panel, k * TILE_COLUMNS), filled(0, TILE_COLUMNS))
            for j in range(count):
                value = entry(b, (first + j, k)) if transposed else entry(b, (k, first + j))
                put(panels, (panel, k * TILE_COLUMNS + j), value)
    return panels


@inline
def multiply_and_finish(
    a: Array, panels: Array, out: Array, bias: Any, factor: Any, adding: bool
) -> None:
    """out = (a b + bias) * factor, or with `adding` out += that, for b packed as `panels`.

    `out` has whole tiles of columns. `bias` [columns] and `factor` [rows, columns] may be empty.
    """
    rows, depth = a.shape
    lines = -(-TILE_ROWS * depth // (LINE * len(panels)))
    for i in range(0, rows, TILE_ROWS):
        for panel in range(len(panels)):
            _fetch(a, i + TILE_ROWS, panel, lines)
            b_walk, j = (panel * panels.shape[1], TILE_COLUMNS), panel * TILE_COLUMNS
            sums = _tile(a, (i * depth, depth, 1), rows - i, panels, b_walk, depth)
            for r in range(TILE_ROWS):
                if i + r < rows:
                    value = sums[r]
                    if len(bias):
                        value += load(bias, j, TILE_COLUMNS)
                    if len(factor):
                        value *= load(factor, (i + r, j), TILE_COLUMNS)
                        prefetch(factor, (i + r + TILE_ROWS, j))
                    if adding:
                        value += load(out, (i + r, j), TILE_COLUMNS)
                    put(out, (i + r, j), value)
                    prefetch(out, (i + r + TILE_ROWS, j))


@inline
def multiply(a: Array, panels: Array, out: Array) -> None:
    """out = a b."""
    multiply_and_finish(a, panels, out, out[0, :0], out[:0], np.bool_(False))


@inline
def add_product(a: Array, panels: Array, out: Array) -> None:
    """out += a b."""
    multiply_and_finish(a, panels, out, out[0, :0], out[:0], np.bool_(True))


@inline
def add_weight_gradients(grad: Array, x: Array, dweight: Array, dbias: Array) -> None:
    """dweight += gradᵀ x and dbias += the sum of grad's rows, for a chunk of rows.

    `x` has whole tiles of columns, and `dbias` may be empty.
    """
    (depth, height), width = grad.shape, x.shape[1]
    tiles, turn = -(-height // TILE_ROWS) * (width // TILE_COLUMNS), 0
    grad_lines, x_lines = -(-grad.size // (LINE * tiles)), -(-x.size // (LINE * tiles))
    for i in range(0, height, TILE_ROWS):
        for j in range(0, width, TILE_COLUMNS):
            _fetch(grad, depth, turn, grad_lines)
            _fetch(x, depth, turn, x_lines)
            turn += 1
            sums = _tile(grad, (i, 1, height), height - i, x, (j, width), depth)
            for r in range(TILE_ROWS):
                if i + r < height:
                    add(dweight, (i + r, j), sums[r])
    whole = len(dbias) // 64 * 64
    for j in range(0, whole, 64):
        running = load(dbias, j, 64)
        for t in range(depth):
            running += load(grad, (t, j), 64)
        put(dbias, j, running)
    for j in range(whole, len(dbias)):
        for t in range(depth):
            dbias[j] += entry(grad, (t, j))
