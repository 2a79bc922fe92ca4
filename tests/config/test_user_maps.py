"""`userMap()`: its answers, and the way from the knobs to a cycle and to a copy of the settings."""

from pathlib import Path

import pytest

from negotiator.config.configuration import Configuration
from negotiator.config.export import write_config
from negotiator.config.load import load_config
from negotiator.expr import ClassAd
from negotiator.expr.evaluator import Evaluator
from negotiator.expr.parser import parse
from negotiator.expr.values import ERROR, UNDEFINED
from tests.support.builder import Pool, won

MAP = r"""
* ann "cms, Atlas"
* nobody ,
* /^(\w+)@cern\.ch$/i cern_\1
* "a \"b\" \\ $c" odd
SSL ann by_ssl
"""
FROM_A_FILE = "NEGOTIATOR_CLASSAD_USER_MAP_NAMES = Groups\nCLASSAD_USER_MAPFILE_groups = map\n"


@pytest.fixture
def loaded(load):
    Path("map").write_text(MAP)
    return load(FROM_A_FILE)


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ('"groups", "ann"', "cms, Atlas"),
        ('"GROUPS", "ann", "ATLAS"', "Atlas"),
        ('"groups", "ann", "lhcb"', "cms"),
        ('"groups", "ann", undefined', "cms"),
        ('"groups", "Bob@CERN.ch"', "cern_Bob"),
        ('"groups.ssl", "ann"', "by_ssl"),
        ('"groups", "bob"', UNDEFINED),
        ('"groups", "bob", "cms"', UNDEFINED),
        ('"groups", "bob", "cms", 7', 7),
        ('"groups", "nobody", "cms", 7', 7),
        ('"others", "ann"', UNDEFINED),
        ('"groups", 3, "cms", 7', 7),
        ('"groups", error, "cms", 7', ERROR),
    ],
)
def test_a_user_is_looked_up(loaded, arguments, value):
    evaluator = Evaluator(0, user_maps=loaded.policy.user_maps)
    assert evaluator.evaluate(parse(f"userMap({arguments})"), ClassAd()) == value


def test_copies_of_the_settings_need_no_map_file(loaded, folder):
    (saved := folder / "saved").mkdir()
    Path("map").unlink()
    exported = load_config(write_config(loaded, saved), environ={})
    for copy in (Configuration.from_json(loaded.to_json()), exported):
        assert copy.policy.user_maps == loaded.policy.user_maps != {}


def test_a_map_that_cannot_be_read_is_named(load):
    loaded = load(FROM_A_FILE)
    assert loaded.policy.user_maps == {}
    assert "the map Groups is left out: map: No such file" in loaded.warnings[0]


@pytest.mark.parametrize("rules", ["htcondor", "strict"])
def test_a_cycle_has_its_own_policys_maps(rules):
    def winners(member):
        pool = Pool(
            rules, NEGOTIATOR_CLASSAD_USER_MAP_NAMES="M", CLASSAD_USER_MAPDATA_M=f"* {member} yes"
        )
        pool.slots(40, Requirements='userMap("M", TARGET.Owner) =?= "yes"')
        return won(pool.jobs("ann", 3, Owner='"ann"').jobs("bob", 2, Owner='"bob"').cycle())

    assert [winners("ann"), winners("bob")] == [{"ann": 3}, {"bob": 2}]
