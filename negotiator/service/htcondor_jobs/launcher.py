"""What HTCondor's starter runs for a command or script. It sets the job up, and becomes it.

The job gets its variables, its script and its files as in the pool of one machine. It is run as
`python -m`, with the file that `launch_files` wrote as its standard input.
"""

import os
import signal
import sys
import time
from pathlib import Path

import psutil

from negotiator.expr import ClassAd, parseOne
from negotiator.model.autoclusters import job_id
from negotiator.model.jobs import JobStatus
from negotiator.model.portions import Portion
from negotiator.pools.lease import Lease, Share
from negotiator.pools.local.allocation import node_list
from negotiator.pools.local.jobs import Job, QueuedCluster, RunAttempt
from negotiator.pools.local.launch import Places, launch_of
from negotiator.pools.local.processes import CannotStart, become, send, targeted, warning_delay
from negotiator.pools.local.runfiles import Launch
from negotiator.service.htcondor_jobs import launch_files
from negotiator.service.htcondor_jobs.ads import files_of
from negotiator.service.local.slurm_commands import write_commands
from negotiator.submit.arguments import SCRIPT
from negotiator.submit.submission import Cluster, ad_of

#: A shell's status for a command that it cannot run.
_CANNOT_RUN = 126
#: By these variables, HTCondor finds the job's processes.
_TRACKING = "_CONDOR_ANCESTOR_"


def main() -> None:
    """Start the job that the starter's variables and standard input describe."""
    queued, slot = (
        parseOne(Path(os.environ[f"_CONDOR_{kind}_AD"]).read_text(errors="surrogateescape"))
        for kind in ("JOB", "MACHINE")
    )
    lease, scratch = _lease(queued, slot), Path(os.environ["_CONDOR_SCRATCH_DIR"])
    ad = _whole_ad(launch_files.read(sys.stdin.read()), queued)
    places = Places(*(str(scratch / name) for name in (".hosts", ".script", "", ".commands")))
    write_commands(Path(places.commands))
    Path(places.node_file).write_text(node_list(lease, ad))
    Path(places.script).write_text(ad.string(SCRIPT, ""), errors="surrogateescape")
    cluster = QueuedCluster(lease.job.cluster, os.geteuid(), os.getegid(), {})
    job = Job(lease.job, JobStatus.RUNNING, {}, cluster, RunAttempt(f"{lease.job}", lease))
    launch = launch_of(job, ad, places, 0, lease.start)
    launch.environment.update({k: v for k, v in os.environ.items() if k.startswith(_TRACKING)})
    if launch.umask is not None:
        os.umask(launch.umask)
    _warn_later(launch)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these.
        signal.signal(number, signal.SIG_DFL)
    try:
        become(launch)
    except CannotStart as error:
        print(error.hold.reason, file=sys.stderr)
        sys.exit(_CANNOT_RUN)


def _warn_later(launch: Launch) -> None:
    """Leave a process, which is no child of the job's, to signal it before its time limit."""
    if not (launch.warning and launch.time_limit):
        return
    (number, seconds, target), job = launch.warning, psutil.Process()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():
            job.wait(warning_delay(seconds, launch.time_limit))
    except psutil.TimeoutExpired:
        send(targeted(target, job.pid, [job, *job.children(recursive=True)]), number)
    finally:
        os._exit(0)


def _whole_ad(cluster: Cluster, queued: ClassAd) -> ClassAd:
    """Return the job as it was submitted, with what HTCondor has added and changed since."""
    own = cluster.job_ad(cluster.procs.index(job_id(queued).proc))
    of_the_process = ("cmd", "arguments", "environment")
    private = {name: own.attributes[name] for name in of_the_process}
    files = ad_of(files_of(queued)).attributes
    whole = ClassAd.wrap(own.attributes | queued.attributes | private | files)
    # The starter's copy of the ad does not yet count this start.
    return whole.overlay({"NumJobStarts": queued.number("numjobstarts", 0) + 1})


def _lease(queued: ClassAd, slot: ClassAd) -> Lease:
    amounts = {name: slot.number(name, 0) for name in ("Cpus", "Memory", "GPUs")}
    assigned = {
        name: tuple(each.removeprefix("CUDA") for each in listed.replace(",", " ").split())
        for name in slot.string("machineresources", "").split()
        if (listed := slot.string(f"assigned{name}"))
    }
    share = Share(slot.string("machine"), Portion(amounts, assigned))
    return Lease(job_id(queued), queued.string("user"), time.time(), (share,))


if __name__ == "__main__":
    main()
