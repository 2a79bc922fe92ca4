"""What the pool of one machine does, and an HTCondor pool will not."""

from collections.abc import Iterator

from negotiator.config.configuration import Configuration
from negotiator.model.text import some_of
from negotiator.policy.rules import STRICT
from negotiator.service.move.configs import OF_THE_HARDWARE, settings_like
from negotiator.service.move.membership import unix_groups, unmapped_users

_MOST_NAMED = 8
_ALWAYS = (
    "Jobs in the queue, the list of finished jobs, and devices that were taken `offline`.",
    "`run`, `rerun`, `edit`, `prio` and `drain`, and jobs that wait for other jobs, span hosts, "
    "or are of the local or scheduler universe. These are refused.",
    "Changing what a queued job asks for. A request that is an expression is worked out only once.",
    "Changing a user's ceiling by resource. Those that are set are kept.",
    "The watch for processes from outside the queue on a GPU.",
)


def left_behind(configuration: Configuration) -> Iterator[str]:
    """Yield a sentence for each thing that does not move."""
    policy = configuration.policy
    yield from _ALWAYS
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
