"""HTCondor's submit files: its configuration language, with `+Name = value` and `queue`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from negotiator.config.constants import excerpt
from negotiator.config.lines import Line, Lines
from negotiator.config.reader import ConfigReader
from negotiator.errors import Location, NegotiatorError, did_you_mean
from negotiator.submit.clusters import ClusterBuilder
from negotiator.submit.context import SubmitContext
from negotiator.submit.description import Description
from negotiator.submit.options import JobOptions
from negotiator.submit.plain_commands import PLAIN_COMMANDS
from negotiator.submit.queue_statement import QUEUE, read_statement
from negotiator.submit.requirements import RequirementOptions
from negotiator.submit.submission import Submission

MAX_UNUSED_WARNINGS = 20

_COLON_ASSIGNMENT = re.compile(r"(?!@?(?:use|include|error|warning)\b)([\w.]++)\s*+:", re.I)


def from_submit_file(
    text: str,
    source: str,
    context: SubmitContext,
    options: JobOptions | None = None,
    assignments: Sequence[str] = (),
) -> Submission:
    """Read a submit file. `options` and `assignments` override it, at each `queue` statement."""
    file = _Reading(context, options or JobOptions(), assignments)
    file.description.built_in["submit_file"] = source
    file.reader.read_text(text, source)
    if not file.description.location:
        raise NegotiatorError("there is no queue statement, so no job is made", Location(source))
    if not file.builder.clusters:
        file.description.warn("the queue statement makes no job")
    warnings = [*file.reader.warnings, *file.description.located_warnings(), *file.unused()]
    return Submission(file.builder.clusters, warnings)


@dataclass(frozen=True, slots=True)
class SubmitFile:
    """A submit file with what overrides it, which HTCondor takes as it is."""

    text: str
    source: str
    options: JobOptions
    assignments: Sequence[str]

    def __call__(self, context: SubmitContext) -> Submission:
        """Read it."""
        return from_submit_file(self.text, self.source, context, self.options, self.assignments)


class _Reading:
    """Reads one submit file, and builds jobs at each of its `queue` statements."""

    def __init__(
        self, context: SubmitContext, options: JobOptions, assignments: Sequence[str]
    ) -> None:
        self.description = Description(context)
        self.builder = ClusterBuilder(self.description, RequirementOptions(options.resources))
        # The file is the caller's own, and so are the commands that it runs.
        self.reader = ConfigReader(
            self.description,
            allow_commands=True,
            intercept=self._intercept,
            directory=context.folder,
        )
        self._options = options
        self._assignments = assignments
        #: The first statement since the last `queue`.
        self._trailing: Location | None = None

    def _intercept(self, line: Line, following: Lines) -> str | None:
        if statement := QUEUE.fullmatch(line.text):
            self._queue(statement[1] or "", line.location, following)
            return None
        if found := _COLON_ASSIGNMENT.match(line.text):
            raise NegotiatorError(f"{found[1]} takes '=', not ':'", line.location)
        if line.text.startswith("+") and not line.text[1:2].strip():
            raise NegotiatorError(f"{excerpt(line.text)}: the name must follow +", line.location)
        self._trailing = self._trailing or line.location
        return f"MY.{line.text[1:]}" if line.text.startswith("+") else line.text

    def _queue(self, text: str, location: Location, following: Lines) -> None:
        for assignment in self._assignments:
            if QUEUE.fullmatch(assignment.strip()) or "\n" in assignment:
                raise NegotiatorError(f"{excerpt(assignment)} is not of the form name=value")
            self.reader.read_text(assignment, "the command line")
        self._options.define_in(self.description, Location("the command line"))
        self.description.start_statement(location)
        self.builder.queue(read_statement(text, following, self.description))
        self._trailing = None

    def unused(self) -> Iterator[str]:
        """Point out what no job has used, which is most often a misspelt command."""
        description = self.description
        if not self.builder.clusters:
            return
        if self._trailing:
            yield f"{self._trailing}: what follows the last queue statement has no effect"
        known = {*description.commands, *(command.name for command in PLAIN_COMMANDS)}
        unused = [
            definition
            for key, definition in description.definitions.items()
            if key not in description.used and definition.text
        ]
        for each in unused[:MAX_UNUSED_WARNINGS]:
            if each.name.lower() not in known:
                hint = did_you_mean(each.name, known)
                yield f"{each.location}: {each.name} is neither a command nor used as a macro{hint}"
            elif not self._trailing:
                yield f"{each.location}: {each.name} has no effect beside the other commands"
        if len(unused) > MAX_UNUSED_WARNINGS:
            yield f"{len(unused) - MAX_UNUSED_WARNINGS:,} more names are not used"
