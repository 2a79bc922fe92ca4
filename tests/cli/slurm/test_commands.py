import os
import re
import socket
import subprocess
import sys

import pytest

from negotiator.model.jobs import JobStatus
from negotiator.service.local import slurm_commands
from negotiator.submit.context import own_name
from tests.support.local_pools import eventually
from tests.support.saved_pools import run
from tests.support.slurm_commands import MACHINE, put_on_path, reaches, sbatch, shell, slurm

HOST = socket.gethostname().partition(".")[0]
SITE = """
settings: {NUM_CPUS: 4, MEMORY: 4000}
groups:
  mine: {quota: 75%%, members: [%s]}
  theirs: {quota: 25%%, members: [somebody-else]}
queues:
  short: {default: true, max_time: 1h}
  long: {}
"""


def test_the_files_replace_only_their_own_kind(tmp_path):
    assert "not in your PATH" in run("slurm-commands", tmp_path).stderr
    run("slurm-commands", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(slurm_commands.NAMES)
    (tmp_path / "sbatch").unlink()
    (tmp_path / "sinfo").write_text("the real one")
    assert "sinfo: this is another program" in run("slurm-commands", tmp_path, status=1).stderr
    assert not (tmp_path / "sbatch").exists()


def test_a_python_with_a_blank_in_its_path_and_a_users_own_modules_do_no_harm(
    tmp_path, monkeypatch
):
    (tmp_path / "my env").symlink_to(sys.prefix)
    (tmp_path / "getopt.py").write_text("raise SystemExit('the wrong module')")
    monkeypatch.setattr(sys, "executable", sys.executable.replace(sys.prefix, f"{tmp_path}/my env"))
    slurm_commands.write_commands(tmp_path)
    assert shell("PYTHONPATH=. ./squeue -V", cwd=tmp_path).stdout.startswith("slurm ")


def test_the_commands_that_tools_poll_import_nothing_slow():
    modules = ", ".join(f"negotiator.cli.slurm.{name}" for name in ("squeue", "sacct", "scancel"))
    code = f"import sys, negotiator.cli.slurm.main, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"click", "numpy", "pydantic", "negotiator.policy.policy"} & set(loaded)


@pytest.mark.parametrize("name", slurm_commands.NAMES)
def test_each_command_has_help_and_refuses_by_name_what_it_lacks(name):
    assert slurm(name, "--help")[0].startswith(f"Usage: {name}")
    assert (
        slurm(name, "--yaml", status=1) == f"{name}: error: --yaml: this option is not supported\n"
    )


def test_jobs_succeed_fail_time_out_and_are_cancelled(pool):
    pool.start(MACHINE)
    sbatch("echo $SLURM_JOB_NAME", "-J", "good", "--comment", "my rule")
    sbatch("exit 3")
    sbatch("sleep 1d", "-t", "0:01")
    sbatch("sleep 1d", "--gres", "gpu:1", "--mem", "1G")
    sbatch("true", "-d", "afterok:2")
    reaches(4, "RUNNING")
    assert slurm("squeue", "-hj4", "-o", "%T %b %m %N") == [f"RUNNING gres:gpu:1 1G {HOST}"]
    eventually(lambda: slurm("squeue", "-h", "-j", 5, "-o%r") == ["DependencyNeverSatisfied"])
    slurm("scancel", 4, 5)
    pool.finish()
    assert slurm("sacct", "-XP", "-o", "jobid,state,exitcode,comment") == [
        "JobID|State|ExitCode|Comment",
        "1|COMPLETED|0:0|my rule",
        "2|FAILED|3:0|",
        "3|TIMEOUT|0:0|",
        "4|CANCELLED|0:0|",
        "5|CANCELLED|0:0|",
    ]
    assert pool.lines("slurm-1.out") == ["good"]
    assert slurm("squeue", "-h") == slurm("squeue", "-hj1") == slurm("scancel", 1, 99) == []
    assert slurm("squeue", "--states=all", "-h", "--name", "good", "-o%i|%T") == ["1|COMPLETED"]
    assert slurm("sacct", "-nPXojobid", "-sF,TO", "-Snow-1hour", "-Enow") == ["2", "3"]
    assert slurm("sacct", "-n", "-S", "now-2days", "-E", "now-1day") == []
    assert slurm("sacct", "-nP", "-o", "jobid", "--job", "2.batch,1.0") == ["2.batch"]
    assert "Invalid job id" in slurm("squeue", "-j", 99, status=1)
    assert f"   StdOut={pool.folder}/slurm-1.out" in slurm("scontrol", "show", "job", 1)
    slurm("sbatch", "--wait", "--wrap", "exit 7", status=7)


def test_the_command_line_overrides_variables_and_they_the_script(pool, monkeypatch):
    pool.start(MACHINE)
    script = pool.folder / "job.sh"
    script.write_text("#!/bin/sh\n#SBATCH -H -J script -t 5 --mem 5 -p default\n")
    monkeypatch.setenv("SBATCH_TIMELIMIT", "7")
    monkeypatch.setenv("SBATCH_JOB_NAME", "variable")
    assert slurm("sbatch", "-J", "typed", script) == ["Submitted batch job 1"]
    assert slurm("squeue", "-ho", "%j %l %m %r") == ["typed 7:00 5M JobHeldUser"]
    assert "no node has more than 4,000" in slurm("sbatch", "--mem=1T", script, status=1)
    assert "no node has more than 4,000" in slurm("srun", "--mem=1T", "true", status=1)
    script.write_text("true\n")
    assert "first line must start with #!" in slurm("sbatch", script, status=1)


def test_a_model_of_gpu_is_refused_only_if_the_machine_lacks_it_busy_or_not(pool, gpus):
    pool.start("NUM_CPUS = 2")
    every = "--gres=gpu:h100:2"
    sbatch("sleep 1d", every)
    pool.reaches("1.0", JobStatus.RUNNING)
    gpus.change(0, pids=[1])
    sbatch("true", every)
    sbatch("true", "--gres=gpu:t4:2")
    said = slurm("sbatch", "--gres=gpu:h100:3", "--wrap", "true", status=1)
    assert "3 GPUs of one model, and no node has more than 2" in said


def test_a_script_that_cannot_start_has_failed(pool):
    pool.start(MACHINE)
    slurm("sbatch", "--wait", "-o", "logs/out", "--wrap", "true", status=1)
    assert slurm("squeue", "-t", "all", "-ho", "%T %r") == ["FAILED JobLaunchFailure"]


def test_an_array_is_listed_and_cancelled_in_parts(pool):
    pool.start(MACHINE)
    sbatch("sleep 1d", "--array=1-6%2", "-J", "sweep")
    sbatch("true", "--array=0", "--hold")
    listed = ["1_[3-6%2] PD JobArrayTaskLimit", "2_0 PD JobHeldUser", "1_1 R None", "1_2 R None"]
    eventually(lambda: slurm("squeue", "--me", "-ho", "%i %t %r") == listed)
    slurm("scancel", "1_[3,5]")
    slurm("scancel", "--name", "nobody's")
    assert slurm("squeue", "-hr", "-tpd", "-o%i", "-S-i") == ["2_0", "1_6", "1_4"]
    assert "a task is 12_3" in slurm("scancel", "1.1", status=1)
    assert "No job identification" in slurm("scancel", "", status=1)
    slurm("scancel", "-u", own_name(), "-t", "PENDING")
    assert slurm("squeue", "-ho%i") == ["1_1", "1_2"]


def test_a_waiting_job_has_the_expected_start_that_why_gives_or_its_begin(pool, monkeypatch):
    monkeypatch.setenv("SLURM_TIME_FORMAT", "%m/%d %H:%M:%S")
    pool.start(f"{MACHINE}NEGOTIATOR_RESERVATIONS = 1")
    reaches(sbatch("sleep 1d", "-c", "3", "-t", "60"), "RUNNING")
    sbatch("true", "--hold")
    sbatch("true", "--begin=2090-03-04T05:06:07")
    sbatch("true", "-c", "4", "--array=1-3")
    (start,) = eventually(lambda: re.findall("start by (.{14})", pool.run("why", "4.1").stdout))
    listed = [f"4_1 {start}", "3 03/04 05:06:07", "2 N/A", "4_[2-3] N/A"]
    assert slurm("squeue", "--start", "-ho", "%i %S") == listed
    assert start in slurm("squeue", "--start")[1]
    assert f"StartTime={start}" in "".join(slurm("scontrol", "show", "job", "4_1"))


def test_a_script_finds_srun_is_signalled_and_requeues_itself(pool):
    pool.start(MACHINE)
    (pool.folder / "job.sh").write_text(
        "#!/bin/bash\n#SBATCH -n 2 --open-mode append\n"
        "[ $SLURM_RESTART_COUNT ] && { srun -n1 -o log echo again; exit; }\n"
        "trap 'echo shell >> log; scontrol requeue $SLURM_JOB_ID; exit 1' USR2\n"
        'srun -o log bash -c \'trap "echo task" USR1; echo up'
        "\nuntil read -t1 <>fifo; do :; done' &\n"
        "wait\n"
    )
    os.mkfifo("fifo")
    pool.run("submit", "job.sh")
    pool.lines("log", 2)
    slurm("scancel", "--signal", "USR1", 1)
    pool.lines("log", 4)
    slurm("scancel", "-b", "-s", "SIGUSR2", 1)
    reaches(1, "COMPLETED")
    assert pool.lines("log") == ["up", "up", "task", "task", "shell", "again"]


def test_srun_from_a_shell_is_a_job_with_its_tasks(pool, monkeypatch):
    pool.start(MACHINE)
    put_on_path(pool.folder / "bin", monkeypatch)
    task = "read word; echo $word $CUDA_VISIBLE_DEVICES ${PWD##*/}; exit $SLURM_PROCID"
    done = shell(f"echo hi | srun -n2 --gpus-per-task 1 -l -D bin sh -c '{task}'", status=1)
    assert sorted(done.stdout.splitlines()) == ["0: hi G0 bin", "1: hi G1 bin"]
    assert done.stderr == f"srun: error: {HOST}: task 1: Exited with exit code 1\n"
    assert slurm("sacct", "-nPX", "-o", "jobname,ncpus,state") == ["sh|2|FAILED"]
    assert "time limit" in shell("salloc -t 0:01 sleep 1d < /dev/null", status=143).stderr


def test_queues_groups_and_the_machine_are_shown_and_steered(pool):
    pool.configure(SITE % own_name(), "pool.yaml")
    pool.start()
    assert slurm("sinfo") == [
        "PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST",
        f"short*       up    1:00:00      1   idle {HOST}",
        f"long         up   infinite      1   idle {HOST}",
    ]
    accounts = slurm("sacctmgr", "-n", "-s", "list", "user", own_name(), "format=account%256")
    assert [line.strip() for line in accounts] == ["mine"]
    assert "MaxTime=01:00:00" in slurm("scontrol", "-o", "show", "partition", "short")[0]
    assert slurm("scontrol", "show", "hostnames", "a,n[08-09]") == ["a", "n08", "n09"]

    slurm("scontrol", "update", f"NodeName={HOST}", "State=DRAIN", "Reason=new driver")
    sbatch("sleep 1d", "-t", "10")
    assert slurm("sinfo", "-hR", "-o", "%t %E") == ["drain new driver"]
    slurm("scontrol", "hold", 1)
    slurm("scontrol", "update", "JobId=1", "TimeLimit=+5", "NumCPUs=3")
    slurm("scontrol", "update", f"NodeName={HOST}", "State=RESUME")
    assert slurm("squeue", "-ho", "%l %C %r %a") == ["15:00 3 JobHeldUser mine"]
    slurm("scontrol", "release", 1)
    reaches(1, "RUNNING")
    assert slurm("sinfo", "-ho", "%T %C") == ["mixed 3/1/0/4"]
    assert "CPUAlloc=3 " in slurm("scontrol", "show", "node")[1]
