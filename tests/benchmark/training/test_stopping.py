import numpy as np
import pytest
from helpers import make_job

from nsbench import samplers
from nsbench.benchmark.training.stopping import has_collapsed, has_converged
from nsbench.benchmark.training.trainer import train


def last_epoch(curve, steps_an_epoch=100):
    ends = (n for n in range(1, len(curve) + 1) if has_converged([*curve[:n]], 50, steps_an_epoch))
    return next(ends, None)


def through(*points):
    """A curve of 500 epochs, straight between these (epoch, score) points."""
    return np.interp(range(1, 501), *zip(*points, strict=True))


def test_a_falling_or_level_curve_ends_after_its_patience():
    assert last_epoch(through((1, 0), (40, 1), (500, 0.5))) == 90
    assert last_epoch(through((1, 0), (40, 1))) == 90


def test_a_climb_after_an_early_peak_is_never_cut():
    curve = through((1, 0), (5, 0.5), (15, 0.2), (200, 1), (500, 0.5))
    assert curve[5:55].max() < curve[4]
    assert 250 <= last_epoch(curve) < 300


def test_nor_is_a_slow_climb_with_a_late_dip():
    assert last_epoch(through((1, 0), (20, 0.7), (150, 0.85), (190, 0.83), (500, 1))) is None


def test_with_three_steps_an_epoch_a_long_stall_is_outlasted():
    curve = through((1, 0), (30, 0.5), (110, 0.45), (200, 1), (500, 0.5))
    assert last_epoch(curve) == 80
    assert 250 <= last_epoch(curve, steps_an_epoch=3) < 400


@pytest.mark.parametrize("seed", range(5))
def test_noise_alone_does_not_keep_a_run_going(seed):
    assert last_epoch(np.random.default_rng(seed).normal(size=500)) < 300


class Shrinking(samplers.Sampler):
    name, own_loss = "shrinking", True

    def loss(self, step):
        return step.score_with_target(step.uniform(5)).square().mean()


@pytest.mark.parametrize(
    ("sampler", "backbone", "epochs", "collapsed"),
    [(Shrinking, "sasrec", 12, True), ("rns", "sasrec", 12, False), ("rns", "gru4rec", 1, False)],
)
def test_a_run_whose_scores_go_to_zero_is_marked(sampler, backbone, epochs, collapsed):
    assert train(make_job(sampler, backbone, epochs=epochs))[0].collapsed == collapsed


def test_one_epoch_neither_makes_nor_hides_a_collapse():
    assert has_collapsed([0.13, *[0.01] * 60, 0.07])
    assert not has_collapsed([0.13, *[1.0] * 60, 0.01])
    assert not has_collapsed([0.13, *[0.01] * 40, *[1.0] * 20])
