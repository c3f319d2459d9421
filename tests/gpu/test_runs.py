"""Whole runs on a GPU."""

from dataclasses import replace

import pytest
import torch
from helpers import make_job, needs_gpu

from nsbench import backbones, samplers
from nsbench.benchmark.training.evaluation import rank_targets
from nsbench.benchmark.training.trainer import Trainer, train
from nsbench.kernels import plain_torch

pytestmark = needs_gpu
EACH = [(kind.name, "sasrec") for kind in samplers.BUILT_IN]
EACH += [("rns", kind.name) for kind in backbones.BUILT_IN if kind.name != "sasrec"]


@pytest.mark.parametrize(("sampler", "backbone"), EACH)
def test_it_learns_and_ranks_as_the_cpu_does(sampler, backbone):
    job = make_job(sampler, backbone, epochs=3)
    record, weights = train(job, "cuda:0")
    assert record.curves["loss"][-1] < record.curves["loss"][0]
    assert record.environment["device"] != "cpu"
    assert record.environment["kernels"]
    with plain_torch():
        cpu = Trainer(job, torch.device("cpu"))
        cpu.model.load_state_dict(weights)
        ranks = rank_targets(cpu.model, cpu.schedule("test", type(cpu.model)))
    assert (ranks == record.ranks).mean() > 0.99


def test_without_kernels():
    with plain_torch():
        record, _ = train(make_job("mdcns", epochs=2), "cuda")
    assert record.curves["loss"][-1] < record.curves["loss"][0]
    assert not record.environment["kernels"]


@pytest.mark.parametrize("sampler", ["srns", "mdcns"])
def test_a_run_goes_on_from_its_checkpoint(sampler, tmp_path):
    job, said = make_job(sampler, epochs=4), []
    short = replace(job, settings=make_job(sampler, epochs=2).settings)
    train(short, "cuda", tmp_path / "checkpoint")
    resumed, _ = train(job, "cuda", tmp_path / "checkpoint", say=said.append)
    assert said == ["going on from epoch 2"]
    assert resumed.curves["loss"] == pytest.approx(train(job, "cuda")[0].curves["loss"], rel=0.03)
