"""Time nsbench on a quiet machine, and print Markdown tables.

python perf/run.py [PART ...] [--threads N] [--peers PYTHON]

Reads Beauty and LastFM as the command line does (NSBENCH_DATA, or a download). PYTHON is the
interpreter of an environment with RecTools and RecBole; see docs/performance.md.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsbench import samplers
from nsbench.benchmark.api import session
from nsbench.benchmark.reports.paper import facts
from nsbench.benchmark.running.workers import LocalWorker, Task
from nsbench.benchmark.storage.records import Record
from nsbench.benchmark.storage.store import Store
from nsbench.benchmark.training.job import Job
from nsbench.datasets.synthetic import generate

REAL = ("beauty", "lastfm")
BEAUTY_USERS, BEAUTY_ITEMS = 22_363, 12_101
NSBENCH = (sys.executable, str(Path(__file__).parents[1] / "run_benchmark.py"))
ON_GPU = [
    ("sasrec", "rns", "packed"),
    ("sasrec", "dns+", "packed"),
    ("sasrec", "mdcns", "packed"),
    ("gru4rec", "rns", "packed"),
    ("sasrec", "rns", "prefix"),
]
Rows = Iterator[list[object]]


def job(dataset: object, sampler: str = "rns", epochs: int = 4, **request: Any) -> Job:
    asked = session(datasets=[dataset], samplers=sampler, epochs=epochs, quiet=True, **request)
    return asked.planner.jobs(asked.plans)[0]


def log(users: int, items: int, mean_length: int) -> pd.DataFrame:
    events = generate(users, items, mean_length)
    times = 1_600_000_000_000 + np.arange(len(events.users))
    frame = pd.DataFrame({"user": events.users, "item": events.items, "time": times})
    return frame.sample(frac=1, random_state=0)


def wall(*command: str) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def peak_megabytes(*command: str) -> float:
    """Of the command's largest process, on Linux."""
    script = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""
    return float(subprocess.check_output([sys.executable, "-c", script, *command]))


class Timer:
    def __init__(self, threads: int, peers: str | None, scratch: Path) -> None:
        self.threads, self.peers, self.scratch = threads, peers, scratch
        self.worker = LocalWorker("cpu")

    def run(self, timed: Job, worker: LocalWorker | None = None, kernels: bool = True) -> Record:
        outcome = (worker or self.worker).run(Task(timed, self.threads, kernels), lambda *_: None)
        if not outcome.record:
            raise SystemExit(outcome.details)
        return outcome.record

    def seconds(self, timed: Job, *how: Any) -> tuple[float, float]:
        """An epoch's training and validation: medians without the first, which loads kernels."""
        record = self.run(timed, *how)
        train, valid = (np.median(record.curve(f"{p}_seconds")[1:]) for p in ("train", "valid"))
        return float(train), float(valid)

    def peer_rate(self, peer: str, dataset: str) -> float:
        """Targets a second."""
        if not self.peers:
            return np.nan
        train, file = job(dataset).split.train.sequences, self.scratch / "train.txt"
        file.write_text("\n".join(" ".join(map(str, train[u])) for u in range(len(train))))
        script = str(Path(__file__).with_name("time_peer.py"))
        command = [self.peers, script, peer, str(file), "--threads", str(self.threads)]
        output = subprocess.run(command, check=True, capture_output=True).stdout
        return float(json.loads(output.splitlines()[-1])["targets_per_second"])

    def _epochs(self, pairs: list[tuple[str, str]], peer: str, **request: Any) -> Rows:
        yield ["Run", *(f"{d}: {c}" for d in REAL for c in ("s an epoch", "validation", "× peer"))]
        rates = {dataset: self.peer_rate(peer, dataset) for dataset in REAL}
        yield [peer, *(c for d in REAL for c in (len(job(d).split.train) / rates[d], "", ""))]
        for backbone, sampler in pairs:
            row: list[object] = [f"{backbone} {sampler}"]
            for dataset in REAL:
                timed = job(dataset, sampler, backbones=backbone, **request)
                train, valid = self.seconds(timed)
                row += [train, valid, f"{len(timed.split.train) / train / rates[dataset]:.1f}"]
            yield row

    def packed(self) -> Rows:
        pairs = [("sasrec", name) for name in facts.NINE]
        return self._epochs(pairs + [(name, "rns") for name in facts.BACKBONES[1:]], "rectools")

    def extras(self) -> Rows:
        yield ["Sampler", *(f"{dataset}: s an epoch" for dataset in REAL)]
        for kind in samplers.BUILT_IN[len(facts.NINE) :]:
            yield [kind.name, *(self.seconds(job(dataset, kind.name, 2))[0] for dataset in REAL)]

    def prefix(self) -> Rows:
        options = {"train.schedule": "prefix"}
        return self._epochs([("sasrec", "rns")], "recbole", epochs=2, options=options)

    def jobs(self) -> Rows:
        yield ["Jobs", "Beauty targets a second"]
        timed, workers = job("beauty", epochs=6), [self.worker, LocalWorker("cpu")]
        for count in 1, 2:
            with ThreadPoolExecutor(count) as pool:
                records = pool.map(self.run, [timed] * count, workers)
                yield [count, round(sum(len(timed.split.train) / r.epoch_seconds for r in records))]
        workers[1].stop()

    def gpu(self) -> Rows:
        yield ["Beauty: ms an epoch", "GPU", "validation", "GPU, kernels off"]
        card = LocalWorker("cuda:0")
        for backbone, sampler, schedule in ON_GPU:
            request = {"backbones": backbone, "options": {"train.schedule": schedule}}
            times = self.seconds(job("beauty", sampler, **request), card)
            plain, _ = self.seconds(job("beauty", sampler, 2, **request), card, False)
            yield [f"{backbone} {sampler} {schedule}", *(round(1000 * t) for t in (*times, plain))]
        card.stop()

    def scale(self) -> Rows:
        yield ["Generated users", "Items", "s an epoch", "Validation", "Peak MB"]
        for users, items in (1, 1), (10, 1), (10, 10):
            sizes, file = (users * BEAUTY_USERS, items * BEAUTY_ITEMS), self.scratch / "log.csv"
            log(*sizes, 9).to_csv(file, index=False)
            results = self.scratch / f"scale-{users}-{items}"
            peak = peak_megabytes(
                *(*NSBENCH, "--datasets", str(file), "--samplers", "rns", "--epochs", "2"),
                *("--results", str(results), "--reports", str(self.scratch / "reports")),
            )
            (record,) = Store(results).records()
            seconds = (record.curve(f"{part}_seconds")[-1] for part in ("train", "valid"))
            yield [*sizes, *seconds, round(peak)]

    def loading(self) -> Rows:
        yield ["File", "Events", "Seconds", "Peak MB"]
        frame = log(500_000, 200_000, 20)
        frame.to_csv(self.scratch / "log.csv", index=False)
        frame.to_parquet(self.scratch / "log.parquet", index=False)
        for name in "log.csv", "log.parquet":
            script = f"from nsbench.datasets import load; load({str(self.scratch / name)!r})"
            began = time.perf_counter()
            peak = peak_megabytes(sys.executable, "-c", script)
            yield [name, len(frame), time.perf_counter() - began, round(peak)]

    def commands(self) -> Rows:
        yield ["Command", "Seconds"]
        full = "--results", str(self.scratch / "full"), "--reports", str(self.scratch / "reports")
        yield ["--help", wall(*NSBENCH, "--help")]
        yield ["--grid full --dry-run", wall(*NSBENCH, *full, "--grid", "full", "--dry-run")]
        model = self.run(job("lastfm", "mdcns", epochs=1))
        count = fill_full_grid(Store(self.scratch / "full"), model)
        yield [f"--report-only, {count:,} records", wall(*NSBENCH, *full, "--report-only")]


def fill_full_grid(store: Store, model: Record) -> int:
    """Made-up records, each as large as LastFM's with 300 epochs, for the reports to chew on."""
    rng, cells = np.random.default_rng(0), [plan.setup for plan in session("full").plans]
    for cell in cells:
        names = "dataset", "backbone", "sampler", "peer", "loss", "seed"
        values = {name: getattr(model.settings, name) for name in type(model.settings).model_fields}
        values |= {name: getattr(cell, name) for name in names}
        settings = type(model.settings)(**values)
        made = {
            "stored_key": settings.key,
            "settings": settings,
            "ranks": rng.integers(1, 100, len(model.ranks)).tolist(),
            "curves": {name: rng.random(300).round(6).tolist() for name in model.curves},
        }
        store.put(model.model_copy(update=made))
    return len(cells)


PARTS = ("packed", "extras", "prefix", "jobs", "scale", "loading", "commands")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (all), or gpu"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--peers", metavar="PYTHON")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        timer = Timer(arguments.threads, arguments.peers, Path(scratch))
        for part in arguments.parts or PARTS:
            print(f"\n## {part}\n")
            for number, row in enumerate(getattr(timer, part)()):
                cells = [f"{c:.2f}" if isinstance(c, float) else str(c) for c in row]
                print(f"| {' | '.join(cells)} |" + ("" if number else "\n|" + " --- |" * len(row)))
                sys.stdout.flush()
        timer.worker.stop()


if __name__ == "__main__":
    main()
