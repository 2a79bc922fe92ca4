"""Reading workloads."""

import gzip

import pytest

from negotiator.expr import ClassAd
from negotiator.expr.forms import format_long
from tests.support.saved_pools import json_of, run
from tests.support.simulations import Job, hosts, simulate, swf

TRACE = "; Computer: Gödel\n; MaxProcs: 4\n" + swf([Job(0, 10, 4), Job(1, 10, 2, user=2)])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.swf.gz", gzip.compress(TRACE.encode(), mtime=0)),
        ("t.swf", gzip.compress(TRACE.encode(), mtime=0)),
        ("t.swf", TRACE.replace("\n", " \r\n").encode("utf-8-sig")),
        ("t.txt", TRACE.replace(" -1", "\t-1").rstrip().encode()),
    ],
    ids=["gzip", "gzip by another name", "windows", "tabs"],
)
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, name, content):
    clean, saved = tmp_path / "clean.swf", tmp_path / name
    clean.write_text(TRACE, encoding="utf-8")
    saved.write_bytes(content)
    report = json_of("simulate", saved)
    assert report == json_of("simulate", clean)
    assert (report["cores"], report["end"], report["users"]["u2"]["mean_wait"]) == (4, 20, 9)


def test_rows_that_cannot_run_are_counted_and_explained(tmp_path):
    jobs = [Job(0, 10), Job(0, -1), Job(0, 10, cores=-1), Job(0, 10, cores=9)]
    report, runs = simulate(tmp_path, jobs, hosts=hosts(2, 4))
    reasons = {row["examples"][0]: row["reason"] for row in report["skipped_rows"]}
    assert (list(runs), report["skipped"]) == (["1"], 3)
    assert ("run time" in reasons["2"], "cores" in reasons["3"], "9" in reasons["4"]) == (True,) * 3


def test_a_history_is_played_with_its_accounts_and_requests(tmp_path):
    job = {"ClusterId": 7, "Owner": "ann", "AccountingGroup": "a.ann", "RequestCpus": 3}
    ads = [job | {"ProcId": n, "QDate": 1000, "RemoteWallClockTime": 60} for n in (1, 0)]
    history = tmp_path / "history.ads"
    history.write_text(format_long(map(ClassAd, [*ads, job | {"ProcId": 2, "QDate": 1000}])))
    report, runs = simulate(tmp_path, history, hosts=hosts(1, 4))
    assert runs == {"7.0": ("a.ann", 1000, 1000, 1060, 3), "7.1": ("a.ann", 1000, 1060, 1120, 3)}
    assert [row["reason"] for row in report["skipped_rows"]] == ["it never ran"]


def test_a_number_that_is_not_finite_counts_as_absent_from_a_history(tmp_path):
    history = tmp_path / "history.ads"
    history.write_text('ClusterId = 7\nProcId = real("nan")\nQDate = 1\nRemoteWallClockTime = 6\n')
    assert list(simulate(tmp_path, history, hosts=hosts(1, 4))[1]) == ["7.0"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.swf", TRACE + "3 0 0\n", "t.swf:5: a row has 18 numbers"),
        ("t.swf", TRACE.replace(" 10 ", " 0,25 "), "write a decimal point"),
        ("t.swf", "; nothing\n", "no job in it"),
        ("t.yaml", "streams: [{user: a, count: 1, runtme: 1}]", "did you mean runtime"),
        ("t.yaml", "streams: [{user: a, count: 1000000000, runtime: 1}]", "limit of 2,000,000"),
    ],
)
def test_a_bad_workload_is_refused_with_its_cause(tmp_path, name, text, words):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert words in run("simulate", tmp_path / name, status=1).stderr


def test_an_output_with_no_folder_is_refused_before_any_work(tmp_path):
    page = tmp_path / "absent" / "page.html"
    assert "there is no folder" in run("simulate", "t.swf", "--html", page, status=1).stderr


def test_policies_are_compared_side_by_side(tmp_path):
    (tmp_path / "t.swf").write_text(TRACE, encoding="utf-8")
    words = ["simulate", tmp_path / "t.swf"]
    for cores in (4, 6):
        (tmp_path / f"{cores}.config").write_text(f"NUM_CPUS = {cores}")
        words += ["--config", tmp_path / f"{cores}.config"]
    assert [report["end"] for report in json_of(*words)] == [20, 11]
    assert "6.config" in run(*words).stdout


def row(number, submit, runtime, status, cores=2, preceding=-1):
    return f"{number} {submit} 0 {runtime} {cores} -1 -1 2 -1 -1 {status} 1 1 1 1 1 {preceding} 5\n"


@pytest.mark.parametrize("summed", ["", row(1, 0, 80, 1)], ids=["stretches", "and their sum"])
def test_a_split_job_runs_once_and_a_cancelled_one_only_if_it_started(tmp_path, summed):
    rows = [summed, row(1, 0, 50, 2), row(1, -1, 30, 3), row(2, 1, 0, 5, -1), row(3, 2, 7, 5)]
    (trace := tmp_path / "t.swf").write_text("".join(rows))
    report, runs = simulate(tmp_path, trace, hosts=hosts(1, 4))
    assert {job: (run.start, run.end) for job, run in runs.items()} == {"1": (0, 80), "3": (2, 9)}
    assert [each["reason"] for each in report["skipped_rows"]] == [
        "it was cancelled before it started"
    ]


def test_a_heading_further_columns_and_a_count_of_nodes_will_do(tmp_path):
    rows = row(1, 0, 9, 1).rstrip() + " {7} short\n" + row(2, 0, 9, 1, preceding=1)
    (trace := tmp_path / "t.txt").write_text("id submit wait\n; MaxNodes: 2 (1 1)\n" + rows)
    assert json_of("simulate", trace)["end"] == 18
    assert "think time of 1 job" in run("simulate", trace).stderr


SACCT = """\
JobID|User|Account|Partition|Submit|Eligible|Start|End|Elapsed|Timelimit|AllocTRES
7_1|ann|a|gpu|1970-01-01T00:00:00|1970-01-01T00:00:05|1970-01-01T00:09:00|1970-01-02T00:10:00|1-00:01:00|UNLIMITED|billing=9,cpu=4,gres/gpu:a100=2,mem=1.50G,node=2
7_1.batch||a||1970-01-01T00:09:00|1970-01-01T00:09:00|1970-01-01T00:09:00|1970-01-02T00:10:00|1-00:01:00||cpu=2,node=1
8|bob|b|cpu|1970-01-01T00:01:00|1970-01-01T00:01:00|1970-01-01T00:09:00|1970-01-01T00:10:30|01:30|Partition_Limit|cpu=3,mem=8G,node=1
9|bob|b|cpu|1970-01-01T00:01:00|Unknown|None|1970-01-01T00:02:00|00:00:00|01:00:00|
10|bob|b|cpu|1970-01-01T00:01:00|1970-01-01T00:01:00|1970-01-01T00:09:00|Unknown|00:10:00|01:00:00|cpu=1,node=1
"""


@pytest.mark.parametrize("text", [SACCT, SACCT.replace("\n", "|\r\n"), SACCT + SACCT.split()[0]])
def test_a_slurm_history_is_played_with_its_accounts_nodes_and_gpus(tmp_path, text):
    (history := tmp_path / "jobs.txt").write_text(text)
    report, runs = simulate(tmp_path, history, hosts=hosts(2, 4, gpus=1, memory="16GB"))
    # The first job has two cores and the GPU of each host, so the second must wait.
    assert runs == {"7_1": ("a.ann", 5, 5, 86465, 4), "8": ("b.bob", 60, 86465, 86555, 3)}
    assert report["users"]["a.ann"]["gpu_hours"] == pytest.approx(2 * 86460 / 3600)
    assert {each["reason"] for each in report["skipped_rows"]} == {
        "it never ran",
        "it had not ended",
    }


def test_older_columns_of_sacct_will_do(tmp_path):
    text = "JobIDRaw|User|Submit|ElapsedRaw|NCPUS|ReqMem\n1|u|0|10|2|5Gc\n2|u|0|10|1|7Gn\n"
    (history := tmp_path / "jobs.txt").write_text(text)
    assert simulate(tmp_path, history, hosts=hosts(1, 4, memory="16GB"))[1]["2"].start == 10


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("JobID|User|NCPUS|Elapsed\n1|ann|1|00:01:00\n", "no heading Submit; make it with: sacct"),
        (SACCT.partition("\n")[2], "no heading JobID"),
        (
            SACCT.replace("|01:30|", "|soon|"),
            "jobs.txt:4: 'soon' is not what sacct prints as Elapsed",
        ),
        (SACCT.replace("|bob|", "|b|ob|"), "jobs.txt:4: the heading has 11 columns"),
    ],
)
def test_a_bad_slurm_history_is_refused_with_its_cause(tmp_path, text, words):
    (tmp_path / "jobs.txt").write_text(text)
    assert words in run("simulate", tmp_path / "jobs.txt", status=1).stderr
