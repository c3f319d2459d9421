"""Negative samplers, and the step that they work on."""

from .adasir import AdaSIR
from .ahns import AHNS
from .base import Sampler
from .dns import DNS, DNSPlus, DNSPlusThree
from .gnno import GNNO
from .mdcns import MDCNS, MDCNSNoCD, MDCNSNoCDDR, MDCNSText, MDCNSTwin, MDCNSWeakPeer
from .mixgcf import MixGCF, MixGCFPlus
from .rns import PNS, RNS, RNS100
from .softmax import GBCE, FullSoftmax, InBatch, Softmax
from .srns import SRNS
from .step import Step

BUILT_IN: tuple[type[Sampler], ...] = (
    *(RNS, DNS, MixGCF, AdaSIR, GNNO, DNSPlus, MixGCFPlus, SRNS, MDCNS),
    *(MDCNSText, MDCNSNoCD, MDCNSNoCDDR, MDCNSWeakPeer, MDCNSTwin, DNSPlusThree),
    *(PNS, RNS100, Softmax, FullSoftmax, InBatch, GBCE, AHNS),
)

__all__ = [
    "AHNS", "DNS", "GBCE", "GNNO", "MDCNS", "PNS", "RNS", "RNS100", "SRNS",
    "AdaSIR", "DNSPlus", "DNSPlusThree", "FullSoftmax", "InBatch",
    "MDCNSNoCD", "MDCNSNoCDDR", "MDCNSText", "MDCNSTwin", "MDCNSWeakPeer",
    "MixGCF", "MixGCFPlus", "Sampler", "Softmax", "Step",
]  # fmt: skip
