import json
import os
from pathlib import Path

import pytest

from negotiator.pools.local import nvml
from tests.support.stand_in_gpus import pynvml


class Gpus:
    """Two small devices and two large ones, for services in this process and in their own."""

    def __init__(self, path):
        self._path = path
        self._devices = [
            {"uuid": f"GPU-{letter * 4}-1", "name": name, "capability": capability, "gib": gib}
            | {"load": 0, "pids": []}
            for letters, name, capability, gib in (
                ("ab", "T4", [7, 5], 16),
                ("cd", "H100", [9, 0], 80),
            )
            for letter in letters
        ]
        self.ids = [device["uuid"] for device in self._devices]
        self.change(0)

    def change(self, index, **fields):
        self._devices[index] |= fields
        draft = self._path.with_suffix(".new")
        draft.write_text(json.dumps(self._devices))
        draft.replace(self._path)


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_GPUS", str(tmp_path / "gpus.json"))
    monkeypatch.setenv("PYTHONPATH", str(Path(pynvml.__file__).parent), prepend=os.pathsep)
    monkeypatch.setattr(nvml, "pynvml", pynvml)
    return Gpus(tmp_path / "gpus.json")
