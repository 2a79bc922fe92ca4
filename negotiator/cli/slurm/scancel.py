"""`scancel`: remove jobs, or send them a signal."""

import signal

from negotiator.cli.slurm import filters
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import NOT_NEEDED, Given, Usage, say, split
from negotiator.errors import NegotiatorError
from negotiator.reports.slurm.jobs import ACTIVE, SlurmJob, State, read_states

USAGE = Usage(
    "scancel [OPTIONS] [JOB]...",
    {
        "-u --user=USER": "Only this user's jobs.",
        "--me": "Only your jobs.",
        "-n --name --jobname=NAME": "Only jobs with this name.",
        "-A --account=GROUP": "Only jobs that are charged to this group.",
        "-p --partition=QUEUE": "Only jobs in this queue.",
        "-w --nodelist=HOSTS": "Only jobs on these hosts.",
        "--wckey=PROJECT": "Only jobs of this project.",
        "-q --qos=NAME": "Every job's is `normal`.",
        "-t --state=STATE": "Only PENDING jobs, or only RUNNING ones.",
        "-s --signal=SIGNAL": "Send this to what srun has started, and remove nothing.",
        "-b --batch": "Send it to the script's shell instead.",
        "-f --full": "Send it to every process of the job.",
        "-v --verbose": "Name each job.",
        "-Q --quiet": NOT_NEEDED,
        "-M --clusters=NAMES": NOT_NEEDED,
        "-H --ctld --hurry": NOT_NEEDED,
    },
)


def run(words: list[str], pool: Pool) -> None:
    """Remove or signal the jobs. As in Slurm, it is no error to cancel one that has ended."""
    given, rest = USAGE.read(words)
    ids = [each for word in rest for each in split(word)]
    number = _signal(given.last("signal", "KILL"))
    filters.with_me(given, pool)
    if not (ids or "state" in given or filters.has_filters(given)) or (rest and not ids):
        raise NegotiatorError("No job identification provided")
    jobs = _jobs(pool, ids, given)
    if number == signal.SIGKILL:
        _remove(pool, jobs, ids, given)
    elif jobs := [job for job in jobs if job.state is State.RUNNING]:
        target = "all" if "full" in given else "shell" if "batch" in given else "steps"
        pool.signal(jobs, number, target)
    elif ids:
        raise NegotiatorError(f"Kill job error on job id {ids[0]}: the job is not running")
    for job in jobs if "verbose" in given else ():
        verb = "Terminating" if number == signal.SIGKILL else f"Signal {number} to"
        say("scancel", f"{verb} job {job.id}")


def _signal(text: str) -> int:
    if text == "KILL":  # The reader takes longer to import than all the rest.
        return signal.SIGKILL
    from negotiator.submit.scripts.dialect import signal_number

    return signal_number(text)


def _jobs(pool: Pool, ids: list[str], given: Given) -> list[SlurmJob]:
    """Return the jobs to act on. Options alone choose among one's own, but for an administrator."""
    if not (ids or "user" in given or pool.caller()[1]):
        given["user"] = [pool.caller()[0]]
    states = ACTIVE & read_states(given.listed("state") if "state" in given else ["all"])
    jobs = filters.passing(pool.queued(filters.to_fetch(ids, given)), given)
    return [job for job in jobs if job.recorded_state in states]


def _remove(pool: Pool, jobs: list[SlurmJob], ids: list[str], given: Given) -> None:
    try:
        if jobs:
            pool.act("remove", jobs)
    except NegotiatorError:
        if _jobs(pool, ids, given):  # Otherwise they ended by themselves just now.
            raise
