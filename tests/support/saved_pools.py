"""Small saved pools, and the command run on them."""

import json
from pathlib import Path

from click.testing import CliRunner

from negotiator.cli.main import main
from negotiator.expr import ClassAd, ExprTree
from negotiator.expr.forms import format_long

NOW = 1_800_000_000
HALVES = "GROUP_NAMES = a, b\nGROUP_QUOTA_DYNAMIC_a = 0.5\nGROUP_QUOTA_DYNAMIC_b = 0.5\n"
FITS_NOWHERE = ExprTree("TARGET.HasUnicorn")


class Pool:
    """A builder: `Pool(config).slots(4).idle("a.ann", 6).save(folder)`."""

    def __init__(self, config=""):
        self.config = config
        self._slots, self._jobs, self._accounts = [], [], []
        self._cluster = 0

    def slots(self, count, **attributes):
        for _ in range(count):
            host = f"node{len(self._slots) + 1}"
            slot = {"Name": f"slot1@{host}", "Machine": host, "State": "Unclaimed", "Cpus": 1}
            slot |= {"Memory": 2048, "Disk": 10**6, "Arch": "X86_64", "OpSys": "LINUX"}
            slot |= {"Activity": "Idle", "MyCurrentTime": NOW, "Rank": 0, "HasFileTransfer": True}
            self._slots.append(slot | attributes)
        return self

    def idle(self, submitter, count, **attributes):
        self._cluster += 1
        for proc in range(count):
            job = {"ClusterId": self._cluster, "ProcId": proc, "JobStatus": 1, "Owner": "bin"}
            job |= {"User": "bin@example", "AccountingGroup": submitter, "QDate": NOW - 600}
            self._jobs.append(job | {"Cmd": "/bin/sleep", "Args": "1d"} | attributes)
        return self

    def running(self, submitter, count):
        self.idle(submitter, count, JobStatus=2, JobCurrentStartDate=NOW - 90)
        for job in self._jobs[-count:]:
            claim = {"State": "Claimed", "Activity": "Busy", "CurrentRank": 0}
            claim |= {"RemoteUser": "bin@example", "AccountingGroup": f"{submitter}@example"}
            self.slots(1, JobId=f"{job['ClusterId']}.{job['ProcId']}", **claim)
            job["RemoteHost"] = self._slots[-1]["Name"]
        return self

    def account(self, name, **attributes):
        self._accounts.append({"Name": name, "IsAccountingGroup": "@" not in name} | attributes)
        return self

    def save(self, folder: Path) -> Path:
        files = {"slots": self._slots, "jobs": self._jobs, "accounting": self._accounts}
        for name, ads in files.items():
            (folder / f"{name}.ads").write_text(format_long(map(ClassAd, ads)), encoding="utf-8")
        (folder / "condor_config").write_text(self.config, encoding="utf-8")
        return folder


def campus() -> Pool:
    """A hundred groups on three levels, with borrowers, lenders and jobs that fit nowhere."""
    faculties = ["arts", "biology", "chemistry", "medicine", "physics"]
    labs = [
        f"{faculty}.dept{d}.lab{n}" for faculty in faculties for d in range(4) for n in range(4)
    ]
    departments = sorted({lab.rpartition(".")[0] for lab in labs})
    quotas = dict.fromkeys(faculties, 0.2) | dict.fromkeys([*departments, *labs], 0.25)
    config = f"GROUP_NAMES = {', '.join(quotas)}\nGROUP_ACCEPT_SURPLUS = true\n"
    config += "".join(f"GROUP_QUOTA_DYNAMIC_{name} = {quota}\n" for name, quota in quotas.items())
    pool = Pool(config)
    for number, lab in enumerate(labs):
        if running := number * 7 % 9:
            pool.running(f"{lab}.ann", running)
        if idle := number * 5 % 4 * 3:
            pool.idle(f"{lab}.ben", idle)
    return pool.slots(12).idle(f"{labs[0]}.cy", 7, Requirements=FITS_NOWHERE)


def run(*words, status=0):
    result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def json_of(*words):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(*words, "--json").stdout, parse_constant=refuse)


def row(text, name):
    """Return the words after `name` in the first line that has it as a word."""
    words = next(line.split() for line in text.splitlines() if name in line.split())
    return words[words.index(name) + 1 :]
