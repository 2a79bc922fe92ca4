"""The files through which the service and a run's supervisor meet, before and after a restart.

`NAME.orders` is a named pipe that only the supervisor reads. So the supervisor lives exactly as
long as the pipe has a reader, and it takes its `orders` from there. No process id is relied on
beyond that, and so none can be mistaken for a stranger's after a reboot.

`NAME.record` is a `Report` of fixed size, followed by the `Launch`. The supervisor writes over the
report in place, which needs no free space on the disk. The file exists before the store knows of
the run, and the supervisor writes in it before it starts the job. So only a blank report proves
that the job never ran.
"""

import json
import os
from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

_REPORT_BYTES = 4096
#: JSON takes at most 12 bytes for a character.
_REASON_LENGTH = 280


class HoldCode(IntEnum):
    """HTCondor's values of `HoldReasonCode`."""

    UNSPECIFIED = 0
    USER_REQUEST = 1
    JOB_POLICY = 3
    FAILED_TO_CREATE_PROCESS = 6
    UNABLE_TO_OPEN_OUTPUT = 7
    UNABLE_TO_OPEN_INPUT = 8
    TRANSFER_OUTPUT_ERROR = 12
    TRANSFER_INPUT_ERROR = 13
    IWD_ERROR = 14
    SUBMITTED_ON_HOLD = 15
    SYSTEM_POLICY = 26
    OUT_OF_RESOURCES = 34
    JOB_DURATION_EXCEEDED = 46
    EXECUTE_DURATION_EXCEEDED = 47


class Resource(IntEnum):
    """The values of `HoldReasonSubCode` for `OUT_OF_RESOURCES`. HTCondor has none for GPUs."""

    MEMORY = 102
    GPUS = 199


class Hold(NamedTuple):
    """Why a job is held."""

    reason: str
    code: int
    subcode: int = 0

    @property
    def limit(self) -> str | None:
        """The limit that the job has passed, if that is why: `time`, `memory` or `gpus`."""
        if self.code in (HoldCode.JOB_DURATION_EXCEEDED, HoldCode.EXECUTE_DURATION_EXCEEDED):
            return "time"
        if self.code == HoldCode.OUT_OF_RESOURCES and self.subcode in list(Resource):
            return Resource(self.subcode).name.lower()
        return None

    @property
    def brief(self) -> "Hold":
        """The hold with no more of its reason than a report or an order has room for."""
        return self._replace(reason=self.reason[:_REASON_LENGTH])


class OpenMode(StrEnum):
    """What a run does with an output file that is there already."""

    TRUNCATE = "truncate"
    APPEND = "append"
    BACK_UP = "back up"


class Transfer(NamedTuple):
    """The files that a job has copied to its scratch folder, and back."""

    #: The program, if that is copied too.
    executable: str | None
    inputs: list[str]
    #: None for every file that is new or changed.
    outputs: list[str] | None
    remaps: dict[str, str]
    preserve_paths: bool
    #: With `ON_SUCCESS`, the only exit code after which the outputs come back.
    success: int | None
    #: With `ON_EXIT_OR_EVICT`, the next run goes on in the folder that an eviction left.
    resumes: bool
    #: With `IF_NEEDED` the job may count on its folder, so every file that it makes comes back.
    keeps_all: bool

    @property
    def returns_unfinished(self) -> bool:
        """Whether the files of a job that was stopped come back."""
        return self.keeps_all and self.success is None


class Launch(NamedTuple):
    """All that a supervisor needs to know of a job. Paths are relative to `directory`."""

    #: The name of the run, and the machine's uptime when its claim began.
    run: str
    began: float
    uid: int
    gid: int
    umask: int | None
    command: list[str]
    environment: dict[str, str]
    directory: str
    scratch: str
    #: The folder in which the job starts. With a `transfer`, that is its scratch folder.
    start_folder: str
    transfer: Transfer | None
    input: str
    output: str
    error: str
    open_mode: str
    error_mode: str
    #: The paths of a script's copy and of the script. If they are still alike, this command runs.
    copy_of: tuple[str, str, list[str]] | None
    #: Soft limits, each after the kernel's number for it.
    limits: Sequence[tuple[int, int]]
    #: The polite signal, and the seconds from it to SIGKILL.
    signal: int
    grace: float
    #: In seconds, with the code of the hold that follows it.
    time_limit: float | None
    time_limit_code: int
    #: A signal, the seconds before the time limit at which it is sent, and to which processes.
    warning: tuple[int, int, str] | None
    #: The seconds past the time limit at which any grace ends.
    overtime: float
    #: MiB.
    memory_limit: float | None
    memory_request: float
    #: Whether passing a limit fails the job, as if it had been killed. Otherwise it is held.
    fails_at_limits: bool
    #: The cores that it is pinned to, if any.
    cores: Sequence[int]
    #: Whether its input, if that is a terminal, becomes its controlling one.
    attached: bool


class Extent(NamedTuple):
    """The bytes that one run wrote to an output file."""

    start: int
    #: None until the run is over.
    end: int | None = None
    checksum: int | None = None


class Report(NamedTuple):
    """A run so far or, with an `end`, in full."""

    started: bool = False
    #: By the system clock, which may have been set meanwhile; `elapsed` cannot be.
    end: float | None = None
    #: Only if the job ended of its own accord, or failed at a limit: its exit code, or minus the
    #: signal that killed it.
    status: int | None = None
    hold: Hold | None = None
    user_cpu: float = 0.0
    system_cpu: float = 0.0
    #: The most that it held at once, in KiB.
    memory: int = 0
    #: The seconds from the start of the claim to this report.
    elapsed: float | None = None
    #: Of its output and its errors, once they are open.
    extents: Sequence[Extent] = ()
    #: What it held when it was last measured, in KiB.
    memory_now: int = 0
    #: The seconds that its supervisor allows it, with 0 for no limit.
    time_limit: float | None = None
    #: The process id of its supervisor, which means something only while that lives.
    supervisor: int = 0
    #: How many of its GPUs were computing, on average. The service fills this in.
    gpu_usage: float | None = None

    @property
    def failed_output(self) -> Hold | None:
        """The hold, if it is for files that could not be copied back."""
        return self.hold if self.hold and self.hold.code == HoldCode.TRANSFER_OUTPUT_ERROR else None

    @property
    def may_have_run(self) -> bool:
        """Whether a supervisor has taken up the run."""
        return self.started or self.elapsed is not None


def record_of(launch: Launch) -> bytes:
    """Return the content of a new record."""
    return b" " * _REPORT_BYTES + json.dumps(launch._asdict()).encode()


def read_launch(record: int) -> Launch:
    """Return the launch in an open record."""
    launch = Launch(**_launch_fields(record))
    return launch._replace(transfer=launch.transfer and Transfer(*launch.transfer))


def read_cores(record: int) -> list[int]:
    """Return the cores in an open record's launch, whichever release wrote it."""
    try:
        return list(_launch_fields(record).get("cores", ()))
    except ValueError:
        return []


def _launch_fields(record: int) -> dict[str, Any]:
    return dict(json.loads(os.pread(record, os.fstat(record).st_size, _REPORT_BYTES)))


def write_report(record: int, report: Report) -> None:
    """Replace the report in an open record."""
    report = report._replace(hold=report.hold and report.hold.brief)
    os.pwrite(record, json.dumps(report._asdict()).encode().ljust(_REPORT_BYTES), 0)


def read_report(record: int) -> Report:
    """Return the report in an open record. A garbled one says only that the job may have run."""
    text = os.pread(record, _REPORT_BYTES, 0).strip()
    try:
        report = Report(**json.loads(text)) if text else Report()
    except (ValueError, TypeError):
        return Report(started=True)
    extents = [Extent(*each) for each in report.extents]
    return report._replace(hold=report.hold and Hold(*report.hold), extents=extents)
