"""`submit --dry-run` where jobs would go to an HTCondor pool."""

from unittest.mock import Mock

import pytest

from negotiator.cli import dry_run
from negotiator.htcondor.wire.errors import WireError
from negotiator.service.htcondor_jobs import schedd
from tests.support.saved_pools import run


@pytest.fixture(autouse=True)
def moved(realm, collector, monkeypatch, tmp_path):
    collector.add_slot("slot@node", cpus=4)
    config = realm.folder / "condor_config"
    config.write_text("".join(f"{name} = {text}\n" for name, text in realm.knobs.items()))
    monkeypatch.setenv("CONDOR_CONFIG", str(config))
    monkeypatch.setenv("NEGOTIATOR_POOL", collector.address.endpoint)
    for module in (schedd, dry_run):
        monkeypatch.setattr(module, "own_name", lambda: "ann")
    monkeypatch.setattr(schedd.HTCondorSchedd, "_queue", Mock(**{"ads.return_value": []}))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


def test_parts_are_packed_into_one_slot():
    result = run("submit", "--dry-run", "-n", 4, "--", "true")
    assert {"RequestCpus = 4", "ClusterId = 1"} <= set(result.stdout.splitlines())
    assert "Layouts" not in result.stdout
    assert not result.stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-n 5 -- true", "ask for at most 4"),
        ("-R span[ptile=1] -n 2 -- true", "host"),
        ("--after 1 -- true", "cannot wait"),
        ("--name $$(x) -- true", "cannot have a line break"),
        ("-- ./missing", "missing"),
        ("-n 2 job.sub", "takes none of -n"),
    ],
)
def test_what_a_submission_refuses_is_refused_in_the_same_words(tmp_path, words, cause):
    (tmp_path / "job.sub").write_text("executable = /bin/true\nqueue\n")
    real = run("submit", *words.split(), status=1).stderr
    assert cause in real
    assert run("submit", "--dry-run", *words.split(), status=1).stderr == real


def test_without_the_collector_parts_are_still_packed(monkeypatch):
    monkeypatch.setattr(
        schedd.HTCondorSchedd, "submit_context", Mock(side_effect=WireError("down"))
    )
    result = run("submit", "--dry-run", "-n", 5, "--", "true")
    assert "RequestCpus = 5" in result.stdout.splitlines()
    assert "not checked against the pool's hosts" in result.stderr
