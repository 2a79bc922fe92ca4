"""What the scripts of other schedulers do in a running pool."""

import resource
import sys

import pytest

from negotiator.model.jobs import JobStatus
from tests.support.local_pools import eventually

GATE = "while [ ! -e go ]; do sleep 0.02; done"


def submit(pool, lines, *flags, status=0):
    (pool.folder / "job.sh").write_text(f"#!/bin/bash\n{lines}\n")
    return pool.run("submit", "--parsable", *flags, "job.sh", status=status).stdout.strip()


def test_a_script_runs_as_it_was_when_it_was_submitted(pool):
    pool.start()
    submit(pool, '#SBATCH -H\n[ "$1" ] || exec "$0" again\necho $1 >> ran')
    submit(pool, "printf 'a\rb' | wc -l >> ran", "--after", 1)
    (pool.folder / "tools").mkdir()
    (pool.folder / "tools/helper.py").write_text("word = 'beside'")
    program = f"#!{sys.executable}\nimport helper\nprint(helper.word, file=open('ran', 'a'))"
    (pool.folder / "tools/main.py").write_text(program)
    pool.run("submit", "--after", 2, "tools/main.py")
    (pool.folder / "tools/main.py").unlink()
    submit(pool, 'echo "$0" >> ran', "--after", 3)
    pool.run("release", 1)
    assert pool.lines("ran", 4) == ["again", "0", "beside", str(pool.folder / "job.sh")]


SHELL_BODY = f'echo "$0" "$@" >> ran\n{GATE}\n{"#" * 10_000}\necho first >> ran'


@pytest.mark.parametrize(
    "shebang",
    ["/bin/sh -e", "/bin/bash", "/usr/bin/env bash", "/usr/bin/env sh", "/usr/bin/env -S bash -eu"],
)
def test_a_running_script_has_its_own_name_and_is_safe_from_edits(pool, shebang):
    (script := pool.folder / "job.sh").write_text(f"#!{shebang}\n{SHELL_BODY}\n")
    pool.start().run("submit", "job.sh", "a b")
    pool.lines("ran")
    script.write_text(script.read_text().replace("first", "other"))
    (pool.folder / "go").touch()
    assert pool.lines("ran", 2) == [f"{script} a b", "first"]


def test_a_python_script_is_safe_from_an_edit_as_it_starts(pool):
    # This interpreter takes as long to start as the edit needs.
    (slow := pool.folder / "python3").write_text(
        f'#!/bin/sh\necho > ran; {GATE}; exec {sys.executable} "$@"\n'
    )
    slow.chmod(0o755)
    body = "import sys\nprint('first', __file__, *sys.argv, file=open('ran', 'a'))"
    (script := pool.folder / "job.py").write_text(f"#!{slow}\n{body}\n")
    pool.start().run("submit", "job.py", "a")
    pool.lines("ran")
    script.write_text(script.read_text().replace("first", "other"))
    (pool.folder / "go").touch()
    assert pool.lines("ran", 2)[1] == f"first {script} {script} a"


def test_a_script_that_asks_bash_for_its_path_is_told_the_original(pool):
    submit(pool.start(), 'echo "${BASH_SOURCE[0]}" > ran')
    assert pool.lines("ran") == [str(pool.folder / "job.sh")]


def test_a_script_that_asks_whether_it_is_sourced_is_told_that_it_is_not(pool):
    pool.start()
    probes = [
        "(return 0 2>/dev/null)",
        "(return) &>/dev/null",
        'f() { [ "${FUNCNAME[1]}" != main ]; }; f',
        '[ "$(caller)" != "0 NULL" ]',
    ]
    for probe in probes:
        submit(pool, f"if {probe}; then echo sourced; else echo run; fi >> ran", "--wait")
    assert pool.lines("ran", len(probes)) == ["run"] * len(probes)


@pytest.mark.parametrize("directive", ["", "#SBATCH -J fit"])
def test_a_python_script_is_the_main_module_to_its_workers_and_until_it_exits(pool, directive):
    (pool.folder / "tools").mkdir()
    (pool.folder / "tools/helper.py").write_text("word = 'beside'")
    (pool.folder / "tools/main.py").write_text(f"""#!{sys.executable} -Werror
{directive}
import atexit, multiprocessing, pickle, helper
def word():
    return helper.word
if __name__ == "__main__":
    atexit.register(lambda: print(pickle.loads(pickle.dumps(word))()))
    with multiprocessing.get_context("spawn").Pool(1) as workers:
        print(workers.apply(word))
""")
    (pool.folder / "link.py").symlink_to("tools/main.py")
    pool.start().run("submit", "--wait", "-o", "out", "link.py")
    assert pool.lines("out") == ["beside", "beside"]


def test_the_queue_shows_a_python_script_and_not_how_its_copy_is_run(pool):
    script = pool.folder / "it's here/fit.py"
    script.parent.mkdir()
    script.write_text("#!/usr/bin/env python3\n")
    pool.start().run("submit", "--hold", script, "fast")
    shown = f"env python3 {pool.folder}/it''''s' 'here/fit.py fast"
    assert shown in pool.run("q", "-nobatch").stdout


def test_a_script_of_megabytes_is_copied_too(pool):
    pool.start()
    data = 'a "quoted" \\ é\t$(x)\n' * 150_000
    submit(pool, f"cat > data <<'END'\n{data}END", "--hold")
    submit(pool, "true")
    pool.run("release", 1)
    pool.finish()
    assert (pool.folder / "data").read_text() == data


@pytest.mark.parametrize("directive", ["SBATCH -a 3-7%2", "BSUB -J a[3-7]%2 -n 2"])
def test_an_array_keeps_to_its_cap_and_a_task_has_one_number(pool, directive):
    pool.start("NUM_CPUS = 16")
    submit(pool, f"#{directive}\necho task $NEGOTIATOR_JOB_INDEX; {GATE}")
    pool.run("reschedule")
    assert pool.running() == ["1.3", "1.4"]
    assert "array_1.at_most_2" in pool.run("why", "1_5").stdout
    pool.lines("negotiator-1.4.out")
    assert pool.run("logs", "1_4").stdout == "task 4\n"
    pool.run("rm", "1[4]")
    eventually(lambda: pool.running() == ["1.3", "1.5"])
    (pool.folder / "go").touch()
    pool.finish()
    (pool.folder / "go").unlink()
    pool.run("rerun", 1)
    pool.run("reschedule")
    assert pool.running() == ["2.3", "2.4"]
    assert pool.job("2.3")["ConcurrencyLimits"] == "array_2.at_most_2"


def test_no_expression_takes_a_place_under_the_cap_of_an_array(pool):
    pool.start("NUM_CPUS = 4\nDB_LIMIT = 2")
    submit(pool, f"#SBATCH -H -a 0-1%1\n{GATE}")
    for condition in ("TARGET.Cpus > 0", "JobPrio > 0"):
        limits = f'concurrency_limits_expr = {condition} ? "db, Array_1.at_most_1" : "db:9"'
        pool.sleepers(1, limits)
    pool.run("prio", "+1", 3)
    pool.run("reschedule")
    pool.run("release", 1)
    pool.sleepers(1, "concurrency_limits = db")
    pool.run("reschedule")
    assert pool.running() == ["1.0", "2.0", "3.0"]


def test_a_job_inherits_nothing_of_the_job_that_submitted_it(pool):
    pool.start("NUM_CPUS = 4")
    shown = (
        "$OMP_NUM_THREADS $MKL_NUM_THREADS ${SLURM_ARRAY_TASK_ID-${PMI_FD-none}} $(ls -d $TMPDIR)"
    )
    (pool.folder / "child.sh").write_text(f"#!/bin/sh\n#SBATCH -n 3 -o child\necho {shown}\n")
    nested = f"MKL_NUM_THREADS=2 {sys.executable} -m negotiator submit --after 1 child.sh"
    submit(pool, f"#PBS -J 7-7 -l wd\nSLURM_ARRAY_TASK_ID=7 PMI_FD=5 {nested}")
    *counts, temporary = pool.lines("child")[0].split()
    assert counts == ["3", "2", "none"]
    assert temporary.startswith(str(pool.home.folder))


def test_a_job_has_the_limits_umask_and_node_file_that_its_scheduler_would_give_it(pool):
    pool.start("NUM_CPUS = 4")
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (777, before[1]))
    try:
        submit(pool, "#SBATCH -o slurm\nulimit -n")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    asked = "-joe -o pbs -W umask=027 -l select=1:ncpus=4:mpiprocs=2,cput=90"
    submit(pool, f"#PBS {asked}\necho $(ulimit -t) $(umask) $(wc -l < $PBS_NODEFILE)")
    assert (pool.lines("slurm"), pool.lines("pbs")) == (["777"], ["90 0027 2"])


def test_a_pbs_script_starts_at_home_unless_it_says_otherwise(pool, monkeypatch):
    (own := pool.folder / "own").mkdir()
    monkeypatch.setenv("HOME", str(own))
    pool.start()
    submit(pool, "#PBS -N a\npwd; cd $PBS_O_WORKDIR; pwd")
    submit(pool, "#PBS -l wd\npwd")
    submit(pool, f"#PBS -d {pool.home.folder} -o third\npwd")
    assert pool.lines("negotiator-1.0.out", 2) == [str(own), str(pool.folder)]
    assert pool.lines("negotiator-2.0.out") == [str(pool.folder)]
    assert pool.lines("third") == [str(pool.home.folder)]


@pytest.mark.parametrize(
    ("lines", "at_home"),
    [("#PBS -l wd=false", True), ("#PBS -l wd=true", False), (": <<END\n#PBS -N a\nEND", False)],
)
def test_only_pbs_lines_that_count_move_a_script(pool, monkeypatch, lines, at_home):
    (own := pool.folder / "own").mkdir()
    monkeypatch.setenv("HOME", str(own))
    submit(pool.start(), f"{lines}\npwd")
    assert pool.lines("negotiator-1.0.out") == [str(own if at_home else pool.folder)]


def test_lsf_appends_to_one_stream_and_writes_over_the_other(pool):
    pool.start()
    for _ in range(2):
        submit(pool, "#BSUB -o out -eo err -K\necho out; echo err >&2")
    assert (pool.lines("out"), pool.lines("err")) == (["out", "out"], ["err"])


def test_the_warning_signal_reaches_the_shell_or_else_the_steps(pool):
    pool.start("NUM_CPUS = 2")
    step = "trap 'echo step $SLURM_JOB_NAME >> told; exit' USR1; while :; do sleep 0.05; done"
    body = "trap 'echo shell $SLURM_JOB_NAME >> told; exit' USR1\nSLURM_STEP_ID=0 sh step &\nwait"
    (pool.folder / "step").write_text(step)
    submit(pool, f"#SBATCH -J one -t 5 --signal=B:USR1@297\n{body}")
    submit(pool, f"#SBATCH -J two -t 5 --signal=USR1@297\n{body}")
    pool.finish()
    assert sorted(pool.lines("told")) == ["shell one", "step two"]


def test_an_exclusive_job_waits_for_the_whole_machine_and_gets_it(pool):
    pool.start("NUM_CPUS = 4\nMACHINE_RESOURCE_GPUs = 2\nFast = true\nSTARTD_ATTRS = Fast")
    submit(pool, GATE)
    pool.reaches("1.0", JobStatus.RUNNING)
    shown = "echo $SLURM_CPUS_ON_NODE $SLURM_GPUS_ON_NODE"
    submit(pool, f"#SBATCH --exclusive --mem=0 -C fast -o all\n{shown}")
    pool.run("reschedule")
    assert pool.running() == ["1.0"]
    (pool.folder / "go").touch()
    assert pool.lines("all") == ["4 2"]
    submit(pool, "#BSUB -x -n 2 -o lsf\necho $LSB_DJOB_NUMPROC $(wc -w <<< $LSB_HOSTS)")
    assert (pool.lines("lsf"), pool.job("3")["CpusProvisioned"]) == (["2 2"], 4)


def test_a_job_that_may_not_be_requeued_is_removed_if_it_is_preempted(pool):
    pool.start("NUM_CPUS = 1\nRANK = TARGET.JobPrio")
    submit(pool, f"#SBATCH --no-requeue -o ran\necho once; {GATE}")
    pool.lines("ran")
    submit(pool, "true", "--priority", 5)
    assert "may not be requeued" in pool.reaches("1.0", JobStatus.REMOVED)["RemoveReason"]


def test_wait_exits_with_the_highest_code_of_the_tasks(pool):
    pool.start()
    assert submit(pool, "exit $SLURM_ARRAY_TASK_ID", "--array", "0,3,2", "--wait", status=3) == "1"
    submit(pool, "#SBATCH --wait\nkill -9 $$", status=1)
    pool.run("submit", "--wait", "--wrap", "true")


def test_as_in_slurm_a_script_that_cannot_start_fails_and_can_be_rerun(pool):
    pool.start()
    submit(pool, "#SBATCH -H -o logs/out\necho ran")
    submit(pool, "#SBATCH -d afternotok:1 -o after\necho after")
    pool.run("release", 1)
    assert "logs/out as standard output" in pool.run("wait", 1, status=1).stderr
    assert pool.lines("after") == ["after"]
    assert "could not start: Cannot open" in pool.run("logs", 1, status=1).stderr
    assert (
        "could not start"
        in pool.run("submit", "--wait", "-o", "logs/o", "--wrap", ":", status=1).stderr
    )
    (pool.folder / "logs").mkdir()
    pool.run("rerun", "--failed", 1)
    assert pool.lines("logs/out") == ["ran"]


def test_a_job_that_would_miss_its_deadline_does_not_start(pool):
    pool.start("NUM_CPUS = 2\nDEFAULT_JOB_TIME = 2h")
    submit(pool, f"#SBATCH --deadline=now+1hour\n{GATE}")
    submit(pool, f"#SBATCH --deadline=now+1hour -t 30\n{GATE}")
    pool.run("reschedule")
    assert pool.running() == ["2.0"]


def test_a_job_whose_cores_were_edited_is_told_of_no_more_memory_than_it_has(pool):
    pool.start("NUM_CPUS = 4")
    submit(
        pool,
        "#SBATCH -H --mem-per-cpu=50 -o told\necho ${SLURM_MEM_PER_CPU-no} $SLURM_MEM_PER_NODE",
    )
    pool.run("edit", 1, "--cpus", 4)
    pool.run("release", 1)
    assert pool.lines("told") == ["no 50"]
