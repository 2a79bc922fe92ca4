"""Stands in for NVIDIA's library. Its devices are in the JSON file that $STAND_IN_GPUS names."""

import json
import os
from pathlib import Path
from types import SimpleNamespace

NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_NO_PERMISSION, NVML_ERROR_GPU_IS_LOST = 3, 4, 15


class NVMLError(Exception):
    def __init__(self, value):
        super().__init__("GPU is lost" if value == NVML_ERROR_GPU_IS_LOST else "Not Supported")
        self.value = value


def _devices():
    return json.loads(Path(os.environ["STAND_IN_GPUS"]).read_text())


def _answer(key, wrap=lambda value: value):
    def ask(index):
        device = _devices()[index]
        if device.get("lost"):
            raise NVMLError(NVML_ERROR_GPU_IS_LOST)
        if key not in device:
            raise NVMLError(NVML_ERROR_NOT_SUPPORTED)
        return wrap(device[key])

    return ask


def nvmlInit():
    pass


def nvmlSystemGetCudaDriverVersion():
    return 12040


def nvmlDeviceGetCount():
    return len(_devices())


def nvmlDeviceGetHandleByIndex(index):
    nvmlDeviceGetUUID(index)
    return index


nvmlDeviceGetUUID = _answer("uuid")
nvmlDeviceGetName = _answer("name")
nvmlDeviceGetCudaComputeCapability = _answer("capability", tuple)
nvmlDeviceGetMemoryInfo = _answer("gib", lambda gib: SimpleNamespace(total=gib << 30, used=1 << 28))
nvmlDeviceGetUtilizationRates = _answer("load", lambda load: SimpleNamespace(gpu=load))
nvmlDeviceGetComputeRunningProcesses = _answer(
    "pids", lambda pids: [SimpleNamespace(pid=pid) for pid in pids]
)
