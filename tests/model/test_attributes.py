"""Slots and jobs are read through the declared attributes, and never by a name that is spelt out.

A name that is not declared is not loaded in a lean pool, nor fetched from the collector, and so
would read as absent only there.
"""

import ast
from pathlib import Path

import pytest

import negotiator
from negotiator.model import attributes as attr
from negotiator.model.attributes import Use

SOURCE = Path(negotiator.__file__).parent
CHECKED = ("model", "accountant", "matchmaker", "lazy_ads", "pools/saved", "pools/inventory.py")
#: By file, the functions, classes and variables whose ads are neither slots nor jobs.
OTHER_ADS = {
    "model/layouts.py": {"_layouts_in", "_read_part"},  # the records inside `Layouts`
    "model/devices.py": {"properties"},  # of a device
    "accountant/ads.py": {"ledger_from_ads", "_AccountingAd"},
    "pools/saved/pool.py": {"negotiator_ad"},
}
READERS = {"number", "string", "flag", "value", "lookup"}
#: These take the ad first, and the name second.
HELPERS = {"amount_in", "number", "string"}


def is_spelt_out(node):
    return isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and isinstance(node.value, str)
    )


def is_attributes(node):
    return getattr(node, "attr", getattr(node, "id", None)) == "attributes"


def name_read_by(node):
    """Return the expression for the name of the attribute that this node reads, if it reads one."""
    match node:
        case ast.Call(ast.Attribute(_, method), [name, *_]) if method in READERS:
            return name
        case ast.Call(ast.Attribute(owner, "get"), [name, *_]) if is_attributes(owner):
            return name
        case ast.Call(ast.Name(function), [_, name, *_]) if function in HELPERS:
            return name
        case ast.Subscript(owner, name, ast.Load()) if is_attributes(owner):
            return name
        case ast.Compare(name, [ast.In() | ast.NotIn()], [owner]) if is_attributes(owner):
            return name
    return None


def spelt_out_reads(node, exempt=()):
    """Yield each read by a literal, but not within the `exempt` definitions or of such objects."""
    if getattr(node, "name", None) in exempt:
        return
    if is_spelt_out(name_read_by(node)) and ast.unparse(node).partition(".")[0] not in exempt:
        yield node
    for child in ast.iter_child_nodes(node):
        yield from spelt_out_reads(child, exempt)


@pytest.mark.parametrize("part", CHECKED)
def test_no_attribute_is_read_by_a_literal(part):
    paths = [SOURCE / part] if part.endswith(".py") else sorted((SOURCE / part).rglob("*.py"))
    found = [
        f"{name}:{node.lineno}: {ast.unparse(node)}"
        for path in paths
        for name in [path.relative_to(SOURCE).as_posix()]
        for node in spelt_out_reads(ast.parse(path.read_text()), OTHER_ADS.get(name, ()))
    ]
    assert paths
    assert found == []


@pytest.mark.parametrize(
    "code",
    [
        "slot.ad.number({}, 0)",
        "job.string({})",
        "ad.flag({})",
        "ad.value({})",
        "evaluator.lookup({}, job, slot.ad)",
        "amount_in(job, {})",
        "job.attributes.get({})",
        "attributes.get({})",
        "slot.ad.attributes[{}].text",
        "{} in job.attributes",
        "{} not in job.attributes",
    ],
)
def test_a_literal_is_found_and_a_declared_name_is_not(code):
    names = ['"cpus"', 'f"request{resource}"', "attr.CPUS", "attr.REQUEST[resource]"]
    found = [len([*spelt_out_reads(ast.parse(code.format(name)))]) for name in names]
    assert found == [1, 1, 0, 0]


def test_an_exemption_covers_only_what_it_names():
    code = 'def part(ad): ad.flag("a")\ndevice.flag("b")\ndef slot(ad): ad.flag("c")'
    [found] = spelt_out_reads(ast.parse(code), {"part", "device"})
    assert ast.unparse(found) == "ad.flag('c')"


def test_a_name_can_be_left_out_where_the_policy_does_not_read_it():
    always = attr.names(Use.COUNT, unless=Use.IF_DISCOUNTING)
    assert set(attr.names(Use.COUNT)) - set(always) == {attr.ACTIVITY}


def test_a_name_cannot_be_declared_twice():
    with pytest.raises(ValueError, match="CPUS is declared twice"):
        attr._declare("CPUS", Use.MATCH)
