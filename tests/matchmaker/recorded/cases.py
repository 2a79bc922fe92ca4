"""Cycles recorded from the real HTCondor, packed one to a line.

`python -m tests.matchmaker.recorded.cases CASE_DIR...` adds cases that
`python -m tools.record_scenario` has written.
"""

import gzip
import json
import sys
from pathlib import Path

from tools.compare_scenarios import expected_in

PACK = Path(__file__).with_name("recorded.jsonl.gz")
INPUTS = ("case.yaml", "condor_config", "slots.ads", "jobs.ads", "accounting.ads")


def read_cases():
    with gzip.open(PACK, "rt") as file:
        return {case["name"]: case for case in map(json.loads, file)}


def read_folder(folder):
    return {
        "name": folder.name,
        "files": {name: (folder / name).read_text() for name in INPUTS},
        "expected": expected_in(folder),
    }


def unpack(case, folder):
    for name, text in case["files"].items():
        (folder / name).write_text(text)
    return folder


if __name__ == "__main__":
    cases = read_cases() if PACK.exists() else {}
    cases |= {Path(folder).name: read_folder(Path(folder)) for folder in sys.argv[1:]}
    lines = "".join(json.dumps(cases[name]) + "\n" for name in sorted(cases))
    PACK.write_bytes(gzip.compress(lines.encode(), mtime=0))
