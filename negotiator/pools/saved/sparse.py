"""What an ad that was written by hand may leave out, and what it may not."""

from collections.abc import Callable
from pathlib import Path

from negotiator.errors import Location, NegotiatorError
from negotiator.expr import ClassAd
from negotiator.expr.attribute import Attribute
from negotiator.model import attributes as attr

_TEXT = "text in double quotes"
_FITS = " && ".join(
    f"(TARGET.{resource} >= Request{resource}) =!= false" for resource in ("Cpus", "Memory", "Disk")
)
_JOB_DEFAULTS = {
    name.lower(): Attribute(name, text)
    for name, text in (
        ("RequestCpus", "1"),
        ("RequestMemory", "0"),
        ("RequestDisk", "0"),
        ("Requirements", _FITS),
    )
}


def complete_job(ad: ClassAd, path: Path) -> ClassAd:
    """Return the job with defaults for missing requests and `Requirements`.

    An ad without `ClusterId` is an error in the file at `path`.
    """
    if attr.CLUSTER_ID not in ad.attributes:
        raise _unnamed(ad, "ClusterId", "condor_q -long", path)
    if _JOB_DEFAULTS.keys() <= ad.attributes.keys():
        return ad
    return ClassAd.wrap(_JOB_DEFAULTS | ad.attributes)


def complete_slot(ad: ClassAd, path: Path) -> ClassAd:
    """Return the slot with `Requirements`, by default its `START` or else true.

    An ad without `Name` is an error in the file at `path`.
    """
    if attr.NAME not in ad.attributes:
        raise _unnamed(ad, "Name", "condor_status -long", path)
    if attr.REQUIREMENTS in ad.attributes:
        return ad
    requirements = Attribute("Requirements", "START" if attr.START in ad.attributes else "true")
    return ClassAd.wrap(ad.attributes | {attr.REQUIREMENTS: requirements})


def job_warning(ad: ClassAd) -> str | None:
    """Return why the job is set aside, if its id, status or owner has the wrong type."""
    error = _type_error(ad, ad.number, "a number", attr.CLUSTER_ID, attr.PROC_ID, attr.JOB_STATUS)
    error = error or _type_error(ad, ad.string, _TEXT, attr.OWNER, attr.USER)
    return (
        error
        and f"job {_text(ad, attr.CLUSTER_ID)}.{_text(ad, attr.PROC_ID) or 0} is set aside: {error}"
    )


def slot_warning(ad: ClassAd) -> str | None:
    """Return why the slot is set aside, if its name or state has the wrong type."""
    if not (name := ad.string(attr.NAME)):
        return f"a slot is set aside: in `Name = {_text(ad, attr.NAME)}`, the value must be a name"
    error = _type_error(ad, ad.string, _TEXT, attr.STATE)
    return error and f"slot {name} is set aside: {error}"


def _type_error(ad: ClassAd, read: Callable[[str], object], wanted: str, *keys: str) -> str | None:
    """Describe the first of these attributes that has the wrong type, if any has.

    Such a value would otherwise be taken for an absent one.
    """
    for key in keys:
        if read(key) is None and (text := _text(ad, key)).lower() not in ("", "undefined"):
            return f"in `{ad.attributes[key].name} = {text}`, the value must be {wanted}"
    return None


def _text(ad: ClassAd, key: str) -> str:
    return ad.attributes[key].text[:40] if key in ad.attributes else ""


def _unnamed(ad: ClassAd, name: str, command: str, path: Path) -> NegotiatorError:
    first = next(iter(ad.attributes.values()), None)
    which = f"the ad that begins `{first.name} = {first.text[:40]}`" if first else "an empty ad"
    cause = f"{which} has no {name}; is the file whole, and from `{command}`?"
    return NegotiatorError(cause, Location(str(path)))
