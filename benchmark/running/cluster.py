"""Workers on a Dask cluster."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import cloudpickle

from ...core.errors import InputError
from .allocator import keep_freed_memory
from .devices import devices
from .workers import Listener, Outcome, Task, Worker, failed, work

WAIT_SECONDS = 600


class ClusterWorker:
    """A share of the cluster. Data and plug-ins go with the run; the record comes back."""

    device = "cpu"
    """For forecasts only: each node chooses among its own devices."""

    def __init__(self, client: Any, device_names: list[str]) -> None:
        self.client, self.device_names = client, device_names

    def run(self, task: Task, listener: Listener) -> Outcome:
        try:
            if not self.client.nthreads():
                listener("waiting for the cluster to have a worker")
                self.client.wait_for_workers(1, timeout=WAIT_SECONDS)
            # A node outlives the command, and would keep a helper file as it first imported it.
            job = replace(task.job, folders=())
            payload = cloudpickle.dumps(replace(task, job=job, checkpoint=None))
            future = self.client.submit(_work_on_node, payload, self.device_names, pure=False)
            outcome: Outcome = future.result()
        except Exception as error:
            return failed(error)
        return outcome

    def stop(self) -> None:
        self.client.close()


def _work_on_node(payload: bytes, device_names: list[str]) -> Outcome:
    from distributed import get_client, get_worker

    keep_freed_memory()
    addresses = list(get_client().nthreads())
    return work(payload, *device_of(get_worker().address, addresses, devices(device_names)))


def device_of(worker: str, addresses: list[str], choices: list[str]) -> tuple[str, bool]:
    """The workers of one node take its devices in turn. Also whether another has the same."""
    node = urlsplit(worker).hostname
    neighbours = sorted({worker, *(a for a in addresses if urlsplit(a).hostname == node)})
    taken = [choices[turn % len(choices)] for turn in range(len(neighbours))]
    device = taken[neighbours.index(worker)]
    return device, taken.count(device) > 1


def cluster_workers(jobs: int | None, address: str, device_names: list[str]) -> list[Worker]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--cluster needs Dask: install nsbench with its "cluster" extra.'
        ) from None
    try:
        client = Client(address, timeout=20, set_as_default=False)
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask cluster at {address} cannot be used: {error}") from None
    return [ClusterWorker(client, device_names) for _ in range(jobs or len(client.nthreads()))]
