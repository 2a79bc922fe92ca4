"""A job needs no disk for the common files that a host already has."""

import pytest

from tests.support.builder import Pool
from tests.support.common_files import HAS_DB, NEEDS_DB


def why(outcome):
    return outcome.why(outcome.refusals[0].request)


def disk_taken(outcome):
    return [(m.grants[0].slot.name, m.grants[0].portion.amounts["Disk"]) for m in outcome.matches]


@pytest.mark.parametrize("others", [1, 40], ids=["slot by slot", "indexed"])
def test_jobs_are_charged_the_rest_of_their_disk_on_the_host_with_their_files(others):
    pool = Pool().machine(8, **HAS_DB)
    for _ in range(others):
        pool.machine(8, **HAS_DB | {"Catalogs": "{}"})
    outcome = pool.jobs("ann", 3, **NEEDS_DB).cycle()
    assert disk_taken(outcome) == [("slot1@n1", 400)] * 2
    (reason,) = why(outcome)
    assert "it needs 400 KB disk with 200 free" in reason.message
    assert not reason.lasting


def test_files_larger_than_the_request_give_no_disk_back():
    pool = Pool().machine(8, **HAS_DB).jobs("ann", 1, **NEEDS_DB | {"RequestDisk": 10})
    assert disk_taken(pool.cycle()) == [("slot1@n1", 0)]


def test_the_discount_is_the_startds_own():
    halved = {"WithinResourceLimits": "(TARGET.RequestDisk - catalog_1.CatalogSize / 2) <= Disk"}
    pool = Pool().machine(8, **HAS_DB | halved | {"Disk": 5000}).jobs("ann", 1, **NEEDS_DB)
    assert disk_taken(pool.cycle()) == [("slot1@n1", 4900)]


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
@pytest.mark.parametrize(
    ("slot", "job"),
    [
        ({}, {"RequestedCatalogIDs": '{ "other" }'}),
        ({"MappingMethod": '"Copy"'}, {}),
        ({"WithinResourceLimits": "TARGET.RequestDisk <= MY.Disk"}, {}),
    ],
    ids=["other files", "copied", "an older startd"],
)
def test_without_a_discount_the_request_is_too_much(rules, slot, job):
    outcome = Pool(rules).machine(8, **HAS_DB | slot).jobs("ann", 1, **NEEDS_DB | job).cycle()
    assert "RequestDisk = 9,400 is too much" in why(outcome)[0].message


@pytest.mark.parametrize("rules", ["strict", "htcondor"])
def test_a_job_that_lacks_something_else_is_not_told_that_it_lacks_disk(rules):
    pool = Pool(rules).machine(8, **HAS_DB).jobs("ann", 1, **NEEDS_DB, Requirements="TARGET.Fast")
    (reason,) = why(pool.cycle())
    assert "TARGET.Fast" in reason.message
