"""Under HTCondor's rules, a saved pool gives the decisions that HTCondor made on it."""

import pytest

from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.saved import SavedPool
from negotiator.reports.cycle_json import cycle_json
from tests.matchmaker.recorded.cases import differences, read_cases, unpack
from tests.support.promises import check_promises

CASES = read_cases()
NOW = 1_800_000_000


def cycle_on(name, folder, rules):
    pool = SavedPool.open(unpack(CASES[name], folder), overrides={"NEGOTIATOR_RULES": rules})
    snapshot = pool.snapshot()
    return pool, snapshot, run_cycle(pool.policy, snapshot, pool.ledger, NOW)


@pytest.mark.parametrize("name", CASES)
def test_the_decisions_are_htcondors(name, tmp_path):
    _, snapshot, outcome = cycle_on(name, tmp_path, "htcondor")
    assert list(differences(CASES[name]["expected"], cycle_json(outcome, snapshot))) == []


@pytest.mark.parametrize("name", CASES)
def test_strict_keeps_its_promises_on_the_same_pool(name, tmp_path):
    pool, snapshot, outcome = cycle_on(name, tmp_path, "strict")
    check_promises(pool.policy, snapshot, pool.ledger, outcome)
