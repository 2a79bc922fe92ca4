"""Jobs with no submit file: a command, a script, or a list of commands.

They run in the caller's folder with the caller's environment, and their output is saved.
"""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from negotiator.config.macros import literal as unexpandable
from negotiator.errors import Location, NegotiatorError
from negotiator.files import read_text
from negotiator.submit import arguments
from negotiator.submit.clusters import ClusterBuilder
from negotiator.submit.context import STDIN, SubmitContext
from negotiator.submit.description import Description
from negotiator.submit.matched import LITERAL_COMMAND
from negotiator.submit.options import JobOptions
from negotiator.submit.process import SHELL, absolute, program_error
from negotiator.submit.queue_statement import QueueStatement
from negotiator.submit.requirements import RequirementOptions
from negotiator.submit.scripts.script import Script, has_directives, read_script
from negotiator.submit.submission import Submission, literal

DEFAULT_OUTPUT = "negotiator-%j.%a.out"
#: It is kept in the job's ad, where escapes can make it several times as long.
MAX_PIPED_SCRIPT = 2**17 - 1

_HEAD_OF_PROGRAM = 2**16
_PYTHON = re.compile(r"\bpython[0-9.]*\b")
#: Run this way, a piped script imports from the job's folder, as it would under `python -`.
_RUN_PYTHON = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"


def from_command(words: Sequence[str], context: SubmitContext, options: JobOptions) -> Submission:
    """Return the submission that runs a command, with any directives that its script has.

    A single word that is no program, such as `make && make test`, goes to the shell.
    """
    program = _find_program(words[0], context, options)
    if program is None and len(words) == 1 and re.search(r"[\s|&;<>]", words[0]):
        return _submission([SHELL, "-c", words[0]], context, options)
    script = _script_in(program, words[0]) if program else None
    return _submission([program or words[0], *words[1:]], context, options, script)


def from_script(
    text: str, path: Path | None, words: Sequence[str], context: SubmitContext, options: JobOptions
) -> Submission:
    """Return the submission that runs a script with the arguments `words`.

    The script need not be executable. Without a path, its text is kept in the job.
    """
    script = read_script(text, str(path or STDIN))
    if path:
        whole_path = absolute(str(path), context.folder)
        if problem := program_error(whole_path):
            raise NegotiatorError(problem)
        options = replace(options, name=options.name or script.options.name or path.name)
        return _submission([*script.interpreter, whole_path, *words], context, options, script)
    if len(text.encode()) > MAX_PIPED_SCRIPT:
        raise NegotiatorError(f"a piped script is limited to {MAX_PIPED_SCRIPT:,} bytes")
    runner = ["-c", _RUN_PYTHON] if _PYTHON.search(" ".join(script.interpreter)) else []
    command = [*script.interpreter, *runner, STDIN, *words]
    return _submission(command, context, options, script, text)


def from_command_list(
    text: str, source: str, context: SubmitContext, options: JobOptions
) -> Submission:
    """Return a submission with a shell job for each line that is not blank or a comment."""
    lines = [line for line in map(str.strip, text.split("\n")) if line and line[0] != "#"]
    if not lines:
        raise NegotiatorError("there is no command in it", Location(source))
    statement = QueueStatement(options.count or 1, ["shell"], list(map(unexpandable, lines)))
    return _built(_described(context, options), statement, options)


def _find_program(name: str, context: SubmitContext, options: JobOptions) -> str | None:
    """Return the path of a program, or None if the name is not one.

    It looks where the job's shell would, so that an active conda or virtual environment counts.
    """
    folder = absolute(options.folder, context.folder) if options.folder else context.folder
    if "/" in name:
        path = absolute(name.removeprefix("./"), folder)
        return path if shutil.which(path) or " " not in name else None
    found = shutil.which(name, path=context.environ.get("PATH"))
    return absolute(found, context.folder) if found else None


def _script_in(program: str, name: str) -> Script | None:
    try:
        with Path(program).open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_OF_PROGRAM)
    except OSError:
        return None
    return read_script(read_text(Path(program)), name) if has_directives(head) else None


def _submission(
    words: Sequence[str],
    context: SubmitContext,
    options: JobOptions,
    script: Script | None = None,
    kept: str | None = None,
) -> Submission:
    remarks = [*script.warnings] if script else []
    if script and script.options.lsf and options.lsf:
        remarks.append("-R on the command line replaces every -R of the script")
    options = script.options.overridden_by(options) if script else options
    if options.indexes and options.count:
        raise NegotiatorError("--count cannot be given for a script that is an array")
    description = _described(context, options)
    description.define("executable", unexpandable(words[0]))
    description.define("transfer_executable", "false")
    description.define("arguments", _in_new_syntax(arguments.join_words(words[1:])))
    if kept is not None:
        description.define(f"MY.{arguments.SCRIPT}", unexpandable(literal(kept)))
    if script and script.dialect:
        description.define(f"MY.{arguments.SCRIPT_DIALECT}", literal(script.dialect))
        description.define("MY.SubmitDir", unexpandable(literal(str(context.folder))))
    statement = QueueStatement(options.count or 1)
    if options.indexes:
        description.define(f"MY.{arguments.ARRAY_INDEX}", f"$({arguments.ARRAY_INDEX})")
        statement = QueueStatement(1, [arguments.ARRAY_INDEX], list(map(str, options.indexes)))
    clusters, warnings = _built(description, statement, options)
    return Submission(clusters, [*remarks, *warnings])


def _described(context: SubmitContext, options: JobOptions) -> Description:
    description = Description(context)
    output = options.output or DEFAULT_OUTPUT
    replace(options, output=output, error=options.error or output).define_in(description)
    variables = {} if options.keep_environment is False else dict(context.environ)
    variables.update(options.variables)
    description.define("environment", _in_new_syntax(arguments.join_variables(variables)))
    description.define(f"MY.{LITERAL_COMMAND}", "true")
    return description


def _in_new_syntax(words: str) -> str:
    return unexpandable('"' + words.replace('"', '""') + '"')


def _built(description: Description, statement: QueueStatement, options: JobOptions) -> Submission:
    # As with bsub, a job reserves only what it asks for.
    requirement_options = RequirementOptions(
        options.resources, default_memory=0, default_disk=0, like_this_machine=False
    )
    builder = ClusterBuilder(description, requirement_options)
    builder.queue(statement)
    return Submission(builder.clusters, description.located_warnings())
