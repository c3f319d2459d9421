import numpy as np
import torch
from scipy import stats

from nsbench.datasets.batches import Schedule
from nsbench.datasets.sequences import Sequences, Targets


def all_targets(lists, n_items):
    sequences = Sequences.from_lists(lists, n_items)
    return Targets(sequences, sequences.lengths - 1, np.arange(len(lists)))


def one_batch(lists, n_items, **options):
    (batch,) = Schedule(all_targets(lists, n_items), **options).evaluation(10**9)
    return batch


def random_lists(lengths, n_items, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(n_items, size=length).tolist() for length in lengths]


def frequencies(items, n_items):
    return np.bincount(torch.as_tensor(items).flatten().numpy(), minlength=n_items)


def assert_law(items, probabilities):
    """The items are a plausible sample of these probabilities, and never an impossible one."""
    probabilities = np.asarray(probabilities, dtype=float)
    counts, possible = frequencies(items, len(probabilities)), probabilities > 0
    assert counts[~possible].sum() == 0
    expected = probabilities[possible] / probabilities.sum() * counts.sum()
    assert stats.chisquare(counts[possible], expected).pvalue > 1e-3


def assert_same_law(ours, literal, n_items):
    table = np.stack([frequencies(ours, n_items), frequencies(literal, n_items)])
    assert stats.chi2_contingency(table[:, table.sum(0) > 0]).pvalue > 1e-3
