"""Choosing the pool that a command on jobs goes to."""

from pathlib import Path

from negotiator.service.local.client import Client
from negotiator.service.local.home import htcondor_pool
from negotiator.service.schedd import Schedd


def connect(pool: str | None = None, folder: Path | None = None) -> Schedd:
    """Reach this machine's schedd in an HTCondor pool, or else the pool of one machine.

    Without `pool`, a setting may name one. `folder` is the home of the pool of one machine.
    """
    if pool := pool or htcondor_pool(folder):
        from negotiator.service.htcondor_jobs.schedd import HTCondorSchedd

        return HTCondorSchedd(pool)
    return Client.connect(folder)
