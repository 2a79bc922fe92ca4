"""The slots of a saved pool that declares its hosts, and has no file of slots."""

from collections.abc import Iterable

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.amounts import amount_in
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import JobStatus, submitter_name
from negotiator.model.portions import Portion
from negotiator.model.slots import Slot
from negotiator.policy.policy import Policy
from negotiator.pools.hosts import host_ad
from negotiator.pools.inventory import Inventory
from negotiator.pools.lease import Lease, Share

_ON_A_HOST = (JobStatus.RUNNING, JobStatus.TRANSFERRING_OUTPUT, JobStatus.SUSPENDED)


def occupy_hosts(policy: Policy, jobs: Iterable[ClassAd]) -> tuple[Inventory, list[str]]:
    """Put each running job on the host that its `RemoteHost` names. Also return warnings."""
    inventory = Inventory(map(host_ad, policy.hosts))
    hosts = {slot.host.lower(): slot for slot in inventory.whole_slots()}
    homeless = []
    for job in jobs:
        if job.number(attr.JOB_STATUS) not in _ON_A_HOST:
            continue
        if host := hosts.get(job.string(attr.REMOTE_HOST, "").rpartition("@")[2].lower()):
            inventory.occupy(_lease(job, host), job)
        else:
            homeless.append(job_id(job))
    if not homeless:
        return inventory, []
    return inventory, [
        f"{len(homeless)} of the running jobs, such as {homeless[0]}, have no RemoteHost that "
        "names a declared host, so they hold nothing and count for no usage"
    ]


def _lease(job: ClassAd, host: Slot) -> Lease:
    amounts = {
        name: amount_in(job, attr.REQUEST[name], int(name == "Cpus")) for name in host.resources
    }
    return Lease(
        job_id(job),
        submitter_name(job),
        start=job.number(attr.CURRENT_START) or job.number(attr.ENTERED_STATUS, 0),
        shares=(Share(host.host, Portion(amounts)),),
        concurrency_limits=job.string(attr.CONCURRENCY_LIMITS, "").lower(),
    )
