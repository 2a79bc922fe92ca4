"""Which of the pool's devices cannot be given to a job just now, and why."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait

from negotiator.errors import NegotiatorError, did_you_mean
from negotiator.model.text import some_of
from negotiator.pools.local import nvml
from negotiator.store.database import Store

log = logging.getLogger(__name__)

#: Once NVML has kept a question this long, no new job is given a device.
MAX_READING_SECONDS = 10
#: How long the pool stands still for a reading. After a slow one, it does not wait for the next.
PROMPT_SECONDS = 1.0
_MOST_NAMED = 4
_OFFLINE = "offline_devices"


class DeviceWatch:
    """Tracks which devices are offline, faulty or used from outside the queue.

    Whoever calls it holds the pool's lock.
    """

    def __init__(self, store: Store, discovered: Sequence[nvml.Properties]) -> None:
        #: The ids of the GPUs that the pool offers, whether found or declared.
        self.gpus: Sequence[str] = ()
        #: Says why none of the machine's GPUs is this pool's to give, if that is so.
        self.barred: Callable[[], str | None] = lambda: None
        self.readings: dict[str, nvml.Reading] = {}
        #: By id, which job uses a device that it was not given.
        self.trespassed: dict[str, str] = {}
        self._store = store
        self._discovered = discovered
        #: By id, what the administrator gave as the reason.
        self._offline: dict[str, str] = store.get(_OFFLINE, {})
        self._logged: dict[str, str] = {}
        self._reader = _DeviceReader(discovered)

    def obstacles(self) -> dict[str, str]:
        """Read the devices now, and return by id why each cannot be given to a new job."""
        self.readings = self._reader.read()
        faults = self._faults(self.gpus)
        if faults != self._logged:
            for line in _sentences({k: v for k, v in faults.items() if self._logged.get(k) != v}):
                log.warning("%s", line)
            for name in self._logged.keys() - faults.keys():
                log.info("%s is no longer withheld", name)
            self._logged = faults
        found = {name: each.obstacle for name, each in self.readings.items() if each.obstacle}
        offline = {name: f"is offline: {why}" for name, why in self._offline.items()}
        return found | self.trespassed | faults | offline

    def warnings(self, gpus: Sequence[str]) -> list[str]:
        """Say which of these GPUs no job can have, however long it waits."""
        self.readings = self._reader.read()
        return _sentences(self._faults(gpus))

    def _faults(self, gpus: Sequence[str]) -> dict[str, str]:
        if gpus and (reason := self.barred()):
            return dict.fromkeys(gpus, reason)
        readings = ((name, self.readings.get(name)) for name in gpus)
        return {name: each.fault for name, each in readings if each and each.fault}

    def set_offline(self, name: str, reason: str | None, known: Sequence[str]) -> str:
        """Take a device offline, or with no reason bring it back, and return its id.

        `name` may be the start of the id, or the device's index.
        """
        known = list(dict.fromkeys([*known, *self._offline]))
        numbered = [each["Id"] for each in self._discovered if str(each["DeviceIndex"]) == name]
        fitting = [name] if name in known else numbered or [k for k in known if k.startswith(name)]
        if len(fitting) != 1:
            hint = f"could be any of {', '.join(fitting)}" if fitting else "is not a device here"
            raise NegotiatorError(f"{name} {hint}{'' if fitting else did_you_mean(name, known)}")
        offline = {each: why for each, why in self._offline.items() if each != fitting[0]}
        offline |= {} if reason is None else {fitting[0]: reason}
        self._store.put(_OFFLINE, offline)
        self._offline = offline
        return fitting[0]


class _DeviceReader:
    """Reads the devices, one question at a time, so that a driver that hangs holds up no job."""

    def __init__(self, gpus: Sequence[nvml.Properties]) -> None:
        self._gpus = gpus
        self._last: dict[str, nvml.Reading] = {}
        self._question: Future[dict[str, nvml.Reading]] | None = None
        self._asked = self._took = 0.0

    def read(self) -> dict[str, nvml.Reading]:
        """Return the newest readings, by id."""
        if not self._gpus:
            return {}
        if self._question is None:
            self._asked, self._question = time.monotonic(), nvml.begin_reading(self._gpus)
            self._question.add_done_callback(self._note_time)
            wait([self._question], PROMPT_SECONDS if self._took < PROMPT_SECONDS else 0)
        if self._question.done():
            answer, self._question = self._question, None
            self._last = self._unread(error) if (error := answer.exception()) else answer.result()
        elif not self._last or time.monotonic() > self._asked + MAX_READING_SECONDS:
            self._last = self._unread("it does not answer")
        return self._last

    def _note_time(self, answer: object) -> None:
        self._took = time.monotonic() - self._asked

    def _unread(self, cause: object) -> dict[str, nvml.Reading]:
        return {gpu["Id"]: nvml.unread(cause) for gpu in self._gpus}


def _sentences(faults: dict[str, str]) -> list[str]:
    """Return a sentence for each distinct fault, which names the devices that have it."""
    alike: dict[str, list[str]] = {}
    for name, fault in faults.items():
        alike.setdefault(fault, []).append(name)
    return [
        f"{'each of ' * (len(names) > 1)}{some_of(names, _MOST_NAMED)} {fault}"
        for fault, names in alike.items()
    ]
