"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from negotiator.errors import NegotiatorError
from negotiator.expr.parser import parse
from negotiator.model.ads import all_of
from negotiator.policy.rules import RULES


def with_options(
    command: Callable[..., None], options: Sequence[Callable[[Any], Any]]
) -> Callable[..., None]:
    """Apply a list of click's decorators, so that help shows the options in that order."""
    for option in reversed(options):
        command = option(command)
    return command


def check_expression(text: str, role: str) -> None:
    """Refuse a malformed expression here, where the message can say which argument it was."""
    try:
        parse(text)
    except NegotiatorError as error:
        raise NegotiatorError(f"{role}: {error}") from error


def _constraints(ctx: click.Context, option: click.Parameter, texts: Sequence[str]) -> str | None:
    for text in texts:
        check_expression(text, "--constraint")
    return all_of(texts)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
pool_option = click.option(
    "--pool", metavar="HOST[:PORT]", help="Use this machine's schedd in an HTCondor pool."
)
html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write the report as one self-contained web page.",
)
rules_option = click.option(
    "--rules",
    type=click.Choice(list(RULES), case_sensitive=False),
    help="The set of rules, in place of NEGOTIATOR_RULES.",
)
constraint_option = click.option(
    "--constraint",
    metavar="EXPR",
    multiple=True,
    callback=_constraints,
    help="Only the ads for which this is true.",
)
