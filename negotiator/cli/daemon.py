"""`negotiator-daemon`, which `condor_master` starts in place of `condor_negotiator`."""

import gc
import os
import signal

import click

from negotiator.errors import NegotiatorError

_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}


@click.command("negotiator-daemon", context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-local-name", "local_name", metavar="NAME", help="Which of several negotiators.")
@click.option("-n", "-name", "name", metavar="NAME", help="The name in the negotiator's ad.")
@click.option(
    "-p",
    "-port",
    "port",
    type=click.IntRange(0, 65535),
    default=0,
    help="Listen here, unless a master chose.",
)
@click.option("-t", "log_to_terminal", is_flag=True, help="Log to standard error.")
@click.option("-f", "-foreground", is_flag=True, expose_value=False, help="Always so.")
@click.option("-sock", hidden=True, expose_value=False)  # the master has acted on it already
def main(local_name: str | None, name: str | None, port: int, log_to_terminal: bool) -> None:
    """Be the negotiator of an HTCondor pool. Settings come from $CONDOR_CONFIG.

    The options are those of every HTCondor daemon. To switch a pool, add this line to its
    central manager's configuration, and run condor_reconfig and condor_restart -negotiator:

    \b
      NEGOTIATOR = /path/to/negotiator-daemon
    """
    # One thread waits for these. They are blocked first, as importing numpy may start threads.
    signal.pthread_sigmask(signal.SIG_SETMASK, _SIGNALS)
    # Nothing here multiplies matrices, and numpy's threads for that cost CPU time just to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.disable()  # What is imported lives to the end, so no search for garbage need look at it.
    from negotiator.service.daemon.main import Arguments, run_daemon

    gc.freeze()
    gc.enable()
    try:
        run_daemon(Arguments(local_name, port, log_to_terminal, name), _SIGNALS)
    except (NegotiatorError, OSError) as error:
        raise click.ClickException(str(error)) from error
