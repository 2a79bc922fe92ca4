"""A throw-away HTCondor pool, driven as an administrator and a user would drive it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from negotiator.expr import parseAds
from tests.support import ROOT

TOOLS = ROOT / "tools"
NEGOTIATOR = str(Path(sys.executable).with_name("negotiator"))
DAEMON = str(Path(sys.executable).with_name("negotiator-daemon"))
OURS = f"NEGOTIATOR = {DAEMON}\n"
PATIENCE = 25

#: HTCondor 25's template leaves the order of the methods alone, and by FS a daemon is not `condor`.
SECURE = """
use SECURITY : get_htcondor_idtokens
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, FS
ALLOW_WRITE = $(ALLOW_WRITE) bin@example
"""
#: Only how soon things happen differs from HTCondor's defaults.
QUICK = """
NEGOTIATOR_INTERVAL = 1
SCHEDD_INTERVAL = 1
UPDATE_INTERVAL = 1
POLLING_INTERVAL = 1
MASTER_BACKOFF_CONSTANT = 1
MASTER_BACKOFF_CEILING = 1
MASTER_NEW_BINARY_DELAY = 1
"""


class Result(NamedTuple):
    status: int
    output: str
    errors: str


class RealPool:
    def __init__(self, folder, relay, settings):
        self.folder, self._relay, self.settings = folder, relay, settings

    def attempt(self, *command, stdin=""):
        print(json.dumps([list(map(str, command)), stdin]), file=self._relay.stdin, flush=True)
        answer = self._relay.stdout.readline()
        assert answer, "the pool did not start, or has ended"
        return Result(*json.loads(answer))

    def run(self, *command, stdin=""):
        result = self.attempt(*command, stdin=stdin)
        assert result.status == 0, f"{command}: {result}\n{self.log()[-3000:]}"
        return result.output

    def ads(self, *command):
        return json.loads(self.run(*command, "-json") or "[]")

    def log(self, name="NegotiatorLog"):
        path = self.folder / "log" / name
        return path.read_text() if path.exists() else ""

    def until(self, look, wanted=True, patience=PATIENCE):
        """Wait until `look` gives `wanted`, or anything true, and return that."""
        deadline = time.monotonic() + patience
        while (seen := look()) != wanted and not (wanted is True and seen):
            assert time.monotonic() < deadline, f"{seen} is not {wanted}\n{self.log()[-3000:]}"
            time.sleep(0.25)
        return seen

    def negotiator(self):
        return next(iter(self.ads("condor_status", "-negotiator")), {})

    def cycles(self, count=2):
        """Wait for that many cycles to begin and end, and return the negotiator's ad."""
        since = int(time.time())
        return self.until(
            lambda: (
                (ad := self.negotiator()).get(f"LastNegotiationCycleTime{count - 1}", 0) > since
                and ad
            )
        )

    def write_settings(self, text):
        (self.folder / "extra.config").write_text(self.settings + text)

    def configure(self, text):
        """Replace what a test has added to the settings, and wait for our negotiator to read it."""
        readings = self._readings()
        self.write_settings(text)
        self.run("condor_reconfig")
        self.until(lambda: self._readings() > readings)

    def _readings(self):
        return self.log().count("Reconfigured") + self.log().count("reconfig failed")

    def submit(self, submitter, count, *lines, schedd=None):
        text = "\n".join(
            [
                "cmd = /bin/sleep",
                "args = 1d",
                f'+AccountingGroup = "{submitter}"',
                *lines,
                f"queue {count}\n",
            ]
        )
        self.run("as-user", "condor_submit", *(["-name", schedd] if schedd else []), stdin=text)

    def jobs(self, *attributes):
        names = ",".join(["AccountingGroup", "JobStatus", *attributes])
        result = self.attempt("condor_q", "-global", "-allusers", "-json", "-attributes", names)
        # Each schedd's jobs are a list of their own.
        return json.loads(result.output.replace("]\n[", ",")) if "{" in result.output else []

    def running(self):
        return dict(Counter(job["AccountingGroup"] for job in self.jobs() if job["JobStatus"] == 2))

    def settles_at(self, running):
        """Wait for exactly these jobs to run, and see that further cycles add none."""
        self.until(self.running, running)
        ad = self.cycles(3)
        assert self.running() == running
        assert ad["LastNegotiationCycleMatches0"] == 0
        return ad

    def wait_for_claims(self):
        """Let a cycle see the running jobs' slots, or it would go on awaiting them."""
        claimed = ("condor_status", "-constraint", 'State == "Claimed"', "-af", "Name")
        self.until(lambda: len(self.run(*claimed).split()), sum(self.running().values()))
        self.cycles(1)

    def accounts(self, *tool):
        text = self.run(*tool or ["condor_userprio"], "-allusers", "-long", "-modular")
        return {ad["Name"]: ad for ad in parseAds(text)}

    def clear(self):
        for schedd in self.run("condor_status", "-schedd", "-af", "Name").split():
            self.attempt("as-user", "condor_rm", "-name", schedd, "-all")
        in_use = 'State != "Unclaimed" || DynamicSlot =?= true'
        self.until(
            lambda: (
                not self.jobs()
                and not self.run("condor_status", "-constraint", in_use, "-af", "Name")
            )
        )


@contextmanager
def real_pool(settings):
    if os.geteuid() != 0:
        pytest.skip("a real pool needs root")
    if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]).returncode:
        pytest.skip("a real pool needs namespaces of its own, which this machine does not allow")
    # Not under pytest's folder, which other accounts cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="pool-"))
    settings = SECURE + QUICK + settings
    (folder / "first.config").write_text(settings)
    command = [
        TOOLS / "with-htcondor-pool",
        "-c",
        folder / "first.config",
        "-k",
        folder,
        sys.executable,
        Path(__file__).with_name("relay.py"),
    ]
    try:
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as relay:
            pool = RealPool(folder, relay, settings)
            # As HTCondor's installer does. Root's tools use this token, and so may a daemon.
            token = pool.run("condor_token_create", "-identity", "condor@127.0.0.1")
            (folder / "tokens.d/condor").touch(0o600)
            (folder / "tokens.d/condor").write_text(token)
            yield pool
    finally:
        shutil.rmtree(folder, ignore_errors=True)
