"""Every built-in passes the shipped contracts, and the contracts catch faults."""

import pytest
import torch
from helpers import ROOT

from nsbench import backbones, samplers
from nsbench.backbones.contract import BackboneContract
from nsbench.benchmark.plugins.registry import Registry
from nsbench.samplers.contract import SamplerContract


class TestSamplers(SamplerContract):
    @pytest.fixture(autouse=True, params=samplers.BUILT_IN)
    def _each(self, request, both_paths):
        self.sampler = request.param


class TestExamples(SamplerContract):
    @pytest.fixture(autouse=True, params=["hardest", "least-used", "warm-dns", "warm-mixgcf"])
    def _each(self, request):
        files = [ROOT / f"examples/{name}.py" for name in ("hardest", "least_used", "warm_up")]
        self.sampler = Registry(files).sampler(request.param)


class TestBackbones(BackboneContract):
    @pytest.fixture(autouse=True, params=backbones.BUILT_IN)
    def _each(self, request, both_paths):
        self.backbone = request.param


def test_a_sampler_that_ignores_history_fails():
    class Careless(samplers.Sampler):
        def select(self, step):
            return torch.randint(step.n_items, (len(step), 1))

    class Contract(SamplerContract):
        sampler = Careless

    with pytest.raises(AssertionError, match="its history"):
        Contract().test_no_negative_is_the_target_or_its_history()


def test_a_sampler_that_forgets_its_state_fails():
    class Forgetful(samplers.AdaSIR):
        def state(self):
            return {}

    class Contract(SamplerContract):
        sampler = Forgetful

    with pytest.raises(AssertionError, match="leaves something out"):
        Contract().test_saved_state_resumes_exactly()


def test_state_that_no_checkpoint_can_hold_is_named():
    class Listing(samplers.RNS):
        def prepare(self, train, table):
            self.counts = train.counts()

    class Contract(SamplerContract):
        sampler = Listing

    with pytest.warns(UserWarning, match=r"its counts \(ndarray\)"):
        Contract().test_saved_state_resumes_exactly()
