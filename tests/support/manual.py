"""The examples of the manual, and running them as a reader would."""

import os
import re
import shutil
import subprocess

from tests.support import ROOT


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def follow(page, programs, folder):
    """Type a page's `sh` examples into one shell, and return what they printed."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    environ = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "NEGOTIATOR_HOME": str(folder / "home"),
        "LANG": "C.UTF-8",
    }

    def shell(script):
        command = ["sh", "-ec", script]
        return subprocess.run(command, cwd=folder, env=environ, capture_output=True, text=True)

    try:
        done = shell("".join(examples(page, "sh")))
    finally:
        shell("negotiator stop --kill-jobs")
    assert done.returncode == 0, done.stderr
    return done.stdout
