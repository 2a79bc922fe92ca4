"""The table of GPUs: who has each, and how hard it works."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from negotiator.expr import ClassAd
from negotiator.model import attributes as attr
from negotiator.model.ads import string
from negotiator.model.devices import GPU_FAULTS, GPU_READINGS, Device, available_devices
from negotiator.model.slots import Slot
from negotiator.model.text import printable
from negotiator.reports.slots import natural_order
from negotiator.reports.tables import table

T = TypeVar("T")


def device_lines(ads: Sequence[ClassAd]) -> list[str]:
    """Return a row for each GPU, and then what went wrong in finding them."""
    faults = dict.fromkeys(fault for ad in ads for fault in _items(ad, GPU_FAULTS, str))
    return [*_rows(ads), *(f"Note: {printable(fault)}" for fault in faults)]


def _rows(ads: Sequence[ClassAd]) -> list[str]:
    readings = {string(r, "id"): r for ad in ads for r in _items(ad, GPU_READINGS, ClassAd)}
    held = [(slot, gpu) for slot in map(Slot.of, ads) for gpu in available_devices(slot, "GPUs")]
    if not held:
        return ["The pool lists no GPUs."]
    held.sort(key=lambda each: _order(*each))
    rows = (_cells(slot, gpu, readings.get(gpu.id, ClassAd())) for slot, gpu in held)
    return table(("Machine", ">#", "GPU", "Model", ">Load", ">MB used", "Job", "User"), rows)


def _items(ad: ClassAd, name: str, kind: type[T]) -> Iterator[T]:
    with suppress(KeyError, TypeError):
        yield from (each for each in ad[name] if isinstance(each, kind))


def _order(slot: Slot, gpu: Device) -> tuple[object, ...]:
    return natural_order(slot.host), gpu.properties.number("deviceindex", 0), natural_order(gpu.id)


def _cells(slot: Slot, gpu: Device, reading: ClassAd) -> list[str]:
    load, used = reading.number("load"), reading.number("memoryusedmb", "-")
    job, user = (
        "-",
        string(slot.ad, attr.spelling(attr.UNAVAILABLE)).removeprefix(f"{gpu.id} ") or "free",
    )
    if slot.claimed and slot.holder:
        job, user = string(slot.ad, "jobid"), slot.holder.partition("@")[0]
    return [
        slot.host,
        str(gpu.properties.number("deviceindex", "-")),
        gpu.id,
        string(gpu.properties, "devicename") or "-",
        "-" if load is None else f"{load}%",
        f"{used}/{gpu.properties.number('globalmemorymb', '-')}",
        job,
        user,
    ]
