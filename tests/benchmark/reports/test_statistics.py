import numpy as np
import pytest
from scipy import stats

from nsbench.benchmark.reports.metrics import metric
from nsbench.benchmark.reports.statistics import estimate, holm, rank_methods
from nsbench.datasets import load

LASTFM_SIZES = np.fromstring(
    "4 4 4 4 4 4 4 5 5 5 5 5 6 6 6 6 7 7 7 7 8 8 8 8 9 9 9 9 9 10 10 10 10 11 11 12 12 13 13 "
    "13 15 15 15 17 17 17 18 18 18 20 21 22 22 22 23 24 25 25 25 26 27 28 29 30 30 31 31 32 "
    "34 35 36 38 39 40 41 41 46 48 48 48 50 50 52 53 55 55 59 62 62 63 73 75 79 82 99 106 107 "
    "128 134 138 140 142 170 189 226 251 255 483 898 ",
    dtype=int,
    sep=" ",
)
"""The number of targets of each of LastFM's test users."""


def agreeing(values):
    return np.stack([values, values])


def test_where_seeds_agree_and_a_user_has_one_target_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 57))
    ours, theirs = estimate(agreeing(a), np.arange(57), agreeing(b)), stats.ttest_rel(a, b)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_where_users_agree_it_is_welchs_test_of_the_seeds():
    a, b = np.array([0.3, 0.35, 0.5]), np.array([0.1, 0.2, 0.22, 0.31])
    ours = estimate(np.outer(a, np.ones(9)), np.arange(9), np.outer(b, np.ones(9)))
    theirs = stats.ttest_ind(a, b, equal_var=False)
    assert (ours.p, ours.low, ours.high) == pytest.approx(
        (theirs.pvalue, *theirs.confidence_interval())
    )


def test_the_jackknife_deletes_whole_users_and_the_variances_add():
    values, users = np.array([1.0, 0, 1, 0, 0.5, -1]), np.array([0, 0, 0, 1, 2, 2])
    without = np.array([values[users != user].mean() for user in range(3)])
    from_users, from_seeds = 2 / 3 * ((without - without.mean()) ** 2).sum(), 0.2**2
    freedom = (from_users + from_seeds) ** 2 / (from_users**2 / 2 + from_seeds**2 / 1)
    expected = 2 * stats.t.sf(0.25 / np.sqrt(from_users + from_seeds), freedom)
    assert estimate(np.stack([values - 0.2, values + 0.2]), users).p == pytest.approx(expected)


def test_identical_methods_a_single_user_and_a_single_seed():
    assert estimate(np.zeros((2, 9)), np.arange(9)).p == 1
    assert np.isnan(estimate(np.ones((2, 9)), np.zeros(9, int)).p)
    lone = estimate(np.ones((3, 9)), np.arange(9), np.zeros((1, 9)))
    assert (lone.mean, np.isnan(lone.p)) == (1, True)


def rejection_rate(seeds, seed_spread, user_effect, lead=0.0, repeats=1000):
    """Two methods, of which each suits some users better, and each seed is better or worse."""
    rng, rejected = np.random.default_rng(0), 0
    users = np.repeat(np.arange(len(LASTFM_SIZES)), LASTFM_SIZES)
    for _ in range(repeats):
        ease = rng.normal(size=users[-1] + 1) + user_effect * rng.normal(size=(2, 1, users[-1] + 1))
        places = 4.9 + ease[..., users] + 1.6 * rng.standard_normal(len(users), np.float32)
        places = places + 0.7 * rng.standard_normal((2, seeds, len(users)), np.float32)
        a, b = metric("ndcg@10", np.ceil(np.exp(places))) + seed_spread * rng.normal(
            size=(2, seeds, 1)
        )
        rejected += estimate(a + lead, users, b).p < 0.05
    return rejected / repeats


@pytest.mark.parametrize(("seed_spread", "user_effect"), [(0.002, 0), (0.006, 0), (0.003, 0.3)])
def test_false_positives_with_lastfms_cluster_sizes(seed_spread, user_effect):
    """On LastFM the seeds of a sampler differ by 0.001 to 0.006 in NDCG@10."""
    assert 0.005 < rejection_rate(3, seed_spread, user_effect) <= 0.07


def test_a_lead_like_that_of_mdcns_over_rns_is_found():
    assert rejection_rate(3, 0.002, 0, lead=0.027, repeats=50) > 0.9


def test_those_are_lastfms_cluster_sizes(real_data):
    sizes = load("lastfm", real_data, offline=True).split.test.counts
    assert sorted(sizes) == LASTFM_SIZES.tolist()


def test_holm_by_hand():
    expected = [0.06, 0.04, np.nan, 0.06, 0.9]
    assert holm([0.03, 0.01, np.nan, 0.02, 0.9]) == pytest.approx(expected, nan_ok=True)


def test_ranks_across_data_sets_by_hand():
    found = rank_methods(np.array([[3, 2, 1], [3, 1, 2], [3, 2, 1], [3, 2, 1.0]]))
    assert found.mean_ranks.tolist() == [1, 2.25, 2.75]
    assert found.friedman_p == pytest.approx(np.exp(-6.5 / 2))  # χ² = 6.5 with 2 degrees of freedom
    assert found.critical_difference == pytest.approx(2.343 * 0.5**0.5, abs=1e-3)
