"""Running a case several times, and writing down what all the runs agree on."""

import json
import sys
from pathlib import Path

from tools.real_pool import (
    command_in_new_pool,
    run,
)
from tools.record_scenario.case import Tree, group_names
from tools.record_scenario.ties import group_sort_setting

MIN_RUNS, EXTRA_RUNS_IF_TIED = 3, 3

HARNESS_CONFIG = """
DAEMON_LIST = MASTER COLLECTOR SCHEDD
USE_SHARED_PORT = false
SEC_USE_FAMILY_SESSION = false
ARCH = X86_64
SEC_DAEMON_AUTHENTICATION = PREFERRED
SEC_DAEMON_ENCRYPTION = OPTIONAL
SEC_DAEMON_INTEGRITY = OPTIONAL
SCHEDD_SEND_RESCHEDULE = false
SCHEDD_MIN_INTERVAL = 0
SCHEDD_DEBUG = D_FULLDEBUG
MAX_DEFAULT_LOG = 1 Gb
MAX_NEGOTIATOR_LOG = 1 Gb
NEGOTIATOR_DEBUG = D_FULLDEBUG D_MATCH
NEGOTIATOR_SUBMITTER_CONSTRAINT = ScheddName == "snapshot"
NEGOTIATOR_UPDATE_AFTER_CYCLE = true
NEGOTIATOR_INTERVAL = 1000000
NEGOTIATOR_MIN_INTERVAL = 0
NEGOTIATOR_CYCLE_DELAY = 0
PRIORITY_HALFLIFE = 1e30
"""


def record(directory: Path, case: Tree, log: Path | None) -> None:
    """Write a case's input files and `expected.json` into its directory.

    If the first runs disagree, more follow, so that every submitter and group wins some tie.
    """
    runs = [record_in_new_pool(directory, case, attempt) for attempt in range(MIN_RUNS)]
    first = runs[0]
    if any(other["expected"] != first["expected"] for other in runs):
        rivals = max(len(first["expected"]["matches"]), len(group_names(case)))
        more = range(MIN_RUNS, max(2 * rivals, MIN_RUNS + EXTRA_RUNS_IF_TIED))
        runs += [record_in_new_pool(directory, case, attempt) for attempt in more]
    if any(other["files"] != first["files"] for other in runs):
        sys.exit("the input files differ between runs")
    dropped: list[str] = []
    expected = agreed([each["expected"] for each in runs], dropped)
    expected |= {"runs": len(runs), "unstable": dropped}
    for name, content in first["files"].items():
        (directory / name).write_text(content)
    (directory / "expected.json").write_text(json.dumps(expected, indent=2) + "\n")
    if log:
        log.write_text(first["log"])
    print(f"{directory.name}: {len(runs)} runs, {len(dropped)} unstable fields")


def record_in_new_pool(directory: Path, case: Tree, attempt: int) -> Tree:
    """Start a pool, and return what `record_once` returns inside it."""
    config = case.get("config", "") + HARNESS_CONFIG + group_sort_setting(case, attempt)
    with command_in_new_pool(config, "tools.record_scenario") as command:
        recording: Tree = json.loads(run(*command, str(directory), f"--attempt={attempt}"))
    return recording


def agreed(results: list[Tree], dropped: list[str], path: str = "") -> Tree:
    """Return the fields that are equal in all results, and add the others' paths to `dropped`."""
    common = {}
    for key, first in results[0].items():
        values = [result[key] for result in results]
        if all(value == first for value in values):
            common[key] = first
        elif isinstance(first, dict):
            if part := agreed(values, dropped, f"{path}{key}/"):
                common[key] = part
        else:
            dropped.append(f"{path}{key}")
    return common
