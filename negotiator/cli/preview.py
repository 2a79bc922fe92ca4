"""Previews: the next cycle as it would be, beside the next cycle after some change."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from negotiator.analysis.steady_state import settle
from negotiator.cli.output import print_json, print_lines, progress, warn
from negotiator.config.changes import changes
from negotiator.config.configuration import Configuration
from negotiator.config.export import write_config
from negotiator.config.load import load_config
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.files import read_text
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model.autoclusters import (
    Significance,
    job_id,
    job_order,
    queued,
    submitters_of,
    wants_slot,
)
from negotiator.model.jobs import JobId, JobStatus, Request
from negotiator.model.snapshot import Snapshot
from negotiator.pools.source import AdKind, PoolState, Source
from negotiator.reports.comparison import Comparison, Side, compare, comparison_json
from negotiator.reports.comparison_text import comparison_lines
from negotiator.reports.summary import summarize

if TYPE_CHECKING:
    from negotiator.service.local.client import Client


def proposed_configuration(
    source: Source, path: Path | None, overrides: Mapping[str, str], allow_commands: bool
) -> Configuration:
    """Return the configuration in `path`, or else the pool's own, with the overrides on top."""

    def load(file: Path | None, extra: Mapping[str, str]) -> Configuration:
        rules, extra = source.default_rules, {**source.overrides(), **extra}
        return source.adapted(
            load_config(file, allow_commands=allow_commands, overrides=extra, default_rules=rules)
        )

    present = source.configuration()
    if path or not overrides:
        return load(path, overrides) if path else present
    # An override may be of a macro that only the file has, so use that unless it has changed.
    try:
        if not changes(present, load(present.path, {})):
            return load(present.path, overrides)
    except NegotiatorError:
        pass
    with TemporaryDirectory() as folder:
        return load(write_config(present, Path(folder)), overrides)


def preview(source: Source, proposed: Configuration, submit_file: Path | None = None) -> Comparison:
    present = source.configuration()
    warn(warning for warning in proposed.warnings if warning not in present.warnings)
    before, after = source.state(), source.state(proposed)
    jobs = _supposed_jobs(submit_file, proposed, after) if submit_file else []
    if jobs:
        after = after._replace(snapshot=_with_jobs(after, source.charged(jobs, after.policy)))
    running = list(source.ads(AdKind.JOB, f"JobStatus == {JobStatus.RUNNING}"))
    with progress() as report:
        sides: list[Side] = []
        for state in (before, after):
            report("Matching before and after", len(sides), 2)
            outcome = run_cycle(*state)
            sides.append(Side(state, summarize(outcome, state.snapshot), settle(state, running)))
    warn(sides[1].summary.outcome.warnings)
    settings = [str(change) for change in changes(present, proposed)]
    return compare(sides[0], sides[1], settings, [job_id(job) for job in jobs])


def show(
    comparison: Comparison, *, as_json: bool, html: Path | None = None, everything: bool = False
) -> None:
    if html:
        from negotiator.reports.html.comparison import comparison_page

        html.write_text(comparison_page(comparison), encoding="utf-8")
    if as_json:
        print_json(comparison_json(comparison))
    else:
        print_lines(comparison_lines(comparison, everything=everything))


def preview_reconfig(client: "Client", as_json: bool) -> None:
    """Show what a reconfig would do. The service reads its files, as it would then."""
    from negotiator.service.local.source import RunningSource

    show(preview(RunningSource(client), client.next_configuration()), as_json=as_json)


def _supposed_jobs(path: Path, configuration: Configuration, state: PoolState) -> list[ClassAd]:
    """Return the jobs that submitting the file now would queue."""
    from negotiator.submit.context import Context, own_name
    from negotiator.submit.submit_file import from_submit_file

    snapshot = state.snapshot
    numbers = itertools.count(max(_clusters(snapshot), default=0) + 1)
    context = Context(own_name(), policy=state.policy, new_cluster=numbers.__next__, now=state.now)
    clusters, warnings = from_submit_file(read_text(path), str(path), context)
    domain = configuration.service.domain or _usual_domain(state)
    jobs = [job for cluster in clusters for job in cluster.as_queued(context, domain)]
    idle = list(filter(wants_slot, jobs))
    if len(idle) < len(jobs):
        warnings = [*warnings, f"{path}: jobs that are held, or need no slot, are left out"]
    warn(warnings)
    return idle


def _clusters(snapshot: Snapshot) -> set[int]:
    requests = (request for submitter in snapshot.submitters for request in submitter.requests)
    running = ((claim.job or "").partition(".")[0] for claim in snapshot.claims)
    return {request.jobs[-1].cluster for request in requests} | set(
        map(int, filter(str.isdecimal, running))
    )


def _usual_domain(state: PoolState) -> str:
    """Return the domain of most submitters, so that a job joins its owner's account."""
    names = [*state.ledger.submitters, *(each.name for each in state.snapshot.submitters)]
    domains = [name.partition("@")[2] for name in names if "@" in name]
    domains = domains or [slot.ad.string("uiddomain") or slot.host for slot in state.snapshot.slots]
    return Counter(domains).most_common(1)[0][0] if domains else "localhost"


def _with_jobs(state: PoolState, jobs: Sequence[ClassAd]) -> Snapshot:
    """Put each job in its submitter's queue, behind the jobs of the same priority."""
    policy, snapshot = state.policy, state.snapshot
    significance = Significance(snapshot.slots, policy.matching_expressions, policy.job_constraint)
    new = {each.name: each for each in submitters_of(queued(job, significance) for job in jobs)}
    submitters = []
    for submitter in snapshot.submitters:
        if joining := new.pop(submitter.name, None):
            requests = sorted([*submitter.requests, *joining.requests], key=_turn)
            submitter = replace(submitter, requests=requests)
        submitters.append(submitter)
    return replace(snapshot, submitters=[*submitters, *new.values()])


def _turn(request: Request) -> tuple[tuple[float, ...], JobId]:
    return job_order(request.ad), request.jobs[0]
