"""`-af` and `-attributes` ask a pool for little, and print what whole ads would give."""

import random

import pytest

from negotiator.cli.listing import Listing
from negotiator.expr import ExprTree
from tests.support.htcondor_ours import ANN
from tests.support.saved_pools import run

VALUES = [
    *(1, "text", ExprTree("Width + 1"), ExprTree("MY.Depth"), ExprTree("{Width, TARGET.Depth}")),
    *(ExprTree('eval(strcat("Dep", "th"))'), ExprTree('MY[strcat("Wid", "th")]')),
]
ASKED = [
    ["-af:j", "Size"],
    ["-af:r", "Size", "Missing"],
    ["-af", "Size + Width", "MY.Other"],
    ["-af", 'eval(strcat("Oth", "er"))'],
    ["-af", "'odd name'"],
    ["-af", "1"],
    ["-attributes", "size,Other", "-json"],
    ["-attributes", "Size", "-af", "Size"],
]


@pytest.fixture
def pool(realm, collector, schedd):
    config = realm.folder / "condor_config"
    config.write_text("".join(f"{name} = {text}\n" for name, text in realm.knobs.items()))
    return "--pool", collector.address.endpoint, "--config", config


@pytest.mark.parametrize("command", ["q", "status"])
def test_a_projection_changes_no_listing(command, pool, collector, schedd, monkeypatch):
    for draw in map(random.Random, range(12)):
        schedd.jobs.clear()
        for number in range(2):
            own = {"Size": draw.choice(VALUES), "Other": draw.choice(VALUES)}
            own |= {"Width": draw.randrange(9), "Depth": draw.randrange(9)}
            own |= {"My": {"Depth": 10, "Other": 11}} if draw.random() < 0.2 else {}
            collector.add_slot(f"slot{number}@n", Machine=draw.choice("ab"), **own)
            schedd.submit(ANN, 2, **own)
        lines = [[command, *pool, *words] for words in draw.sample(ASKED, 3)]
        lean = [run(*line).stdout for line in lines]
        with monkeypatch.context() as patch:
            patch.setattr(Listing, "fetch", lambda self, ask, also: ask(None))
            assert lean == [run(*line).stdout for line in lines]


def test_a_schedd_is_not_asked_for_whole_ads_to_print_one_attribute(pool, schedd):
    schedd.submit(ANN, 2, Size=ExprTree("Width + 1"), Width=2, Other=ExprTree('eval("1")'))
    assert run("q", *pool, "-af:j", "Size").stdout == "1.0 3\n1.1 3\n"
    [query] = schedd.queries
    assert "Other" not in query["Projection"]
