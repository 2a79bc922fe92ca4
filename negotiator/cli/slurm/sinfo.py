"""`sinfo`: the queues and the hosts."""

import os
import time

from negotiator.cli.slurm.filters import host_names
from negotiator.cli.slurm.pool import Pool
from negotiator.cli.slurm.usage import NOT_NEEDED, Given, Usage, refuse_more, show
from negotiator.errors import NegotiatorError
from negotiator.reports.slurm import layouts, sinfo

USAGE = Usage(
    "sinfo [OPTIONS]",
    {
        "-p --partition --partitions=QUEUES": "Only these queues.",
        "-n --nodes=HOSTS": "Only these hosts.",
        "-t --states=STATES": "Only hosts that are idle, mix, alloc or drain.",
        "-R --list-reasons": "Only hosts that take no jobs, with the reasons.",
        "-N --Node": "A line for each host.",
        "-s --summarize": "A line for each queue.",
        "-l --long": "More columns.",
        "-h --noheader": "No headings.",
        "-o --format=FORMAT": "The columns, as in '%P %c %m %G'.",
        "-O --Format=FIELDS": "The columns, as in NodeHost,Gres,GresUsed.",
        "-S --sort=LETTERS": "The order, as in P,-c.",
        "-M --clusters=NAMES": NOT_NEEDED,
        "-a -e -r --all --exact --responding --local --hide": NOT_NEEDED,
    },
)
#: By the options that choose it. The first that fits counts.
_FORMATS = {
    ("list-reasons",): sinfo.REASONS_FORMAT,
    ("Node", "long"): sinfo.LONG_NODE_FORMAT,
    ("Node",): sinfo.NODE_FORMAT,
    ("summarize",): sinfo.SUMMARY_FORMAT,
    ("long",): sinfo.LONG_FORMAT,
}
#: The states that each word stands for. No node is ever in the last ones.
_STATES = {word: {state} for state, short in sinfo.STATES.items() for word in (state, short)}
_STATES |= {"drain": {"draining", "drained"}, "alloc": {"allocated", "mixed"}}
_STATES |= {word: set() for word in ("down", "fail", "maint", "comp", "completing", "resv")}


def run(words: list[str], pool: Pool) -> None:
    """Print the partitions and their nodes."""
    given, rest = USAGE.read(words)
    refuse_more(rest)
    if "Format" in given:
        columns = layouts.by_names(given.last("Format"), sinfo.FIELDS)
    else:
        chosen = (layout for options, layout in _FORMATS.items() if given.keys() >= set(options))
        default = next(chosen, os.environ.get("SINFO_FORMAT") or sinfo.DEFAULT_FORMAT)
        columns = layouts.by_letters(given.last("format", default), sinfo.FIELDS)
    partitions = sinfo.partitions_of(_nodes(pool, given), pool.policy)
    if "partition" in given:
        partitions = [each for each in partitions if each.name in given.listed("partition")]
    rows = list(sinfo.rows(partitions, columns, by_node="Node" in given))
    if order := given.last("sort", "N" if "Node" in given else ""):
        rows = layouts.in_order(rows, order, sinfo.FIELDS)
    if "long" in given and "noheader" not in given:
        show([time.ctime()])
    show(layouts.lines(columns, rows, heading="noheader" not in given))


def _nodes(pool: Pool, given: Given) -> list[sinfo.Node]:
    nodes = pool.nodes()
    if "nodes" in given:
        names = host_names(given.listed("nodes"))
        nodes = [node for node in nodes if node.name in names]
    words = [word.lower() for word in given.listed("states")] + ["drain"] * (
        "list-reasons" in given
    )
    if unknown := [word for word in words if word not in _STATES]:
        raise NegotiatorError(f"Invalid node state specified: {unknown[0]}")
    return [node for node in nodes if not words or any(node.state in _STATES[it] for it in words)]
