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
_LSF_NAMES = {"host": "hname", "arch": "type"}
_TRUTHS = dict.fromkeys(("true", "t", "y", "yes", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "n", "no", "0"), False)
_UNSUPPORTED = frozenset(
    ("vmem", "pvmem", "cput", "pcput", "file", "nice", "software", "ompthreads", "vnode")
)


class PbsRequest(NamedTuple):
    """What a job's `-l` lists ask for."""

    #: None if the lists say nothing of hosts.
    option: Option | None
    #: Seconds.
    walltime: int | None
    #: What the job as a whole takes of shared resources.
    shared: Usage


def read_pbs(lists: Sequence[Written], known: RequestNames) -> PbsRequest:
    """Return what some `-l` lists ask for together, with their names checked against the pool."""
    items: dict[str, Item] = {}
    for item in (item for written in lists for item in parse_pbs(written)):
        earlier = items.get(item.name.text)
        # As with qsub, the command line overrides a line of the script.
        if earlier and not (earlier.name.written.line and item.name.written.line is None):
            raise item.name.error(f"`{item.name.text}` is given twice")
        items[item.name.text] = item
    walltime = _seconds(items.pop("walltime")) if "walltime" in items else None
    shared = {
        name.lower(): _reserved(_setting(items.pop(name)), "job", known)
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
    loose = [_setting(item) for name, item in items.items() if name not in (*_SHAPES, "place")]
    if not shapes:
        option = Option((_chunk(loose, 1, known),))
    elif "select" in items:
        if loose:
            name = loose[0].name
            _check_known(name, known)
            raise name.error(f"with select=, `{name.text}` goes inside each chunk")
        option = Option(tuple(_counted_chunk(fields, known) for fields in shapes[0].chunks))
    elif "nodes" in items:
        nodes = [_nodes(fields, known) for fields in shapes[0].chunks]
        option = Option(_with_memory(nodes, loose, known), scatter=True)
    else:
        procs = Term(_value(_setting(shapes[0])).count(MAX_UNITS))
        option = Option(_with_memory([procs], loose, known))
    return _placed(option, items["place"], known) if "place" in items else option


def _setting(item: Item) -> Setting:
    """Return an item that should have a single value."""
    first, *others = (field for fields in item.chunks for field in fields)
    if extra := first.value or (others[0].name if others else None):
        raise extra.error(f"`{item.name.text}` takes a single value")
    return Setting(item.name, first.name)


def _value(setting: Setting) -> Word:
    if not setting.value:
        raise setting.name.error(f"`{setting.name.text}` needs a value, as in name=value")
    return setting.value


def _seconds(item: Item) -> int:
    fields, seconds = item.chunks[0], 0.0
    if len(item.chunks) > 1 or len(fields) > 3 or any(field.value for field in fields):
        raise fields[0].name.error("walltime is written [[hours:]minutes:]seconds")
    for field in fields:
        seconds = seconds * 60 + float(field.name.number())
    if seconds < 1:
        raise fields[0].name.error("walltime must be at least a second")
    return round(seconds)


def _check_known(name: Word, known: RequestNames) -> None:
    if name.text not in known.entries and name.text not in _LSF_NAMES:
        if name.text in _UNSUPPORTED:
            raise name.error(f"`{name.text}` is not supported")
        hint = did_you_mean(name.text, [*known.entries, *_SHAPES, "place", "walltime"])
        raise name.error(f"`{name.text}` is not a resource that this pool declares{hint}")


def _reserved(setting: Setting, per: str, known: RequestNames) -> ReservedAmount:
    entry, value = known.entry(setting.name), _value(setting)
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
    settings = _by_name(fields)
    size = _value(settings.pop(cores)).count(MAX_UNITS) if cores in settings else 1
    if (ranks := settings.pop("mpiprocs", None)) and _value(ranks).count(MAX_UNITS) != size:
        cause = "mpiprocs other than ncpus is not supported: the node file has a line for each core"
        raise ranks.name.error(cause)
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
            clauses.append(_clause(name, _value(setting), known))
    return Term(count * size, tuple(clauses), usages=(usage,), span=Span(size))


def _clause(name: Word, value: Word, known: RequestNames) -> str:
    entry = known.entry(name)
    if entry.kind is ResourceType.STRING:
        return string_test(name, "==", value, known)
    if entry.kind is ResourceType.BOOLEAN:
        if value.text.lower() not in _TRUTHS:
            raise value.error(f"`{name.text}` is true or false")
        return has(entry) if _TRUTHS[value.text.lower()] else f"(!{has(entry)})"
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
    """Add Torque's `mem`, which is for the whole job, or `pmem`, which is for each process."""
    for name, value, _ in loose:
        if name.text not in ("mem", "pmem"):
            _check_known(name, known)
            raise name.error(f"`{name.text}` cannot stand beside nodes= or procs=")
        if any("memory" in term.usages[0] for term in terms):
            raise name.error("memory is asked for twice")
        memory = _reserved(Setting(name._replace(text="mem"), value), "slot", known)
        if name.text == "mem":
            memory = memory._replace(amount=memory.amount / sum(term.slots for term in terms))
        terms = [replace(term, usages=({**term.usages[0], "memory": memory},)) for term in terms]
    return tuple(terms)


def _placed(option: Option, item: Item, known: RequestNames) -> Option:
    if len(item.chunks) > 1:
        raise item.chunks[1][0].name.error("the words of place= are joined by `:`")
    given: dict[str, str] = {}
    for field in item.chunks[0]:
        word = field.name.text
        if word == "group":
            role, group = "grouping", _value(field)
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
