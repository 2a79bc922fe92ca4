"""Whether a pool can switch to us: what it relies on and we lack, and what `strict` would block."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from negotiator.accountant.ledger import Ledger
from negotiator.analysis.security_readiness import lacking_security, unspoken_methods
from negotiator.config.configuration import Configuration
from negotiator.config.coverage import NOT_ACTED_ON, RELIED_ON
from negotiator.config.knobs import Knobs
from negotiator.config.user_maps import NAMES_KNOB
from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd
from negotiator.htcondor.daemon_options import spelt_out
from negotiator.matchmaker.inputs import CycleInputs, prepare_cycle
from negotiator.matchmaker.outcome import Reason
from negotiator.matchmaker.services import explainer_before_matching
from negotiator.model.ads import string
from negotiator.model.figures import shown
from negotiator.model.snapshot import Snapshot
from negotiator.model.text import counted
from negotiator.policy.policy import Policy
from negotiator.policy.rules import STRICT

_Test = Callable[[ClassAd], object]
_SLOT_FEATURES: dict[str, _Test] = {
    "offline slots are never matched, so condor_rooster would not wake them": lambda ad: ad.flag(
        "offline"
    ),
    "slots that want no claim, such as grid resources, are never matched": lambda ad: (
        not ad.flag("wantclaiming", True)
    ),
    "a slot with WantAdRevaluate gets only one match in a cycle": lambda ad: ad.flag(
        "wantadrevaluate"
    ),
}
#: The user maps to which HTCondor's negotiator gives a meaning of their own.
_SPECIAL_MAPS = {
    "GROUP_PREFIX": "no submitter is put in a group by its domain",
    "PRIORITY_FACTOR_AUTHORIZATION": "only administrators set factors",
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

    def beyond(self, known: "Readiness", name: str) -> "Readiness":
        """Return the findings that are not `known`, as those of the negotiator with this name."""

        def new(texts: list[str], said: list[str]) -> list[str]:
            return [f"for {name}, {text}" for text in texts if text not in said]

        return Readiness(
            new(self.lacking, known.lacking),
            new(self.blocked, known.blocked),
            new(self.unknown, known.unknown),
            new(self.proved, known.proved),
            self.is_strict,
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
    inputs = _strict_inputs(policy, snapshot, now)
    return Readiness(
        lacking=[
            *_lacking_settings(knobs),
            *lacking_security(knobs),
            *_features_in([slot.ad for slot in snapshot.slots], _SLOT_FEATURES, "slot"),
        ],
        blocked=list(_blocked_groups(inputs)),
        unknown=[*unspoken_methods(knobs), *_unread_slots(inputs)],
        is_strict=policy.rules is STRICT,
    )


def _strict_inputs(policy: Policy, snapshot: Snapshot, now: float) -> CycleInputs:
    # A job that could start only by preempting another is as good as blocked.
    strict = replace(policy, rules=STRICT, consider_preemption=False)
    return prepare_cycle(strict, snapshot, Ledger(), now)


def _lacking_settings(knobs: Knobs) -> Iterator[str]:
    for name in filter(knobs.is_set, RELIED_ON):
        if (text := knobs.text(name)) and text.lower() not in ("false", "0"):
            yield f"{name} is not supported: {NOT_ACTED_ON[name]}"
    for name in filter(_SPECIAL_MAPS.__contains__, knobs.words(NAMES_KNOB)):
        yield f"the map {name} has no special meaning: {_SPECIAL_MAPS[name]}"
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


def _features_in(ads: Sequence[ClassAd], features: dict[str, _Test], noun: str) -> Iterator[str]:
    for lack, relies_on_it in features.items():
        if users := [ad for ad in ads if relies_on_it(ad)]:
            yield f"{lack} ({counted(len(users), noun)}, such as {string(users[0], 'name')})"


def _unread_slots(inputs: CycleInputs) -> Iterator[str]:
    if warnings := inputs.slots.warnings:
        first, *others = warnings
        yield first + (f"; {counted(len(others), 'other')} too" if others else "")


def _blocked_groups(inputs: CycleInputs) -> Iterator[str]:
    """Name the groups whose hard quota can never admit some of their idle jobs, or any job."""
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
        elif inputs.slots.sound and is_hard and size < 1:
            yield f"{quota}, too little for any job"
