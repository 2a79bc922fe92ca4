"""The sections of a page that show machines and GPUs: what is free, and who has the rest."""

from collections import Counter
from collections.abc import Mapping, Sequence

from negotiator.analysis.machines import Closure, Gpu, Machine
from negotiator.model.ads import string
from negotiator.model.text import counted, moment, some_of
from negotiator.reports.html.amounts import part_cells
from negotiator.reports.html.jobs import reason_list
from negotiator.reports.html.page import Cell, PageSection, badge, lead
from negotiator.reports.html.tables import table
from negotiator.reports.sizes import memory
from negotiator.reports.slots import natural_order

#: With its colour, in the order of the rows.
_STATES = {
    "offline": "bad",
    "unavailable": "bad",
    "draining": "warn",
    "reserved": "warn",
    "free": "good",
    "partly free": "good",
    "in use": "plain",
    "full": "plain",
}
_MOST_NAMES = 3


def machine_sections(machines: Mapping[str, Machine], drains: Sequence[str]) -> list[PageSection]:
    """Return the section of machines, and that of GPUs if any are listed."""
    names = sorted(machines, key=natural_order)
    notices = [lead(f"{drain[0].upper()}{drain[1:]}.") for drain in drains]
    return [
        PageSection("Machines", [*notices, *_machines(names, machines)] if names else []),
        PageSection("GPUs", _gpus(names, machines)),
    ]


def _machines(names: list[str], machines: Mapping[str, Machine]) -> list[Cell]:
    states, order = {name: _state(machines[name]) for name in names}, list(_STATES)
    rows, words = [], []
    for name in sorted(names, key=lambda name: order.index(states[name])):
        machine, state = machines[name], states[name]
        users = sorted(machine.held, key=lambda user: -machine.held[user].cores)
        notes = [each.reason for each in machine.closed if each.reason] + _reserved(name, machine)
        rows.append(
            [
                name,
                badge(_STATES[state], state),
                *part_cells(machine.free, machine.total),
                some_of([user.partition("@")[0] for user in users], _MOST_NAMES),
                reason_list((), *notes) if notes else "",
            ]
        )
        waiting = (each.submitter.name for each in machine.reservations)
        words.append(" ".join([name, state, *users, *waiting]))
    headings = ["Machine", "State", ">Free cores", ">Free memory", ">Free GPUs", "Used by", "Notes"]
    return [_tally("machine", Counter(states.values())), table(headings, rows, found_by=words)]


def _state(machine: Machine) -> str:
    closures = {each.kind for each in machine.closed}
    if Closure.DRAINING in closures:
        return Closure.DRAINING.value
    if closures and not machine.free.cores and machine.used.cores < machine.total.cores:
        return min(closures).value
    if machine.reservations:
        return "reserved"
    if not machine.free.cores:
        return "full"
    return "partly free" if machine.held or closures else "free"


def _reserved(name: str, machine: Machine) -> list[str]:
    return [
        f"{counted(cores[name], 'core')} reserved for job {job} of {submitter.name}"
        + ("" if start is None else f", which starts by {moment(start)}")
        for job, submitter, start, cores in machine.reservations
    ]


def _gpus(names: list[str], machines: Mapping[str, Machine]) -> list[Cell]:
    rows, words, states = [], [], Counter[str]()
    for name in names:
        for gpu_id, gpu in sorted(machines[name].gpus.items(), key=_gpu_order):
            state, note = _gpu_state(gpu, _reserved(name, machines[name]))
            properties = gpu.device.properties
            model, size = string(properties, "devicename"), properties.number("globalmemorymb")
            cells = [name, badge(_STATES[state], state), model, memory(size) if size else ""]
            rows.append([gpu_id, *cells, reason_list((), note) if note else ""])
            job = f"#{gpu.holder.job}" if gpu.holder else ""
            words.append(f"{job} {gpu_id} {name} {model} {state} {note}")
            states[state] += 1
    headings = ["GPU", "Machine", "State", "Model", ">Memory", "For whom, or why"]
    return [_tally("GPU", states), table(headings, rows, found_by=words)] if rows else []


def _gpu_order(named: tuple[str, Gpu]) -> tuple[object, ...]:
    name, gpu = named
    return gpu.device.properties.number("deviceindex", 0), natural_order(name)


def _gpu_state(gpu: Gpu, reserved: list[str]) -> tuple[str, str]:
    if gpu.holder:
        submitter, job = gpu.holder
        return "in use", f"job {job} of {submitter}" if job else submitter
    if gpu.closed:
        return gpu.closed.kind.value, gpu.closed.reason
    return "free", "; ".join(f"its machine has {each}" for each in reserved)


def _tally(noun: str, states: Counter[str]) -> str:
    counts = ", ".join(f"{states[state]:,} {state}" for state in _STATES if states[state])
    return f"{counted(states.total(), noun)}: {counts}."
