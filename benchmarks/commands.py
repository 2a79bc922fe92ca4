"""Time the commands of this tree beside those of another commit, on the same input.

    python -m benchmarks.commands COMMIT [--pool medium] [--only why q ...]

Times are CPU seconds of the whole command, start-up included, with both trees compiled beforehand.
The two run in turn, and each figure is a median. On one machine each tree talks to a service of
its own, whose work is not counted.
"""

import argparse
import compileall
import os
import shlex
import shutil
import statistics
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

from benchmarks.measure import cost_of
from benchmarks.pools import RECIPES, make
from negotiator.expr.forms import format_json, read_ads

ROOT = Path(__file__).resolve().parent.parent
#: A command on one machine is so short that it is run this many times as often.
REPEATS_ON_ONE_MACHINE = 10

ON_A_SAVED_POOL = {
    "why": "why {idle} --from {pool}",
    "q": "q --from {pool}",
    "whatif": "whatif --set GROUP_ACCEPT_SURPLUS=false --from {pool}",
    "cycle": "cycle {pool} --json",
    "cycle-htcondor": "cycle {pool} --json --rules htcondor",
    "cycle-json": "cycle {json} --json",
    "cycle-json-htcondor": "cycle {json} --json --rules htcondor",
    "cycle-html": "cycle {pool} --html page.html",
    "q-nobatch": "q -nobatch --from {pool}",
    "q-af": "q 3 -af Owner --from {pool}",
    "q-run": "q -run --from {pool}",
    "status": "status --from {pool}",
    "submitters": "status -submitters --from {pool}",
    "userprio": "userprio --from {pool}",
    "hosts": "hosts --from {pool}",
    "limits": "limits --from {pool}",
}
#: `cycle` under `strict` is also timed on these pools, in which no two jobs are alike.
UNLIKE_JOBS = ("distinct-requests", "distinct-unordered")
ON_ONE_MACHINE = {
    "local-submit": "submit -- sleep 600",
    "local-submit-file": "submit job.sub",
    "local-q": "q",
    "local-status": "status",
    "local-userprio": "userprio",
    "local-history": "history",
}


class Tree:
    """One version of the package, with a folder for its pool of one machine."""

    def __init__(self, root: Path, folder: Path) -> None:
        compileall.compile_dir(root / "negotiator", quiet=1)
        folder.mkdir()
        (folder / "job.sub").write_text("executable = /bin/sleep\narguments = 600\nqueue\n")
        environ = {**os.environ, "PYTHONPATH": str(root), "NEGOTIATOR_HOME": str(folder / "home")}
        self._options = {"cwd": folder, "env": environ}

    def run(self, line: str) -> tuple[float, int, bytes]:
        """Return the CPU seconds, peak MiB and output of a command."""
        return cost_of("-m", "negotiator", *shlex.split(line), **self._options)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Run the pool of one machine for the block."""
        self.run("start")
        try:
            yield
        finally:
            self.run("stop --kill-jobs")


def unpack(commit: str, folder: Path) -> Path:
    """Write the package as it was at a commit into `folder`."""
    archive = subprocess.check_output(["git", "archive", commit, "negotiator"], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def as_json(pool: Path) -> Path:
    """Return a copy of a pool with its slots and jobs in JSON, which is kept beside it."""
    copy = pool.with_name(f"{pool.name}-json")
    if not copy.exists():
        draft = shutil.copytree(pool, f"{copy}.draft", dirs_exist_ok=True)
        for path in (Path(draft, "slots.ads"), Path(draft, "jobs.ads")):
            path.write_text(format_json(read_ads(path)), encoding="utf-8")
        Path(draft).rename(copy)
    return copy


def first_idle_job(pool: Path) -> str:
    """Return the id of the first idle job in a pool's file."""
    job = next(job for job in read_ads(pool / "jobs.ads") if job["JobStatus"] == 1)
    return f"{job['ClusterId']}.{job['ProcId']}"


def row(label: str, line: str, trees: Sequence[Tree], runs: int) -> str:
    """Run a command in the two trees in turn, and return its row of the Markdown table."""
    costs = [[tree.run(line)[:2] for tree in trees] for _ in range(runs)]
    (then, mib_then), (now, mib_now) = map(statistics.median_low, zip(*costs, strict=True))
    return f"| `{label}` | {then:.3f} | {now:.3f} | {then / now:.1f} | {mib_then} / {mib_now} |"


def saved_rows(lines: Sequence[str], pool: Path, trees: Sequence[Tree], runs: int) -> Iterator[str]:
    """Yield the rows of commands on a saved pool."""
    places = {"pool": shlex.quote(str(pool)), "idle": first_idle_job(pool)}
    if any("{json}" in line for line in lines):
        # Linux counts this process's peak memory into that of each command that it starts later.
        with ProcessPoolExecutor(1) as apart:
            places["json"] = shlex.quote(str(apart.submit(as_json, pool).result()))
    for line in lines:
        label = line.format(pool="DIR", json="JSON-DIR", idle="JOB")
        yield row(label, line.format(**places), trees, runs)


def kept_pool(name: str, asked: argparse.Namespace) -> Path:
    """Return the pool of this name and of `--seed`, which is made once in `--folder`."""
    asked.folder.mkdir(parents=True, exist_ok=True)
    return make(RECIPES[name], asked.folder.absolute() / f"{name}-{asked.seed}", asked.seed)


def local_rows(lines: Sequence[str], trees: Sequence[Tree], runs: int) -> Iterator[str]:
    """Yield the rows of commands on one machine."""
    with ExitStack() as services:
        for tree in trees:
            services.enter_context(tree.serving())
        for line in lines:
            yield row(line, line, trees, runs * REPEATS_ON_ONE_MACHINE)


def main() -> None:
    """Print a table with a row for each command."""
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*ON_A_SAVED_POOL, *UNLIKE_JOBS, *ON_ONE_MACHINE]
    parser.add_argument("commit", help="the commit to compare with")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--pool", choices=RECIPES, default="medium")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    asked = parser.parse_args()
    saved, local = (
        [line for name, line in lines.items() if name in asked.only]
        for lines in (ON_A_SAVED_POOL, ON_ONE_MACHINE)
    )
    print(f"| Command | {asked.commit}, s | This tree, s | Ratio | MiB |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as folder:
        then = unpack(asked.commit, Path(folder, "source"))
        trees = Tree(then, Path(folder, "then")), Tree(ROOT, Path(folder, "now"))
        if saved:
            for line in saved_rows(saved, kept_pool(asked.pool, asked), trees, asked.runs):
                print(line, flush=True)
        for name in filter(asked.only.__contains__, UNLIKE_JOBS):
            line = f"cycle {shlex.quote(str(kept_pool(name, asked)))} --rules strict --json"
            print(row(f"cycle {name} --rules strict", line, trees, asked.runs), flush=True)
        for line in local_rows(local, trees, asked.runs) if local else ():
            print(line, flush=True)


if __name__ == "__main__":
    main()
