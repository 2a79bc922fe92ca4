"""What LSF strings mean in a given pool."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from negotiator.errors import did_you_mean
from negotiator.model.layouts import MAX_UNITS
from negotiator.resreq.lsf_syntax import Braced, Choice, Key, LsfSection, Simple, parse_lsf
from negotiator.resreq.names import RequestNames, ResourceType
from negotiator.resreq.selection import clauses, has
from negotiator.resreq.terms import Option, ReservedAmount, Span, Term, Usage, check_alternatives
from negotiator.resreq.words import Setting, Word, Written

_SCOPES = {"job": "job", "host": "host", "task": "slot", "slot": "slot"}
_TIMINGS = ("duration", "decay", "threshold")
_SPANS = ("hosts", "ptile", "block")


def read_lsf(strings: Sequence[Written], slots: int | None, known: RequestNames) -> list[Option]:
    """Return the alternatives that some `-R` options, with `-n`, amount to."""
    sections: list[LsfSection] = []
    for written in strings:
        tree = parse_lsf(written)
        if isinstance(tree, Choice):
            if len(strings) > 1:
                raise written.error("a request with braces cannot be joined with another -R")
            return list(_options(tree, slots, (), known))
        sections += _each_once(tree)
    return [Option((_term(sections, slots or 1, known),))]


def _options(
    choice: Choice, slots: int | None, same: tuple[str, ...], known: RequestNames
) -> Iterator[Option]:
    for terms in choice.sums:
        first = terms[0]
        if len(terms) == 1 and not first.multiplier and isinstance(first.body, Choice):
            yield from _options(first.body, slots, same + _same_outside(first, known), known)
            continue
        for term in terms[:-1]:
            if term.sections:
                raise term.sections[0].name.error("a term's sections go inside its braces")
        counts = _multipliers(terms, slots)
        yield Option(
            tuple(_inner_term(*pair, known) for pair in zip(terms, counts, strict=True)),
            same=same + _same_outside(terms[-1], known),
        )


def _inner_term(braced: Braced, slots: int, known: RequestNames) -> Term:
    if isinstance(braced.body, Choice):
        raise braced.body.sums[0][0].brace.error("a term of a compound request cannot hold braces")
    return _term(_each_once(braced.body), slots, known)


def _same_outside(braced: Braced, known: RequestNames) -> tuple[str, ...]:
    """Return what the `same[]` after the last brace ties together."""
    for section in braced.sections:
        if section.name.text != "same":
            raise section.name.error("only same[] may stand outside the braces")
    return _term(braced.sections, 1, known).same


def _multipliers(terms: Sequence[Braced], slots: int | None) -> list[int]:
    """Return the slots of each term. The last may leave its number out, to take the rest."""
    for term in terms[:-1]:
        if not term.multiplier:
            raise term.brace.error("only the last term may omit its number of slots, as in 4*{...}")
    counts = [term.multiplier.count(MAX_UNITS) for term in terms if term.multiplier]
    last, total = terms[-1], sum(counts)
    if last.multiplier:
        if slots not in (None, total):
            raise last.multiplier.error(f"the terms add up to {total} slots, but -n is {slots}")
        return counts
    if counts and (slots is None or slots <= total):
        raise last.brace.error(f"this term takes the rest of the slots, so -n must be over {total}")
    return [*counts, (slots or 1) - total]


def _each_once(simple: Simple) -> list[LsfSection]:
    seen = set()
    for name, _ in simple.sections:
        if name.text in seen:
            raise name.error(f"one string cannot hold two {name.text} sections")
        seen.add(name.text)
    return simple.sections


def _term(sections: Sequence[LsfSection], slots: int, known: RequestNames) -> Term:
    term = Term(slots)
    for name, body in sections:
        match name.text:
            case "select":
                term = replace(term, clauses=(*term.clauses, *clauses(body, known)))
            case "order":
                term = replace(term, order=(*term.order, *(_order(key, known) for key in body)))
            case "same":
                term = replace(term, same=(*term.same, *(_same(key, known) for key in body)))
            case "rusage":
                check_alternatives(len(term.usages) * len(body))
                usages = (_usage(old, new, known) for old in term.usages for new in body)
                term = replace(term, usages=tuple(usages))
            case _:
                if term.span:
                    raise name.error("span[] can be given only once")
                term = replace(term, span=_span([each for option in body for each in option]))
    return term


def _order(key: Key, known: RequestNames) -> str:
    entry = known.entry(key.name)
    if entry.shared or entry.kind not in (ResourceType.NUMBER, ResourceType.SIZE):
        raise key.name.error(f"`{key.name.text}` is not a number that hosts can be ordered by")
    return entry.value if entry.load == key.negated else f"-{entry.value}"


def _same(key: Key, known: RequestNames) -> str:
    if key.negated:
        raise key.name.error("a name in same[] takes no `-`")
    return static_value(key.name, known)


def static_value(name: Word, known: RequestNames) -> str:
    """Return the expression of something that hosts can be asked to have in common."""
    entry = known.entry(name)
    if not entry.static:
        raise name.error(f"`{name.text}` changes as jobs run, so hosts cannot be grouped by it")
    return has(entry) if entry.kind is ResourceType.BOOLEAN else entry.value


def _usage(earlier: Usage, settings: Sequence[Setting], known: RequestNames) -> Usage:
    usage = dict(earlier)
    for name, value, scope in settings:
        if name.text in _TIMINGS:
            cause = f"{name.text} is not supported: a job keeps what it reserves until it ends"
            raise name.error(cause)
        entry = known.entry(name)
        if not entry.consumes:
            raise name.error(f"`{name.text}` is not consumable, so it cannot be reserved")
        if not value:
            raise name.error(f"`{name.text}` needs an amount, as in {name.text}=1")
        if scope and scope.text not in _SCOPES:
            raise scope.error(f"an amount is for each /job, /host or /task, not /{scope.text}")
        if entry.consumes.lower() in usage:
            raise name.error(f"`{name.text}` is reserved twice")
        amount = value.megabytes() if entry.kind is ResourceType.SIZE else value.number()
        per = _SCOPES[scope.text] if scope else entry.per
        usage[entry.consumes.lower()] = ReservedAmount(name, entry, amount, per)
    return usage


def _span(settings: Sequence[Setting]) -> Span:
    for setting in settings:
        if (kind := setting.name.text) not in _SPANS:
            raise setting.name.error(f"span[{kind}] is not supported{did_you_mean(kind, _SPANS)}")
    if len(settings) > 1:
        raise settings[1].name.error("span[] takes only one of hosts, ptile and block")
    name, value, scope = settings[0]
    if not value or scope:
        raise (scope or name).error(f"write a number, as in {name.text}=1")
    if name.text == "hosts":
        if value.text not in ("1", "-1"):
            raise value.error(
                "hosts can only be 1, or -1 for any number: use ptile to spread a job"
            )
        return Span(None if value.text == "1" else 1)
    if value.text == "!":
        raise value.error("ptile='!' is not supported: give the number of slots on each host")
    return Span(value.count(MAX_UNITS), apart=name.text == "ptile", word=value)
