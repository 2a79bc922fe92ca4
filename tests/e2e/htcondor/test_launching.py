"""Other places for the daemon than behind its master's shared port."""

import pytest

from tests.e2e.htcondor.real_pool import DAEMON, NEGOTIATOR, OURS, real_pool

pytestmark = pytest.mark.pool


def test_under_a_master_without_a_shared_port_that_expects_keep_alives():
    with real_pool(
        OURS + "USE_SHARED_PORT = false\n"
        "NEGOTIATOR_NOT_RESPONDING_TIMEOUT = 4\nMASTER_DEBUG = D_COMMAND\n"
    ) as pool:
        pool.submit("ann", 1)
        pool.until(pool.running, {"ann": 1})
        pool.run("condor_userprio", "-setfactor", "ann@example", 5)
        assert pool.accounts()["ann@example"]["PriorityFactor"] == 5
        pool.until(lambda: pool.log("MasterLog").count("HandleChildAliveCommand") > 12)
        pool.run("condor_off", "-daemon", "negotiator")
        pool.until(pool.negotiator, {})
        assert "missed" not in pool.log()


def test_beside_the_master_with_a_token_and_a_dead_first_collector():
    with real_pool(
        "DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD\n"
        "NEGOTIATOR.COLLECTOR_HOST = 127.0.0.1:1, 127.0.0.1\n"
    ) as pool:
        pool.run("sh", "-c", '"$0" -local-name spare >/dev/null 2>&1 &', DAEMON)
        assert pool.until(pool.negotiator)["Name"] == "spare@pool.example"
        assert pool.negotiator()["AuthenticationMethod"] == "IDTOKENS"
        pool.submit("ann", 1)
        pool.until(pool.running, {"ann": 1})
        pool.until(lambda: "Customer.ann@" in (pool.folder / "spool/Accountantnew.log").read_text())
        pool.run("condor_reconfig", "-daemon", "negotiator", "-name", "spare@pool.example")
        pool.until(lambda: "Reconfigured" in pool.log("SpareLog"))

        pool.write_settings("SEC_READ_AUTHENTICATION_METHODS = KERBEROS\n")
        pool.run("condor_reconfig")
        refusal = pool.until(
            lambda: pool.attempt(NEGOTIATOR, "status", "--pool", "127.0.0.1").errors
        )
        assert "can speak only IDTOKENS, PASSWORD, SSL, FS and ANONYMOUS" in refusal
