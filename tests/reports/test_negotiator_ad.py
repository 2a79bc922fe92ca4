import json

from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.cycle_record import CycleRecord, Stopwatch, record_cycle
from negotiator.pools.saved import SavedPool
from negotiator.reports.negotiator_ad import negotiator_ad
from tests.reports.test_accounting import recorded
from tests.support.saved_pools import HALVES, NOW, Pool

PREFIX = "LastNegotiationCycle"


def busy_cycle(folder):
    pool = SavedPool.open(Pool(HALVES).slots(4).idle("a.ann", 3).idle("b.ben", 1).save(folder))
    stopwatch = Stopwatch()
    outcome = run_cycle(pool.policy, pool.snapshot(), pool.ledger, NOW, on_phase=stopwatch)
    return record_cycle(outcome, stopwatch)


def statistics(ad, age):
    names = (name for name in ad if name.startswith(PREFIX) and name.endswith(str(age)))
    return {name[len(PREFIX) : -1]: ad[name] for name in names}


def test_the_ad_has_each_of_htcondors_statistics_with_its_type(tmp_path):
    theirs = statistics(recorded("negotiator")[0], 0)
    ours = statistics(negotiator_ad([busy_cycle(tmp_path)], {}), 0)
    assert ours.keys() - theirs.keys() == {"GroupsQuotaLimit", "SubmitterLimits"}
    assert {name: type(ours[name]) for name in theirs} == {n: type(v) for n, v in theirs.items()}


def test_no_statistic_is_dead(tmp_path):
    record = busy_cycle(tmp_path)
    slow = record._replace(
        counts={**record.counts, "Rejections": 1},
        durations=[1.5] * 4,
        prefetch_duration=1,
        prefetch_cpu_time=0.5,
        submitters_failed=["y", "x"],
        submitters_out_of_time=["z"],
        schedds_out_of_time=["east"],
    )
    ad = negotiator_ad([slow, slow._replace(start=NOW - 60)], {"Name": "pool"})
    newest = statistics(ad, 0)
    assert [name for name, value in newest.items() if not value] == []
    assert (newest["Duration"], newest["Period"], statistics(ad, 1)["Period"]) == (6, 60, 0)
    assert (newest["MatchRate"], newest["MatchRateSustained"]) == (3 / 6, 3 / 60)
    assert (newest["SubmittersFailed"], newest["GroupsQuotaLimit"]) == ("x, y", "a")
    limits = {"Name": "a.ann@example", "Group": "a", "Share": 1, "Limit": 2, "Usage": 0}
    assert dict(newest["SubmitterLimits"][0]) == limits


def test_a_record_survives_being_stored(tmp_path):
    record = busy_cycle(tmp_path)
    restored = CycleRecord(**json.loads(json.dumps(record._asdict())))
    assert negotiator_ad([restored], {}) == negotiator_ad([record], {})
