"""The pages, as a browser shows them."""

import json

import pytest

from tests.support.saved_pools import HALVES, Pool, campus, run
from tests.support.simulations import Job, swf

NAMES = ["<script>alert(1)</script>", '"><img src=x>', "=1+1"]
TABLES_FIT = "[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)"


def check_frame(browser, url):
    """It fetches nothing, runs nothing, and needs no scrolling sideways."""
    assert [each for each in browser.requested if not each.startswith("data:")] == [url]
    assert not browser.texts("script, img")
    assert browser.value("document.documentElement.scrollWidth <= innerWidth")


def shown(browser, folder, *words, width=1200):
    page = folder / "page.html"
    run(*words, "--html", page)
    text = browser.open(page.as_uri(), width)
    check_frame(browser, page.as_uri())
    return text


@pytest.mark.parametrize("width", [1100, 420])
def test_a_hundred_groups_are_told_apart_in_words(browser, tmp_path, width):
    text = shown(browser, tmp_path, "cycle", campus().save(tmp_path), width=width)
    assert all(words in text for words in ("can lend 3.17", "borrows 2.83", "starved"))
    assert width < 1000 or browser.value(TABLES_FIT)
    assert "physics.dept3.lab3" in browser.value("document.body.textContent")
    assert "HasUnicorn" in text or "no slot meets its Requirements" in text


def test_a_preview_shows_the_change(browser, tmp_path):
    folder = Pool(HALVES).slots(4).idle("a.ann", 6).save(tmp_path)
    text = shown(
        browser, tmp_path, "whatif", "--set", "GROUP_ACCEPT_SURPLUS=true", "--from", folder
    )
    assert "GROUP_ACCEPT_SURPLUS" in text
    assert "2 → 4" in text.replace("\N{NBSP}", " ")


@pytest.mark.parametrize("name", NAMES)
def test_a_users_name_stays_text(browser, tmp_path, name):
    folder = Pool(HALVES).slots(2).idle(f"a.{name}", 3).save(tmp_path)
    assert name in shown(browser, tmp_path, "cycle", folder)
    assert name in shown(
        browser, tmp_path, "whatif", "--set=GROUP_AUTOREGROUP=true", "--from", folder
    )


def test_a_simulation_plots_each_policy(browser, tmp_path):
    streams = [
        {"user": user, "group": user[0], "count": 20, "runtime": "1h"} for user in ("al", "bo")
    ]
    (tmp_path / "load.yaml").write_text(json.dumps({"streams": streams}))
    configs = []
    for name, surplus in (("<b>firm", "false"), ("lending", "true")):
        configs += ["--config", tmp_path / name]
        configs[-1].write_text(f"{HALVES}NUM_CPUS = 4\nGROUP_ACCEPT_SURPLUS = {surplus}\n")

    text = shown(browser, tmp_path, "simulate", tmp_path / "load.yaml", *configs)

    assert "<b>firm" in text and "lending" in text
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
    text = shown(browser, tmp_path, *words)

    assert "a||2|2|8|8|b||1|2|0|8" in "|".join(browser.texts("td"))
    starved = text.rpartition("Had waited")[2].partition("Users")[0]
    assert "b.bo" in starved and "0+02:00:00" in starved and "the quota of group b" in starved
    assert "a.al" not in starved


def test_a_simulation_names_a_reserved_job_as_the_trace_does(browser, tmp_path):
    jobs = [Job(0, 1000, 1, 1000), Job(1, 10, 2, 10, user=2), Job(2, 9000, 1, 9999, user=3)]
    (tmp_path / "t.swf").write_text(swf([*jobs, Job(700, 10, 1, 9999)]))
    settings = "--set=NUM_CPUS=2", "--set=NEGOTIATOR_RESERVATIONS=1"
    text = shown(browser, tmp_path, "simulate", tmp_path / "t.swf", *settings)
    assert "would delay job 2," in text


def test_the_live_page_shows_the_running_pool(browser, pool, port):
    pool.start(f"{HALVES}NUM_CPUS = 2\nNEGOTIATOR_HTTP_ADDRESS = {port}")
    pool.sleepers(2, '+AccountingGroup = "a.<script>"')
    pool.reaches("1.0", 2)
    pool.run("reschedule")

    text = browser.open(url := f"http://127.0.0.1:{port}/")

    check_frame(browser, url)
    assert "a.<script>" in text
    assert "the quota of group a: 1 of 1 in use" in text
