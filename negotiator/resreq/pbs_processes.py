"""What a PBS resource list says of a job's processes, as opposed to where they may run."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from negotiator.model.layouts import MAX_UNITS
from negotiator.resreq.pbs import (
    SITE_HINTS,
    VIRTUAL_MEMORY,
    items_of,
    seconds_in,
    single_setting,
    truth_of,
    value_of,
)
from negotiator.resreq.pbs_syntax import Item
from negotiator.resreq.words import MEGABYTE, Setting, Written


class PbsProcesses(NamedTuple):
    """The ranks, threads and limits that some `-l` lists give a job."""

    #: For each kind of chunk in `select=`, its MPI ranks in all.
    ranks: list[int]
    #: The threads of a rank in the first chunk, where OpenPBS would tell the job of them.
    threads: int | None
    #: With Torque's `nodes=`, how many there are, and the cores of the first.
    nodes: tuple[int, int] | None
    #: The seconds of CPU time that a process may use, and the bytes that a file may have.
    cpu_time: int | None
    file_size: int | None
    #: Whether `wd` asks that it start where it was submitted.
    in_submit_folder: bool
    #: The resources that have no effect here.
    ignored: list[str]


def read_processes(lists: Sequence[Written]) -> PbsProcesses:
    """Return what the lists say of processes. `read_pbs` refuses what is malformed in the rest."""
    items = items_of(lists)
    chunks, nodes = _chunks(items, "select"), _chunks(items, "nodes")
    loose = {name: single_setting(items[name]) for name in ("ncpus",) if name in items}
    first = chunks[0][1] if chunks else loose
    times = [seconds_in(items[name]) for name in ("cput", "pcput") if name in items]
    file = value_of(single_setting(items["file"])) if "file" in items else None
    names = {*items, *(name for _, settings in chunks for name in settings)}
    spare = VIRTUAL_MEMORY if names & set(VIRTUAL_MEMORY.values()) else ()
    return PbsProcesses(
        ranks=[count * _number(settings, "mpiprocs") for count, settings in chunks],
        threads=_number(first, "ompthreads", _number(first, "ncpus")) if chunks or loose else None,
        nodes=(sum(count for count, _ in nodes), _number(nodes[0][1], "ppn")) if nodes else None,
        cpu_time=min(times, default=None),
        file_size=int(file.megabytes(bare=1) * MEGABYTE) if file else None,
        in_submit_folder="wd" in items and _is_on(items["wd"]),
        ignored=sorted(names & {*SITE_HINTS, *spare}),
    )


def _is_on(item: Item) -> bool:
    """Read a Boolean resource, which is true where it is only named."""
    return not item.chunks or truth_of(item.name, value_of(single_setting(item)))


def _chunks(items: Mapping[str, Item], name: str) -> list[tuple[int, dict[str, Setting]]]:
    """Return the count and the settings of each kind of chunk or node."""
    return [
        (
            fields[0].name.count(MAX_UNITS) if fields[0].name.text.isdigit() else 1,
            {field.name.text: field for field in fields},
        )
        for fields in (items[name].chunks if name in items else ())
    ]


def _number(settings: Mapping[str, Setting], name: str, default: int = 1) -> int:
    return value_of(settings[name]).count(MAX_UNITS) if name in settings else default
