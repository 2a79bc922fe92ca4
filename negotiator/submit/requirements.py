"""A job's whole `Requirements`: its owner's clause, its queue's, and those that HTCondor adds."""

from collections.abc import Iterator, Set
from typing import NamedTuple

from negotiator.expr import ClassAd, Value, nodes
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.model import attributes as attr
from negotiator.submit.description import ARCH, OPSYS
from negotiator.submit.process import UNIVERSES
from negotiator.submit.resources import ResourceOptions, apply_resources
from negotiator.submit.site import Site
from negotiator.submit.submission import Texts, ad_of

#: The key of the `requirements` command's value. `Requirements` itself is for `+Requirements`.
OWN_CLAUSE = "requirements clause"
#: The value of a request that is to be left out, with no default in its place.
NO_REQUEST = ""

_STANDARD_REQUESTS = ("requestcpus", "requestmemory", "requestdisk")
_INPUT_PREFIXES = ("request", "require", "gpusm", "want")
_INPUT_NAMES = frozenset(
    "allowedexecuteduration concurrencylimits containerimage jobuniverse queue "  # noqa: SIM905
    "layouts shouldtransferfiles".split()
)
_OPSYS_NAMES = frozenset(
    f"opsys{rest}" for rest in ("", "andver", "longname", "shortname", "name", "legacy")
)
_GPU_BOUNDS = (
    ("Capability", ">=", "GPUsMinCapability"),
    ("Capability", "<=", "GPUsMaxCapability"),
    ("GlobalMemoryMb", ">=", "GPUsMinMemory"),
    ("MaxSupportedVersion", ">=", "GPUsMinRuntime"),
)


class RequirementOptions(NamedTuple):
    """What a submission asks of slots, besides what its commands say."""

    resources: ResourceOptions = ResourceOptions()
    #: MiB and KiB, for a job that does not say.
    default_memory: int = 128
    default_disk: int = 1024
    #: Whether the slot must have this machine's architecture and files, as for HTCondor.
    like_this_machine: bool = True


def affects_requirements(name: str) -> bool:
    """Return whether `matching_attributes` may read the attribute of this name."""
    key = name.lower()
    return key.startswith(_INPUT_PREFIXES) or key in _INPUT_NAMES


def matching_attributes(inputs: Texts, options: RequirementOptions, site: Site) -> Texts:
    """Return a job's requests in their final form, with defaults and `Requirements`.

    `inputs` are those of the job's attributes that pass `affects_requirements`.
    """
    texts = dict(inputs)
    own = texts.pop(OWN_CLAUSE, None)
    verbatim = any(name.lower() == "requirements" for name in texts)
    if own and not verbatim:
        texts["Requirements"] = f"({own})"
    job = ad_of({name: text for name, text in texts.items() if text != NO_REQUEST})
    job = apply_resources(job, options.resources, site)
    stated = {*job.attributes, *map(str.lower, texts)}
    defaults = {"Cpus": 1, "Memory": options.default_memory, "Disk": options.default_disk}
    job = job.overlay(
        {f"Request{tag}": n for tag, n in defaults.items() if f"request{tag.lower()}" not in stated}
    )
    job = _with_gpu_bounds(job)
    if not verbatim:
        clauses = list(_clauses(job, _names_in(own), options))
        job = job.overlay({"Requirements": parse(" && ".join(clauses) or "true", old=True)})
    return {attribute.name: attribute.text for attribute in job.attributes.values()}


def operand(text: str, operation: type[nodes.And | nodes.Or]) -> str:
    """Return an expression, in parentheses if `operation` would otherwise take it apart."""
    node = parse(text, old=True)
    loose = isinstance(node, nodes.Conditional) or (operation, type(node)) == (nodes.And, nodes.Or)
    return f"({text})" if loose or getattr(node, "operator", None) == "?:" else text


def _names_in(text: str | None) -> set[str]:
    return {name for _, name in parse(text, old=True).references} if text else set()


def _with_gpu_bounds(job: ClassAd) -> ClassAd:
    """Fold `gpus_minimum_memory` and its kin into `RequireGPUs`, unless that tests the same."""
    own = job.attributes["requiregpus"].text if "requiregpus" in job else None
    bounds = [
        f"{quality} {comparison} {bound}"
        for quality, comparison, bound in _GPU_BOUNDS
        if bound in job and quality.lower() not in _names_in(own)
    ]
    if not bounds:
        return job
    clauses = [operand(own, nodes.And), *bounds] if own else bounds
    return job.overlay({"RequireGPUs": parse(" && ".join(clauses), old=True)})


def _clauses(job: ClassAd, tested: Set[str], options: RequirementOptions) -> Iterator[str]:
    """Yield the clauses in HTCondor's order, less those on what the owner has `tested`."""
    if "requirements" in job:
        yield operand(job.attributes["requirements"].text, nodes.And)
    universe = job.number("jobuniverse")
    if universe == UNIVERSES["grid"]:
        return
    if options.like_this_machine:
        yield from _platform(job, tested)
    # Each part of a job of several says what it takes of a slot.
    if attr.spelling(attr.LAYOUTS) not in job:
        yield from _standard_resources(job, tested)
        yield from _custom_resources(job, tested)
    if options.like_this_machine and universe not in (UNIVERSES["local"], UNIVERSES["scheduler"]):
        yield from _files(job, tested)


def _platform(job: ClassAd, tested: Set[str]) -> Iterator[str]:
    if job.number("jobuniverse") == UNIVERSES["java"]:
        yield "TARGET.HasJava"
        return
    if "arch" not in tested:
        yield f'(TARGET.Arch == "{ARCH}")'
    if job.flag("wantdocker"):
        yield "TARGET.HasDocker"
    elif job.flag("wantcontainer"):
        image = job.string("containerimage") or "docker:"
        form = "SIF" if image.endswith(".sif") else "SandboxImage"
        yield "TARGET.HasContainer"
        yield f"TARGET.Has{'DockerURL' if image.startswith('docker:') else form}"
    elif not tested & _OPSYS_NAMES:
        yield f'(TARGET.OpSys == "{OPSYS}")'


def _standard_resources(job: ClassAd, tested: Set[str]) -> Iterator[str]:
    for resource, trivial in (("Disk", 0), ("Memory", 1), ("Cpus", 1)):
        request = job.attributes.get(f"request{resource.lower()}")
        if request is None or (resource == "Cpus" and "cpus" in tested):
            continue
        amount = request.literal()
        if not (isinstance(amount, int | float) and amount <= trivial):
            yield f"(TARGET.{resource} >= Request{resource})"


def _custom_resources(job: ClassAd, tested: Set[str]) -> Iterator[str]:
    for key, request in sorted(job.attributes.items()):
        tag = request.name[len("Request") :]
        if not key.startswith("request") or key in _STANDARD_REQUESTS:
            continue
        if len(tag) < 2 or tag.startswith("_") or tag.lower() in tested:
            continue
        amount = Evaluator(now=0).lookup(key, job)
        if isinstance(amount, str) and amount:
            yield f"regexp({request.name}, TARGET.{tag})"
        elif amount is Value.Undefined or (type(amount) in (int, float) and amount):
            devices = f"countMatches(MY.Require{tag}, TARGET.Available{tag})"
            yield f"({devices if f'Require{tag}' in job else f'TARGET.{tag}'} >= {request.name})"


def _files(job: ClassAd, tested: Set[str]) -> Iterator[str]:
    should = job.string("shouldtransferfiles")
    ways = []
    if should != "YES" and "filesystemdomain" not in tested:
        ways.append("(TARGET.FileSystemDomain == MY.FileSystemDomain)")
    if should != "NO":
        if "hasfiletransfer" in tested:
            return
        ways.append("(TARGET.HasFileTransfer)")
    if ways:
        yield f"({' || '.join(ways)})" if len(ways) > 1 else ways[0]
