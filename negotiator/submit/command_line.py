"""Jobs with no submit file: a command, a script, or a list of commands.

They run in the caller's folder with the caller's environment, and their output is saved.
"""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from negotiator.config.macros import literal as unexpandable
from negotiator.errors import Location, NegotiatorError
from negotiator.files import read_text
from negotiator.model.jobs import JobId
from negotiator.submit import arguments, file_names
from negotiator.submit.arrays import Array
from negotiator.submit.clusters import ClusterBuilder
from negotiator.submit.context import STDIN, SubmitContext
from negotiator.submit.description import Description
from negotiator.submit.inheritance import inherited, login_variables
from negotiator.submit.matched import LITERAL_COMMAND
from negotiator.submit.options import JobOptions
from negotiator.submit.process import SHELL, absolute
from negotiator.submit.queue_statement import QueueStatement
from negotiator.submit.requirements import RequirementOptions
from negotiator.submit.script_commands import PYTHON, RUN_PYTHON
from negotiator.submit.scripts.directives import Directives
from negotiator.submit.scripts.script import Script, has_directives, read_script
from negotiator.submit.scripts.slurm import SLURM
from negotiator.submit.site_names import for_pool
from negotiator.submit.submission import MAX_SUBMISSION_SIZE, Cluster, Submission, literal

DEFAULT_OUTPUT = "negotiator-%j.%a.out"
#: Slurm's default limit too. The script is kept in the job's ad.
MAX_SCRIPT_BYTES = 4 * 2**20

_HEAD_OF_PROGRAM = 2**16
_NO_SCRIPT = Script((), None, ())


def from_command(
    words: Sequence[str],
    context: SubmitContext,
    options: JobOptions,
    given: Directives | None = None,
) -> Submission:
    """Return the submission that runs a command, with any directives that its script has.

    A single word that is no program, such as `make && make test`, goes to the shell. `given` is as
    for `from_script`.
    """
    program = _find_program(words[0], context, options)
    if program is None and len(words) == 1 and re.search(r"[\s|&;<>]", words[0]):
        return _submission([SHELL, "-c", words[0]], context, options, _NO_SCRIPT, given)
    script = _script_in(program, words[0]) if program else _NO_SCRIPT
    return _submission([program or words[0], *words[1:]], context, options, script, given)


def from_script(
    text: str,
    path: Path | None,
    words: Sequence[str],
    context: SubmitContext,
    options: JobOptions,
    given: Directives | None = None,
) -> Submission:
    """Return the submission that runs a copy of a script with the arguments `words`.

    `given` are options from a scheduler's own command line, which override the script's lines.
    """
    script = read_script(text, str(path or STDIN), given.dialect.name if given else None)
    name = absolute(str(path), context.folder) if path else STDIN
    text = _as_saved(Path(name), text) if path else text
    command = [*script.interpreter(), name, *words]
    if len(text.encode()) > MAX_SCRIPT_BYTES:
        cause = f"a script is limited to {MAX_SCRIPT_BYTES >> 20} MiB; to run a larger one in place"
        raise NegotiatorError(f"{cause}, submit it as a command", Location(str(path or STDIN)))
    if PYTHON.fullmatch(script.program()):
        imports = _import_folder(Path(name)) if path else ""
        command = [*script.interpreter(), "-c", RUN_PYTHON, imports, name, *words]
    submission = _submission(command, context, options, script, given, path.name if path else None)
    submission.clusters[0].ad.update(
        {arguments.SCRIPT: literal(text), arguments.SCRIPT_FILE: literal(name)}
    )
    return submission


def wrapped(command: str) -> str:
    """Return the script that `sbatch --wrap` makes of a command line, which has no directives."""
    return f"#!{SHELL}\n:\n{command}\n"


def from_command_list(
    text: str, source: str, context: SubmitContext, options: JobOptions
) -> Submission:
    """Return a submission with a shell job for each line that is not blank or a comment."""
    lines = [line for line in map(str.strip, text.split("\n")) if line and line[0] != "#"]
    if not lines:
        raise NegotiatorError("there is no command in it", Location(source))
    if options.array:
        raise NegotiatorError("a list of commands cannot be an array")
    options, warnings = _settled(options, context, len(lines))
    statement = QueueStatement(options.count or 1, ["shell"], list(map(unexpandable, lines)))
    return _built(_described(context, options), statement, options, warnings)


def _import_folder(script: Path) -> str:
    """Return the folder that Python imports from for a script. It follows a link to the file."""
    return str((script.resolve() if script.is_symlink() and script.is_file() else script).parent)


def _as_saved(path: Path, text: str) -> str:
    """Return a script's text with any carriage returns that are not Windows line ends."""
    if not path.is_file():
        return text
    saved = path.read_bytes().decode("utf-8-sig", errors="replace")
    return text if saved.partition("\n")[0].endswith("\r") or "\n" not in saved else saved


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


def _script_in(program: str, name: str) -> Script:
    try:
        with Path(program).open(encoding="utf-8-sig", errors="replace") as file:
            head = file.read(_HEAD_OF_PROGRAM)
    except OSError:
        return _NO_SCRIPT
    return read_script(read_text(Path(program)), name) if has_directives(head) else _NO_SCRIPT


def _submission(
    words: Sequence[str],
    context: SubmitContext,
    flags: JobOptions,
    script: Script,
    given: Directives | None,
    default_name: str | None = None,
) -> Submission:
    layers = _layers(script.directives, given, flags)
    options, warnings = _with_directives(flags, layers, context)
    options, remarks = _settled(replace(options, name=options.name or default_name), context)
    description = _described(context, options)
    description.define("executable", unexpandable(words[0]))
    description.define("transfer_executable", "false")
    description.define("arguments", _in_new_syntax(arguments.join_words(words[1:])))
    if layers:
        description.define(f"MY.{arguments.SCRIPT_DIALECT}", literal(layers[0].dialect.name))
        description.define("MY.SubmitDir", unexpandable(literal(str(context.folder))))
    statement = QueueStatement(options.count or 1)
    return _built(description, statement, options, [*script.warnings, *warnings, *remarks])


def _layers(
    written: Directives | None, given: Directives | None, flags: JobOptions
) -> list[Directives]:
    """Return a job's directives, with those that override first. An array is Slurm's by default."""
    if written and given and written.dialect.name == given.dialect.name:
        return [written.overridden_by(given)]
    layers = [each for each in (given, written) if each]
    return layers or ([Directives(SLURM, "--array")] if flags.array else [])


def _with_directives(
    flags: JobOptions, layers: Sequence[Directives], context: SubmitContext
) -> tuple[JobOptions, list[str]]:
    warnings = []
    if layers and flags.count:
        if flags.array or any("array" in layer.fields for layer in layers):
            raise NegotiatorError("--count cannot be given for a script that is an array")
        flags = replace(flags, count=None, array=Array.of_size(flags.count))
    for layer in layers:
        if flags.lsf and layer.fields.get("lsf"):
            warnings.append("-R on the command line replaces every -R of the script")
        flags, remarks = layer.options(flags, context)
        warnings += remarks
    return flags, warnings


def _settled(
    options: JobOptions, context: SubmitContext, commands: int = 1
) -> tuple[JobOptions, list[str]]:
    """Return the options with what follows from the pool, the folders and any `-l` lists."""
    options, warnings = for_pool(options, context.site)
    if options.pbs:
        from negotiator.submit.scripts.pbs_lists import with_pbs_lists

        options = with_pbs_lists(options, warnings)
    folder = absolute(options.folder or ".", context.folder)
    if not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise NegotiatorError(f"the job is to run in {folder}, and there is no such folder")
    output = file_names.in_folder(options.output or DEFAULT_OUTPUT, DEFAULT_OUTPUT, folder)
    error = file_names.in_folder(options.error or output, DEFAULT_OUTPUT, folder)
    warnings += [
        f"the variable {name} is not set, so the job does not get it"
        for name in options.passed
        if name not in context.environ and name.upper() not in ("ALL", "NONE") and name[0] != "~"
    ]
    jobs = len(options.array.indexes) if options.array else commands * (options.count or 1)
    if jobs > 1 and not options.append_output:
        each = "task of the array" if options.array else "job"
        shared = (name for name in {output, error} if not file_names.names_task(name))
        warnings += [
            f"every {each} writes over {name}; put %a in its name"
            for name in sorted(shared)
            if not name.startswith("/dev/")
        ]
    return replace(options, output=output, error=error), warnings


def _described(context: SubmitContext, options: JobOptions) -> Description:
    description = Description(context)
    options.define_in(description)
    variables = inherited(context.environ)
    if options.keep_environment is False:
        passed = {name: variables[name] for name in options.passed if name in variables}
        variables = login_variables() | passed
    variables = {name: text for name, text in variables.items() if name not in options.withheld}
    variables.update(options.variables)
    description.define("environment", _in_new_syntax(arguments.join_variables(variables)))
    description.define(f"MY.{LITERAL_COMMAND}", "true")
    return description


def _in_new_syntax(words: str) -> str:
    return unexpandable('"' + words.replace('"', '""') + '"')


def _built(
    description: Description, statement: QueueStatement, options: JobOptions, warnings: list[str]
) -> Submission:
    # As with bsub, a job reserves only what it asks for.
    resources = options.resources._replace(on_one_host=description.context.on_one_host)
    requirement_options = RequirementOptions(
        resources, default_memory=0, default_disk=0, like_this_machine=False
    )
    builder = ClusterBuilder(description, requirement_options)
    builder.queue(statement)
    clusters = [_as_array(builder.clusters[0], options)] if options.array else builder.clusters
    return Submission(clusters, [*warnings, *description.located_warnings()])


def _as_array(single: Cluster, options: JobOptions) -> Cluster:
    """Return a cluster of one job as an array of them, each with its index and its files."""
    assert options.array is not None
    indexes, patterns = list(options.array.indexes), options.patterns
    if len(indexes) * sum(map(len, patterns.values())) > MAX_SUBMISSION_SIZE // 2:
        raise NegotiatorError("the array's ads would be too large; submit it in several parts")
    files = file_names.namer(patterns, options.name)
    jobs = [
        {arguments.ARRAY_INDEX: str(index), **files(JobId(single.id, index))} for index in indexes
    ]
    return Cluster(single.id, single.ad | {arguments.IS_ARRAY: "true"} | jobs[0], jobs, indexes)
