"""The pages, as a browser shows them."""

import json

import pytest

from negotiator.expr import ExprTree
from tests.support.local_pools import eventually
from tests.support.saved_pools import HALVES, Pool, campus, run
from tests.support.simulations import Job, swf

NAMES = ["<script>alert(1)</script>", '"><img src=x>', "=1+1"]
#: So that a test need not wait for the page's next refresh.
HASTY = "{ const wait = setTimeout; setTimeout = (then) => wait(then, 200); }"


def check_frame(browser, url):
    """It fetches nothing, runs only its own script, and needs no scrolling sideways."""
    assert [each for each in browser.requested if not each.startswith("data:")] == [url]
    assert len(browser.texts("script:not([type='application/json']), img")) == 1
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")


def shown(browser, folder, *words, width=1200):
    page = folder / "page.html"
    run(*words, "--html", page)
    text = browser.open(page.as_uri(), width)
    check_frame(browser, page.as_uri())
    return text


@pytest.mark.parametrize("width", [1100, 390])
def test_a_hundred_groups_are_told_apart_in_words(browser, tmp_path, width):
    text = shown(browser, tmp_path, "cycle", campus().save(tmp_path), width=width)
    assert all(words in text for words in ("can lend 3.2 cores", "borrows 2.8 cores", "starved"))
    parts = [int(row["Received of owed"][:-1]) for row in browser.rows("starved")]
    assert parts == sorted(parts) and parts[-1] < 75
    assert "physics.dept3.lab3" in browser.value("document.body.textContent")
    assert "HasUnicorn" in text or "no slot meets its Requirements" in text


def test_a_preview_shows_the_change(browser, tmp_path):
    folder = Pool(HALVES).slots(4).idle("a.ann", 6).save(tmp_path)
    text = shown(
        browser, tmp_path, "whatif", "--set", "GROUP_ACCEPT_SURPLUS=true", "--from", folder
    )
    assert "GROUP_ACCEPT_SURPLUS" in text
    assert "a gains (2 cores → 4 cores), and nobody loses." in text


@pytest.mark.parametrize("name", NAMES)
def test_a_users_name_stays_text(browser, tmp_path, name):
    folder = Pool(HALVES).slots(2).idle(f"a.{name}", 3).save(tmp_path)
    assert name in shown(browser, tmp_path, "cycle", folder)
    assert name in browser.find(name)[0]["Owner"] and not browser.texts("img")
    assert name in shown(
        browser, tmp_path, "whatif", "--set=GROUP_AUTOREGROUP=true", "--from", folder
    )


def test_a_simulation_says_who_gains_and_draws_all_policies_on_one_scale(browser, tmp_path):
    streams = [
        {"user": "al", "group": "a", "count": 20, "runtime": "3h"},
        {"user": "bo", "group": "b", "count": 2, "runtime": "1h", "start": "10m"},
    ]
    (tmp_path / "load.yaml").write_text(json.dumps({"streams": streams}))
    configs = []
    for name, surplus in (("<b>firm", "false"), ("lending", "true")):
        configs += ["--config", tmp_path / name]
        configs[-1].write_text(f"{HALVES}NUM_CPUS = 4\nGROUP_ACCEPT_SURPLUS = {surplus}\n")

    text = shown(browser, tmp_path, "simulate", tmp_path / "load.yaml", *configs, width=390)

    assert "Under lending rather than <b>firm, a gains (mean wait 13 h 30 min → " in text
    assert "and b loses (mean wait 0 s → 2 h 50 min)." in text
    widths = "Array.from(document.querySelectorAll('.bars i'), bar => bar.offsetWidth)"
    _, _, a_firm, a_lending, b_firm, b_lending = browser.value(widths)
    assert a_firm > a_lending > b_lending > b_firm == 0
    drawn = "Array.from(document.querySelectorAll('svg path'), path => path.getBBox().width)"
    assert sum(width > 0 for width in browser.value(drawn)) >= 4


def test_a_simulation_shows_who_borrowed_and_why_jobs_waited(browser, tmp_path):
    streams = [
        {"user": "al", "group": "a", "count": 4, "runtime": "4h"},
        {"user": "bo", "group": "b", "count": 8, "runtime": "1h", "start": "4h"},
    ]
    (tmp_path / "load.yaml").write_text(json.dumps({"streams": streams}))
    (tmp_path / "pool").write_text(f"{HALVES}NUM_CPUS = 4\nGROUP_ACCEPT_SURPLUS_a = true\n")

    words = "simulate", tmp_path / "load.yaml", "--config", tmp_path / "pool"
    shown(browser, tmp_path, *words)

    assert [row["Borrowed"] for row in browser.rows("quotas")] == ["1 core", ""]
    (wait,) = browser.rows("longest-waits")
    assert (wait["Who"], wait["Had waited"]) == ("b.bo", "2 h")
    assert "the quota of group b" in wait["Why"]


def test_a_simulation_names_a_reserved_job_as_the_trace_does(browser, tmp_path):
    jobs = [Job(0, 1000, 1, 1000), Job(1, 10, 2, 10, user=2), Job(2, 9000, 1, 9999, user=3)]
    (tmp_path / "t.swf").write_text(swf([*jobs, Job(700, 10, 1, 9999)]))
    settings = "--set=NUM_CPUS=2", "--set=NEGOTIATOR_RESERVATIONS=1"
    text = shown(browser, tmp_path, "simulate", tmp_path / "t.swf", *settings)
    assert "would delay job 2," in text


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_starved_goes_by_what_is_owed_and_a_quota_too_small_lends_nothing(browser, tmp_path, rules):
    quotas = {"big": 4, "short": 4, "tiny": 2, "asleep": 2}
    config = f"GROUP_NAMES = {' '.join(quotas)}\nGROUP_ACCEPT_SURPLUS_big = true\n"
    config += "".join(f"GROUP_QUOTA_{name} = {quota}\n" for name, quota in quotas.items())
    pool = Pool(config).running("big.al", 7).running("short.bo", 1).idle("short.bo", 5)
    pool.slots(1, Cpus=4, Requirements=ExprTree("RequestCpus == 4")).idle(
        "tiny.cy", 1, RequestCpus=4
    )

    shown(browser, tmp_path, "cycle", pool.save(tmp_path), "--rules", rules)

    standings = {row["Group"]: row["Standing"] for row in browser.rows("quotas")[1:]}
    assert standings == {
        "asleep": "can lend 2 cores",
        "big": "borrows 3 cores",
        "short": "starved",
        # HTCondor lets a group that holds nothing pass its quota by one job.
        "tiny": "starved: quota too small" if rules == "strict" else "borrows 2 cores",
    }
    starved = [(row["Who"], row["Received of owed"]) for row in browser.rows("starved")]
    assert starved[0] == (("tiny", "0%") if rules == "strict" else ("short", "25%"))
    assert ("short", "25%") in starved[:2]


def test_machines_say_what_is_free_and_what_keeps_the_rest(browser, tmp_path):
    pool = Pool("NEGOTIATOR_RESERVATIONS = 1").running("ann", 1).slots(1).slots(1, Offline=True)
    pool.slots(1, State="Drained", DrainReason="<b>a new disk")
    pool.slots(1, PartitionableSlot=True).idle("bo", 1, RequestCpus=2, RequestMemory=1)
    claim = {"State": "Claimed", "RemoteUser": "cy", "DynamicSlot": True}
    pool.slots(1, Name="slot1_1@node5", Machine="node5", **claim)

    shown(browser, tmp_path, "cycle", pool.save(tmp_path))

    reserved = "2 cores reserved for job 2.0 of bo@example"
    assert [list(row.values()) for row in browser.rows("machines")] == [
        ["node3", "offline", "0 of 1", "0 of 2 GiB", "", ""],
        ["node4", "draining", "0 of 1", "0 of 2 GiB", "", "<b>a new disk"],
        ["node5", "reserved", "1 of 2", "2 of 4 GiB", "cy", reserved],
        ["node2", "free", "1 of 1", "2 of 2 GiB", "", ""],
        ["node1", "full", "0 of 1", "0 of 2 GiB", "ann", ""],
    ]


def test_each_of_many_submitters_is_found_though_few_are_laid_out(browser, tmp_path):
    pool = Pool().slots(2)
    for number in range(300):
        pool.idle(f"user{number}", 3)
    pool.idle("zed", 1, JobStatus=5, HoldReason="no such file", JobBatchName="Sweep")

    text = shown(browser, tmp_path, "cycle", pool.save(tmp_path), width=390)

    assert len(browser.texts("tr")) < 60 and "some reasons are given in brief" in text
    assert browser.tiles()["jobs idle"] == "898"
    browser.click("#submitters [data-more]")
    assert len(browser.rows("submitters")) > 200
    assert browser.find("user29", "submitters")[0]["Submitter"] == "user29@example"
    assert [row["Job"] for row in browser.find("299.1")] == ["299.0-2 3 jobs"]
    assert [row["Where or why"] for row in browser.find("sweep")] == ["no such file"]
    assert not browser.find("299.3") and "Nothing on this page" in browser.value(
        "document.body.innerText"
    )


def test_the_live_page_has_every_job_and_gpu_in_possible_figures(browser, gpus, pool, port):
    pool.configure(f"{HALVES}NUM_CPUS = 16\nSLOT_WEIGHT = dominant\nGROUP_ACCEPT_SURPLUS = true")
    pool.start(overrides={"NEGOTIATOR_HTTP_ADDRESS": str(port)})
    pool.sleepers(1, '+AccountingGroup = "b.bo"', "request_cpus = 8")
    pool.reaches("1.0", 2)
    pool.run("offline", gpus.ids[3])
    pool.sleepers(2, '+AccountingGroup = "a.<script>"', "request_gpus = 3", "batch_name = train")
    pool.reaches("2.0", 2)
    pool.sleepers(1, "hold = true")
    pool.run("submit", "--after", "1", "--", "true")
    pool.run("reschedule")

    browser.open(url := f"http://127.0.0.1:{port}/", 390)

    check_frame(browser, url)
    tiles = browser.tiles()
    assert (tiles["cores in use"], tiles["GPUs in use"]) == ("9 of 16", "3 of 4")
    assert [tiles[f"jobs {state}"] for state in ("running", "idle", "held")] == ["2", "2", "1"]
    assert browser.rows("quotas")[0]["Standing"] == ""
    assert [row["State"] for row in browser.rows("gpus")] == ["in use"] * 3 + ["offline"]
    assert "job 2.0 of a.<script>" in browser.rows("gpus")[0]["For whom, or why"]
    assert [row["State"] for row in browser.find("train")] == ["idle", "running"]
    for job in ("2.1", "3.0", "4.0"):
        reasons = json.loads(pool.run("why", job, "--json").stdout)["reasons"]
        (row,) = browser.find(job)
        assert row["Where or why"] == " ".join(reason["message"] for reason in reasons)


def test_the_live_page_stays_live_and_keeps_the_readers_place(browser, pool, port):
    pool.configure("NUM_CPUS = 1")
    started = pool.run("start", "--config", pool.config, "--http", port, "--json").stdout
    pool.pid, url = (json.loads(started)[key] for key in ("pid", "url"))
    hold = "cmd = /bin/true\nhold = true\nbatch_name = step$(Process)\nqueue 30"
    pool.submit(hold)
    pool.run("reschedule")
    hasty = browser.call("Page.addScriptToEvaluateOnNewDocument", source=HASTY)
    browser.open(url)
    browser.call("Page.removeScriptToEvaluateOnNewDocument", **hasty)
    eventually(lambda: browser.texts("[data-since]"))
    browser.click("[data-since='7d']")
    browser.click("#jobs [data-more]")
    row = "[...document.querySelectorAll('#jobs td')].find(td => td.textContent == 'step20')"
    browser.value(f"{row}.scrollIntoView()")
    place = browser.value(f"{row}.getBoundingClientRect().top")

    pool.sleepers(1, "requirements = false")

    eventually(
        lambda: len(browser.rows("jobs")) == 31 and browser.texts("[aria-current]") == ["week"]
    )
    assert browser.value(f"{row}.getBoundingClientRect().top") == pytest.approx(place, abs=1)
    pool.stop()
    eventually(lambda: "has not answered since" in browser.value("document.body.innerText"))
    browser.open("about:blank")


@pytest.mark.parametrize("policies", [1, 2])
def test_on_a_phone_only_a_very_long_name_is_split_beside_its_bar(browser, tmp_path, policies):
    users = ("chemistry", "x" * 60)
    streams = [{"user": user, "count": 20, "runtime": "3h"} for user in users]
    (tmp_path / "load.yaml").write_text(json.dumps({"streams": streams}))
    configs = []
    for name in ("this-years.config", "next-years.config")[:policies]:
        configs += ["--config", tmp_path / name]
        configs[-1].write_text("NUM_CPUS = 2")
    shown(browser, tmp_path, "simulate", tmp_path / "load.yaml", *configs, width=390)
    lines = """Array.from(document.querySelectorAll('.bars th'), name => {
        const range = new Range();
        range.selectNode(document.createTreeWalker(name, NodeFilter.SHOW_TEXT).nextNode());
        return [name.textContent, range.getClientRects().length];
    })"""
    assert dict(browser.value(lines))["chemistry"] == 1
