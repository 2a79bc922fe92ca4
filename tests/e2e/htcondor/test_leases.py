"""Values that `condor_userprio -duration` sets for a time, under both negotiators in turn."""

import pytest

from tests.e2e.htcondor.real_pool import OURS, real_pool
from tests.e2e.htcondor.test_switching import restart_negotiator

pytestmark = pytest.mark.pool

ANN = "ann@example"


def test_leases_pass_between_the_negotiators_and_end_on_time():
    with real_pool("NUM_CPUS = 3\n") as pool:
        help_text = pool.attempt("condor_userprio", "-help")
        if "-duration" not in help_text.output + help_text.errors:
            pytest.skip("this version of HTCondor has no leases")

        def settings():
            account = pool.accounts("condor_userprio", "-negotiator")[ANN]
            return [account[name] for name in ("PriorityFactor", "Ceiling", "Floor")]

        pool.cycles(1)
        pool.run("condor_userprio", "-setfactor", ANN, 50)
        pool.run("condor_userprio", "-setfactor", ANN, 5, "-duration", 3600)
        restart_negotiator(pool, OURS)
        again = pool.attempt("condor_userprio", "-setfactor", ANN, 6, "-duration", 3600)
        assert again.status and "already in effect" in again.errors
        pool.run("condor_userprio", "-setfloor", ANN, 1, "-duration", 3600)
        pool.run("condor_userprio", "-setceiling", ANN, 1, "-duration", 15)
        assert settings() == [5, 1, 1]
        pool.run("condor_userprio", "-cancelfactorlease", ANN)
        pool.submit("ann", 3)

        pid = pool.negotiator()["NegotiatorPid"]
        pool.run("kill", "-9", pid)
        pool.until(lambda: pool.negotiator().get("NegotiatorPid", pid) != pid)
        pool.until(pool.running, {"ann": 3}, patience=60)
        assert settings() == [50, -1, 1]

        restart_negotiator(pool, "")
        pool.run("condor_userprio", "-cancelfloorlease", ANN)
        assert settings() == [50, -1, 0]
