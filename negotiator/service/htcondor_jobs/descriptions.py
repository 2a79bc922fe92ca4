"""The submit description of a command or script, and the flags that go with a submit file."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from negotiator.accountant.concurrency import array_limit
from negotiator.config.macros import literal as unexpandable
from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobStatus
from negotiator.model.layouts import Layout, layouts_of
from negotiator.service.htcondor_jobs.ads import GAP, PAST_LIMIT, PATTERNS, PROGRAM
from negotiator.submit import arguments, file_names
from negotiator.submit.conditions import in_words
from negotiator.submit.context import SubmitContext
from negotiator.submit.description import Description
from negotiator.submit.options import AFTER_JOBS, RERUNNABLE, JobOptions
from negotiator.submit.resources import needs_several_hosts
from negotiator.submit.rlimits import RESOURCE_LIMITS
from negotiator.submit.submission import Cluster, ad_of, literal

#: The id that a cluster has while it is made. `condor_submit` gives it the real one.
UNNUMBERED = 987_654
#: HTCondor's default for MAX_JOBS_PER_SUBMISSION.
MOST_PROCS = 20_000

_LAUNCHER = "-I -m negotiator.service.htcondor_jobs.launcher"
#: In lower case: what only the launcher is told, and what the description says in other words.
_KEPT_BACK = frozenset(
    name.lower()
    for name in (
        *("Cmd", "Arguments", "Environment", "In", "Out", "Err", "OutPattern", "ErrPattern"),
        *(arguments.SCRIPT, arguments.ARRAY_INDEX, RESOURCE_LIMITS, "TransferExecutable"),
        *("Iwd", "JobUniverse", "ShouldTransferFiles", "WhenToTransferOutput", "PeriodicRemove"),
        *("JobStatus", "HoldReason", "HoldReasonCode", "HoldReasonSubCode", "ConcurrencyLimits"),
        "EraseOutputAndErrorOnRestart",
    )
)


def refuse_unsupported(cluster: Cluster) -> None:
    """Raise if a command or script asks for something that only the pool of one machine does."""
    job = cluster.job_ad(0)
    if cause := needs_several_hosts(job):
        raise NegotiatorError(cause)
    lacking = {
        f"wait {in_words(job.string(AFTER_JOBS, ''))} (--after, --dependency, --begin)": AFTER_JOBS
        in job,
        "have its own id in the name of its input": str(UNNUMBERED) in job.string("in", ""),
        f"have an index above {MOST_PROCS - 1:,}": cluster.procs[-1] >= MOST_PROCS,
        **(_of_placement(layouts) if (layouts := layouts_of(job)) else {}),
    }
    if what := next((what for what, is_asked in lacking.items() if is_asked), None):
        raise NegotiatorError(f"in an HTCondor pool, a job cannot {what}")


def _of_placement(layouts: Sequence[Layout]) -> dict[str, bool]:
    """Return what a job that is left with layouts may want, and whether it does. One holds."""
    first = layouts[0]
    return {
        "have a host to itself; ask for cores in place of --exclusive, -x or place=excl": (
            first.exclusive
        ),
        "have alternatives; keep one side of each `||` between requests or amounts": (
            len(layouts) > 1
        ),
        "have parts on different kinds of host; give all of them the same conditions": (
            len(first.parts) > 1
        ),
        "choose among hosts; leave out order[]": bool(first.parts[0].order),
        "test a shared resource in select[]; reserve it with rusage[]": True,
    }


def description_of(cluster: Cluster, launch_file: Path) -> str:
    """Return the submit description that has the launcher run a cluster's jobs.

    HTCondor numbers jobs from 0, so a job that cannot run, and is to be removed, fills each gap in
    an array. A task's `ProcId` is then its index, as on one machine.
    """
    job = cluster.job_ad(0)
    limits = _text(literal(job.string("concurrencylimits", "")), "a concurrency limit")
    own = array_limit(UNNUMBERED, "")
    public = {name: text for name, text in cluster.ad.items() if name.lower() not in _KEPT_BACK}
    program = Path(job.string(arguments.SCRIPT_FILE) or job.string("cmd"))
    commands = {
        "executable": _path(sys.executable),
        "arguments": f'"{_LAUNCHER}"',
        "input": _path(str(launch_file)),
        "initialdir": _path(job.string("iwd")),
        "should_transfer_files": "NO",
        "transfer_executable": "false",
        "hold": str(job.number("jobstatus") == JobStatus.HELD),
        "periodic_remove": " || ".join(f"({each})" for each in _removals(cluster)),
        **{f"MY.{name}": _text(text, name) for name, text in public.items()},
        "MY.Requirements": f"!{GAP} && ({_text(cluster.ad['Requirements'], 'Requirements')})",
        f"MY.{PROGRAM}": _text(cluster.ad["Cmd"], "the command"),
        "MY.JobDescription": _text(literal(program.name), "the command"),
        f"MY.{GAP}": "$(gap)",
        f"MY.{GAP}s": str(cluster.procs[-1] + 1 - len(cluster.jobs)),
        **{f"MY.{name}": f'"$({name}Row)"' for name in PATTERNS.values()},
    }
    if "ConcurrencyLimits" in job:
        commands["MY.ConcurrencyLimits"] = limits.replace(own, array_limit("$(Cluster)", ""))
    if arguments.ARRAY_INDEX in job:
        commands[f"MY.{arguments.ARRAY_INDEX}"] = "$(Process)"
    columns = ", ".join(f"{name}Row" for name in PATTERNS.values())
    lines = [f"{name} = {text}" for name, text in commands.items()]
    return "\n".join([*lines, f"queue gap, {columns} from (", *_rows(cluster), ")\n"])


def flag_assignments(options: JobOptions, context: SubmitContext) -> list[str]:
    """Return the submit commands that stand for the flags that are given beside a submit file."""
    if options.slots or options.lsf or options.pbs or options.exclusive or options.after:
        raise NegotiatorError(
            "in an HTCondor pool, a submit file takes none of -n, -R, -l, --exclusive and --after"
        )
    description = Description(context)
    # Older releases have no `project_name`.
    replace(options, project=None).define_in(description)
    lines = [f"{each.name}={each.text}" for each in description.definitions.values()]
    labels = {"Queue": options.queue, "ProjectName": options.project}
    lines += [f"MY.{name}={unexpandable(literal(text))}" for name, text in labels.items() if text]
    for line in lines:
        _text(line.replace("$(DOLLAR)", "$"), line.partition("=")[0])
    return lines


def _removals(cluster: Cluster) -> Iterator[str]:
    yield GAP
    yield PAST_LIMIT
    if own := cluster.ad.get("PeriodicRemove"):
        yield _text(own, "PeriodicRemove")
    if cluster.ad.get(RERUNNABLE) == "false":
        yield f"JobStatus == {JobStatus.IDLE:d} && NumJobStarts > 0"


def _rows(cluster: Cluster) -> Iterator[str]:
    jobs = dict(zip(cluster.procs, cluster.jobs, strict=True))
    for proc in range(cluster.procs[-1] + 1):
        job = ad_of(cluster.ad | jobs.get(proc, {}))
        patterns = (
            job.string(file_names.kept_pattern(name)) or file_names.escaped(job.string(name))
            for name in PATTERNS
        )
        quoted = (quote(each, errors="surrogateescape") for each in patterns)
        yield " ".join([str(proc not in jobs), *quoted])


def _path(path: str) -> str:
    if path != path.strip():
        raise NegotiatorError(f"HTCondor cannot take the path {path!r}, which ends in a blank")
    return _text(path, f"the path {path!r}")


def _text(text: str, role: str) -> str:
    """Return what `condor_submit` reads as just this text.

    Nothing keeps a schedd from filling in `$$(...)`, and nothing hides the end of a line.
    `condor_submit` goes on replacing `$(DOLLAR)` until none is left.
    """
    if re.search(r"(?i)\$\$\(|\$\(DOLLAR\)|[\r\n\0]|\\$", text):
        cause = "a line break, `$$(`, `$(DOLLAR)` or a last backslash"
        raise NegotiatorError(f"in an HTCondor pool, {role} cannot have {cause}")
    return unexpandable(text)
