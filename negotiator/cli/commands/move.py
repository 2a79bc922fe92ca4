"""`move config` and `move accounts`: from the pool of one machine to an HTCondor pool."""

import os
import shlex
import socket
import sys
from pathlib import Path

import click

from negotiator.cli.output import print_lines, warn
from negotiator.config.load import POOL_FILE_KNOB, is_pool_file, load_config
from negotiator.errors import Location, NegotiatorError
from negotiator.model.text import counted, printable
from negotiator.service.local.home import Home, homes_to_try

_PATH = click.Path(path_type=Path)
_LINK = "/etc/condor/config.d/90-negotiator.config"
_TOKEN = "/etc/condor/tokens.d/pool"
_STEPS = """
On this machine, as root, once the queue is empty and HTCondor is installed:
  systemctl stop condor
  ln -s {manager_file} {link}
  negotiator stop
  negotiator move accounts
  systemctl start condor
  condor_token_create -identity condor@{manager} -token pool

On each other server, as root, with HTCondor installed and negotiator in {prefix}:
  scp {manager}:{execute_file} {link}
  scp -p {manager}:{token} {token}
  systemctl restart condor

The machines need the same users, their folders under the same paths, and TCP port 9618 open."""


@click.group("move")
def command() -> None:
    """Move the pool of this machine to HTCondor, so that it can have several servers.

    \b
    Examples:
      negotiator move config /etc/negotiator/htcondor --config /etc/negotiator/pool.yaml
      negotiator move accounts
    """


@command.command("config")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--config", "path", type=_PATH, metavar="FILE", required=True, help="The pool.yaml.")
@click.option("--manager", metavar="HOST", help="This machine's name, as the others reach it.")
@click.option("--allow-commands", is_flag=True, help="Run the file's `include command` lines.")
def config(folder: Path, path: Path, manager: str | None, allow_commands: bool) -> None:
    """Write HTCondor's configuration for this machine and for the other servers into DIR.

    It changes nothing else. It prints what cannot be carried over, and the steps that remain.

    \b
    Example:
      negotiator move config /etc/negotiator/htcondor --config /etc/negotiator/pool.yaml
    """
    from negotiator.pools.local.machine import Machine
    from negotiator.service.move.configs import EXECUTE_FILE, MANAGER_FILE, PoolConfigs
    from negotiator.service.move.left_behind import left_behind

    if not is_pool_file(path):
        cause = f"this is not YAML; give a pool.yaml that has the line `include: {path.name}`"
        raise NegotiatorError(cause, Location(str(path)))
    machine, manager = Machine.detect(Path()), manager or socket.getfqdn()
    configuration = machine.adapted(load_config(path, allow_commands=allow_commands, environ={}))
    if any(host.resources.get("GPUs") for host in configuration.policy.hosts):
        configuration = configuration.for_gpus()
    daemon = Path(sys.executable).with_name("negotiator-daemon")
    domain = machine.domain(configuration)
    PoolConfigs(configuration, manager, domain, daemon).write(folder)
    warn(configuration.warnings)
    steps = _STEPS.format(
        manager=manager,
        manager_file=shlex.quote(str(folder.absolute() / MANAGER_FILE)),
        execute_file=shlex.quote(str(folder.absolute() / EXECUTE_FILE)),
        prefix=sys.prefix,
        link=_LINK,
        token=_TOKEN,
    )
    lines = [f"Wrote {MANAGER_FILE} and {EXECUTE_FILE} in {folder}.", "", "Not carried over:"]
    lines += [f"  - {sentence}" for sentence in left_behind(configuration)]
    print_lines(map(printable, [*lines, *steps.split("\n")]))


@command.command("accounts")
def accounts() -> None:
    """Copy the accounts, credit and usage over time to negotiator-daemon's store.

    The pool and HTCondor must both be stopped, and the queue empty. From then on, commands on
    this machine go to HTCondor.

    \b
    Example:
      negotiator move accounts
    """
    from negotiator.htcondor.site import config_path
    from negotiator.service.move.accounts import move_accounts

    path = config_path(os.environ)
    htcondor = load_config(path, allow_commands=True, asks_htcondor=True) if path else None
    if not (htcondor and htcondor.get(POOL_FILE_KNOB)):
        raise NegotiatorError(
            "HTCondor on this machine does not read the file that `negotiator move config` "
            f"writes; link it to {_LINK} first"
        )
    home = _home()
    moved = move_accounts(home, htcondor)
    warn(moved.warnings)
    users, groups = len(moved.ledger.submitters), len(moved.ledger.groups)
    lines = [
        f"Copied {counted(users, 'account')} and {counted(groups, 'group')} to {moved.store}.",
        f"Commands now go to HTCondor. To undo that, delete {home.successor}.",
    ]
    print_lines(map(printable, lines))


def _home() -> Home:
    """Return the folder of the pool that moves: the machine's shared one, before a user's own."""
    homes = homes_to_try()[::-1]
    return next((home for home in homes if os.access(home.store, os.F_OK)), homes[0])
