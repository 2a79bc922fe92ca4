"""Write a synthetic HTCondor pool for benchmarks. The same arguments give the same bytes.

OUT_DIR gets four files:
  condor_config  negotiator policy: the group tree and the preemption knobs
  slots.ads      slots, in the form of `condor_status -long`
  jobs.ads       idle and running jobs, in the form of `condor_q -long`
  userprio.ads   each submitter's effective priority and priority factor

As in all long-form ads, a backslash in a string stands for itself unless a quote follows.
Every address is on loopback. Every deadline that a policy compares with time() is
years away or years past, so the matches do not depend on the day of the run.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from tools.ads import format_ad
from tools.make_pool.jobs import draw_jobs
from tools.make_pool.policy import draw_config, draw_priorities
from tools.make_pool.pool import Pool
from tools.make_pool.presets import PRESETS, SIZES
from tools.make_pool.slots import draw_slots


def main() -> None:
    """Write the four files of the pool that the command line describes."""
    parser = argparse.ArgumentParser(
        prog="python -m tools.make_pool",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    parser.add_argument(
        "--consumption-policy",
        action="store_true",
        help="let the negotiator match a partitionable slot more than once in a cycle",
    )
    for size in SIZES:
        parser.add_argument(
            "--" + size.replace("_", "-"), type=int, metavar="N", help="instead of the preset's"
        )
    arguments = parser.parse_args()

    sizes = {size: getattr(arguments, size) for size in SIZES if getattr(arguments, size)}
    preset = replace(PRESETS[arguments.preset], **sizes)
    pool = Pool(preset, arguments.seed, arguments.consumption_policy)
    arguments.out_dir.mkdir(parents=True, exist_ok=True)
    files = {
        "slots.ads": map(format_ad, draw_slots(pool)),
        "jobs.ads": map(format_ad, draw_jobs(pool)),
        "userprio.ads": map(format_ad, draw_priorities(pool)),
        "condor_config": (line + "\n" for line in draw_config(pool)),
    }
    for name, pieces in files.items():
        with (arguments.out_dir / name).open("w", encoding="ascii") as file:
            file.writelines(pieces)


if __name__ == "__main__":
    main()
