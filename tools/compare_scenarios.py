"""Compare our decisions with the real negotiator's on newly drawn pools. Needs root.

Each pool is drawn, recorded in OUT_DIR/drawn-SEED, and replayed under the `htcondor` rules. A pool
that is already recorded there is only replayed. The status is 1 if any pool differs.
The negotiator is 23.9.6, unless HTCONDOR_HOME names what `get-htcondor-25` prints.
"""

import argparse
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from itertools import count, islice
from math import isclose
from pathlib import Path
from typing import Any

from negotiator.matchmaker.cycle import run_cycle
from negotiator.pools.saved import SavedPool
from negotiator.reports.cycle_json import cycle_json
from tools.draw_scenarios import write_case

ABOUT_THE_RECORDING = ("runs", "unstable")
#: A few pools cannot be recorded. After this many in a row, the cause is not in the pools.
MOST_FAILURES = 10


def expected_in(folder: Path) -> dict[str, Any]:
    """Return what HTCondor decided in a recorded case."""
    expected = json.loads((folder / "expected.json").read_text())
    return {key: value for key, value in expected.items() if key not in ABOUT_THE_RECORDING}


def differences(expected: Any, actual: Any, path: str = "") -> Iterator[str]:
    """Compare the fields that were recorded; one that is absent differed between runs."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, "absent"), f"{path}/{key}")
    elif not _is_same(expected, actual):
        yield f"{path}: HTCondor {expected}, ours {actual}"


def _is_same(expected: object, actual: object) -> bool:
    if isinstance(expected, float) and isinstance(actual, int | float):
        return isclose(actual, expected, abs_tol=0.001)
    return actual == expected


def replay(folder: Path) -> dict[str, Any]:
    """Return what `negotiator cycle --rules htcondor --json` says of a saved pool."""
    pool = SavedPool.open(folder, overrides={"NEGOTIATOR_RULES": "htcondor"})
    snapshot = pool.snapshot()
    return cycle_json(run_cycle(pool.policy, snapshot, pool.ledger, pool.now), snapshot)


def recorded_cases(out_dir: Path, first_seed: int) -> Iterator[Path]:
    """Yield the folder of each seed's recording. A pool that cannot be recorded is left out."""
    failures = 0
    for seed in count(first_seed):
        folder = write_case(out_dir, seed)
        refusal = folder / "refused.txt"
        if not (folder / "expected.json").exists() and not refusal.exists():
            options = [str(folder), f"--log={folder / 'NegotiatorLog'}"]
            command = [sys.executable, "-m", "tools.record_scenario", *options]
            if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
                refusal.write_text(done.stderr)
        failures = failures + 1 if refusal.exists() else 0
        if failures == MOST_FAILURES:
            sys.exit(f"no pool can be recorded:\n{refusal.read_text()}")
        if failures:
            print(f"{folder.name}: left out, see {refusal}", flush=True)
        else:
            yield folder


def main() -> None:
    """Compare as many pools as the command line asks for, and print each difference."""
    parser = argparse.ArgumentParser(prog="python -m tools.compare_scenarios", description=__doc__)
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    parser.add_argument("--pools", type=int, default=100)
    parser.add_argument("--seed", type=int, help="the first seed; by default a random one")
    arguments = parser.parse_args()
    seed = random.randrange(10**9) if arguments.seed is None else arguments.seed
    agreed = 0
    for folder in islice(recorded_cases(arguments.out_dir, seed), arguments.pools):
        found = list(differences(expected_in(folder), replay(folder)))
        print(f"{folder.name}: {'differs' if found else 'agrees'}", *found, sep="\n  ", flush=True)
        agreed += not found
    print(f"{agreed} of {arguments.pools} pools agree, from --seed {seed}.")
    sys.exit(agreed < arguments.pools)


if __name__ == "__main__":
    main()
