"""Quotas where a schedd stages common files, and so gets a host without a match."""

import pytest

from tests.e2e.htcondor.real_pool import OURS, real_pool

pytestmark = pytest.mark.pool

SETTINGS = f"""
{OURS}
NEGOTIATOR_RULES = strict
NUM_CPUS = 6
MEMORY = 6144
HasFileTransfer = true
HasCommonFilesTransfer = 3
STARTD_ATTRS = HasFileTransfer HasCommonFilesTransfer
GROUP_NAMES = a b
GROUP_QUOTA_a = 1
GROUP_QUOTA_b = 3
"""


def test_a_quota_holds_after_common_files_are_staged():
    with real_pool(SETTINGS) as pool:
        [slot] = pool.until(lambda: pool.ads("condor_status"))
        if "RequestedCatalogs" not in slot["WithinResourceLimits"]:
            pytest.skip("this version of HTCondor has no data slots")
        (pool.folder / "work/db").write_bytes(bytes(1000))
        pool.submit("a.ann", 4, "should_transfer_files = yes", 'MY.CommonInputFiles = "db"')
        pool.settles_at({"a.ann": 1})
        assert "data1_" in pool.run("condor_status", "-af", "Name")
        pool.submit("b.bob", 4)
        assert pool.settles_at({"a.ann": 1, "b.bob": 3})["LeftoverExcessCpus"] == 0
