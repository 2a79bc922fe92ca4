"""The section of a page that lists every job, with its state and its reasons."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from markupsafe import Markup

from negotiator.analysis.job_list import JobKind, JobList, JobState
from negotiator.matchmaker.outcome import Reason
from negotiator.model.jobs import JobId, streaks
from negotiator.model.text import counted, moment, some_of
from negotiator.reports.html.amounts import RESOURCE_HEADINGS, resource_cells
from negotiator.reports.html.page import Cell, PageSection, badge, render, with_note
from negotiator.reports.html.tables import table

_COLOURS = {
    JobState.NEVER: "bad",
    JobState.HELD: "warn",
    JobState.PREEMPTED: "warn",
    JobState.MATCHED: "good",
    JobState.RUNNING: "good",
}
_MOST_HOSTS = _SPANS_IN_A_ROW = 4
_IN_BRIEF = (
    "So many kinds of job wait that some reasons are given in brief. "
    "`negotiator why JOB` gives them in full."
)


class _Span(NamedTuple):
    """Consecutive jobs of a cluster."""

    text: str
    #: As the page's search reads it.
    word: str
    jobs: int


def job_section(jobs: JobList, missing: str) -> PageSection:
    """Return the section of jobs. `missing` says which it lacks, if it is not the whole queue."""
    several = len({kind.schedd for kind in jobs.jobs} - {""}) > 1
    rows, words = [], []
    for kind, ids in jobs.jobs.items():
        spans = list(_spans(ids))
        for start in range(0, len(spans), _SPANS_IN_A_ROW):
            own = spans[start : start + _SPANS_IN_A_ROW]
            rows.append(_cells(kind, own, several))
            words.append(_words(kind, own))
    headings = ["Job", "Name", "Owner", "State", *RESOURCE_HEADINGS, "Where or why"]
    blocks: list[Cell] = [] if jobs.is_whole_queue else [render("caveat.html", text=missing)]
    blocks += [] if jobs.is_in_full else [render("caveat.html", text=_IN_BRIEF)]
    if not rows:
        return PageSection("Jobs", [*blocks, "There are no jobs to show."])
    note = "Jobs that are alike share a row. Cores, memory and GPUs are those of one job."
    return PageSection("Jobs", [note, *blocks, table(headings, rows, found_by=words)])


@lru_cache(maxsize=1024)
def reason_list(reasons: tuple[Reason, ...], *more: str) -> Markup:
    """Return the explainer's reasons as a list, and then any further sentences."""
    return render("reasons.html", lines=[*(reason.message for reason in reasons), *more])


def _cells(kind: JobKind, spans: Sequence[_Span], with_schedd: bool) -> list[Cell]:
    jobs = sum(span.jobs for span in spans)
    notes = [counted(jobs, "job")] if jobs > 1 else []
    notes += [f"at {kind.schedd}"] if with_schedd and kind.schedd else []
    account = kind.submitter.partition("@")[0]
    return [
        with_note(", ".join(span.text for span in spans), " ".join(notes)),
        kind.name,
        with_note(kind.owner or account, account if kind.owner not in ("", account) else ""),
        badge(_COLOURS.get(kind.state, "plain"), kind.state.value),
        *resource_cells(kind.resources),
        _where_or_why(kind),
    ]


def _where_or_why(kind: JobKind) -> Cell:
    more = [f"on {some_of(kind.hosts, _MOST_HOSTS)}"] if kind.hosts else []
    if kind.expected_start is not None:
        more.append(f"It is expected to start by {moment(kind.expected_start)}.")
    if kind.state is JobState.NEVER:
        more.append("Waiting will not help: the job, the pool or the policy must change.")
    return reason_list(kind.reasons, *more) if kind.reasons or more else ""


def _words(kind: JobKind, spans: Sequence[_Span]) -> str:
    names = (kind.name, kind.owner, kind.submitter, kind.state, kind.schedd, *kind.hosts)
    return " ".join([*(span.word for span in spans), *names])


def _spans(ids: Sequence[JobId]) -> Iterator[_Span]:
    counts = Counter(ids)
    for job, count in counts.items():
        if count > 1:  # The others may be any later jobs of its cluster.
            yield _Span(f"{job} and others like it", f"#{job}-", count)
    for first, last in streaks(job for job, count in counts.items() if count == 1):
        text = str(first) if first == last else f"{first}-{last.proc}"
        yield _Span(text, f"#{text}", last.proc - first.proc + 1)
