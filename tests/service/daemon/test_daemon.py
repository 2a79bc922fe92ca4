"""The daemon as its clients see it. After every refusal it must still be serving."""

import os
import pwd
import random
import socket
import threading
import time
from contextlib import closing

import pytest

from negotiator.accountant.ads import split_accounts
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd, ExprTree
from negotiator.htcondor import listener
from negotiator.htcondor.collector import query_ad
from negotiator.htcondor.security.keys import Session
from negotiator.htcondor.security.methods import AuthenticationError, present_directory
from negotiator.htcondor.site import client_of
from negotiator.htcondor.wire.channel import Channel
from negotiator.htcondor.wire.codes import Code
from negotiator.htcondor.wire.errors import HungUpError, WireError
from negotiator.htcondor.wire.packets import ClearPackets, frame
from negotiator.htcondor.wire.values import MessageWriter
from tests.support.htcondor_ours import ANN, FAMILY, Running
from tests.support.htcondor_peers import eventually


def test_an_administrator_sets_every_value_and_the_collector_hears_of_it(daemon, collector):
    assert daemon.set_factor(2000.0)["ErrorCode"] == 0
    daemon.tell(Code.SET_CEILING, ANN, 7)
    daemon.tell(Code.SET_FLOOR, ANN, 1)
    daemon.tell(Code.SET_ACCUMULATED_USAGE, ANN, 3600.0)
    daemon.tell(Code.SET_BEGIN_TIME, ANN, 1000)
    daemon.tell(Code.SET_LAST_TIME, ANN, 2000)
    daemon.tell(Code.SET_PRIORITY, ANN, 4.0)
    expected = {
        "PriorityFactor": 2000,
        "Priority": pytest.approx(8000, rel=1e-3),
        "Ceiling": 7,
        "Floor": 1,
        "WeightedAccumulatedUsage": 3600,
        "BeginUsageTime": 1000,
        "LastUsageTime": 2000,
    }
    numbered = split_accounts([daemon.ask(Code.GET_PRIORITIES).ad(typed=False)])
    for ad in (daemon.accounts()[ANN], numbered[-1]):
        assert {name: ad[name] for name in expected} == expected
    eventually(lambda: collector.accounts.get(ANN, {}).get("Floor") == 1)
    daemon.tell(Code.RESET_ALL_USAGE)
    assert daemon.accounts()[ANN]["WeightedAccumulatedUsage"] == 0
    daemon.tell(Code.DELETE_ACCOUNT, ANN)
    eventually(lambda: ANN not in collector.accounts)


def test_a_reschedule_runs_a_cycle_whose_usage_is_then_reported(daemon, collector):
    eventually(lambda: daemon.loop.outcome)
    collector.add_slot("slot1@n", 3, State="Claimed", RemoteUser="a.x.bob@example", JobStart=1234)
    daemon.tell(Code.RESCHEDULE)
    eventually(
        lambda: collector.negotiators.get("cm.example", {}).get("LastNegotiationCycleTotalSlots0")
    )
    held = daemon.ask(Code.GET_SLOTS_HELD, "a.x.bob@example").ad(typed=False)
    assert dict(held) == {"Name1": f"slot1@n@{collector.startd.address}", "StartTime1": 1234}
    for command, in_parent in ((Code.GET_PRIORITIES, 0), (Code.GET_PRIORITIES_SUMMED, 3)):
        used = {
            ad["Name"]: ad["WeightedResourcesUsed"]
            for ad in split_accounts([daemon.ask(command).ad(typed=False)])
        }
        assert used == {"<none>": in_parent, "a": in_parent, "a.x": 3, "a.x.bob@example": 3}


def test_a_query_is_filtered_and_projected(daemon):
    query = query_ad(
        Code.QUERY_ACCOUNTING,
        {"Requirements": ExprTree('Name == "a"'), "Projection": "ConfigQuota"},
    )
    reply = daemon.ask(Code.QUERY_ACCOUNTING, query)
    assert (reply.integer(), dict(reply.ad()), reply.integer()) == (
        1,
        {"ConfigQuota": 2, "MyType": "Accounting"},
        0,
    )


def test_a_bad_reconfig_keeps_the_old_policy_and_says_so_in_the_ad(daemon, collector):
    def complaint():
        return collector.negotiators.get("cm.example", {}).get("LastReconfigError")

    for knob, bad, good in (
        ("GROUP_QUOTA_a", "0,25", "2"),
        ("SEC_READ_AUTHENTICATION", "maybe", ""),
    ):
        daemon.realm.knobs |= {"DEFAULT_PRIO_FACTOR": "7", knob: bad}
        daemon.tell(Code.RECONFIG_FULL)
        assert knob in eventually(complaint)
        assert daemon.ask(Code.CONFIG_VALUE, "DEFAULT_PRIO_FACTOR").string() != "7"
        daemon.reconfig(**{"DEFAULT_PRIO_FACTOR": "9", knob: good})
        eventually(lambda: not complaint())


def test_stopping_withdraws_our_ad(realm, collector):
    with closing(Running(realm, collector)) as daemon:
        eventually(lambda: collector.negotiators)
        daemon.tell(Code.OFF_GRACEFUL)
        eventually(lambda: not collector.negotiators)


def test_a_plain_user_may_look_but_not_touch(daemon, realm):
    ann = realm.client("ann@example")
    assert daemon.ask(Code.CONFIG_VALUE, "GROUP_NAMES", client=ann).string() == "a, a.x"
    assert "is not an administrator" in daemon.set_factor(1.0, client=ann)["ErrorString"]
    for command in (
        Code.SET_CEILING,
        Code.RESET_ALL_USAGE,
        Code.RECONFIG,
        Code.OFF_FAST,
        Code.RESCHEDULE,
    ):
        with pytest.raises(WireError, match="permission denied to ann@example"):
            ann.open(daemon.address, command)
    assert ANN not in daemon.accounts()


def test_the_client_lists_never_part_the_daemons_of_one_master(daemon, realm):
    client = client_of(realm.configuration(DENY_CLIENT="*"))
    assert daemon.ask(Code.CONFIG_VALUE, "UID_DOMAIN", client=client, session=FAMILY).string()
    with pytest.raises(WireError, match="forbid talking to"):
        client.open(daemon.address, Code.CONFIG_VALUE)


def test_a_bad_value_is_refused_with_its_cause(daemon):
    assert "at least 1" in daemon.set_factor(0.25)["ErrorString"]
    lease = daemon.ask(Code.LEASE_CEILING, ClassAd({"Submitter": ANN, "Action": "set"})).ad()
    assert lease["Success"] is False


def test_fs_proves_the_local_account(daemon, realm):
    me = f"{pwd.getpwuid(os.geteuid()).pw_name}@example"
    daemon.reconfig(
        SEC_WRITE_AUTHENTICATION_METHODS="IDTOKENS, FS",
        SEC_ADMINISTRATOR_AUTHENTICATION_METHODS="FS",
        ALLOW_ADMINISTRATOR=me,
        SEC_CLIENT_AUTHENTICATION_METHODS="IDTOKENS, FS",
    )
    # The token fails first, so the two sides must stay in step.
    client = realm.client("admin@example", key=b"wrong")
    assert daemon.set_factor(5.0, client=client)["ErrorCode"] == 0
    assert not list(realm.folder.glob("FS_*"))


@pytest.mark.parametrize(
    ("offered", "made"),
    [
        ("FS_XXXb237YQ", True),
        ("FS_10.0.0.9_9618_abc_", True),
        ("FS_10.0.0.9_9618_abc", False),
        ("cron.d", False),
    ],
)
def test_an_fs_client_makes_no_directory_that_proves_it_to_another_daemon(tmp_path, offered, made):
    with socket.create_server(("127.0.0.1", 0)) as server:
        ours = socket.create_connection(server.getsockname())
        with Channel(ours, 5) as client, Channel(server.accept()[0], 5) as theirs:
            theirs.send(str(tmp_path / offered))
            theirs.send(-1)
            with pytest.raises(AuthenticationError):
                present_directory(client, "collector")
            answer = theirs.receive()
            assert answer.integer() == (0 if made else -1)
            if offered.endswith("_"):
                assert answer.string() == f"127.0.0.1:{server.getsockname()[1]}?sock=collector"


def test_reading_may_need_no_authentication_while_changes_do(daemon, realm):
    daemon.reconfig(SEC_READ_AUTHENTICATION="OPTIONAL", ALLOW_ADMINISTRATOR="*")
    stranger = client_of(
        realm.configuration(
            SEC_CLIENT_AUTHENTICATION="PREFERRED", SEC_PASSWORD_DIRECTORY="/nowhere"
        )
    )
    assert daemon.ask(Code.CONFIG_VALUE, "NO_SUCH_KNOB", client=stranger).string() == "Not defined"
    with pytest.raises(WireError, match="we hold no token"):
        stranger.open(daemon.address, Code.RESET_ALL_USAGE)


@pytest.mark.parametrize(
    ("claims", "knobs", "logged"),
    [
        ({"key": b"guessed"}, {}, "signature is wrong"),
        ({"exp": 2000}, {}, "has expired"),
        ({}, {"SEC_TOKEN_MAX_AGE": "3600"}, "older than"),
        ({"jti": "lost"}, {"SEC_TOKEN_REVOCATION_EXPR": 'jti =?= "lost"'}, "revoked"),
        ({"scope": "condor:/READ"}, {}, "needs WRITE access"),
    ],
)
def test_a_token_that_is_forged_stale_or_too_narrow_is_refused(
    realm, collector, claims, knobs, logged, caplog, monkeypatch
):
    client = realm.client("admin@example", **claims)
    # Our client would not present a token that it knows to have expired.
    token = client.security.keyring.token_for("example", [], now=0)
    with closing(Running(realm, collector)) as daemon:
        daemon.reconfig(**knobs)
        with monkeypatch.context() as patch, pytest.raises(WireError):
            patch.setattr(type(client.security.keyring), "token_for", lambda *_: token)
            daemon.set_factor(5.0, client=client)
        eventually(lambda: logged in caplog.text)
        assert (
            daemon.set_factor(7.0, client=realm.client("admin@example", iat=int(time.time())))[
                "ErrorCode"
            ]
            == 0
        )
    assert token.text not in caplog.text


def test_a_key_name_is_never_a_path(realm):
    keyring = client_of(realm.configuration()).security.keyring
    (realm.folder / "known").write_text("anyone can read this")
    assert keyring.signing_key("POOL")
    assert [keyring.signing_key(name) for name in ("../known", str(realm.folder / "known"))] == [
        None,
        None,
    ]


def test_a_recorded_command_cannot_be_replayed(daemon, monkeypatch, caplog):
    recording, flush = bytearray(), Channel.flush

    def record(channel):
        if threading.current_thread() is threading.main_thread():
            recording.extend(channel._outgoing)
        flush(channel)

    with monkeypatch.context() as patch:
        patch.setattr(Channel, "flush", record)
        assert daemon.set_factor(5.0, session=FAMILY)["ErrorCode"] == 0
    daemon.set_factor(7.0)
    daemon.send_raw(recording)
    eventually(lambda: "forged, replayed or damaged" in caplog.text)
    assert daemon.accounts()[ANN]["PriorityFactor"] == 7


def opening(**attributes):
    return frame(
        MessageWriter(False).message([Code.AUTHENTICATE, ClassAd(attributes)]), ClearPackets()
    )


def test_knowing_a_sessions_id_is_not_enough(daemon):
    daemon.tell(Code.SET_ACCUMULATED_USAGE, ANN, 60.0)
    with pytest.raises(WireError):
        daemon.set_factor(5.0, session=Session(FAMILY.id, bytes(32)))
    daemon.send_raw(
        opening(
            Command=int(Code.RESET_ALL_USAGE), UseSession="YES", Sid=FAMILY.id, ResumeResponse=True
        )
    )
    account = daemon.accounts()[ANN]
    assert (account["PriorityFactor"], account["WeightedAccumulatedUsage"]) == (1000, 60)


def test_a_command_that_is_cut_short_does_nothing(daemon, caplog):
    with daemon.admin.open(daemon.address, Code.SET_CEILING) as channel:
        channel.socket.sendall(
            channel._packets.seal(MessageWriter(True).message([ANN, 3]), last=False)
        )
    eventually(lambda: "hung up" in caplog.text)
    assert ANN not in daemon.accounts()


@pytest.mark.parametrize(
    ("data", "logged"),
    [
        (
            frame(MessageWriter(False).message([Code.RESET_ALL_USAGE]), ClearPackets()),
            "without a security handshake",
        ),
        (opening(Command=12345), "not one that this negotiator serves"),
        (opening(Command=451, CryptoMethods="BLOWFISH"), "does not offer AES"),
        (opening(Command=451)[:-9], "hung up"),
        (opening(Command=451, Padding="x" * 2**19), "passes the limit of 262144 bytes"),
        (b"\1\xff\xff\xff\xff", "passes the limit of 1048576"),
    ],
    ids=["bare", "unknown", "weak", "truncated", "oversized message", "oversized packet"],
)
def test_a_bad_opening_is_refused_with_its_cause(daemon, caplog, data, logged):
    daemon.send_raw(data)
    eventually(lambda: logged in caplog.text)


def test_damaged_handshakes_never_raise_anything_but_our_error(daemon, monkeypatch):
    dice, queue = random.Random(9), Channel.queue

    def damage(value):
        if isinstance(value, ClassAd):
            return value.overlay(
                {dice.choice(list(value)): dice.choice([1.5, "", "é", -1, ExprTree("1/0")])}
            )
        return dice.choice([-1, 2**62, "", "a.b", "e30.e30", "W10.W10", b"", b"x" * 256])

    def queue_damaged(channel, *values):
        ours = threading.current_thread() is threading.main_thread()
        queue(
            channel,
            *(damage(value) if ours and dice.random() < 0.15 else value for value in values),
        )

    refused = 0
    with monkeypatch.context() as patch:
        patch.setattr(Channel, "queue", queue_damaged)
        patch.setattr(listener, "MAX_CLIENT_SECONDS", 0.2)
        for _ in range(60):
            try:
                daemon.set_factor(5.0)
            except NegotiatorError:
                refused += 1
    assert refused > 25


def test_clients_that_stall_do_not_shut_others_out(daemon, cleanup, monkeypatch):
    monkeypatch.setattr(listener, "MAX_CLIENTS", 4)
    stalled = [cleanup.enter_context(Channel.dial(daemon.address, 20)) for _ in range(8)]
    assert daemon.set_factor(5.0)["ErrorCode"] == 0
    with pytest.raises(HungUpError):
        stalled[0].receive()
