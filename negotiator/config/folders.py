"""The files of a configuration folder, such as `LOCAL_CONFIG_DIR` or one that a map includes."""

from pathlib import Path

from negotiator.config.knobs import Knobs
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse


def file_names(folder: Path, knobs: Knobs) -> list[str]:
    """Return the names of the files to read, in order. Raises OSError if it cannot be listed."""
    entries = sorted(folder.iterdir())
    return [each.name for each in entries if not (each.is_dir() or _is_excluded(each.name, knobs))]


def _is_excluded(name: str, knobs: Knobs) -> bool:
    knob = "LOCAL_CONFIG_DIR_EXCLUDE_REGEXP"
    pattern = knobs.text(knob)
    if pattern is None:
        return False
    evaluator = Evaluator(now=0)
    found = evaluator.evaluate(parse("regexp(P, Name)"), ClassAd({"P": pattern, "Name": name}))
    if not isinstance(found, bool):
        raise knobs.error(knob, evaluator.failure or "this is not a regular expression")
    return found
