"""The contract tests for a plug-in: python -m pytest examples/test_hardest.py"""

from hardest import HardestOfPool

from nsbench.samplers.contract import SamplerContract


class TestHardest(SamplerContract):
    sampler = HardestOfPool
