"""Drivers that are old, sick or in MIG mode, reached through NVIDIA's own bindings."""

import ctypes
import os
import threading

import pynvml
import pytest

from negotiator.pools.local import devices, nvml
from negotiator.service.local.configuring import configuration_warnings
from tests.support.local_pools import eventually

PROCESSES = "nvmlDeviceGetComputeRunningProcesses"
TELL = 'echo "$NEGOTIATOR_JOB_ID=$CUDA_VISIBLE_DEVICES" >> seen; exec sleep 1d'
CORES = "NUM_CPUS = 4"


class Driver:
    """Stands in for libnvidia-ml.so.1, with two devices. A handle is the index plus one."""

    def __init__(self):
        self.mig, self.pids, self.lacks = set(), {}, set()
        #: By a call's name, or that and a device: the code that it returns, or what it does.
        self.failures = {}

    def __getattr__(self, symbol):
        name = PROCESSES if symbol.startswith(PROCESSES) else symbol
        if symbol in self.lacks or name not in CALLS:
            raise AttributeError(symbol)

        def call(*arguments):
            given = [getattr(each, "_obj", each) for each in arguments]
            if isinstance(given[0], pynvml.c_nvmlDevice_t):
                given[0] = ctypes.cast(given[0], ctypes.c_void_p).value - 1
            device = getattr(given[0], "value", given[0])
            failure = self.failures.get((name, device), self.failures.get(name))
            return (failure() if callable(failure) else failure) or CALLS[name](self, *given) or 0

        return call


def _handle(driver, index, handle):
    ctypes.c_void_p.from_buffer(handle).value = index.value + 1


def _processes(driver, device, count, room):
    pids, size = driver.pids.get(device, []), count.value
    count.value = len(pids)
    if len(pids) > size:
        return pynvml.NVML_ERROR_INSUFFICIENT_SIZE
    for position, pid in enumerate(pids):
        room[position].pid = pid
    return 0


CALLS = {
    "nvmlInitWithFlags": lambda driver, flags: 0,
    "nvmlDeviceGetCount_v2": lambda driver, count: setattr(count, "value", 2),
    "nvmlDeviceGetHandleByIndex_v2": _handle,
    "nvmlDeviceGetUUID": lambda driver, n, text, size: setattr(text, "value", b"GPU-%d" % n),
    "nvmlDeviceGetName": lambda driver, n, text, size: setattr(text, "value", b"not UTF-8 \xff"),
    "nvmlDeviceGetMigMode": lambda driver, n, now, later: setattr(now, "value", n in driver.mig),
    PROCESSES: _processes,
}


@pytest.fixture
def driver(monkeypatch):
    driver = Driver()
    monkeypatch.setattr(pynvml, "nvmlLib", driver)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    return driver


@pytest.fixture
def hang():
    released = threading.Event()
    yield released
    released.set()


def warnings(pool):
    return "\n".join(configuration_warnings(pool.service.loop.configuration, pool.service.pool))


def started(pool, count):
    return dict(line.split("=") for line in pool.lines("seen", count))


def assert_only_cpu_jobs_run(pool):
    pool.run("submit", "--gpus", 1, "--cpus", 4, "--", TELL)
    pool.run("submit", "--", TELL)
    assert started(pool, 1) == {"2.0": ""}
    pool.run("reschedule")
    assert pool.running() == ["2.0"]


def test_a_machine_with_no_driver_says_nothing_of_one(pool, monkeypatch):
    def absent(name):
        raise OSError(name)

    monkeypatch.setattr(pynvml, "nvmlLib", None)
    monkeypatch.setattr(pynvml, "CDLL", absent)
    assert warnings(pool.start("")) == ""
    assert pool.run("status", "--gpus").stdout == "The pool lists no GPUs.\n"


@pytest.mark.parametrize(
    ("call", "code", "words"),
    [
        ("nvmlInitWithFlags", 18, "version mismatch"),
        ("nvmlInitWithFlags", 9, "Driver Not Loaded"),
        ("nvmlInitWithFlags", 4, "Insufficient Permissions"),
        ("nvmlInitWithFlags", 12345, "code 12345"),
        ("nvmlDeviceGetCount_v2", 999, "Unknown Error"),
        ("nvmlDeviceGetHandleByIndex_v2", 8, "Insufficient External Power"),
        ("nvmlDeviceGetUUID", 15, "GPU is lost"),
        ("nvmlDeviceGetMigMode", 999, "Unknown Error"),
        (PROCESSES, 16, "GPU requires restart"),
        (PROCESSES, lambda: 1 / 0, "division by zero"),
    ],
)
def test_a_failure_is_named_and_stops_only_gpu_jobs(driver, pool, call, code, words):
    driver.failures[call] = code
    assert words in warnings(pool.start(CORES))
    assert words in pool.run("status", "--gpus").stdout
    assert_only_cpu_jobs_run(pool)


def test_a_device_that_cannot_be_reached_leaves_the_other_usable(driver, pool):
    driver.failures["nvmlDeviceGetHandleByIndex_v2", 0] = 15
    assert "GPU 0 is left out" in warnings(pool.start(CORES))
    pool.run("submit", "--gpus", 1, "--", TELL)
    assert started(pool, 1) == {"1.0": "GPU-1"}


@pytest.mark.parametrize(
    ("lacks", "holder"),
    [
        ([f"{PROCESSES}_v3"], f"process {os.getpid()}"),
        ([f"{PROCESSES}_v3", f"{PROCESSES}_v2", "nvmlDeviceGetMigMode"], "a process"),
    ],
    ids=["old", "oldest"],
)
def test_an_old_driver_still_tells_which_devices_are_free(driver, pool, lacks, holder):
    driver.lacks, driver.pids = set(lacks), {0: [os.getpid()]}
    assert "NVML" not in warnings(pool.start(CORES))
    pool.run("submit", "--gpus", 1, "--count", 2, "--", TELL)
    assert started(pool, 1) == {"1.0": "GPU-1"}
    assert f"GPU-0 is in use by {holder}" in pool.run("why", "1.1").stdout


def test_a_driver_that_lists_no_processes_is_used_and_said_to_be_blind(driver, pool):
    driver.failures[PROCESSES] = pynvml.NVML_ERROR_NOT_SUPPORTED
    assert "does not tell who uses GPU 1" in warnings(pool.start(CORES))
    pool.run("submit", "--gpus", 2, "--", TELL)
    assert started(pool, 1) == {"1.0": "GPU-0,GPU-1"}


@pytest.mark.parametrize("declared", ["", "MACHINE_RESOURCE_GPUs = CUDA0, GPU-1"])
def test_a_device_is_withheld_for_as_long_as_it_is_in_mig_mode(driver, pool, declared):
    driver.mig = {0}
    assert "GPU-0 is in MIG mode" in warnings(pool.start(f"{CORES}\n{declared}"))
    pool.run("submit", "--gpus", 1, "--count", 2, "--", TELL)
    assert started(pool, 1) == {"1.0": "GPU-1"}
    assert "GPU-0 is in MIG mode" in pool.run("why", "1.1").stdout
    assert pool.home.log.read_text().count("GPU-0 is in MIG mode") == 1
    driver.mig = set()
    assert started(pool, 2)["1.1"] == "GPU-0"


def test_mig_instances_may_be_declared(driver, pool):
    driver.mig = {0, 1}
    assert "MIG" not in warnings(pool.start(f"{CORES}\nMACHINE_RESOURCE_GPUs = MIG-aa"))
    pool.run("submit", "--gpus", 1, "--", TELL)
    assert started(pool, 1) == {"1.0": "MIG-aa"}


def test_a_driver_that_hangs_does_not_keep_the_pool_from_starting(driver, pool, hang, monkeypatch):
    monkeypatch.setattr(nvml, "MAX_DISCOVERY_SECONDS", 0.1)
    driver.failures["nvmlInitWithFlags"] = lambda: hang.wait() and 999
    assert "no answer in 0.1 s" in warnings(pool.start(CORES))
    assert_only_cpu_jobs_run(pool)


def test_a_driver_that_hangs_later_stops_gpu_jobs_until_it_answers(driver, pool, hang, monkeypatch):
    monkeypatch.setattr(devices, "MAX_READING_SECONDS", 0.1)
    pool.start(CORES)
    driver.failures[PROCESSES] = lambda: hang.wait() and 0
    eventually(lambda: "does not answer" in pool.run("status", "--gpus").stdout)
    assert "does not answer" in pool.home.log.read_text()
    assert_only_cpu_jobs_run(pool)
    hang.set()
    pool.run("rm", 2)
    assert started(pool, 2)["1.0"] == "GPU-0"
