"""Writing a pool out as a saved one."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from negotiator.config.configuration import Configuration
from negotiator.config.export import write_config
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.pools.saved.files import ADVERTISED
from negotiator.pools.source import AdKind, Source
from negotiator.reports.ad_text import long_text
from negotiator.service.local.client import Client
from negotiator.service.local.messages import unpack_jobs
from negotiator.submit.submission import ad_of

_CONFIGURATIONS = ("pool.yaml", "condor_config")
_FILES = {
    AdKind.SLOT: "slots.ads",
    AdKind.JOB: "jobs.ads",
    AdKind.ACCOUNTING: "accounting.ads",
    AdKind.NEGOTIATOR: "negotiator.ads",
    AdKind.SUBMITTER: ADVERTISED,
}


def save_running_pool(client: Client, folder: Path) -> None:
    """Write the ads and configuration of this machine's pool, all of one moment, to a folder."""
    pool = client.call("snapshot")
    ads = {
        AdKind.SLOT: map(ad_of, pool["slots"]),
        AdKind.JOB: (job.ad() for job in unpack_jobs(pool["jobs"])),
        AdKind.ACCOUNTING: map(ad_of, pool["accounting"]),
    }
    _save(ads, Configuration.from_json(pool["configuration"]), folder)


def save_source(source: Source, folder: Path) -> None:
    """Write a source's ads and configuration to a folder."""
    kinds = (AdKind.SLOT, AdKind.JOB, AdKind.ACCOUNTING)
    save_ads({kind: source.ads(kind) for kind in kinds}, source.configuration(), folder)


def save_ads(
    ads: Mapping[AdKind, Iterable[ClassAd]], configuration: Configuration, folder: Path
) -> None:
    """Write ads and a configuration to a folder.

    The copy names its rules, since a saved pool may have another default than this one.
    """
    _save(ads, configuration, folder, {"NEGOTIATOR_RULES": configuration.policy.rules.name})


def _save(
    ads: Mapping[AdKind, Iterable[ClassAd]],
    configuration: Configuration,
    folder: Path,
    added: Mapping[str, str] = {},
) -> None:
    """Write the files of a saved pool, and move them into place when all are written.

    An earlier snapshot in the folder is replaced, but not a configuration that stands alone.
    """
    present = [name for name in _CONFIGURATIONS if (folder / name).exists()]
    if present and not (folder / "slots.ads").exists():
        cause = f"a snapshot would replace {present[0]} here; name another folder"
        raise NegotiatorError(cause, Location(str(folder)))
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as temporary:
        draft = Path(temporary)
        for kind, some in ads.items():
            # Jobs' environments may hold secrets.
            _write(draft / _FILES[kind], some, mode=0o600 if kind is AdKind.JOB else 0o666)
        write_config(configuration, draft, added)
        for name in (*present, ADVERTISED):
            (folder / name).unlink(missing_ok=True)
        for path in list(draft.iterdir()):
            path.replace(folder / path.name)


def _write(path: Path, ads: Iterable[ClassAd], mode: int) -> None:
    path.touch(mode)
    with path.open("w", encoding="utf-8", errors="surrogateescape") as file:
        file.writelines(long_text([ad]) for ad in ads)
