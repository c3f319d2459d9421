"""The divergence of models' softmaxes from a teacher's."""

from functools import partial

import numpy as np
from torch import Tensor

from .jit import LOG2_E, Array, empty, f32, fused, kernel, prange, scratch, share
from .memory import entry, load, put
from .processor import LANES
from .tape import Result, Variable, run
from .vectors import exp2, filled, larger, total

FAINTEST = -60  # No weight falls below 2 to this power: arithmetic on tiny numbers is slow.


def divergence(teacher: Tensor, *students: Tensor, tau: float) -> Tensor:
    """KL(softmax(teacher / τ) ‖ softmax(student / τ)), summed over the rows and the students.

    All are [rows, k]. The teacher gets no gradient.
    """
    if fused(teacher):
        return run(
            _divergence, teacher.detach(), *students, plain=partial(_plain, tau=tau), tau=tau
        )
    return _plain(teacher.detach(), *students, tau=tau)


def _plain(teacher: Tensor, *students: Tensor, tau: float) -> Tensor:
    aim = (teacher / tau).log_softmax(1)
    gaps = sum(aim - (student / tau).log_softmax(1) for student in students)
    return (aim.exp() * gaps).sum()


def _divergence(teacher: Variable, *students: Variable, tau: float) -> Result:
    aim, *chances = (empty(*teacher.shape) for _ in range(1 + len(students)))
    entropies = np.empty((1 + len(students), len(teacher)))
    for scores, out, entropy in zip((teacher, *students), (aim, *chances), entropies, strict=True):
        _softmax(scores.array, 1 / tau, aim, out, entropy)

    def backward(grad: Array) -> None:
        for student, chance in zip(students, chances, strict=True):
            gradient = chance - aim
            gradient *= grad / tau
            student.add_gradient(gradient)

    return np.array((entropies[1:] - entropies[0]).sum(), f32), backward


@kernel
def _softmax(
    parts: int, scores: Array, scale: float, aim: Array, out: Array, entropy: Array
) -> None:
    """softmax(scale * scores), and its cross-entropy under `aim`, which may be `out` itself."""
    width = scores.shape[1]
    padded = -(-width // LANES) * LANES
    for part in prange(parts):
        room = scratch(2, padded)
        powers, weights = room[0], room[1]
        powers[width:] = -np.inf
        first, last = share(len(scores), part, parts)
        for t in range(first, last):
            for j in range(width):
                powers[j] = entry(scores, (t, j)) * f32(scale * LOG2_E)
            tops = filled(-np.inf, LANES)
            for j in range(0, padded, LANES):
                tops = larger(load(powers, j, LANES), tops)
            put(weights, 0, tops)
            top, masses = weights[0], filled(0, LANES)
            for j in range(1, LANES):
                top = max(top, weights[j])
            for j in range(0, padded, LANES):
                weight = exp2(larger(load(powers, j, LANES) - top, FAINTEST))
                put(weights, j, weight)
                masses += weight
            mass, expected = total(masses), f32(0)
            for j in range(width):
                put(out, (t, j), weights[j] / mass)
            for j in range(width):
                expected += entry(aim, (t, j)) * (powers[j] - top)
            entropy[t] = np.log(mass) - expected / LOG2_E
