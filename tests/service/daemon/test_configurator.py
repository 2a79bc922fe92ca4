"""`condor_config_val` against the daemon: its questions, and its `-set` and `-rset`."""

import os

import pytest

from negotiator.errors import NegotiatorError
from negotiator.htcondor.remote_config import RemoteConfig
from negotiator.htcondor.wire.codes import Code

PERSISTENT, RUNTIME = Code.SET_PERSISTENT_CONFIG, Code.SET_RUNTIME_CONFIG


@pytest.fixture
def settable(central_manager):
    central_manager.write(
        LIC_LIMIT=8,
        ENABLE_PERSISTENT_CONFIG=True,
        ENABLE_RUNTIME_CONFIG=True,
        PERSISTENT_CONFIG_DIR=central_manager.folder,
        SETTABLE_ATTRS_ADMINISTRATOR="*_LIMIT, ENABLE_*, PRIORITY_HALFLIFE, ../*",
    )
    return central_manager


def give(daemon, command, name, line, **who):
    return daemon.ask(command, name, line, **who).integer()


def limit_after_reconfig(daemon):
    daemon.loop.reconfig()
    return daemon.loop.policy.concurrency_limits["lic"]


def test_runtime_beats_persistent_and_only_persistent_outlasts_a_restart(settable):
    daemon = settable.start()
    assert give(daemon, RUNTIME, "lic_limit", "LIC_LIMIT = $(LIC_LIMIT) + 1") == 0
    assert give(daemon, PERSISTENT, "lic_limit", "LIC_LIMIT = 2") == 0
    assert daemon.loop.policy.concurrency_limits["lic"] == 8
    assert limit_after_reconfig(daemon) == 3
    files = {path.name: path.read_text() for path in settable.folder.glob(".config.*")}
    assert files == {
        ".config.NEGOTIATOR": "RUNTIME_CONFIG_ADMIN = lic_limit\n",
        ".config.NEGOTIATOR.lic_limit": "LIC_LIMIT = 2",
    }
    daemon = settable.start()
    assert daemon.loop.policy.concurrency_limits["lic"] == 2
    assert give(daemon, PERSISTENT, "lic_limit", "") == 0
    assert limit_after_reconfig(daemon) == 8
    assert not list(settable.folder.glob(".config.*"))


def test_a_setting_that_is_not_allowed_or_would_not_load_changes_nothing(settable):
    daemon = settable.start()
    for command in (PERSISTENT, RUNTIME):
        for name, line in (
            ("allow_write", "ALLOW_WRITE = *"),
            ("lic_limit", "ALLOW_WRITE = *"),
            ("lic_limit", "LIC_LIMIT = 1\nALLOW_WRITE = *"),
            ("lic_limit", "LIC_LIMIT @=end"),
            ("../lic_limit", "../lic_limit = 1"),
            ("priority_halflife", "PRIORITY_HALFLIFE = soon"),
        ):
            assert give(daemon, command, name, line) == -1, line
        user = settable.client("ann@example")
        assert give(daemon, command, "lic_limit", "LIC_LIMIT = 1", client=user) == -1
    assert daemon.loop.reconfig() == []
    assert not list(settable.folder.glob(".config.*"))


def test_a_runtime_setting_cannot_turn_on_persistent_ones(settable):
    daemon = settable.start(ENABLE_PERSISTENT_CONFIG=False)
    name = "enable_persistent_config"
    assert give(daemon, RUNTIME, name, f"{name} = true") == 0
    daemon.loop.reconfig()
    assert give(daemon, PERSISTENT, "lic_limit", "LIC_LIMIT = 1") == -1


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a file away")
def test_persistent_settings_of_another_owner_are_refused(settable):
    (first := settable.folder / ".config.NEGOTIATOR").write_text("LIC_LIMIT = 1")
    os.chown(first, 12345, -1)
    with pytest.raises(NegotiatorError, match="not uid 12345"):
        settable.configuration()


def test_the_daemon_says_what_a_knob_is_and_where_it_was_set(central_manager):
    daemon = central_manager.start(**{"NEGOTIATOR.PRIORITY_HALFLIFE": "$(HOUR)", "SPARE": ""})
    remote = RemoteConfig(daemon.address, daemon.admin)
    knob = remote.knob("priority_halflife")
    assert (knob.value, knob.raw, knob.uses) == ("3600", "$(HOUR)", 1)
    assert knob.location == daemon.loop.configuration.knobs.location("PRIORITY_HALFLIFE")
    assert remote.knob("NEGOTIATOR_INTERVAL").location.source == "<Default>"
    assert (remote.knob("SPARE").value, remote.knob("NO_SUCH_KNOB")) == ("", None)
    assert remote.changed_names() == list(central_manager.knobs)

    def names(pattern):
        return daemon.ask(Code.DAEMON_CONFIG_VALUE, f"?names:{pattern}").strings()

    assert names("halflife") == ["NEGOTIATOR.PRIORITY_HALFLIFE", "PRIORITY_HALFLIFE"]
    assert names("^nothing$") == [""]
    assert names("(")[0].startswith("!error:regex")
