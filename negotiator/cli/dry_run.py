"""`submit --dry-run`: the jobs that a submission would make, judged by their pool."""

import socket
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from negotiator.accountant.ledger import Ledger
from negotiator.cli.output import print_data, print_json, warn
from negotiator.config.configuration import Configuration
from negotiator.config.load import load_config
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.forms import to_json
from negotiator.groups.tree import GroupTree
from negotiator.model.slots import Slot
from negotiator.pools.hosts import host_ad
from negotiator.pools.local.charging import charge
from negotiator.reports.ad_text import long_text
from negotiator.service.local.client import Client
from negotiator.service.local.home import htcondor_pool
from negotiator.service.schedd import Build
from negotiator.submit import checks, job_limits
from negotiator.submit.caveats import caveats
from negotiator.submit.context import SubmitContext, own_name
from negotiator.submit.site import Site
from negotiator.submit.submission import Submission, ad_of


class _Rehearsal(NamedTuple):
    """A submission, and the pool that it was made for."""

    submission: Submission
    context: SubmitContext
    configuration: Configuration
    #: Those of the hosts that are declared, in a pool of one machine.
    slots: Sequence[Slot] = ()


def print_jobs(
    build: Build, pool: str | None, config: Path | None, allow_commands: bool, as_json: bool
) -> None:
    """Print the ad of each job, for the pool of `config` or else the one that they would go to."""
    if not config and (pool := pool or htcondor_pool()):
        rehearsal = _in_htcondor(build, pool)
    else:
        rehearsal = _on_one_machine(build, config, allow_commands)
    warn(dict.fromkeys(_warnings(rehearsal)))
    (clusters, _), context, configuration, _ = rehearsal
    policy, domain = configuration.policy, _domain(configuration)
    ads: Iterable[ClassAd] = (ad for each in clusters for ad in each.as_queued(context, domain))
    if job_limits.has_job_limits(policy):
        limited = ((ad, ad_of(job_limits.limiting_attributes(ad, policy))) for ad in ads)
        ads = [ClassAd.wrap(ad.attributes | added.attributes) for ad, added in limited]
    if as_json:
        print_json([to_json(ad) for ad in ads])
    else:
        for ad in ads:
            print_data(long_text([ad]))


def _in_htcondor(build: Build, pool: str) -> _Rehearsal:
    from negotiator.htcondor.wire.errors import WireError
    from negotiator.service.htcondor_jobs.schedd import HTCondorSchedd
    from negotiator.service.htcondor_jobs.submission import rehearse

    with HTCondorSchedd(pool) as schedd:
        configuration = schedd.configuration()
        try:
            context = schedd.submit_context()
        except WireError as error:
            warn([f"{error}, so the jobs are not checked against the pool's hosts"])
            context = SubmitContext(own_name(), site=Site.of(configuration.policy))
        return _Rehearsal(rehearse(build, context, configuration.policy), context, configuration)


def _on_one_machine(build: Build, config: Path | None, allow_commands: bool) -> _Rehearsal:
    configuration, is_running = _configuration(config, allow_commands)
    policy, domain = configuration.policy, _domain(configuration)
    slots = [Slot.of(host_ad(host, {"FileSystemDomain": domain})) for host in policy.hosts]
    context = SubmitContext(own_name(), site=Site.of(policy), slots=lambda: [s.ad for s in slots])
    submission = build(context)
    if is_running and submission.clusters:
        with Client.connect() as client:
            client.call("check_submission", clusters=list(map(vars, submission.clusters)))
    return _Rehearsal(submission, context, configuration, slots)


def _warnings(rehearsal: _Rehearsal) -> list[str]:
    (clusters, warnings), context, configuration, slots = rehearsal
    policy = configuration.policy
    tree, user = GroupTree(policy), {"User": f"{context.user}@{_domain(configuration)}"}

    def charging(job: ClassAd) -> dict[str, str]:
        try:
            return user | charge(job.overlay(user), tree, administrator=True)
        except NegotiatorError as error:
            warnings.append(error.cause)
            return user

    for cluster in clusters:
        warnings += [*checks.obstacles(cluster, policy), *caveats(cluster)]
        if configuration.path:
            warnings += checks.warnings_for(cluster, policy, slots, Ledger(), context.now, charging)
    return warnings


def _domain(configuration: Configuration) -> str:
    return configuration.service.domain or socket.gethostname()


def _configuration(path: Path | None, allow_commands: bool) -> tuple[Configuration, bool]:
    """Return the configuration for a dry run: the file's, the running pool's or the default.

    With it comes whether it is the running pool's, which then judges the jobs too.
    """
    if path is None:
        try:
            with Client.connect() as client:
                return client.configuration(), True
        except NegotiatorError:
            pass
    return load_config(path, allow_commands=allow_commands), False
