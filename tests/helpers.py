import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from nsbench.benchmark.api import session
from nsbench.benchmark.storage.protocols import CURRENT, differing, frozen_values
from nsbench.benchmark.storage.records import HeldOut, Record
from nsbench.benchmark.storage.settings import Group, Method, Settings, digest
from nsbench.benchmark.storage.store import Store
from nsbench.benchmark.training.options import Training
from nsbench.datasets.batches import Schedule
from nsbench.datasets.options import Preparation
from nsbench.datasets.sequences import Sequences, Targets
from nsbench.datasets.summary import Counts, Summary
from nsbench.datasets.synthetic import generate

ROOT = Path(__file__).parents[1]
FORMAT1 = ROOT / "tests/fixtures/format1"
"""A results folder that nsbench 0.1.0 wrote, with its data, its Table 3 and its models' scores."""
COMMAND = [sys.executable, str(ROOT / "run_benchmark.py")]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
in_one_process = pytest.mark.usefixtures("_in_one_process")
"""Runs train in the test's own process. A worker's would spend seconds on importing torch."""
no_figures = pytest.mark.usefixtures("_no_figures")
"""Reports have their tables only. Drawing takes seconds."""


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


def make_job(sampler="rns", backbone="sasrec", loss="bce", dataset="synthetic", seed=0, **request):
    asked = session(
        datasets=dataset, samplers=sampler, backbones=backbone, losses=loss, seeds=seed, quiet=True,
        **request,
    )  # fmt: skip
    (job,) = asked.planner.jobs(asked.plans)
    return job


def small_log(path, users=60, items=40, seed=0):
    """A CSV file of planted sequences without repeats: one training step an epoch."""
    events = generate(users, items, mean_length=9, seed=seed)
    frame = pd.DataFrame({"user": events.users, "item": events.items}).drop_duplicates()
    frame.assign(time=np.arange(len(frame))).to_csv(path, index=False)
    return str(path)


def stored_ranks(folder):
    return {record.key: record.ranks for record in Store(Path(folder)).records()}


def group(model, name, given):
    options = model(**given).model_dump(mode="json")
    base = model().model_dump(mode="json") | frozen_values(CURRENT, name)
    return Group(options=options, changed=differing(options, base))


def fake_record(
    ranks,
    sampler="rns",
    dataset="beauty",
    backbone="sasrec",
    loss="bce",
    seed=0,
    users=None,
    options=None,
    version="1",
    finished="2027",
    fingerprint="f",
    data=None,
    protocol=CURRENT,
    **train,
):
    """A record with chosen ranks, for the reports."""
    users = [str(user) for user in (range(len(ranks)) if users is None else users)]
    settings = Settings(
        protocol=protocol,
        dataset=dataset,
        fingerprint=digest([dataset, fingerprint, users, data]),
        data=group(Preparation, "data", data or {}),
        train=group(Training, "train", train),
        backbone=Method(name=backbone, version="1", options={}, changed=[]),
        sampler=Method(
            name=sampler, version=version, options=options or {}, changed=list(options or ())
        ),
        peer=None,
        loss=loss,
        seed=seed,
    )
    counts = Counts(users=100, items=50, events=900)
    curves = ["loss", "ranking_loss", "train_seconds", "valid_seconds", "valid_ndcg@20"]
    return Record(
        stored_key=settings.key,
        settings=settings,
        data=Summary(
            read=counts, kept=counts, repeats_removed=0, tied_share=None, targets=(9, 9, len(ranks))
        ),
        environment={},
        finished=finished,
        best_epoch=2,
        reached_cap=False,
        curves={name: [1.0] * 32 for name in curves},
        ranks=[int(rank) for rank in ranks],
        held_out=HeldOut(users=users),
    )
