"""The pools that are timed: those of `tools.make_pool`, and awkward variants of `medium`."""

import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.ads import Ad, format_ad, read_ads

Edit = Callable[[Iterable[Ad]], Iterable[Ad]]


def own_disk_request(jobs: Iterable[Ad]) -> Iterator[Ad]:
    """Give each job of a cluster a different disk request."""
    for job in jobs:
        yield job | {"RequestDisk": str(int(job["DiskUsage"]) + int(job["ProcId"]))}


def random_disk_request(jobs: Iterable[Ad]) -> Iterator[Ad]:
    """Give each job of a cluster a different disk request, in no order."""
    rng = random.Random(1)
    for job in jobs:
        yield job | {"RequestDisk": str(int(job["DiskUsage"]) + rng.randrange(100_000))}


def own_refusing_start(slots: Iterable[Ad]) -> Iterator[Ad]:
    """Let each machine admit 5 of the 200 users, in words of its own."""
    for slot in slots:
        rng = random.Random(slot["Machine"])
        users = " || ".join(f'TARGET.Owner == "user{n}"' for n in rng.sample(range(200), 5))
        disk = rng.randrange(10**7, 10**8)
        yield slot | {"Start": f"({users}) && TARGET.RequestDisk < {disk}"}


def shuffled(jobs: Iterable[Ad]) -> list[Ad]:
    """Put the jobs in random order, so that those of a cluster are far apart."""
    shared: dict[str, str] = {}
    queue = [{name: shared.setdefault(text, text) for name, text in job.items()} for job in jobs]
    random.Random(1).shuffle(queue)
    return queue


def eval_in_jobs(jobs: Iterable[Ad]) -> Iterator[Ad]:
    """Call `eval()` in the requirements of half of the clusters, and the rank of a fifth.

    In a clause the text must depend on the other ad, or HTCondor evaluates it without one.
    """
    for job in jobs:
        cluster = int(job["ClusterId"])
        if cluster % 2:
            job["Requirements"] += ' && eval(strcat(TARGET.OpSysMajorVer," >= 8"))'
        if cluster % 5 == 0:
            job["Rank"] = 'eval(strcat("TARGET.","Mips"))'
        yield job


def eval_in_slots(slots: Iterable[Ad]) -> Iterator[Ad]:
    """Add a clause that calls `eval()` to every slot's START."""
    for slot in slots:
        yield slot | {"Start": f'({slot["Start"]}) && eval(strcat(TARGET.RequestCpus," < 16"))'}


def random_in_jobs(jobs: Iterable[Ad]) -> Iterator[Ad]:
    """Call `random()` in the rank of half of the clusters, and the requirements of a fifth."""
    for job in jobs:
        cluster = int(job["ClusterId"])
        if cluster % 2:
            job["Rank"] = "random(1000)"
        if cluster % 5 == 0:
            job["Requirements"] += " && random(10) > 0"
        yield job


def listed_gpus(slots: Iterable[Ad]) -> Iterator[Ad]:
    """Give every fourth machine GPUs of mixed models, and list each with its properties."""
    for slot in slots:
        if random.Random(slot["Machine"]).random() < 0.25:
            slot["GPUs"] = "4" if "PartitionableSlot" in slot else "1"
        rng = random.Random(slot["Name"])
        names = []
        for _ in range(int(slot["GPUs"])):
            serial = f"{rng.getrandbits(32):08x}"
            capability, memory = rng.choice([(6.0, 16384), (7.5, 15360), (8.0, 40960)])
            names.append(f"GPUs_GPU_{serial}")
            slot[names[-1]] = (
                f'[ Id = "GPU-{serial}"; Capability = {capability}; GlobalMemoryMb = {memory} ]'
            )
        yield slot | {"AvailableGPUs": f"{{ {','.join(names)} }}"}


def required_gpus(jobs: Iterable[Ad]) -> Iterator[Ad]:
    """Make the idle jobs of three clusters in ten ask for a GPU with certain properties."""
    for job in jobs:
        rng = random.Random(job["ClusterId"])
        if job["JobStatus"] == "1" and rng.random() < 0.3:
            capability, memory = rng.choice([6.0, 7.0, 8.0]), rng.randrange(8, 40) * 1000
            job["RequestGPUs"] = "1"
            job["RequireGPUs"] = f"Capability >= {capability} && GlobalMemoryMb >= {memory}"
            job["Requirements"] += (
                " && (countMatches(MY.RequireGPUs,TARGET.AvailableGPUs) >= RequestGPUs)"
            )
        yield job


LIVE_PREEMPTION = """
NEGOTIATOR_CONSIDER_PREEMPTION = true
PREEMPTION_REQUIREMENTS = RemoteUserResourcesInUse > SubmitterUserResourcesInUse + 8 \\
    && RemoteUserPrio > SubmitterUserPrio * 1.2
PREEMPTION_REQUIREMENTS_STABLE = false
"""


@dataclass(frozen=True)
class Recipe:
    """How to make a pool: a run of `make_pool`, edits to its ads, and settings to append."""

    #: What `make_pool` is given, besides the folder and the seed.
    arguments: str = "medium"
    slots: Edit | None = None
    jobs: Edit | None = None
    settings: str = ""


RECIPES = {
    "small": Recipe("small"),
    "medium": Recipe(),
    "medium-cp": Recipe("medium --consumption-policy"),
    "busy": Recipe("busy"),
    "large": Recipe("large"),
    "distinct-requests": Recipe(jobs=own_disk_request),
    "distinct-unordered": Recipe(jobs=random_disk_request),
    "distinct-starts": Recipe(slots=own_refusing_start),
    "shuffled": Recipe(jobs=shuffled),
    "eval": Recipe(slots=eval_in_slots, jobs=eval_in_jobs),
    "random": Recipe(jobs=random_in_jobs),
    "live-usage": Recipe(settings=LIVE_PREEMPTION),
    "gpus": Recipe(slots=listed_gpus, jobs=required_gpus),
    "many-groups": Recipe("medium --groups 2000 --submitters 10000 --shapes 10000"),
}


def make(recipe: Recipe, folder: Path, seed: int = 1) -> Path:
    """Write a pool into `folder`, unless an earlier run finished doing so."""
    if folder.exists():
        return folder
    draft = folder.with_name(folder.name + ".draft")
    shutil.rmtree(draft, ignore_errors=True)
    command = [sys.executable, "-m", "tools.make_pool", *recipe.arguments.split(), draft]
    subprocess.run([*command, "--seed", str(seed)], check=True)
    # Linux counts this process's peak memory into that of each command that it starts later.
    with ProcessPoolExecutor(1) as apart:
        for name, edit in (("slots.ads", recipe.slots), ("jobs.ads", recipe.jobs)):
            if edit:
                apart.submit(rewrite, draft / name, edit).result()
    with (draft / "condor_config").open("a") as config:
        config.write(recipe.settings)
    return draft.rename(folder)


def rewrite(path: Path, edit: Edit) -> None:
    """Replace the ads of a file with what `edit` makes of them."""
    edited = path.with_suffix(".new")
    with edited.open("w") as target:
        target.writelines(map(format_ad, edit(read_ads(path))))
    edited.replace(path)
