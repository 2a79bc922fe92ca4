"""Under HTCondor's rules, a saved pool gives the decisions that HTCondor made on it."""

import pytest

from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.saved import SavedPool
from tests.matchmaker.recorded.cases import read_cases, unpack
from tests.support.promises import check_promises
from tools.compare_scenarios import differences, replay

CASES = read_cases()
NOW = 1_800_000_000


@pytest.mark.parametrize("name", CASES)
def test_the_decisions_are_htcondors(name, tmp_path):
    ours = replay(unpack(CASES[name], tmp_path))
    assert list(differences(CASES[name]["expected"], ours)) == []


@pytest.mark.parametrize("name", CASES)
def test_strict_keeps_its_promises_on_the_same_pool(name, tmp_path):
    pool = SavedPool.open(unpack(CASES[name], tmp_path), overrides={"NEGOTIATOR_RULES": "strict"})
    snapshot = pool.snapshot()
    outcome = run_cycle(pool.policy, snapshot, pool.ledger, NOW)
    check_promises(pool.policy, snapshot, pool.ledger, outcome)
