"""Handing commands, scripts and submit files to `condor_submit`."""

import os
import re
from dataclasses import replace
from pathlib import Path

from negotiator.errors import NegotiatorError
from negotiator.groups.tree import GroupTree
from negotiator.policy.policy import Policy
from negotiator.pools.local.charging import charge
from negotiator.service.htcondor_jobs import descriptions, launch_files, tools
from negotiator.service.htcondor_jobs.ads import GAP
from negotiator.service.htcondor_jobs.descriptions import UNNUMBERED
from negotiator.service.schedd import Build
from negotiator.submit.caveats import caveats, missing_command
from negotiator.submit.context import STDIN, SubmitContext
from negotiator.submit.options import OWN_UMASK, SUBMITTER_WAITS
from negotiator.submit.submission import Cluster, Submission, literal
from negotiator.submit.submit_file import SubmitFile

_RECEIPT = re.compile(r"^([0-9]+)\.([0-9]+) - [0-9]+\.([0-9]+)$", re.MULTILINE)


def submit(build: Build, context: SubmitContext, policy: Policy) -> Submission:
    """Queue the jobs in this machine's schedd, and return their clusters as it numbered them."""
    _refuse_root(context)
    if isinstance(build, SubmitFile):
        return _submit_file(build, context)
    (cluster,), warnings = _admitted(build, context, policy)
    path = launch_files.write(cluster)
    try:
        (queued,), remarks = _condor_submit("-", stdin=descriptions.description_of(cluster, path))
    except NegotiatorError:
        path.unlink()
        raise
    if len(queued.jobs) > len(cluster.jobs):  # If this fails, the schedd soon does it by itself.
        tools.attempt("condor_rm", "-constraint", f"ClusterId == {queued.id} && {GAP}")
    return Submission([replace(cluster, id=queued.id)], [*warnings, *caveats(cluster), *remarks])


def rehearse(build: Build, context: SubmitContext, policy: Policy) -> Submission:
    """Return the jobs that `submit` would hand to `condor_submit`, or refuse them as it would."""
    _refuse_root(context)
    if isinstance(build, SubmitFile):
        descriptions.flag_assignments(build.options, context)
        return build(context)
    (cluster,), _ = _admitted(build, context, policy)
    descriptions.description_of(cluster, Path())
    return build(replace(context, on_one_host=True))


def _refuse_root(context: SubmitContext) -> None:
    if context.user == "root":
        raise NegotiatorError("HTCondor runs no job as root; submit it as another user")


def _admitted(build: Build, context: SubmitContext, policy: Policy) -> Submission:
    """Make the cluster of a command or script, or refuse what an HTCondor pool cannot run."""
    (cluster,), warnings = build(replace(context, new_cluster=lambda: UNNUMBERED, on_one_host=True))
    if fault := missing_command(cluster):
        raise NegotiatorError(fault)
    descriptions.refuse_unsupported(cluster)
    _require_a_host(cluster, context)
    _require_output_folders(cluster)
    return Submission([_completed(cluster, context, policy)], warnings)


def _submit_file(file: SubmitFile, context: SubmitContext) -> Submission:
    lines = [*file.assignments, *descriptions.flag_assignments(file.options, context)]
    words = [word for line in lines for word in ("-append", line)]
    if file.source != STDIN and Path(file.source).is_file():
        queued = _condor_submit(*words, os.path.join(os.curdir, file.source))  # noqa: PTH118
    else:
        queued = _condor_submit(*words, "-", stdin=file.text)
    waits = {SUBMITTER_WAITS: "true"} if file.options.wait else {}
    return queued._replace(clusters=[replace(each, ad=waits) for each in queued.clusters])


def _condor_submit(*words: str, stdin: str = "") -> Submission:
    answer = tools.run("condor_submit", "-terse", *words, stdin=stdin)
    clusters = [
        Cluster(int(cluster), {}, [{}] * (int(last) - int(first) + 1))
        for cluster, first, last in _RECEIPT.findall(answer.output)
    ]
    return Submission(clusters, [answer.remarks] if answer.remarks else [])


def _completed(cluster: Cluster, context: SubmitContext, policy: Policy) -> Cluster:
    """Add the umask, and the account in the one spelling that the schedd's rules admit."""
    os.umask(umask := os.umask(0o077))
    job = cluster.job_ad(0).overlay({"User": f"{context.user}@pool"})
    account = charge(job, GroupTree(policy), administrator=False)
    added = {name: literal(value) for name, value in account.items()}
    return replace(cluster, ad={OWN_UMASK: str(umask)} | cluster.ad | added)


def _require_a_host(cluster: Cluster, context: SubmitContext) -> None:
    """Refuse an LSF or PBS request that would fit only across hosts, and so wait for ever."""
    job = cluster.job_ad(0)
    if "ResourceRequest" not in job or job.number("requestcpus", 1) == 1:
        return
    hosts = context.hosts()
    for name, unit in (("Cpus", "cores"), ("Memory", "MiB of memory"), ("GPUs", "GPUs")):
        asked = job.number(f"request{name.lower()}", 0)
        if hosts and asked > (most := max(host[name] for host in hosts)):
            raise NegotiatorError(
                f"in an HTCondor pool a job runs on one host, and this one asks for {asked:,} "
                f"{unit} in all; ask for at most {most:,}"
            )


def _require_output_folders(cluster: Cluster) -> None:
    """Refuse a job that could not open its output, since it could not say so either."""
    job = cluster.job_ad(0)
    for name in ("out", "err"):
        path = Path(job.string("iwd"), job.string(name))
        if not os.access(path if os.access(path, os.F_OK) else path.parent, os.W_OK):
            raise NegotiatorError(
                f"the job's output is to go in {path.parent}, where you cannot write it"
            )
