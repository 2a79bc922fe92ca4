"""The command line that every HTCondor daemon takes, in which a first letter names an option."""

from collections.abc import Sequence

from negotiator.errors import NegotiatorError

#: By how they begin, the longer beginnings first, and whether a value follows.
_OPTIONS = {
    "-local-name": ("-local-name", True),
    "-sock": ("-sock", True),
    "-pi": ("-pidfile", True),
    "-a": ("-append", True),
    "-b": ("-background", False),
    "-c": ("-config", True),
    "-f": ("-foreground", False),
    "-k": ("-kill", True),
    "-l": ("-log", True),
    "-n": ("-name", True),
    "-p": ("-port", True),
    "-q": ("-quiet", False),
    "-r": ("-runfor", True),
    "-t": ("-terminal", False),
    "-v": ("-version", False),
}
_HELP = ("-h", "--help")
_UNSUPPORTED = {
    **dict.fromkeys(("-d", "-dynamic"), "set LOG and SPOOL for this negotiator instead"),
    **dict.fromkeys(("-a2", "-ld"), "there is one log, which -t sends to standard error"),
    "-z": "`negotiator cycle --pool` shows what a cycle would do",
}


def spelt_out(arguments: Sequence[str]) -> list[str]:
    """Return the arguments with each option's full name. Raises for one that we do not take."""
    result, words = [], iter(arguments)
    for word in words:
        if word in _HELP:
            return [word]
        if word in _UNSUPPORTED:
            raise NegotiatorError(f"the option {word} is not supported: {_UNSUPPORTED[word]}")
        start = next(filter(word.startswith, _OPTIONS), None)
        if start is None:
            raise NegotiatorError(f"{word!r} is not an option of a negotiator")
        name, takes_value = _OPTIONS[start]
        result.append(name)
        if takes_value:
            if (value := next(words, None)) is None:
                raise NegotiatorError(f"the option {word} needs a value")
            result.append(value)
    return result
