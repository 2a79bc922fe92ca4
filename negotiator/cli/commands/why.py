"""`negotiator why`: everything that keeps a job waiting."""

import click

from negotiator.cli.options import json_option, rules_option
from negotiator.cli.output import print_json, print_lines
from negotiator.cli.sources import lean_source_options
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.model.autoclusters import job_id, schedd_of
from negotiator.model.jobs import JobStatus
from negotiator.pools.source import PoolState, Source
from negotiator.submit.job_ids import read_job_id


@click.command("why")
@click.argument("name", metavar="JOB")
@rules_option
@json_option
@lean_source_options
def command(source: Source, name: str, rules: str | None, as_json: bool) -> None:
    """List everything that keeps a job waiting, with the numbers.

    JOB is a job (12.3), or a cluster (12) for its first job that waits. Where several schedds
    have that number, write SCHEDD#12.3. With --rules, the job is explained as it would be under
    those rules; the pool keeps its own.

    \b
    Examples:
      negotiator why 12.3
      negotiator why 12 --from saved-pool/ --json
      negotiator why 12.3 --pool cm.example.org --rules strict
    """
    from negotiator.analysis.job_analysis import analyze_ad, analyze_idle_job
    from negotiator.matchmaker.cycle import run_cycle
    from negotiator.reports import why

    job = _find(source, name)
    analysis, applied = analyze_ad(job), None
    if analysis.status == "idle":
        state = _state(source, rules)
        outcome = run_cycle(*state)
        analysis, applied = analyze_idle_job(job, outcome, state.snapshot), outcome.rules
    if as_json:
        print_json(why.analysis_json(analysis) | {"rules": applied})
    else:
        print_lines(why.analysis_lines(analysis, applied))


def _state(source: Source, rules: str | None) -> PoolState:
    """Return the pool as it is, or as it would be just after a change to these rules."""
    if rules is None:
        return source.state()
    from negotiator.analysis.proposal import proposed_configuration
    from negotiator.config.load import parse_overrides

    allow_commands = click.get_current_context().params["allow_commands"]
    overrides = parse_overrides([], rules)
    return source.state(proposed_configuration(source, None, overrides, allow_commands))


def _find(source: Source, name: str) -> ClassAd:
    schedd, _, word = name.rpartition("#")
    if not (named := read_job_id(word)):
        raise click.UsageError(f"{name} is not a job id such as 12 or 12.3")
    number = ".".join(str(part) for part in named if part is not None)
    jobs = [job for job in source.jobs([number], None, None) if schedd in ("", schedd_of(job))]
    if not jobs:
        raise NegotiatorError(f"there is no job {name} in the queue")
    if len(schedds := sorted({schedd_of(job) for job in jobs})) > 1:
        choices = ", ".join(f"{each}#{number}" for each in schedds)
        raise NegotiatorError(f"several schedds have a job {number}; name one of {choices}")

    def waiting_first(job: ClassAd) -> tuple[object, ...]:
        status = job.number("jobstatus", JobStatus.IDLE)
        return status != JobStatus.IDLE, status != JobStatus.HELD, job_id(job)

    return min(jobs, key=waiting_first)
