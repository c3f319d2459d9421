"""MDCNS (Li et al., SIGIR 2026) as its released code computes it, and its variants."""

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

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
            teacher = self.teacher_scale * (own + other)  # [targets, 1 + pool]
            gap = self.divergence * (own - other).abs()
            views = own, other, teacher
            picks = torch.cat([step.top((view + gap)[:, 1:], self.m) for view in views], 1)
        step.negatives = pool.gather(1, picks)

        chosen = torch.nn.functional.pad(picks + 1, (1, 0))  # the target, then the three
        ranking = self.ranking(step, own.gather(1, chosen), (self.alpha, self.beta, self.gamma))
        ranking += self.ranking(step, other.gather(1, chosen), (self.beta, self.alpha, self.gamma))
        step.log["ranking_loss"] = ranking
        return ranking + self.distillation(teacher, own, other) if self.mu else ranking

    def ranking(self, step: Step, scores: Tensor, weights: tuple[float, ...]) -> Tensor:
        positive, *negatives = scores.split(1, dim=1)
        pairs = zip(weights, negatives, strict=True)
        return torch.stack([w * step.ranking_loss(positive, s) for w, s in pairs]).sum()

    def distillation(self, *scores: Tensor) -> Tensor:
        """μ τ² KL(teacher ‖ model), summed over the two models."""
        teacher, own, other = (
            ((s if self.distil_target else s[:, 1:]) / self.tau).log_softmax(1) for s in scores
        )
        divergence = (teacher.exp() * (2 * teacher - (own + other))).sum()
        return divergence * (self.mu * self.tau**2 / len(teacher))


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
