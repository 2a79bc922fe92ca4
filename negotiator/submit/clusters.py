"""Turns a description and its `queue` statements into clusters of jobs.

A job's attributes come from *steps*, each a function of the description alone. A step that read
nothing particular to the first job of a statement gives the same for all of them, so it runs
once. That is what makes 100,000 jobs cheap.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice

from negotiator.errors import NegotiatorError
from negotiator.model import attributes as attr
from negotiator.submit import process, scheduling, values
from negotiator.submit.description import Description
from negotiator.submit.plain_commands import PLAIN_COMMANDS
from negotiator.submit.queue_statement import QueueStatement
from negotiator.submit.requirements import (
    RequirementOptions,
    affects_requirements,
    matching_attributes,
)
from negotiator.submit.submission import (
    MAX_JOBS_PER_SUBMISSION,
    MAX_SUBMISSION_SIZE,
    Cluster,
    Texts,
    check_room_for_cluster,
)

Step = Callable[[Description], Texts]

_PLAIN_STEPS: dict[str, Step] = {
    name: command.step
    for command in PLAIN_COMMANDS
    for name in (command.attribute.lower(), command.name)
}
#: `request_cpu` and the like are slips, which the warning about unused commands points out.
_CUSTOM_REQUEST = re.compile(
    r"request_(?!(?:cpus?|gpus?(?:_memory)?|memory|disk)$)[a-z]\w+", re.IGNORECASE | re.ASCII
)
#: What stands for an attribute that the cluster has and one of its jobs has not.
_ABSENT = dict.fromkeys(("Args", "Arguments", "Env", "Environment"), '""') | {
    "RequireGPUs": "true",
    attr.spelling(attr.LAYOUTS): "{}",
}


class ClusterBuilder:
    """Gathers the clusters of one submission, a `queue` statement at a time."""

    def __init__(self, description: Description, options: RequirementOptions) -> None:
        self.clusters: list[Cluster] = []
        self._description = description
        self._options = options
        self._executable: list[str | None] | None = None
        self._spellings = _Spellings()
        #: By the lower-case names of the commands that call for them.
        self._optional_steps: dict[str, Step] = {}
        self._definitions_seen = self._jobs = self._size = 0
        self._matching = lru_cache(maxsize=1024)(self._matching_attributes)

    def queue(self, statement: QueueStatement) -> None:
        """Add a statement's jobs, as the description now stands."""
        self._jobs += statement.size
        if self._jobs > MAX_JOBS_PER_SUBMISSION:
            cause = f"the submission passes the limit of {MAX_JOBS_PER_SUBMISSION:,} jobs"
            raise self._description.refusal(cause)
        if statement.size:
            self._add_jobs(self._cluster(), statement)
            self._description.live = {}

    def _cluster(self) -> Cluster:
        """Return the cluster for the next jobs. As in HTCondor, a new executable starts one."""
        description = self._description
        written = map(description.definitions.get, process.EXECUTABLE)
        executable = [definition.text if definition else None for definition in written]
        if executable != self._executable:
            check_room_for_cluster(len(self.clusters))
            self._executable = executable
            self.clusters.append(Cluster(description.context.new_cluster(), {}, []))
            number = str(self.clusters[-1].id)
            description.built_in.update(cluster=number, clusterid=number)
        return self.clusters[-1]

    def _each_job(self, statement: QueueStatement, cluster: Cluster) -> Iterator[None]:
        """Set the description's live macros to those of each job in turn, and yield at each."""
        for proc, macros in enumerate(statement.jobs(), len(cluster.jobs)):
            number = str(proc)
            self._description.live = {"process": number, "procid": number, **macros}
            yield

    def _add_jobs(self, cluster: Cluster, statement: QueueStatement) -> None:
        jobs = self._each_job(statement, cluster)
        next(jobs)
        constant, varying, first = self._sort_steps(statement.variables)
        whole = self._whole({**constant, **first})
        if not cluster.jobs:
            cluster.ad.update(whole)
            self._count_size(whole)
        shared = _differences(whole, cluster.ad)
        cluster.jobs.append(shared)
        self._count_size(shared)
        if not varying:
            self._count_size(shared, times=statement.size - 1)
            cluster.jobs.extend([shared] * (statement.size - 1))
            return
        requirements_vary = any(map(affects_requirements, first))
        for _ in jobs:
            own = self._run(varying, constant)
            if own.keys() == first.keys() and not requirements_vary:
                job = {**shared, **own}
            else:
                job = _differences(self._whole({**constant, **own}), cluster.ad)
            cluster.jobs.append(job)
            self._count_size(job)

    def _sort_steps(self, variables: Iterable[str]) -> tuple[Texts, list[Step], Texts]:
        """Run every step for the first job, and tell apart those that vary from job to job.

        Return the attributes of the constant steps, the varying steps, and their attributes.
        """
        constant: Texts = {}
        first: Texts = {}
        varying = []
        for step in self._steps(variables):
            self._description.varies = False
            attributes = self._run([step], {})
            if self._description.varies:
                varying.append(step)
            for name, text in attributes.items():
                (constant if self._description.varies else first).pop(name, None)
                (first if self._description.varies else constant)[name] = text
        return constant, varying, first

    def _run(self, steps: Iterable[Step], constant: Texts) -> Texts:
        """Return what the steps set, less the attributes in `constant`, which later steps set."""
        return {
            spelt: text
            for step in steps
            for name, text in step(self._description).items()
            if (spelt := self._spellings[name]) not in constant
        }

    def _steps(self, variables: Iterable[str]) -> list[Step]:
        """Return the steps in order. `+Name = value` is last, since it overrides any command."""
        definitions = self._description.definitions
        new = islice(reversed(definitions.values()), len(definitions) - self._definitions_seen)
        for name in [*reversed([definition.name for definition in new]), *variables]:
            if step := _optional_step(name):
                self._optional_steps[name.lower()] = step
        self._definitions_seen = len(definitions)
        optional = sorted(self._optional_steps, key=lambda name: name.startswith("my."))
        return [*process.STEPS, *scheduling.STEPS, *map(self._optional_steps.__getitem__, optional)]

    def _whole(self, own: Texts) -> Texts:
        inputs = {name: text for name, text in own.items() if affects_requirements(name)}
        rest = {name: text for name, text in own.items() if name not in inputs}
        return rest | self._matching(tuple(inputs.items()))

    def _matching_attributes(self, inputs: tuple[tuple[str, str], ...]) -> Texts:
        found = matching_attributes(dict(inputs), self._options, self._description.context.site)
        return {self._spellings[name]: text for name, text in found.items()}

    def _count_size(self, texts: Texts, times: int = 1) -> None:
        self._size += times * len("".join([*texts, *texts.values()]))
        if self._size > MAX_SUBMISSION_SIZE:
            cause = f"the jobs' ads pass the limit of {MAX_SUBMISSION_SIZE // 2**20} MiB together"
            raise self._description.refusal(f"{cause}; submit them in several parts")


class _Spellings(dict[str, str]):
    """Gives each attribute the spelling that it first had, so that names compare as strings."""

    def __missing__(self, name: str) -> str:
        self[name] = self.setdefault(f" {name.lower()}", name)
        return self[name]


def _optional_step(name: str) -> Step | None:
    if name.lower().startswith("my."):
        return partial(_own_attribute, name)
    if _CUSTOM_REQUEST.fullmatch(name):
        return partial(scheduling.custom_request, name)
    return _PLAIN_STEPS.get(name.lower())


def _own_attribute(command: str, description: Description) -> Texts:
    key, name = command.lower(), command[len("my.") :]
    if not description.given(key):
        return {}
    if not (name.isascii() and name.isidentifier()):
        raise description.refusal("this is not the name of an attribute", key)
    text = description.read(_value_of_attribute, key) or "undefined"
    if name.lower() in ("clusterid", "procid"):
        description.warn(f"+{name} has no effect: the pool numbers the jobs", key)
        return {}
    return {name: text}


def _value_of_attribute(text: str) -> str:
    try:
        return values.expression(text)
    except NegotiatorError as error:
        hint = "" if '"' in text else "; text needs double quotes"
        raise NegotiatorError(error.cause + hint) from None


def _differences(job: Texts, cluster_ad: Texts) -> Texts:
    absent = {name: _ABSENT.get(name, "undefined") for name in cluster_ad if name not in job}
    return {name: text for name, text in (absent | job).items() if cluster_ad.get(name) != text}
