"""How a script's copy is run, so that it finds the files beside the original."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

from negotiator.submit.arguments import join_words

PYTHON = re.compile(r"python[0-9.]*t?")
_SHELLS = ("sh", "dash", "bash")
#: How a script asks where it is, or whether it is sourced. A probe with `return` hides its error.
_INTROSPECTION = re.compile(r"BASH_SOURCE|FUNCNAME|[(`!] *caller\b|\breturn\b[^\n#]{0,40}[2&]>")
_SPLIT_BY_ENV = re.compile(r"-S *([\w/][\w /.+-]*)")


def _run_python(path: str) -> str:
    """Return the program that runs the file at the expression `path` in the real `__main__`.

    Its first two arguments are the folder to import from and the script's name. `runpy` would take
    `__main__` away while threads and exit handlers still need it.
    """
    source = f"(lambda file: (file.read(), file.close())[0])(open({path}, 'rb'))"
    return (
        "import sys; sys.path[0] = sys.argv.pop(1); __file__ = sys.argv[0] = sys.argv.pop(1); "
        f"exec(compile({source}, __file__, 'exec'))"
    )


#: Run this way, a script's copy imports from the folder where the script was, or else the job's.
RUN_PYTHON = _run_python("__file__")
_RUNNING_PYTHON = join_words(["-c", RUN_PYTHON, ""]).removesuffix("''")


def as_typed(arguments: str) -> str:
    """Return a job's `Arguments` without the program that runs a Python script's copy."""
    before, found, after = arguments.partition(_RUNNING_PYTHON)
    return before + re.sub(r"^(?:[^ ']|'[^']*')+ ", "", after) if found else arguments


def under_own_name(command: Sequence[str], copy: str, script: str, text: str) -> list[str]:
    """Return the command that runs a script's copy, changed so that it goes by the script's path.

    Where its interpreter can be told to, it still reads the copy, since the script may be written
    over at any moment. A shell would even go on reading it as it runs.
    """
    position = command.index(copy)
    before, after = list(command[:position]), [script, *command[position + 1 :]]
    if RUN_PYTHON in before:
        before[before.index(RUN_PYTHON)] = _run_python(ascii(copy))
    elif (shell := _shell(before)) and not _INTROSPECTION.search(text):
        before = [*shell, "-c", f". {shlex.quote(copy)}"]
    return [*before, *after]


def _shell(interpreter: Sequence[str]) -> list[str] | None:
    """Return an interpreter's words, ready for `-c`, if it is a shell that can source a script."""
    words = list(interpreter)
    position = 1 if len(words) > 1 and PurePosixPath(words[0]).name == "env" else 0
    if position and (split := _SPLIT_BY_ENV.fullmatch(words[1])):
        words[1:2] = split[1].split()
    name = PurePosixPath(words[position]).name
    if name not in _SHELLS or words[-1] in ("-", "--"):
        return None
    if name == "bash":  # With `-c`, it would read `.bashrc` if the job was submitted through ssh.
        words.insert(position + 1, "--norc")
    return words
