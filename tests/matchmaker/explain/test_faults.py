"""Testing a clause on many slots at once finds what testing it on each does."""

from negotiator.matchmaker.explain import faults
from negotiator.matchmaker.explain.alone import why_never
from negotiator.matchmaker.explain.faults import SlotFaults
from tests.matchmaker.index.test_slot_index import matcher_for
from tests.support.builder import NOW, Pool
from tests.support.random_pools import Draw, ad_of


def test_each_slot_has_the_faults_that_it_has_alone(monkeypatch):
    monkeypatch.setattr(faults, "FEW_SLOTS", 1)
    kinds = set()
    for seed in range(25):
        draw = Draw(seed)
        slots, matcher = draw.slots(), matcher_for(draw.policy())
        together = SlotFaults(slots, matcher)
        for job in (ad_of(draw.job()) for _ in range(3)):
            found = together.against(job)
            assert found == [SlotFaults([slot], matcher).against(job)[0] for slot in slots]
            kinds |= {(fault.kind, fault.clause is None) for own in found for fault in own}
    assert len(kinds) == 3


def test_a_long_request_is_not_worked_out_for_each_slot_until_the_budget_is_spent():
    pool, files = Pool(), ",".join(f"input{n}.dat" for n in range(300))
    for _ in range(500):
        pool.machine(8)
    pool.jobs("ann", 1, RequestCpus=99, RequestMemory='size(split(Files, ","))', Files=f'"{files}"')
    (reason,) = why_never(
        *pool.snapshot().submitters, pool.policy, pool.all_slots, pool.ledger, NOW
    )
    assert "500 of 500 slots" in reason.message
