"""This machine as the hosts of a pool: all of it as one, or the shares that are declared."""

import os
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Self

import psutil

from negotiator.config.configuration import Configuration
from negotiator.config.settings import MachineSettings
from negotiator.expr import ClassAd
from negotiator.model.devices import GPU_FAULTS
from negotiator.model.maintenance import Drain
from negotiator.policy.site import UNSTATED_MIB, Host
from negotiator.pools.hosts import Devices, host_ad
from negotiator.pools.local import nvml

GPUS = "GPUs"


@dataclass(frozen=True, slots=True)
class Machine:
    """The hardware that the service found when it started."""

    name: str
    cpus: int
    #: MiB.
    memory: int
    #: KiB that are free.
    disk: int
    gpus: Sequence[nvml.Properties] = ()
    #: What went wrong in finding the GPUs.
    gpu_faults: Sequence[str] = ()

    @classmethod
    def detect(cls, folder: Path) -> Self:
        """Measure this machine. Its disk is what is free on the file system of `folder`."""
        gpus, gpu_faults = nvml.discover()
        return cls(
            name=socket.gethostname(),
            cpus=len(os.sched_getaffinity(0)),
            memory=psutil.virtual_memory().total // 2**20,
            disk=psutil.disk_usage(str(folder)).free // 2**10,
            gpus=gpus,
            gpu_faults=gpu_faults,
        )

    def adapted(self, configuration: Configuration) -> Configuration:
        """Return the configuration with the defaults that suit what it offers of this machine."""
        configuration = configuration.for_unix_users().as_schedd()
        has_gpus = any(host.resources.get(GPUS) for host, _ in self._hosts(configuration))
        return configuration.for_gpus() if has_gpus else configuration

    def domain(self, configuration: Configuration) -> str:
        """Return the domain of the pool's users: the configured one, or else the host's name."""
        return configuration.service.domain or self.name

    def pins_jobs(self, configuration: Configuration, shared: bool) -> bool:
        """Return whether jobs are pinned to their cores, which needs all that are offered."""
        wanted = configuration.machine.pins_jobs
        offered = sum(host.cpus for host, _ in self._hosts(configuration))
        return (shared if wanted is None else wanted) and offered <= self.cpus

    def host_ads(self, configuration: Configuration, drain: Drain | None = None) -> list[ClassAd]:
        """Return the ad of a partitionable slot for each host that the configuration offers.

        Under a `drain` that has begun, they refuse every job, as those of HTCondor do.
        """
        settings = configuration.machine
        domain = self.domain(configuration)
        common = {"Start": settings.start, "Rank": settings.rank, **settings.attributes}
        attributes: dict[str, object] = {"FileSystemDomain": domain, "UidDomain": domain, **common}
        if drain:
            attributes |= {"State": "Drained", "Requirements": False}
            attributes |= {"Draining": True, "DrainReason": drain.reason}
        if self.gpu_faults:
            attributes[GPU_FAULTS] = list(self.gpu_faults)
        if not configuration.policy.hosts:
            configuration.require_hosts([self.name])
        return [host_ad(host, attributes, devices) for host, devices in self._hosts(configuration)]

    def warnings(self, configuration: Configuration) -> list[str]:
        """Say what went wrong in finding GPUs, and where more is offered than there is."""
        hosts = [host for host, _ in self._hosts(configuration)]
        offers = (
            ("cores", sum(host.cpus for host in hosts), self.cpus),
            (
                "MiB of memory",
                sum(h.memory for h in hosts if h.memory != UNSTATED_MIB),
                self.memory,
            ),
            (GPUS, sum(host.resources.get(GPUS, 0) for host in hosts), len(self.gpus)),
        )
        excesses = [
            f"the pool offers {offered} {unit}, and this machine has {present}"
            for unit, offered, present in offers
            if offered > present
        ]
        return [*self.gpu_faults, *excesses]

    def gpu_ids(self, configuration: Configuration) -> list[str]:
        """Return the GPUs that the configuration offers, whether found or declared."""
        lists = (devices.get(GPUS, ()) for _, devices in self._hosts(configuration))
        return [str(gpu["Id"]) for listed in lists for gpu in listed]

    def _hosts(self, configuration: Configuration) -> list[tuple[Host, Devices]]:
        """Return each host with its devices. Declared hosts get the machine's GPUs in order."""
        if not configuration.policy.hosts:
            return [self._whole(configuration.machine)]
        gpus = self._gpus_in_order()
        return [
            (host, {GPUS: list(islice(gpus, n))} if (n := host.resources.get(GPUS)) else {})
            for host in configuration.policy.hosts
        ]

    def _whole(self, settings: MachineSettings) -> tuple[Host, Devices]:
        declared = {
            GPUS if name.lower() == "gpus" else name: n for name, n in settings.resources.items()
        }
        gpus = self._gpus(declared.pop(GPUS, len(self.gpus)))
        devices = {
            name: [{"Id": each} for each in ids]
            for name, ids in declared.items()
            if isinstance(ids, tuple)
        } | ({GPUS: gpus} if gpus else {})
        host = Host(
            name=self.name,
            cpus=self.cpus if settings.cpus is None else settings.cpus,
            memory=self.memory if settings.memory is None else settings.memory,
            disk=self.disk if settings.disk is None else settings.disk,
            resources={name: n for name, n in declared.items() if isinstance(n, int)}
            | {name: len(listed) for name, listed in devices.items()},
        )
        return host, devices

    def _gpus(self, declared: int | tuple[str, ...]) -> list[nvml.Properties]:
        if isinstance(declared, int):
            return list(islice(self._gpus_in_order(), declared))
        return list({gpu["Id"]: gpu for gpu in map(self.gpu, declared)}.values())

    def gpu(self, name: str) -> nvml.Properties:
        """Return the device that `GPU-aa`, `CUDA0` or `0` stands for, if just one was found."""
        index = name.removeprefix("CUDA")
        named = [g for g in self.gpus if g["Id"].startswith(name) or str(g["DeviceIndex"]) == index]
        return named[0] if len(named) == 1 else {"Id": index if index.isdecimal() else name}

    def _gpus_in_order(self) -> Iterator[nvml.Properties]:
        """Yield the GPUs that were found, and then endless others, numbered as CUDA would."""
        return chain(self.gpus, ({"Id": str(index)} for index in count(len(self.gpus))))
