from contextlib import ExitStack, closing

import pytest

from tests.support.htcondor_ours import Running
from tests.support.htcondor_peers import Collector, Realm, Schedd


@pytest.fixture
def realm(tmp_path):
    return Realm(tmp_path)


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def collector(realm, cleanup):
    collector = cleanup.enter_context(closing(Collector(realm.configuration())))
    realm.knobs["COLLECTOR_HOST"] = collector.address.endpoint
    return collector


@pytest.fixture
def new_schedd(realm, collector, cleanup):
    def start(name):
        schedd = cleanup.enter_context(closing(Schedd(realm.configuration(), name)))
        collector.schedds.append(schedd)
        return schedd

    return start


@pytest.fixture
def schedd(new_schedd):
    return new_schedd("submit.example")


@pytest.fixture
def daemon(realm, collector, caplog):
    realm.knobs |= {
        "GROUP_NAMES": "a, a.x",
        "GROUP_QUOTA_a": "2",
        "NEGOTIATOR_CYCLE_DELAY": "0",
        "NEGOTIATOR_MIN_INTERVAL": "0",
    }
    with closing(Running(realm, collector)) as running:
        yield running
        assert "<none>" in running.accounts()
    assert not [record for record in caplog.get_records("call") if record.exc_info]
