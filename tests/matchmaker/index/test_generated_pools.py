"""Whole cycles on the benchmarks' pools come out the same on columns as slot by slot."""

from dataclasses import replace

import pytest

from benchmarks.pools import RECIPES, make
from negotiator import SavedPool, run_cycle
from negotiator.reports.cycle_json import cycle_json
from tests.matchmaker.index.reference import plain_searches

TINY = " --slots 150 --idle-jobs 300 --shapes 20 --submitters 8 --groups 4"
#: The two searches draw random numbers in another order, so `random` is left out.
VARIANTS = sorted(RECIPES.keys() - {"small", "medium", "large", "many-groups", "random"})


@pytest.mark.parametrize("name", ["small", *VARIANTS])
def test_columns_and_a_plain_scan_agree(name, tmp_path):
    recipe = RECIPES[name]
    if name != "small":
        recipe = replace(recipe, arguments=recipe.arguments + TINY)
    folder = make(recipe, tmp_path / name)
    for rules in ("htcondor", "strict"):
        pool = SavedPool.open(folder, overrides={"NEGOTIATOR_RULES": rules})
        state = pool.policy, (snapshot := pool.snapshot()), pool.ledger, pool.saved_at
        fast = run_cycle(*state)
        with plain_searches():
            plain = run_cycle(*state)
        assert fast.matches
        assert cycle_json(fast, snapshot) == cycle_json(plain, snapshot)
