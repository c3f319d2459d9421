"""What the MDCNS paper reports (Li et al., SIGIR 2026, DOI 10.1145/3805712.3809555)."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

BASELINES = ("rns", "dns", "mixgcf", "adasir", "gnno", "dns+", "mixgcf+", "srns")
NINE = (*BASELINES, "mdcns")
VARIANT_TITLES = {
    "mdcns-no-cd": "MDCNS w/o CD",
    "mdcns-no-cd-dr": "MDCNS w/o CD-DR",
    "mdcns-weak-peer": "MDCNS (weak peer)",
    "mdcns-twin": "MDCNS (twin peer)",
    "dns+x3": "DNS+ ×3",
    "mdcns-text": "MDCNS (text)",
    "srns-release": "SRNS (release)",
}
REFERENCE_TITLES = {
    "pns": "PNS",
    "rns-100": "RNS-100",
    "softmax": "Softmax",
    "full-softmax": "Full softmax",
    "in-batch": "In-batch",
    "gbce": "gBCE",
    "ahns": "AHNS",
    "genni": "GenNi",
    "softmax-v": "Softmax-v",
    "dens": "DENS",
    "bns": "BNS",
    "mixed": "Mixed logQ",
    "sce": "SCE",
}
VARIANTS, REFERENCES = tuple(VARIANT_TITLES), tuple(REFERENCE_TITLES)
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

_NINE_TITLES = "RNS", "DNS", "MixGCF", "AdaSIR", "GNNO", "DNS+", "MixGCF+", "SRNS", "MDCNS"
SAMPLER_TITLES = dict(zip(NINE, _NINE_TITLES, strict=True)) | VARIANT_TITLES | REFERENCE_TITLES
BACKBONE_TITLES = dict(
    zip(BACKBONES, ("SASRec", "LinRec", "FMLP4Rec", "GRU4Rec", "Mamba4Rec"), strict=True)
)
DATASET_TITLES = {name: name.title() for name in DATASETS} | {
    "lastfm": "LastFM",
    "kuairand": "KuaiRand",
    "beauty-timed": "Beauty (timed)",
    "ml-100k": "ML-100K",
    "synthetic": "Synthetic",
}
TITLES = SAMPLER_TITLES | BACKBONE_TITLES | DATASET_TITLES
NOT_THE_PAPERS = ("kuairand",)
"""The paper gives no recipe for it, and this project's has other counts."""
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
