"""Negative samplers, and the step that they work on."""

from .adasir import AdaSIR
from .ahns import AHNS
from .base import Sampler
from .bns import BNS
from .dens import DENS
from .dns import DNS, DNSPlus, DNSPlusThree
from .genni import GenNi
from .gnno import GNNO
from .mdcns import MDCNS, MDCNSNoCD, MDCNSNoCDDR, MDCNSText, MDCNSTwin, MDCNSWeakPeer
from .mixed import Mixed
from .mixgcf import MixGCF, MixGCFPlus
from .rns import PNS, RNS, RNS100
from .sce import SCE
from .softmax import GBCE, FullSoftmax, InBatch, Softmax
from .softmax_v import SoftmaxV
from .srns import SRNS
from .srns_release import SRNSRelease
from .step import Step

BUILT_IN: tuple[type[Sampler], ...] = (
    *(RNS, DNS, MixGCF, AdaSIR, GNNO, DNSPlus, MixGCFPlus, SRNS, MDCNS),
    *(MDCNSText, MDCNSNoCD, MDCNSNoCDDR, MDCNSWeakPeer, MDCNSTwin, DNSPlusThree, SRNSRelease),
    *(PNS, RNS100, Softmax, FullSoftmax, InBatch, GBCE, AHNS),
    *(GenNi, SoftmaxV, DENS, BNS, Mixed, SCE),
)

__all__ = [
    "AHNS",
    "BNS",
    "DENS",
    "DNS",
    "GBCE",
    "GNNO",
    "MDCNS",
    "PNS",
    "RNS",
    "RNS100",
    "SCE",
    "SRNS",
    "AdaSIR",
    "DNSPlus",
    "DNSPlusThree",
    "FullSoftmax",
    "GenNi",
    "InBatch",
    "MDCNSNoCD",
    "MDCNSNoCDDR",
    "MDCNSText",
    "MDCNSTwin",
    "MDCNSWeakPeer",
    "MixGCF",
    "MixGCFPlus",
    "Mixed",
    "SRNSRelease",
    "Sampler",
    "Softmax",
    "SoftmaxV",
    "Step",
]
