"""The choice of devices, with made-up cards."""

from types import SimpleNamespace

import pytest
import torch
from helpers import fake_record, make_job

from nsbench.benchmark.api import session
from nsbench.benchmark.running import verification
from nsbench.benchmark.running.devices import device_of_each_job, devices
from nsbench.benchmark.running.workers import LocalWorker, Task, local_workers
from nsbench.core.errors import InputError


@pytest.fixture
def cards(monkeypatch):
    def install(gigabytes, usable=True):
        def properties(name):
            return SimpleNamespace(total_memory=gigabytes[int(name[-1])] * 2**30)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: usable)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gigabytes))
        monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
        monkeypatch.setattr("joblib.cpu_count", lambda **_: 32)

    return install


def test_the_default_is_the_cpu_even_beside_a_gpu(cards):
    cards([80])
    with session().resources.workers() as workers:
        assert {worker.device for worker in workers} == {"cpu"}


def test_a_card_that_is_listed_but_unusable_is_not_used(cards):
    cards([80], usable=False)
    assert devices(["auto"]) == ["cpu"]
    with pytest.raises(InputError, match="no device 'cuda'"):
        devices(["cuda"])


def test_each_card_gets_as_many_runs_as_fit(cards):
    cards([8, 80, 2])
    jobs = device_of_each_job(None, 1, ["auto"])
    assert [jobs.count(f"cuda:{index}") for index in range(3)] == [2, 8, 1]
    shared = {worker.device: worker.shared for worker in local_workers(None, 1, ["auto"])}
    assert shared == {"cuda:0": True, "cuda:1": True, "cuda:2": False}


def test_a_worker_is_replaced_after_an_error_on_a_gpu():
    worker, task, pools = LocalWorker("cuda:99"), Task(make_job(epochs=1), 1), []
    for _ in range(2):
        assert worker.run(task, print).record is None
        pools.append(worker.pool)
    worker.stop()
    assert pools[0] is not pools[1]


def test_verify_excuses_a_gpus_rounding_but_not_a_cpus():
    def excuse(device):
        record = fake_record([1]).model_copy(update={"environment": {"device": device}})
        return verification._excuse(record, record)

    assert "round" in excuse("NVIDIA H100")
    assert not excuse("cpu")
