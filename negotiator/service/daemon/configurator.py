"""Reading the daemon's configuration, and taking the settings that `condor_config_val` sends."""

import threading
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase

from negotiator.config.configuration import Configuration
from negotiator.config.dynamic import DynamicSettings, require_one_assignment
from negotiator.config.knobs import Knobs
from negotiator.errors import NegotiatorError
from negotiator.htcondor.security.access import Level
from negotiator.htcondor.security.server import AuthenticatedPeer
from negotiator.htcondor.site import Site
from negotiator.service.daemon.log import require_sound_settings
from negotiator.service.daemon.persister import Persister

#: The levels that a SETTABLE_ATTRS_<level> may name. The first sets the terms of the handshake.
SETTING_LEVELS = (
    Level.DAEMON,
    *(each for each in Level if each not in (Level.DAEMON, Level.CLIENT)),
)


class Configurator:
    """Loads the configuration with the dynamic settings. As in HTCondor, they await a reconfig."""

    def __init__(self, read: Callable[..., Configuration], dynamic: DynamicSettings) -> None:
        """`read` takes `dynamic`, which has been read once. Make this before giving up root."""
        self._read, self._dynamic = read, dynamic
        self._persister = Persister(dynamic.persistent_file) if dynamic.persistent_file else None
        self._lock = threading.Lock()

    def __call__(self) -> Configuration:
        """Return the configuration as it now is."""
        with self._lock:
            return self._read(dynamic=self._dynamic)

    def set(self, name: str, line: str, *, persistent: bool) -> None:
        """Keep the line that sets a name, or with an empty one forget the name.

        A line with which the daemon could not start again is refused.
        """
        require_one_assignment(name, line)
        if not (self._persister if persistent else self._dynamic.takes_runtime):
            knob = f"ENABLE_{'PERSISTENT' if persistent else 'RUNTIME'}_CONFIG"
            raise NegotiatorError(f"{knob} was not true when the negotiator started")
        with self._lock:
            changed = self._dynamic.with_line(name, line)
            if line:
                # Runtime settings will be gone at the next start, so they must not hide a fault.
                trial = replace(changed, runtime={name: line}) if persistent else changed
                knobs = self._read(dynamic=trial).knobs
                Site.read(knobs)
                require_sound_settings(knobs)
            if persistent and self._persister:
                self._persister.write(name, line)
            else:
                self._dynamic = changed

    def close(self) -> None:
        """End the process that writes persistent settings."""
        if self._persister:
            self._persister.close()


def require_settable(name: str, caller: AuthenticatedPeer, knobs: Knobs) -> None:
    """Raise unless the caller has a level whose SETTABLE_ATTRS_<level> names the knob."""
    for level in SETTING_LEVELS:
        patterns = (knobs.macros.get(f"SETTABLE_ATTRS_{level}") or "").lower().replace(",", " ")
        if any(fnmatchcase(name.lower(), each) for each in patterns.split()) and caller.has(level):
            return
    raise NegotiatorError(f"no SETTABLE_ATTRS_<level> lets {caller} set {name}")
