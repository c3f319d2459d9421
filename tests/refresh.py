"""Rewrite what the tests hold frozen: python tests/refresh.py defaults|losses

`defaults` adds new options and methods to the current protocol's table. A value that is there
stays, unless you delete it first, which is right only while that protocol is unreleased.
`losses` stores the early losses of every built-in. Raise the `revision` of any that changed.
"""

import json
import sys
from pathlib import Path

import torch

from nsbench import backbones, samplers
from nsbench.benchmark.api import session
from nsbench.benchmark.storage import protocols
from nsbench.benchmark.training.options import Training
from nsbench.benchmark.training.trainer import train
from nsbench.datasets.options import Preparation

LOSSES = Path(__file__).parent / "fixtures/early_losses.json"
LOG = Path(__file__).parent / "fixtures/format1/log.csv"
SHORT_RUNS = [
    *(f"{kind.name} sasrec bce packed" for kind in samplers.BUILT_IN),
    *(f"rns {kind.name} bpr packed" for kind in backbones.BUILT_IN),
    *(f"rns {kind.name} bce prefix" for kind in backbones.BUILT_IN),
]


def todays_defaults():
    always = {"train": Training().model_dump(), "data": Preparation().model_dump(mode="json")}
    table = {"always": always}
    for kind in (*backbones.BUILT_IN, *samplers.BUILT_IN):
        always[kind.name] = kind.validate_options({}).model_dump(mode="json")
        for condition, options in kind.defaults_when.items():
            table.setdefault(condition, {})[kind.name] = dict(options)
    return table


def short_run(name):
    sampler, backbone, loss, schedule = name.split()
    options = {
        "train.schedule": schedule,
        "train.batch": 128,
        "train.window": 6,
        "data.seen": "masked",
    }
    asked = session(
        datasets=LOG,
        samplers=sampler,
        backbones=backbone,
        losses=loss,
        epochs=3,
        options=options,
        quiet=True,
    )
    (job,) = asked.planner.jobs(asked.plans)
    versions = [job.settings.protocol, *(method.version for method in job.settings.methods)]
    return {"versions": versions, "losses": train(job)[0].curves["loss"]}


def a_line_each(entries, indent=""):
    lines = [f"{indent}  {json.dumps(name)}: {text}" for name, text in entries.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def refresh_defaults():
    path = protocols.FOLDER / f"{protocols.CURRENT}.json"
    frozen, table = json.loads(path.read_text()) if path.exists() else {}, {}
    for condition, groups in todays_defaults().items():
        kept = frozen.get(condition, {})
        lines = {name: json.dumps(values | kept.get(name, {})) for name, values in groups.items()}
        table[condition] = a_line_each(lines, "  ")
    path.write_text(a_line_each(table) + "\n")


def refresh_losses():
    torch.set_num_threads(1)
    LOSSES.write_text(a_line_each({run: json.dumps(short_run(run)) for run in SHORT_RUNS}) + "\n")


if __name__ == "__main__":
    {"defaults": refresh_defaults, "losses": refresh_losses}[sys.argv[1]]()
