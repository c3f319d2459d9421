"""Models that turn a batch into one query vector a target."""

from ..datasets.batches import Batch
from .base import Backbone
from .fmlp4rec import FMLP4Rec
from .gru4rec import GRU4Rec
from .linrec import LinRec
from .mamba4rec import Mamba4Rec
from .sasrec import SASRec

BUILT_IN: tuple[type[Backbone], ...] = (SASRec, LinRec, FMLP4Rec, GRU4Rec, Mamba4Rec)

__all__ = ["Backbone", "Batch", "FMLP4Rec", "GRU4Rec", "LinRec", "Mamba4Rec", "SASRec"]
