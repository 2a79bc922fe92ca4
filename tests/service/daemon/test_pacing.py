"""The daemon's quick cycles under `strict`, with no delay set."""

from contextlib import closing

from negotiator.service import pacing
from tests.support.htcondor_ours import ANN, Running
from tests.support.htcondor_peers import Mail, eventually


def test_a_job_missing_from_a_stale_list_is_matched_unasked_and_no_quota_goes_twice(
    realm, collector, schedd, monkeypatch
):
    monkeypatch.setattr(pacing, "LOOKS", (0.01,))
    monkeypatch.setattr(pacing, "MOST_FOLLOW_UPS", 1000)
    monkeypatch.setattr(pacing, "LEAST_INTERVAL", 0.01)
    realm.knobs |= {"NEGOTIATOR_RULES": "strict", "GROUP_NAMES": "a", "GROUP_QUOTA_a": "2"}
    for number in range(6):
        collector.add_slot(f"slot{number}@n")
    schedd.jobs[ANN], schedd.mail[ANN] = [], Mail()
    schedd.advertised[ANN] = {"IdleJobs": 6, "WeightedIdleJobs": 6}
    with closing(Running(realm, collector)) as daemon:
        eventually(lambda: daemon.loop.outcome)
        schedd.submit(ANN, 5)
        eventually(lambda: schedd.mail[ANN].matches)
        # The schedd goes on asking, and no slot shows a claim.
        turns = schedd.turns
        eventually(lambda: schedd.turns > turns + 8, seconds=25)
    assert len(schedd.mail[ANN].matches) == 2
