"""Reading HTCondor's configuration language into a table of macros.

Submit files are the same language with a few more statements, which `intercept` takes.
"""

import re
from collections.abc import Callable
from pathlib import Path

from negotiator.config.conditions import Conditionals
from negotiator.config.constants import excerpt
from negotiator.config.lines import BEFORE_COMMENT, Line, Lines, logical_lines
from negotiator.config.macros import Macros
from negotiator.config.templates import Templates, calls
from negotiator.config.version import APPENDS, reading_version
from negotiator.errors import Location, NegotiatorError, did_you_mean
from negotiator.files import MAX_FILE_BYTES, read_text

MAX_INCLUDE_DEPTH = 20
#: Files, commands and templates, and the characters and lines in all of them together.
MAX_SOURCES = 10_000
MAX_CHARACTERS = MAX_FILE_BYTES
MAX_LINES = 1_000_000

KNOB_NAME = re.compile(r"[\w./]+", re.ASCII)
_STATEMENT = re.compile(
    r"(?P<name>[^\s=:]*+)(?P<words>\s[^=:@+]*+)?(?P<operator>[=:]|@=|\+(?:[,;|&*]{0,2})=)"
    r"\s*(?P<value>.*)",
    re.ASCII,
)
_INCLUDE_OPTIONS = re.compile(r"(ifexists?)?\s*(?:(command|output)(?:\s+into\s+(\S+))?)?")
_SECTION = re.compile(r"\[[^\s=:]*")
_LATE_COMMENT = re.compile(rf"{BEFORE_COMMENT}\s++(#.*)")

#: Sees a line before the reader does. Returns the text to go on with, or None if it used the line.
Intercept = Callable[[Line, Lines], str | None]


class ConfigReader:
    """Reads files, templates and commands' output into `macros`, within limits on their size."""

    def __init__(
        self,
        macros: Macros,
        *,
        allow_commands: bool = False,
        asks_htcondor: bool = False,
        intercept: Intercept | None = None,
        directory: Path = Path(),
    ) -> None:
        """As in HTCondor, relative paths start from `directory`, not from the including file."""
        self.macros = macros
        self.directory = directory
        self.templates = Templates(macros, asks_htcondor=asks_htcondor)
        self.warnings: list[str] = []
        self._allow_commands = allow_commands
        self._intercept = intercept
        self._depth = self._sources = self._characters = self._lines = 0

    def read_file(self, path: Path) -> None:
        """Act on every statement of a file."""
        self.read_text(read_text(path), str(path))

    def read_text(self, text: str, source: str) -> None:
        """Act on every statement of a text. `source` names it in errors."""
        self._read(logical_lines(text, source), text, Location(source))

    def include(
        self,
        source: str,
        location: Location | None,
        *,
        required: bool = True,
        any_status: bool = False,
    ) -> None:
        """Read a file that the line at `location` names, or the output of `command |`."""
        if source.endswith("|"):
            self._include_output(source.rstrip("| "), location, required, any_status)
            return
        path = self.directory / source
        if not required and not path.is_file():
            return
        try:
            text = read_text(path)
        except NegotiatorError as error:
            relative = not Path(source).is_absolute()
            hint = f" (a relative path starts from {self.directory.absolute()})" if relative else ""
            raise NegotiatorError(f"cannot read {source}: {error.cause}{hint}", location) from None
        self._read(logical_lines(text, str(path)), text, location)

    def use(self, category: str, names: str, location: Location | None) -> None:
        """Read the templates of `use category : names`, and warn of any that we do not expand."""
        try:
            texts = [
                (name, self.templates.instantiate(category, name, arguments))
                for name, arguments in calls(names)
            ]
        except NegotiatorError as error:
            raise NegotiatorError(error.cause, location) from None
        # What a template sets is blamed on the line that uses it.
        here = location or Location(f"use {category}")
        for name, text in texts:
            if text is None:
                self.warn(f"use {category}:{name} is not expanded, so it sets nothing", location)
            else:
                lines = (Line(line.text, here) for line in logical_lines(text, name))
                self._read(lines, text, location)

    def warn(self, cause: str, location: Location | None) -> None:
        """Add a warning, after its location if it has one."""
        self.warnings.append(f"{location}: {cause}" if location else cause)

    def _read(self, lines: Lines, whole: str, origin: Location | None) -> None:
        self._admit(whole, origin)
        conditionals = Conditionals(self.macros, self.templates)
        self._depth += 1
        for line in lines:
            if line.is_comment or conditionals.accept(line) or not conditionals.live:
                continue
            if "#" in line.text and (late := _LATE_COMMENT.fullmatch(line.text)):
                cause = f"{excerpt(late[1])} is part of the value; a comment needs its own line"
                self.warn(cause, line.location)
            text = self._intercept(line, lines) if self._intercept else line.text
            if text is not None:
                # A colon hid the lines of an `if` from releases that had no conditionals.
                text = text.removeprefix(":") if conditionals.is_open else text
                self._statement(text, line.location, lines)
        self._depth -= 1
        conditionals.require_closed()

    def _admit(self, text: str, origin: Location | None) -> None:
        if "\0" in text:
            raise NegotiatorError("the input is not text: it holds a zero byte", origin)
        self._sources += 1
        self._characters += len(text)
        self._lines += text.count("\n")
        for count, limit, what in (
            (self._depth + 1, MAX_INCLUDE_DEPTH, "levels of includes; does a file include itself?"),
            (self._sources, MAX_SOURCES, "files and templates"),
            (self._characters, MAX_CHARACTERS, "characters"),
            (self._lines, MAX_LINES, "lines"),
        ):
            if count > limit:
                raise NegotiatorError(f"the input passes the limit of {limit:,} {what}", origin)

    def _statement(self, text: str, location: Location, following: Lines) -> None:
        found = _STATEMENT.fullmatch(text)
        if not found:
            if _SECTION.fullmatch(text):
                return
            raise NegotiatorError(f"expected NAME = value, but found {excerpt(text)}", location)
        name, words, operator, value = found.groups("")
        words = words.strip()
        if operator == ":" and self._directive(name.lstrip("@").lower(), words, value, location):
            return
        name = self.macros.expand(name, location)
        if not KNOB_NAME.fullmatch(name):
            cause = f"{excerpt(name)} is not a name; use ASCII letters, digits, '_' and '.'"
            raise NegotiatorError(cause, location)
        if operator == ":" and name.lower() != "runbenchmarks":
            hint = did_you_mean(name, ("include", "use", "error", "warning"))
            hint = hint or ("" if value else "; the name of a YAML file must end in .yaml")
            self.warn(f"{name} is set with ':', which is obsolete{hint}", location)
        if words:
            self.warn(f"this line sets {name}; {excerpt(words)} is not part of the name", location)
        if operator == "@=":
            value = _block(name, value, location, following)
        elif operator.startswith("+") and (current := self.macros.raw(name)):
            if (version := reading_version(self.macros)) >= APPENDS:
                value = current + _separator(operator) + value
            else:
                advice = f"to append, write {name} = $({name}){_separator(operator)}..."
                self.warn(f"in HTCondor {version}, {operator} replaces {name}; {advice}", location)
        self.macros.define(name, value, location)

    def _directive(self, keyword: str, words: str, value: str, location: Location) -> bool:
        """Act on `keyword words : value`. Without a keyword it is an old-style assignment."""
        match keyword:
            case "use":
                self.use(self.macros.expand(words, location), value, location)
            case "include":
                self._include(words, self.macros.expand(value, location), location)
            case "error":
                raise NegotiatorError(self.macros.expand(value, location), location)
            case "warning":
                self.warn(self.macros.expand(value, location), location)
            case _:
                return False
        return True

    def _include(self, words: str, source: str, location: Location) -> None:
        options = _INCLUDE_OPTIONS.fullmatch(words)
        if not options:
            cause = f"include takes 'ifexist' and 'command [into FILE]', not {excerpt(words)}"
            raise NegotiatorError(cause, location)
        optional, command, saved = options.groups("")
        # HTCondor keeps a command's output in the `into` file. We read that file but write none.
        saved = self.macros.expand(saved, location)
        if saved and (self.directory / saved).is_file():
            source = saved
        elif command:
            source += " |"
        self.include(source, location, required=not optional, any_status=True)

    def _include_output(
        self, command: str, location: Location | None, required: bool, any_status: bool
    ) -> None:
        from negotiator.config.commands import CommandError, run_command

        if not self._allow_commands:
            cause = f"this would run {excerpt(command)}; pass --allow-commands to allow it"
            raise NegotiatorError(cause, location)
        try:
            text = run_command(command, location, self.macros.environ, self.directory)
        except CommandError as error:
            # HTCondor's `include` goes on with whatever a failed command printed.
            if required and not (any_status and error.output is not None):
                raise
            self.warn(error.cause, location)
            text = error.output or ""
        self._read(logical_lines(text, f"output of {command}"), text, location)


def _block(name: str, tag: str, location: Location, following: Lines) -> str:
    """Return the lines between `NAME @=tag` and `@tag`."""
    texts: list[str] = []
    for line in following:
        if line.text == f"@{tag}":
            return "\n".join(texts)
        if not line.is_comment:
            texts.append(line.text)
    raise NegotiatorError(f"{name}: no line @{tag} ends this value", location)


def _separator(operator: str) -> str:
    """`+=` appends after a blank, `+,=` after a comma, and `+&&=` after ` && `."""
    symbol = operator[1:-1]
    return f" {symbol} " if len(symbol) == 2 else symbol or " "
