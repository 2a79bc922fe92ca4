"""Real processes, from their start to their end."""

import json
import re
import signal

import pytest

from negotiator.model.jobs import JobStatus
from tests.support.local_pools import eventually, is_alive

#: Leaves a process in a session of its own that ignores the polite signal, and notes that signal.
STUBBORN = """
(setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 1d' &)
trap 'echo asked >> polite; exit 0' TERM
echo $$ >> pids
sleep 1d & wait
"""


def events(pool, name="log"):
    return re.findall(r"^(\d{3}) \(", (pool.folder / name).read_text(), re.MULTILINE)


def test_a_job_has_its_folder_environment_streams_and_exit_code(pool):
    pool.start("NUM_CPUS = 2")
    (pool.folder / "work").mkdir()
    (pool.folder / "work" / "in").write_text("fed\n")
    pool.script(
        'pwd; echo "$1|$2|$COLOUR"; cat; echo oops >&2; exit 3',
        "initialdir = work",
        "arguments = \"one 'two words'\"",
        'environment = "COLOUR=$$(OpSys)"',
        *("input = in", "output = out", "error = err", "log = ../log"),
    )
    assert pool.run("wait", "log").stdout == "All jobs done.\n"
    assert pool.lines("work/out") == [f"{pool.folder}/work", "one|two words|LINUX", "fed"]
    assert pool.lines("work/err") == ["oops"]
    [ad] = json.loads(pool.run("history", "--json").stdout)
    assert (ad["JobStatus"], ad["ExitCode"], ad["NumJobStarts"]) == (4, 3, 1)
    assert events(pool) == ["000", "001", "005"]
    assert "\t(1) Normal termination (return value 3)" in pool.lines("log")
    assert list(pool.home.runs.iterdir()) == []


def test_a_bare_command_keeps_the_callers_environment_and_saves_both_streams(pool, monkeypatch):
    monkeypatch.setenv("COLOUR", 'it\'s "grün"')
    pool.start()
    pool.run("submit", "--", "sh", "-c", 'echo "$COLOUR"\necho two >&2; echo three; kill -USR1 $$')
    pool.finish()
    ad = pool.job("1.0")
    assert pool.lines(ad["Out"]) == ['it\'s "grün"', "two", "three"]
    assert (ad["ExitBySignal"], ad["ExitSignal"]) == (True, signal.SIGUSR1)


def test_a_job_inherits_no_file_and_no_ignored_signal(pool):
    pool.start()
    pool.script("grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd", "output = out")
    pool.finish()
    blocked, ignored, *files = pool.lines("out")
    assert [int(mask.split()[1], 16) % 2**31 for mask in (blocked, ignored)] == [0, 0]
    assert files == ["0", "1", "2", "3"]


@pytest.mark.parametrize(("command", "status"), [("rm", 3), ("hold", 5)])
def test_rm_and_hold_end_the_whole_tree_politely_first(pool, command, status):
    pool.start("KILLING_TIMEOUT = 1")
    pool.script(STUBBORN)
    pids = list(map(int, pool.lines("pids", 2)))
    pool.run(command, "1.0")
    eventually(lambda: not pool.service.pool.runs)
    assert not any(map(is_alive, pids))
    assert pool.lines("polite") == ["asked"]
    assert pool.job("1.0")["JobStatus"] == status


def test_a_job_leaves_no_process_behind(pool):
    pool.start()
    pool.script("setsid sleep 1d & echo $! > pid")
    pool.finish()
    assert not is_alive(int(pool.lines("pid")[0]))
    assert pool.job("1.0")["ExitCode"] == 0


def test_a_job_released_while_it_is_still_ending_never_runs_twice_at_once(pool):
    pool.start("NUM_CPUS = 2\nKILLING_TIMEOUT = 1")
    pool.script("trap '' TERM; echo $$ >> pids; exec sleep 1d", "log = log")
    [first] = pool.lines("pids")
    pool.run("hold", "1", "-reason", "two\nlines")
    pool.run("release", "-all")
    pool.lines("pids", 2)
    assert not is_alive(int(first))
    assert eventually(lambda: events(pool)[4:]) and events(pool) == [
        "000",
        "001",
        "012",
        "013",
        "004",
        "001",
    ]
    assert "\ttwo lines" in pool.lines("log")


def test_a_preempted_job_ends_before_its_successor_starts_and_then_runs_again(pool):
    pool.start("NUM_CPUS = 1\nRANK = Urgent =?= true")
    pool.script(
        "[ -e order ] && exit 0\ntrap 'sleep 0.2; echo left >> order; exit' TERM\n"
        "echo up > started; sleep 1d & wait",
        "log = log",
    )
    pool.lines("started")
    pool.script("echo came >> order", "+Urgent = true")
    pool.finish()
    assert pool.lines("order") == ["left", "came"]
    assert events(pool) == ["000", "001", "004", "001", "005"]
    assert pool.job("1.0")["NumJobStarts"] == 2


def test_a_job_that_cannot_start_is_held_with_the_reason(pool):
    pool.start("NUM_CPUS = 1")
    (pool.folder / "dir").mkdir()
    (pool.folder / "in").touch()
    for line in ("initialdir = dir", "output = dir/out", "input = in", "args = $$(Nothing)", ""):
        pool.script("true", line, "hold = true")
    for name in ("in", "script4.sh", "dir/out"):
        (pool.folder / name).unlink(missing_ok=True)
    (pool.folder / "dir").rmdir()
    pool.run("release", "-all")
    held = [pool.reaches(f"{cluster}.0", JobStatus.HELD) for cluster in range(1, 6)]
    assert [ad["HoldReasonCode"] for ad in held] == [14, 7, 8, 6, 6]
    assert held[1]["HoldReason"].endswith("dir/out as standard output: No such file or directory")
    assert "$$(Nothing) has no value" in held[3]["HoldReason"]
    assert {ad["NumJobStarts"] for ad in held} == {0}


def test_a_job_is_held_for_passing_its_time_or_the_memory_that_it_asked_for(pool):
    pool.start("NUM_CPUS = 3")
    hungry = "x=$(head -c 20000000 /dev/zero | tr '\\0' a); sleep 1d"
    pool.script(hungry, "request_memory = 10")
    pool.sleepers(1, "allowed_execute_duration = 1")
    assert "more than the 10 it asked for" in pool.reaches("1.0", JobStatus.HELD)["HoldReason"]
    assert pool.reaches("2.0", JobStatus.HELD)["HoldReasonCode"] == 47


def test_retries_and_exit_policies(pool):
    pool.start("NUM_CPUS = 3")
    pool.script("exit 1", "max_retries = 2")
    pool.script("[ -e seen ] || { touch seen; exit 1; }", "max_retries = 5")
    pool.script("exit 9", "on_exit_hold = ExitCode == 9", 'on_exit_hold_reason = "nine"')
    done = [pool.reaches(job, JobStatus.COMPLETED) for job in ("1.0", "2.0")]
    assert [(ad["NumJobStarts"], ad["ExitCode"]) for ad in done] == [(3, 1), (2, 0)]
    assert pool.reaches("3.0", JobStatus.HELD)["HoldReason"] == "nine"


def test_periodic_expressions_hold_release_and_remove(pool):
    pool.start("PERIODIC_EXPR_INTERVAL = 1\nNUM_CPUS = 2")
    pool.sleepers(
        1,
        "log = log",
        "periodic_hold = RemoteWallClockTime > 0 && NumHolds == 0",
        "periodic_release = true",
        "periodic_remove = NumJobStarts == 2",
    )
    pool.sleepers(1, "periodic_release = true")
    pool.run("hold", "2")
    pool.run("wait", "1")
    assert events(pool) == ["000", "001", "012", "013", "001", "009"]
    assert pool.job("2.0")["JobStatus"] == JobStatus.HELD


def test_a_job_on_several_hosts_starts_once_and_is_told_them(pool):
    pool.configure("hosts:\n  - {name: 'n[1-2]', cpus: 2, memory: 1GB}\n", "pool.yaml")
    pool.start()
    command = "echo $LSB_MCPU_HOSTS; cat $PBS_NODEFILE"
    pool.run("submit", "-l", "nodes=2:ppn=2", "--", "sh", "-c", command)
    pool.finish()
    assert pool.lines(pool.job("1.0")["Out"]) == ["n1 2 n2 2", "n1", "n1", "n2", "n2"]


def test_one_machine_refuses_a_job_for_several_nodes_and_runs_one_that_may_share_it(pool):
    pool.start("NUM_CPUS = 4")
    for words in ("-l nodes=2:ppn=1", "-n 4 -R span[ptile=2]", "-l select=1+1 -l place=scatter"):
        for dry in ([], ["--dry-run"]):
            refusal = pool.run("submit", *dry, *words.split(), "--", "true", status=1).stderr
            assert "asks for 2 nodes, and in this pool a job has one" in refusal
    for words in ("-n 4", "-n 2 -R span[ptile=4]", "-l select=2:ncpus=2"):
        pool.run("submit", "--wait", *words.split(), "--", "true")
    pool.run("submit", "--wait", "-n2", "-R", "{span[ptile=1]} || {span[hosts=1]}", "--", "true")


@pytest.mark.parametrize(
    "line", ["on_exit_remove = A14 < 0", "on_exit_hold = A14 < 0", "arguments = $$([A14])"]
)
def test_a_job_whose_start_or_exit_is_costly_to_evaluate_is_held(pool, line):
    doubling = [f"+A{n} = A{n - 1} + A{n - 1}" for n in range(1, 15)]
    pool.start().script("true", "+A0 = 1", *doubling, line)
    assert "over 20,000 steps" in pool.reaches("1.0", JobStatus.HELD)["HoldReason"]
