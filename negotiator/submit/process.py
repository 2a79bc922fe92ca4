"""The commands that say what process a job is: program, arguments, environment, folder, files."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from negotiator.errors import NegotiatorError
from negotiator.submit import arguments, values
from negotiator.submit.description import Description
from negotiator.submit.inheritance import inherited
from negotiator.submit.submission import Texts, literal

NULL_FILE = "/dev/null"
SHELL = "/bin/sh"
UNIVERSES = {
    "vanilla": 5,
    "docker": 5,
    "container": 5,
    "scheduler": 7,
    "grid": 9,
    "java": 10,
    "parallel": 11,
    "local": 12,
    "vm": 13,
}

EXECUTABLE = ("executable", "cmd")
_FOLDER = ("initialdir", "iwd", "initial_dir", "job_iwd")
_UNIVERSE = ("universe", "jobuniverse")
_SHOULD_TRANSFER = ("shouldtransferfiles", "should_transfer_files")
_WHEN_TO_TRANSFER = ("whentotransferoutput", "when_to_transfer_output")
#: The commands of which each universe needs one.
_NEEDED = {
    "docker": ("docker_image",),
    "container": ("container_image", "docker_image"),
    "grid": ("grid_resource",),
    "parallel": ("machine_count", "node_count"),
    "vm": ("vm_type",),
}


def absolute(path: str, folder: Path | str) -> str:
    """Return a path as seen from `folder`.

    Like HTCondor, this keeps `.` and `..`: a link may make them mean something.
    """
    whole = path if path.startswith("/") else f"{folder}/{path}"
    return re.sub("//+", "/", whole) if "//" in whole else whole


def working_folder(description: Description) -> str:
    """Return the job's `initialdir` as an absolute path, or else the submitter's folder."""
    written, start = description.text(*_FOLDER), str(description.context.folder)
    return absolute(written, start) if written else start


def folder(description: Description) -> Texts:
    """Return `Iwd`, which must exist, and make `$Ff()` start from it."""
    description.directory = description.context.folder
    path = working_folder(description)
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise description.refusal(f"there is no folder {path}", *_FOLDER)
    description.directory = Path(path)
    return {"Iwd": literal(path)}


def universe(description: Description) -> Texts:
    """Return `JobUniverse` and any wish for a container, if the universe has what it needs."""
    name = _universe_name(description)
    needed = _NEEDED.get(name, ())
    if needed and not any(map(description.text, needed)):
        raise description.refusal(f"the {name} universe needs {' or '.join(needed)}", *_UNIVERSE)
    if description.text("docker_image") and description.text("container_image"):
        raise description.refusal("it cannot be given beside docker_image", "container_image")
    attributes = {"JobUniverse": str(UNIVERSES[name])}
    if name in ("docker", "container"):
        attributes[f"Want{name.title()}"] = "true"
    return attributes


def _universe_name(description: Description) -> str:
    def named(text: str) -> str:
        numbered = (name for name, number in UNIVERSES.items() if str(number) == text)
        return next(numbered, None) or values.choice(text, *UNIVERSES)

    name = description.read(named, *_UNIVERSE) or "vanilla"
    has_image = any(map(description.text, _NEEDED["container"]))
    return "container" if name == "vanilla" and has_image else name


def executable(description: Description) -> Texts:
    """Return `Cmd`. A program that is to be transferred is checked, and made absolute."""
    if description.text("shell"):
        return {"Cmd": literal(SHELL), "TransferExecutable": "false"}
    path = description.text(*EXECUTABLE) or ""
    kind = _universe_name(description)
    in_image = kind in ("docker", "container")
    if not path and not in_image:
        raise description.refusal("the job has no executable", *EXECUTABLE)
    transfer = description.read(values.flag, "transfer_executable", "transferexecutable")
    if transfer is None:
        transfer = kind != "vm" and not (in_image and (not path or path.startswith("/")))
    if not transfer:
        return {"Cmd": literal(path), "TransferExecutable": "false"}
    path = absolute(path, description.context.folder)
    if "$$" not in path and (problem := program_error(path)):
        raise description.refusal(problem, *EXECUTABLE)
    return {"Cmd": literal(path)}


def program_error(path: str) -> str | None:
    """Return what would keep a file from running whatever its permissions, or None."""
    try:
        if not Path(path).is_file():
            return f"there is no file {path}"
        with Path(path).open("rb") as file:
            first_line = file.readline(4096)
    except PermissionError:
        return None  # One may run what one may not read.
    except (OSError, ValueError) as error:
        return f"{path}: {getattr(error, 'strerror', error)}"
    if not first_line:
        return f"{path} is empty"
    if first_line.startswith(BOM_UTF8 + b"#"):
        return f"{path} begins with a byte-order mark, with which a script cannot run; try dos2unix"
    if first_line.startswith(b"#") and first_line.endswith(b"\r\n"):
        return f"{path} has Windows line ends, with which a script cannot run; try dos2unix"
    return None


def command_line(description: Description) -> Texts:
    """Return `Arguments`, or `Args` for arguments in the old syntax."""
    if script := description.text("shell"):
        return {"Arguments": literal(arguments.join_words(["-c", script]))}
    return description.read(_arguments, "arguments", "args", "arguments2") or {"Arguments": '""'}


def _arguments(text: str) -> Texts:
    text = text.strip()
    if text.startswith('"'):
        return {"Arguments": literal(arguments.tidied(arguments.unquoted(text)))}
    return {"Args": literal(" ".join(arguments.split_old_words(text)))}


def environment(description: Description) -> Texts:
    """Return `Environment`, or `Env` for the old syntax: what `getenv` takes, and what is set."""
    declared = description.read(_variables, "environment", "env", "environment2") or {}
    take = partial(_taken_variables, environ=inherited(description.context.environ))
    variables = {**(description.read(take, "getenv", "get_env") or {}), **declared}
    old = not (description.text("env") or '"').lstrip().startswith('"')
    if old and not any(";" in value for value in variables.values()):
        return {"Env": literal(";".join(map("=".join, sorted(variables.items()))))}
    return {"Environment": literal(arguments.join_variables(variables))}


def _variables(text: str) -> dict[str, str]:
    if text.lstrip().startswith('"'):
        return arguments.split_variables(arguments.unquoted(text.strip()))
    return arguments.split_old_variables(text)


def _taken_variables(text: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Read `true`, or a list of names and patterns, in which `!name` leaves one out."""
    if (everything := values.constant_number(text)) is not None:
        return dict(environ) if everything else {}
    if text.lower() in ("yes", "no"):
        raise NegotiatorError("expected true, false or the names of variables")
    patterns = re.findall(r"[^,;\s]+", text.lower())
    unwanted = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")] or ["*"]

    def among(name: str, patterns: list[str]) -> bool:
        return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)

    return {
        name: value
        for name, value in environ.items()
        if among(name, wanted) > among(name, unwanted)
    }


def stream(attribute: str, *names: str) -> Callable[[Description], Texts]:
    """Return the step that sets the file of a standard stream, by default the null file."""
    return lambda description: {attribute: literal(description.text(*names) or NULL_FILE)}


def transfer(description: Description) -> Texts:
    """Return whether and when files are transferred, and refuse settings that contradict."""
    should = description.read(_should_transfer, *_SHOULD_TRANSFER)
    moments = ("ON_EXIT", "ON_EXIT_OR_EVICT", "ON_SUCCESS", "NEVER")
    when = description.read(lambda text: values.choice(text, *moments), *_WHEN_TO_TRANSFER)
    should = should or ("YES" if when == "ON_EXIT_OR_EVICT" else "IF_NEEDED")
    when = when or ("NEVER" if should == "NO" else "ON_EXIT")
    if (should == "NO") != (when == "NEVER") or (should, when) == ("IF_NEEDED", moments[1]):
        cause = f"{when} contradicts should_transfer_files = {should}"
        raise description.refusal(cause, *_WHEN_TO_TRANSFER)
    if should != "NO":
        return {"ShouldTransferFiles": literal(should), "WhenToTransferOutput": literal(when)}
    for listing in ("transfer_input_files", "transfer_output_files"):
        if description.read(values.files, listing):
            raise description.refusal("it contradicts should_transfer_files = NO", listing)
    return {"ShouldTransferFiles": literal(should)}


def _should_transfer(text: str) -> str:
    word = {"true": "YES", "false": "NO"}.get(text.lower(), text)
    return values.choice(word, "YES", "NO", "IF_NEEDED")


#: `folder` is first because `$Ff()` in any other command starts from it.
STEPS = (
    folder,
    universe,
    executable,
    command_line,
    environment,
    stream("In", "input", "stdin"),
    stream("Out", "output", "stdout"),
    stream("Err", "error", "stderr"),
    transfer,
)
