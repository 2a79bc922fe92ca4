"""A pool whose configuration uses all that HTCondor can read, before and after a switch."""

import json

import pytest

from tests.e2e.htcondor.real_pool import DAEMON, NEGOTIATOR, OURS, real_pool

pytestmark = pytest.mark.pool

SETTINGS = """
NUM_CPUS = 6
MEMORY = 6000
ENABLE_PERSISTENT_CONFIG = true
ENABLE_RUNTIME_CONFIG = true
PERSISTENT_CONFIG_DIR = $(LOCAL_DIR)
SETTABLE_ATTRS_ADMINISTRATOR = *_LIMIT
NEGOTIATOR_ARGS = -pidfile negotiator.pid
# So only the session of the master's family lets a negotiator in.
ALLOW_NEGOTIATOR = nobody@nowhere
LIC_LIMIT = 5
if version >= 24.0
  ERA_LIMIT = 24
else
  ERA_LIMIT = 23
endif
use POLICY : Hold_If_Memory_Exceeded
NEGOTIATOR_CLASSAD_USER_MAP_NAMES = Projects
STARTD_CLASSAD_USER_MAP_NAMES = Projects
SCHEDD_CLASSAD_USER_MAP_NAMES = Projects
CLASSAD_USER_MAPDATA_Projects = * /^(ann|bob)$/ paying
START = userMap("Projects", TARGET.AccountingGroup) =?= "paying"
if $(IsNegotiator)
  include ifexist : $(LOCAL_DIR)/secret
endif
"""


def check(pool, *prefix):
    command = (NEGOTIATOR, "config", "check", "--json", "--pool", "127.0.0.1")
    result = pool.attempt(*prefix, *command, *([] if prefix else ["--allow-commands"]))
    assert result.output, result
    return json.loads(result.output)


def value(pool, knob):
    return pool.attempt("condor_config_val", "-negotiator", knob).output.strip()


def give(pool, option, text, knob, expected):
    pool.run("condor_config_val", "-negotiator", option, text)
    pool.run("condor_reconfig", "-negotiator")
    pool.until(lambda: value(pool, knob), expected)


def restart(pool, settings):
    pool.write_settings(settings)
    pool.run("condor_reconfig")
    pool.run("condor_restart", "-negotiator")
    pool.until(lambda: (ad := pool.negotiator()) and ("NegotiatorRules" in ad) == bool(settings))


@pytest.fixture(scope="module")
def pool():
    with real_pool(SETTINGS) as pool:
        pool.until(lambda: pool.negotiator() and pool.ads("condor_status"))
        yield pool


def test_the_check_goes_by_the_running_negotiator(pool):
    give(pool, "-set", "LIC_LIMIT = 2", "LIC_LIMIT", "2")
    found = check(pool)
    assert found["verdict"] == "safe", found
    assert found["checked"][1] == "the daemon is admitted by 1 collector, 1 schedd"
    from_a_desk = check(pool, "env", "-u", "CONDOR_CONFIG")
    assert [text.split(";")[0] for text in from_a_desk["unknown"] if "connections" in text]
    assert from_a_desk["verdict"] == "unknown"

    give(pool, "-rset", "LIC_LIMIT = 4", "LIC_LIMIT", "4")
    [forgotten] = check(pool)["lacking"]
    assert forgotten.startswith("LIC_LIMIT is '4' in the running negotiator, and would be '2'")


def test_the_daemon_reads_and_keeps_what_htcondors_negotiator_did(pool):
    era = value(pool, "ERA_LIMIT")
    (pool.folder / "secret").touch(0o600)
    (pool.folder / "secret").write_text("include command : /bin/cat $(LOCAL_DIR)/deeper\n")
    (pool.folder / "deeper").touch(0o600)
    (pool.folder / "deeper").write_text("SECRET_LIMIT = 7\n")
    restart(pool, OURS)
    assert [value(pool, f"{each}_LIMIT") for each in ("ERA", "SECRET", "LIC")] == [era, "7", "2"]
    assert "is not expanded" not in pool.log()
    pool.submit("ann", 4, "concurrency_limits = lic")
    pool.submit("eve", 1)
    pool.settles_at({"ann": 2})

    give(pool, "-rset", "LIC_LIMIT = 3", "LIC_LIMIT", "3")
    pool.until(pool.running, {"ann": 3})
    give(pool, "-runset", "LIC_LIMIT", "LIC_LIMIT", "2")
    give(pool, "-set", "NEW_LIMIT = 9", "NEW_LIMIT", "9")
    assert pool.attempt("as-user", "condor_config_val", "-negotiator", "-set", "A_LIMIT=1").status
    assert "NEW_LIMIT = 9" in pool.run("condor_config_val", "-negotiator", "-dump", "_LIMIT")
    assert ".new_limit" in pool.run("condor_config_val", "-negotiator", "-verbose", "NEW_LIMIT")
    found = check(pool)
    assert found["verdict"] == "safe", found

    pid = (pool.folder / "log/negotiator.pid").read_text()
    assert int(pid) == pool.negotiator()["NegotiatorPid"]
    pool.run(DAEMON, "-k", "negotiator.pid")
    assert "stopped" in pool.log()
    pool.until(pool.negotiator)
    restart(pool, "")
    assert [value(pool, f"{each}_LIMIT") for each in ("NEW", "LIC")] == ["9", "2"]
