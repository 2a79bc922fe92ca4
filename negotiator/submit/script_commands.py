"""How a script's copy is run, so that it finds the files beside the original."""

import re
import shlex
from collections.abc import Sequence
from pathlib import PurePosixPath

PYTHON = re.compile(r"python[0-9.]*t?")
_SET_IMPORTS = "import runpy, sys; sys.path[0] = sys.argv.pop(1); "
#: Run this way, a script's copy imports from the folder where the script was, or else the job's.
RUN_PYTHON = _SET_IMPORTS + "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
_SHELLS = ("sh", "dash", "bash")


def under_own_name(command: Sequence[str], copy: str, script: str, text: str) -> list[str]:
    """Return the command that runs a script's copy, changed so that it goes by the script's path.

    Where its interpreter can be told to, it still reads the copy, since the script may be written
    over at any moment. A shell would even go on reading it as it runs.
    """
    position = command.index(copy)
    before, after = list(command[:position]), [script, *command[position + 1 :]]
    if RUN_PYTHON in before:
        code = f"compile(open({copy!r}, 'rb').read(), __file__, 'exec')"
        run = f"{_SET_IMPORTS}__file__ = sys.argv[0] = sys.argv.pop(1); exec({code})"
        return [*(run if word == RUN_PYTHON else word for word in before), *after]
    names = [PurePosixPath(word).name for word in before]
    shell = names.index("env") + 1 if "env" in names[:-1] else 0
    if names[shell] in _SHELLS and before[-1] not in ("-", "--") and "BASH_SOURCE" not in text:
        # With `-c`, bash would read `.bashrc` if the job was submitted through ssh.
        before[shell + 1 : shell + 1] = ["--norc"] if names[shell] == "bash" else []
        return [*before, "-c", f". {shlex.quote(copy)}", *after]
    return [*before, *after]
