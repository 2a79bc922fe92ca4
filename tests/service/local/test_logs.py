"""What becomes of a job's output when it runs again, and who may read what of a job."""

import os
import pwd
import stat
from pathlib import Path

import psutil
import pytest

from negotiator.model.jobs import JobStatus
from negotiator.pools.local.admission import Caller
from negotiator.service.local import control
from negotiator.service.local.client import Client
from tests.service.local.test_access import connect_as, needs_root, submit

RESUMING = "if [ -e saved ]; then echo resumed; else echo first; echo >saved; sleep 1d; fi"
NAMING = "echo output of $NEGOTIATOR_JOB_ID; exit 3"


def read(pool, name):
    return (pool.folder / name).read_text()


def hold_and_release(pool):
    pool.lines("saved")
    pool.run("hold", 1)
    pool.run("release", 1)
    pool.finish()


@pytest.mark.parametrize("flags", [[], ["-o", "negotiator-1.0.out"]])
def test_a_commands_log_survives_a_release(pool, flags):
    pool.start().run("submit", *flags, "--", RESUMING)
    hold_and_release(pool)
    assert read(pool, "negotiator-1.0.out") == pool.run("logs", 1).stdout == "first\nresumed\n"


@pytest.mark.parametrize(
    ("flags", "script", "name"),
    [
        ([], "", "negotiator-1.0.out"),
        (["--count", 2], "", "negotiator-1.1.out"),
        ([], "#SBATCH -o ./", "slurm-1.out"),
        ([], "#PBS -N fit -o out", "fit.e1"),
    ],
)
def test_a_file_from_an_earlier_pool_is_not_lost_to_a_job_with_its_number(
    pool, flags, script, name
):
    (pool.folder / name).write_text("old\n")
    pool.start().run("submit", *flags, input=f"#!/bin/sh\n{script}\necho new >&2")
    pool.finish()
    assert (read(pool, f"{name}.~1~"), read(pool, name)) == ("old\n", "new\n")
    assert "old" not in pool.run("logs", 1).output


def test_jobs_that_are_told_to_share_a_file_are_warned_and_make_no_backups(pool):
    (pool.folder / "out1").write_text("old\n")
    said = pool.start().run("submit", "--count", 2, "-o", "out%j", "--", "echo", "new").stderr
    pool.finish()
    assert "every job writes over out%j" in said
    assert [path.read_text() for path in pool.folder.glob("out*")] == ["new\n"]


def test_a_commands_log_survives_a_preemption(pool):
    pool.start('NUM_CPUS = 1\nRANK = TARGET.JobBatchName =?= "urgent"')
    pool.run("submit", "--", RESUMING)
    pool.lines("saved")
    pool.run("submit", "--name", "urgent", "--", "true")
    pool.finish()
    assert read(pool, "negotiator-1.0.out") == "first\nresumed\n"


def test_a_submit_files_next_run_gets_a_clean_file_beside_a_backup(pool):
    pool.start().script(RESUMING, "output = out", "error = out")
    hold_and_release(pool)
    assert (read(pool, "out.~1~"), read(pool, "out")) == ("first\n", "resumed\n")
    assert pool.run("logs", 1).stdout == "first\nresumed\n"


def test_a_job_that_asks_for_it_has_its_log_erased(pool):
    pool.start().run("submit", input=f"#!/bin/sh\n#SBATCH -o out --open-mode=truncate\n{RESUMING}")
    hold_and_release(pool)
    assert [path.read_text() for path in pool.folder.glob("out*")] == ["resumed\n"]


def test_a_rerun_writes_to_files_of_its_own_number(pool):
    pool.start().run("submit", "--count", 2, "--name", "fit", "-e", "%x-%j_%a%%", "--", NAMING)
    pool.finish()
    pool.run("rerun", "1.1")
    pool.finish()
    assert read(pool, "negotiator-1.1.out") == pool.run("logs", 1.1).stdout == "output of 1.1\n"
    assert read(pool, "negotiator-2.1.out") == pool.run("logs", 2).stdout == "output of 2.1\n"
    assert (pool.folder / "fit-2_1%").exists()


@pytest.mark.parametrize("from_submit_file", [False, True])
def test_a_rerun_to_the_same_file_keeps_each_jobs_output_apart(pool, from_submit_file):
    if from_submit_file:
        pool.start().script(NAMING, "output = out")
    else:
        pool.start().run("submit", "-o", "out", "--", NAMING)
    for job in (1, 2):
        pool.finish()
        pool.run("rerun", job)
    pool.finish()
    for job in (1, 2, 3):
        assert pool.run("logs", job).stdout == f"output of {job}.0\n"


def test_logs_never_shows_what_another_job_wrote_to_the_same_file(pool):
    pool.start()
    for _ in range(2):
        pool.run("submit", "-o", "out", "--", NAMING)
        pool.finish()
    pool.run("submit", "-o", "out", "--hold", "--", NAMING)
    assert "written over" in pool.run("logs", 1, status=1).stderr
    assert pool.run("logs", 2).stdout == "output of 2.0\n"
    assert "has not written" in pool.run("logs", 3, status=1).stderr


@needs_root
def test_an_administrator_reads_a_log_as_its_user_and_as_text(pool):
    pool.start("NUM_CPUS = 1", own_process=True)
    (own := pool.folder / "own").mkdir()
    os.chown(own, pwd.getpwnam("nobody").pw_uid, -1)
    (secret := pool.folder / "secret").write_text("root's\n")
    secret.chmod(0o600)
    with connect_as("nobody") as client:
        arguments = r"-c 'printf \\033c\\n; sleep 1d'"
        submit(client, Cmd="/bin/sh", Arguments=arguments, Iwd=str(own), Out="out")
    pool.lines("own/out")
    pool.run("reschedule")
    assert pool.run("logs", 1).stdout == "\\x1bc\n"
    (own / "out").unlink()
    (own / "out").symlink_to(secret)
    refused = pool.run("logs", 1, status=1)
    assert (refused.stdout, "Permission denied" in refused.stderr) == ("", True)


@pytest.mark.parametrize("umask", [0o077, 0o002])
def test_a_job_has_its_submitters_umask(pool, umask):
    pool.start(own_process=True)
    before = os.umask(umask)
    try:
        pool.script("touch made", "output = out", "log = events", "should_transfer_files = YES")
    finally:
        os.umask(before)
    pool.finish()
    modes = {
        stat.S_IMODE((pool.folder / name).stat().st_mode) for name in ("made", "out", "events")
    }
    assert modes == {0o666 & ~umask}


def test_a_script_is_hidden_from_other_users_and_from_ps(pool, monkeypatch):
    pool.start("NUM_CPUS = 1")
    pool.run("submit", input="#!/bin/sh\nTOKEN=secret\necho $$ > pid; sleep 1d\n")
    pool.run("submit", "--", "TOKEN=secret; true")
    pool.run("submit", "--commands", "-", input="true\nTOKEN=secret true\n")
    pool.submit("shell = TOKEN=secret true\nqueue")
    for command in (["bash", "-e", "-u", "-o", "pipefail", "-c"], ["perl", "-e"], ["awk"]):
        pool.run("submit", "--", *command, "TOKEN=secret true")
    pool.run("submit", "--", "echo", "-n", "public")
    process = psutil.Process(int(pool.lines("pid")[0]))
    assert "secret" not in str(process.cmdline())
    assert Path(process.cmdline()[-1]).stat().st_mode & 0o077 == 0
    assert pool.run("q", "-l").stdout.count("TOKEN=secret") == 7
    pool.run("rm", 4)

    monkeypatch.setattr(control, "Caller", lambda *_: Caller(54321, 54321, "stranger"))
    with Client.connect() as client:
        everything = [client.call("state"), client.call("snapshot"), *map(str, client.history())]
    assert "secret" not in str(everything) + pool.run("q", "-l").stdout
    assert "-n public" in pool.run("q", "-l").stdout
    monkeypatch.setattr(control, "Caller", Caller)


def test_a_piped_script_gets_its_arguments_and_imports_from_the_jobs_folder(pool):
    (pool.folder / "helper.py").write_text("WORD = 'imported'")
    pool.start().run("submit", "-", "one", input="#!/bin/sh\necho $1 '$(x) $$(y) \"\\'\n")
    script = "#!/usr/bin/env python3\nimport sys, helper\nprint(helper.WORD, __name__, sys.argv[1])"
    pool.run("submit", "-", "two", input=script)
    assert pool.reaches("1.0", JobStatus.COMPLETED) and pool.reaches("2.0", JobStatus.COMPLETED)
    assert pool.run("logs", 1).stdout == 'one $(x) $$(y) "\\\n'
    assert pool.run("logs", 2).stdout == "imported __main__ two\n"
