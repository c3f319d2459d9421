"""DNS and MixGCF after 30 epochs of uniform negatives, which keeps them from collapsing."""

from torch import Tensor

from nsbench.samplers import DNS, MixGCF, Step


class WarmDNS(DNS):
    name = "warm-dns"
    uniform_epochs: int = 30

    def loss(self, step: Step) -> Tensor:
        if step.epoch < self.uniform_epochs:
            return step.loss(step.uniform(1))
        return super().loss(step)


class WarmMixGCF(WarmDNS, MixGCF):
    name = "warm-mixgcf"
