"""Real pools for tests: the service in a thread or in a process, and real jobs."""

import os
import signal
import threading
import time
from contextlib import ExitStack, suppress

import psutil
from click.testing import CliRunner

from negotiator.cli.main import main
from negotiator.errors import NegotiatorError
from negotiator.service.local import background
from negotiator.service.local.client import Client
from negotiator.service.local.home import Home, Options
from negotiator.service.local.selection import Selection
from negotiator.service.local.service import open_service

PATIENCE = 60


def eventually(look):
    """Return the first true value of `look()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Pool:
    """Commands and jobs run in `folder`."""

    def __init__(self, folder):
        self.folder = folder
        self.home = Home(folder / "home")
        self.config = None
        self.service = self.pid = None
        self._stack = ExitStack()

    def configure(self, text, name="condor_config"):
        self.config = self.folder / name
        self.config.write_text(text)

    def start(self, config=None, *, own_process=False, overrides=()):
        if config is not None:
            self.configure(config)
        options = Options(self.home, self.config, dict(overrides))
        if own_process:
            self.pid = background.start(options)["pid"]
        else:
            self.service = self._stack.enter_context(open_service(options))
            thread = threading.Thread(target=self.service.loop.run)
            thread.start()
            self._stack.callback(thread.join)
            self._stack.callback(self.service.loop.stop)
        self.client = self._stack.enter_context(Client.connect(self.home.folder))
        return self

    def stop(self):
        """As `negotiator stop` does, or with a process of its own, as `kill -9` does."""
        if self.pid:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)
        self._stack.close()
        self.service = self.pid = None

    def clear_away(self):
        if not self.home.store.exists():
            return
        self.stop()
        if any(self.home.runs.iterdir()):
            self.config = None
            self.start()
            with suppress(NegotiatorError):
                self.client.act("remove", Selection())
            assert self.client.wait(timeout=PATIENCE)
            self.stop()

    def run(self, *words, input=None, status=0):
        result = CliRunner().invoke(
            main, list(map(str, words)), input=input, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    def submit(self, text):
        return self.run("submit", input=text)

    def script(self, body, *lines, count=1):
        """Submit a shell script, with more lines for its submit file."""
        path = self.folder / f"script{len(list(self.folder.glob('script*')))}.sh"
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return self.submit("\n".join([f"executable = {path}", *lines, f"queue {count}"]))

    def sleepers(self, count, *lines):
        return self.submit("\n".join(["cmd = /bin/sleep", "args = 1d", *lines, f"queue {count}"]))

    def job(self, name):
        """Return a job's ad, from the queue or the history."""
        selection = Selection.parse([name])
        return (self.client.jobs(selection) or self.client.history(selection))[0]

    def reaches(self, name, status):
        return eventually(lambda: (ad := self.job(name))["JobStatus"] == status and ad)

    def running(self):
        jobs = self.client.jobs()
        return [f"{ad['ClusterId']}.{ad['ProcId']}" for ad in jobs if ad["JobStatus"] == 2]

    def account(self, name):
        return next(ad for ad in self.client.accounting() if ad["Name"].partition("@")[0] == name)

    def finish(self):
        assert self.client.wait(timeout=PATIENCE)

    def lines(self, name, count=1):
        """Wait until a job has written so many lines to a file, and return them all."""
        path = self.folder / name
        eventually(lambda: path.exists() and path.read_text().count("\n") >= count)
        return path.read_text().splitlines()
