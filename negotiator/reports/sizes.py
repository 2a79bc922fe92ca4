"""Memory and other resources, in the units that people use."""

from negotiator.model.figures import shown
from negotiator.model.resources import Resources
from negotiator.model.text import counted

_MEMORY_UNITS = (("TiB", 2**20), ("GiB", 2**10), ("MiB", 1))


def memory(mib: float) -> str:
    """Return `512 MiB` or `1.5 GiB`."""
    unit, size = unit_for(mib)
    return f"{shown(round(mib / size, 1))} {unit}"


def unit_for(mib: float) -> tuple[str, int]:
    """Return the name of the unit in which to write this much memory, and its size in MiB."""
    return next((each for each in _MEMORY_UNITS if mib >= each[1]), _MEMORY_UNITS[-1])


def in_words(resources: Resources) -> str:
    """Return `4 cores, 8 GiB, 1 GPU`, leaving out memory and GPUs if there are none."""
    amounts = [counted(resources.cores, "core")]
    amounts += [memory(resources.memory)] if resources.memory else []
    amounts += [counted(resources.gpus, "GPU")] if resources.gpus else []
    return ", ".join(amounts)
