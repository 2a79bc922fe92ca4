"""A job's arguments and environment, in HTCondor's two syntaxes.

    old   arguments = one two\\"          environment = A=1;B=x y
    new   arguments = "one 'two words'"  environment = "A=1 B='x y'"

In the new syntax a quote of either kind is escaped by doubling it. An ad holds the new syntax,
less its outer quotes, in `Arguments` and `Environment`, and the old in `Args` and `Env`.
"""

import re
from collections.abc import Iterable, Mapping

from negotiator.errors import NegotiatorError
from negotiator.expr import ClassAd

#: Of a task of an array: its index, which is also its `ProcId`.
ARRAY_INDEX = "ArrayIndex"
#: True of every task of an array, for a listing that does not want to fetch each one's index.
IS_ARRAY = "IsArray"
#: `SBATCH`, `BSUB` or `PBS`, for a script that was written for that scheduler.
SCRIPT_DIALECT = "ScriptDialect"
#: The text of a script, and the word among the arguments that stands for the file of its copy.
SCRIPT = "JobScript"
SCRIPT_FILE = "JobScriptFile"

_PLAIN_WORD = re.compile(r"[^ \t\r\n]+")
_WORD = re.compile(r"(?>[^ \t\r\n']++|'(?>[^']|'')*+')++")
_SINGLE_QUOTED = re.compile(r"'((?>[^']|'')*+)'")
_DOUBLE_QUOTED = re.compile(r'"((?>[^"]|"")*+)"')
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']+")
#: An old environment that begins with one of these is separated by it.
_SEPARATORS = "!#$%&*+,-/:;<>?@^`|~\x1f"


def unquoted(value: str) -> str:
    """Take the outer quotes off a command's value in the new syntax."""
    quoted = _DOUBLE_QUOTED.match(value)
    if not quoted:
        raise NegotiatorError("the double quote is never closed")
    if quoted.end() < len(value):
        raise NegotiatorError('text follows the closing double quote; write "" for a quote inside')
    return quoted[1].replace('""', '"')


def split_words(text: str) -> list[str]:
    """Return the words of a text in the new syntax, in which single quotes group them."""
    if "'" not in text:
        return _PLAIN_WORD.findall(text)
    if text.count("'") % 2:
        raise NegotiatorError("a single quote is never closed; write '' for a quote inside quotes")
    return [
        _SINGLE_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word)
        for word in _WORD.findall(text)
    ]


def join_words(words: Iterable[str]) -> str:
    """Return words as a text in the new syntax. Like HTCondor, quote only what needs it."""
    return " ".join([_NEEDS_QUOTES.sub(_single_quoted, word) or "''" for word in words])


def tidied(text: str) -> str:
    """Return words in the new syntax, spaced and quoted as HTCondor keeps them."""
    return join_words(split_words(text)) if "'" in text else " ".join(_PLAIN_WORD.findall(text))


def _single_quoted(run: re.Match[str]) -> str:
    return "'" + run[0].replace("'", "''") + "'"


def split_old_words(value: str) -> list[str]:
    """Return the words of a text in the old syntax, in which only blanks separate them."""
    if '"' in value:
        if '"' in value.replace('\\"', ""):
            raise NegotiatorError(
                "a double quote cannot group words here; write \"one 'two words'\", "
                'or \\" for the character itself'
            )
        value = value.replace('\\"', '"')
    return _PLAIN_WORD.findall(value)


def split_variables(text: str) -> dict[str, str]:
    """Return the variables of an environment in the new syntax."""
    return _variables(split_words(text))


def split_old_variables(text: str) -> dict[str, str]:
    """Return the variables of an old-syntax environment, which `;` or its first mark divides."""
    separator = text[0] if text and text[0] in _SEPARATORS and text[:2] != "$$" else ";"
    entries = [entry.lstrip() for entry in text.replace("\n", separator).split(separator)]
    return _variables(filter(None, entries))


def _variables(entries: Iterable[str]) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name and equals):
            raise NegotiatorError(f"{entry} is not of the form NAME=VALUE")
        variables[name] = value
    return variables


def join_variables(variables: Mapping[str, str]) -> str:
    """Return variables as an environment in the new syntax, sorted by name."""
    return join_words(f"{name}={value}" for name, value in sorted(variables.items()))


def arguments_of(job: ClassAd) -> list[str]:
    """Return the words after the executable."""
    words = split_words(job.string("arguments") or "")
    return words or _PLAIN_WORD.findall(job.string("args") or "")


def declared_environment(job: ClassAd) -> dict[str, str]:
    """Return the variables in a job's `Environment`, or else in its `Env`."""
    text = job.string("environment")
    return split_variables(text) if text else split_old_variables(job.string("env") or "")
