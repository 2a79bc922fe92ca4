"""The accountant log is the same, whether or not the lines of earlier writes are kept."""

import random
from dataclasses import replace

import pytest

from negotiator.accountant import admin
from negotiator.accountant.ledger import Ledger
from negotiator.htcondor.accountant_log import format_log
from negotiator.policy.policy import Policy

NAMES = ["ann@x", "a.ann@x", "bob@x", "no good"]


def edited(rng, ledger):
    name, value = rng.choice(NAMES), rng.randint(1, 3)
    if name in ledger.submitters and rng.random() < 0.2:
        return admin.delete(ledger, name)
    if rng.random() < 0.2:
        account = ledger.submitters.get(name)
        if account and account.leases:
            return admin.cancel_lease(ledger, name, "factor")
        return admin.lease(ledger, name, "factor", value, 500)
    return rng.choice([admin.set_factor, admin.set_priority, admin.set_floor])(ledger, name, value)


@pytest.mark.parametrize("seed", range(10))
def test_kept_lines_follow_edits_and_the_policy(seed):
    rng, ledger, policy, known = random.Random(seed), Ledger(), Policy(), {}
    for _ in range(40):
        if rng.random() < 0.3:
            policy = replace(policy, default_factor=rng.choice([10, 1000]))
        else:
            ledger = edited(rng, ledger)
        plain = format_log(ledger, policy, 100, "1")
        assert format_log(ledger, policy, 100, "1", known=known) == plain
        assert known.keys() == ledger.submitters.keys()
