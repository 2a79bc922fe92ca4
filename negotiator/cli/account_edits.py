"""The options by which `userprio` changes the running pool's accounts."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import click

from negotiator.cli.options import with_options
from negotiator.cli.output import print_lines
from negotiator.model.figures import shown
from negotiator.model.text import printable


class _Edit(NamedTuple):
    """An option that changes an account: its flags, its arguments' types and its messages."""

    flags: Sequence[str]
    arguments: Sequence[Any]
    help: str
    #: What to say afterwards, with the arguments in their places.
    done: str


def _ceiling(text: str) -> float | str:
    """Read a ceiling: a number, or amounts by resource, which stay text for the service."""
    return text if set("=:") & set(text) else float(text)


def _setter(quantity: str, *flags: str, hint: str = "") -> _Edit:
    done = f"The {quantity} of {{}} was set to {{}}"
    return _Edit(flags, (str, float), f"Set the {quantity}{hint}.", done)


#: By the name of the function in `accountant.admin` that does it.
EDITS = {
    "set_factor": _setter("priority factor", "--setfactor"),
    "set_priority": _setter("real priority", "--setprio"),
    "set_ceiling": _setter(
        "ceiling", "--setceiling", "--setceil", hint=": a weight, gpus=4, or -1 for none"
    )._replace(arguments=(str, _ceiling)),
    "set_floor": _setter("floor", "--setfloor", hint="; 0 for none"),
    "set_accumulated": _setter("accumulated usage", "--setaccum", hint=", in weight-seconds"),
    "set_begin_time": _setter("begin usage time", "--setbegin"),
    "set_last_time": _setter("last usage time", "--setlast"),
    "reset_usage": _Edit(
        ["--resetusage"],
        [str],
        "Forget an account's accumulated usage.",
        "The accumulated usage of {} was reset",
    ),
    "reset_all": _Edit(
        ["--resetall"], [], "Do so for everyone.", "The accumulated usage was reset for all users"
    ),
    "delete": _Edit(["--delete"], [str], "Delete an account.", "The account of {} was deleted"),
    "rename": _Edit(
        ["--rename"],
        [str, str],
        "Carry an account, or a group with all in it, over to a new name.",
        "The account of {} was carried over to {}",
    ),
}


def _option(action: str, edit: _Edit) -> Callable[[Any], Any]:
    if not edit.arguments:
        return click.option(*edit.flags, action, is_flag=True, multiple=True, help=edit.help)
    metavar = " ".join("NAME" if kind is str else "VALUE" for kind in edit.arguments)
    kinds = click.Tuple(edit.arguments) if len(edit.arguments) > 1 else str
    return click.option(
        *edit.flags, action, type=kinds, multiple=True, metavar=metavar, help=edit.help
    )


def edit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each of the `EDITS` to a command."""
    return with_options(command, [_option(action, edit) for action, edit in EDITS.items()])


def asked_edit(options: Mapping[str, Any]) -> tuple[str, Sequence[str | float]] | None:
    """Return the action that the options ask for, and its arguments."""
    asked = [(action, given) for action in EDITS for given in options[action] if given is not False]
    if len(asked) > 1:
        raise click.UsageError("make one change at a time")
    if not asked:
        return None
    action, given = asked[0]
    return action, () if given is True else (given,) if isinstance(given, str) else given


def report_edit(action: str, arguments: Sequence[str | float]) -> None:
    """Print what an edit has done."""
    listed = (each if isinstance(each, str) else shown(each) for each in arguments)
    print_lines([printable(EDITS[action].done.format(*listed))])
