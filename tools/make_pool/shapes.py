"""What jobs ask for: resources, requirements and a rank."""

from dataclasses import dataclass

from tools.draws import Draws
from tools.make_pool.common import (
    DOMAIN,
    Attributes,
    each,
    quote,
)
from tools.make_pool.sites import Site


@dataclass(frozen=True)
class Shape:
    """What a job asks for. Jobs of one shape and one submitter are interchangeable."""

    cpus: int
    memory: int
    disk: int
    gpus: int
    ad: Attributes


def draw_shape(rng: Draws, sites: list[Site], slots: int) -> Shape:
    """Return a job's requests, requirements and rank, for a pool of these sites and size."""
    cpus = rng.pick({1: 72, 2: 8, 4: 10, 8: 9, 16: 1})
    memory = cpus * rng.pick({500: 2, 1024: 4, 1500: 2, 2000: 5, 2048: 3, 3000: 2, 4096: 1})
    if rng.chance(0.02):
        memory *= 1024  # the wrong unit: matches nothing
    disk = rng.randrange(100, 12_000) * 1024
    gpus = int(rng.chance(0.06))
    image_size = rng.choice([1, 2, 5, 7]) * 10 ** rng.randint(2, 5)
    ad: Attributes = {
        **each("ExecutableSize ExecutableSize_RAW ImageSize ImageSize_RAW", image_size),
        **each("DiskUsage DiskUsage_RAW", disk),
        "RequestCpus": cpus,
        "RequestMemory": memory,
        "RequestDisk": "DiskUsage" if rng.chance(0.3) else disk,
        "Rank": draw_rank(rng, sites),
    }
    if rng.chance(0.2):
        ad["RequestMemory"] = f"ifThenElse(MemoryUsage =!= undefined,MemoryUsage,{memory})"
    if rng.chance(0.8):
        ad["MaxWallTimeMins"] = rng.choice([60, 120, 480, 1440, 2880])
    if rng.chance(0.85):
        ad["ProjectName"] = quote(f"project{rng.randrange(40)}")
    clauses = draw_user_requirements(rng, sites, slots)
    if rng.chance(0.35):
        desired = rng.sample(sites, rng.randint(2, len(sites) * 2 // 3))
        ad["DESIRED_Sites"] = quote(",".join(site.name for site in desired))
        clauses.append("stringListMember(TARGET.GLIDEIN_Site,DESIRED_Sites)")
    if gpus:
        ad["RequestGPUs"] = gpus
        clauses.append(f"TARGET.GPUs_Capability >= {rng.choice([6.0, 7.5, 8.0])}")
    required = [" && ".join(clauses)] if clauses else []
    required += [
        'TARGET.Arch == "X86_64"',
        'TARGET.OpSys == "LINUX"',
        "TARGET.Disk >= RequestDisk",
        "TARGET.Memory >= RequestMemory",
        *(["TARGET.Cpus >= RequestCpus"] if cpus > 1 else []),
        *(["TARGET.GPUs >= RequestGPUs"] if gpus else []),
        "TARGET.HasFileTransfer",
    ]
    ad["Requirements"] = " && ".join(f"({clause})" for clause in required)
    return Shape(cpus, memory, disk, gpus, ad)


def draw_user_requirements(rng: Draws, sites: list[Site], slots: int) -> list[str]:
    """Return the clauses that a user writes after `requirements =`."""
    bad_host = f"n{rng.randrange(slots // 8)}.{rng.choice(sites).name}"
    chances = {
        f"OpSysMajorVer >= {rng.choice([8, 9])}": 0.2,
        '(OpSysAndVer == "almalinux9" || OpSysAndVer == "Rocky8")': 0.1,
        'regexp("^x86_64-v[34]$",TARGET.Microarch)': 0.12,
        rf'!regexp("^n[0-9]*{rng.randrange(100)}\.",TARGET.Machine)': 0.06,
        f'TARGET.Machine =!= "{bad_host}.{DOMAIN}"': 0.12,
        "ifThenElse(isUndefined(TARGET.HasSingularity),false,TARGET.HasSingularity)": 0.25,
        "has_avx2": 0.1,
        f"Mips > {rng.randrange(15, 28) * 1000}": 0.08,
        "TARGET.HasMatlab =?= true": 0.04,  # no slot has it
    }
    return [clause for clause, probability in chances.items() if rng.chance(probability)]


def draw_rank(rng: Draws, sites: list[Site]) -> str:
    """Return a job's Rank expression, which most jobs leave at 0."""
    home = rng.choice(sites).name
    return rng.pick(
        {
            "0.0": 60,
            "Mips": 8,
            "KFlops": 6,
            "TARGET.Memory": 6,
            f'ifThenElse(TARGET.GLIDEIN_Site == "{home}",100,0)': 10,
            "TARGET.Mips / 1000.0 - 10 * TARGET.TotalLoadAvg": 5,
            "(TARGET.has_avx512f =?= true) * 10 + TARGET.OpSysMajorVer": 5,
        }
    )
