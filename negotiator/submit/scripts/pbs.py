"""The common `#PBS` options, of Torque and of OpenPBS."""

import re

from negotiator.errors import NegotiatorError
from negotiator.submit import values
from negotiator.submit.arrays import read_array
from negotiator.submit.conditions import Clause, Kind, on_job
from negotiator.submit.context import SubmitContext
from negotiator.submit.file_names import escaped, in_folder, marks_in
from negotiator.submit.inheritance import login_variables
from negotiator.submit.job_ids import PBS_SERVER
from negotiator.submit.moments import pbs_moment
from negotiator.submit.options import JobOptions, positive_number
from negotiator.submit.process import absolute
from negotiator.submit.scripts.dialect import (
    NO_MAIL,
    WARNINGS,
    Dialect,
    Directive,
    Fields,
    add,
    environment_list,
    ignored,
    reads,
    refused,
    sets,
    switch,
)

_KINDS = {kind.value: kind for kind in (Kind.SUCCESS, Kind.END, Kind.FAILURE, Kind.START)}
#: Torque's, for whole arrays.
_KINDS |= {f"{name}array": kind for name, kind in _KINDS.items() if kind is not Kind.START}
_KINDS["afterstartarray"] = Kind.START
#: The variables of the submitter that the job finds under `PBS_O_`.
_ORIGINALS = ("HOME", "LANG", "LOGNAME", "MAIL", "PATH", "SHELL", "TZ")


def _dependency(text: str) -> tuple[Clause, ...]:
    clauses = []
    for entry in text.split(","):
        name, *jobs = entry.split(":")
        kind = _KINDS[values.choice(name, *_KINDS)]
        clauses += [(on_job(kind, job),) for job in jobs or [""]]
    return tuple(clauses)


def _umask(text: str) -> int:
    if not re.fullmatch("0?[0-7]{1,3}", text):
        raise NegotiatorError("expected a umask such as 022")
    return int(text, 8)


def _variables(text: str) -> Fields:
    names, variables = environment_list(text)
    return {"passed": tuple(names), "variables": variables}


def _attributes(text: str) -> Fields:
    """Read `-W name=value,name=value`, in which a value may itself hold commas."""
    fields: Fields = {}
    for entry in re.split(r",(?=\w+=)", text):
        name, _, value = entry.partition("=")
        match name.lower():
            case "group_list":
                fields["group"] = re.split("[,@]", value)[0]
            case "depend":
                fields |= {"after": _dependency(value), "remove_if_orphaned": True}
            case "umask":
                fields["umask"] = _umask(value)
            case "block":
                fields["wait"] = values.choice(value, "true", "false") == "true"
            case "max_run_subjobs":
                fields["cap"] = positive_number(value)
            case "x" if value.strip('"').lower() == "naccesspolicy:singlejob":  # Moab's.
                fields["exclusive"] = True
            case "mail_users" | "mail_points":
                add(fields, {WARNINGS: (f"{name} has no effect: {NO_MAIL}",)})
            case _:
                raise NegotiatorError(f"the attribute {name} is not supported")
    return fields


def _finish(fields: Fields, flags: JobOptions, context: SubmitContext) -> Fields:
    fields.pop("shell", None)
    if (cap := fields.pop("cap", None)) and "array" in fields:
        fields["array"] = fields["array"]._replace(cap=cap)
    originals = [name for name in _ORIGINALS if name in context.environ]
    variables = [(f"PBS_O_{name}", context.environ[name]) for name in originals]
    add(fields, {"variables": tuple(variables)})
    home = context.environ.get("HOME") or login_variables().get("HOME")
    fields.setdefault("default_folder", home)
    return fields | _files(fields, bool(flags.array or fields.get("array")), context)


def _files(fields: Fields, in_array: bool, context: SubmitContext) -> Fields:
    """Take the options for output out of `fields`, and return the patterns that they come to."""
    joined, of_torque = fields.pop("join", "n"), fields.pop("of_torque", False)
    suffix = "" if not in_array else "-%a" if of_torque else ".%a"
    files = {}
    for stream in {"output", "error"} & fields.keys():
        written = _file(fields[stream], in_array, context)
        if "folder" in fields:  # The name is still from where the job was submitted.
            written = absolute(written, escaped(str(context.folder)))
        pattern = in_folder(written, f"%x.{stream[0]}%j", context.folder)
        files[stream] = pattern + suffix if of_torque or "a" not in marks_in(pattern) else pattern
    if joined == "n":
        return {"error": f"%x.e%j{suffix}" if "output" in files else None} | files
    return dict.fromkeys(("output", "error"), files.get("output" if joined == "oe" else "error"))


def _file(text: str, in_array: bool, context: SubmitContext) -> str:
    """Return `[host:]path` as one of our patterns. Torque fills in a few variables."""
    known = {
        "PBS_JOBID": f"{'%j[%a]' if in_array else '%j'}.{PBS_SERVER}",
        "PBS_JOBNAME": "%x",
        **dict.fromkeys(("PBS_ARRAYID", "PBS_ARRAY_INDEX"), "%a"),
        "PBS_O_WORKDIR": escaped(str(context.folder)),
        "USER": escaped(context.user),
        "HOME": escaped(context.environ.get("HOME", "$HOME")),
    }
    path = re.sub(r"^[\w.-]+:(?=/)", "", escaped(text)).replace("^array_index^", "%a")
    names = "|".join(known)
    return re.sub(rf"\$(?:\{{({names})\}}|({names}))", lambda it: known[it[1] or it[2]], path)


PBS = Dialect(
    "PBS",
    {
        # Who it is.
        "-N": sets("name"),
        "-q": sets("queue", lambda text: text.partition("@")[0]),
        "-A -P": sets("project"),
        "-W": reads(_attributes),
        # What it needs.
        "-l": Directive(lambda value: {"pbs": (value,)}),
        "-n": switch(exclusive=True),
        # When it runs.
        "-J": sets("array", read_array),
        "-t": reads(lambda text: {"array": read_array(text), "of_torque": True}),
        "-a": sets("begin", pbs_moment),
        "-p": sets("priority", values.integer),
        "-h": switch(hold=True),
        "-r": sets("requeue", lambda text: values.choice(text, "y", "n") == "y"),
        # Its process.
        "-S": sets("shell", lambda text: re.split("[,@]", text)[0]),
        "-d -w": sets("folder"),
        "-o": sets("output"),
        "-e": sets("error"),
        "-j": sets("join", lambda text: values.choice(text, "oe", "eo", "n")),
        "-v": reads(_variables),
        "-V -z": switch(),
        # What changes nothing here.
        "-m -M": ignored(NO_MAIL),
        "-k": ignored("output is always written straight to its file"),
        "-c": ignored("this pool takes no checkpoints"),
        "-R": ignored("the job's output is kept"),
        # What would change the result.
        "-I -X": refused("use `negotiator run` for a job at your terminal"),
        "-u": refused("a job runs as the user who submits it"),
    },
    _finish,
)
