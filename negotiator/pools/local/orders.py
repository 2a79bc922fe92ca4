"""What the service tells a run's supervisor, through the run's pipe: a line of JSON each."""

import json
import os
from typing import NamedTuple

from negotiator.pools.local.runfiles import Hold

#: All that a pipe holds, so that no line is read in part.
_PIPE_BYTES = 2**16


class Order(NamedTuple):
    """An order to change a run's time limit, or to signal it, or else to end it."""

    #: In seconds, with 0 for no limit.
    time_limit: float | None = None
    #: What the job did to be ended.
    hold: Hold | None = None
    #: A signal's number, and the processes that get it: `shell`, `steps` or `all`.
    signal: tuple[int, str] | None = None


def write_order(pipe: int, order: Order) -> None:
    """Send an order. It is short enough to arrive whole or not at all."""
    fields = [order.time_limit, order.hold and order.hold.brief, order.signal]
    os.write(pipe, json.dumps(fields).encode() + b"\n")


def read_orders(pipe: int) -> list[Order]:
    """Return the orders in a pipe that has some."""
    lines = map(json.loads, os.read(pipe, _PIPE_BYTES).splitlines())
    return [Order(seconds, hold and Hold(*hold), signal) for seconds, hold, signal in lines]
