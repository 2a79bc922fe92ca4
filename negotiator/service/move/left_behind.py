"""What the pool of one machine does, and an HTCondor pool will not."""

from collections.abc import Iterator

from negotiator.config.configuration import Configuration
from negotiator.model.text import some_of
from negotiator.policy.rules import STRICT
from negotiator.service.move.configs import OF_THE_HARDWARE, settings_like
from negotiator.service.move.membership import unix_groups, unmapped_users

_MOST_NAMED = 8
#: What every pool loses, and what to do instead. A test holds the manual's table to this.
IN_EVERY_POOL = {
    "Jobs in the queue, and the list of finished ones": (
        "Let the queue empty. `history` begins anew."
    ),
    "Dependencies and `--begin`": "These are refused. Submit a job when it may start.",
    "Jobs that need several hosts": (
        "These are refused. A job whose parts may share a host, such as `-n 4`, runs on one."
    ),
    "`--exclusive`, and in a request alternatives, `order[]` and `select[]` on a shared resource": (
        "These are refused, with what to change."
    ),
    "Indexes from 20,000 up, and a job's id in the name of its input": "These are refused.",
    "`-n`, `-R` and `-l` beside a submit file": "These are refused. Put the request in the file.",
    "Jobs of root": "HTCondor runs none. Submit them as another user.",
    "The local and scheduler universes, and so DAGMan": (
        "These are refused, since no quota would count them."
    ),
    "`run`, `salloc`, and `srun` outside a job": "Use `condor_submit -interactive`.",
    "`edit`, `rerun`, `prio`, `scontrol update` and `scancel --signal`": (
        "Submit the job again, or use `condor_prio`."
    ),
    "Submitting jobs, or reading the queue, from a job on another server": (
        "Do that on the first machine."
    ),
    "Requests that are expressions": "Each is worked out once, at submission.",
    "`drain`, `offline` and `online`, and the devices that are offline now": (
        "Use `condor_drain`, and `OFFLINE_MACHINE_RESOURCE_GPUs` on the server."
    ),
    "`start`, `stop`, `reconfig` and `reschedule`": (
        "Use `systemctl`, `condor_reconfig` and `condor_reschedule`."
    ),
    "`report`": "Use `sacct` or `history`, and `userprio --since`.",
    "Changing accounts with `userprio`": (
        "Use `condor_userprio`. Users' ceilings by resource are kept, but cannot be changed."
    ),
    "Pinning jobs to their cores by default": "Set `ASSIGN_CPU_AFFINITY: true` in `pool.yaml`.",
    "Counting memory that a job uses beyond its request, and killing it when memory is short": (
        "Only a job's own limit holds. Set `DEFAULT_JOB_MEMORY`, so that every job has one."
    ),
    "The watch on GPUs": (
        "HTCondor gives out a GPU whoever is using it, and ends no job that uses another's."
    ),
}


def left_behind(configuration: Configuration) -> Iterator[str]:
    """Yield a few sentences for each thing that does not move."""
    policy = configuration.policy
    yield from (f"{what}. {instead}" for what, instead in IN_EVERY_POOL.items())
    if policy.hosts:
        yield (
            "hosts: each server offers what HTCondor detects, under its own name. Give it "
            "features, attributes and resources with STARTD_ATTRS and MACHINE_RESOURCE_<name>."
        )
    if limits := [limit.name for limit in policy.limits if limit.hosts.names is not None]:
        yield f"The limits {some_of(limits, _MOST_NAMED)} bind only servers with just those names."
    if hardware := settings_like(OF_THE_HARDWARE, configuration):
        yield f"{some_of(hardware, _MOST_NAMED)}: only this machine gets these settings."
    if policy.rules is not STRICT:
        yield f"NEGOTIATOR_RULES: the file asks for {policy.rules.name}, so quotas may be passed."
    if groups := unix_groups(policy):
        yield (
            f"Later changes to the Unix groups {some_of(list(groups), _MOST_NAMED)}, until you run "
            "this command again and then condor_reconfig. Until then, a new user cannot submit."
        )
    if users := unmapped_users(policy):
        yield f"The groups of {some_of(users, _MOST_NAMED)}: a map cannot hold such a name."
    if queues := [queue.name for queue in policy.queues if queue.features or queue.resreq]:
        yield (
            f"The features and resreq of the queues {some_of(queues, _MOST_NAMED)}: commands and "
            "scripts get them, but submit files do not."
        )
