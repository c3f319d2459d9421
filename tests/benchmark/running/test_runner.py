"""The same ranks however a grid is run, and whatever happens to it."""

import contextlib
import errno
import os
import platform
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from helpers import (
    COMMAND,
    ROOT,
    fake_record,
    in_one_process,
    make_job,
    no_figures,
    small_log,
    stored_ranks,
)

from nsbench import samplers
from nsbench.benchmark import IncompleteError, load_model, run
from nsbench.benchmark.api import session
from nsbench.benchmark.cli import main
from nsbench.benchmark.planning.tuning import trials
from nsbench.benchmark.running.cluster import device_of
from nsbench.benchmark.storage.store import Store
from nsbench.benchmark.training.trainer import train
from nsbench.core.locks import locked
from nsbench.datasets import InputError
from nsbench.kernels import plain_torch


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """A small grid's request, and the folder of its unbroken run on one job."""
    folder = tmp_path_factory.mktemp("grid")
    request = {
        "datasets": small_log(folder / "log.csv", users=300, items=150),
        "samplers": ["srns", "adasir", "mdcns", "hardest"],
        "plugins": [str(ROOT / "examples/hardest.py")],
        "epochs": 12,
        "quiet": True,
    }
    run(**request, jobs=1, results=folder / "results")
    return request, folder / "results"


def flags(request):
    return [
        *("--datasets", request["datasets"], "--plugin", *request["plugins"]),
        *("--samplers", *reversed(request["samplers"]), "--epochs", str(request["epochs"])),
    ]


def start(request, *more):
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    command = [*COMMAND, *flags(request), *more]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    finally:
        signal.signal(signal.SIGINT, before)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_two_shards_merged_by_copying(grid):
    request, reference = grid
    for index in 1, 2:
        assert 0 < len(run(**request, jobs=2, shard=(index, 2), results=f"shard{index}")) < 4
        shutil.copytree(f"shard{index}", "merged", dirs_exist_ok=True)
    assert stored_ranks("merged") == stored_ranks(reference)


def test_two_commands_on_one_folder_repeat_no_run(grid):
    request, reference = grid
    commands = [start(request, "--jobs", "1") for _ in range(2)]
    output = "".join(command.communicate()[0] for command in commands)
    assert [command.returncode for command in commands] == [0, 0]
    assert output.count("seed 0: NDCG@10") == 4
    assert stored_ranks("results/local") == stored_ranks(reference)


def dask_cluster(workers=1, threads=1):
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers,
        threads_per_worker=threads,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    )


def test_dask_with_two_workers_and_no_shared_files(grid):
    request, reference = grid
    with dask_cluster(workers=2, threads=2) as cluster:
        Path("elsewhere").mkdir()
        os.chdir("elsewhere")  # The workers cannot find these relative paths.
        files = {
            "datasets": shutil.copy(request["datasets"], "."),
            "plugins": shutil.copy(*request["plugins"], "."),
        }
        run(**request | files, cluster=cluster.scheduler_address)
        assert all(cluster.get_client().run(lambda: "torch" in __import__("sys").modules).values())
    assert stored_ranks("results/local") == stored_ranks(reference)


@in_one_process  # The commands that it kills have workers.
def test_kills_lose_nothing_and_leave_no_worker(grid):
    request, reference = grid
    rng, folder, finished = random.Random(0), Path("results/local"), {}
    for sent in signal.SIGINT, signal.SIGKILL:
        began, command = time.time(), start(request, "--jobs", "2", "--checkpoint-seconds", "0")

        def has_trained(began=began, command=command):
            try:
                times = [path.stat().st_mtime for path in folder.glob("checkpoints/*")]
            except FileNotFoundError:
                return False
            return max(times, default=0) > began or command.poll() is not None

        until(has_trained)
        time.sleep(rng.uniform(0, 0.15))
        workers = [] if command.poll() is not None else psutil.Process(command.pid).children(True)
        command.send_signal(sent)
        command.communicate()
        assert sent != signal.SIGINT or (command.returncode == 130 and workers)
        until(lambda workers=workers: not any(map(alive, workers)))
        assert finished.items() <= stored_ranks(folder).items()
        finished = stored_ranks(folder)
        assert not list(folder.glob("failures/*"))
    run(**request)
    assert stored_ranks(folder) == stored_ranks(reference)
    assert not [*folder.glob("checkpoints/*"), *folder.glob("damaged/*")]


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@in_one_process
@no_figures
def test_only_a_damaged_record_is_rerun(grid, capsys):
    request, reference = grid
    shutil.copytree(reference, "results/local")
    damaged, *others = sorted(Path("results/local/runs").iterdir())
    damaged.write_bytes(text := damaged.read_bytes()[:-40])
    before = [path.read_bytes() for path in others]
    assert main(flags(request)) == 0
    assert f"{damaged} is damaged" in capsys.readouterr().out
    assert [path.read_bytes() for path in Path("results/local/damaged").iterdir()] == [text]
    assert [path.read_bytes() for path in others] == before
    assert stored_ranks("results/local") == stored_ranks(reference)


def test_a_full_disk_fails_the_run_and_keeps_its_checkpoint(grid, monkeypatch):
    request, reference = grid
    request = request | {"samplers": "srns", "checkpoint_seconds": 0}

    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)  # in the command, which stores records, not in its workers
        with pytest.raises(IncompleteError, match="No space left"):
            run(**request)
    assert [path.suffix for path in Path("results/local").glob("[cfr]*/*")] == [".pt"]
    run(**request)
    assert stored_ranks("results/local").items() < stored_ranks(reference).items()


@in_one_process
def test_verify_notices_a_difference(capsys):
    run(samplers=["rns", "dns+"], epochs=1, options={"dns+.m": 3}, quiet=True)
    assert main(["--verify"]) == 0
    assert "2 of 2 runs gave identical ranks" in capsys.readouterr().out
    assert main(["--verify", "--samplers", "rns"]) == 2
    assert ", train.epochs=1. Add --verify to the command" in capsys.readouterr().err
    store = Store(Path("results/local"))
    record = store.records()[0]
    store.put(record.model_copy(update={"ranks": [record.ranks[0] + 1, *record.ranks[1:]]}))
    assert main(["--verify"]) == 1
    assert "99.3% of ranks agree" in capsys.readouterr().out


@in_one_process
def test_tuning_chooses_on_validation_and_reruns_every_seed():
    found = run(samplers=["rns", "dns+"], seeds=[0, 1], epochs=2, tune=3, reports="out", quiet=True)
    trials = pd.read_csv("out/tuning.csv").query("sampler == 'dns+'")
    assert trials["options"].isna().tolist() == [True, False, False]
    (chosen,) = trials[trials["chosen"]].itertuples()
    assert chosen.Index == trials["valid_ndcg@20"].idxmax()
    dns = found.query("sampler == 'dns+'")
    assert (dns["seed"].tolist(), dns["options"].nunique(), dns["key"].iloc[0]) == (
        [0, 1],
        1,
        chosen.key,
    )
    assert len(pd.read_csv("out/runs.csv")) == 2 + 3 + 1
    tuned = pd.read_csv("out/table3.csv").query("metric == 'ndcg@10' and seeds > 0")
    assert tuned["mean"].iloc[1] == pytest.approx(dns["ndcg@10"].mean(), rel=1e-5)
    assert "at most 3 trials" in Path("out/table3.tex").read_text()
    assert Path("out/sensitivity.png").exists()
    (untuned,) = Path("out/other").glob("*/table3.csv")
    assert set(pd.read_csv(untuned).query("seeds > 0")["sampler"]) == {"rns", "dns+"}


@in_one_process
@no_figures
def test_dry_run_and_verify_follow_a_searchs_choice(capsys):
    command = [
        "--samplers",
        "dns+",
        "--seeds",
        "0",
        "1",
        "--epochs",
        "1",
        "--tune",
        "2",
        "--jobs",
        "1",
    ]
    asked, store = session(samplers="dns+", epochs=1, tune=2), Store(Path("results/local"))
    default, _ = asked.planner.jobs(trials(asked.plans[0], asked.planner))
    record, _ = train(default)
    store.put(record.model_copy(update={"curves": record.curves | {"valid_ndcg@20": [-1.0]}}))
    assert main(command) == 0
    assert [search.chosen for search in store.searches()] == [1]
    capsys.readouterr()
    assert main([*command, "--dry-run"]) == main([*command, "--verify"]) == 0
    shown = capsys.readouterr().out
    assert "3 runs: 3 done, 0 left" in shown
    assert "of 3 runs gave identical ranks" in shown


@in_one_process
def test_kept_weights_score_as_the_run_ranked():
    log = small_log("log.csv", users=200)
    (key,) = run(datasets=log, samplers="rns", epochs=3, keep_weights=True, quiet=True)["key"]
    split = make_job(dataset=log).split
    lists = [[split.item_ids[i] for i in split.test.sequences[u]] for u in range(len(split.test))]
    scores = load_model(key).score([items[:-1] for items in lists])
    ranks = [
        1 + np.sum(scores.loc[row].drop(items) >= scores.loc[row, items[-1]])
        for row, items in enumerate(lists)
    ]
    assert ranks == stored_ranks("results/local")[key]
    with pytest.raises(InputError, match="no item 'x'"):
        load_model(key).score([["x"]])


def test_a_lone_dask_worker_trains_the_run_and_a_nodes_workers_take_its_devices_in_turn():
    class Where(samplers.RNS):
        name = "where"

        def loss(self, step):
            step.log["process"] = torch.tensor(float(os.getpid() % 10**5))
            return super().loss(step)

    with dask_cluster() as cluster:
        request = {"datasets": small_log("log.csv"), "epochs": 1, "quiet": True}
        run(**request, samplers=Where, cluster=cluster.scheduler_address)
        (process,) = cluster.get_client().run(os.getpid).values()
    assert Store(Path("results/local")).records()[0].curves["process"] == [process % 10**5]

    workers = ["tcp://10.0.0.1:5", "tcp://10.0.0.2:5", "tcp://10.0.0.1:6", "tcp://10.0.0.1:7"]
    taken = [device_of(worker, workers, ["cuda:0", "cuda:1"]) for worker in workers]
    assert taken == [("cuda:0", True), ("cuda:0", False), ("cuda:1", False), ("cuda:0", True)]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="It is glibc that is set.")
def test_a_dask_worker_does_not_fault_its_buffers_in_again_at_each_step(monkeypatch):
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=2048")  # unrelated

    def faults_of_100_steps():
        import resource

        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(100):
            np.ones(2**17)  # 256 pages
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    with dask_cluster() as cluster:
        request = {"datasets": small_log("log.csv"), "samplers": "rns", "epochs": 1, "quiet": True}
        run(**request, cluster=cluster.scheduler_address)
        assert cluster.get_client().submit(faults_of_100_steps).result() < 1000


@in_one_process
def test_waiting_for_another_command_is_said(capsys):
    request = {"datasets": small_log("log.csv"), "samplers": "rns", "epochs": 1}
    job, shown = make_job(dataset="log.csv", epochs=1), []
    with ThreadPoolExecutor() as pool, locked(Path("out/.lock")):
        with locked(Store(Path("results/local")).path("locks", job.settings)):
            pool.submit(run, **request, reports="out")
            until(
                lambda: shown.append(capsys.readouterr().out) or "is training it" in "".join(shown)
            )
        until(
            lambda: shown.append(capsys.readouterr().out) or "is writing reports" in "".join(shown)
        )
    assert Path("out/table3.csv").exists()


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
@in_one_process
@no_figures
def test_a_file_system_without_locks_serves(code, monkeypatch, capsys):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    assert len(run(datasets=small_log("log.csv"), samplers="rns", epochs=1, reports="out")) == 1
    assert "has no locks" in capsys.readouterr().out


def test_the_record_and_verify_say_whether_kernels_were_on(capsys):
    with plain_torch():
        found = run(samplers="rns", epochs=1, quiet=True)
    assert found["kernels"].tolist() == [False]
    assert main(["--verify"]) == 0
    assert "kernels is True and was False" in capsys.readouterr().out


@pytest.mark.parametrize("code_page", ["cp1252", "cp437"])
@no_figures
def test_output_redirected_under_a_code_page(code_page):
    for name, rank in ("rns", 1), ("mdcns", 3), ("中", 2):
        Store(Path("results/local")).put(fake_record([rank, 4], name))
    with open("log", "w", encoding=code_page) as log, contextlib.redirect_stdout(log):
        assert main(["--list"]) == main(["--report-only"]) == 0
    shown = Path("log").read_text(code_page)
    assert "mdcns-text" in shown
    assert "-34.95%" in shown
