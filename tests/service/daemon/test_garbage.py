import gc
import weakref

from negotiator.service.daemon.garbage import Garbage


class Ring:
    def __init__(self):
        self.itself = self


def test_garbage_is_collected_when_there_is_much_or_after_many_cycles(monkeypatch):
    blocks, garbage = 1000, Garbage()
    monkeypatch.setattr("sys.getallocatedblocks", lambda: blocks)

    def cycles_until_freed():
        ring, cycles = weakref.ref(Ring()), 0
        while ring() and cycles < 100:
            garbage.after_cycle()
            cycles += 1
        return cycles

    with garbage.in_charge():
        assert [cycles_until_freed(), cycles_until_freed()] == [1, 30]
        blocks = 1200
        assert cycles_until_freed() == 1
    assert gc.isenabled()
