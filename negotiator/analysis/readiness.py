"""Whether a pool can switch to us: what it relies on and we lack, and what `strict` would block."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from negotiator.accountant.ledger import Ledger
from negotiator.config.configuration import Configuration
from negotiator.config.knobs import Knobs
from negotiator.expr import ClassAd
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.security.methods import Method
from negotiator.htcondor.security.settings import Need, Security, Terms
from negotiator.matchmaker.inputs import prepare_cycle
from negotiator.matchmaker.outcome import Reason
from negotiator.matchmaker.services import explainer_before_matching
from negotiator.model.ads import string
from negotiator.model.figures import shown
from negotiator.model.snapshot import Snapshot
from negotiator.model.text import counted
from negotiator.policy.policy import Policy
from negotiator.policy.rules import STRICT

#: Flags that change what HTCondor does when true, and what we do instead.
_FLAGS = {
    "USE_GLOBAL_JOB_PRIOS": "job priorities are not compared across schedds",
    "NEGOTIATOR_CROSS_SLOT_PRIOS": "slots are not told their neighbours' priorities",
    "NEGOTIATOR_IGNORE_JOB_RANKS": "jobs' ranks still count",
    "BOOTSTRAP_SSL_SERVER_TRUST": "a new host's certificate is not trusted at first sight",
    "AUTH_SSL_ALLOW_CLIENT_PROXY": "clients with proxy certificates are refused",
}
_Test = Callable[[ClassAd], object]
_SLOT_FEATURES: dict[str, _Test] = {
    "offline slots are never matched, so condor_rooster would not wake them": lambda ad: ad.flag(
        "offline"
    ),
    "slots that want no claim, such as grid resources, are never matched": lambda ad: (
        not ad.flag("wantclaiming", True)
    ),
}


class Readiness(NamedTuple):
    """The verdict of `config check --pool`."""

    #: What the pool relies on and we lack.
    lacking: list[str]
    #: The groups that could start none of some jobs under `strict`.
    blocked: list[str]
    safe: bool

    def lines(self) -> list[str]:
        """Return the findings and the verdict as text."""
        verdict = "Switching is safe." if self.safe else "Switching is not safe."
        return [
            *(f"Lacking: {text}" for text in self.lacking),
            *(f"Under strict: {text}" for text in self.blocked),
            verdict,
        ]


def assess(
    configuration: Configuration, snapshot: Snapshot, submitter_ads: Sequence[ClassAd], now: float
) -> Readiness:
    """Return whether this pool can switch to us, and what stands in the way."""
    policy = configuration.policy
    lacking = [
        *_lacking_settings(configuration.knobs),
        *_lacking_security(configuration.knobs),
        *_features_in([slot.ad for slot in snapshot.slots], _SLOT_FEATURES, "slot"),
    ]
    blocked = list(_blocked_groups(replace(policy, rules=STRICT), snapshot, now))
    return Readiness(
        lacking, blocked, safe=not lacking and not (blocked and policy.rules is STRICT)
    )


def _lacking_settings(knobs: Knobs) -> Iterator[str]:
    for name, consequence in _FLAGS.items():
        if knobs.flag(name, False):
            yield f"{name} is not supported: {consequence}"
    if {"HAD", "REPLICATION"} & {word.upper() for word in knobs.words("DAEMON_LIST")}:
        yield "replicated accounting (HAD, REPLICATION) is not supported: our store is not copied"
    if knobs.text("NEGOTIATOR_CLASSAD_USER_MAP_NAMES"):
        yield "NEGOTIATOR_CLASSAD_USER_MAP_NAMES is not supported: only administrators set factors"


def _lacking_security(knobs: Knobs) -> Iterator[str]:
    security = Security.read(knobs)
    served: dict[str, Terms] = {
        level: security.server[level] for level in (Level.READ, Level.DAEMON, Level.ADMINISTRATOR)
    }
    for level, terms in {**served, "CLIENT": security.client}.items():
        usable = set(terms.methods) - (set() if level is Level.READ else {Method.ANONYMOUS})
        if terms.authentication is Need.REQUIRED and not usable:
            yield f"the methods for {level} include none of IDTOKENS, PASSWORD, SSL and FS"
    ciphers = knobs.text("SEC_DEFAULT_CRYPTO_METHODS")
    if ciphers and "AES" not in ciphers.upper():
        yield "SEC_DEFAULT_CRYPTO_METHODS lacks AES, the only cipher that we speak"


def _features_in(ads: Sequence[ClassAd], features: dict[str, _Test], noun: str) -> Iterator[str]:
    for lack, relies_on_it in features.items():
        if users := [ad for ad in ads if relies_on_it(ad)]:
            yield f"{lack} ({counted(len(users), noun)}, such as {string(users[0], 'name')})"


def _blocked_groups(policy: Policy, snapshot: Snapshot, now: float) -> Iterator[str]:
    """Name the groups whose hard quota can never admit some of their idle jobs, or any job."""
    # A job that could start only by preempting another is as good as blocked.
    inputs = prepare_cycle(replace(policy, consider_preemption=False), snapshot, Ledger(), now)
    blocked: defaultdict[str | None, list[tuple[Reason, int]]] = defaultdict(list)
    for refusal in explainer_before_matching(inputs).over_quota_for_good():
        for reason in refusal.reasons:
            blocked[reason.name].append((reason, len(refusal.jobs)))
    for group in inputs.tree.groups:
        size = inputs.quotas[group].subtree
        quota = f"group {group.name} has a hard quota of {shown(size)}"
        is_hard = not (group.policy.accept_surplus or group.policy.autoregroup)
        if jobs := blocked[group.name]:
            idle = counted(sum(count for _, count in jobs), "idle job")
            least = min(reason.wanted or 0 for reason, _ in jobs)
            yield f"{quota}, which blocks {idle} of weight {shown(least)} or more"
        elif snapshot.slots and is_hard and size < 1:
            yield f"{quota}, too little for any job"
