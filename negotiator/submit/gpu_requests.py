"""GPUs as Slurm and LSF ask for them: a count, and perhaps a model."""

import re
from typing import Any, NamedTuple

from negotiator.errors import NegotiatorError
from negotiator.submit import options, values
from negotiator.submit.submission import literal

#: Sites often name a GPU by its architecture, which its `DeviceName` does not have.
_ARCHITECTURES = {
    "kepler": "Capability >= 3 && Capability < 4",
    "maxwell": "Capability >= 5 && Capability < 6",
    "pascal": "Capability >= 6 && Capability < 7",
    "volta": "Capability >= 7 && Capability < 7.4",
    "turing": "Capability > 7.4 && Capability < 8",
    "ampere": "Capability >= 8 && Capability < 8.8",
    "ada": "Capability > 8.8 && Capability < 9",
    "hopper": "Capability >= 9 && Capability < 10",
}
_MODEL = re.compile(r"[a-z0-9][\w .-]{0,99}", re.ASCII | re.IGNORECASE)
_RESOURCE = re.compile(r"(?:gres[/:])?([a-z]\w*)(?:[:=](.+))?", re.ASCII | re.IGNORECASE)


class Gpus(NamedTuple):
    """So many GPUs, and what each must satisfy."""

    number: int
    requirement: str | None = None


def is_model(model: str) -> str:
    """Return the condition that a GPU is of a model, such as `a100`, `2080ti` or `a100_80gb`.

    The model must be whole words of the device's name, so that an A100 is no `a10`.
    """
    if not _MODEL.fullmatch(model):
        raise NegotiatorError("expected a model of GPU, such as a100")
    if architecture := _ARCHITECTURES.get(model.lower()):
        return architecture
    pieces = re.findall("[a-z0-9]+", model.lower())
    words = [" ?".join(re.findall("[0-9]+|[a-z]", piece)) for piece in pieces]
    pattern = r"\b" + r"\b.*\b".join(words) + r"\b"
    return f'regexp({literal(pattern)}, DeviceName, "i")'


def read_gpus(text: str) -> Gpus:
    """Read `[model:]count`, or a model alone for one GPU."""
    if "," in text:
        raise NegotiatorError("a job can ask for only one model of GPU")
    model, _, count = text.rpartition(":")
    if not model and count[:1].isalpha():
        model, count = count, "1"
    return Gpus(options.whole_number(count), is_model(model) if model else None)


def _count(text: str) -> int:
    """Read a count, in which as in Slurm `k` is 1,024, `m` is 1,024 of those, and so on."""
    if (count := values.size(text, 1)) is None:
        raise NegotiatorError("expected a resource and its count, such as scratch:4")
    return count


def read_gres(text: str) -> dict[str, Any]:
    """Read Slurm's `name[[:type]:count],...` as fields of `JobOptions`."""
    gpus, others = [], []
    for entry in text.split(",") if text.lower() != "none" else ():
        found = _RESOURCE.fullmatch(entry)
        if not found:
            raise NegotiatorError("expected gpu[:model][:count], or a resource and its count")
        if found[1].lower() == "gpu":
            gpus.append(found[2] or "1")
        else:
            others.append((found[1], _count(found[2] or "1")))
    number, requirement = read_gpus(",".join(gpus)) if gpus else (None, None)
    return {"gpus": number, "require_gpus": requirement, "consumables": dict(others) or None}
