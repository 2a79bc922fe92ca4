"""The running pool rebuilt in a client, so that cycles can be tried on it at no cost to it."""

from dataclasses import replace

from negotiator.accountant.ledger import ReservedJob, Spending
from negotiator.config.configuration import Configuration
from negotiator.model.jobs import JobId
from negotiator.model.maintenance import Drain
from negotiator.model.snapshot import Snapshot
from negotiator.pools.backlog import Backlog
from negotiator.pools.inventory import Inventory
from negotiator.pools.lease import Lease
from negotiator.pools.local.classify import add_to_backlog, significance_for
from negotiator.pools.local.machine import Machine
from negotiator.pools.source import PoolState
from negotiator.service.local.client import Client
from negotiator.service.local.messages import unpack_jobs
from negotiator.store.accounts import ledger_from_json


def pool_state(client: Client, configuration: Configuration | None = None) -> PoolState:
    """Return the pool as it is, or as it would be just after a reconfig to `configuration`."""
    state = client.call("state")
    configuration = configuration or Configuration.from_json(state["configuration"])
    jobs = {job.id: job for job in unpack_jobs(state["jobs"])}
    drain, now = state["drain"] and Drain(*state["drain"]), state["now"]
    begun = drain if drain and drain.start <= now else None
    inventory = Inventory(Machine(**state["machine"]).host_ads(configuration, begun))
    for lease in map(Lease.from_json, state["leases"]):
        inventory.occupy(lease, jobs[lease.job].ad())
    inventory.withhold(state["withheld"])
    for job in state["with_runs"]:
        del jobs[JobId(*job)]
    backlog, policy = Backlog(), configuration.policy
    add_to_backlog(backlog, jobs.values(), significance_for(inventory.whole_slots(), policy))
    slots, claims = inventory.slots(), inventory.claims()
    snapshot = Snapshot(slots, claims, backlog.submitters(), state["deliverable"])
    snapshot = drain.applied_to(snapshot, now) if drain else snapshot
    spending = {name: Spending(*each) for name, each in state["spending"].items()}
    reserved = tuple(ReservedJob(name, JobId(*job)) for name, job in state["reserved"])
    ledger = replace(ledger_from_json(state["ledger"]), spending=spending, reserved=reserved)
    return PoolState(policy, snapshot, ledger, now)
