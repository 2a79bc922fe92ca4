"""The macros that exist before any file is read: HTCondor's defaults, and this machine's facts."""

import os
import pwd
from collections.abc import Callable
from functools import cache
from pathlib import Path

from negotiator.config.macros import Macros
from negotiator.config.version import NEWEST_KNOWN, installed_version, takes_root_for_condor
from negotiator.files import read_text
from negotiator.policy.version import Version

#: The macros that no file can change.
FACTS = (
    *("subsystem", "localname", "detected_cpus"),
    *("hostname", "full_hostname", "ip_address", "ipv4_address", "ipv6_address"),
    *("username", "real_uid", "real_gid", "pid", "ppid"),
)
#: It stays true once the daemon has given up root.
STARTED_AS_ROOT = os.getuid() == 0


class BuiltIns:
    """The default of each macro: HTCondor's own, or a fact about this machine.

    A fact is found only when it is asked for, since some need a name server or a heavy import.
    """

    def __init__(self, **facts: str) -> None:
        self._facts = facts
        self._macros: Macros | None = None

    def watch(self, macros: Macros) -> None:
        """Let the site's settings steer the choice of a host name and an address."""
        self._macros = macros

    def get(self, lower_name: str, /) -> str | None:
        """Return a macro's unexpanded default, or None if it has none."""
        if (known := self._facts.get(lower_name, _table().get(lower_name))) is not None:
            return known
        match lower_name:
            case "condor_version":
                return str(self.installed_version() or NEWEST_KNOWN)
            case "fs_root_to_condor":
                given = self._macros and self._macros.definition("CONDOR_VERSION")
                version = Version.parse(given.text) if given else None
                return "true" if version and takes_root_for_condor(version) else "false"
            case "full_hostname":
                return self._full_hostname()
            case "hostname":
                return self._full_hostname().partition(".")[0]
            case "ip_address":
                return self._address(version=4) or self._address(version=6)
            case "ipv4_address" | "ipv6_address":
                return self._address(version=int(lower_name[3]))
        detect = _DETECTED.get(lower_name)
        return str(detect()) if detect else None

    def installed_version(self) -> Version | None:
        """Return the release that is installed where the site's RELEASE_DIR says, if one is."""
        is_set = self._macros and self._macros.definition("RELEASE_DIR")
        folder = self._setting("RELEASE_DIR") if is_set else None
        return installed_version(Path(folder)) if folder else None

    def _setting(self, name: str) -> str | None:
        # The setting may itself refer to the fact that it steers, and then gets the plain one.
        macros, self._macros = self._macros, None
        try:
            return macros.get(name) if macros else None
        finally:
            self._macros = macros

    def _full_hostname(self) -> str:
        name = self._setting("NETWORK_HOSTNAME") or _canonical_hostname()
        domain = self._setting("DEFAULT_DOMAIN_NAME")
        return f"{name}.{domain.lstrip('.')}" if domain and "." not in name else name

    def _address(self, version: int) -> str | None:
        """Return the best address that NETWORK_INTERFACE allows: public, private, then loopback."""
        import socket
        from fnmatch import fnmatch
        from ipaddress import ip_address

        import psutil

        patterns = (self._setting("NETWORK_INTERFACE") or "*").replace(",", " ").split()
        family = socket.AF_INET if version == 4 else socket.AF_INET6
        allowed = [
            ip_address(entry.address)
            for device, entries in psutil.net_if_addrs().items()
            for entry in entries
            if entry.family == family
            and any(
                fnmatch(name, wanted) for name in (device, entry.address) for wanted in patterns
            )
        ]
        allowed.sort(key=lambda one: (one.is_link_local, one.is_loopback, one.is_private))
        return str(allowed[0]) if allowed else None


def default_names() -> list[str]:
    """Return the macros that have a value before any file is read, in upper case."""
    return sorted({name.upper() for name in (*_table(), *_DETECTED, *FACTS)})


@cache
def _table() -> dict[str, str]:
    lines = read_text(Path(__file__).with_suffix(".config")).splitlines()
    pairs = (line.partition(" = ") for line in lines if line and not line.startswith("#"))
    return {name.lower(): text for name, _, text in pairs}


@cache
def _canonical_hostname() -> str:
    import socket

    name = socket.gethostname()
    qualified = name if "." in name else socket.getfqdn(name)
    # A hosts file may list this machine on the line of `localhost.localdomain`.
    return qualified if qualified.startswith(f"{name}.") else name


def _account(name: str | None, field: str) -> str:
    try:
        return str(getattr(pwd.getpwnam(name) if name else pwd.getpwuid(os.getuid()), field))
    except KeyError:
        return ""


def _physical_cpus() -> int | None:
    import psutil

    return psutil.cpu_count(logical=False) or os.cpu_count()


_DETECTED: dict[str, Callable[[], object]] = {
    "arch": lambda: "X86_64" if os.uname().machine == "x86_64" else os.uname().machine,
    "opsys": lambda: os.uname().sysname.upper(),
    "uname_arch": lambda: os.uname().machine,
    "uname_opsys": lambda: os.uname().sysname,
    "condorisadmin": lambda: "true" if STARTED_AS_ROOT else "false",
    "detected_cores": os.cpu_count,
    "detected_cpus": os.cpu_count,
    "detected_physical_cpus": _physical_cpus,
    "detected_memory": lambda: os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20,
    "pid": os.getpid,
    "ppid": os.getppid,
    "real_uid": os.getuid,
    "real_gid": os.getgid,
    "tilde": lambda: _account("condor", "pw_dir"),
    "username": lambda: _account(None, "pw_name"),
}
