"""The common `#PBS` options, of Torque and of OpenPBS."""

from negotiator.errors import NegotiatorError
from negotiator.submit import options, values
from negotiator.submit.scripts.dialect import (
    NO_MAIL,
    Dialect,
    Directive,
    Fields,
    assignments,
    ignored,
    reads,
    sets,
    switch,
)


def _file(text: str) -> str:
    """Return a PBS output path as one of our patterns.

    PBS has no `%` marks, and puts a name of its own in a folder.
    """
    pattern = text.replace("%", "%%").replace("^array_index^", "%a")
    pattern = pattern.replace("${PBS_JOBID}", "%j").replace("$PBS_JOBID", "%j")
    return f"{pattern}%x.%j.%a" if text.endswith("/") else pattern


def _attribute(text: str) -> Fields:
    name, _, value = text.partition("=")
    if name == "group_list":
        return {"group": value}
    if name == "depend" and value.startswith("afterok:"):
        return {"after": options.job_ids(value.removeprefix("afterok:").replace(":", ","))}
    raise NegotiatorError("only depend=afterok:JOB and group_list=GROUP are supported")


def _finish(fields: Fields) -> Fields:
    joined = fields.pop("join", "n")
    if joined != "n":
        kept, other = ("output", "error") if joined == "oe" else ("error", "output")
        fields[other] = fields.get(kept)
    return fields


PBS = Dialect(
    "PBS",
    {
        "-l": Directive(lambda value: {"pbs": (value,)}),
        "-q": sets("queue"),
        "-N": sets("name"),
        "-A -P": sets("project"),
        "-J -t": sets("indexes", options.indexes),
        "-W": reads(_attribute),
        "-d -w": sets("folder"),
        "-o": sets("output", _file),
        "-e": sets("error", _file),
        "-j": sets("join", lambda text: values.choice(text, "oe", "eo", "n")),
        "-v": sets("variables", assignments),
        "-p": sets("priority", values.integer),
        "-S": sets("interpreter"),
        "-h": switch(hold=True),
        "-V": switch(),
        "-k": ignored(),
        "-r": ignored("a preempted job always goes back to the queue"),
        "-m -M": ignored(NO_MAIL),
    },
    _finish,
)
