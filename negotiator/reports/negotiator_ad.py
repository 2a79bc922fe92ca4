"""The negotiator's own ad: who it is, and the statistics of its last cycles."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.model.ads import number, string
from negotiator.model.figures import shown
from negotiator.model.text import moment
from negotiator.pools.cycle_record import PHASES, CycleRecord
from negotiator.reports.tables import table

_PREFIX = "LastNegotiationCycle"
_COUNT_COLUMNS = {
    ">(Sec)": "Duration",
    ">Slots": "TotalSlots",
    ">Submitters": "ActiveSubmitterCount",
    ">Schedds": "NumSchedulers",
    ">Jobs": "NumIdleJobs",
    ">Matches": "Matches",
    ">Rejections": "Rejections",
}


def negotiator_ad(records: Sequence[CycleRecord], identity: Mapping[str, object]) -> ClassAd:
    """Return the ad for these cycles, the newest first."""
    ad = ClassAd({"MyType": "Negotiator", **identity})
    for age, record in enumerate(records):
        previous = records[age + 1] if age + 1 < len(records) else record
        statistics = _statistics(record, period=int(record.end) - int(previous.end))
        ad.update({f"{_PREFIX}{name}{age}": value for name, value in statistics.items()})
        name = f"{_PREFIX}SubmitterLimits{age}"
        limits = tuple([tuple(each.items()) for each in record.submitter_limits])
        ad.attributes[name.lower()] = Attribute(name, _list_of_ads(limits))
    return ad


@lru_cache(maxsize=8)
def _list_of_ads(ads: tuple[tuple[tuple[str, object], ...], ...]) -> str:
    """Return the text of a list of ads. A cycle's list is sent again with the next few cycles."""
    return Attribute.of("", list(map(dict, ads))).text


def _statistics(record: CycleRecord, period: int) -> dict[str, object]:
    """Return one cycle's attributes, by their names less the prefix and the cycle's number.

    Times are whole seconds and rates are per whole second, as HTCondor's readers expect.
    """
    start, end = int(record.start), int(record.end)
    matches = record.counts["Matches"]
    return {
        "Time": start,
        "End": end,
        "Duration": end - start,
        "Period": period,
        **{f"Phase{phase}Duration": int(record.durations[phase - 1]) for phase in PHASES},
        **{f"Phase{phase}CpuTime": record.cpu_times[phase - 1] for phase in PHASES},
        "PrefetchDuration": int(record.prefetch_duration),
        "PrefetchCpuTime": record.prefetch_cpu_time,
        "CpuTime": sum(record.cpu_times),
        **record.counts,
        "MatchRate": matches / (end - start) if end > start else 0.0,
        "MatchRateSustained": matches / period if period > 0 else 0.0,
        "SubmittersShareLimit": _joined(record.submitters_share_limit),
        "SubmittersFailed": _joined(record.submitters_failed),
        "SubmittersOutOfTime": _joined(record.submitters_out_of_time),
        "ScheddsOutOfTime": _joined(record.schedds_out_of_time),
        "GroupsQuotaLimit": _joined(record.groups_quota_limit),
    }


def _joined(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))


def negotiator_lines(ads: Iterable[ClassAd]) -> list[str]:
    """Return a row for the last cycle of each negotiator."""
    rows = [
        [
            string(ad, "name"),
            moment(number(ad, f"{_PREFIX}End0")) or "never",
            *(shown(number(ad, f"{_PREFIX}{name}0")) for name in _COUNT_COLUMNS.values()),
        ]
        for ad in ads
    ]
    return table(["Name", "LastCycleEnd", *_COUNT_COLUMNS], rows)
