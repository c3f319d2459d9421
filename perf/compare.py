"""Time this checkout side by side with another, on one thread, and print a Markdown table.

python perf/compare.py OTHER_CHECKOUT [--datasets ...] [--runs BACKBONE:SAMPLER ...] [--set K=V]

Each checkout has a process, and the two take turns. A figure is the median CPU time of an epoch
with its validation, after a first epoch that loads the kernels. The backbone `tensors` stands for
100 steps of someone's own loop, through `Step.from_tensors`.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from statistics import median
from typing import Any

SAMPLERS = "rns", "dns", "mixgcf", "adasir", "gnno", "dns+", "mixgcf+", "srns", "mdcns"
RUNS = [f"sasrec:{sampler}" for sampler in SAMPLERS]
RUNS += [f"{backbone}:rns" for backbone in ("linrec", "fmlp4rec", "gru4rec", "mamba4rec")]


def epoch_of(dataset: str, run: str, options: dict[str, str]) -> Callable[[], Any]:
    """A function that runs the next epoch, with whichever nsbench this process imports."""
    import torch

    from nsbench.benchmark import api, training

    backbone, sampler = run.split(":")
    own_loop = backbone == "tensors"
    asked = api.session(
        datasets=[dataset],
        backbones="sasrec" if own_loop else backbone,
        samplers=sampler,
        options=options,
        quiet=True,
    )
    if hasattr(training, "Trainer"):  # as version 0.1 had them
        trainer_class, plans = training.Trainer, asked.cells
    else:
        from nsbench.benchmark.training.trainer import Trainer

        trainer_class, plans = Trainer, asked.plans
    trainer = trainer_class(asked.planner.jobs(plans)[0], torch.device("cpu"))
    return own_steps(trainer.sampler, trainer.model.table) if own_loop else trainer.run_epoch


def own_steps(sampler: Any, table: Any) -> Callable[[], None]:
    import torch

    from nsbench.samplers import Step

    queries = torch.randn(1024, table.shape[1], requires_grad=True)
    items = torch.randint(len(table), (1024, 51))

    def steps() -> None:
        for _ in range(100):
            sampler.loss(Step.from_tensors(queries, table, items[:, 0], items[:, 1:])).backward()

    return steps


def serve() -> None:
    """For each line, run an epoch of the case that it names, and answer with its seconds."""
    case, epoch = None, None
    for line in sys.stdin:
        if line != case:
            case, epoch = line, epoch_of(*json.loads(line))
        began = time.process_time()
        epoch()
        print(time.process_time() - began, flush=True)


class Checkout:
    def __init__(self, root: Path) -> None:
        from nsbench.benchmark.running.workers import worker_environment
        from nsbench.core.cache import cache_folder

        # A link gives it the name nsbench. At the same place each time, it keeps its builds.
        place = cache_folder() / "checkouts" / sha256(bytes(root.resolve())).hexdigest()[:12]
        place.mkdir(parents=True, exist_ok=True)
        (place / "nsbench").unlink(missing_ok=True)
        (place / "nsbench").symlink_to(root.resolve())
        self.process = subprocess.Popen(
            [sys.executable, __file__, "--serve"],
            env=os.environ | worker_environment(threads=1) | {"PYTHONPATH": str(place)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def seconds(self, *case: Any) -> float:
        print(json.dumps(case), file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline() or sys.exit(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="OTHER_CHECKOUT")
    parser.add_argument("--datasets", nargs="+", default=["beauty", "lastfm"])
    parser.add_argument("--runs", nargs="+", default=RUNS, metavar="BACKBONE:SAMPLER")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--epochs", type=int, default=2, help="that are timed (2)")
    asked = parser.parse_args()
    options = dict(option.split("=", 1) for option in asked.set)
    print("| Data | Run | Other, s | This, s | Speed |\n|" + " --- |" * 5)
    both = Checkout(asked.other), Checkout(Path(__file__).parents[1])
    for dataset in asked.datasets:
        for run in asked.runs:
            turns = [
                [checkout.seconds(dataset, run, options) for checkout in both]
                for _ in range(1 + asked.epochs)
            ]
            other, this = map(median, zip(*turns[1:], strict=True))
            cells = Path(dataset).name, run, f"{other:.2f}", f"{this:.2f}", f"{other / this:.2f}×"
            print(f"| {' | '.join(cells)} |", flush=True)
    for checkout in both:
        checkout.process.communicate()


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main()
