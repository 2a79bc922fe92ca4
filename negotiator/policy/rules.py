"""The two sets of rules. Each field is one departure of `strict` from HTCondor's behaviour."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rules:
    """A set of rules. Each switch is read in one place, which a test checks."""

    name: str
    #: No match takes usage past a ceiling, or the quota of a group that refuses surplus.
    hard_caps: bool
    #: When the shares are spent, what is still free is given out a match at a time.
    fill_idle: bool
    #: Those who are short of their share have room held for them, and are paid back.
    deliver_shares: bool
    #: A partitionable slot is charged what the job takes, and the rest is offered again.
    carve_slots: bool
    #: A group at its allocation is skipped unless preemption can really happen.
    skip_futile_groups: bool
    #: Children's quotas come out of their parent's, unless the configuration says otherwise.
    nested_quotas: bool
    #: Preemption by priority must make things fairer, whatever PREEMPTION_REQUIREMENTS allows.
    fair_preemption: bool
    #: A job may preempt several dynamic slots, unless the configuration says otherwise.
    pslot_preemption: bool
    #: A floor lifts a submitter to the floor, rather than by it.
    exact_floors: bool
    #: A priority factor follows the configuration unless an administrator set it.
    live_factors: bool
    #: A job that is heavier than the whole pool adds no weight to its group's demand.
    possible_demand: bool
    #: Fractions of a concurrency limit that add up to it fit, however floats round the sum.
    tolerant_limits: bool
    #: A submitter that waits for another's job to retire is already charged for the slot.
    charge_preempting: bool
    #: The pool's size is counted from whole ads, even where preemption is not considered.
    whole_claimed_ads: bool
    #: Decisions are the same whichever version of HTCondor the pool has.
    same_in_all_versions: bool
    #: The delay between cycles follows what the last one cost, unless the configuration sets it.
    pace_by_cost: bool


STRICT = Rules("strict", *[True] * 16)
HTCONDOR = Rules("htcondor", *[False] * 16)
RULES = {rules.name: rules for rules in (STRICT, HTCONDOR)}
