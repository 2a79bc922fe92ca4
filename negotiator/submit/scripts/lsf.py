"""The common `#BSUB` options."""

import re
from collections.abc import Callable

from negotiator.errors import NegotiatorError
from negotiator.resreq import Written
from negotiator.submit import options, rlimits, values
from negotiator.submit.arrays import read_array
from negotiator.submit.context import SubmitContext
from negotiator.submit.file_names import STREAMS, escaped, in_folder
from negotiator.submit.gpu_requests import is_model
from negotiator.submit.moments import lsf_moment
from negotiator.submit.options import JobOptions
from negotiator.submit.process import absolute
from negotiator.submit.scripts.dialect import (
    NO_MAIL,
    NOT_HERE,
    ONE_NODE,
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
    signal_number,
    switch,
)
from negotiator.submit.scripts.lsf_dependencies import read_expression
from negotiator.submit.time_warnings import TimeWarning

_RESERVES_MEMORY = re.compile(r"rusage\s*\[[^\]]*\bmem\s*=")
#: One core for each slot, which is what a job gets anyway.
_PLAIN_AFFINITY = re.compile(r"affinity\s*\[\s*(?:core|thread)\(1\)(?::[^\]]*)?\]")
_OWN_GPUS = "a job has its GPUs to itself"
#: By setting of `-gpu`, the values that it takes, and those of them that say what happens anyway.
_GPU_HINTS = {
    "mode": (("shared", "exclusive_process"), ("exclusive_process",)),
    "j_exclusive": (("yes", "no"), ("yes",)),
    "mps": (("yes", "no"), ("no",)),
    **dict.fromkeys(("aff", "block", "gpack", "nvlink", "glink"), (("yes", "no"), ("no",))),
}


def _name(text: str) -> Fields:
    """Read `name`, or for an array `name[1-10]` or `name[1-10]%2`."""
    found = re.fullmatch(r"([^\[]*)(\[[^\]]*\](?:%.*)?)(.*)", text)
    if not found and "[" in text:
        raise NegotiatorError("the bracket is never closed")
    return {"name": found[1] + found[3], "array": read_array(found[2])} if found else {"name": text}


def _slots(text: str) -> int:
    """Read `least[,most]`, and return the least."""
    return min(map(options.positive_number, text.split(",", 1)))


def _whole_nodes(text: str) -> Fields:
    if options.positive_number(text) > 1:
        raise NegotiatorError(ONE_NODE)
    return {"exclusive": True, "all_gpus": True}


def _request(written: Written) -> Fields:
    # Blanks keep the columns to which errors point.
    text = _PLAIN_AFFINITY.sub(lambda section: " " * len(section[0]), written.text)
    if text == written.text:
        return {"lsf": (written,)}
    rest = (written._replace(text=text),) if text.strip() else ()
    return {"lsf": rest, WARNINGS: ("affinity[] has no effect: the pool chooses a job's cores",)}


def _gpus(text: str) -> Fields:
    fields: Fields = {"gpus": 1}
    for setting in filter(None, text.split(":")) if text != "-" else ():
        name, _, value = setting.strip().partition("=")
        if name == "num":
            count, _, scope = value.partition("/")
            fields["gpus"] = options.whole_number(count)
            fields["gpus_per_task"] = values.choice(scope or "host", "host", "task") == "task"
        elif name == "gmem":
            fields["gpu_memory"] = options.mebibytes(value)
        elif name == "gmodel":
            fields["require_gpus"] = is_model(value)
        else:
            allowed, usual = _GPU_HINTS[values.choice(name, "num", "gmem", "gmodel", *_GPU_HINTS)]
            if values.choice(value.partition(",")[0], *allowed) not in usual:
                add(fields, {WARNINGS: (f"{setting} has no effect: {_OWN_GPUS}",)})
    return fields


def _hosts(text: str) -> list[str]:
    """Read hosts between blanks, without the marks that rank them."""
    return [re.sub(r"(?:!|\+[0-9]*)$", "", name) for name in text.split()]


def _environment(text: str) -> Fields:
    names, variables = environment_list(text)
    return {
        "keep_environment": "all" in map(str.lower, names),
        "passed": tuple(names),
        "withheld": tuple(name[1:] for name in names if name.startswith("~")),
        "variables": variables,
    }


def _limit(name: str, reader: Callable[[str], int]) -> Directive:
    return sets("limits", lambda text: ((name, reader(text)),))


def _bytes(text: str) -> int:
    """Read a size, in which a bare number is KiB."""
    size = values.size(text, values.KIB)
    if size is None:
        raise values.not_a_size()
    return size * values.KIB


def _stream(stream: str, *, append: bool) -> Directive:
    return reads(lambda text: {stream: text, f"append_{stream}": append})


def _finish(fields: Fields, flags: JobOptions, context: SubmitContext) -> Fields:
    requests = flags.lsf or fields.get("lsf", ())
    if "memory" in fields and any(_RESERVES_MEMORY.search(each.text) for each in requests):
        fields["memory_limit"] = fields.pop("memory")
    if fields.pop("gpus_per_task", False):
        fields["gpus"] *= flags.slots or flags.cpus or fields.get("slots", 1)
    if fields.pop("all_gpus", False) and "gpus" not in fields:
        fields["gpus"] = context.node().get("GPUs")
    if fields.pop("own_limits", False):
        fields["limits"] = rlimits.present() + fields.get("limits", ())
    action, seconds = fields.pop("warning_signal", None), fields.pop("warning_seconds", None)
    if bool(action) != bool(seconds):
        raise NegotiatorError("-wa and -wt go together")
    if action:
        fields["warning"] = TimeWarning(action, seconds, "all")
    array = flags.array or fields.get("array")
    folder = absolute(flags.folder or fields.get("folder") or ".", context.folder)
    for stream in STREAMS.keys() & fields.keys():
        name = f"{'%j.%a' if array else '%j'}.{stream[:3]}"
        fields[stream] = in_folder(_file(fields[stream]), name, folder)
    # With -oo it is as for any job: the first run writes over the file, and a later one appends.
    fields["append_output"] = fields.get("append_output") or None
    return fields


def _file(text: str) -> str:
    """Return one of LSF's patterns as ours. As there, any other `%` is plain text."""
    return escaped(text).replace("%%J", "%j").replace("%%I", "%a")


LSF = Dialect(
    "BSUB",
    {
        # Who it is.
        "-J": reads(_name),
        "-q": sets("queue", lambda text: ",".join(text.split())),
        "-P": sets("project"),
        "-G": sets("group"),
        "-Jd": ignored(),
        # What it needs.
        "-n": sets("slots", _slots),
        "-nnodes": reads(_whole_nodes),
        "-R": Directive(_request),
        "-M": sets("memory", options.mebibytes),
        "-gpu": reads(_gpus),
        "-x": switch(exclusive=True),
        "-m": sets("hosts", _hosts),
        # When it runs.
        "-W": sets("time_limit", options.lsf_duration),
        "-wa": sets("warning_signal", signal_number),
        "-wt": sets("warning_seconds", options.lsf_duration),
        "-w": sets("after", read_expression),
        "-ti": switch(remove_if_orphaned=True),
        "-b": sets("begin", lsf_moment),
        "-sp": sets("priority", values.integer),
        "-H": switch(hold=True),
        "-K": switch(wait=True),
        "-r": switch(requeue=True),
        "-rn": switch(requeue=False),
        # Its process.
        "-cwd": sets("folder"),
        "-i": sets("input"),
        "-o": _stream("output", append=True),
        "-e": _stream("error", append=True),
        "-oo": _stream("output", append=False),
        "-eo": _stream("error", append=False),
        "-env": reads(_environment),
        "-ul": switch(own_limits=True),
        "-c": _limit("CPU", options.lsf_duration),
        "-C": _limit("CORE", _bytes),
        "-D": _limit("DATA", _bytes),
        "-F": _limit("FSIZE", _bytes),
        "-S": _limit("STACK", _bytes),
        # What changes nothing here.
        "-L": ignored("the job has your present environment"),
        "-u": ignored(NO_MAIL),
        "-B -N -Ne": ignored(NO_MAIL, takes_value=False),
        "-We": ignored("only the time limit counts"),
        "-g -sla -U -app -Lp": ignored("this pool has groups and queues instead"),
        "-a -alloc_flags -ext -extsched -network -freq -v": ignored(NOT_HERE),
        # What would change the result.
        "-I -Is -Ip -XF": refused("use `negotiator run` for a job at your terminal"),
        "-E -Ep": refused("put the command in the script"),
    },
    _finish,
    getopt=False,
)
