import numpy as np
import pytest
from scipy import stats

from nsbench.benchmark.reports.metrics import metric
from nsbench.benchmark.reports.statistics import holm, mean_over_targets, rank_methods
from nsbench.datasets import load


def test_with_one_target_a_user_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 57))
    ours, theirs = mean_over_targets(a - b, np.arange(57)), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_the_jackknife_deletes_whole_users():
    values, users = np.array([1.0, 0, 1, 0, 0.5, -1]), np.array([0, 0, 0, 1, 2, 2])
    without = np.array([values[users != user].mean() for user in range(3)])
    error = np.sqrt(2 / 3 * ((without - without.mean()) ** 2).sum())
    assert mean_over_targets(values, users).p == pytest.approx(2 * stats.t.sf(0.25 / error, 2))


def test_identical_methods_and_a_single_user():
    assert mean_over_targets(np.zeros(9), np.arange(9)).p == 1
    assert np.isnan(mean_over_targets(np.ones(9), np.zeros(9, int)).p)


def rejection_rate(sizes, user_effect):
    """Two methods that are equal on average, though each suits some users better."""
    rng, users, rejected = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes), 0
    for _ in range(2000):
        ease = rng.normal(size=len(sizes)) + user_effect * rng.normal(size=(2, len(sizes)))
        ranks = np.ceil(np.exp(4 + ease[:, users] + 2 * rng.normal(size=(2, len(users)))))
        a, b = metric("ndcg@10", ranks)
        rejected += mean_over_targets(a - b, users).p < 0.05
    return rejected / 2000


@pytest.mark.parametrize("user_effect", [0, 0.5])
def test_false_positives_with_lastfms_cluster_sizes(real_data, user_effect):
    sizes = load("lastfm", real_data, offline=True).split.test.counts
    assert (len(sizes), sizes.max()) == (109, 898)
    assert 0.01 < rejection_rate(sizes, user_effect) <= 0.07


def test_holm_by_hand():
    expected = [0.06, 0.04, np.nan, 0.06, 0.9]
    assert holm([0.03, 0.01, np.nan, 0.02, 0.9]) == pytest.approx(expected, nan_ok=True)


def test_ranks_across_data_sets_by_hand():
    found = rank_methods(np.array([[3, 2, 1], [3, 1, 2], [3, 2, 1], [3, 2, 1.0]]))
    assert found.mean_ranks.tolist() == [1, 2.25, 2.75]
    assert found.friedman_p == pytest.approx(np.exp(-6.5 / 2))  # χ² = 6.5 with 2 degrees of freedom
    assert found.critical_difference == pytest.approx(2.343 * 0.5**0.5, abs=1e-3)
