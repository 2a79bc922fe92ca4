"""What Torque's and OpenPBS's resource lists mean in a given pool."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from negotiator.errors import did_you_mean
from negotiator.model.layouts import MAX_UNITS
from negotiator.resreq.lsf import static_value
from negotiator.resreq.names import RequestNames, ResourceType
from negotiator.resreq.pbs_syntax import Item, parse_pbs
from negotiator.resreq.selection import has, string_test
from negotiator.resreq.terms import Option, ReservedAmount, Span, Term, Usage
from negotiator.resreq.words import Setting, Word, Written, plain

_SHAPES = ("nodes", "select", "procs")
_ARRANGEMENTS = ("free", "pack", "scatter", "vscatter")
_SHARINGS = ("shared", "excl", "exclhost")
_UNITS = (1, 60, 3600, 86400)
_LSF_NAMES = {"host": "hname", "arch": "type"}
_TRUTHS = dict.fromkeys(("true", "t", "y", "yes", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "n", "no", "0"), False)
_UNSUPPORTED = frozenset(("nice", "software", "vnode"))
#: `pbs_processes` reads these.
_OF_PROCESSES = ("cput", "pcput", "file", "wd")
#: Moab's, which choose among things that this pool does not have.
SITE_HINTS = ("qos", "partition", "advres")
#: Each stands for real memory where none is asked for, since a job can use no more than that.
VIRTUAL_MEMORY = {"vmem": "mem", "pvmem": "pmem"}


class PbsRequest(NamedTuple):
    """What a job's `-l` lists ask for."""

    #: None if the lists say nothing of hosts.
    option: Option | None
    #: Seconds.
    walltime: int | None
    #: What the job as a whole takes of shared resources.
    shared: Usage


def items_of(lists: Sequence[Written]) -> dict[str, Item]:
    """Return the items of some `-l` lists by name. As with qsub, the last of a name counts."""
    return {item.name.text: item for written in lists for item in parse_pbs(written)}


def overridden(lists: Sequence[Written]) -> list[Item]:
    """Return the items that a later one replaces, but not a script's that a flag replaces."""
    items = [item for written in lists for item in parse_pbs(written)]
    last = {(item.name.text, item.name.written.line is None): item for item in items}
    return [it for it in items if last[it.name.text, it.name.written.line is None] is not it]


def read_pbs(lists: Sequence[Written], known: RequestNames) -> PbsRequest:
    """Return what some `-l` lists ask for together, with their names checked against the pool."""
    elsewhere = {*_OF_PROCESSES, *SITE_HINTS}.difference(known.entries)
    items = {name: item for name, item in items_of(lists).items() if name not in elsewhere}
    walltime = seconds_in(items.pop("walltime")) if "walltime" in items else None
    shared = {
        name.lower(): _reserved(single_setting(items.pop(name)), "job", known)
        for name in known.declared.shared
        if name in items
    }
    return PbsRequest(_option(items, known) if items else None, walltime, shared)


def _option(items: Mapping[str, Item], known: RequestNames) -> Option:
    shapes = [item for name, item in items.items() if name in _SHAPES]
    if len(shapes) > 1:
        raise shapes[1].name.error(
            f"{shapes[1].name.text}= cannot be mixed with {shapes[0].name.text}="
        )
    for item in items.values():
        if item.name.text not in (*_SHAPES, "place", "pmem", *VIRTUAL_MEMORY):
            _check_known(item.name, known)
    loose = [
        single_setting(item) for name, item in items.items() if name not in (*_SHAPES, "place")
    ]
    loose = _real_memory(loose)
    if not shapes:
        memory = [each for each in loose if each.name.text in VIRTUAL_MEMORY.values()]
        chunk = _chunk([each for each in loose if each not in memory], 1, known)
        option = Option(_with_memory([chunk], memory, known))
    elif "select" in items:
        if loose:
            name = loose[0].name
            raise name.error(f"with select=, `{name.text}` goes inside each chunk")
        option = Option(tuple(_counted_chunk(fields, known) for fields in shapes[0].chunks))
    elif "nodes" in items:
        nodes = [_nodes(fields, known) for fields in shapes[0].chunks]
        option = Option(_with_memory(nodes, loose, known), scatter=True)
    else:
        procs = Term(value_of(single_setting(shapes[0])).count(MAX_UNITS))
        option = Option(_with_memory([procs], loose, known))
    return _placed(option, items["place"], known) if "place" in items else option


def _real_memory(settings: Sequence[Setting]) -> list[Setting]:
    """Return the settings with virtual memory as real, or without it if they have real memory."""
    has_real = any(each.name.text in VIRTUAL_MEMORY.values() for each in settings)
    real = []
    for setting in settings:
        if name := VIRTUAL_MEMORY.get(setting.name.text):
            value_of(setting).megabytes()
            setting = setting._replace(name=setting.name._replace(text=name))
        if not (name and has_real):
            real.append(setting)
    return real


def single_setting(item: Item) -> Setting:
    """Return an item that should have a single value."""
    first, *others = (field for fields in item.chunks for field in fields)
    if extra := first.value or (others[0].name if others else None):
        raise extra.error(f"`{item.name.text}` takes a single value")
    return Setting(item.name, first.name)


def value_of(setting: Setting) -> Word:
    """Return a setting's value, which it must have."""
    if not setting.value:
        raise setting.name.error(f"`{setting.name.text}` needs a value, as in name=value")
    return setting.value


def truth_of(name: Word, value: Word) -> bool:
    """Read the value of a Boolean resource."""
    if value.text.lower() not in _TRUTHS:
        raise value.error(f"`{name.text}` is true or false")
    return _TRUTHS[value.text.lower()]


def seconds_in(item: Item) -> int:
    """Read a duration. As in Torque, days may come before the hours."""
    name, fields = item.name.text, item.chunks[0]
    if len(item.chunks) > 1 or len(fields) > len(_UNITS) or any(field.value for field in fields):
        raise fields[0].name.error(f"{name} is written [[[days:]hours:]minutes:]seconds")
    seconds = sum(
        field.name.number() * unit for field, unit in zip(fields[::-1], _UNITS, strict=False)
    )
    if seconds < 1:
        raise fields[0].name.error(f"{name} must be at least a second")
    return round(seconds)


def _check_known(name: Word, known: RequestNames) -> None:
    if name.text not in known.entries and name.text not in _LSF_NAMES:
        if name.text in _UNSUPPORTED:
            raise name.error(f"`{name.text}` is not supported")
        hint = did_you_mean(name.text, [*known.entries, *_SHAPES, "place", "walltime"])
        raise name.error(f"`{name.text}` is not a resource that this pool declares{hint}")


def _reserved(setting: Setting, per: str, known: RequestNames) -> ReservedAmount:
    entry, value = known.entry(setting.name), value_of(setting)
    amount = value.megabytes(bare=1) if entry.kind is ResourceType.SIZE else value.number()
    return ReservedAmount(setting.name, entry, amount, per)


def _by_name(fields: Sequence[Setting]) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for field in fields:
        if settings.setdefault(field.name.text, field) is not field:
            raise field.name.error(f"`{field.name.text}` is given twice")
    return settings


def _counted_chunk(fields: Sequence[Setting], known: RequestNames) -> Term:
    if fields[0].value:
        return _chunk(fields, 1, known)
    return _chunk(fields[1:], fields[0].name.count(MAX_UNITS), known)


def _chunk(
    fields: Sequence[Setting], count: int, known: RequestNames, cores: str = "ncpus"
) -> Term:
    settings = _by_name(_real_memory(fields))
    size = value_of(settings.pop(cores)).count(MAX_UNITS) if cores in settings else 1
    for of_processes in settings.keys() & {"mpiprocs", "ompthreads"}:
        value_of(settings.pop(of_processes)).count(MAX_UNITS)
    usage: dict[str, ReservedAmount] = {}
    clauses = []
    for setting in settings.values():
        _check_known(setting.name, known)
        name = setting.name
        if name.text not in known.entries:
            name = name._replace(text=_LSF_NAMES[name.text])
        if consumes := known.entry(name).consumes:
            if consumes.lower() in usage:
                raise name.error(f"{consumes} is given twice")
            usage[consumes.lower()] = _reserved(setting, "unit", known)
        else:
            clauses.append(_clause(name, value_of(setting), known))
    return Term(count * size, tuple(clauses), usages=(usage,), span=Span(size))


def _clause(name: Word, value: Word, known: RequestNames) -> str:
    entry = known.entry(name)
    if entry.kind is ResourceType.STRING:
        return string_test(name, "==", value, known)
    if entry.kind is ResourceType.BOOLEAN:
        return has(entry) if truth_of(name, value) else f"(!{has(entry)})"
    least = value.megabytes(bare=1) if entry.kind is ResourceType.SIZE else value.number()
    # A number that a host does not set is 0 there.
    return f"({entry.value} >= {plain(least)!r})" if least else "true"


def _nodes(fields: Sequence[Setting], known: RequestNames) -> Term:
    """Read one part of Torque's `nodes=`: a count, a host or a property, then more properties."""
    first, count = fields[0].name, 1
    if first.text == "ppn":
        raise first.error("a part begins with a count or a host, as in nodes=2:ppn=4")
    if not fields[0].value and first.text.lstrip("-").isdigit():
        count, fields = first.count(MAX_UNITS), fields[1:]
    elif not fields[0].value and first.text not in known.entries:
        fields = [Setting(first._replace(text="hname"), first), *fields[1:]]
    for name, value, _ in fields:
        if name.text == "ncpus":
            raise name.error("with nodes=, the cores of a node are written ppn")
        if not value and name.text != "ppn" and known.entry(name).kind is not ResourceType.BOOLEAN:
            raise name.error(f"`{name.text}` is not a property, so it needs a value")
    settings = [
        field if field.value else Setting(field.name, field.name._replace(text="true"))
        for field in fields
    ]
    return _chunk(settings, count, known, cores="ppn")


def _with_memory(
    terms: Sequence[Term], loose: Sequence[Setting], known: RequestNames
) -> tuple[Term, ...]:
    """Add Torque's `mem`, which is for the whole job, or `pmem`, which is for each process.

    Of the two, the larger counts.
    """
    amounts = []
    for name, value, _ in loose:
        if name.text not in ("mem", "pmem"):
            raise name.error(f"`{name.text}` cannot stand beside nodes= or procs=")
        if any("memory" in term.usages[0] for term in terms):
            raise name.error("memory is asked for twice")
        memory = _reserved(Setting(name._replace(text="mem"), value), "slot", known)
        if name.text == "mem":
            memory = memory._replace(amount=memory.amount / sum(term.slots for term in terms))
        amounts.append(memory)
    if not amounts:
        return tuple(terms)
    most = max(amounts, key=lambda memory: memory.amount)
    return tuple(replace(term, usages=({**term.usages[0], "memory": most},)) for term in terms)


def _placed(option: Option, item: Item, known: RequestNames) -> Option:
    if len(item.chunks) > 1:
        raise item.chunks[1][0].name.error("the words of place= are joined by `:`")
    given: dict[str, str] = {}
    for field in item.chunks[0]:
        word = field.name.text
        if word == "group":
            role, group = "grouping", value_of(field)
            group = group._replace(text=_LSF_NAMES.get(group.text, group.text))
            option = replace(option, same=(static_value(group, known),))
        elif word in _ARRANGEMENTS + _SHARINGS and not field.value:
            role = "arrangement" if word in _ARRANGEMENTS else "kind of sharing"
        else:
            hint = did_you_mean(word, (*_ARRANGEMENTS, *_SHARINGS, "group"))
            raise field.name.error(f"place= does not know `{word}`{hint}")
        if role in given:
            raise field.name.error(f"place= takes one {role}, and has {given[role]} already")
        given[role] = word
    if arrangement := given.get("arrangement"):
        option = replace(option, scatter="scatter" in arrangement, pack=arrangement == "pack")
    return replace(option, exclusive=given.get("kind of sharing", "shared") != "shared")
