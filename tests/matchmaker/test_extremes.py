"""Whatever one job, slot or account holds, the others are served as they would be without it."""

import json
import math
import os
from dataclasses import replace

import pytest

from negotiator import SavedPool
from negotiator.accountant.ledger import Account
from negotiator.analysis.accounts import measure_accounts
from negotiator.analysis.overview import overview
from negotiator.analysis.summary import summarize
from negotiator.expr.forms import format_long
from negotiator.matchmaker.cache import Cache
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model.tally import Tally
from negotiator.pools.cycle_record import Stopwatch, record_cycle
from negotiator.reports.accounting import accounting_ads
from negotiator.reports.cycle_json import cycle_json, reason_json
from negotiator.reports.cycle_text import cycle_lines
from negotiator.reports.html.cycle import cycle_page
from negotiator.reports.negotiator_ad import negotiator_ad
from negotiator.service.web.metrics import Metrics
from tests.matchmaker.extremes import NOW, OF_A_JOB, OF_A_SLOT, OF_AN_ACCOUNT, Draw

#: How many values are tried in each attribute.
TRIES = range(int(os.environ.get("EXTREME_TRIES", 2)))
FIGURES = [0.0, -1.0, 1e-320, 1e19, 1e308, -1e308, math.inf, -math.inf, math.nan]


def pairs(outcome):
    return {m.job: [grant.slot.name for grant in m.grants] for m in outcome.matches}


def state_of(pool):
    return pool.policy, pool.snapshot(), replace(pool.ledger, updated=NOW - 60), NOW


def report_in_every_way(state, outcome):
    snapshot = state[1]
    summary, record = summarize(outcome, snapshot), record_cycle(outcome, Stopwatch())
    reasons = [reason for each in outcome.refusals for reason in outcome.why(each.request)]
    documents = [cycle_json(outcome, snapshot, refusals=True), record, *map(reason_json, reasons)]
    json.dumps(documents, allow_nan=False)
    page = cycle_page(overview(summary, state[0], snapshot))
    "".join([*cycle_lines(summary, everything=True), page]).encode()
    format_long(
        [negotiator_ad([record], {}), *accounting_ads(measure_accounts(*state), outcome.submitters)]
    )
    (metrics := Metrics()).observe(outcome, 1.0)
    assert not {b"NaN", b"+Inf", b"-Inf"} & set(metrics.text().split())


def served(draw, folder):
    """Return the matches and warnings, once every way to a cycle has agreed and been reported."""
    pool, cache = SavedPool.open(draw.save(folder)), Cache()
    outcome = run_cycle(*(state := state_of(pool)))
    report_in_every_way(state, outcome)
    json.dumps([outcome.ledger.submitters, outcome.ledger.groups], allow_nan=False)
    lean = state_of(SavedPool.open(folder, lean=True))
    for other in (run_cycle(*lean), *[run_cycle(*state, cache=cache) for _ in range(2)]):
        assert (pairs(other), other.warnings) == (pairs(outcome), outcome.warnings)
    aside = [each for each in [*pool.warnings, *outcome.warnings] if "is set aside" in each]
    assert not any("fault in the negotiator" in each for each in aside)
    return pairs(outcome), aside


def without(draw, folder):
    return pairs(run_cycle(*state_of(SavedPool.open(draw.save(folder)))))


@pytest.mark.parametrize("attempt", TRIES)
@pytest.mark.parametrize("name", [*OF_A_JOB, *["layouts"] * 8])
def test_an_extreme_job(tmp_path, request, name, attempt):
    draw = Draw(request.node.name)
    expected = without(draw, tmp_path)
    value = draw.extreme_layout() if name == "layouts" and draw.chance(0.9) else draw.extreme()
    job = draw.job(draw.choice(["a.odd", "a.ann"])) | {"clusterid": "99", name: value}
    draw.jobs.insert(draw.randrange(len(draw.jobs)), job)
    matches, aside = served(draw, tmp_path)
    if aside:
        assert len(aside) == 1
        assert "job 99." in aside[0] or name == "clusterid"
        # A fault that shows only in matching has held a share until then, as any idle job does.
        assert matches == expected or "its expressions cannot be evaluated" in aside[0]


@pytest.mark.parametrize("attempt", TRIES)
@pytest.mark.parametrize("name", OF_A_SLOT)
def test_an_extreme_free_slot(tmp_path, request, name, attempt):
    draw = Draw(request.node.name)
    expected = without(draw, tmp_path)
    slot = draw.machine()[0] | {"name": '"odd"', "state": '"Unclaimed"', name: draw.extreme()}
    draw.slots.insert(draw.choice([0, 1, len(draw.slots)]), slot)
    matches, aside = served(draw, tmp_path)
    if aside:
        assert len(aside) == 1
        assert "slot odd" in aside[0] or name == "name"
        assert matches == expected


@pytest.mark.parametrize("attempt", TRIES)
@pytest.mark.parametrize("name", OF_A_SLOT)
def test_an_extreme_claim(tmp_path, request, name, attempt):
    draw = Draw(request.node.name)
    host = draw.choice(draw.slots)["machine"].strip('"')
    value = draw.extreme()
    draw.slots += [draw.claimed(f"slot1_{n}@{host}", "a.ann") | {name: value} for n in (8, 9)]
    _, aside = served(draw, tmp_path)
    assert all("slot1_8@" in each or "slot1_9@" in each or name == "name" for each in aside)


@pytest.mark.parametrize("attempt", TRIES)
@pytest.mark.parametrize("name", OF_AN_ACCOUNT)
def test_an_extreme_account_in_a_file(tmp_path, request, name, attempt):
    draw = Draw(request.node.name)
    expected = without(draw, tmp_path)
    owner = draw.choice(["a.odd", "a.odd", "c"])
    draw.accounts.append(draw.account(owner) | {name: draw.extreme()})
    draw.jobs.append(draw.job("a.odd") | {"clusterid": "99"})
    matches, aside = served(draw, tmp_path)
    assert all(f" {owner} " in each for each in aside)
    if aside and owner == "a.odd":
        assert matches == expected


@pytest.mark.parametrize("figure", FIGURES)
@pytest.mark.parametrize(
    "field", [name for name in Account._fields if "resource" not in name and name != "leases"]
)
def test_an_extreme_account_in_the_ledger(tmp_path, request, field, figure):
    draw = Draw(request.node.name)
    expected = without(draw, tmp_path)
    draw.jobs.append(draw.job("a.odd") | {"clusterid": "99"})
    policy, snapshot, ledger, now = state_of(SavedPool.open(draw.save(tmp_path)))
    ledger = replace(ledger, submitters={**ledger.submitters, "a.odd": Account(**{field: figure})})
    outcome = run_cycle(*(state := (policy, snapshot, ledger, now)))
    report_in_every_way(state, outcome)
    json.dumps({**outcome.ledger.submitters, "a.odd": None}, allow_nan=False)
    assert outcome.matches or not expected
    if outcome.warnings:
        assert "job 99.0 is set aside: the account of a.odd is damaged" in outcome.warnings[0]
        assert pairs(outcome) == expected


@pytest.mark.parametrize("seed", range(20))
def test_what_a_schedd_advertises_for_a_job_that_is_set_aside_is_no_demand(tmp_path, seed):
    draw = Draw(seed)
    expected = without(draw, tmp_path)
    draw.jobs.append(draw.job("a.odd") | {"clusterid": "99", "requestcpus": str(2**53)})
    policy, snapshot, ledger, now = state_of(SavedPool.open(draw.save(tmp_path)))
    advertised = [
        replace(each, idle=Tally(1, 2.0**53)) if each.name == "a.odd" else each
        for each in snapshot.submitters
    ]
    outcome = run_cycle(policy, replace(snapshot, submitters=advertised), ledger, now)
    assert pairs(outcome) == expected
    assert all(group.demand < 1000 for group in outcome.groups.values())
