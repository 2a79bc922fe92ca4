"""This machine as the hosts of a pool: all of it as one, or the shares that are declared."""

import os
import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import psutil

from negotiator.config.configuration import Configuration
from negotiator.config.settings import MachineSettings
from negotiator.expr import ClassAd
from negotiator.model.devices import GPU_FAULTS
from negotiator.model.maintenance import Drain
from negotiator.model.text import counted, some_of
from negotiator.policy.site import UNSTATED_MIB, Host
from negotiator.pools.hosts import Devices, host_ad
from negotiator.pools.local import nvml

GPUS = "GPUs"
_MOST_NAMED = 4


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
        shares = shares_notice(configuration.policy.hosts)
        return [*self.gpu_faults, *shares, *self._missing_gpus(configuration), *excesses]

    def gpu_ids(self, configuration: Configuration) -> list[str]:
        """Return the GPUs that the configuration offers, whether found or declared."""
        lists = (devices.get(GPUS, ()) for _, devices in self._hosts(configuration))
        return [str(gpu["Id"]) for listed in lists for gpu in listed]

    def _hosts(self, configuration: Configuration) -> list[tuple[Host, Devices]]:
        """Return each host with its devices. Declared hosts are dealt the machine's GPUs."""
        whole, devices = self._whole(configuration.machine)
        gpus = iter(devices.get(GPUS, ()))
        return [_dealt(host, gpus) for host in configuration.policy.hosts] or [(whole, devices)]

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
        """Return the declared GPUs. Only where none was found is a count taken on trust."""
        if isinstance(declared, int):
            return list(self.gpus[:declared]) or [{"Id": str(index)} for index in range(declared)]
        return list({gpu["Id"]: gpu for gpu in map(self.gpu, declared)}.values())

    def gpu(self, name: str) -> nvml.Properties:
        """Return the device that `GPU-aa`, `CUDA0` or `0` stands for, if just one was found."""
        index = name.removeprefix("CUDA")
        named = [g for g in self.gpus if g["Id"].startswith(name) or str(g["DeviceIndex"]) == index]
        return named[0] if len(named) == 1 else {"Id": index if index.isdecimal() else name}

    def _missing_gpus(self, configuration: Configuration) -> Iterator[str]:
        """Say so if more GPUs are declared than any job can be given."""
        of_hosts = sum(host.resources.get(GPUS, 0) for host in configuration.policy.hosts)
        resources = configuration.machine.resources.items()
        counts = [n for name, n in resources if name.lower() == "gpus" and isinstance(n, int)]
        declared = of_hosts if configuration.policy.hosts else sum(counts)
        if declared > (offered := len(self.gpu_ids(configuration))):
            yield f"{counted(declared, 'GPU')} declared, but this machine has {offered} to give out"


def shares_notice(hosts: Sequence[Host]) -> list[str]:
    """Say what declared hosts are in the pool of one machine, if there are any."""
    if not hosts:
        return []
    names = some_of([host.name for host in hosts], _MOST_NAMED)
    return [
        f"the declared hosts ({names}) are shares of this machine, and every job runs here; "
        "to use other servers, see `negotiator move`"
    ]


def _dealt(host: Host, gpus: Iterator[Mapping[str, object]]) -> tuple[Host, Devices]:
    """Return a declared host with as many of the GPUs as it asks for, or all that are left."""
    if GPUS not in host.resources:
        return host, {}
    own = list(islice(gpus, host.resources[GPUS]))
    return replace(host, resources={**host.resources, GPUS: len(own)}), {GPUS: own} if own else {}
