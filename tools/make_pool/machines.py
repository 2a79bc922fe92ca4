"""A machine's resources, and the attributes that all its slots share."""

from dataclasses import dataclass

from tools.make_pool.common import (
    DOMAIN,
    FAR_FUTURE,
    NOW,
    STARTD_PORT,
    VERSION,
    Attributes,
    each,
    quote,
)
from tools.make_pool.pool import Pool
from tools.make_pool.shapes import Shape
from tools.make_pool.sites import OWNED_POLICY, PILOT_POLICIES, SYSTEMS, Site

GPU_MODELS = {("Tesla T4", 7.5, 15360): 4, ("A100", 8.0, 40960): 4, ("P100", 6.0, 16384): 2}

SLOT_CONSTANTS: Attributes = {
    **each(
        "AcceptedWhileDraining CanHibernate CpuBusy HasVM IsLocalStartd IsWakeAble "
        "IsWakeOnLanEnabled IsWakeOnLanSupported",
        False,
    ),
    **each(
        "HasEncryptExecuteDirectory HasFileTransfer HasIOProxy HasJobDeferral HasMPI "
        "HasPerFileEncryption HasReconnect HasSelfCheckpointTransfers HasStartDaemonAd "
        "HasUserNamespaces has_avx has_sse4_1 has_sse4_2 has_ssse3",
        True,
    ),
    **each(
        "HibernationLevel JobPreemptions JobRankPreemptions JobUserPrioPreemptions "
        "LastFetchWorkCompleted LastFetchWorkSpawned MaxJobRetirementTime "
        "RecentJobPreemptions RecentJobRankPreemptions RecentJobUserPrioPreemptions "
        "RetirementTimeRemaining UpdatesLost",
        0,
    ),
    **each("HibernationState WakeOnLanEnabledFlags WakeOnLanSupportedFlags", '"NONE"'),
    "COLLECTOR_HOST_STRING": '"127.0.0.1"',
    "CondorVersion": VERSION,
    "HasFileTransferPluginMethods": '"data,dav,davs,file,ftp,http,https,s3"',
    "MachineMaxVacateTime": "10 * 60",
    "MachineResources": '"Cpus Memory Disk Swap GPUs"',
    "MyType": '"Machine"',
    "NextFetchWorkDelay": -1,
    "OpSys": '"LINUX"',
    "OpSysLegacy": '"LINUX"',
    "SlotWeight": "Cpus",
    "SubnetMask": '"255.0.0.0"',
    "TargetType": '"Job"',
    "TimeToLive": 2147483647,
    "UidDomain": f'"{DOMAIN}"',
    "Unhibernate": "MY.MachineLastMatchTime =!= undefined",
    "UpdatesHistory": '"00000000000000000000000000000000"',
    "UtsnameSysname": '"Linux"',
}


@dataclass
class Resources:
    """The cores, memory, disk and GPUs of a machine or a slot."""

    cpus: int
    memory: int
    disk: int
    gpus: int

    def fit(self, shape: Shape) -> bool:
        """Return whether there is room for a job of this shape."""
        return (
            shape.cpus <= self.cpus
            and shape.memory <= self.memory
            and shape.disk <= self.disk
            and shape.gpus <= self.gpus
        )

    def carve(self, shape: Shape) -> "Resources":
        """Take away what a job of this shape needs, and return it."""
        self.cpus -= shape.cpus
        self.memory -= shape.memory
        self.disk -= shape.disk
        self.gpus -= shape.gpus
        return Resources(shape.cpus, shape.memory, shape.disk, shape.gpus)


def draw_machine(pool: Pool, number: int, site: Site, total: Resources, start: str) -> Attributes:
    """Return the attributes that all slots of a machine share."""
    rng = pool.rng
    host = f"n{number}.{site.name}.{DOMAIN}"
    system, major = site.system if rng.chance(0.85) else rng.pick(SYSTEMS)
    level = rng.pick({2: 15, 3: 50, 4: 35})
    arch = "aarch64" if rng.chance(0.02) else "X86_64"
    sock = f"startd_{rng.randrange(1000, 99999)}_{rng.randrange(65536):04x}"
    address = quote(
        f"<127.0.0.1:{STARTD_PORT}?addrs=127.0.0.1-{STARTD_PORT}&alias={host}&noUDP&sock={sock}>"
    )
    route = f'a="127.0.0.1"; port={STARTD_PORT}; n="Internet"; alias="{host}"; spid="{sock}";'
    born = NOW - rng.randrange(3600, 3_000_000)
    updates = (NOW - born) // 300
    ad: Attributes = {
        **SLOT_CONSTANTS,
        **each("MyAddress StartdIpAddr", address),
        **each("DaemonLastReconfigTime DaemonStartTime LastBenchmark", born),
        **each("UpdateSequenceNumber UpdatesSequenced UpdatesTotal", updates),
        **each("ConsoleIdle KeyboardIdle", rng.randrange(10_000)),
        **each("DetectedMemory TotalMemory", total.memory),
        **each("FileSystemDomain Machine UtsnameNodename", quote(host)),
        **each("OpSysName OpSysShortName", quote(system)),
        "AddressV1": quote(f'{{[ p="primary"; {route} ], [ p="IPv4"; {route} ]}}'),
        "Arch": quote(arch),
        "AuthenticatedIdentity": quote(f"condor@{DOMAIN}"),
        "CondorPlatform": quote(f"$CondorPlatform: {arch}-{system}_{major} $"),
        "CpuCacheSize": 256 << level,
        "CpuFamily": rng.choice([6, 23, 25]),
        "CpuModelNumber": rng.choice([1, 17, 49, 79, 85, 106]),
        "DaemonCoreDutyCycle": rng.random() / 100,
        "DetectedCpus": total.cpus,
        "GLIDEIN_Site": quote(site.name),
        "HardwareAddress": quote("02:" + rng.randbytes(5).hex(":")),
        "KFlops": rng.randrange(400_000, 700_000) * level,
        "Microarch": quote(f"x86_64-v{level}"),
        "Mips": rng.randrange(6_000, 10_000) * level,
        "MonitorSelfAge": NOW - born,
        "MonitorSelfCPUUsage": rng.random(),
        "MonitorSelfImageSize": rng.randrange(20_000, 60_000),
        "MonitorSelfResidentSetSize": rng.randrange(10_000, 20_000),
        "MonitorSelfTime": NOW - rng.randrange(240),
        "NODE_IS_HEALTHY": rng.chance(0.98),
        "OpSysAndVer": quote(f"{system}{major}"),
        "OpSysLongName": quote(f"{system} release {major}"),
        "OpSysMajorVer": major,
        "OpSysVer": major * 100 + rng.randrange(6),
        "Rank": 0.0,
        "RecentDaemonCoreDutyCycle": rng.random() / 100,
        "Start": start,
        "StartJobs": rng.chance(0.99),
        "TotalCpus": float(total.cpus),
        "TotalDisk": total.disk,
        "TotalGPUs": total.gpus,
        "TotalLoadAvg": round(total.cpus * pool.preset.load * rng.uniform(0.6, 1.1), 2),
        "TotalVirtualMemory": total.memory * 1024 + rng.randrange(4_000_000),
        "UtsnameMachine": quote(arch.lower()),
        "UtsnameRelease": quote(f"5.14.0-{rng.randrange(400, 420)}.el{major}"),
    }
    optional = {"has_avx2": level > 2, "has_avx512f": level > 3}
    optional["HasSingularity"] = rng.chance(0.8)
    ad.update({name: True for name, present in optional.items() if present})
    if start in PILOT_POLICIES:
        retire = (NOW if rng.chance(0.05) else FAR_FUTURE) - rng.randrange(100_000)
        ad.update(GLIDEIN_ToRetire=retire, GLIDEIN_ToDie=retire + 14_400)
    if start == OWNED_POLICY:
        ad["OwnerGroups"] = quote(",".join(site.owners))
        ad["Rank"] = "ifThenElse(stringListIMember(TARGET.AcctGroup,OwnerGroups) =?= true,1,0)"
    if total.gpus:
        model, capability, memory = rng.pick(GPU_MODELS)
        ad["GPUs_DeviceName"] = quote(model)
        ad["GPUs_Capability"] = capability
        ad["GPUs_GlobalMemoryMb"] = memory
    return ad
