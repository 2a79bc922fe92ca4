"""The shape of `pool.yaml`. Every scalar arrives as text, and gets its type here."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    FailFast,
    Field,
    model_validator,
)

from negotiator.config.constants import A_SIZE, DECIMAL, SIZE, excerpt, split_list, to_mebibytes
from negotiator.config.host_ranges import MAX_HOST_NAME_LENGTH
from negotiator.config.knobs import INT_MAX, NO_COMMAS
from negotiator.config.settings import ATTRIBUTE_NAME
from negotiator.config.yaml_tree import Unquoted
from negotiator.policy.site import UNSTATED_MIB

_QUOTA = re.compile(rf"({DECIMAL})\s*(%?)", re.IGNORECASE)
_SELECTOR = r"~?(?!-)(?:[\w.@$+/:-]|\[[^][]*\])*"
_BOOLEANS = {"true": True, "false": False}


def _refuse(value: object, wanted: str) -> ValueError:
    if not isinstance(value, str):
        return ValueError(f"it needs {wanted}")
    hint = f"; {NO_COMMAS}" if re.match(r"\d+,\d", value) else ""
    return ValueError(f"{excerpt(value)} is not {wanted}{hint}")


def _matching(shape: str | re.Pattern[str], wanted: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if len(text) > MAX_HOST_NAME_LENGTH or not re.fullmatch(shape, text):
            raise _refuse(text, wanted)
        return text

    return check


def _mebibytes(value: object) -> int:
    if not (isinstance(value, str) and SIZE.fullmatch(value)):
        raise _refuse(value, A_SIZE)
    return to_mebibytes(value)


def _by_resource(value: object) -> str:
    """Return the text of the knob, which is checked where knobs are."""
    if not (isinstance(value, dict) and value and all(isinstance(n, str) for n in value.values())):
        raise _refuse(value, "amounts by resource, such as {gpus: 4}")
    return ", ".join(f"{resource}={amount}" for resource, amount in value.items())


def _quota(value: object) -> dict[str, object]:
    if isinstance(value, dict):
        return {"amount": 0, "static": False, "resources": _by_resource(value)}
    found = _QUOTA.fullmatch(value) if isinstance(value, str) else None
    if not found:
        raise _refuse(value, "a number of slots, or a share such as 25%")
    amount = Decimal(found[1])
    if found[2] and amount > 100:
        raise ValueError("a share cannot be more than 100%")
    return {"amount": amount / 100 if found[2] else amount, "static": not found[2]}


def _amount(value: object) -> float:
    if not isinstance(value, str) or not re.fullmatch(DECIMAL, value, re.IGNORECASE):
        raise _refuse(value, "a number of 0 or more")
    return int(value) if value.isdigit() else float(value)


def _whole(value: object) -> object:
    """Refuse a count such as `1.000` or `1,000`, the first of which pydantic would read as 1."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]+[.,][0-9]{3}", value):
        raise ValueError(f"{excerpt(value)} is ambiguous; write a whole number in digits alone")
    return value


def _attribute(value: object) -> bool | float | str:
    if not isinstance(value, str):
        raise _refuse(value, "a number, true, false or text")
    if isinstance(value, Unquoted):
        if re.fullmatch(r"-?\d+,\d+", value):
            raise ValueError(f"{excerpt(value)} is ambiguous; {NO_COMMAS}, or put quotes around it")
        if re.fullmatch(f"-?{DECIMAL}", value, re.IGNORECASE) and not re.match(r"0\d", value):
            return int(value) if value.removeprefix("-").isdigit() else float(value)
        return _BOOLEANS.get(value.lower(), str(value))
    return value


def _setting(value: object) -> str:
    """Return a value under `settings` as the text of a knob.

    A list is joined with commas, and YAML's other words for booleans become `true` and `false`.
    """
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    if not isinstance(value, str | None):
        raise ValueError("it needs a value or a list of words; put quotes around an expression")
    words = {"yes": "true", "on": "true", "no": "false", "off": "false"}
    return words.get(value.lower(), value) if isinstance(value, Unquoted) else (value or "").strip()


def _as_list(value: object) -> object:
    """Let `a b` stand for `[a, b]`, as it does in LSF's files, and nothing for an empty list."""
    if isinstance(value, str):
        return value.split() if "[" in value else split_list(value)
    return [] if value is None else value


Identifier = Annotated[
    str, AfterValidator(_matching(ATTRIBUTE_NAME, "a name of ASCII letters, digits and '_'"))
]
Name = Annotated[
    str, AfterValidator(_matching(r"[\w.@$+-]+", "a name of letters, digits and _ . @ $ + -"))
]
GroupName = Annotated[
    str, AfterValidator(_matching(r"[\w-]+", "a group's name; subgroups go under `groups`"))
]
KnobName = Annotated[str, AfterValidator(_matching(r"[\w./-]+", "a knob's name"))]
Count = Annotated[int, BeforeValidator(_whole), Field(ge=0, le=INT_MAX)]
Size = Annotated[int, BeforeValidator(_mebibytes), Field(le=2**42)]
Amount = Annotated[int | float, BeforeValidator(_amount)]
Identifiers = Annotated[list[Identifier], FailFast(), BeforeValidator(_as_list)]
Names = Annotated[list[Name], FailFast(), BeforeValidator(_as_list), Field(min_length=1)]
Selector = Annotated[str, AfterValidator(_matching(_SELECTOR, "a name, ~name or all"))]
Selectors = Annotated[list[Selector], FailFast(), BeforeValidator(_as_list), Field(min_length=1)]


class SchemaModel(BaseModel):
    """A mapping in `pool.yaml`, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _allow_nothing(cls, value: object) -> object:
        """Take an entry or a section with nothing under it for an empty one."""
        if not isinstance(value, dict):
            return {} if value is None else value
        sections = {name for name, field in cls.model_fields.items() if field.default in ({}, [])}
        return {key: item for key, item in value.items() if item is not None or key not in sections}


class QuotaEntry(SchemaModel):
    """A group's `quota`: a number of slots, a fraction of its parent, or amounts by resource."""

    amount: float
    static: bool
    resources: str = ""


class GroupEntry(SchemaModel):
    """An entry of `groups`, with its subgroups. None leaves a knob as it is."""

    quota: Annotated[QuotaEntry | None, BeforeValidator(_quota)] = None
    ceiling: Annotated[str | None, BeforeValidator(_by_resource)] = None
    accept_surplus: bool | None = None
    autoregroup: bool | None = None
    priority_factor: Annotated[float | None, BeforeValidator(_amount), Field(gt=0)] = None
    members: Annotated[list[Name] | None, BeforeValidator(_as_list), Field(min_length=1)] = None
    groups: dict[GroupName, "GroupEntry"] = {}


class ResourceEntry(SchemaModel):
    """An entry of `resources`: a shared resource's total, and what a request counts for."""

    total: Amount | None = None
    per: Literal["job", "host", "slot"] | None = None


class HostEntry(SchemaModel):
    """An entry of `hosts`: one host, or a range of identical ones. Sizes are in MiB."""

    name: str
    cpus: Annotated[Count, Field(ge=1)]
    memory: Annotated[Size, Field(ge=1)] = UNSTATED_MIB
    disk: Size = UNSTATED_MIB
    gpus: Count = 0
    resources: dict[Identifier, Count] = {}
    features: Identifiers = []
    attributes: dict[Identifier, Annotated[Any, BeforeValidator(_attribute)]] = {}


class QueueEntry(SchemaModel):
    """An entry of `queues`: what the queue adds to the requests of its jobs."""

    default: bool = False
    features: Identifiers = []
    resreq: str = ""
    #: These are read as the pool's knobs are, by `job_limit_reader`.
    default_time: str | None = None
    max_time: str | None = None
    default_memory: str | None = None
    max_memory: str | None = None


class LimitEntry(SchemaModel):
    """An entry of `limits`: whom the limit covers, and what it caps.

    Any other key is a resource, which `limit_reader` looks for among the declared ones.
    """

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Amount]

    users: Selectors = Field(default_factory=list)
    per_user: Selectors = Field(default_factory=list)
    queues: Selectors = Field(default_factory=list)
    per_queue: Selectors = Field(default_factory=list)
    projects: Selectors = Field(default_factory=list)
    per_project: Selectors = Field(default_factory=list)
    hosts: Selectors = Field(default_factory=list)
    per_host: Selectors = Field(default_factory=list)
    slots: Count = 0
    jobs: Count = 0
    memory: Size = 0
    mem: Size = 0


class BackfillSection(SchemaModel):
    """The `backfill` section: how many waiting jobs may hold a reservation."""

    reservations: Count | None = None


class PoolDocument(SchemaModel):
    """The whole of `pool.yaml`."""

    include: str | None = None
    settings: dict[KnobName, Annotated[str, BeforeValidator(_setting)]] = {}
    groups: dict[GroupName, GroupEntry] = {}
    resources: dict[Identifier, ResourceEntry] = {}
    hosts: Annotated[list[HostEntry], FailFast()] = []
    user_groups: dict[Name, Names] = {}
    queues: dict[Name, QueueEntry] = {}
    limits: dict[Name, LimitEntry] = {}
    backfill: BackfillSection = BackfillSection()

    def declared(self) -> dict[str, Any]:
        """Return the sections that are not knobs and not empty, as plain data."""
        sections = self.model_dump(exclude={"include", "settings", "groups", "limits"})
        sections["limits"] = {
            name: limit.model_dump(exclude_unset=True) for name, limit in self.limits.items()
        }
        if "backfill" not in self.model_fields_set:
            del sections["backfill"]
        return {name: section for name, section in sections.items() if section}


#: The model of the entries in each section, for naming the keys that one may have.
SECTIONS: dict[str, type[SchemaModel]] = {
    "groups": GroupEntry,
    "resources": ResourceEntry,
    "hosts": HostEntry,
    "queues": QueueEntry,
    "limits": LimitEntry,
    "backfill": BackfillSection,
}
