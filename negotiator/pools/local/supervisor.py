"""The parent of a job's processes. It needs nothing of the service while the job runs.

It enforces the job's limits, ends the whole tree when told to, and reports only when every process
is gone. Then it takes another job, which is cheaper than making a new supervisor.
"""

import json
import math
import os
import select
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from negotiator.pools.local import job_output, processes, scratch, strays
from negotiator.pools.local.confinement import confined
from negotiator.pools.local.identity import acting_as
from negotiator.pools.local.memory_gauge import MemoryGauge
from negotiator.pools.local.orders import read_orders
from negotiator.pools.local.process_tree import ProcessTree
from negotiator.pools.local.runfiles import (
    Extent,
    Hold,
    HoldCode,
    Launch,
    Report,
    Resource,
    Transfer,
    read_launch,
    write_report,
)
from negotiator.pools.local.transfer import transfer_inputs, transfer_outputs, transfer_unfinished
from negotiator.pools.uptime import uptime

_SHUTDOWN_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
#: A machine that shuts down signals every process, and may reach the job just before us.
_SHUTDOWN_STATUSES = (-signal.SIGTERM, 128 + signal.SIGTERM)
_SHUTDOWN_SECONDS = 0.3
#: Seconds between looks at a job's memory, and how many times longer than a look they must be.
_SAMPLE_SECONDS = 0.5
_UNLIMITED_SAMPLE_SECONDS = 1.0
_MOST_SAMPLE_SECONDS = 5.0
_SAMPLE_PAUSE_FACTOR = 300
_KILL_AGAIN_SECONDS = 0.1


class _Signals:
    """Makes signals something that `poll` can wait for."""

    def __init__(self) -> None:
        self.pipe, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.shutdown = False
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        for number in _SHUTDOWN_SIGNALS:
            signal.signal(number, self._shut_down)

    def _shut_down(self, number: int, frame: object) -> None:
        self.shutdown = True

    def wait(self, seconds: float | None, *files: int) -> bool:
        """Wait for a signal or for input. Return whether one of the files has input."""
        poll = select.poll()
        for file in (self.pipe, *files):
            poll.register(file, select.POLLIN)
        ready = dict(poll.poll(None if seconds is None else max(0, seconds) * 1000))
        if ready.pop(self.pipe, None):
            os.read(self.pipe, 4096)
        return bool(ready)


def serve(channel: socket.socket) -> None:
    """Supervise the runs that arrive on the channel, one at a time, until it closes."""
    os.setsid()
    processes.adopt_orphans()
    signals, umask = _Signals(), os.umask(0o077)
    while not signals.shutdown:
        if not signals.wait(None, channel.fileno()):
            continue
        _, files, _, _ = socket.recv_fds(channel, 1, 2)
        if not files:
            return
        orders, record = files
        launch = read_launch(record)
        os.umask(umask if launch.umask is None else launch.umask)
        with strays.marking(launch.run):
            _Supervision(launch, orders, record, signals).run()
        os.close(record)
        os.close(orders)


class _Supervision:
    """One run in its supervisor: the job's processes, its limits and what it has used."""

    def __init__(self, launch: Launch, orders: int, record: int, signals: _Signals) -> None:
        self._launch = launch
        self._orders = orders
        self._record = record
        self._signals = signals
        self._pid = 0
        self._status: int | None = None
        #: Of the processes that have been waited for.
        self._user_cpu = self._system_cpu = 0.0
        #: In KiB: the most that was measured, and the largest process that has been waited for.
        self._memory = self._largest = 0
        self._memory_limit = (launch.memory_limit or math.inf) * 1024
        self._tree, self._gauge = ProcessTree(), MemoryGauge(self._memory_limit)
        #: Whether the service has ordered the job's end, and for what offence.
        self._ordered = False
        self._offence: Hold | None = None
        self._overflows = False
        self._extents: list[Extent] = []
        self._began, self._time_limit = uptime(), launch.time_limit or 0
        #: The deadline of which the job has been warned.
        self._warned_of: float | None = None

    @property
    def _deadline(self) -> float:
        return self._began + (self._time_limit or math.inf)

    @property
    def _warning_due(self) -> float:
        if not self._launch.warning or self._warned_of == self._deadline:
            return math.inf
        seconds = self._launch.warning[1]
        return self._began + processes.warning_delay(seconds, self._time_limit or math.inf)

    def run(self) -> None:
        """Take the job from its inputs to its outputs, and write the last report."""
        launch, transfer = self._launch, self._launch.transfer
        report = Report() if self._hear(0) else self._execute()
        keep = bool(transfer and transfer.resumes and report.status is None and not self._overflows)
        if transfer and report.started:  # Its memory is free while its outputs are copied.
            self._write(report._replace(status=None, hold=None))
        if (
            transfer
            and report.status is not None
            and transfer.success in (None, report.status)
            and (hold := self._transfer(transfer_outputs, transfer, stoppable=False))
        ):
            report, keep = report._replace(hold=hold), True
        elif transfer and transfer.returns_unfinished and not keep and self._is_cut_short(report):
            # In its own folder, these files would have stayed.
            report = self._return_unfinished(report, transfer)
            keep = bool(report.failed_output)
        if not keep:
            scratch.remove(Path(launch.scratch))
        self._write(report._replace(end=time.time()))

    def _return_unfinished(self, report: Report, transfer: Transfer) -> Report:
        """Copy back a stopped job's files. Add any failure to its errors and to the report."""
        if not (hold := self._transfer(transfer_unfinished, transfer, stoppable=False)):
            return report
        self._close_output(f"{hold.reason}. The job's files are in {self._launch.scratch}")
        earlier = f"{report.hold.reason}. " if report.hold else ""
        return report._replace(hold=hold._replace(reason=earlier + hold.reason))

    def _is_cut_short(self, report: Report) -> bool:
        """Return whether the job was stopped, other than for filling the disk."""
        return report.started and report.status is None and not self._overflows

    def _execute(self) -> Report:
        launch = self._launch
        self._write(Report(started=bool(launch.transfer)))
        try:
            with processes.failing("Cannot make a scratch folder", HoldCode.IWD_ERROR):
                scratch.create(launch)
            if launch.transfer:
                hold = self._transfer(transfer_inputs, launch.transfer, stoppable=True)
                if hold or self._told_to_stop():
                    return Report(hold=hold)
            with confined(launch):
                self._pid, self._extents = processes.spawn(launch)
        except processes.CannotStart as failure:
            return Report(hold=failure.hold)
        self._write(Report(started=True))
        hold = self._watch()
        status = self._status
        if self._signals.shutdown or (status in _SHUTDOWN_STATUSES and self._shutting_down()):
            status = None
        # What is not the job's is wanted back at once. Asked politely, it might take more.
        ending = signal.SIGKILL if hold and hold.limit in ("memory", "gpus") else launch.signal
        self._end_tree(ending)
        remark = None
        if hold and hold.limit and launch.fails_at_limits:
            status, remark = -ending, hold.reason
        self._close_output(remark)
        # The kernel's figure counts mapped files, so it serves only a job too short to measure.
        memory = self._memory or self._largest
        return Report(True, None, status, hold, self._user_cpu, self._system_cpu, memory)

    def _close_output(self, remark: str | None) -> None:
        """Note where the run's output ends, after adding any remark to its errors."""
        launch = self._launch
        with acting_as(launch.uid, launch.gid):
            if remark:
                job_output.remark(Path(launch.directory, launch.error), remark)
            paths = (Path(launch.directory, name) for name in (launch.output, launch.error))
            self._extents = list(map(job_output.closed, paths, self._extents))

    def _write(self, report: Report) -> None:
        whole = report._replace(
            elapsed=uptime() - self._launch.began,
            extents=self._extents,
            time_limit=self._time_limit,
            supervisor=os.getpid(),
        )
        write_report(self._record, whole)

    def _hear(self, seconds: float) -> bool:
        """Wait for a signal or for orders, and return whether the job has been ordered to end."""
        if self._signals.wait(seconds, self._orders):
            for time_limit, offence, sent in read_orders(self._orders):
                if time_limit is not None:
                    self._time_limit = time_limit
                elif sent:
                    self._send(*sent)
                elif not self._ordered:
                    self._ordered, self._offence = True, offence
        return self._ordered

    def _told_to_stop(self) -> bool:
        return self._hear(0) or self._signals.shutdown

    def _overdue(self) -> Hold | None:
        if uptime() < self._deadline:
            return None
        reason = f"The job passed its time limit of {self._time_limit:.0f} seconds"
        return Hold(reason, self._launch.time_limit_code)

    def _overflow(self) -> Hold | None:
        hold = scratch.overflow(Path(self._launch.scratch))
        self._overflows = hold is not None
        return hold

    def _transfer(
        self, copy: Callable[[Launch, Transfer], Hold | None], files: Transfer, *, stoppable: bool
    ) -> Hold | None:
        """Copy in a child, which an order or the time limit ends if it is `stoppable`."""
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                with acting_as(self._launch.uid, self._launch.gid):
                    os.write(writer, json.dumps(copy(self._launch, files)).encode())
            finally:
                os._exit(0)
        os.close(writer)
        with os.fdopen(reader, "rb") as answer:
            while stoppable and not self._signals.wait(_KILL_AGAIN_SECONDS, reader):
                if self._told_to_stop() or self._overdue():
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
                    return self._overdue()
            said = answer.read()
        os.waitpid(child, 0)
        code = HoldCode.TRANSFER_INPUT_ERROR if stoppable else HoldCode.TRANSFER_OUTPUT_ERROR
        failure = json.loads(said) if said else ["Cannot transfer its files", code]
        return Hold(*failure) if failure else None

    def _watch(self) -> Hold | None:
        """Wait until the first process exits, an order comes, or a limit is passed."""
        next_sample = uptime() + _SAMPLE_SECONDS
        while True:
            ordered = self._hear(min(self._deadline, self._warning_due, next_sample) - uptime())
            self._reap()
            if self._status is not None or self._signals.shutdown:
                return None
            if ordered:
                return self._offence
            if self._launch.warning and uptime() >= self._warning_due:
                self._warn(self._launch.warning)
            if hold := self._overdue():
                return hold
            if uptime() >= next_sample:
                began = time.process_time()
                if hold := self._sample() or self._overflow():
                    return hold
                least = _SAMPLE_SECONDS if self._launch.memory_limit else _UNLIMITED_SAMPLE_SECONDS
                pause = _SAMPLE_PAUSE_FACTOR * (time.process_time() - began)
                next_sample = uptime() + min(max(least, pause), _MOST_SAMPLE_SECONDS)

    def _warn(self, warning: tuple[int, int, str]) -> None:
        number, _, target = warning
        self._warned_of = self._deadline
        self._send(number, target)

    def _send(self, number: int, target: str) -> None:
        with acting_as(self._launch.uid, self._launch.gid):
            chosen = processes.targeted(target, self._pid) if self._pid else []
        processes.send(chosen, number)

    def _sample(self) -> Hold | None:
        tree, limit = self._tree.sample(), self._memory_limit
        # In a container, root may not look into another user's processes.
        with acting_as(self._launch.uid, self._launch.gid):
            memory = self._gauge.read(tree)
        self._memory = max(self._memory, memory)
        user, system = processes.cpu_of(tree)
        cpu = (self._user_cpu + user, self._system_cpu + system)
        self._write(Report(True, None, None, None, *cpu, self._memory, memory_now=memory))
        if memory <= limit:
            return None
        used = math.ceil(memory / 1024)
        reason = f"The job used {used} MiB of memory, more than the {limit / 1024:.0f} it asked for"
        return Hold(reason, HoldCode.OUT_OF_RESOURCES, Resource.MEMORY)

    def _reap(self) -> bool:
        """Collect the processes that have exited. Return whether any is left."""
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, os.WNOHANG)
                if not pid:
                    return True
                self._user_cpu += usage.ru_utime
                self._system_cpu += usage.ru_stime
                self._largest = max(self._largest, usage.ru_maxrss)
                if pid == self._pid and self._status is None:
                    self._status = os.waitstatus_to_exitcode(status)
        return False

    def _shutting_down(self) -> bool:
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        while not self._signals.shutdown and (left := deadline - time.monotonic()) > 0:
            self._signals.wait(left)
        return self._signals.shutdown

    def _end_tree(self, first_signal: int) -> None:
        if not self._reap():
            return
        processes.send(processes.descendants(), first_signal, signal.SIGCONT)
        deadline = min(uptime() + self._launch.grace, self._deadline + self._launch.overtime)
        while self._reap() and (left := deadline - uptime()) > 0:
            self._signals.wait(left)
        while self._reap():
            processes.send(processes.descendants(), signal.SIGKILL)
            self._signals.wait(_KILL_AGAIN_SECONDS)
