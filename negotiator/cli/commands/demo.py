"""`negotiator demo`: real commands and real processes, in a pool that is thrown away."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from negotiator.errors import NegotiatorError
from negotiator.service.local.client import Client
from negotiator.service.local.home import shared_pool_exists

_POOL = """\
settings: {UID_DOMAIN: lab}
hosts:
  - {name: server, cpus: 4, memory: 1GB}
groups:
  physics: {quota: 50%}
  chemistry: {quota: 50%}
"""
_HARD_QUOTA = "physics: {quota: 50%}"
_SOFT_QUOTA = "physics: {quota: 50%, accept_surplus: true}"
#: Long enough to outlast the demo, and short enough to go away if the demo is killed.
_JOB = "sleep 300"


@click.command("demo")
def command() -> None:
    """Show fair share at work, in a throw-away pool on this machine.

    It takes a few seconds, and leaves nothing behind.

    \b
    Example:
      negotiator demo
    """
    with _throw_away_shell() as shell:
        _say("Two groups share a server of four cores, half each. This is pool.yaml:")
        click.echo(textwrap.indent(_POOL, "  "))
        (shell.folder / "pool.yaml").write_text(_POOL)
        shell.show("start --config pool.yaml")

        _say("Chemistry submits one job, and two people in physics submit three each.")
        shell.show(f"submit -G chemistry --user cy --name dock -- {_JOB}")
        shell.show(f"submit -G physics --user ann --name fit --count 3 -- {_JOB}")
        shell.show(f"submit -G physics --user bob --name scan --count 3 -- {_JOB}")
        shell.run("reschedule")
        cores, seconds = shell.usage_of("physics")
        _say(f"Physics runs {cores:g} jobs. Its quota holds, although a core is free.")
        shell.show("q")
        shell.show("why 3.2")

        _say("The reports that HTCondor's administrators know: the accounts, and the last cycle.")
        shell.show("userprio -quotas")
        shell.show("status -negotiator -af:ln LastNegotiationCycleGroupsQuotaLimit0")

        _say("Now let physics borrow what chemistry leaves idle:")
        click.echo(f"  {_SOFT_QUOTA}\n")
        (shell.folder / "pool.yaml").write_text(_POOL.replace(_HARD_QUOTA, _SOFT_QUOTA))
        shell.show("reconfig")
        shell.run("reschedule")
        shell.show("userprio")
        cores_now, seconds_now = shell.usage_of("physics")
        _say(
            f"Physics runs {cores_now:g} jobs. No job was stopped and no usage was forgotten: "
            f"it had used {seconds:.1f} core-seconds before the change, and {seconds_now:.1f} now."
        )
    if shared_pool_exists():
        _say("The pool and its jobs are gone. `negotiator submit` uses this machine's shared pool.")
    else:
        _say("The pool and its jobs are gone. `negotiator start` runs one of your own.")


def _say(text: str) -> None:
    click.secho(textwrap.fill(text, 100) + "\n", bold=True)


class _Shell:
    """Runs our commands as a user would, against the pool in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "pool"

    def run(self, line: str) -> str:
        """Run `negotiator` with these arguments and return its output, or raise if it fails."""
        # The caller's own HTCondor settings would change the pool that the text describes.
        kept = {k: v for k, v in os.environ.items() if not k.upper().startswith("_CONDOR_")}
        done = subprocess.run(
            [sys.executable, "-P", "-m", "negotiator", *shlex.split(line)],
            cwd=self.folder,
            env={**kept, "NEGOTIATOR_HOME": str(self.home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise NegotiatorError(f"`negotiator {line}` failed: {done.stderr.strip()}")
        return done.stdout

    def show(self, line: str) -> None:
        """Print a command line as if it were typed, run it, and print its output."""
        click.secho(f"$ negotiator {line}", fg="cyan")
        click.echo(self.run(line).strip("\n") + "\n")

    def usage_of(self, group: str) -> tuple[float, float]:
        """Return the cores that a group holds, and the core-seconds that it has used."""
        with Client.connect(self.home) as client:
            account = next(ad for ad in client.accounting() if ad.string("name") == group)
        return (
            account.number("weightedresourcesused", 0),
            account.number("weightedaccumulatedusage", 0),
        )


@contextmanager
def _throw_away_shell() -> Iterator[_Shell]:
    """Give a shell in a temporary folder. However the demo ends, its service and jobs end too."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="negotiator-demo-") as folder:
        shell = _Shell(Path(folder))
        try:
            yield shell
        finally:
            with suppress(NegotiatorError), Client.connect(shell.home) as client:
                client.stop(kill_jobs=True)
