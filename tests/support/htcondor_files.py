"""A scripted pool whose daemon reads a configuration file, as one under a master does."""

import os
from contextlib import ExitStack, closing

import pytest

from negotiator.config.load import load_config
from negotiator.policy.rules import HTCONDOR
from tests.support.htcondor_ours import Running
from tests.support.htcondor_peers import eventually


class CentralManager:
    """A realm's knobs in a file, and the daemons that are started on it."""

    def __init__(self, realm, collector, cleanup):
        self.folder, self.client, self.knobs = realm.folder, realm.client, dict(realm.knobs)
        self.path, self._collector, self._cleanup = realm.folder / "config", collector, cleanup
        self.write(CONDOR_IDS=f"{os.getuid()}.{os.getgid()}")

    def write(self, **knobs):
        self.knobs |= knobs
        self.path.write_text("".join(f"{name} = {text}\n" for name, text in self.knobs.items()))

    def configuration(self, local_name=None, dynamic=None):
        return load_config(self.path, environ={}, dynamic=dynamic, default_rules=HTCONDOR)

    def start(self, **knobs):
        """Start a daemon in place of any other, and return it once the collector knows it."""
        self._cleanup.close()
        self.write(**knobs)
        daemon = self._cleanup.enter_context(closing(Running(self, self._collector)))
        eventually(lambda: self._collector.negotiators)
        return daemon


@pytest.fixture
def central_manager(realm, collector):
    with ExitStack() as stack:
        yield CentralManager(realm, collector, stack)
