"""`negotiator eval`: the value of a ClassAd expression."""

import time
from itertools import islice
from pathlib import Path

import click

from negotiator.cli.options import json_option
from negotiator.cli.output import print_data, print_json, warn
from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import to_node
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.forms import read_ads, to_json
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse
from negotiator.reports.ad_text import expression_text

_FILE = click.Path(path_type=Path)


# An expression may begin with a minus sign.
@click.command("eval", context_settings={"ignore_unknown_options": True})
@click.argument("expression")
@click.option("--my", type=_FILE, metavar="FILE", help="The ad to evaluate it in.")
@click.option("--target", type=_FILE, metavar="FILE", help="The ad that TARGET refers to.")
@click.option("--now", type=float, metavar="EPOCH", help="What time() gives.")
@json_option
def command(
    expression: str, my: Path | None, target: Path | None, now: float | None, as_json: bool
) -> None:
    """Evaluate a ClassAd expression.

    \b
    Examples:
      negotiator eval 'quantize(300, {128})'
      negotiator eval 'TARGET.Memory >= RequestMemory' --my job.ad --target slot.ad
    """
    node = parse(expression)
    evaluator = Evaluator(time.time() if now is None else now, seed=None)
    ads = _ad_in(my) if my else ClassAd(), _ad_in(target) if target else None
    value = evaluator.evaluate(node, *ads)
    if evaluator.failure:
        warn([evaluator.failure])
    if as_json:
        print_json(to_json(ClassAd({"value": value}))["value"])
    else:
        write = unparse if isinstance(value, str) else expression_text
        print_data(write(to_node(value)) + "\n")


def _ad_in(path: Path) -> ClassAd:
    ads = list(islice(read_ads(path), 2))
    if not ads:
        raise NegotiatorError("the file holds no ad", Location(str(path)))
    if len(ads) > 1:
        warn([f"{path} holds several ads; the first is used"])
    return ads[0]
