"""The patterns that name a job's standard streams.

`%j` or `%A` is the cluster, `%a` the index, `%J` the task's own number, `%x` the job's name and
`%%` a percent sign. A width pads a number with zeros, as in `%4a`.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from negotiator.expr import ClassAd
from negotiator.model.jobs import JobId
from negotiator.submit.job_ids import task_number
from negotiator.submit.process import absolute
from negotiator.submit.submission import Texts, literal

#: By the field of `JobOptions` and the submit command, the attribute that names the file.
STREAMS = {"input": "In", "output": "Out", "error": "Err"}
UNNAMED = "job"

_MARK = re.compile("%(?:%|([0-9]{0,2})([jAJax]))")


def marks_in(pattern: str) -> set[str]:
    """Return the letters of the marks in a pattern."""
    return {mark[2] for mark in _MARK.finditer(pattern) if mark[2]}


def names_cluster(pattern: str) -> bool:
    """Return whether a pattern gives another name in another cluster."""
    return not marks_in(pattern).isdisjoint("jAJ")


def names_task(pattern: str) -> bool:
    """Return whether a pattern gives another name to each job of a cluster."""
    return not marks_in(pattern).isdisjoint("aJ")


def escaped(text: str) -> str:
    """Return the pattern that gives just this text."""
    return text.replace("%", "%%")


def in_folder(pattern: str, name: str, start: Path | str) -> str:
    """Return the pattern, with the pattern `name` after it if it is that of a folder."""
    path = absolute(pattern.replace("%%", "%"), start)
    is_folder = pattern.endswith("/") or os.path.isdir(path)  # noqa: PTH112 (it never raises)
    return f"{pattern.rstrip('/')}/{name}" if is_folder else pattern


def with_macros(pattern: str, name: str) -> str:
    """Return a pattern in the words of a submit file."""

    def macro(mark: re.Match[str]) -> str:
        width, letter = mark.groups()
        number = (dict.fromkeys("jAJ", "Cluster") | {"a": "Process"}).get(letter)
        if number:
            return f"$INT({number},%0{width}d)" if width else f"$({number})"
        return name if letter else "%"

    return _MARK.sub(macro, pattern)


def namer(patterns: dict[str, str], name: str | None) -> Callable[[JobId], Texts]:
    """Return a function that fills in these patterns, which are by attribute, for a job."""

    def field(mark: re.Match[str]) -> str:
        width, letter = mark.groups()
        if letter == "x":
            return _without_fields(name or UNNAMED)
        return f"{{{letter}:0{int(width or 1)}}}" if letter else "%"

    formats = {
        attribute: literal(_MARK.sub(field, _without_fields(pattern)))
        for attribute, pattern in patterns.items()
    }

    def files(job: JobId) -> Texts:
        numbers = {"j": job.cluster, "A": job.cluster, "a": job.proc, "J": task_number(job)}
        return {attribute: text.format_map(numbers) for attribute, text in formats.items()}

    return files


def _without_fields(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def kept_pattern(attribute: str) -> str:
    """Return the name of the attribute that keeps a file's pattern for `rerun`."""
    return f"{attribute}Pattern"


def has_own_name(job: ClassAd, attribute: str) -> bool:
    """Return whether a job's file is named by its number, and so by no other job of its pool."""
    pattern = job.string(kept_pattern(attribute), "")
    return bool(pattern) and (names_task(pattern) or job.number("totalsubmitprocs") == 1)


def files_again(job: ClassAd, number: JobId) -> Texts:
    """Return `Out` and `Err` for a job that runs again as `number`, where they name its cluster."""
    kept = {attribute: job.string(kept_pattern(attribute)) for attribute in STREAMS.values()}
    patterns = {attribute: pattern for attribute, pattern in kept.items() if pattern}
    return namer(patterns, job.string("jobbatchname"))(number)
