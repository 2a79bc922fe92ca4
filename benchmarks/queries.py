"""Time the commands that read an HTCondor pool, and what they cost its daemons. Needs root.

    python -m benchmarks.queries COMMIT [--pool medium] [--only q why ...]

The pool is that of `benchmarks.steady`, after one cycle of `condor_negotiator`. Each command runs
in turn as it was at the commit, as it is in this tree, and as HTCondor's nearest tool. Times are
CPU seconds, and each row is the run in which the command's own time was the median. Linux counts
this program's own memory, about 90 MiB on `medium`, as the least peak of any command.
"""

import argparse
import shlex
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.commands import ROOT, Tree, kept_pool, unpack
from benchmarks.measure import cost_of_program
from benchmarks.pools import RECIPES
from benchmarks.steady import Negotiator, enter_pool, loaded, running
from tools.real_pool import LOOPBACK, run

#: Our command, less `--pool`, and HTCondor's nearest.
COMMANDS = {
    "q": ("q", "condor_q -allusers"),
    "why": ("why {job}", "condor_q -allusers -better-analyze {job}"),
    "q-af": ("q -af Owner", "condor_q -allusers -af Owner"),
    "status": ("status", "condor_status"),
}

Runner = Callable[[], tuple[float, int, bytes]]


class Cost(NamedTuple):
    """The CPU seconds that one run cost the command and the daemons, and its peak MiB."""

    command: float
    collector: float
    schedd: float
    mib: int


def cost(runner: Runner, negotiator: Negotiator) -> Cost:
    """Run a command while the pool is otherwise quiet."""
    before = negotiator.once_quiet()
    seconds, mib, _ = runner()
    _, collector, schedd = (b - a for a, b in zip(before, negotiator.once_quiet(), strict=True))
    return Cost(seconds, collector, schedd, mib)


def rows(
    labels: Sequence[str], runners: Sequence[Runner], negotiator: Negotiator, runs: int
) -> Iterator[str]:
    """Run commands in turn, and yield their rows of the table. Ratios are to the first."""
    costs = [[cost(runner, negotiator) for runner in runners] for _ in range(runs)]
    medians = list(map(statistics.median_low, zip(*costs, strict=True)))
    for label, each in zip(labels, medians, strict=True):
        ratio = medians[0].command / each.command
        share = f"{each.schedd / medians[0].schedd:.3f}" if medians[0].schedd > 0.01 else ""
        yield (
            f"| {label} | {each.command:.2f} | {ratio:.1f} | {each.schedd:.2f} | {share}"
            f" | {each.collector:.2f} | {each.mib} |"
        )


def print_table(asked: argparse.Namespace, trees: Sequence[Tree], negotiator: Negotiator) -> None:
    """Print three rows for each command that was asked for."""
    # The last job is one that the cycle has left idle, so `why` has reasons to find.
    job = run("condor_q", "-allusers", "-af:j", "JobStatus").split()[-2]
    print("| Command | CPU s | Ratio | The schedd's | Its share | The collector's | MiB |")
    print("|---" * 7 + "|", flush=True)
    for name in asked.only:
        ours, theirs = (line.format(job=job) for line in COMMANDS[name])
        runners: list[Runner] = [partial(tree.run, f"{ours} --pool {LOOPBACK}") for tree in trees]
        runners.append(partial(cost_of_program, shlex.split(theirs)))
        labels = f"`{ours}` at {asked.commit}", f"`{ours}`", f"`{theirs}`"
        for row in rows(labels, runners, negotiator, asked.runs):
            print(row, flush=True)


def main() -> None:
    """Start a pool and run this module again inside it, where it prints a table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the commit to compare with")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--pool", choices=RECIPES, default="medium")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    asked = parser.parse_args()
    pool = kept_pool(asked.pool, asked)
    enter_pool("benchmarks.queries", pool)
    with tempfile.TemporaryDirectory() as folder, loaded(pool, asked.seed) as startds:
        then = unpack(asked.commit, Path(folder, "source"))
        trees = Tree(then, Path(folder, "then")), Tree(ROOT, Path(folder, "now"))
        with running("condor_negotiator", pool, startds) as negotiator:
            print_table(asked, trees, negotiator)


if __name__ == "__main__":
    main()
