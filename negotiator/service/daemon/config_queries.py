"""The daemon's answers to `condor_config_val -negotiator`, and so to `config check --pool`."""

from collections import defaultdict

from negotiator.config.configuration import Configuration
from negotiator.config.defaults import default_names
from negotiator.errors import Location
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.htcondor.remote_config import DEFAULT_SOURCE, NOT_DEFINED, SUMMARY, RemoteKnob
from negotiator.htcondor.wire.codes import CONDOR_VERSION
from negotiator.htcondor.wire.values import Value

_MATCHES = parse('regexp(Pattern, Name, "i")')


def answer(configuration: Configuration, question: str) -> tuple[Value, ...]:
    """Return the reply to a knob's name, or to `?names` with or without `:PATTERN`."""
    verb, colon, pattern = question.partition(":")
    if verb == "?names":
        if pattern.startswith(SUMMARY):
            return _summary(configuration)
        return _names(configuration, pattern if colon else ".*")
    if verb.startswith("?"):
        return (f"!error:unsup:1: '{question}' is not supported",)
    return _knob(configuration, question)


def _knob(configuration: Configuration, name: str) -> tuple[Value, ...]:
    macros = configuration.knobs.macros
    raw, definition = macros.raw(name), macros.definition(name)
    if raw is None:
        return NOT_DEFINED
    spelling = definition.name if definition else name
    location = (definition and definition.location) or Location(DEFAULT_SOURCE)
    uses = int(macros.unprefixed(spelling) in configuration.settings)
    knob = RemoteKnob(spelling, macros.get(name) or "", raw, location, uses)
    return knob.reply(macros.defaults.get(name.lower()))


def _summary(configuration: Configuration) -> tuple[Value, ...]:
    by_source = defaultdict(list)
    for definition in configuration.knobs.macros.definitions.values():
        source = definition.location.source if definition.location else DEFAULT_SOURCE
        by_source[source].append(definition.name)
    lines = (line for source, names in by_source.items() for line in (f"#{source}", *names))
    return f"#{configuration.get('LOCALNAME')} {CONDOR_VERSION}", *lines


def _names(configuration: Configuration, pattern: str) -> tuple[Value, ...]:
    defined = (each.name for each in configuration.knobs.macros.definitions.values())
    names = {name.lower(): name for name in (*default_names(), *defined)}
    # Any reader may send a pattern, so all its searches share one allowance.
    evaluator, found = Evaluator.brief(credit=100 * len(names) + 10_000), []
    for _, name in sorted(names.items()):
        matches = evaluator.evaluate(_MATCHES, ClassAd({"Pattern": pattern, "Name": name}))
        if not isinstance(matches, bool):
            return (f"!error:regex:0: {evaluator.failure or 'not a regular expression'}",)
        found += [name] if matches else []
    return tuple(found) or ("",)
