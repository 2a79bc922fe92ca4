"""The report of `shadow`, as text and as JSON."""

from collections.abc import Iterator, Sequence

from negotiator.analysis.shadow.results import Cause, Difference, Result
from negotiator.analysis.shadow.totals import DifferingCycle, Totals
from negotiator.model.figures import shown
from negotiator.model.text import counted, moment, some_of
from negotiator.reports.tables import table

_CAUSES = {
    Cause.MISSED: "the pool was not read both before and after",
    Cause.POOL_MOVED: "the pool moved",
    Cause.TIES: "ties decided",
    Cause.SCHEDD_UNREAD: "a schedd did not answer us",
    Cause.SCHEDD_CURBED: "a schedd held jobs back",
    Cause.NEGOTIATOR_GAVE_UP: "the negotiator gave up on a schedd or ran out of time",
}
_SUBJECTS = {
    "group": "group {}",
    "submitter": "{}",
    "preempted": "preemptions of {}",
    "kind": "jobs of {}",
}
_MOST_NAMED = 4
_MOST_ROWS = 20


def shadow_json(totals: Totals) -> dict[str, object]:
    """Return the report as JSON."""
    return {
        "cycles": totals.results.total(),
        **{result.value: totals.results[result] for result in Result},
        "agreed_idle": totals.agreed_idle,
        "agreed_matches": totals.agreed_matches,
        "not_comparable_because": {cause.value: totals.causes[cause] for cause in Cause},
        "differences": list(map(differing_json, totals.differing)),
        "strict": {
            "differed": totals.strict_differed,
            "counts": [
                {"by": by, "name": name, "htcondor": htcondor, "strict": strict}
                for by, name, htcondor, strict in _under_strict(totals)
            ],
        },
    }


def differing_json(cycle: DifferingCycle) -> dict[str, object]:
    """Return one cycle that differed as JSON."""
    counts = [each._asdict() for each in cycle.differences]
    return {"time": cycle.time, "counts": counts, "saved": cycle.saved and str(cycle.saved)}


def differing_line(cycle: DifferingCycle) -> str:
    """Return one line on a cycle that differed."""
    counts = [
        f"{_SUBJECTS[each.by].format(each.name)} {each.htcondor} by HTCondor and {each.ours} by us"
        for each in cycle.differences
    ]
    saved = f"; saved in {cycle.saved}" if cycle.saved else ""
    when = moment(cycle.time, "%m/%d %H:%M:%S")
    return f"The cycle of {when} differed: {some_of(counts, _MOST_NAMED)}{saved}"


def shadow_lines(totals: Totals) -> Iterator[str]:
    """Yield the report as text."""
    agreed, differed, unknown = (totals.results[result] for result in Result)
    yield (
        f"{counted(totals.results.total(), 'cycle')}: {shown(agreed)} agreed,"
        f" {shown(differed)} differed, {shown(unknown)} not comparable."
    )
    if agreed > totals.agreed_idle:
        yield (
            f"Of those that agreed, {shown(agreed - totals.agreed_idle)} made matches"
            f" ({shown(totals.agreed_matches)} in all), and {shown(totals.agreed_idle)} made none."
        )
    elif agreed:
        yield "None of those that agreed made a match, so they prove little."
    for cause, cycles in totals.causes.most_common():
        yield f"Not comparable because {_CAUSES[cause]}: {counted(cycles, 'cycle')}."
    yield from map(differing_line, list(totals.differing)[-_MOST_NAMED:])
    if agreed or differed:
        yield ""
        yield from _strict_lines(totals, agreed + differed)


def _strict_lines(totals: Totals, compared: int) -> Iterator[str]:
    yield (
        f"The strict rules would have decided otherwise in {shown(totals.strict_differed)}"
        f" of the {counted(compared, 'cycle')} compared."
    )
    if changed := [each for each in _under_strict(totals) if each.htcondor != each.ours]:
        yield "Each cycle counts by itself, so a job that only strict would match can count often."
        changed.sort(key=lambda each: (each.by != "group", -abs(each.ours - each.htcondor)))
        rows = (
            [_SUBJECTS[by].format(name), shown(htcondor), shown(strict)]
            for by, name, htcondor, strict in changed[:_MOST_ROWS]
        )
        yield from table(["Matches", ">HTCondor", ">strict"], rows)
        if len(changed) > _MOST_ROWS:
            yield f"and {shown(len(changed) - _MOST_ROWS)} more, which --json lists"


def _under_strict(totals: Totals) -> Sequence[Difference]:
    keys = sorted(totals.htcondor.keys() | totals.strict.keys())
    return [Difference(*key, totals.htcondor[key], totals.strict[key]) for key in keys]
