"""A lean pool has read all that a cycle and its explanations look for in a slot or a job."""

import sys

import pytest

from negotiator import SavedPool, run_cycle
from negotiator.analysis.summary import summarize
from negotiator.expr import ClassAd
from negotiator.expr.forms import format_long
from negotiator.reports.cycle_json import cycle_json
from negotiator.reports.cycle_text import cycle_lines
from tests.matchmaker.recorded.cases import read_cases, unpack
from tests.support.declared_pools import Site
from tests.support.random_pools import SUBMITTERS, Draw, ad_of

CASES = read_cases()
EVERYTHING = """
settings:
  NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES: true
  NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD: 100
  NEGOTIATOR_SLOT_CONSTRAINT: Wanted =!= false
  NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT: Counted =!= false
  SLOT_WEIGHT: "Heft ?: 1"
hosts:
  - {name: h, cpus: 4, memory: 4GB, resources: {scratch: 9}}
limits:
  each_user: {per_user: [all], scratch: 5, slots: 7}
backfill: {reservations: 1}
"""


def report(pool):
    snapshot = pool.snapshot()
    outcome = run_cycle(pool.policy, snapshot, pool.ledger, 1_800_000_000)
    text = list(cycle_lines(summarize(outcome, snapshot), everything=True))
    return cycle_json(outcome, snapshot, refusals=True), text, pool.warnings, pool.saved_at


def check(folder, rules, monkeypatch):
    """Return whether the slots were read lazily."""
    lean, whole = (
        SavedPool.open(folder, overrides={"NEGOTIATOR_RULES": rules}, lean=each)
        for each in (True, False)
    )
    assert report(lean) == report(whole)
    if lean._lazy_ads is None:
        return False
    read, wrap = set(), ClassAd.wrap

    def note(name):
        """That one function compares two ads under whatever names they have."""
        if not sys._getframe(2).f_code.co_qualname.startswith("FreeSlots._update"):
            read.add(name)

    class Watched(dict):
        def get(self, name, default=None):
            note(name)
            return super().get(name, default)

        def __contains__(self, name):
            note(name)
            return super().__contains__(name)

    def watching(found):
        is_slot = "name" in found and "requirements" in found and "clusterid" not in found
        return wrap(Watched(found) if is_slot else found)

    watched = SavedPool.open(folder, overrides={"NEGOTIATOR_RULES": rules})
    assert watched.policy.rules.name == rules  # Its version comes from slots that are read apart.
    with monkeypatch.context() as patch:
        patch.setattr(ClassAd, "wrap", staticmethod(watching))
        report(watched)
    if lean._lazy_ads._unread.any():
        assert "state" in read
        assert read - lean._lazy_ads.loaded == set()
    return True


@pytest.mark.parametrize("rules", ["htcondor", "strict"])
def test_recorded_pools(rules, tmp_path, monkeypatch):
    assert all(check(unpack(case, tmp_path), rules, monkeypatch) for case in CASES.values())


def test_random_pools(tmp_path, monkeypatch):
    for seed in range(40):
        draw = Draw(seed)
        slots = [slot.ad.overlay({"Unread": 1}) for slot in draw.slots()]
        jobs = [
            ad_of(draw.job()).overlay({"ClusterId": n, "Owner": draw.choice(SUBMITTERS)})
            for n in range(6)
        ]
        (tmp_path / "slots.ads").write_text(format_long(slots))
        (tmp_path / "jobs.ads").write_text(format_long(jobs))
        (tmp_path / "condor_config").write_text(
            f"PREEMPTION_REQUIREMENTS = {draw.conjunction()}\n"
            f"NEGOTIATOR_POST_JOB_RANK = {draw.expression()}\n"
        )
        assert check(tmp_path, draw.choice(["htcondor", "strict"]), monkeypatch)


@pytest.mark.parametrize("rules", ["htcondor", "strict"])
def test_limits_reservations_and_jobs_of_several_parts(rules, tmp_path, monkeypatch):
    site = Site(tmp_path, EVERYTHING)
    site.submit("-n", "2").submit("-n", "9", "-R", "span[ptile=3] order[mem]").submit("-n", "4")
    shared = {"Requirements": True, "Memory": 4096, "Disk": 10**7, "Scratch": 3, "Unread": 1}
    claimed = {"State": "Claimed", "RemoteUser": "ben@example"}
    kinds = [
        {"Name": "slot1@a", "Cpus": 3, "PartitionableSlot": True},
        {"Name": "slot1_1@a", "Cpus": 1, **claimed},
        {"Name": "slot1@b", "Cpus": 2, "PartitionableSlot": True, **claimed},
        {"Name": "slot1@c", "Cpus": 4},
        {"Name": "slot1@d", "Cpus": 4, **claimed},
    ]
    (tmp_path / "slots.ads").write_text(format_long(ClassAd(shared | each) for each in kinds))
    assert check(tmp_path, rules, monkeypatch)


@pytest.mark.parametrize(
    ("rank", "keeps_all"),
    [
        ("Colour", False),
        ('eval(strcat("Ar", "gs"))', True),
        ("TARGET.Y\nTarget = [Y = Args]", True),
    ],
)
def test_a_lean_request_keeps_what_can_be_read(rank, keeps_all, tmp_path):
    (tmp_path / "slots.ads").write_text('Name = "a"\nRequirements = TARGET.Size < 2\n')
    job = f'ClusterId = 1\nSize = 1\nColour = 3\nJobPrio = 4\nArgs = "x"\nRank = {rank}\n'
    (tmp_path / "jobs.ads").write_text(job)
    (submitter,) = SavedPool.open(tmp_path, lean=True).snapshot().submitters
    ad = submitter.requests[0].ad
    assert (ad["Size"], ad["Colour"], ad["JobPrio"], "Args" in ad) == (1, 3, 4, keeps_all)


@pytest.mark.parametrize(
    ("lines", "priority"),
    [("Urgency = 5\nJobPrio = Urgency", 5), ("Requirements = Bad\nRank = Bad\nBad = 1 +", None)],
)
def test_a_lean_request_has_the_priority_and_first_error_of_its_job(lines, priority, tmp_path):
    (tmp_path / "slots.ads").write_text('Name = "a"\nRequirements = true\n')
    (tmp_path / "jobs.ads").write_text(f"ClusterId = 1\nRequestCpus = 1\n{lines}\n")
    lean = SavedPool.open(tmp_path, lean=True)
    assert report(lean) == report(SavedPool.open(tmp_path))
    assert lean.snapshot().submitters[0].requests[0].ad.number("jobprio") == priority


def test_slot_ads_are_whole_even_in_a_lean_pool(tmp_path):
    (tmp_path / "slots.ads").write_text('Name = "a"\nRequirements = true\nColour = 3\n')
    pool = SavedPool.open(tmp_path, lean=True)
    assert "Colour" not in pool.slots[0].ad
    assert pool.slot_ads[0]["Colour"] == 3
