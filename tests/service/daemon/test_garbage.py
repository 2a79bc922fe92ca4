import gc
import weakref

from negotiator.service.daemon.garbage import Garbage


class Ring:
    def __init__(self):
        self.itself = self


def test_garbage_is_collected_when_there_is_much_or_after_many_cycles(monkeypatch):
    blocks, garbage = 1000, Garbage()
    monkeypatch.setattr("sys.getallocatedblocks", lambda: blocks)

    def cycles_until_freed(is_old=False):
        held, cycles = [Ring()], 0
        ring = weakref.ref(held[0])
        if is_old:
            gc.collect(1)
        held.clear()
        while ring() and cycles < 200:
            garbage.after_cycle()
            cycles += 1
        return cycles

    with garbage.in_charge():
        assert [cycles_until_freed(), cycles_until_freed()] == [1, 10]
        assert cycles_until_freed(is_old=True) == 90
        blocks = 1200
        assert cycles_until_freed() == 1
        blocks = 1400
        assert cycles_until_freed(is_old=True) == 1
    assert gc.isenabled()
