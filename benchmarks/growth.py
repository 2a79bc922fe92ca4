"""How the time and memory of `negotiator cycle` grow when one side of a pool grows tenfold."""

import argparse
from pathlib import Path

from benchmarks.cycle import median_of_commands
from benchmarks.pools import Recipe, make

BASE = {"slots": 5_000, "idle-jobs": 25_000, "shapes": 400, "submitters": 400, "groups": 20}
#: The sizes that grow in each step.
STEPS = {
    "Nothing": (),
    "Slots": ("slots",),
    "Idle jobs": ("idle-jobs",),
    "Distinct requests": ("shapes",),
    "Groups": ("groups",),
    "All": tuple(BASE),
}


def main() -> None:
    """Print a table with a row for each of the steps."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/pools"), help="keeps the pools")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    print("| Ten times as many | CPU s | Of which the cycle | MiB | Matches |\n" + "|---" * 5 + "|")
    for name, grown in STEPS.items():
        sizes = {size: n * 10 if size in grown else n for size, n in BASE.items()}
        recipe = Recipe("medium " + " ".join(f"--{size} {n}" for size, n in sizes.items()))
        cost = median_of_commands(make(recipe, folder / "-".join(map(str, sizes.values()))))
        figures = f"{cost.cpu_seconds:.1f} | {cost.cycle_seconds:.1f} | {cost.mib} | {cost.matches}"
        print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
