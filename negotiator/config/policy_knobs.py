"""Reading a `Policy` from knobs. Each table maps a knob to the field that it sets."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from negotiator.config.constants import excerpt, to_number
from negotiator.config.group_knobs import read_groups
from negotiator.config.knobs import INT_MAX, Knobs
from negotiator.config.user_maps import read_user_maps
from negotiator.errors import did_you_mean
from negotiator.policy.policy import Policy
from negotiator.policy.rules import RULES, Rules
from negotiator.policy.version import FORCES_SLOT_WEIGHT

FLAGS = {
    "GROUP_ACCEPT_SURPLUS": "accept_surplus",
    "GROUP_AUTOREGROUP": "autoregroup",
    "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": "allow_oversubscription",
    "NEGOTIATOR_STRICT_ENFORCE_QUOTA": "strict_enforce_quota",
    "NEGOTIATOR_USE_WEIGHTED_DEMAND": "use_weighted_demand",
    "NEGOTIATOR_DISCOUNT_SUSPENDED_RESOURCES": "discount_suspended",
    "NEGOTIATOR_USE_SLOT_WEIGHTS": "use_slot_weights",
    "FORCE_NEGOTIATOR_SLOT_WEIGHT": "force_slot_weight",
    "NEGOTIATOR_IGNORE_USER_PRIORITIES": "ignore_user_priorities",
    "NEGOTIATOR_CAPS_BY_USER": "caps_by_user",
    "NEGOTIATOR_CONSIDER_PREEMPTION": "consider_preemption",
    "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION": "consider_early_preemption",
    "ALLOW_PSLOT_PREEMPTION": "allow_pslot_preemption",
    "PREEMPTION_REQUIREMENTS_STABLE": "preemption_requirements_stable",
    "PREEMPTION_RANK_STABLE": "preemption_rank_stable",
    "NEGOTIATOR_MATCHLIST_CACHING": "matchlist_caching",
    "MATCH_WORKING_CM_SLOTS": "match_working_cm_slots",
}
# In the tables below, an old name comes before the present one, which therefore wins.
#: With the least value allowed.
REALS = {
    "HFS_ROUND_ROBIN_RATE": ("round_robin_rate", 1.0),
    "GROUP_QUOTA_ROUND_ROBIN_RATE": ("round_robin_rate", 1.0),
    "PRIORITY_HALFLIFE": ("priority_halflife", 0.001),
    "DEFAULT_PRIO_FACTOR": ("default_factor", 0.0),
    "NICE_USER_PRIO_FACTOR": ("nice_user_factor", 0.0),
    "REMOTE_PRIO_FACTOR": ("remote_factor", 0.0),
    "CONCURRENCY_LIMIT_DEFAULT": ("default_concurrency_limit", 0.0),
}
#: With the least and the greatest value allowed.
INTEGERS = {
    "HFS_MAX_ALLOCATION_ROUNDS": ("allocation_rounds", 1, INT_MAX),
    "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS": ("allocation_rounds", 1, INT_MAX),
    "NEGOTIATOR_TRIM_SHUTDOWN_THRESHOLD": ("trim_shutdown_threshold", -INT_MAX, INT_MAX),
    "NEGOTIATION_CYCLE_STATS_LENGTH": ("stats_length", 0, 100),
}
EXPRESSIONS = {
    "GROUP_SORT_EXPR": "group_sort",
    "SLOT_WEIGHT": "slot_weight",
    "NEGOTIATOR_PRE_JOB_RANK": "pre_job_rank",
    "NEGOTIATOR_POST_JOB_RANK": "post_job_rank",
    "PREEMPTION_REQUIREMENTS": "preemption_requirements",
    "PREEMPTION_RANK": "preemption_rank",
    "NEGOTIATOR_SLOT_CONSTRAINT": "slot_constraint",
    "GROUP_DYNAMIC_MACH_CONSTRAINT": "poolsize_constraint",
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT": "poolsize_constraint",
    "NEGOTIATOR_SUBMITTER_CONSTRAINT": "submitter_constraint",
    "NEGOTIATOR_JOB_CONSTRAINT": "job_constraint",
}
#: Setting one of these to nothing takes its default away. Any other knob then keeps its default.
_REMOVABLE = ("pre_job_rank", "post_job_rank", "preemption_requirements", "preemption_rank")
#: Old names that HTCondor reads only once the present knob's default has been set to nothing.
SHADOWED = {
    "HFS_ROUND_ROBIN_RATE": "GROUP_QUOTA_ROUND_ROBIN_RATE",
    "HFS_MAX_ALLOCATION_ROUNDS": "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS",
}

DOMINANT = "dominant"
SET_LIMIT_PREFIX = "CONCURRENCY_LIMIT_DEFAULT_"
_OTHER_DAEMONS_LIMITS = (
    "DETECTED_CPUS_LIMIT",
    "ARC_GAHP_COMMAND_LIMIT",
    "CGROUP_LOW_MEMORY_LIMIT",
    "EC2_GAHP_RATE_LIMIT",
)


def read_policy(knobs: Knobs, base: Policy) -> Policy:
    """Return `base` with every field that a knob sets."""
    policy = replace(
        base,
        **_fields(knobs),
        rules=_rules(knobs, base.rules),
        pool_version=knobs.pool_version(),
        groups=read_groups(knobs, base.user_groups),
        user_maps=read_user_maps(knobs),
        local_domain=knobs.text("ACCOUNTANT_LOCAL_DOMAIN"),
        concurrency_limits=_concurrency_limits(knobs, base.concurrency_limits),
        concurrency_set_limits={
            knob[len(SET_LIMIT_PREFIX) :].lower(): knobs.real(knob, 0, least=0)
            for knob in knobs.names(SET_LIMIT_PREFIX)
            if knobs.is_set(knob)
        },
    )
    if policy.force_slot_weight and policy.predates(FORCES_SLOT_WEIGHT):
        cause = f"it is ignored, as in HTCondor {policy.pool_version}"
        knobs.warn("FORCE_NEGOTIATOR_SLOT_WEIGHT", cause)
        return replace(policy, force_slot_weight=False)
    return policy


def _fields(knobs: Knobs) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for knob, field in FLAGS.items():
        if knobs.is_set(knob):
            fields[field] = knobs.flag(knob, False)
    for knob, (field, least) in REALS.items():
        if _in_force(knobs, knob):
            fields[field] = knobs.real(knob, 0, least=least)
    for knob, (field, least, most) in INTEGERS.items():
        if _in_force(knobs, knob):
            fields[field] = knobs.integer(knob, 0, least=least, most=most)
    for knob, field in EXPRESSIONS.items():
        if knobs.is_set(knob) or (field in _REMOVABLE and knobs.macros.definition(knob)):
            fields[field] = knobs.expression(knob)
    if (knobs.text("SLOT_WEIGHT") or "").strip('"').lower() == DOMINANT:
        del fields["slot_weight"]
        fields["dominant_weights"] = True
    return fields


def _in_force(knobs: Knobs, knob: str) -> bool:
    if knobs.is_set(knob) and knob in SHADOWED and knobs.text(SHADOWED[knob]):
        knobs.warn(knob, f"it is ignored, as in HTCondor; set {SHADOWED[knob]}")
        return False
    return knobs.is_set(knob)


def _rules(knobs: Knobs, default: Rules) -> Rules:
    name = knobs.text("NEGOTIATOR_RULES") or default.name
    if name.lower() not in RULES:
        cause = f"{excerpt(name)} is not {' or '.join(RULES)}{did_you_mean(name, RULES)}"
        raise knobs.error("NEGOTIATOR_RULES", cause)
    return RULES[name.lower()]


def _concurrency_limits(knobs: Knobs, resources: Mapping[str, float]) -> dict[str, float]:
    """Read each `<name>_LIMIT`. A site may also end a macro of its own that way."""
    limits = dict(resources)
    for knob in knobs.names():
        if not knob.upper().endswith("_LIMIT") or knob.upper() in _OTHER_DAEMONS_LIMITS:
            continue
        text = (knobs.macros.get(knob) or "").strip()
        if not text or (to_number(text) is None and knobs.is_mentioned(knob)):
            continue
        name = knob[: -len("_LIMIT")].lower()
        if name in resources:
            knobs.warn(knob, f"it is ignored, since the resource {name} has a total")
        elif to_number(text) is None and not re.match(r"[-+.\d\"]", text):
            knobs.warn(knob, f"{excerpt(text)} is not a number, so it sets no concurrency limit")
        else:
            limits[name] = knobs.real(knob, math.inf)
    return limits
