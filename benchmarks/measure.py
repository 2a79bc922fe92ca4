"""What one of our commands costs."""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any


def measure(*words: object, **options: Any) -> tuple[float, int, Any]:
    """Return the CPU seconds and peak MiB of the whole command, and what `--json` printed."""
    seconds, mib, output = cost_of("-m", "negotiator", *words, "--json", **options)
    return seconds, mib, json.loads(output)


def cost_of(*arguments: object, **options: Any) -> tuple[float, int, bytes]:
    """Return the CPU seconds, peak MiB and output of Python, run with `Popen`'s options."""
    return cost_of_program([sys.executable, *map(str, arguments)], **options)


def cost_of_program(command: list[str], **options: Any) -> tuple[float, int, bytes]:
    """Return the CPU seconds, peak MiB and output of any program."""
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, **options)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        if status:
            sys.exit(f"`{' '.join(command)}` failed")
        output.seek(0)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024, output.read()
