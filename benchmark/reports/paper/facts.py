"""What the MDCNS paper reports (Li et al., SIGIR 2026, DOI 10.1145/3805712.3809555)."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BASELINES = ("rns", "dns", "mixgcf", "adasir", "gnno", "dns+", "mixgcf+", "srns")
NINE = (*BASELINES, "mdcns")
VARIANTS = (
    *("mdcns-no-cd", "mdcns-no-cd-dr", "mdcns-weak-peer"),
    *("mdcns-twin", "dns+x3", "mdcns-text"),
)
REFERENCES = ("pns", "rns-100", "softmax", "full-softmax", "in-batch", "gbce", "ahns")
BACKBONES = ("sasrec", "linrec", "fmlp4rec", "gru4rec", "mamba4rec")
STAND_INS = ("linrec", "fmlp4rec")
"""Causal under the packed schedule, as the paper's are not."""

TABLE2 = {  # users, items, interactions
    "beauty": (22_363, 12_101, 198_502),
    "toys": (19_412, 11_924, 167_597),
    "sports": (35_598, 18_357, 296_337),
    "health": (66_519, 28_237, 485_163),
    "lastfm": (1_090, 3_646, 52_551),
    "kuairand": (18_642, 7_566, 231_471),
}
DATASETS = tuple(TABLE2)

SAMPLER_TITLES = dict(
    zip(
        (*NINE, *VARIANTS, *REFERENCES),
        (
            *("RNS", "DNS", "MixGCF", "AdaSIR", "GNNO", "DNS+", "MixGCF+", "SRNS", "MDCNS"),
            *("MDCNS w/o CD", "MDCNS w/o CD-DR", "MDCNS (weak peer)"),
            *("MDCNS (twin peer)", "DNS+ ×3", "MDCNS (text)"),
            *("PNS", "RNS-100", "Softmax", "Full softmax", "In-batch", "gBCE", "AHNS"),
        ),
        strict=True,
    )
)
BACKBONE_TITLES = dict(
    zip(BACKBONES, ("SASRec", "LinRec", "FMLP4Rec", "GRU4Rec", "Mamba4Rec"), strict=True)
)
DATASET_TITLES = {name: name.title() for name in DATASETS} | {
    "lastfm": "LastFM",
    "kuairand": "KuaiRand",
    "synthetic": "Synthetic",
}
LAST_ABLATION = "MDCNS w/o CD-DR-MS"  # which is DNS+


@dataclass(frozen=True)
class Row:
    table: int
    dataset: str
    backbone: str
    loss: str
    sampler: str
    values: dict[str, float]

    @property
    def cell(self) -> tuple[str, str, str, str]:
        return self.dataset, self.backbone, self.loss, self.sampler


@cache
def rows() -> list[Row]:
    """Tables 3 to 7. MDCNS's Recall@10 on Toys, 1.200 in Table 3, is Table 4's 0.1200."""
    names = {title: name for name, title in SAMPLER_TITLES.items()} | {LAST_ABLATION: "dns+"}
    with Path(__file__).with_name("tables.csv").open(encoding="utf-8") as file:
        return [
            Row(
                *(int(r["table"]), r["dataset"], r["backbone"], r["loss"], names[r["method"]]),
                {name: float(value) for name, value in r.items() if "@" in name and value},
            )
            for r in csv.DictReader(file)
        ]
