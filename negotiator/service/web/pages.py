"""What the service shows over HTTP: a page, metrics and its health. Nothing can be changed."""

import json
import threading
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from urllib.parse import parse_qs

from negotiator.analysis.overview import Overview, overview
from negotiator.analysis.summary import summarize
from negotiator.errors import NegotiatorError
from negotiator.matchmaker.outcome import Outcome
from negotiator.model.periods import parse_period
from negotiator.pools.source import JobRun
from negotiator.reports.html.live import LivePage, waiting_page
from negotiator.service.loop import Loop
from negotiator.service.web.metrics import Metrics
from negotiator.service.web.server import Response

#: The service is unhealthy once this many intervals, and a minute, have passed without a cycle.
MISSED_CYCLES = 3
_GRACE_SECONDS = 60
_DAY = 86400
_METRICS_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
#: A page that was not quick to make is kept for this many times as long as that took.
_REST_FACTOR = 10
_QUICK_SECONDS = 0.2
_HTML = "text/html; charset=utf-8"


class Pages:
    """Answers requests for the page, the metrics and the health of one loop."""

    def __init__(
        self, loop: Loop, patience: float | None, queue: Callable[[], Iterable[JobRun]] | None
    ) -> None:
        """With `patience`, the page waits only so many seconds for a cycle that is under way.

        `queue` gives all jobs, where they are known. It is called with the cycle's lock held.
        """
        self._loop, self._patience, self._queue = loop, patience, queue
        self._metrics = Metrics()
        self._observed: Outcome | None = None
        self._last_cycle = time.monotonic()
        self._drawing = threading.Lock()
        self._drawn: Outcome | None = None
        self._live: LivePage | None = None
        self._fresh_until = self._usage_fresh_until = 0.0

    def observe(self) -> None:
        """Count the last cycle, if it is new."""
        outcome, seconds = self._loop.completed or (None, 0.0)
        if outcome and outcome is not self._observed:
            self._observed, self._last_cycle = outcome, time.monotonic()
            self._metrics.observe(outcome, seconds)

    def answer(self, target: str) -> Response:
        """Return the response for a request's path and query."""
        path, _, query = target.partition("?")
        match path:
            case "/":
                return self._page(parse_qs(query).get("since", ["1d"])[0])
            case "/metrics":
                self._read_usage()
                return Response(self._metrics.text(), _METRICS_FORMAT)
            case "/healthz" | "/health":
                return self._health()
        return Response(b"There are /, /metrics and /healthz.\n", status=HTTPStatus.NOT_FOUND)

    def _read_usage(self) -> None:
        """Give the metrics the last day's usage, but keep the store only for a part of the time."""
        if (began := time.monotonic()) >= self._usage_fresh_until:
            self._metrics.observe_usage(self._loop.usage_log.history(_DAY))
            self._usage_fresh_until = _rest_until(began)

    def _health(self) -> Response:
        quiet = time.monotonic() - self._last_cycle
        patience = MISSED_CYCLES * self._loop.configuration.service.interval + _GRACE_SECONDS
        healthy = quiet <= patience
        body = {"status": "ok" if healthy else "stalled", "seconds_since_cycle": round(quiet, 3)}
        status = HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE
        return Response(json.dumps(body).encode(), "application/json", status)

    def _page(self, period: str) -> Response:
        try:
            seconds = parse_period(period)
        except NegotiatorError as error:
            return Response(f"{error}\n".encode(), status=HTTPStatus.BAD_REQUEST)
        usage_log = self._loop.usage_log
        with self._drawing:
            history, series = usage_log.history(seconds), usage_log.timelines(seconds)
            self._draw_last_cycle()
            if self._live:
                return Response(self._live.html(period, history, series).encode(), _HTML)
        if self._patience is not None and self._observed:
            page = waiting_page("A cycle is under way. This page shows it when it is over.")
            return Response(page.encode(), _HTML, HTTPStatus.SERVICE_UNAVAILABLE)
        return Response(waiting_page("The first cycle has not ended yet.").encode(), _HTML)

    def _draw_last_cycle(self) -> None:
        """Bring the page up to the last cycle, unless that cannot be had now.

        Cycles wait while idle jobs are explained, so viewers get only a part of the time.
        """
        if time.monotonic() < self._fresh_until:
            return
        lock = self._loop.cycle_lock
        if not lock.acquire(timeout=-1 if self._patience is None else self._patience):
            # Viewers who each waited in turn would use up the threads that answer for metrics.
            self._fresh_until = time.monotonic() + (self._patience or 0)
            return
        try:
            began, view = time.monotonic(), self._new_overview()
        finally:
            lock.release()
        if view:
            self._live, self._drawn = LivePage(view), view.summary.outcome
        self._fresh_until = _rest_until(began)

    def _new_overview(self) -> Overview | None:
        outcome, snapshot = self._loop.outcome, self._loop.snapshot
        if not (outcome and snapshot) or outcome is self._drawn:
            return None
        queue = self._queue() if self._queue else None
        return overview(summarize(outcome, snapshot), self._loop.claims_policy, snapshot, queue)


def _rest_until(began: float) -> float:
    """Return until when to keep the result of the work that began at this moment."""
    took = time.monotonic() - began
    return time.monotonic() + _REST_FACTOR * took if took > _QUICK_SECONDS else 0.0
