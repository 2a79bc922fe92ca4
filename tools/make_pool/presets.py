"""The named sizes of pool."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """How many of each thing a pool has, how busy it is, and whether it preempts."""

    slots: int
    idle_jobs: int
    shapes: int
    submitters: int
    groups: int
    sites: int
    load: float = 0.25  # share of the cores that already run a job
    preemption: bool = False


SIZES = ("slots", "idle_jobs", "shapes", "submitters", "groups")
PRESETS = {
    "small": Preset(1_000, 5_000, 50, 20, 8, 6),
    "medium": Preset(10_000, 50_000, 500, 200, 40, 30),
    "large": Preset(100_000, 500_000, 2_000, 1_000, 100, 80),
    "busy": Preset(10_000, 50_000, 500, 200, 40, 30, load=0.96, preemption=True),
}
