"""Times, sizes and lists as Slurm writes them."""

import os
from collections.abc import Iterable, Mapping

from negotiator.model.jobs import JobId, streaks
from negotiator.model.text import moment

#: The release whose manuals the commands follow. Tools read it to choose their options.
VERSION = "22.05.8"
CLUSTER = "negotiator"
QOS = "normal"
NULL = "(null)"
UNITS = "KMGTP"

_STANDARD_TIME = "%Y-%m-%dT%H:%M:%S"


def clock(seconds: float) -> str:
    """Return `[days-]hh:mm:ss`, as `sacct` and `scontrol` do."""
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    return f"{f'{days}-' if days else ''}{hour:02}:{minute:02}:{second:02}"


def short_clock(seconds: float) -> str:
    """Return `m:ss`, with hours and days only if there are some, as `squeue` and `sinfo` do."""
    text = clock(seconds)
    return text if "-" in text else text.removeprefix("00:").removeprefix("0")


def cpu_clock(seconds: float) -> str:
    """Return CPU time, which under an hour is `mm:ss.mmm`."""
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes:02}:{milliseconds / 1000:06.3f}" if 0 < seconds < 3600 else clock(seconds)


def timestamp(epoch: float | None, unknown: str = "Unknown") -> str:
    """Return a local time, in the `strftime` form of `$SLURM_TIME_FORMAT` if it has one."""
    layout = os.environ.get("SLURM_TIME_FORMAT", "")
    return moment(epoch, layout if "%" in layout else _STANDARD_TIME) or unknown


def size(amount: float, unit: str, wanted: str | None = None) -> str:
    """Return so many of a unit in the `wanted` one, or else in the largest that keeps it whole."""
    if not amount:
        return "0"
    power = UNITS.index(unit)
    if wanted:
        scaled = amount * 1024 ** (power - UNITS.index(wanted))
        return f"{scaled:.2f}".removesuffix(".00") + wanted
    while amount % 1024 == 0 and UNITS[power + 1 :]:
        amount, power = amount // 1024, power + 1
    return f"{amount:.0f}{UNITS[power]}"


def ranges(numbers: Iterable[int]) -> str:
    """Return ascending numbers as `1-3,7`."""
    runs = streaks(JobId(0, number) for number in numbers)
    return ",".join(f"{a.proc}" if a == b else f"{a.proc}-{b.proc}" for a, b in runs)


def tres(amounts: Mapping[str, object]) -> str:
    """Return trackable resources as `cpu=2,mem=4G`, less those of which there are none."""
    return ",".join(f"{name}={n}" for name, n in amounts.items() if n not in (0, "0"))
