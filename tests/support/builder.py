"""Small pools for tests: `Pool(GROUP_NAMES="a").slots(4).jobs("a.ann", 6).cycle()`."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

from negotiator.accountant.ledger import Account, Ledger
from negotiator.config.load import load_config
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.matchmaker.cycle import run_cycle
from negotiator.model.claims import claims_on
from negotiator.model.devices import available_devices
from negotiator.model.jobs import JobId, Request, Submitter
from negotiator.model.portions import remainder
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from tests.support.promises import check_promises

NOW = 1_800_000_000
FITS = "TARGET.Cpus >= RequestCpus && TARGET.Memory >= RequestMemory"


def ad(**attributes):
    """Values are ClassAd source text, or numbers and booleans."""
    return ClassAd.wrap({k.lower(): Attribute(k, str(v)) for k, v in attributes.items()})


def policy_of(**knobs):
    """A double underscore in a knob's name stands for a dot."""
    overrides = {knob.replace("__", "."): str(value) for knob, value in knobs.items()}
    return load_config(None, environ={}, overrides=overrides).policy


def quotas(surplus=(), **groups):
    """Return the knobs for these groups: a float is a dynamic quota, and an int a static one."""
    knobs = {"GROUP_NAMES": ", ".join(groups).replace("__", ".")}
    for name, quota in groups.items():
        knobs[f"GROUP_QUOTA_{'DYNAMIC_' * isinstance(quota, float)}{name}"] = quota
        knobs[f"GROUP_ACCEPT_SURPLUS_{name}"] = surplus is True or name in surplus
    return knobs


class Pool:
    def __init__(self, rules="strict", **knobs):
        self.policy = policy_of(NEGOTIATOR_RULES=rules, **knobs)
        self.ledger = Ledger()
        self.all_slots = []
        self.queue = defaultdict(list)
        self.clusters = 0

    def slots(self, count, holder=None, **attributes):
        for _ in range(count):
            number = len(self.all_slots) + 1
            defaults = {"Name": f'"slot1@n{number}"', "SlotID": 1, "State": '"Unclaimed"'}
            defaults |= {"Cpus": 1, "Memory": 4096, "Requirements": True}
            slot = Slot.of(ad(**defaults | {"Rank": 0, "CurrentRank": 0} | attributes))
            self.all_slots.append(_claimed(slot.ad, holder) if holder else slot)
        return self

    def machine(self, cpus, **attributes):
        defaults = {"Cpus": cpus, "Memory": 4096 * cpus, "PartitionableSlot": True}
        return self.slots(1, **defaults | attributes)

    def jobs(self, submitter, count, **attributes):
        self.clusters += 1
        defaults = {"RequestCpus": 1, "RequestMemory": 128, "Requirements": FITS}
        ids = [JobId(self.clusters, proc) for proc in range(count)]
        self.queue[submitter].append(Request(ad(**defaults | attributes), ids, self.clusters))
        return self

    def account(self, name, **fields):
        accounts = {**self.ledger.submitters, name: Account(**fields)}
        self.ledger = replace(self.ledger, submitters=accounts)
        return self

    def snapshot(self, **fields):
        submitters = [Submitter(name, list(requests)) for name, requests in self.queue.items()]
        return Snapshot(list(self.all_slots), claims_on(self.all_slots), submitters, **fields)

    def cycle(self, **snapshot_fields):
        """Run a cycle, and hold it to the promises if its rules are strict."""
        snapshot = self.snapshot(**snapshot_fields)
        outcome = run_cycle(self.policy, snapshot, self.ledger, NOW)
        if outcome.rules == "strict" and not snapshot_fields:
            check_promises(self.policy, snapshot, self.ledger, outcome)
        return outcome

    def advance(self):
        """Run a cycle and start its jobs. Evicted jobs go back to the queue."""
        outcome = self.cycle()
        for match in outcome.matches:
            self._start(match)
        started = {match.job for match in outcome.matches}
        for requests in self.queue.values():
            idle = [replace(r, jobs=[j for j in r.jobs if j not in started]) for r in requests]
            requests[:] = [request for request in idle if request.jobs]
        self.ledger = outcome.ledger
        return outcome

    def running(self):
        return Counter(slot.holder for slot in self.all_slots if slot.holder)

    def _start(self, match):
        (grant,) = match.grants
        slot, portion = grant.slot, grant.portion
        for victim in grant.victims:
            self.jobs(victim.holder, 1, RequestCpus=victim.ad.number("cpus"))
        gone = {victim.name for victim in grant.victims} - {slot.name}
        self.all_slots = [each for each in self.all_slots if each.name not in gone]
        index = [each.name for each in self.all_slots].index(slot.name)
        held = self.all_slots.pop(index).ad
        if portion:
            self.all_slots.insert(index, remainder(slot, portion))
            names = (slot.name.replace("@", f"_{n}@") for n in count(len(self.all_slots)))
            name = next(n for n in names if n not in {each.name for each in self.all_slots})
            held = held.overlay({**portion.amounts, "PartitionableSlot": False, "Name": name})
            for resource, ids in portion.devices.items():
                own = [
                    each.properties for each in available_devices(slot, resource) if each.id in ids
                ]
                held = held.overlay({f"Available{resource}": own})
        held = held.overlay({"ConcurrencyLimits": match.concurrency_limits})
        self.all_slots.insert(index, _claimed(held, match.submitter.name))


def _claimed(slot, holder):
    return Slot.of(slot.overlay({"State": "Claimed", "RemoteUser": holder, "RemoteOwner": holder}))


def won(outcome):
    """Return how many jobs each submitter started, leaving out those that started none."""
    return Counter(match.submitter.name for match in outcome.matches)


def reasons(outcome, submitter):
    """Return the reasons given for the submitter's first request that stayed idle."""
    return next(each.reasons for each in outcome.refusals if each.submitter.name == submitter)
