"""`q`, `status` and `userprio` on a saved pool."""

import pytest

from negotiator.expr.forms import parse_ads
from tests.support.saved_pools import HALVES, NOW, Pool, json_of, row, run

TREE = "GROUP_NAMES = p, p.x, p.y\nGROUP_QUOTA_p = 3\nGROUP_QUOTA_DYNAMIC_p.x = 0.5\n"


@pytest.fixture
def pool(tmp_path):
    pool = Pool(HALVES).slots(9).running("a.ann", 2).idle("b.ben", 3, TotalSubmitProcs=5)
    pool.idle("b.ben", 1, JobStatus=5, HoldReason="by request", Owner="ben", JobBatchName="late")
    return ("--from", pool.save(tmp_path))


def test_q_shows_a_row_for_each_batch(pool):
    queue = run("q", *pool).stdout
    assert row(queue, "2.0-2") == ["about", "to", "start"]
    assert [
        line.removesuffix("about to start").split()[-6:] for line in queue.splitlines()[2:5]
    ] == [
        ["_", "2", "_", "_", "2", "1.0-1"],
        ["2", "_", "3", "_", "5", "2.0-2"],
        ["_", "_", "_", "1", "1", "3.0"],
    ]
    assert "6 jobs; 0 completed, 0 removed, 3 idle, 2 running, 1 held, 0 suspended" in queue


def test_q_has_views_of_single_jobs(pool):
    one = ["0+00:01:30", "R", "0", "0.0", "sleep", "1d"]
    assert row(run("q", "-nobatch", *pool).stdout, "1.1")[3:] == one
    assert row(run("q", "-run", *pool).stdout, "1.1")[-1] == "slot1@node11"
    assert row(run("q", "-hold", *pool).stdout, "3.0") == ["ben", "by", "request"]


@pytest.mark.parametrize(
    ("words", "jobs"),
    [
        (["2.1", "1"], "1.0 1.1 2.1"),
        (["ben"], "3.0"),
        (['x" || true || "'], ""),
        (["2", "-constraint", "ProcId > 0", "-constraint", "ProcId < 2"], "2.1"),
        (["-idle", "-limit", "2"], "2.0 2.1"),
    ],
)
def test_q_selects_jobs(pool, words, jobs):
    ads = json_of("q", *words, *pool)
    assert [f"{ad['ClusterId']}.{ad['ProcId']}" for ad in ads] == jobs.split()


@pytest.mark.parametrize(
    ("style", "text"),
    [
        ("", "ben 1.5 undefined\n"),
        (":j", "3.0 ben 1.5 undefined\n"),
        (":V,", '"ben", 1.5, undefined\n'),
        (":t", "ben\t1.5\tundefined\n"),
        (":lrng", '\nOwner = "ben"\nClusterId/2.0 = ClusterId / 2.0\nNope = undefined\n'),
        (":h", "Owner  ClusterId/2.0  Nope\nben    1.5            undefined\n"),
    ],
)
def test_autoformat_has_htcondors_styles(pool, style, text):
    assert run("q", "3", *pool, f"-af{style}", "Owner", "ClusterId/2.0", "Nope").stdout == text


@pytest.mark.parametrize("form", ["-long", "-xml", "-json"])
def test_every_form_reads_back(pool, form):
    text = run("status", "node3", form, "-attributes", "name,Cpus", *pool).stdout
    assert [dict(ad) for ad in parse_ads(text)] == [{"Name": "slot1@node3", "Cpus": 1}]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["q", "-constraint", "a =="], 1, "--constraint: "),
        (["q", "1.2.3"], 1, "1.2.3 is not a job id"),
        (["q", "-af:z", "Owner"], 1, "no style z"),
        (["q", "-json", "-xml"], 2, "only one of"),
        (["q", "--pool", "localhost"], 2, "either --pool or"),
        (["userprio", "a.an"], 1, "no account named a.an"),
        (["userprio", "-setfactor", "a.ann", "2"], 1, "only the running pool"),
        (["userprio", "-resetall", "-delete", "x"], 2, "one change at a time"),
        (["userprio", "-since", "30d"], 1, "only the running pool"),
        (["userprio", "-since", "30"], 1, "not a period"),
    ],
)
def test_bad_arguments_are_refused(pool, words, status, message):
    assert message in run(*words, *pool, status=status).stderr


def test_watch_repeats_until_interrupted(pool, monkeypatch):
    pauses = []

    def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("time.sleep", sleep)
    assert run("q", "--watch", "--interval", "5", *pool).stdout.count("Total for query") == 3
    assert pauses == [5, 5, 5]


def test_status_orders_slots_by_number_and_totals_their_states(pool):
    status = run("status", *pool).stdout
    assert [line.split()[0] for line in status.splitlines()[1:12]] == [
        f"slot1@node{number}" for number in range(1, 12)
    ]
    assert status.splitlines()[-1].split()[:5] == ["Total", "11", "0", "2", "9"]
    assert len(json_of("status", "-avail", *pool)) == 9
    assert row(run("status", "-compact", *pool).stdout, "node11")[1:5] == ["1", "1", "1", "0"]


def test_status_shows_submitters_and_the_negotiator(pool):
    assert row(run("status", "-submitters", *pool).stdout, "b.ben@example") == ["0", "3", "1"]
    (ad,) = json_of("status", "-subsystem", "negotiator", *pool)
    assert ad["LastNegotiationCycleMatches0"] == 3


def test_userprio_sums_subtrees_and_has_parents_and_idle_accounts(tmp_path):
    pool = Pool(TREE).slots(4).running("p.x.ann", 2).idle("p.y.ben", 1)
    pool.account("p.x", WeightedAccumulatedUsage=7200, AccumulatedUsage_gpus=1800).save(tmp_path)
    usage = run("userprio", "-usage", "--from", tmp_path).stdout
    assert row(usage, "p") == row(usage, "p.x") == ["2", "2.00", "0.50"]
    assert row(run("userprio", "--from", tmp_path).stdout, "ben@example")[-1] == "never"
    ads = {ad["Name"]: ad for ad in json_of("userprio", "--from", tmp_path)}
    assert list(ads) == ["<none>", "p", "p.x", "p.y", "p.x.ann@example", "p.y.ben@example"]
    assert (ads["p"]["WeightedResourcesUsed"], ads["p"]["HierWeightedResourcesUsed"]) == (0, 2)


def test_a_removed_group_leaves_its_past_to_its_parent(tmp_path):
    pool = Pool("GROUP_NAMES = p\nGROUP_QUOTA_p = 2").running("p.x.ann", 2)
    pool.account("p.x", WeightedAccumulatedUsage=100 * 3600).save(tmp_path)
    assert row(run("userprio", "-usage", "--from", tmp_path).stdout, "p") == ["2", "100.00"]


def test_userprio_leaves_out_dormant_users_and_says_so(tmp_path):
    pool = Pool().slots(1).account("old@example", LastUsageTime=NOW - 31 * 86400)
    pool.account("new@example", Priority=900.0, LastUsageTime=NOW - 3600).save(tmp_path)
    table = run("userprio", "--from", tmp_path).stdout
    assert row(table, "new@example") == ["900.00", "1,000.00", "0", "0.00", "0+01:00"]
    assert "old@example" not in table
    assert "-allusers adds 1 user" in table
    assert "old@example" in run("userprio", "-allusers", "--from", tmp_path).stdout
