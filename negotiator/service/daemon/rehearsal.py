"""Doing what the daemon would do at its start, in its account, without changing anything."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import NamedTuple

from negotiator.analysis.security_readiness import lacking_credentials
from negotiator.errors import NegotiatorError
from negotiator.files import unreadable
from negotiator.htcondor.accountant_log import read_ledger
from negotiator.htcondor.site import Site
from negotiator.pools.htcondor.trial_calls import Family, Trial, TrialCalls
from negotiator.service.daemon.home import accountant_log, require_room_for_home, unwritable_in_home
from negotiator.service.daemon.log import require_sound_settings
from negotiator.service.daemon.privileges import Ids, become, daemon_ids


class Rehearsal(NamedTuple):
    """How the daemon would fare."""

    trials: list[Trial]
    #: What is wrong with the files that it needs.
    faults: list[str]
    #: What is sure to keep it from starting, or from serving its clients.
    lacking: list[str]


def rehearse(site: Site, family: Family | None) -> Rehearsal:
    """Try the daemon's files and connections. Root does so in a process that gives root up.

    Raises for a setting with which the daemon would not start.
    """

    def work() -> Rehearsal:
        return Rehearsal(
            TrialCalls(site, family).run(), list(_file_faults(site)), list(_lacking(site))
        )

    require_sound_settings(site.configuration.knobs)
    require_room_for_home(site.configuration.knobs)
    ids = daemon_ids(site.configuration.knobs)
    if ids is None or ids.uid == os.getuid():
        return work()
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_work_as, args=(ids, work, theirs))
    process.start()
    theirs.close()
    try:
        return Rehearsal(*ours.recv())
    except EOFError:
        raise NegotiatorError("the trial of the daemon's connections ended early") from None
    finally:
        process.join()


def _work_as(ids: Ids, work: Callable[[], Rehearsal], results: Connection) -> None:
    become(ids)
    results.send(work())


def _lacking(site: Site) -> Iterator[str]:
    yield from lacking_credentials(site.client.security)
    for path in unwritable_in_home(site.configuration.knobs):
        yield f"the daemon would not start: its account cannot write {path}"


def _file_faults(site: Site) -> Iterator[str]:
    path = accountant_log(site.configuration.knobs)
    try:
        if path.exists():
            read_ledger(path, site.configuration.policy)
    except OSError as error:
        yield f"the accounts could not be taken over: {unreadable(path, error)}"
    except NegotiatorError as error:
        yield f"the accounts could not be taken over: {error}"
