"""Record one negotiation cycle of the real condor_negotiator. Needs root and PyYAML.

Reads CASE_DIR/case.yaml and writes the other files of the case beside it. The
format is described in tests/matchmaker/recorded/README.md.

The collector, schedd and negotiator are real. Each slot is an advertised ad whose
address is a local socket that never answers, so a claim neither succeeds nor fails
during the cycle and the schedd does nothing of its own accord.
"""

import argparse
import json
import sys
from pathlib import Path

import yaml

from tools.record_scenario.cycle import record_once
from tools.record_scenario.recording import record


def main() -> None:
    """Record the case on the command line, or make one run of it if already inside a pool."""
    parser = argparse.ArgumentParser(
        prog="python -m tools.record_scenario", description=__doc__.splitlines()[0]
    )
    parser.add_argument("case_dir", type=Path)
    parser.add_argument("--log", type=Path, help="save the negotiator's log of the cycle here")
    parser.add_argument("--attempt", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    source = args.case_dir / "case.yaml"
    if not source.is_file():
        parser.error(f"{source} does not exist")
    case = yaml.safe_load(source.read_text())
    unknown = set(case) - {"description", "config", "slots", "jobs", "priorities", "pairs"}
    if unknown or not {"slots", "jobs"} <= set(case):
        parser.error(f"{source} needs slots and jobs; unknown keys: {sorted(unknown)}")
    if args.attempt is None:
        record(args.case_dir.resolve(), case, args.log)
    else:
        json.dump(record_once(case, args.attempt), sys.stdout)


if __name__ == "__main__":
    main()
