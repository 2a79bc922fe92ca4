"""Which of the submitter's variables carry over to a job."""

import os
import pwd
from collections.abc import Mapping

#: In a job, the `*_NUM_THREADS` that the pool set for it, such as `OMP=4 MKL=4`.
THREADS = "NEGOTIATOR_THREADS"

_OF_A_JOB = (
    *("SLURM_", "SLURMD_", "PMI_", "LSB_", "LS_SUBCWD", "LS_EXECCWD", "PBS_"),
    "_CONDOR_Assigned",
)
#: These configure a scheduler's commands, and say nothing of any job.
_SETTINGS = ("SLURM_CONF", "SLURM_TIME_FORMAT", "LSB_CONFDIR", "PBS_CONF_FILE", "PBS_EXEC")
_SIGNS_OF_A_JOB = ("NEGOTIATOR_JOB_ID", "SLURM_JOB_ID", "LSB_JOBID", "PBS_JOBID")


def inherited(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the submitter's variables, less those that describe a job that it runs in."""
    if not any(name in environ for name in _SIGNS_OF_A_JOB):
        return dict(environ)
    defaults = environ.get(THREADS, "").replace("=", "_NUM_THREADS=").split()
    defaults.append(f"TMPDIR={environ.get('_CONDOR_SCRATCH_DIR')}")
    return {
        name: value
        for name, value in environ.items()
        if (name in _SETTINGS or not name.startswith((*_OF_A_JOB, THREADS)))
        and f"{name}={value}" not in defaults
    }


def login_variables() -> dict[str, str]:
    """Return what a login would give the submitter, before any profile is read."""
    try:
        user = pwd.getpwuid(os.geteuid())
    except KeyError:
        return {}
    names = dict.fromkeys(("USER", "LOGNAME"), user.pw_name)
    return {"HOME": user.pw_dir, "SHELL": user.pw_shell, **names}
