"""A saved pool's policy, snapshot and ledger. No file is read until something in it is wanted."""

import time
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Self

from negotiator.accountant.ads import ledger_from_ads
from negotiator.accountant.ledger import Ledger
from negotiator.config.configuration import Configuration
from negotiator.config.load import load_config
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.forms import read_ads
from negotiator.expr.nodes import Node
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use
from negotiator.model.autoclusters import Significance, schedd_of
from negotiator.model.claims import Claim, claims_on
from negotiator.model.jobs import Submitter
from negotiator.model.references import ReferenceFinder
from negotiator.model.slots import Slot
from negotiator.model.snapshot import Snapshot
from negotiator.policy.policy import Policy
from negotiator.pools.saved.files import PoolFiles
from negotiator.pools.saved.job_file import Progress, read_runs
from negotiator.pools.saved.queue import SavedQueue, queue_of
from negotiator.pools.saved.runs import Run
from negotiator.pools.saved.sparse import complete_slot, slot_warning
from negotiator.pools.saved.version import saved_version

if TYPE_CHECKING:
    from negotiator.lazy_ads.ads import LazyAds

_SAVE_SLOTS = "condor_status -long"
_SAVE_JOBS = "condor_q -global -allusers -long"

#: Seconds by which one slot's clock may lead the median.
_MOST_SKEW = 86400


class SavedPool:
    """A pool read from files: its policy, snapshot and ledger. Make one with `open`."""

    def __init__(
        self,
        files: PoolFiles,
        load: Callable[[], Configuration],
        progress: Callable[[str, int, int], object] | None = None,
        lean: bool = False,
    ) -> None:
        self.files = files
        self._lean = lean
        self._wants_whole_slots = False
        self._load = load
        self._progress = progress
        self._warnings: dict[str, None] = {}
        self._job_runs: Sequence[Run] | None = None

    @classmethod
    def open(
        cls,
        folder: Path | str | None = None,
        *,
        slots: Path | None = None,
        jobs: Path | None = None,
        accounting: Path | None = None,
        config: Path | None = None,
        allow_commands: bool = False,
        overrides: Mapping[str, str] | None = None,
        progress: Callable[[str, int, int], object] | None = None,
        lean: bool = False,
    ) -> Self:
        """Open the pool in `folder`. A file that is named takes the place of the folder's own.

        `overrides` are settings that win over the configuration's. `progress` is told the name of
        the file that is being read, how much of it has been, and its size.

        The slots and requests of a `lean` pool may lack the attributes that no cycle on its
        snapshots reads. It loads sooner, and is smaller.
        """
        folder = None if folder is None else Path(folder)
        files = PoolFiles.find(folder, slots=slots, jobs=jobs, accounting=accounting, config=config)

        def load() -> Configuration:
            return load_config(
                files.config,
                allow_commands=allow_commands,
                overrides=overrides or {},
                directory=files.config.parent if files.config else None,
                version=saved_version(files),
            )

        return cls(files, load, progress, lean)

    @cached_property
    def configuration(self) -> Configuration:
        """The pool's configuration, with any overrides."""
        configuration = self._load()
        self._warn(*configuration.warnings)
        return configuration

    @property
    def policy(self) -> Policy:
        """The policy that the configuration sets."""
        return self.configuration.policy

    @property
    def warnings(self) -> list[str]:
        """What was amiss in the files that have been read so far."""
        return list(self._warnings)

    @property
    def ledger(self) -> Ledger:
        """The accounts in the accounting file, less those that are damaged."""
        return self._ledger_and_errors[0]

    @cached_property
    def _ledger_and_errors(self) -> tuple[Ledger, dict[str, str]]:
        errors: dict[str, str] = {}
        source = str(self.files.accounting)
        ledger = ledger_from_ads(self.accounting_ads, self.policy, source, errors)
        self._warn(*(f"{source}: account {n} is set aside: {why}" for n, why in errors.items()))
        return ledger, errors

    @cached_property
    def accounting_ads(self) -> list[ClassAd]:
        """The ads of the accounting file; none if there is no such file."""
        return list(self._read(self.files.accounting)) if self.files.accounting else []

    @cached_property
    def job_ads(self) -> list[ClassAd]:
        """Every ad in the file of jobs, whole, whatever the job's status."""
        return [ad for run in self.job_runs() for ad in run.ads()]

    def job_runs(self) -> Sequence[Run]:
        """Return every job in the file, in runs. They are kept, and serve later snapshots too."""
        if self._job_runs is None:
            self._job_runs = list(self._read_jobs())
        return self._job_runs

    @property
    def slot_ads(self) -> list[ClassAd]:
        """The ad of each slot, whole even in a lean pool."""
        self._wants_whole_slots = True  # Unless they have been read, the plain reader is quicker.
        if self._lazy_ads:
            self._lazy_ads.load_all()
        return [slot.ad for slot in self.slots]

    def load_in_slots(self, names: Iterable[str], expressions: Sequence[Node] = ()) -> None:
        """Give a lean pool's slots these attributes, and all that they and the expressions read."""
        if self._lazy_ads:
            self._lazy_ads.load(map(str.lower, names), expressions)

    @property
    def slots(self) -> Sequence[Slot]:
        """The saved slots or, without a file of them, those of the declared hosts."""
        clock = Evaluator(self.now, user_maps=self.policy.user_maps)
        return clock.keep_time(self._slots_and_claims, self.policy)[0]

    @cached_property
    def saved_at(self) -> float | None:
        """The latest `MyCurrentTime` of the slots, if any. One far ahead of most is ignored.

        Of a cycle that `shadow` has saved, it is when that began.
        """
        if self.files.advertised and self.files.negotiator:
            for negotiator_ad in read_ads(self.files.negotiator):
                if began := negotiator_ad.number("LastNegotiationCycleTime0"):
                    return float(began)
        times: list[float] = sorted(
            filter(None, [ad.number(attr.MY_CURRENT_TIME) for ad in self._slot_ads])
        )
        if not times:
            return None
        median = times[(len(times) - 1) // 2]
        return times[bisect(times, median + _MOST_SKEW) - 1]

    @cached_property
    def now(self) -> float:
        """The time of the save, by the slots or else the first job. Without one, the real time."""
        if self.saved_at:
            return self.saved_at
        first = None
        if path := self.files.jobs:
            runs = read_runs(path) if path.is_file() else self.job_runs()  # A pipe is read once.
            first = next((run.template.ad for run in runs), None)
        return (first and first.number(attr.SERVER_TIME)) or time.time()

    def snapshot(self, policy: Policy | None = None, now: float | None = None) -> Snapshot:
        """Return the pool as it was saved. `now` is only what `time()` gives in its ads."""
        policy = policy or self.policy
        clock = Evaluator(self.now if now is None else now, user_maps=policy.user_maps)
        return clock.keep_time(self._snapshot, policy)

    def _snapshot(self, policy: Policy) -> Snapshot:
        snapshot = self._from_slots_and_jobs(policy)
        if self.files.advertised is None:
            return snapshot
        from negotiator.pools.htcondor.queues import as_advertised

        if self._lazy_ads:
            self._lazy_ads.load(attr.names(Use.DELIVER))
        ads = self._read(self.files.advertised)
        return as_advertised(snapshot.slots, ads, snapshot.submitters, policy, self.now)

    def _from_slots_and_jobs(self, policy: Policy) -> Snapshot:
        slots, claims = self._slots_and_claims(policy)
        if self._lazy_ads is None:
            return Snapshot(slots, claims, self._submitters(policy, slots, claims))
        from negotiator.lazy_ads import projection

        projection.load_for_policy(self._lazy_ads, policy, self.ledger)
        submitters = self._submitters(
            policy, slots, claims, projection.LazyReferenceFinder(self._lazy_ads)
        )
        projection.load_for_odd_jobs(self._lazy_ads, submitters)
        return Snapshot(slots, claims, submitters)

    def _submitters(
        self,
        policy: Policy,
        slots: Sequence[Slot],
        claims: Sequence[Claim],
        finder: ReferenceFinder | None = None,
    ) -> list[Submitter]:
        expressions = policy.matching_expressions
        significance = Significance(slots, expressions, policy.job_constraint, finder)
        runs = self._read_jobs() if self._job_runs is None else self._job_runs
        queue = queue_of(runs, self._job_file, significance, lean=self._lean)
        self._check_queue(queue, claims)
        errors = self._ledger_and_errors[1]
        return [
            replace(each, fault=errors[each.name]) if each.name in errors else each
            for each in queue.submitters()
        ]

    @property
    def _job_file(self) -> Path:
        if self.files.jobs is None:
            raise self.files.missing("jobs", _SAVE_JOBS)
        return self.files.jobs

    def _slots_and_claims(self, policy: Policy) -> tuple[Sequence[Slot], Sequence[Claim]]:
        if self.files.slots:
            return self._saved_slots, claims_on(self._saved_slots)
        if not policy.hosts:
            raise self.files.missing("slots", _SAVE_SLOTS)
        from negotiator.pools.saved.hosts import occupy_hosts

        inventory, warnings = occupy_hosts(policy, self.job_ads if self.files.jobs else [])
        self._warn(*warnings)
        return inventory.slots(), inventory.claims()

    @cached_property
    def _lazy_ads(self) -> "LazyAds | None":
        if self._wants_whole_slots or not (self._lean and self.files.slots):
            return None
        from negotiator.pools.saved.scan import scan_slots

        ads = scan_slots(self.files.slots)
        if ads and (advance := self._progress_in(self.files.slots)):
            advance(self.files.slots.stat().st_size)
        return ads

    @cached_property
    def _slot_ads(self) -> list[ClassAd]:
        if (path := self.files.slots) is None:
            return []
        if self._lazy_ads:
            return list(map(ClassAd.wrap, self._lazy_ads.rows))
        ads = []
        for ad in self._read(path):
            if warning := slot_warning(ad := complete_slot(ad, path)):
                self._warn(f"{path}: {warning}")
            else:
                ads.append(ad)
        return ads

    @cached_property
    def _saved_slots(self) -> list[Slot]:
        slots = list(map(Slot.of, self._slot_ads))
        by_name = {slot.name: slot for slot in slots}
        if len(by_name) < len(slots):
            repeated = next(slot for slot in slots if by_name[slot.name] is not slot)
            self._warn(
                f"{self.files.slots}: some slots, such as {repeated.name}, are listed twice; "
                "the later ad counts"
            )
        return list(by_name.values())

    def _check_queue(self, queue: SavedQueue, claims: Sequence[Claim]) -> None:
        """Warn of jobs that were set aside or listed twice, or that run but are missing."""
        self._warn(*(f"{self._job_file}: {warning}" for warning in queue.warnings))
        if queue.ads > len(queue):
            self._warn(f"{self._job_file}: some jobs are listed twice; the later ad counts")
        schedds: defaultdict[str, set[str]] = defaultdict(set)
        for (schedd, cluster), jobs in queue.clusters.items():
            for proc in compress(jobs, map(not_, jobs.values())):
                schedds[f"{cluster}.{proc}"].add(schedd)
        lacking = [
            claim for claim in claims if claim.job and _is_lacking(claim, schedds[claim.job])
        ]
        if lacking and not self.files.advertised:  # `shadow` saves only the idle jobs.
            first = lacking[0]
            self._warn(
                f"{self._job_file} lacks {len(lacking)} of the jobs that slots are running, such "
                f"as {first.job} on {first.slots[0].name}, so idle jobs may be missing too; "
                f"save it with `{_SAVE_JOBS}`"
            )

    def _read(self, path: Path) -> Iterable[ClassAd]:
        return read_ads(path, self._progress_in(path))

    def _read_jobs(self) -> Iterable[Run]:
        return read_runs(self._job_file, self._progress_in(self._job_file))

    def _progress_in(self, path: Path) -> Progress:
        if (report := self._progress) is None:
            return None
        done, size = 0, cache(lambda: path.stat().st_size)

        def advance(length: int) -> None:
            nonlocal done
            done += length
            report(path.name, min(done, size()), size())

        return advance

    def _warn(self, *warnings: str) -> None:
        self._warnings |= dict.fromkeys(warnings)


def _is_lacking(claim: Claim, schedds: set[str]) -> bool:
    """Return whether the file of jobs lacks the job that runs on this claim.

    `schedds` are those with a job of this number that wants no slot. "" is an unnamed one.
    """
    own = schedd_of(claim.slots[0].ad)
    return schedds.isdisjoint((own, "")) if own else not schedds
