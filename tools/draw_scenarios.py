"""Write random cases for `record_scenario`: OUT_DIR/drawn-SEED/case.yaml for each seed.

Priorities and slot sizes are distinct, so that few decisions come down to a tie.
"""

import argparse
from pathlib import Path
from typing import Any

import yaml

from tools.draws import Draws

Tree = dict[str, Any]

GROUPS = ["a", "b", "c", "a.x", "a.y", "b.z", "a.x.k"]
#: Each setting, with its chance and its values.
KNOBS = {
    "NEGOTIATOR_CONSIDER_PREEMPTION": (0.35, ["false"]),
    "NEGOTIATOR_USE_SLOT_WEIGHTS": (0.15, ["false"]),
    "NEGOTIATOR_IGNORE_USER_PRIORITIES": (0.05, ["true"]),
    "NEGOTIATOR_MATCHLIST_CACHING": (0.05, ["false"]),
    "NEGOTIATOR_SLOT_POOLSIZE_CONSTRAINT": (0.07, ["Cpus < 4", "Fast =!= true"]),
    "NEGOTIATOR_SLOT_CONSTRAINT": (0.05, ["Fast =!= true"]),
    "NEGOTIATOR_PRE_JOB_RANK": (0.15, ["0", "Cpus", "RemoteOwner =?= undefined"]),
    "PREEMPTION_REQUIREMENTS": (
        0.45,
        [
            "true",
            "RemoteUserPrio > SubmitterUserPrio * 1.2",
            "SubmitterUserResourcesInUse < RemoteUserResourcesInUse",
            "SubmitterGroupResourcesInUse < SubmitterGroupQuota"
            " && RemoteGroupResourcesInUse > RemoteGroupQuota",
        ],
    ),
    "PREEMPTION_REQUIREMENTS_STABLE": (0.2, ["false"]),
    "DB_LIMIT": (0.7, ["1", "3", "4.5"]),
}
GROUP_KNOBS = {
    "GROUP_ACCEPT_SURPLUS": (0.5, ["true"]),
    "GROUP_AUTOREGROUP": (0.08, ["true"]),
    "NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION": (0.5, ["false"]),
    "NEGOTIATOR_STRICT_ENFORCE_QUOTA": (0.1, ["false"]),
    "NEGOTIATOR_USE_WEIGHTED_DEMAND": (0.1, ["false"]),
    "GROUP_QUOTA_ROUND_ROBIN_RATE": (0.2, ["1", "2.5"]),
    "GROUP_QUOTA_MAX_ALLOCATION_ROUNDS": (0.15, ["1", "2", "5"]),
}


class CaseDraws(Draws):
    """Draws the parts of one case from a seed."""

    def case(self) -> Tree:
        """Return the contents of a `case.yaml`."""
        groups = self.groups() if self.chance(0.75) else []
        users = [
            f"{self.choice(groups)}.u{number}" if groups and self.chance(0.85) else f"u{number}"
            for number in range(self.randint(2, 6))
        ]
        return {
            "description": "A random mix of policies, slots, jobs and priorities.",
            "config": "".join(f"{knob} = {value}\n" for knob, value in self.config(groups).items()),
            "slots": [s for n in range(self.randint(2, 5)) for s in self.machine(n, users)],
            "jobs": [self.job(user) for user in users for _ in range(self.choice([1, 1, 2, 3]))],
            "priorities": {user: self.account() for user in users},
        }

    def groups(self) -> list[str]:
        """Return the names of two or more groups, each after its parent."""
        groups = GROUPS[:2]
        for name in GROUPS[2:]:
            if self.chance(0.45) and name.rpartition(".")[0] in ["", *groups]:
                groups.append(name)
        return groups

    def config(self, groups: list[str]) -> Tree:
        """Return the values of some knobs, and the quotas of these groups."""
        knobs = KNOBS | (GROUP_KNOBS if groups else {})
        config = {
            k: self.choice(values) for k, (odds, values) in knobs.items() if self.chance(odds)
        }
        if groups:
            config["GROUP_NAMES"] = ", ".join(groups)
        for name, static in zip(groups, self.sample(range(1, 13), len(groups)), strict=True):
            if self.chance(0.35):
                config[f"GROUP_QUOTA_{name}"] = str(static)
            elif self.chance(0.9):
                config[f"GROUP_QUOTA_DYNAMIC_{name}"] = str(self.randint(5, 75) / 100)
            if self.chance(0.3):
                config[f"GROUP_ACCEPT_SURPLUS_{name}"] = self.choice(["true", "false"])
            if self.chance(0.08):
                config[f"GROUP_AUTOREGROUP_{name}"] = "true"
        return config

    def machine(self, number: int, users: list[str]) -> list[Tree]:
        """Return the entries under `slots` for one machine, which may run jobs of `users`."""
        slot: Tree = {"Memory": self.choice([2048, 4096]) + 16 * number}
        if self.chance(0.25):
            slot["Fast"] = True
        if self.chance(0.12):
            slot["Start"] = 'TARGET.Project =?= "x"'
        if self.chance(0.2):
            slot["Rank"] = 'TARGET.Project =?= "x"'
        running = {"submitter": self.choice(users)}
        if self.chance(0.15):
            running["concurrency_limits"] = "db"
        if self.chance(0.35):
            parent = {"type": "partitionable", "count": self.randint(1, 3)}
            parent |= {"Cpus": self.randint(3, 8), "consumption_policy": self.chance(0.7)}
            child = {"type": "dynamic", "Cpus": self.choice([1, 2]), "running": running}
            return [slot | parent] + [slot | child] * self.chance(0.4)
        slot |= {"count": self.randint(1, 6), "Cpus": self.choice([1, 1, 1, 2, 4])}
        return [slot | {"running": running} if self.chance(0.4) else slot]

    def job(self, user: str) -> Tree:
        """Return an entry under `jobs`: one cluster of this user's."""
        job: Tree = {"submitter": user, "count": self.randint(1, 10)}
        options = {
            "request_cpus": (0.3, [2, 2, 4]),
            "request_memory": (0.25, [700, 1500, 3000]),
            "+Project": (0.25, ['"x"']),
            "requirements": (0.1, ["TARGET.Fast =?= true"]),
            "rank": (0.15, ["TARGET.Memory", "TARGET.Cpus"]),
            "concurrency_limits": (0.15, ["db", "db:2"]),
            "priority": (0.15, [-1, 5]),
        }
        return job | {k: self.choice(v) for k, (odds, v) in options.items() if self.chance(odds)}

    def account(self) -> Tree:
        """Return a submitter's real priority, at times with a ceiling or a floor."""
        account: Tree = {"real": round(self.uniform(0.6, 20), 2)}
        for name, most in (("ceiling", 8), ("floor", 5)):
            if self.chance(0.1):
                account[name] = self.randint(1, most)
        return account


def write_case(out_dir: Path, seed: int) -> Path:
    """Write the case of a seed, and return its folder."""
    folder = out_dir / f"drawn-{seed:03}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.yaml").write_text(yaml.safe_dump(CaseDraws(seed).case(), sort_keys=False))
    return folder


def main() -> None:
    """Write a case for each seed on the command line."""
    parser = argparse.ArgumentParser(prog="python -m tools.draw_scenarios", description=__doc__)
    parser.add_argument("out_dir", type=Path, metavar="OUT_DIR")
    parser.add_argument("seeds", type=int, nargs="+", metavar="SEED")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        write_case(arguments.out_dir, seed)


if __name__ == "__main__":
    main()
