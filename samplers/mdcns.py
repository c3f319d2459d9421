"""MDCNS (Li et al., SIGIR 2026) as its released code computes it, and its variants."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from ..kernels.distillation import divergence
from .base import Sampler
from .step import Step


class MDCNS(Sampler):
    """Two models pick negatives where they disagree, and learn from their consensus."""

    name = "mdcns"
    space = {
        "m": (1, 2, 3, 4, 5, 10),
        "gamma": (0.3, 0.5, 1, 1.5, 2, 2.5, 3, 3.5),
        "tau": (0.7, 1, 2, 5, 10),
    }
    defaults_when = {"dataset=kuairand": {"m": 10, "pool": 70}}
    pool: PositiveInt = 100
    m: PositiveInt = 1
    alpha: NonNegativeFloat = 1.0  # the weight of a model's own negative
    beta: NonNegativeFloat = 1.0  # of the other model's
    gamma: NonNegativeFloat = 1.0  # of the teacher's
    mu: NonNegativeFloat = 10.24  # of the distillation
    tau: PositiveFloat = 1.0
    divergence: NonNegativeFloat = 1.0  # its weight in the choice of negatives
    teacher_scale: PositiveFloat = 0.5  # the teacher is this times the sum of the two scores
    distil_target: bool = True  # whether the distillation's softmax includes the target

    def peer(self, backbone: str) -> str:
        return "sasrec" if backbone == "mamba4rec" else "mamba4rec"

    def loss(self, step: Step) -> Tensor:
        pool = step.uniform(self.pool)
        own, other = step.score_with_target(pool), step.peer.score_with_target(pool)
        with torch.no_grad():
            teacher = (own + other).mul_(self.teacher_scale)  # [targets, 1 + pool]
            gap = (own[:, 1:] - other[:, 1:]).abs_().mul_(self.divergence)
            views = own, other, teacher
            picks = torch.cat([step.top(view[:, 1:] + gap, self.m) for view in views], 1)
        step.negatives = pool.gather(1, picks)

        chosen = torch.nn.functional.pad(picks + 1, (1, 0))  # the target, then the three
        # Both models' rows: the target, its own negative, the other's and the teacher's.
        swapped = torch.cat([chosen[:, :1], chosen[:, 1:3].flip(1), chosen[:, 3:]], 1)
        scores = torch.cat([own.gather(1, chosen), other.gather(1, swapped)])
        step.log["ranking_loss"] = ranking = 2 * self.ranking(step, scores)
        return ranking + self.distillation(teacher, own, other) if self.mu else ranking

    def ranking(self, step: Step, scores: Tensor) -> Tensor:
        positive, *negatives = scores.split(1, dim=1)
        pairs = zip((self.alpha, self.beta, self.gamma), negatives, strict=True)
        return torch.stack([w * step.ranking_loss(positive, s) for w, s in pairs]).sum()

    def distillation(self, *scores: Tensor) -> Tensor:
        """μ τ² KL(teacher ‖ model), summed over the two models."""
        teacher, own, other = (s if self.distil_target else s[:, 1:] for s in scores)
        weight = self.mu * self.tau**2 / len(teacher)
        return weight * divergence(teacher, own, other, tau=self.tau)


class MDCNSText(MDCNS):
    """MDCNS as the paper's equations give it: a summed teacher, no target in the softmax, μ = 1."""

    name = "mdcns-text"
    mu: NonNegativeFloat = 1.0
    teacher_scale: PositiveFloat = 1.0
    distil_target: bool = False


class MDCNSNoCD(MDCNS):
    """MDCNS without consensus distillation."""

    name = "mdcns-no-cd"
    space = {name: MDCNS.space[name] for name in ("m", "gamma")}
    mu: NonNegativeFloat = 0.0


class MDCNSNoCDDR(MDCNSNoCD):
    """MDCNS without consensus distillation and divergence re-ranking."""

    name = "mdcns-no-cd-dr"
    divergence: NonNegativeFloat = 0.0


class MDCNSWeakPeer(MDCNS):
    """MDCNS with GRU4Rec as the peer."""

    name = "mdcns-weak-peer"

    def peer(self, backbone: str) -> str:
        return "gru4rec"


class MDCNSTwin(MDCNS):
    """MDCNS with a second copy of the backbone as the peer."""

    name = "mdcns-twin"

    def peer(self, backbone: str) -> str:
        return backbone
