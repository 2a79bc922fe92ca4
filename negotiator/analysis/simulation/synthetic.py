"""Making a workload from a short description.

seed: 1
streams:
  - {user: ann, group: physics, count: 500, every: 5m, runtime: 10m-2h, cpus: [1, 1, 8]}
"""

import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from negotiator.analysis.simulation.workload import JobResources, TraceJob, Workload
from negotiator.config.declarations import Declarations, Step
from negotiator.config.yaml_tree import read_yaml
from negotiator.errors import NegotiatorError
from negotiator.model.periods import parse_period
from negotiator.policy.amounts import read_amounts

MAX_JOBS = 2_000_000
_REQUIRED = ("user", "count", "runtime")
_KEYS = (*_REQUIRED, "group", "start", "every", "time_limit", "cpus", "memory", "gpus")


def generate(path: Path) -> Workload:
    """Return the workload that a YAML file describes. The same file gives the same jobs."""
    tree = read_yaml(path)
    places = Declarations({}, tree.locate)
    top = _mapping(tree.value, (), ("seed", "streams"), ("streams",), places)
    if not isinstance(top["streams"], list):
        raise places.error(["streams"], "it must be a list")
    workload = Workload()
    for index, entry in enumerate(top["streams"]):
        place = ("streams", index)
        stream = _JobStream(_mapping(entry, place, _KEYS, _REQUIRED, places), place, places)
        rng = random.Random(f"{top.get('seed', 1)} {index}")
        workload.jobs += stream.jobs(index + 1, rng, room=MAX_JOBS - len(workload.jobs))
    return workload


def _mapping(
    value: Any,
    path: tuple[Step, ...],
    keys: tuple[str, ...],
    required: tuple[str, ...],
    places: Declarations,
) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise places.error(path, f"a workload needs keys with values: {', '.join(required)}")
    for key in value:
        if key not in keys:
            raise places.unknown((*path, key), f"the keys are {', '.join(keys)}", key, keys)
    if missing := [key for key in required if key not in value]:
        raise places.error(path, f"{missing[0]} is missing")
    return value


class _JobStream:
    """One entry of `streams`: jobs of one user, with sizes and times that are drawn at random.

    A figure is one value, a list to choose from, or a range such as `10m-2h`.
    """

    def __init__(self, entry: dict[str, Any], path: tuple[Step, ...], places: Declarations) -> None:
        self._entry, self._path, self._places = entry, path, places

    def jobs(self, number: int, rng: random.Random, room: int) -> Iterator[TraceJob]:
        """Yield the stream's jobs as cluster `number`, or raise if they are more than `room`.

        With `every`, jobs arrive at random, that far apart on average; else all at `start`.
        """
        user, group = self._one("user", _name, ""), self._one("group", _name, "")
        count = self._one("count", _whole, 0)
        if count > room:
            raise self._error("count", f"the workload passes the limit of {MAX_JOBS:,} jobs")
        moment, every = self._one("start", _seconds, 0), self._one("every", _seconds, 0)
        runtime, limit = (
            self._figure("runtime", _seconds, 0),
            self._figure("time_limit", _seconds, 0),
        )
        sizes = [self._figure("cpus", _cores, 1), self._figure("memory", _mebibytes, 0)]
        sizes.append(self._figure("gpus", _whole, 0))
        for proc in range(count):
            cores, memory, gpus = (size(rng) for size in sizes)
            times = (
                round(moment),
                runtime(rng),
                JobResources(cores, memory, gpus),
                limit(rng) or None,
            )
            yield TraceJob(f"{number}.{proc}", *times, user, group)
            moment += rng.expovariate(1 / every) if every else 0

    def _one(self, key: str, read: Callable[[str], Any], default: object) -> Any:
        return self._read(key, self._entry[key], read) if key in self._entry else default

    def _figure(
        self, key: str, read: Callable[[str], int], default: int
    ) -> Callable[[random.Random], int]:
        given = self._entry.get(key, str(default))
        if isinstance(given, list) and given:
            choices = [self._read(key, each, read) for each in given]
            return lambda rng: rng.choice(choices)
        ends = given.split("-", 1) if isinstance(given, str) and given[:1] != "-" else [given]
        least, *others = sorted(self._read(key, each, read) for each in ends)
        return lambda rng: rng.randint(least, others[0]) if others else least

    def _read(self, key: str, text: object, read: Callable[[str], Any]) -> Any:
        if not isinstance(text, str):
            raise self._error(key, "it needs a value")
        try:
            return read(text.strip())
        except NegotiatorError as error:
            raise self._error(key, error.cause) from None

    def _error(self, key: str, cause: str) -> NegotiatorError:
        return self._places.error((*self._path, key), cause)


def _name(text: str) -> str:
    if not text or not text.isprintable() or set(text) & set(" @"):
        raise NegotiatorError(f"{text!r} is not a name without blanks or @")
    return text


def _whole(text: str) -> int:
    if not re.fullmatch("[0-9]{1,12}", text):
        raise NegotiatorError(f"{text[:30]!r} is not a whole number")
    return int(text)


def _cores(text: str) -> int:
    if not _whole(text):
        raise NegotiatorError("a job needs a core")
    return int(text)


def _seconds(text: str) -> int:
    return _whole(text) if text.isdecimal() else round(parse_period(text, may_be_zero=True))


def _mebibytes(text: str) -> int:
    return round(read_amounts(f"memory={text}")["memory"])
