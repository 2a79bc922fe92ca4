"""What a job waits for, as `AfterJobs` and `WaitingFor` say it.

    12,afterany:13.2?afternotok:14,begin:1800000000

Every clause between commas must hold, and a clause holds if any condition between its `?` does.
The kinds are Slurm's. A job with no kind before it must succeed.
"""

import re
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple
from urllib.parse import quote, unquote

from negotiator.errors import NegotiatorError
from negotiator.submit import values
from negotiator.submit.job_ids import read_job_id

MAX_CLAUSES = 10_000


class Kind(StrEnum):
    """What a condition waits for."""

    SUCCESS = "afterok"
    END = "afterany"
    FAILURE = "afternotok"
    START = "after"
    #: The success of the task that has the same index.
    SAME_INDEX = "aftercorr"
    #: The end of its owner's earlier jobs of the same name.
    SINGLETON = "singleton"
    MOMENT = "begin"


class Condition(NamedTuple):
    """One thing that a job waits for."""

    kind: Kind
    cluster: int = 0
    #: None for all the jobs of the cluster.
    proc: int | None = None
    #: The minutes that must follow a start, or the moment in seconds since 1970.
    number: int = 0
    #: In place of a cluster, the name of jobs of the same owner. It may end in `*`.
    name: str = ""

    @property
    def parent(self) -> str:
        """The job, cluster or name that it is about."""
        return self.name or f"{self.cluster}{'' if self.proc is None else f'.{self.proc}'}"

    def __str__(self) -> str:
        if self.kind is Kind.SINGLETON:
            return self.kind.value
        if self.kind is Kind.MOMENT:
            return f"{self.kind}:{self.number}"
        if self.name:
            return f"{self.kind}:={quote(self.name, safe='*')}"
        job = f"{self.parent}+{self.number}" if self.number else self.parent
        return job if self.kind is Kind.SUCCESS else f"{self.kind}:{job}"


#: Alternatives, of which one must hold.
Clause = tuple[Condition, ...]

_VERBS = {
    Kind.SUCCESS: "succeed",
    Kind.END: "end",
    Kind.FAILURE: "fail",
    Kind.START: "start",
    Kind.SAME_INDEX: "succeed",
}


def on_job(kind: Kind, word: str) -> Condition:
    """Return the condition on the job that a word names. A start may have `+MINUTES` after it."""
    delayed = re.fullmatch(r"(.*)\+([0-9]{1,9})", word) if kind is Kind.START else None
    if not (job := read_job_id(delayed[1] if delayed else word)):
        raise NegotiatorError("expected a job such as 12 or 12.3")
    return Condition(kind, *job, int(delayed[2]) if delayed else 0)


def read_after(text: str) -> tuple[Clause, ...]:
    """Read jobs that must all succeed, such as `12, 13.0`."""
    return tuple((on_job(Kind.SUCCESS, word),) for word in text.replace(",", " ").split() or [""])


def read_dependency(text: str) -> tuple[Clause, ...]:
    """Read Slurm's list, such as `afterok:12:13,singleton` or `afterok:12?afternotok:13`."""
    if "," in text and "?" in text:
        raise NegotiatorError("conditions are joined by `,` or by `?`, and not by both")
    found = []
    for entry in re.split("[,?]", text):
        name, *jobs = (f"{Kind.END}:{entry}" if entry[:1].isdigit() else entry).split(":")
        kind = Kind(values.choice(name, *_VERBS, Kind.SINGLETON))
        if kind is Kind.SINGLETON and not jobs:
            found.append(Condition(kind))
        elif kind is Kind.SINGLETON:
            raise NegotiatorError("singleton takes no job")
        else:
            found += [on_job(kind, job) for job in jobs or [""]]
    return (tuple(found),) if "?" in text else tuple((each,) for each in found)


def either(alternatives: Sequence[Sequence[Clause]]) -> list[Clause]:
    """Return clauses that hold just when all the clauses of one of the alternatives do."""
    if prod(map(len, alternatives)) > MAX_CLAUSES:
        raise NegotiatorError(f"the dependency passes the limit of {MAX_CLAUSES:,} clauses")
    return [tuple(dict.fromkeys(sum(chosen, ()))) for chosen in product(*alternatives)]


def write_clauses(clauses: Iterable[Clause]) -> str:
    """Return clauses as an ad keeps them, each once."""
    return ",".join(dict.fromkeys("?".join(map(str, clause)) for clause in clauses))


@lru_cache(maxsize=4096)
def read_clauses(text: str) -> tuple[Clause, ...]:
    """Read what `write_clauses` wrote."""
    clauses = text.replace(",", " ").split()
    return tuple(tuple(map(_condition, clause.split("?"))) for clause in clauses)


def _condition(text: str) -> Condition:
    name, colon, rest = text.partition(":")
    if not colon:
        return Condition(Kind.SINGLETON) if text == Kind.SINGLETON else on_job(Kind.SUCCESS, text)
    kind = Kind(values.choice(name, *_VERBS, Kind.MOMENT))
    if kind is Kind.MOMENT:
        if not re.fullmatch("[0-9]{1,12}", rest):
            raise NegotiatorError("expected a moment in seconds since 1970")
        return Condition(kind, number=int(rest))
    return Condition(kind, name=unquote(rest[1:])) if re.match("=.", rest) else on_job(kind, rest)


def in_brief(waiting_for: str) -> str:
    """Return a `WaitingFor` in a few words, for a column."""
    return "after " + re.sub(
        rf"{Kind.MOMENT}:([0-9]{{1,12}})", lambda at: _time(at[1]), waiting_for
    )


def in_words(waiting_for: str) -> str:
    """Return a `WaitingFor` as what follows "it waits", such as "for job 12 to succeed"."""
    try:
        clauses = read_clauses(waiting_for)
    except NegotiatorError:  # It is from another pool, which means something else by it.
        return f"for {waiting_for}"
    if all(len(clause) == 1 and clause[0].kind is Kind.SUCCESS for clause in clauses):
        return f"for job {' and '.join(clause[0].parent for clause in clauses)} to succeed"
    return ", and ".join(" or ".join(map(_phrase, clause)) for clause in clauses)


def _phrase(condition: Condition) -> str:
    if condition.kind is Kind.MOMENT:
        return f"until {_time(condition.number)}"
    delay = f" and {condition.number} minutes more" if condition.number else ""
    return f"for job {condition.parent} to {_VERBS.get(condition.kind, 'end')}{delay}"


def _time(moment: int | str) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(int(moment)))
