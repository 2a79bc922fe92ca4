"""`config check --pool`, with our own daemon as the pool's running negotiator."""

import json
import socket

import pytest

from negotiator.config.coverage import ignored_settings
from negotiator.config.load import load_config
from negotiator.errors import Location
from negotiator.htcondor.remote_config import RemoteKnob
from negotiator.htcondor.wire.codes import Code
from negotiator.pools.htcondor.running_settings import RunningSettings
from tests.support.saved_pools import run


@pytest.fixture
def check(central_manager, collector, monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", str(central_manager.path))

    def check(verdict, *options):
        command = ("config", "check", "--json", "--pool", collector.address.endpoint, *options)
        found = json.loads(run(*command, status=int(verdict != "safe")).stdout)
        assert (found["verdict"], found["safe"]) == (verdict, verdict == "safe"), found
        return found

    return check


@pytest.fixture
def nobody_there():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_safe_says_what_was_read_and_tried(central_manager, collector, schedd, check):
    central_manager.start()
    collector.add_slot("slot1@n")
    schedd.submit("ann@example", 1, cpus=2)
    assert check("safe")["checked"][1] == "the daemon is admitted by 1 collector, 1 schedd"
    assert check("safe", "--set", "NEGOTIATOR_RULES=strict")["checked"][1].endswith("1 startd")
    assert (schedd.mail["ann@example"].matches, collector.startd.updates) == ([], [])


def test_without_a_running_negotiator_it_is_unknown(central_manager, check):
    assert "the pool has no negotiator" in check("unknown")["unknown"][0]


def test_a_second_collector_that_is_not_reached_is_named(central_manager, nobody_there, check):
    central_manager.start(
        COLLECTOR_HOST=f"{central_manager.knobs['COLLECTOR_HOST']},{nobody_there}"
    )
    [finding] = check("unknown")["unknown"]
    assert finding.startswith(f"the daemon's call to collector {nobody_there} fails")


def test_a_schedd_that_refuses_the_daemon_is_named(realm, central_manager, new_schedd, check):
    central_manager.start()
    realm.knobs["ALLOW_NEGOTIATOR"] = "another@example"
    new_schedd("picky")
    [finding] = check("unknown")["unknown"]
    assert "schedd picky fails: permission denied" in finding


def test_a_schedd_whose_jobs_cannot_be_read_is_named(realm, central_manager, new_schedd, check):
    central_manager.start()
    realm.knobs["DENY_READ"] = "*"
    new_schedd("private")
    assert check("unknown")["unknown"] == ["the jobs of schedd private were not read"]


def test_from_another_machine_the_pools_own_settings_count(central_manager, check, tmp_path):
    desk = tmp_path / "desk"
    desk.write_text(f"{central_manager.path.read_text()}NETWORK_HOSTNAME = desk.example\n")
    daemon = central_manager.start(GROUP_NAMES="a, b")
    found = check("unknown", "--config", desk)
    assert (found["groups"], "as root on the central manager" in found["unknown"][0]) == (2, True)
    central_manager.write(USE_GLOBAL_JOB_PRIOS=True)
    daemon.loop.reconfig()
    assert "USE_GLOBAL_JOB_PRIOS is not" in check("not safe", "--config", desk)["lacking"][0]


def test_what_a_switch_would_change_is_not_safe(central_manager, check):
    knobs = {"ENABLE_RUNTIME_CONFIG": True, "SETTABLE_ATTRS_ADMINISTRATOR": "*", "A_LIMIT": 8}
    daemon = central_manager.start(**knobs)
    daemon.ask(Code.SET_RUNTIME_CONFIG, "a_limit", "A_LIMIT = 2")
    daemon.ask(Code.SET_RUNTIME_CONFIG, "note", "NOTE = nothing reads it")
    daemon.loop.reconfig()
    central_manager.write(PRIORITY_HALFLIFE=60, NEGOTIATOR_RULES="strict")
    forgotten, edited = check("not safe")["lacking"]
    assert forgotten.startswith("A_LIMIT is '2' in the running negotiator, and would be '8'")
    assert "a restart forgets" in forgotten
    assert edited.startswith("PRIORITY_HALFLIFE is '86400' in the running negotiator")


def test_what_the_pool_relies_on_is_named(central_manager, collector, check):
    central_manager.start(
        CLASSAD_USER_LIBS="/usr/lib/site.so",
        STRICT_CLASSAD_EVALUATION=True,
        DAEMON_SHUTDOWN="false",
        NEGOTIATOR_ARGS="-pidfile pid -dynamic",
        SEC_WRITE_AUTHENTICATION_METHODS="IDTOKENS, KERBEROS",
    )
    collector.add_slot("slot1@asleep", Offline=True)
    found = check("not safe")
    assert [text.split()[0] for text in found["lacking"] + found["unknown"]] == [
        *("CLASSAD_USER_LIBS", "STRICT_CLASSAD_EVALUATION", "NEGOTIATOR_ARGS:", "offline"),
        "SEC_WRITE_AUTHENTICATION_METHODS",
    ]
    assert "DAEMON_SHUTDOWN" in ignored_settings(central_manager.configuration().knobs)


def test_accounts_that_could_not_be_taken_over_are_named(central_manager, check):
    central_manager.start(ACCOUNTANT_DATABASE_FILE="$(LOCAL_DIR)/spool/log")
    (damaged := central_manager.folder / "damaged").write_text("not a log\n101 x\n")
    found = check("unknown", "--set", f"ACCOUNTANT_DATABASE_FILE={damaged}")
    assert "the accounts could not be taken over" in found["unknown"][0]


def test_a_setting_with_which_the_daemon_would_not_start_is_not_safe(central_manager, check):
    central_manager.start()
    [finding] = check("not safe", "--set", "MAX_NEGOTIATOR_LOG=huge")["lacking"]
    assert finding.startswith("the daemon would not start: the command line: MAX_NEGOTIATOR_LOG")


def test_a_knob_that_htcondor_has_read_and_we_do_not_know_is_named():
    uses = {
        "NEGOTIATOR_OF_TOMORROW": 1,
        "A_STARTDS_KNOB": 0,
        "MAX_ACCEPTS_PER_CYCLE": 3,
        "SPOOL": 1,
    }
    knobs = {k.lower(): RemoteKnob(k, "1", "1", Location("file", 1), n) for k, n in uses.items()}
    [finding] = RunningSettings(knobs, {}).unfamiliar(load_config(None, environ={}))
    assert "has read NEGOTIATOR_OF_TOMORROW (file:1)" in finding


def test_maps_and_slots_that_htcondor_treats_specially_are_named(central_manager, collector, check):
    central_manager.start(
        NEGOTIATOR_CLASSAD_USER_MAP_NAMES="GROUP_PREFIX Plain PRIORITY_FACTOR_AUTHORIZATION"
    )
    collector.add_slot("slot1@grid", WantAdRevaluate=True)
    collector.add_slot("slot1@odd", Memory=-5)
    found = check("not safe")
    prefixes, factors, revalued = found["lacking"]
    assert "GROUP_PREFIX" in prefixes and "only administrators" in factors
    assert "WantAdRevaluate" in revalued
    assert found["unknown"][0].startswith("slot slot1@odd is set aside")


def test_a_store_that_could_not_be_made_is_not_safe(central_manager, check):
    central_manager.start()
    [finding] = check("not safe", "--set", f"NEGOTIATOR_STATE_DIR={central_manager.path}/x")[
        "lacking"
    ]
    assert "cannot make the store's folder" in finding


def test_an_address_file_that_cannot_be_written_stops_nothing(central_manager, check, caplog):
    central_manager.start(NEGOTIATOR_ADDRESS_FILE=central_manager.folder / "gone" / "address")
    check("safe")
    assert "the address file is not written" in caplog.text


def test_every_negotiator_that_the_one_line_would_switch_is_checked(central_manager, check):
    knobs = {"DAEMON_LIST": "MASTER NEGOTIATOR GPU", "NEGOTIATOR": "/bin/condor_negotiator"}
    knobs |= {"GPU": "$(NEGOTIATOR)", "GPU.USE_GLOBAL_JOB_PRIOS": True}
    central_manager.start(**knobs)
    found = check("not safe")
    assert found["lacking"][0].startswith("for GPU, USE_GLOBAL_JOB_PRIOS is not supported")
    assert found["unknown"] == ["for GPU, no running negotiator has the local name GPU"]
    central_manager.start(GPU="/bin/another_negotiator")
    check("safe")
