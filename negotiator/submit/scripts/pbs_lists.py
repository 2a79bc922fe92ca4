"""The variables and limits that a job gets from its `-l` lists."""

from dataclasses import replace

from negotiator.resreq.pbs import overridden
from negotiator.resreq.pbs_processes import read_processes
from negotiator.submit.options import JobOptions


def with_pbs_lists(options: JobOptions, warnings: list[str]) -> JobOptions:
    """Return the options with what their lists say of processes, and add to the warnings."""
    said = read_processes(options.pbs)
    warnings += [f"-l {name} has no effect in this pool" for name in said.ignored]
    repeated = dict.fromkeys(item.name.text for item in overridden(options.pbs))
    warnings += [f"-l {name} is given more than once, and the last counts" for name in repeated]
    variables = dict.fromkeys(("NCPUS", "OMP_NUM_THREADS"), said.threads)
    variables.update(zip(("PBS_NUM_NODES", "PBS_NUM_PPN"), said.nodes or (), strict=False))
    limits = {"CPU": said.cpu_time, "FSIZE": said.file_size}
    return replace(
        options,
        variables=(*((name, str(n)) for name, n in variables.items() if n), *options.variables),
        limits=(*options.limits, *((name, n) for name, n in limits.items() if n is not None)),
        ranks=tuple(said.ranks),
        default_folder=None if said.in_submit_folder else options.default_folder,
    )
