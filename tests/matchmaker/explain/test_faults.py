"""Testing a clause on many slots at once finds what testing it on each does."""

from negotiator.matchmaker.explain import faults
from negotiator.matchmaker.explain.faults import SlotFaults
from tests.matchmaker.index.test_slot_index import matcher_for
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
