"""The page of one cycle, whose sections the live page and that of `whatif` have too."""

from dataclasses import astuple

from markupsafe import Markup

from negotiator.analysis.job_list import JobState
from negotiator.analysis.overview import Overview
from negotiator.analysis.summary import Summary
from negotiator.model.figures import shown
from negotiator.model.resources import Resources
from negotiator.model.text import moment
from negotiator.reports.html import shares
from negotiator.reports.html.amounts import part_cells
from negotiator.reports.html.jobs import job_section
from negotiator.reports.html.machines import machine_sections
from negotiator.reports.html.page import Cell, PageSection, Tile, page, tiles
from negotiator.reports.html.tables import table
from negotiator.reports.summary import match_cells, rules_of

_ONLY_THE_CYCLES = (
    "Held jobs, and jobs that wait for others, take no part in a cycle and are not listed here. "
    "`negotiator q` lists them."
)


def cycle_page(view: Overview) -> str:
    """Return the whole HTML document for one cycle."""
    words = f"The pool as this cycle would leave it. {subtitle(view.summary)}"
    return page("Negotiation cycle", words, cycle_sections(view))


def subtitle(summary: Summary) -> str:
    """Return the sentence that gives a cycle's rules and time."""
    outcome = summary.outcome
    return f"Under {rules_of(outcome)}, at {moment(outcome.now, '%Y-%m-%d %H:%M:%S %Z')}."


def cycle_sections(view: Overview, missing: str = _ONLY_THE_CYCLES) -> list[PageSection]:
    """Return the sections, the headline figures first. `missing` says what jobs may be lacking."""
    warnings = [[warning] for warning in view.summary.outcome.warnings]
    return [
        PageSection("", [_headline(view)]),
        shares.quota_section(view),
        shares.starved_section(view),
        shares.loan_section(view),
        job_section(view.jobs, missing),
        *machine_sections(view.machines, view.drains),
        shares.submitter_section(view),
        PageSection("Matches", _matches(view.summary)),
        PageSection("Warnings", [table(["Warning"], warnings)] if warnings else []),
    ]


def _headline(view: Overview) -> Markup:
    machines, count = view.machines.values(), view.jobs.count
    total = sum((machine.total for machine in machines), Resources())
    used = sum((machine.used for machine in machines), Resources())
    labels = ("cores in use", "memory in use", "GPUs in use")
    amounts = zip(part_cells(used, total), labels, astuple(used), astuple(total), strict=True)
    figures = [Tile(text, label, "", part / whole) for text, label, part, whole in amounts if whole]
    matched, never = count(JobState.MATCHED), count(JobState.NEVER)
    running = matched + count(JobState.RUNNING, JobState.SUSPENDED)
    changes = {"just matched": matched, "preempted": count(JobState.PREEMPTED)}
    note = ", ".join(f"{jobs:,} {words}" for words, jobs in changes.items() if jobs)
    figures.append(Tile(shown(running), "jobs running", note))
    idle = never + count(JobState.IDLE)
    figures.append(Tile(shown(idle), "jobs idle", f"{never:,} cannot run" if never else ""))
    if view.jobs.is_whole_queue:
        figures.append(Tile(shown(count(JobState.HELD)), "jobs held"))
    return tiles(figures)


def _matches(summary: Summary) -> list[Cell]:
    cells = (match_cells(match, summary.name_job) for match in summary.outcome.matches)
    rows = [[job, submitter, slots, note] for job, submitter, slots, _, note in cells]
    return [table(["Job", "Submitter", "Slot", "Notes"], rows)] if rows else []
