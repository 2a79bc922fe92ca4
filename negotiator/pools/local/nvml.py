"""This machine's GPUs, as NVIDIA's management library tells of them.

A call into a sick driver can fail in any way, or never return. So each look at the devices has a
thread of its own, and whatever goes wrong in it becomes a sentence for the administrator.
"""

import ctypes
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import psutil
import pynvml

from negotiator.pools.local.threads import in_thread

#: A device's attributes, under the names that `condor_gpu_discovery` gives them.
Properties = dict[str, Any]
T = TypeVar("T")

#: Waking the devices of a large machine is slow, unless they are in persistence mode.
MAX_DISCOVERY_SECONDS = 60
_MIB = 2**20
_IN_USE = "is in use by"
#: Values of `nvmlReturn_t`.
_NOT_SUPPORTED, _NO_PERMISSION, _INSUFFICIENT_SIZE = 3, 4, 7
_LIBRARY_NOT_FOUND, _FUNCTION_NOT_FOUND, _GPU_IS_LOST = 12, 13, 15


class Discovery(NamedTuple):
    """What NVML tells when the service starts."""

    #: In NVML's order.
    gpus: Sequence[Properties] = ()
    #: What went wrong, and what follows from it.
    faults: Sequence[str] = ()


class Reading(NamedTuple):
    """How a device is just now."""

    #: Why the device cannot be given to a new job, if it cannot.
    obstacle: str | None = None
    #: The percentage of the last sample period in which a kernel ran.
    load: int | None = None
    memory_used: int | None = None
    #: Of its compute processes, as far as NVML tells them.
    pids: Sequence[int] = ()

    @property
    def fault(self) -> str | None:
        """The obstacle, unless it is only that the device is busy."""
        return None if (self.obstacle or "").startswith(_IN_USE) else self.obstacle


def discover() -> Discovery:
    """Find the devices. A machine with no driver has none, which is no fault."""
    try:
        return _in_thread(_discover).result(MAX_DISCOVERY_SECONDS)
    except TimeoutError:
        cause = f"no answer in {MAX_DISCOVERY_SECONDS} s"
    except Exception as error:
        if _code(error) == _LIBRARY_NOT_FOUND:
            return Discovery()
        cause = str(error)
    advice = "once `nvidia-smi` works, stop and start the pool"
    return Discovery(faults=[f"no GPU was found, because NVML failed ({cause}); {advice}"])


def begin_reading(devices: Sequence[Properties]) -> Future[dict[str, Reading]]:
    """Ask how each of the discovered devices is now. The answer is by id."""
    return _in_thread(lambda: {device["Id"]: _read(device) for device in devices})


def unread(cause: object) -> Reading:
    """Return the reading of a device about which NVML gave no answer."""
    return Reading(f"cannot be read through NVML ({cause})")


def _in_thread(work: Callable[[], T]) -> Future[T]:
    try:
        return in_thread(work)
    except RuntimeError as error:
        failed = Future[T]()
        failed.set_exception(error)
        return failed


def _discover() -> Discovery:
    pynvml.nvmlInit()
    gpus, faults = [], []
    for index in range(pynvml.nvmlDeviceGetCount()):
        try:
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            gpus.append(_properties(handle, index))
        except Exception as error:
            faults.append(f"GPU {index} is left out, because NVML cannot reach it ({error})")
            continue
        with suppress(Exception):  # Each reading names such a failure, for as long as it lasts.
            if not _is_partitioned(handle) and _holders(handle) is None:
                unseen = "so it may be given out while a process from outside the queue has it"
                faults.append(f"NVML does not tell who uses GPU {index}, {unseen}")
    return Discovery(gpus, faults)


def _properties(handle: object, index: int) -> Properties:
    uuid = pynvml.nvmlDeviceGetUUID(handle)
    optional: dict[str, Callable[[], object]] = {
        "DeviceName": lambda: pynvml.nvmlDeviceGetName(handle),
        "GlobalMemoryMb": lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).total // _MIB,
        "Capability": lambda: _version(*pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
        "MaxSupportedVersion": lambda: pynvml.nvmlSystemGetCudaDriverVersion(),
    }
    known = {name: value for name, ask in optional.items() if (value := _if_told(ask)) is not None}
    if cuda := known.get("MaxSupportedVersion"):
        known["DriverVersion"] = _version(cuda // 1000, cuda % 1000 // 10)
    return {"Id": uuid, "DeviceUuid": uuid.removeprefix("GPU-"), "DeviceIndex": index, **known}


def _version(major: int, minor: int) -> float:
    return float(f"{major}.{minor}")


def _read(device: Properties) -> Reading:
    try:
        # Not by UUID, which fails for every device once any is lost.
        handle = pynvml.nvmlDeviceGetHandleByIndex(device["DeviceIndex"])
        if pynvml.nvmlDeviceGetUUID(handle) != device["Id"]:
            return Reading("has vanished, or the devices were numbered anew")
        if _is_partitioned(handle):
            return Reading("is in MIG mode, so no job can have it as a whole device")
        pids = _holders(handle) or []
    except Exception as error:
        lost = _code(error) == _GPU_IS_LOST
        return Reading(f"has vanished ({error})") if lost else unread(error)
    holders = " and ".join(describe_process(pid) if pid else "a process" for pid in pids)
    return Reading(
        f"{_IN_USE} {holders}, from outside the queue" if holders else None,
        load=_if_told(lambda: pynvml.nvmlDeviceGetUtilizationRates(handle).gpu),
        memory_used=_if_told(lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).used // _MIB),
        pids=list(filter(None, pids)),
    )


def _is_partitioned(handle: object) -> bool:
    """Return whether a device is in MIG mode. A model or driver from before MIG is not."""
    mode = _if_known(lambda: pynvml.nvmlDeviceGetMigMode(handle), _NOT_SUPPORTED)
    return bool(mode and mode[0])


def _holders(handle: object) -> list[int] | None:
    """Return the ids of the device's compute processes, or None if NVML will not tell.

    Graphics processes are no obstacle: a desktop has one on every device.
    """
    versions: Sequence[Callable[[], list[int]]] = (
        lambda: [each.pid for each in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)],
        lambda: [each.pid for each in pynvml.nvmlDeviceGetComputeRunningProcesses_v2(handle)],
        lambda: _unnamed_holders(handle),
    )
    answers = (_if_known(ask, _NOT_SUPPORTED, _NO_PERMISSION) for ask in versions)
    return next((answer for answer in answers if answer is not None), None)


def _unnamed_holders(handle: object) -> list[int]:
    """Return [0] if any process uses the device, for the oldest drivers.

    The bindings lack their call. Given no room for a list, it says only whether one runs.
    """
    count = ctypes.c_uint(0)
    code = pynvml.nvmlLib.nvmlDeviceGetComputeRunningProcesses(handle, ctypes.byref(count), None)
    if code not in (0, _INSUFFICIENT_SIZE):
        raise pynvml.NVMLError(code)
    return [0] if code else []


def describe_process(pid: int) -> str:
    """Describe a process that NVML lists, with its name and user if they can be had.

    NVML gives the host's process ids, which mean nothing inside a container.
    """
    try:
        process = psutil.Process(pid)
        return f"process {pid} ({process.name()}) of {process.username()}"
    except (psutil.Error, OverflowError):
        return f"process {pid}"


def _if_known(ask: Callable[[], T], *harmless: int) -> T | None:
    """Return None if the driver or the bindings lack the call, or it fails in a harmless way."""
    try:
        return ask()
    except AttributeError:
        return None
    except Exception as error:
        # The bindings may raise an error of their own in place of NVML's.
        if (_code(error) or _code(error.__context__)) in (_FUNCTION_NOT_FOUND, *harmless):
            return None
        raise


def _if_told(ask: Callable[[], Any]) -> Any:
    """Return NVML's answer, or None for any failure. Not every model answers every question."""
    try:
        return ask()
    except Exception:
        return None


def _code(error: BaseException | None) -> int | None:
    return error.value if isinstance(error, pynvml.NVMLError) else None
