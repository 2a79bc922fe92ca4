"""`Accountantnew.log` as a file, and the place of the store."""

import os
import shutil
from contextlib import closing

import pytest

from negotiator.accountant.ledger import Account, Lease, Ledger
from negotiator.errors import NegotiatorError
from negotiator.htcondor.accountant_log import read_ledger, write_ledger
from negotiator.htcondor.site import negotiator_name
from negotiator.service.daemon.home import make_home, open_store
from negotiator.store.accounts import load_ledger, save_ledger
from negotiator.store.database import Store

LOG = """\
107 1 CreationTimestamp 1000
101 Accountant. * *
103 Accountant. LastUpdateTime 2000
101 Customer.Physics * *
103 Customer.Physics WeightedAccumulatedUsage 90.000000
101 Customer.physics.zoë@example * *
103 Customer.physics.zoë@example PriorityFactor 500.000000
101 Customer.bob@example * *
103 Customer.bob@example PriorityFactor 2000.000000
103 Customer.bob@example Ceiling 1
103 Customer.bob@example CeilingLeaseExpiration 9000
103 Customer.bob@example CeilingPreLeaseValue 4
103 Customer.bob@example Floor 2
104 Customer.bob@example Floor
101 Customer.gone@example * *
102 Customer.gone@example
101 Resource.slot1@n@<10.0.0.1:9618> * *
103 Resource.slot1@n@<10.0.0.1:9618> RemoteUser "bob@example"
105
103 Customer.physics.zoë@example Priority 3.250000
103 Customer.physics.zoë@example AccumulatedUsage 30.000000
103 Customer.physics.zoë@example WeightedAccumulatedUsage 90.000000
103 Customer.physics.zoë@example BeginUsageTime 1500
106
"""
LEDGER = Ledger(
    updated=2000,
    submitters={
        "physics.zoë@example": Account(3.25, None, 500, None, 0, 30, 90, 1500),
        "bob@example": Account(factor=2000, ceiling=1, leases={"ceiling": Lease(9000, 4)}),
    },
    groups={"physics": Account(weighted_accumulated_usage=90)},
)


@pytest.fixture
def configuration(realm):
    (realm.folder / "spool").mkdir()
    return realm.configuration(GROUP_NAMES="Physics", GROUP_PRIO_FACTOR_Physics=500)


@pytest.fixture
def path(realm, configuration):
    return realm.folder / "spool/Accountantnew.log"


@pytest.mark.parametrize("text", [LOG, LOG.replace("\n", "\r\n")], ids=["clean", "crlf"])
def test_the_log_is_replayed_and_an_unusual_factor_is_an_administrators(path, configuration, text):
    path.write_bytes(text.encode())
    assert read_ledger(path, configuration.policy) == LEDGER


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", ": the file is empty"),
        (LOG.splitlines(keepends=True)[0], ": the file is cut short: it has no LastUpdateTime"),
        (LOG.replace("102 Customer", "\0\0\0"), ":16: this is not a line"),
        (LOG.replace(" Floor 2", " Floor"), ":13: this is not a line"),
        (LOG.replace("3.250000", "3.2x"), ": the priority of Customer.physics.zo.* not 3.2x"),
        (LOG.removesuffix("106\n"), ":19: the file is cut short: the transaction"),
        (LOG + "103 Customer.bob@example Priority 9", ":25: the file is cut short: the line"),
    ],
    ids=["empty", "header", "zeros", "no value", "bad value", "open transaction", "open line"],
)
def test_a_damaged_log_is_refused_with_its_place(path, configuration, text, error):
    path.write_text(text)
    with pytest.raises(NegotiatorError, match=f"Accountantnew.log{error}"):
        read_ledger(path, configuration.policy)


def test_what_we_write_reads_back_the_same_and_no_part_of_it_reads_at_all(path, configuration):
    write_ledger(path, LEDGER, configuration.policy, now=3000)
    whole = path.read_bytes()
    assert b"101 Customer.Physics * *\n" in whole
    assert read_ledger(path, configuration.policy) == LEDGER
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(NegotiatorError, match=r"empty|cut short"):
            read_ledger(path, configuration.policy)


def test_a_name_keeps_its_bytes_and_one_that_would_corrupt_the_log_is_left_out(path, configuration):
    fit = ["jos\udce9@example", "no\xa0break\x1c\x85@example"]
    accounts = dict.fromkeys([*fit, "a b@example", "a\n102 Accountant.\n@example"], Account())
    write_ledger(path, Ledger(1, accounts), configuration.policy, 0)
    assert b"101 Customer.jos\xe9@example * *\n" in path.read_bytes()
    assert list(read_ledger(path, configuration.policy).submitters) == fit


def test_a_log_keeps_its_link_mode_and_owner(path, configuration):
    write_ledger(target := path.with_name("elsewhere"), Ledger(), configuration.policy, 1)
    assert target.stat().st_mode & 0o777 == 0o600
    owner = (1, 1) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(target, *owner)
    target.chmod(0o640)
    path.symlink_to(target)
    write_ledger(path, LEDGER, configuration.policy, 1)
    status = target.stat()
    assert (status.st_mode & 0o777, status.st_uid, status.st_gid) == (0o640, *owner)
    assert read_ledger(target, configuration.policy) == LEDGER
    assert set(path.parent.iterdir()) == {path, target}


def test_each_local_name_has_a_store_to_itself(configuration):
    knobs = configuration.knobs
    home = make_home(knobs, None)
    with open_store(home, None, knobs) as first, open_store(home, "GPU", knobs) as second:
        assert first.path != second.path
        with (
            pytest.raises(NegotiatorError, match="another negotiator"),
            open_store(home, "gpu", knobs),
        ):
            pass


@pytest.mark.parametrize("prefix", ["GPU", "NEGOTIATOR"])
def test_a_store_inside_the_pools_spool_moves_out_with_its_write_ahead_log(realm, prefix):
    knobs = realm.configuration("GPU", **{f"{prefix}.SPOOL": "$(LOCAL_DIR)/spool/gpu"}).knobs
    old, live = realm.folder / "spool/gpu-negotiator", realm.folder / "live"
    live.mkdir()
    with closing(Store(live / "gpu.sqlite")) as store:
        save_ledger(store, LEDGER)
        shutil.copytree(live, old)  # As a crash leaves it.
    assert (old / "gpu.sqlite-wal").stat().st_size
    for _ in range(2):
        with open_store(make_home(knobs, None), "GPU", knobs) as store:
            assert store.path == realm.folder / "spool-negotiator/gpu.sqlite"
            assert load_ledger(store) == LEDGER
    assert not list(old.glob("*.sqlite*"))


@pytest.mark.parametrize(
    ("given", "configured", "name"),
    [
        (None, "", "cm.example"),
        (None, "CM", "cm.example"),
        (None, "gpu", "gpu@cm.example"),
        (None, "gpu@other", "gpu@other"),
        ("NEGOTIATOR_GPU", '"gpu"', "NEGOTIATOR_GPU@cm.example"),
    ],
)
def test_the_daemon_is_named_as_htcondors_is(realm, given, configured, name):
    assert negotiator_name(realm.configuration(NEGOTIATOR_NAME=configured), given) == name
