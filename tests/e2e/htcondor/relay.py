"""Runs commands inside a pool's namespaces: one JSON line in, one out, until the input ends."""

import json
import subprocess
import sys

for line in sys.stdin:
    command, text = json.loads(line)
    try:
        done = subprocess.run(
            command, input=text, capture_output=True, errors="surrogateescape", timeout=90
        )
        answer = done.returncode, done.stdout, done.stderr
    except (OSError, subprocess.TimeoutExpired) as error:
        answer = 126, "", str(error)
    print(json.dumps(answer), flush=True)
