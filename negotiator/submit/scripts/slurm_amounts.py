"""The tasks, cores, GPUs and memory that sbatch's options come to on one node."""

import math
from collections.abc import Mapping

from negotiator.errors import NegotiatorError
from negotiator.submit.context import SubmitContext
from negotiator.submit.gpu_requests import Gpus
from negotiator.submit.options import JobOptions
from negotiator.submit.scripts.dialect import ONE_NODE, WARNINGS, Fields

_GPU_TOTALS = ("total_gpus", "gpus_per_node", "gpus_per_socket")
_MEMORY = ("memory", "memory_per_cpu", "memory_per_gpu")
#: By field, the variable that repeats it to the job.
_VARIABLES = {
    "tasks_per_node": "SLURM_NTASKS_PER_NODE",
    "tasks_per_gpu": "SLURM_NTASKS_PER_GPU",
    "tasks_per_core": "SLURM_NTASKS_PER_CORE",
    "tasks_per_socket": "SLURM_NTASKS_PER_SOCKET",
    "cpus_per_task": "SLURM_CPUS_PER_TASK",
    "cpus_per_gpu": "SLURM_CPUS_PER_GPU",
    "total_gpus": "SLURM_GPUS",
    "gpus_per_node": "SLURM_GPUS_PER_NODE",
    "gpus_per_socket": "SLURM_GPUS_PER_SOCKET",
    "gpus_per_task": "SLURM_GPUS_PER_TASK",
    "memory": "SLURM_MEM_PER_NODE",
    "memory_per_cpu": "SLURM_MEM_PER_CPU",
    "memory_per_gpu": "SLURM_MEM_PER_GPU",
}
#: The fields that `amounts` takes the place of.
AMOUNTS = (*_VARIABLES, "nodes", "tasks", "least_cpus", "gpus", "require_gpus", "exclusive")


def amounts(asked: Fields, flags: JobOptions, context: SubmitContext) -> Fields:
    """Return the job's totals, and the variables that tell it of them.

    The result does not depend on the order of the options. A total among the `flags` counts in
    whatever follows from it.
    """
    said = {name: value for name, value in asked.items() if value is not None}
    requirement = _gpu_requirement(said)
    warnings = _check_nodes(said)
    tasks, gpus = _tasks_and_gpus(said, flags)
    cpus = _cpus(said, tasks or 1, gpus)
    if (total := flags.cpus or flags.slots) and total != cpus:
        cpus, tasks = total, flags.slots or tasks
        tasks = tasks if not tasks or total % tasks == 0 else 1
        said["cpus_per_task"] = total // (tasks or 1)
        said.pop("tasks_per_node", None)
    exclusive = bool(said.get("exclusive"))
    node = context.node() if exclusive or said.get("memory") == 0 else {}
    if exclusive and not requirement:
        gpus = max(gpus, node.get("GPUs", 0))
    memory = _memory(said, cpus, gpus, node)
    if flags.memory:
        said = {name: n for name, n in said.items() if name not in _MEMORY}
        said["memory"] = flags.memory
    variables = {_VARIABLES[name]: n for name, n in said.items() if name in _VARIABLES and n}
    if tasks:
        variables |= {"SLURM_NTASKS": tasks, "SLURM_NPROCS": tasks}
    # Where nothing says how many tasks there are, `mpirun` learns from this how many fit.
    room = (node.get("Cpus", cpus) if exclusive else cpus) // said.get("cpus_per_task", 1)
    variables["SLURM_TASKS_PER_NODE"] = tasks or max(1, room)
    return {
        "cpus": cpus if tasks or cpus > 1 or "cpus_per_task" in said else None,
        "gpus": gpus or None,
        "require_gpus": requirement if gpus else None,
        "memory": memory,
        "exclusive": exclusive or None,
        "variables": tuple((name, str(value)) for name, value in variables.items()),
        WARNINGS: warnings,
    }


def _gpu_requirement(said: Fields) -> str | None:
    """Return what each GPU must satisfy, and leave only the numbers of GPUs in `said`."""
    requirements = {said.get("require_gpus")}
    for name, gpus in said.items():
        if isinstance(gpus, Gpus):
            said[name] = gpus.number
            requirements.add(gpus.requirement)
    if len(requirements - {None}) > 1:
        raise NegotiatorError("a job can ask for only one model of GPU")
    return next(filter(None, requirements), None)


def _check_nodes(said: Fields) -> tuple[str, ...]:
    """Refuse a job that needs several nodes, and return warnings for one that would prefer them."""
    nodes, tasks = said.get("nodes", 1), said.get("tasks")
    if nodes > 1 and tasks != 1:
        raise NegotiatorError(f"it asks for {nodes} nodes, and {ONE_NODE}")
    if nodes > 1:
        return (f"its one task needs one node, and not {nodes}",)
    if tasks and said.get("tasks_per_node", tasks) < tasks:
        said["tasks_per_node"] = tasks
        return (f"--ntasks-per-node has no effect: all {tasks} tasks run on the one node",)
    return ()


def _tasks_and_gpus(said: Fields, flags: JobOptions) -> tuple[int | None, int]:
    """Return the tasks, if anything says how many, and the GPUs. Each may imply the other."""
    tasks = said.get("tasks") or said.get("tasks_per_node")
    gpus = max(said.get(name, 0) for name in ("gpus", *_GPU_TOTALS))
    per_task, per_gpu = said.get("gpus_per_task"), said.get("tasks_per_gpu")
    if per_task and per_gpu:
        raise NegotiatorError("--ntasks-per-gpu cannot be given beside --gpus-per-task")
    if flags.gpus is not None:
        said.update({name: flags.gpus for name in _GPU_TOTALS if name in said})
        gpus = flags.gpus
    if per_task:
        tasks = tasks or (max(1, gpus // per_task) if gpus else None)
        gpus = max(gpus, per_task * (tasks or 1))
    if per_gpu:
        tasks = tasks or gpus * per_gpu or None
        gpus = gpus or math.ceil((tasks or 1) / per_gpu)
    return tasks, gpus if flags.gpus is None else flags.gpus


def _cpus(said: Fields, tasks: int, gpus: int) -> int:
    if "cpus_per_gpu" in said and "cpus_per_task" in said:
        raise NegotiatorError("--cpus-per-gpu cannot be given beside --cpus-per-task")
    for_gpus = said.get("cpus_per_gpu", 0) * max(1, gpus)
    return int(max(tasks * said.get("cpus_per_task", 1), for_gpus, said.get("least_cpus", 1)))


def _memory(said: Fields, cpus: int, gpus: int, node: Mapping[str, int]) -> int | None:
    """Return MiB. As in Slurm, 0 is all of the node's, and an exclusive job has all its cores."""
    given = [name for name in _MEMORY if name in said]
    if len(given) > 1:
        raise NegotiatorError("the script asks for memory in two ways")
    if not given:
        return None
    counts = {"memory": 1, "memory_per_cpu": cpus, "memory_per_gpu": max(1, gpus)}
    memory: int = said[given[0]] * counts[given[0]]
    if not memory:
        return node.get("Memory")
    if given == ["memory_per_cpu"] and node:
        whole: int = said["memory_per_cpu"] * node["Cpus"]
        return max(memory, min(whole, node.get("Memory", whole)))
    return memory
