"""`negotiator-daemon`, which `condor_master` starts in place of `condor_negotiator`."""

import gc
import os
import signal
from typing import Any

import click

from negotiator.cli.process import spare_numpy_threads
from negotiator.errors import NegotiatorError
from negotiator.htcondor.daemon_options import spelt_out

_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}


class _DaemonCommand(click.Command):
    """Takes the options in any of the spellings that HTCondor's daemons take."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Spell the options out, and then parse them as usual."""
        try:
            return super().parse_args(ctx, spelt_out(args))
        except NegotiatorError as error:
            raise click.UsageError(str(error), ctx) from error


@click.command(
    "negotiator-daemon",
    cls=_DaemonCommand,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("-local-name", "local_name", metavar="NAME", help="Which of several negotiators.")
@click.option("-name", "name", metavar="NAME", help="The name in the negotiator's ad.")
@click.option("-config", "config", metavar="FILE", help="Read this in place of $CONDOR_CONFIG.")
@click.option(
    "-port",
    "port",
    type=click.IntRange(0, 65535),
    default=0,
    help="Listen here, unless a master chose.",
)
@click.option("-terminal", "log_to_terminal", is_flag=True, help="Log to standard error.")
@click.option("-log", "log_folder", metavar="DIR", help="Use this folder in place of LOG.")
@click.option("-append", "log_suffix", metavar="TEXT", help="Add .TEXT to the log's name.")
@click.option("-pidfile", "pidfile", metavar="FILE", help="Keep the process id here.")
@click.option("-kill", "kill", metavar="FILE", help="Only stop the daemon of this -pidfile.")
@click.option(
    "-runfor",
    "minutes",
    type=click.IntRange(0, 10**7),
    default=0,
    metavar="MINUTES",
    help="Stop after this long.",
)
@click.option("-background/-foreground", "detach", help="Whether to leave the terminal.")
@click.option("-version", "show_version", is_flag=True, help="Print the protocol's version.")
@click.option("-quiet", is_flag=True, hidden=True, expose_value=False)  # we print nothing anyway
@click.option("-sock", hidden=True, expose_value=False)  # the master has acted on it already
def main(detach: bool, show_version: bool, **arguments: Any) -> None:
    """Be the negotiator of an HTCondor pool. Settings come from $CONDOR_CONFIG.

    The options are those of every HTCondor daemon, and may be cut short. To switch a pool, add
    this line to its central manager's configuration, and run condor_reconfig and
    condor_restart -negotiator:

    \b
      NEGOTIATOR = /path/to/negotiator-daemon
    """
    if show_version:
        from negotiator.htcondor.wire.codes import CONDOR_VERSION

        click.echo(CONDOR_VERSION)
        return
    if detach and not arguments["log_to_terminal"]:
        if os.fork():
            return
        os.setsid()
    # One thread waits for these. They are blocked first, as importing numpy may start threads.
    signal.pthread_sigmask(signal.SIG_SETMASK, _SIGNALS)
    spare_numpy_threads()
    gc.disable()  # What is imported lives to the end, so no search for garbage need look at it.
    from negotiator.service.daemon.arguments import Arguments
    from negotiator.service.daemon.main import run_daemon

    gc.freeze()
    gc.enable()
    try:
        run_daemon(Arguments(**arguments), _SIGNALS)
    except (NegotiatorError, OSError) as error:
        raise click.ClickException(str(error)) from error
