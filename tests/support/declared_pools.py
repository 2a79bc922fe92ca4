"""Saved pools of declared hosts, whose jobs come from `submit --dry-run`."""

import json

from negotiator.expr.forms import format_long, parse_ads
from tests.support.saved_pools import json_of, run


class Site:
    def __init__(self, folder, text):
        self.folder, self._jobs = folder, []
        (folder / "pool.yaml").write_text(text)

    def submit(self, *flags, on=None):
        """With `on`, the jobs are running on that host."""
        config = self.folder / "pool.yaml"
        cluster = len({job["ClusterId"] for job in self._jobs}) + 1
        changes = {"ClusterId": cluster} | ({"JobStatus": 2, "RemoteHost": on} if on else {})
        text = run("submit", "--dry-run", "--config", config, *flags, "--", "true").stdout
        self._jobs += [job.overlay(changes) for job in parse_ads(text)]
        (self.folder / "jobs.ads").write_text(format_long(self._jobs))
        return self

    def cycle(self):
        return json_of("cycle", self.folder)

    def started(self):
        return sorted(job for job, slot in self.cycle()["pairs"].items() if slot)

    def why(self, job):
        return json.loads(run("why", job, "--from", self.folder, "--json").stdout)["reasons"]
