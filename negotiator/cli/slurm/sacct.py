"""`sacct`: the jobs that wait, run or have ended."""

import os
import re
import time
from collections.abc import Iterable
from datetime import date

from negotiator.cli.slurm import filters
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import NOT_NEEDED, Given, Usage, refuse_more, show, split
from negotiator.errors import NegotiatorError
from negotiator.reports.slurm import sacct
from negotiator.reports.slurm.jobs import SlurmJob, pending_together, read_states, task_by_task
from negotiator.reports.slurm.tables import Style
from negotiator.reports.slurm.text import UNITS
from negotiator.submit.moments import slurm_moment

STYLE_OPTIONS = {
    "-n --noheader": "No headings.",
    "-P --parsable2": "Put | between the fields.",
    "-p --parsable": "The same, with | after the last too.",
}
USAGE = Usage(
    "sacct [OPTIONS]",
    {
        "-j --jobs=IDS": "These jobs, of any day.",
        "-u --user --uid=USERS": "These users' jobs, in place of yours.",
        "-a --allusers": "Everyone's jobs.",
        "--name=NAMES": "Only jobs with these names.",
        "-A --account --accounts=GROUPS": "Only jobs that are charged to these groups.",
        "-r --partition=QUEUES": "Only jobs in these queues.",
        "-N --nodelist=HOSTS": "Only jobs on these hosts.",
        "-W --wckey --wckeys=PROJECTS": "Only jobs of these projects.",
        "-q --qos=NAMES": "Every job's is `normal`.",
        "-s --state=STATES": "Only jobs that had these states between the two times.",
        "-S --starttime=TIME": "Such as 2030-01-20, 09:00 or now-2days. By default, midnight.",
        "-E --endtime=TIME": "By default, now.",
        "-X --allocations": "No line for a job's step.",
        "--array": "A line for each waiting task of an array.",
        "-o --format --fields=FIELDS": "The columns, as in JobID,JobName%30,State.",
        "-e --helpformat": "List the fields.",
        "-b --brief": "Fewer columns.",
        "-l --long": "More columns.",
        **STYLE_OPTIONS,
        "--delimiter=TEXT": "What to put in place of |.",
        "--units=UNIT": "Give sizes in K, M, G, T or P.",
        "-h --help": NOT_NEEDED,
        "-M --clusters=NAMES": NOT_NEEDED,
        "-L -D --allclusters --duplicates --local": NOT_NEEDED,
    },
)


def run(words: list[str], pool: Pool) -> None:
    """Print the records of jobs."""
    given, rest = USAGE.read(words)
    refuse_more(rest)
    if "helpformat" in given:
        show(sorted(column.name for column in sacct.COLUMNS))
        return
    unit = given.last("units").upper() or None
    if unit and unit not in tuple(UNITS):
        raise NegotiatorError(f"--units={unit}: expected one of {', '.join(UNITS)}")
    records: Iterable[sacct.Record] = sacct.records(_jobs(pool, given), unit)
    if "allocations" in given:
        records = (record for record in records if not record.step)
    else:
        records = _with_named_steps(records, given.listed("jobs"))
    show(sacct.table(_fields(given), records, style_of(given)))


def style_of(given: Given) -> Style:
    """Return the kind of table that the options ask for."""
    delimiter = given.last("delimiter") or "|"
    if "parsable2" in given:
        return Style("noheader" not in given, delimiter)
    return Style("noheader" not in given, delimiter if "parsable" in given else None, delimiter)


def _fields(given: Given) -> list[str]:
    sets = {"brief": sacct.BRIEF_FORMAT, "long": sacct.LONG_FORMAT}
    chosen = [field for name in sets if name in given for field in split(sets[name])]
    default = os.environ.get("SACCT_FORMAT") or sacct.DEFAULT_FORMAT
    return [*chosen, *given.listed("format")] or split(default)


def _jobs(pool: Pool, given: Given) -> Iterable[SlurmJob]:
    ids = [word.partition(".")[0] for word in given.listed("jobs")]
    if "jobs" in given and not ids:
        raise NegotiatorError(filters.INVALID_JOB)
    if "allusers" in given:
        given.pop("user", None)
    elif not (ids or "user" in given or pool.caller()[1]):
        given["me"] = []
    filters.with_me(given, pool)
    states = read_states(given.listed("state")) if "state" in given else None
    start, end = _window(given)
    jobs = filters.passing(pool.jobs(filters.to_fetch(ids, given), start), given)
    rows = pending_together(job for job in jobs if sacct.was_in(job, states, start, end))
    return task_by_task(rows) if "array" in given else rows


def _window(given: Given) -> tuple[float, float]:
    """Return the two times. Their defaults depend on `--jobs` and `--state`, as in Slurm."""
    if "starttime" in given:
        start = _moment(given.last("starttime"))
    elif "jobs" in given:
        start = 0
    else:
        start = _moment("now" if "state" in given else "today")
    if "endtime" not in given:
        return start, start if "state" in given and "starttime" in given else float("inf")
    if (end := _moment(given.last("endtime"))) < start:
        raise NegotiatorError("the start time is after the end time; give --starttime")
    return start, end


def _moment(text: str) -> int:
    """Read a time, which may be `now-2days`. A bare hour is today's, and a bare day this year's."""
    now, today = int(time.time()), date.today()
    first = today.replace(month=1, day=1) if re.match(r"[0-9]+[/.]|[0-9]{4}", text) else today
    try:
        if text.lower().startswith("now-"):
            return 2 * now - slurm_moment(text.replace("-", "+"), now)
        return slurm_moment(text, now if "now" in text.lower() else time.mktime(first.timetuple()))
    except NegotiatorError:
        cause = "expected a time such as 09:00, 2030-01-20T12:34 or now-2days"
        raise NegotiatorError(f"{text}: {cause}") from None


def _with_named_steps(records: Iterable[sacct.Record], ids: list[str]) -> Iterable[sacct.Record]:
    """Keep only the named step of a job that is named as `12.batch` or `12.0`."""
    if not any("." in word for word in ids):
        return records
    named = [(filters.read_jobs([job]), step) for job, _, step in (it.partition(".") for it in ids)]
    return (
        record
        for record in records
        if any(
            step in ("", record.step)
            and (record.job.cluster in jobs.clusters or record.job.ids[0] in jobs.jobs)
            for jobs, step in named
        )
    )
