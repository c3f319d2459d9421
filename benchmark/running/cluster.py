"""Workers on a Dask cluster."""

from dataclasses import replace
from typing import Any

import cloudpickle
import joblib

from ...core.errors import InputError
from .workers import Listener, Outcome, Task, Worker, failed, work


class ClusterWorker:
    """A share of the cluster. Data and plug-ins go with the run; the record comes back."""

    def __init__(self, client: Any, device: str) -> None:
        self.client, self.device = client, device

    def run(self, task: Task, listener: Listener) -> Outcome:
        outcome: Outcome
        try:
            payload = cloudpickle.dumps(replace(task, checkpoint=None))
            with joblib.parallel_config(backend="dask", client=self.client):
                (outcome,) = joblib.Parallel()([joblib.delayed(work)(payload, self.device)])
        except Exception as error:
            return failed(error)
        return outcome

    def stop(self) -> None:
        self.client.close()


def cluster_workers(jobs: int | None, address: str, device: str) -> list[Worker]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--cluster needs Dask: install nsbench with its "cluster" extra.'
        ) from None
    try:
        client = Client(address, timeout=20, set_as_default=False)
        client.wait_for_workers(1, timeout=600)
    except (OSError, ValueError) as error:
        raise InputError(f"The Dask cluster at {address} cannot be used: {error}") from None
    return [ClusterWorker(client, device) for _ in range(jobs or len(client.nthreads()))]
