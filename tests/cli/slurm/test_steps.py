"""`srun` in a job. A step needs only the job's variables, so there is no pool here."""

import sys
from pathlib import Path

import pytest

from negotiator.cli.slurm.dialects import SRUN
from negotiator.cli.slurm.steps.plan import Allocation, Step
from negotiator.errors import NegotiatorError
from negotiator.submit.scripts.directives import read_options
from tests.support.local_pools import is_alive
from tests.support.slurm_commands import put_on_path, shell

JOB = {
    "SLURM_JOB_ID": "7",
    "LSB_DJOB_NUMPROC": "4",
    "_CONDOR_SCRATCH_DIR": ".",
    "_CONDOR_AssignedGPUs": "A,B",
    "CUDA_VISIBLE_DEVICES": "A,B",
    "OMP_NUM_THREADS": "4",
    "MKL_NUM_THREADS": "3",
    "NEGOTIATOR_THREADS": "OMP=4 MKL=4",
}
RANK = """
import os, sys
pmi = os.fdopen(int(os.environ["PMI_FD"]), "r+b", buffering=0)
def ask(line):
    pmi.write(f"cmd={line}\\n".encode())
    return pmi.readline().decode().split("=")[-1].strip()
rank = int(os.environ["PMI_RANK"])
ask("init pmi_version=1 pmi_subversion=1")
name = ask("get_my_kvsname")
os.makedirs(name, exist_ok=True)
ask(f"put kvsname={name} key=card{rank} value=of{rank}")
if sys.argv[1] == "die" and rank:
    sys.exit(200)
if sys.argv[1] == "abort":
    ask("abort exitcode=4")
ask("barrier_in")
print(rank, ask(f"get kvsname={name} key=card{1 - rank}"))
ask("finalize")
"""


def planned(options, **variables):
    fields = read_options(SRUN, options.split(), "srun")[0].fields
    return Step.of(fields, Allocation.of(JOB | variables))


def seen(name, options, **variables):
    step = planned(options, **variables)
    return [each.get(name) for each in step.environments(0, step.job.gpus[: step.gpus])]


@pytest.fixture
def in_a_job(tmp_path, monkeypatch):
    put_on_path(tmp_path / "bin", monkeypatch)
    monkeypatch.chdir(tmp_path)
    for name, value in JOB.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize(
    ("options", "job", "tasks", "cpus", "gpus"),
    [
        ("", {}, 1, 1, 0),
        ("", {"SLURM_NTASKS": "2", "SLURM_CPUS_PER_TASK": "2"}, 2, 4, 0),
        ("-N1 --ntasks-per-node 1", {"SLURM_NTASKS": "4"}, 1, 1, 0),
        ("-n 4", {"SLURM_CPUS_PER_TASK": "4"}, 4, 4, 0),
        ("-n 1", {"SLURM_NTASKS": "2", "SLURM_GPUS_PER_TASK": "1"}, 1, 1, 1),
        ("--gpus 2 --gpus-per-task 1", {}, 2, 2, 2),
        ("--ntasks-per-gpu 2 --gres gpu:2", {}, 4, 4, 2),
        ("--gpus 1 --cpus-per-gpu 3 --mem 0 --exclusive", {}, 1, 3, 1),
        ("-n 9 --overcommit", {}, 9, 9, 0),
    ],
)
def test_a_step_takes_from_its_job_what_it_does_not_say(options, job, tasks, cpus, gpus):
    step = planned(options, **job)
    assert (step.tasks, step.cpus, step.gpus) == (tasks, cpus, gpus)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-n 5", "More processors"),
        ("-n 2 -c 3", "More processors"),
        ("--gres gpu:3", "More GPUs"),
        ("-N 2", "2 nodes"),
        ("-n 2 --mpi pmix_v4", "mpirun"),
        ("--jobid 8", "--jobid"),
        ("--task-prolog x", "--task-prolog: this option is not supported"),
    ],
)
def test_a_step_that_cannot_be_had_is_refused(options, cause):
    with pytest.raises(NegotiatorError, match=cause):
        planned(options)


@pytest.mark.parametrize(
    ("options", "visible"),
    [
        ("-n2", ["A,B", "A,B"]),
        ("-n2 --gpus-per-task 1", ["A", "B"]),
        ("-n2 --gpus-per-task 1 --gpu-bind none", ["A,B", "A,B"]),
        ("-n4 --gpu-bind single:2", ["A", "A", "B", "B"]),
        ("-n2 --gpu-bind map_gpu:1,0", ["B", "A"]),
        ("--export NONE", ["A,B"]),
    ],
)
def test_tasks_see_the_gpus_that_they_are_bound_to(options, visible):
    assert seen("CUDA_VISIBLE_DEVICES", options) == visible


def test_the_pools_counts_of_threads_are_divided_and_the_users_are_not():
    assert seen("OMP_NUM_THREADS", "") == ["4"]
    assert seen("OMP_NUM_THREADS", "-n2") == ["2", "2"]
    assert seen("MKL_NUM_THREADS", "-n2") == ["3", "3"]


def test_each_rank_may_have_its_own_program(tmp_path):
    (tmp_path / "conf").write_text("# ranks\n1,3 work 'a %t' %o\n* lead\n")
    assert planned("-n4 --multi-prog").commands([str(tmp_path / "conf"), "x"]) == [
        ["lead", "x"],
        ["work", "a 1", "0", "x"],
        ["lead", "x"],
        ["work", "a 3", "1", "x"],
    ]


def test_tasks_write_whole_lines_and_the_highest_status_counts(in_a_job):
    task = "printf $SLURM_PROCID; touch $SLURM_PROCID; until [ -e 0 -a -e 1 ]; do sleep .01; done"
    done = shell(f"srun -n2 -e e%j.%s-%2t sh -c '{task}; echo x; exit $((5 - SLURM_PROCID))'", 5)
    assert sorted(done.stdout.split()) == ["0x", "1x"]
    assert {"e7.0-00", "e7.0-01"} <= {path.name for path in Path().iterdir()}
    assert "No space left" in shell("srun -l echo lost > /dev/full", 1).stderr
    assert "nowhere: No such file" in shell("srun nowhere", 2).stderr


def test_steps_at_once_get_different_gpus_and_wait_their_turn(in_a_job):
    task = "gpu=$CUDA_VISIBLE_DEVICES; mkdir $gpu; until [ -e go ]; do sleep .01; done; rmdir $gpu"
    done = shell(
        f"for n in 1 2 3; do srun -G1 sh -ec '{task}; echo $SLURM_STEP_ID' 2>> log & done\n"
        "until grep -q retrying log; do sleep .01; done; touch go; wait"
    )
    assert sorted(done.stdout.split()) == ["0", "1", "2"]


def test_a_signal_reaches_the_tasks_and_nothing_outlives_the_step(in_a_job):
    task = '(trap "" TERM; echo $BASHPID > pid; sleep 1d) & wait'
    shell(f"srun bash -c '{task}' & until [ -s pid ]; do sleep .01; done; kill $!; wait $!", 143)
    assert not is_alive(int(Path("pid").read_text()))
    shell("srun -n2 -K sh -c '[ $SLURM_PROCID = 0 ] && exit 3; sleep 1d'", 137)


def test_mpi_ranks_meet_and_do_not_wait_for_one_that_has_died(in_a_job):
    Path("rank.py").write_text(RANK)
    met = shell(f"srun -n2 {sys.executable} rank.py meet").stdout
    assert sorted(met.splitlines()) == ["0 of1", "1 of0"]
    shell(f"srun -n2 {sys.executable} rank.py die", 200)
    shell(f"srun -n2 {sys.executable} rank.py abort", 137)
    assert len(list(Path().glob("step_*"))) == 3, "each step has a name of its own"
