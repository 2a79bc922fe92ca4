"""Starting a throw-away pool of the real HTCondor, and talking to it from inside."""

import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tools.ads import Ad, format_ads, parse_ads

WITH_POOL = Path(__file__).resolve().with_name("with-htcondor-pool")
LOOPBACK = "127.0.0.1"
COLLECTOR_PORT = 9618
UPDATE_STARTD_AD = 0
INVALIDATE_STARTD_ADS = 13
RESCHEDULE = 421


@contextmanager
def command_in_new_pool(config: str, module: str, keep: Path | None = None) -> Iterator[list[str]]:
    """Yield the command that runs a Python module inside a new pool with these extra settings.

    The pool's logs and spool are left in `keep`, if that is given.
    """
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(config)
        file.flush()
        options = ["-c", file.name, *(["-k", str(keep)] if keep else [])]
        yield [str(WITH_POOL), *options, sys.executable, "-m", module]


def pool_folder() -> Path:
    """Return the folder that holds the `log`, `spool` and `work` of the surrounding pool."""
    return Path(os.environ["POOL_DIR"])


def run(*command: str, stdin: str | None = None) -> str:
    """Return what a command prints, or exit with its output if it fails."""
    done = subprocess.run(command, input=stdin, text=True, capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def query(*command: str) -> list[Ad]:
    """Return the ads that one of HTCondor's tools prints with `-long`."""
    return list(parse_ads(run(*command, "-long").splitlines()))


def wait_for(what: str, condition: Callable[[], object], timeout: float = 60) -> None:
    """Poll until `condition` holds, or exit after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"timed out waiting for {what}")
        time.sleep(0.15)


def write_to_spool(name: str, records: Iterable[str]) -> None:
    """Write a daemon's log of records into the pool's spool, and give it to the spool's owner."""
    spool = pool_folder() / "spool"
    with (spool / name).open("w") as file:
        file.writelines(records)
    shutil.chown(spool / name, spool.owner(), spool.group())


def send_command(port: int, command: int) -> None:
    """Send a command without ads straight to a daemon of the pool."""
    with socket.create_connection((LOOPBACK, port)) as daemon:
        daemon.sendall(encode_command(command))


def advertise_slots(slots: Iterable[tuple[Ad, Ad]], timeout: float = 60) -> int:
    """Send each slot's public and private ad to the collector, and return how many it was sent.

    This returns once the collector has the last. 23.9's `condor_advertise` cannot send private ads.
    """
    sent = 0
    with socket.create_connection((LOOPBACK, COLLECTOR_PORT)) as collector:
        for public, private in slots:
            collector.sendall(encode_command(UPDATE_STARTD_AD, public, private))
            sent += 1
        if sent:
            last = ("-constraint", f"Name == {public['Name']}", "-attributes", "Name")
            wait_for("the slot ads", lambda: query("condor_status", *last), timeout)
    return sent


def advertise_submitters(ads: list[Ad], constraint: str, timeout: float = 60) -> None:
    """Send submitter ads to the collector, and wait until as many of its ads meet `constraint`."""
    run("condor_advertise", "-multiple", "UPDATE_SUBMITTOR_AD", stdin=format_ads(ads))
    status = ("condor_status", "-submitters", "-constraint", constraint)
    wait_for("the copied submitter ads", lambda: len(query(*status)) == len(ads), timeout)


def finished_cycle(age: int = 0, timeout: float = 60) -> Ad:
    """Return the negotiator's ad, once it reports `age` cycles before its latest."""
    status = ("condor_status", "-negotiator", "-constraint", f"LastNegotiationCycleEnd{age} > 0")
    wait_for("a negotiation cycle", lambda: query(*status), timeout)
    return query(*status)[0]


def encode_command(command: int, *ads: Ad) -> bytes:
    """Encode one message. Each ad is a count, its assignments, and two empty type names."""
    body = struct.pack(">q", command)
    for ad in ads:
        assignments = "".join(f"{name} = {value}\0" for name, value in ad.items())
        body += struct.pack(">q", len(ad)) + assignments.encode() + b"\0\0"
    return struct.pack(">?I", True, len(body)) + body
