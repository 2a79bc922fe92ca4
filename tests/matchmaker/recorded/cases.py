"""Cycles recorded from the real HTCondor, packed one to a line.

`python -m tests.matchmaker.recorded.cases CASE_DIR...` adds cases that
`python -m tools.record_scenario` has written.
"""

import gzip
import json
import sys
from pathlib import Path

import pytest

PACK = Path(__file__).with_name("recorded.jsonl.gz")
INPUTS = ("case.yaml", "condor_config", "slots.ads", "jobs.ads", "accounting.ads")
ABOUT_THE_RECORDING = ("htcondor_version", "runs", "unstable")


def read_cases():
    with gzip.open(PACK, "rt") as file:
        return {case["name"]: case for case in map(json.loads, file)}


def read_folder(folder):
    expected = json.loads((folder / "expected.json").read_text())
    return {
        "name": folder.name,
        "files": {name: (folder / name).read_text() for name in INPUTS},
        "expected": {k: v for k, v in expected.items() if k not in ABOUT_THE_RECORDING},
    }


def unpack(case, folder):
    for name, text in case["files"].items():
        (folder / name).write_text(text)
    return folder


def differences(expected, actual, path=""):
    """Compare the fields that were recorded; one that is absent differed between runs."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            yield from differences(value, actual.get(key, "absent"), f"{path}/{key}")
    elif actual != (pytest.approx(expected, abs=0.001) if type(expected) is float else expected):
        yield f"{path}: HTCondor {expected}, ours {actual}"


if __name__ == "__main__":
    cases = read_cases() if PACK.exists() else {}
    cases |= {Path(folder).name: read_folder(Path(folder)) for folder in sys.argv[1:]}
    lines = "".join(json.dumps(cases[name]) + "\n" for name in sorted(cases))
    PACK.write_bytes(gzip.compress(lines.encode(), mtime=0))
