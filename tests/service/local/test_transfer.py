"""Jobs that work on copies. What is copied, and where to, is as HTCondor 23.9.6 did it."""

import os
import pwd
from unittest.mock import patch

import pytest

from negotiator.model.jobs import JobStatus
from negotiator.pools.local import scratch
from tests.service.local.test_access import connect_as, needs_root, submit
from tests.support.local_pools import eventually

YES = "should_transfer_files = YES"
LISTING = "find . -type f -not -name '.job.*' | LC_ALL=C sort | xargs"


@pytest.fixture
def work(pool):
    """The jobs' folder, with some inputs."""
    folder = pool.folder / "work"
    for name in ("in.txt", "stdin.txt", "data/a", "data/deep/b", "other/o"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name}\n")
    (folder / "link").symlink_to("in.txt")
    pool.start("NUM_CPUS = 2")
    return folder


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "out")
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def run(pool, body, *lines, count=1):
    pool.script(body, "initialdir = work", "output = out", *lines, count=count)


@pytest.mark.parametrize("should", [YES, ""])
def test_each_job_tidies_only_its_own_copies(pool, work, should):
    before = files(work)
    body = (
        'echo $1 > mine; sleep 0.1; cat mine in.txt > result$1; [ "$PWD" = $_CONDOR_SCRATCH_DIR ]'
    )
    inputs = "transfer_input_files = in.txt, data"
    run(pool, f"{body} && rm -r mine in.txt data", should, inputs, "args = $(Process)", count=2)
    pool.finish()
    assert files(work) == before | {"result0": "0\nin.txt\n", "result1": "1\nin.txt\n"}
    assert list(pool.home.execute.iterdir()) == []


@pytest.mark.parametrize("lines", [[], ["should_transfer_files = NO"], [YES, "universe = local"]])
def test_a_job_that_transfers_nothing_runs_in_its_own_folder(pool, work, lines):
    run(
        pool, "pwd; touch $_CONDOR_SCRATCH_DIR/x && chmod 0 $_CONDOR_SCRATCH_DIR && echo ok", *lines
    )
    pool.finish()
    assert pool.lines("work/out") == [str(work), "ok"]
    assert list(pool.home.execute.iterdir()) == []


@pytest.mark.parametrize(
    ("lines", "seen"),
    [
        (
            ["transfer_input_files = in.txt, data, other/, link", "input = stdin.txt"],
            "./data/a ./data/deep/b ./in.txt ./link ./o ./script0.sh ./stdin.txt",
        ),
        (
            ["transfer_input_files = data/deep/b, other/", "preserve_relative_paths = true"],
            "./data/deep/b ./other/o ./script0.sh",
        ),
        (["transfer_input_files = data/deep/b", "transfer_executable = false"], "./b"),
    ],
)
def test_where_inputs_arrive(pool, work, lines, seen):
    run(pool, LISTING, YES, *lines)
    pool.finish()
    assert pool.lines("work/out") == [seen]


MAKE = "mkdir -p sub/y r; for f in new .hid sub/k sub/y/x r/z; do echo made > $f; done"


@pytest.mark.parametrize(
    ("ending", "lines", "back"),
    [
        ("ln -s new lnk; ln -s sub dl; mkfifo p; echo >> $0", [], ["new", ".hid", "lnk"]),
        ("echo made > a", ["transfer_input_files = data/"], ["new", ".hid", "a"]),
        ("kill -9 $$", [], ["new", ".hid"]),
        ("", ['transfer_output_files = ""'], []),
        ("", ["transfer_output_files = sub/y, r/, new, sub/k"], ["y/x", "z", "new", "k"]),
        (
            "",
            ["transfer_output_files = sub/y, sub/k", "preserve_relative_paths = true"],
            ["sub/y/x", "sub/k"],
        ),
        (
            "",
            [
                "transfer_output_files = new, sub/k, r, .hid",
                r'transfer_output_remaps = "new = data/n\=1; k=made/up/k ; r = s; .hid=/dev/null"',
            ],
            ["data/n=1", "made/up/k", "s/z"],
        ),
        (
            "",
            ["transfer_output_files = new, sub", 'transfer_output_remaps = "new=res/; sub/k=k2"'],
            ["res/new", "k2", "sub/y/x"],
        ),
        (
            "exit 3",
            ["when_to_transfer_output = ON_SUCCESS", "success_exit_code = 0", "max_retries = 0"],
            [],
        ),
    ],
)
def test_which_outputs_come_back(pool, work, ending, lines, back):
    before = files(work)
    run(pool, f"{MAKE}; {ending}", YES, *lines)
    pool.finish()
    assert files(work) == before | dict.fromkeys(back, "made\n")


def test_a_job_that_only_lists_inputs_keeps_its_program_in_place_and_gets_all_back(pool, work):
    before = files(work)
    run(pool, f"{MAKE}; echo $0; rm -r data/a", "transfer_input_files = data")
    pool.finish()
    made = ["new", ".hid", "sub/k", "sub/y/x", "r/z"]
    assert files(work) == before | dict.fromkeys(made, "made\n")
    assert pool.lines("work/out") == [str(pool.folder / "script0.sh")]


@pytest.mark.parametrize(
    ("outputs", "back"),
    [
        ("./new, sub/y", ["new", "y/x", ".hid", "sub/k", "r/z"]),
        ("in.txt, r/", ["in.txt", "link", "z", "new", ".hid", "sub/k", "sub/y/x"]),
        ('""', ["new", ".hid", "sub/k", "sub/y/x", "r/z"]),
    ],
)
def test_by_default_a_list_of_outputs_loses_no_other_file_and_spoils_no_input(
    pool, work, outputs, back
):
    before = files(work)
    lists = "transfer_input_files = in.txt, data", f"transfer_output_files = {outputs}"
    run(pool, f"{MAKE}; echo made > in.txt; rm -r data", *lists)
    pool.finish()
    assert files(work) == before | dict.fromkeys(back, "made\n")


@pytest.mark.parametrize(
    ("should", "kept"),
    [
        ("", {"part": "made\n"}),
        (YES, {}),
        ("when_to_transfer_output = ON_SUCCESS\nsuccess_exit_code = 0", {}),
    ],
)
def test_by_default_a_job_that_is_stopped_keeps_what_it_has_made(pool, work, should, kept):
    before = files(work)
    run(pool, "echo made > part; echo; sleep 99", should, "transfer_output_files = result, part")
    pool.lines("work/out")
    pool.run("rm", 1)
    pool.finish()
    assert files(work) == before | kept


@pytest.mark.parametrize(
    ("stop", "status", "code"),
    [
        (["rm", 1], JobStatus.REMOVED, None),
        (["hold", 1], JobStatus.HELD, 1),
        (["drain", "--requeue"], JobStatus.HELD, 12),
        (["edit", 1, "--time", "1s"], JobStatus.HELD, 12),
    ],
)
def test_a_stopped_jobs_files_that_cannot_come_back_are_kept(pool, work, stop, status, code):
    """A folder is in the way of `other`."""
    listed = "transfer_output_files = not-yet"
    run(pool, "echo made | tee other > part; echo; sleep 99", listed, "error = err")
    pool.lines("work/out")
    pool.run(*stop)
    name = "HoldReason" if code else "RemoveReason"
    ad = eventually(lambda: "output other" in (ad := pool.job("1.0")).get(name, "") and ad)
    assert (ad["JobStatus"], ad.get("HoldReasonCode")) == (status, code)
    assert ad["NumHolds"] == bool(code)
    said = pool.run("logs", "1.0").output
    pool.stop()
    [kept] = pool.home.execute.iterdir()
    assert str(kept) in ad[name]
    assert str(kept) in said
    assert (kept / "other").read_text() == (work / "part").read_text() == "made\n"


def test_a_read_only_input_may_be_named_twice_and_a_private_output_stays_private(pool, work):
    (work / "in.txt").chmod(0o444)
    (work / "stdin.txt").chmod(0o600)
    run(pool, "cat > stdin.txt", YES, "input = in.txt", "transfer_input_files = in.txt")
    pool.finish()
    assert (work / "stdin.txt").read_text() == "in.txt\n"
    assert (work / "stdin.txt").stat().st_mode & 0o777 == 0o600


def test_two_outputs_for_one_name_hold_the_job(pool, work):
    run(pool, "mkdir x y; echo > x/m; echo > y/m; exit 4", "transfer_output_files = x/m, y/m")
    ad = pool.reaches("1.0", JobStatus.HELD)
    assert ("another output also goes" in ad["HoldReason"], ad["ExitCode"]) == (True, 4)


@pytest.mark.parametrize(
    ("free", "used", "is_held"), [(10, 20, True), (300, 20, False), (0, 1, False), (30, 20, False)]
)
def test_a_scratch_folder_may_not_take_the_last_of_the_disk(tmp_path, free, used, is_held):
    (tmp_path / "large").write_bytes(os.urandom(used << 20))
    with patch("shutil.disk_usage", return_value=(2**40, 0, free << 20)):
        assert bool(scratch.overflow(tmp_path)) == is_held


def test_an_input_that_its_owner_edits_meanwhile_is_not_written_over(pool, work):
    gate = pool.folder / "go"
    run(pool, f"echo; while [ ! -e {gate} ]; do sleep 0.02; done", "transfer_input_files = in.txt")
    pool.lines("work/out")
    (work / "in.txt").write_text("edited")
    gate.touch()
    pool.finish()
    assert (work / "in.txt").read_text() == "edited"


def test_a_missing_input_holds_the_job_before_it_starts(pool, work):
    run(pool, "true", "transfer_input_files = gone")
    ad = pool.reaches("1.0", JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"], ad["NumJobStarts"]) == (13, 2, 0)
    assert "gone" in ad["HoldReason"]


def test_a_missing_output_holds_the_job_and_its_work_is_kept_until_it_leaves(pool, work):
    run(pool, "echo made | tee new > reslut", "transfer_output_files = result, new")
    ad = pool.reaches("1.0", JobStatus.HELD)
    assert (ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (12, 2)
    [kept] = pool.home.execute.iterdir()
    assert str(kept) in ad["HoldReason"]
    assert (work / "new").read_text() == (kept / "reslut").read_text() == "made\n"
    pool.run("rm", 1)
    eventually(lambda: not kept.exists())


@pytest.mark.parametrize(("when", "steps"), [("ON_EXIT", 1), ("ON_EXIT_OR_EVICT", 2)])
def test_only_a_job_that_asks_for_it_resumes_with_its_files(pool, work, when, steps):
    mark = pool.folder / "evicted"
    body = f"echo step >> steps; [ -e {mark} ] || {{ echo > {mark}; sleep 1d; }}"
    run(pool, body, YES, f"when_to_transfer_output = {when}")
    pool.lines("evicted")
    pool.run("hold", 1)
    pool.run("release", 1)
    pool.finish()
    assert pool.lines("work/steps") == ["step"] * steps


def test_a_folder_that_holds_the_pool_is_not_copied_into_itself(pool, work):
    pool.script("find . -name execute", "output = out", "transfer_input_files = home")
    assert pool.reaches("1.0", JobStatus.COMPLETED)["ExitCode"] == 0
    assert (pool.folder / "out").read_text() == ""


def test_a_malformed_remap_is_refused(pool, work):
    text = 'cmd = /bin/true\ntransfer_output_remaps = "a = b; c"\nqueue'
    assert "c is not NAME = NEW_NAME" in pool.run("submit", input=text, status=1).stderr


@needs_root
@pytest.mark.parametrize(("text", "status"), [("a", JobStatus.COMPLETED), ("b", JobStatus.HELD)])
def test_a_protected_file_holds_only_a_job_that_would_change_it(pool, text, status):
    pool.start(own_process=True)
    (own := pool.folder / "own").mkdir()
    os.chown(own, pwd.getpwnam("nobody").pw_uid, -1)
    (own / "unpacked").write_text("a\n")
    (own / "unpacked").chmod(0o444)
    job = {"Cmd": "/bin/sh", "Iwd": str(own), "TransferOutput": "result"}
    with connect_as("nobody") as client:
        submit(client, **job, Arguments=f"-c 'echo {text} > unpacked; echo > result'")
    pool.reaches("1.0", status)
    assert files(own) == {"unpacked": "a\n", "result": "\n"}


@needs_root
def test_files_are_copied_with_the_jobs_rights(pool):
    pool.start("NUM_CPUS = 3", own_process=True)
    nobody = pwd.getpwnam("nobody").pw_uid
    (own := pool.folder / "own").mkdir()
    os.chown(own, nobody, -1)
    (secret := pool.folder / "secret").write_text("root's")
    secret.chmod(0o600)
    job = {"Cmd": "/bin/sh", "Iwd": str(own), "ShouldTransferFiles": "YES"}
    with connect_as("nobody") as client:
        submit(client, **job, Arguments="-c 'echo > made'")
        submit(client, **job, Arguments="-c true", TransferInput=str(secret))
        submit(client, **job, Arguments=f"-c 'ln -s {secret} stolen'")
        submit(client, **job, Arguments="-c 'echo > x'", TransferOutputRemaps=f"x = {secret}")
    pool.reaches("1.0", JobStatus.COMPLETED)
    assert [pool.reaches(f"{n}.0", JobStatus.HELD)["HoldReasonSubCode"] for n in (2, 3, 4)] == [
        13
    ] * 3
    assert [(path.name, path.stat().st_uid) for path in own.iterdir()] == [("made", nobody)]
    assert secret.read_text() == "root's"
