"""Whether a pool can switch to us: what it relies on and we lack, and what `strict` would block."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from negotiator.accountant.ledger import Ledger
from negotiator.config.configuration import Configuration
from negotiator.config.coverage import NOT_ACTED_ON, RELIED_ON
from negotiator.config.knobs import Knobs
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.daemon_options import spelt_out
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

#: The methods of authentication that HTCondor has and we do not.
_UNSPOKEN = re.compile(r"\b(KERBEROS|SCITOKENS?|MUNGE|CLAIMTOBE|FS_REMOTE|GSI)\b")
_SERVED_METHODS = re.compile(r"SEC_(?!CLIENT_)\w+_AUTHENTICATION_METHODS(_NEGOTIATOR)?")
_CIPHERS = re.compile(r"SEC_\w+_CRYPTO_METHODS(_NEGOTIATOR)?")
_Test = Callable[[ClassAd], object]
_SLOT_FEATURES: dict[str, _Test] = {
    "offline slots are never matched, so condor_rooster would not wake them": lambda ad: ad.flag(
        "offline"
    ),
    "slots that want no claim, such as grid resources, are never matched": lambda ad: (
        not ad.flag("wantclaiming", True)
    ),
}


@dataclass(slots=True)
class Readiness:
    """The findings of `config check --pool`, and its verdict."""

    #: What the pool relies on and we lack, or would change.
    lacking: list[str] = field(default_factory=list)
    #: The groups that could start none of some jobs under `strict`.
    blocked: list[str] = field(default_factory=list)
    #: What could not be read, reached or judged.
    unknown: list[str] = field(default_factory=list)
    #: What was read and tried.
    proved: list[str] = field(default_factory=list)
    #: Whether the rules are `strict`, so that `blocked` counts.
    is_strict: bool = False

    def __add__(self, other: "Readiness") -> "Readiness":
        return Readiness(
            self.lacking + other.lacking,
            self.blocked + other.blocked,
            self.unknown + other.unknown,
            self.proved + other.proved,
            self.is_strict or other.is_strict,
        )

    @property
    def verdict(self) -> str:
        """`not safe`, or else `unknown` while anything is, or else `safe`."""
        if self.lacking or (self.blocked and self.is_strict):
            return "not safe"
        return "unknown" if self.unknown else "safe"

    def findings(self) -> list[str]:
        """Return what stands or may stand in the way, as text."""
        return [
            *(f"Lacking: {text}" for text in self.lacking),
            *(f"Under strict: {text}" for text in self.blocked),
            *(f"Unknown: {text}" for text in self.unknown),
        ]

    def lines(self) -> list[str]:
        """Return what was checked, the findings and the verdict as text."""
        verdict = f"Switching is {self.verdict}."
        if self.verdict == "unknown":
            verdict = "It is unknown whether the pool can switch."
        return [*(f"Checked: {text}" for text in self.proved), *self.findings(), verdict]


def assess(configuration: Configuration, snapshot: Snapshot, now: float) -> Readiness:
    """Return what these settings and slots show to stand in the way of a switch."""
    policy, knobs = configuration.policy, configuration.knobs
    return Readiness(
        lacking=[
            *_lacking_settings(knobs),
            *_lacking_security(knobs),
            *_features_in([slot.ad for slot in snapshot.slots], _SLOT_FEATURES, "slot"),
        ],
        blocked=list(_blocked_groups(replace(policy, rules=STRICT), snapshot, now)),
        unknown=list(_unspoken_methods(knobs)),
        is_strict=policy.rules is STRICT,
    )


def _lacking_settings(knobs: Knobs) -> Iterator[str]:
    for name in filter(knobs.is_set, RELIED_ON):
        if (text := knobs.text(name)) and text.lower() not in ("false", "0"):
            yield f"{name} is not supported: {NOT_ACTED_ON[name]}"
    daemons = {word.upper() for word in knobs.words("DAEMON_LIST")}
    if "ROOSTER" in daemons:
        yield "ROOSTER is in DAEMON_LIST, and would wake no slot, as offline ones are never matched"
    if knobs.text("CCB_ADDRESS") and not knobs.flag("USE_SHARED_PORT", True):
        yield "CCB_ADDRESS is set without a shared port, and the daemon registers with no broker"
    # A negotiator's local name is its entry in DAEMON_LIST, and else LOCALNAME is NEGOTIATOR.
    own = f"{knobs.macros.get('LOCALNAME')}_ARGS"
    arguments = own if knobs.is_set(own) else "NEGOTIATOR_ARGS"
    try:
        spelt_out((knobs.text(arguments) or "").strip('"').split())
    except NegotiatorError as error:
        yield f"{arguments}: {error}"


def _unspoken_methods(knobs: Knobs) -> Iterator[str]:
    """Name the methods that the site itself lists for its daemons' clients, and that we lack."""
    for name in knobs.names("SEC_"):
        written = (knobs.macros.raw(name) or "").upper()
        if _SERVED_METHODS.fullmatch(name.upper()) and (found := _UNSPOKEN.findall(written)):
            yield (
                f"{name} lists {', '.join(found)}, which we do not speak, and some client may have"
                f" nothing else; set NEGOTIATOR.{name} without it, and see that none is refused"
            )


def _lacking_security(knobs: Knobs) -> Iterator[str]:
    security = Security.read(knobs)
    served: dict[str, Terms] = {
        level: security.server[level] for level in (Level.READ, Level.DAEMON, Level.ADMINISTRATOR)
    }
    for level, terms in {**served, "CLIENT": security.client}.items():
        usable = set(terms.methods) - (set() if level is Level.READ else {Method.ANONYMOUS})
        if terms.authentication is Need.REQUIRED and not usable:
            yield f"the methods for {level} include none of IDTOKENS, PASSWORD, SSL and FS"
    for name in knobs.names("SEC_"):
        if _CIPHERS.fullmatch(name.upper()) and "AES" not in (knobs.text(name) or "AES").upper():
            yield f"{name} lacks AES, the only cipher that we speak"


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
