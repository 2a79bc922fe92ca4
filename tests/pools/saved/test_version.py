"""The release of HTCondor that a saved pool's `htcondor` rules follow."""

import pytest

from negotiator.analysis.proposal import proposed_configuration
from negotiator.cli.saved_source import SavedSource
from negotiator.pools.saved import SavedPool

REAL = 'CondorVersion = "$CondorVersion: 25.11.0 2026-05-28 $"\n'
OURS = 'CondorVersion = "$CondorVersion: 23.9.6 $"\nNegotiatorRules = "htcondor"\n'


@pytest.fixture
def folder(tmp_path):
    versions = ["23.0.1", "24.0.3", "24.0.3", "25.14.1"]
    slots = (
        f'Name = "s{n}"\nCondorVersion = "$CondorVersion: {version} 2025-01-01 $"\n\n'
        for n, version in enumerate(versions)
    )
    (tmp_path / "slots.ads").write_text("".join(slots))
    return tmp_path


@pytest.mark.parametrize(
    ("files", "version"),
    [
        ({}, (24, 0, 3)),
        ({"slots.ads": 'Name = "s"\n'}, None),
        ({"slots.ads": "no ads"}, None),
        ({"negotiator.ads": REAL}, (25, 11, 0)),
        ({"negotiator.ads": OURS}, (24, 0, 3)),
        ({"negotiator.ads": OURS + 'NegotiatorPoolVersion = "25.0.1"\n'}, (25, 0, 1)),
        ({"negotiator.ads": REAL, "condor_config": "CONDOR_VERSION = 23.9.6\n"}, (23, 9, 6)),
    ],
)
def test_the_configuration_comes_first_then_the_negotiator_then_the_slots(folder, files, version):
    for name, text in files.items():
        (folder / name).write_text(text)
    policy = SavedPool.open(folder, overrides={"NEGOTIATOR_RULES": "htcondor"}).policy
    assert policy.version_followed == version


def test_strict_follows_none_but_a_change_of_rules_keeps_the_pools(folder):
    (folder / "proposed").write_text("NEGOTIATOR_RULES = htcondor\n")
    source = SavedSource(folder)
    assert source.configuration().policy.version_followed is None
    proposed = proposed_configuration(source, folder / "proposed", {}, allow_commands=False)
    assert proposed.policy.version_followed == (24, 0, 3)
