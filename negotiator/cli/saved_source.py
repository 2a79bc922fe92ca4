"""A saved pool as the source of a report."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, starmap
from pathlib import Path
from typing import Any
from weakref import proxy

from negotiator.accountant.ads import split_accounts
from negotiator.cli.output import ProgressReport, progress, warn
from negotiator.config.configuration import Configuration
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.forms import read_ads
from negotiator.expr.parser import parse
from negotiator.model import attributes as attr
from negotiator.model.ads import all_of, jobs_named, matching, string
from negotiator.model.references import expressions_in, hides_scopes
from negotiator.pools.saved import SavedPool
from negotiator.pools.saved.runs import Run, alike_in, selected
from negotiator.pools.source import RUN_ATTRIBUTES, AdKind, JobRun, PoolState, Source


class SavedSource(Source):
    """A saved pool that shows progress and warnings as its files are read."""

    def __init__(
        self,
        folder: Path | None,
        now: float | None = None,
        overrides: Mapping[str, str] | None = None,
        **files: Any,
    ) -> None:
        self._now = now
        self._warned = 0
        self._report: ProgressReport | None = None
        # With no ring of references, the files' text is freed as soon as the source is dropped.
        advance = partial(SavedSource._advance, proxy(self))
        self._pool = SavedPool.open(folder, overrides=overrides, progress=advance, **files)

    def ads(
        self, kind: AdKind, constraint: str | None = None, projection: Sequence[str] | None = None
    ) -> Iterable[ClassAd]:
        """Return the ads that match. Kinds that were not saved are worked out."""
        if kind is AdKind.JOB:
            return self.jobs([], constraint, projection)
        with self._reading():
            if kind is AdKind.SLOT and projection is not None:
                self._pool.load_in_slots(projection, [parse(constraint)] if constraint else [])
                ads: Iterable[ClassAd] = (slot.ad for slot in self._pool.slots)
            else:
                ads = self._ads(kind)
            return list(matching(ads, constraint, self.now()))

    def jobs(
        self, named: Sequence[str], constraint: str | None, projection: Sequence[str] | None
    ) -> Iterable[ClassAd]:
        """Return the named jobs that match, whole."""
        return [ad for run in self._runs(named, constraint) for ad in run.ads()]

    def job_runs(self, named: Sequence[str], constraint: str | None) -> Iterable[JobRun]:
        """Return the named jobs that match, in runs of those that follow one another."""
        return starmap(JobRun, alike_in(self._runs(named, constraint), RUN_ATTRIBUTES))

    def load_in_slots(self, names: Sequence[str], jobs: Sequence[ClassAd] = ()) -> None:
        """Load these attributes of the slots, and all that any expression of the jobs mentions."""
        attributes = [job.attributes for job in jobs]
        with self._reading():
            if any(map(hides_scopes, attributes)):
                self._ads(AdKind.SLOT)
            expressions = expressions_in(chain.from_iterable(map(dict.values, attributes)))
            self._pool.load_in_slots(names, list(expressions))

    def configuration(self) -> Configuration:
        """Return the configuration that was saved with the pool, or named in its place."""
        return self._pool.configuration

    def state(self, configuration: Configuration | None = None) -> PoolState:
        """Return the saved pool under its own policy, or under that of `configuration`."""
        with self._reading():
            policy = (configuration or self._pool.configuration).policy
            snapshot = self._pool.snapshot(policy, self.now())
            return PoolState(policy, snapshot, self._pool.ledger, self.now())

    def now(self) -> float:
        """Return the time that was given, or else that of the save.

        So `time()` in an expression gives what it gave then.
        """
        if self._now is None:
            self._now = self._pool.now
        return self._now

    def check_one_negotiator(self) -> None:
        """Raise an error if the saved accounts are those of several negotiators."""
        with self._reading():
            saved = split_accounts(self._pool.accounting_ads)
        negotiators = sorted({string(ad, "negotiatorname") for ad in saved} - {""})
        counts = Counter(string(ad, "name") for ad in saved)
        if len(negotiators) > 1:
            cause = f"these are the accounts of several negotiators: {', '.join(negotiators)}"
        elif twice := next((name for name, count in counts.items() if count > 1), None):
            cause = f"{twice} is listed twice, as among the accounts of several negotiators"
        else:
            return
        way_out = "Save those of one with `condor_userprio -name NAME -allusers -long`"
        raise NegotiatorError(f"{cause}. {way_out}", Location(str(self._pool.files.accounting)))

    def _runs(self, named: Sequence[str], constraint: str | None) -> Iterable[Run]:
        wanted = all_of([jobs_named(named), constraint])
        with self._reading():
            runs: Iterable[Run] = self._pool.job_runs()
            now = self.now()
        # A question about `ProcId` is put to each job, so first leave out the other clusters.
        clusters = jobs_named([re.sub(r"^([0-9]+)\.[0-9]*$", r"\1", word) for word in named])
        return selected(selected(runs, clusters, now), wanted, now)

    def _ads(self, kind: AdKind) -> Iterable[ClassAd]:
        match kind:
            case AdKind.JOB:
                return self._pool.job_ads
            case AdKind.SLOT:
                return self._pool.slot_ads
            case AdKind.ACCOUNTING:
                return self._accounting_ads()
            case AdKind.SUBMITTER:
                from negotiator.reports.submitters import submitter_ads

                runs = alike_in(self._pool.job_runs(), attr.names(attr.Use.ENQUEUE))
                return submitter_ads(starmap(JobRun, runs), machine="")
            case AdKind.NEGOTIATOR:
                return self._negotiator_ads()

    def _accounting_ads(self) -> list[ClassAd]:
        """Work the ads out afresh if all that takes was saved, and else give those that were."""
        from negotiator.analysis.accounts import measure_accounts
        from negotiator.reports.accounting import accounting_ads

        files = self._pool.files
        saved = split_accounts(self._pool.accounting_ads)
        lacks_policy = not files.config and any(ad.flag("isaccountinggroup") for ad in saved)
        if saved and (lacks_policy or not (files.jobs and (files.slots or files.config))):
            return saved
        pool, snapshot = self._pool, self._pool.snapshot(now=self.now())
        return accounting_ads(measure_accounts(pool.policy, snapshot, pool.ledger, self.now()))

    def _negotiator_ads(self) -> list[ClassAd]:
        """Give the ad that was saved or, without one, the ad that a cycle would now leave."""
        if saved := self._pool.files.negotiator:
            return list(read_ads(saved))
        from negotiator.matchmaker.cycle import run_cycle
        from negotiator.pools.cycle_record import Stopwatch, record_cycle
        from negotiator.reports.negotiator_ad import negotiator_ad

        pool, stopwatch = self._pool, Stopwatch()
        snapshot = pool.snapshot(now=self.now())
        outcome = run_cycle(pool.policy, snapshot, pool.ledger, self.now(), on_phase=stopwatch)
        identity = {"Name": "saved", "MyCurrentTime": int(self.now())}
        return [negotiator_ad([record_cycle(outcome, stopwatch)], identity)]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with progress() as self._report:
            yield
        self._report = None
        warn(self._pool.warnings[self._warned :])
        self._warned = len(self._pool.warnings)

    def _advance(self, name: str, done: int, size: int) -> None:
        if self._report:
            self._report(f"Reading {name}", done, size)
