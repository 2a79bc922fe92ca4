"""The `negotiator` command. It exits with 0 if done, 1 if refused or failed, 2 on wrong usage."""

import re
import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import click

from negotiator.cli import commands
from negotiator.cli.process import run_briefly
from negotiator.cli.spelling import respell
from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import printable

_EXCERPT = re.compile(r"\n(  .*)\n(  +\^)\Z")
#: The commands that may run for hours, and so must collect garbage. `simulate` sees to its own.
_LONG_LIVED = frozenset({"logs", "run", "serve", "shadow", "wait"})


class LazyCommands(click.Group):
    """Imports only the command that is run, so that none pays for another's libraries."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the program of this process."""
        run = partial(self.main, *args, **kwargs)
        return run() if _LONG_LIVED.intersection(sys.argv[1:2]) else run_briefly(run)

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the modules in `commands`, without importing any."""
        from pkgutil import iter_modules

        return sorted(each.name.replace("_", "-") for each in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the command of that name, or None if there is none."""
        module = f"{commands.__name__}.{cmd_name.replace('-', '_')}"
        if not (cmd_name.replace("-", "").isalpha() and find_spec(module)):
            return None
        command: click.Command = import_module(module).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Return the command that the first word names, with its options respelt for click."""
        name, *words = args
        command = self.get_command(ctx, name)
        if command is None and not ctx.resilient_parsing:
            ctx.fail(f"no such command: {name}{did_you_mean(name, self.list_commands(ctx))}")
        return name, command, respell(words, command, ctx) if command else words

    def invoke(self, ctx: click.Context) -> object:
        """Run the command, and turn our errors and the system's into printable messages."""
        try:
            return super().invoke(ctx)
        except NegotiatorError as error:
            raise _failure(str(error)) from error
        except click.UsageError as error:
            message = error.format_message()
            if isinstance(error, click.exceptions.NoArgsIsHelpError) or message.isprintable():
                raise
            raise click.UsageError(printable(message), error.ctx) from error
        except BrokenPipeError:
            raise  # The reader has left, as `head` does. Click ends quietly.
        except OSError as error:
            cause = error.strerror or str(error)
            raise _failure(f"{error.filename}: {cause}" if error.filename else cause) from error


def _failure(message: str) -> click.ClickException:
    """Return the error that click prints for a message, with control characters spelt out.

    A message may quote a user's text. It is one line, unless it ends by pointing at a place.
    """
    found = _EXCERPT.search(message)
    lines = [message[: found.start()], *found.groups()] if found else [message]
    return click.ClickException("\n".join(map(printable, lines)))


@click.group(
    "negotiator",
    cls=LazyCommands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(None, "--version", "-version", package_name="fairshare-negotiator")
def main() -> None:
    """A fair-share matchmaker for batch pools.

    Options may be written with one dash and cut short, as in HTCondor's tools: -long, -const.

    \b
    Examples:
      negotiator cycle saved-pool/
      negotiator start
      negotiator submit -- sleep 60
    """
