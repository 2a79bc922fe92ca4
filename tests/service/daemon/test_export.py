"""`userprio --export` and `--name`, against running daemons."""

from contextlib import closing
from shutil import copytree

import pytest
from click.testing import CliRunner

from negotiator.accountant.ledger import Account, Ledger
from negotiator.cli.main import main
from negotiator.expr import ClassAd
from negotiator.htcondor.accountant_log import read_ledger, write_ledger
from negotiator.pools.htcondor.two_ledgers import losses
from tests.support import ROOT
from tests.support.htcondor_ours import ANN, Running
from tests.support.htcondor_peers import eventually


@pytest.fixture
def path(realm):
    return realm.folder / "exported.log"


@pytest.fixture
def userprio(realm, collector):
    def run(*words):
        config = realm.folder / "condor_config"
        config.write_text("".join(f"{name} = {text}\n" for name, text in realm.knobs.items()))
        pool = ["--pool", collector.address.endpoint, "--config", config]
        return CliRunner().invoke(main, ["userprio", *map(str, [*pool, *words])])

    return run


@pytest.fixture
def start(realm, collector, cleanup):
    def start(factor, local_name=None):
        count = len(collector.negotiators)
        daemon = cleanup.enter_context(closing(Running(realm, collector, local_name)))
        daemon.set_factor(factor)
        eventually(lambda: len(collector.negotiators) > count)

    return start


@pytest.mark.parametrize("ad_is_left", [False, True])
def test_the_collectors_partial_accounts_are_never_exported(collector, userprio, path, ad_is_left):
    collector.accounts[ANN] = ClassAd({"MyType": "Accounting", "Name": ANN, "Priority": 500.0})
    if ad_is_left:
        collector.negotiators["cm"] = ClassAd({"Name": "cm", "MyAddress": "<127.0.0.1:1>"})
    result = userprio("--export", path)
    assert (result.exit_code, path.exists()) == (1, False)
    assert "the collector has only some accounts" in result.stderr
    assert ANN in userprio("-af", "Name").stdout


def test_one_of_two_negotiators_must_be_named(realm, start, userprio, path):
    start(7.0)
    start(8.0, "GPU")
    assert (
        "negotiators GPU@cm.example, cm.example; give --name" in userprio("--export", path).stderr
    )
    assert "must name one of" in userprio("--export", path, "--name", "G").stderr
    assert not path.exists()
    for name, factor in (("cm.example", 7), ("gpu", 8), ("GPU@cm.example", 8)):
        assert userprio("--export", path, "-name", name).exit_code == 0
        assert read_ledger(path, realm.configuration().policy).submitters[ANN].factor == factor
    assert userprio(ANN, "-af", "PriorityFactor").stdout == "7.0\n"


@pytest.mark.parametrize(
    ("accounts", "lost"),
    [
        ({"bob@example": Account()}, "the account of bob@example"),
        ({ANN: Account(weighted_accumulated_usage=60)}, f"the usage of {ANN}"),
        ({ANN: Account(ceiling=3, floor=1)}, f"the ceiling of {ANN}, the floor of {ANN}"),
    ],
)
def test_an_export_never_leaves_a_ledger_with_less(realm, start, userprio, path, accounts, lost):
    start(7.0)
    write_ledger(path, Ledger(1, accounts), realm.configuration().policy, 1)
    before, result = path.read_bytes(), userprio("--export", path)
    assert (result.exit_code, path.read_bytes()) == (1, before)
    assert f"would lose {lost}" in result.stderr


USED = Account(real_priority=40, weighted_accumulated_usage=600)
DAY = 86400


@pytest.mark.parametrize("kind", ["submitters", "groups"])
@pytest.mark.parametrize(
    ("after", "seconds", "lost"),
    [
        (USED, 0, None),
        (None, 0, "account"),
        (USED._replace(weighted_accumulated_usage=500), 0, "usage"),
        (USED._replace(real_priority=39), 0, "priority"),
        (USED._replace(real_priority=39), -DAY, "priority"),
        (USED._replace(real_priority=20), DAY, None),
        (USED._replace(real_priority=19), DAY, "priority"),
        (USED._replace(real_priority=0.5), 30 * DAY, None),
    ],
)
def test_only_decay_may_take_from_a_user_or_a_group(realm, kind, after, seconds, lost):
    name, label = (ANN, ANN) if kind == "submitters" else ("a", "group a")
    old, new = (
        Ledger(10**6, **{kind: {name: USED}}),
        Ledger(**{kind: {name: after} if after else {}}),
    )
    found = losses(old, new, realm.configuration().policy, 10**6 + seconds)
    assert list(found) == ([f"the {lost} of {label}"] if lost else [])


def test_a_user_with_no_domain_is_not_taken_for_a_lost_group(realm, path):
    ledger, policy = Ledger(1000, {"Ann": USED}), realm.configuration().policy
    write_ledger(path, ledger, policy, 1000)
    assert not list(losses(read_ledger(path, policy), ledger, policy, 1000))


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ('Name = "bob@example"\nNegotiatorName = "gpu"', "several negotiators: cm, gpu"),
        (f'Name = "{ANN}"', f"{ANN} is listed twice"),
        ('Name = "bob@example"\nNegotiatorName = "cm"', None),
    ],
)
def test_a_saved_pool_is_exported_only_if_it_has_one_negotiators_accounts(
    tmp_path, path, second, cause
):
    saved = copytree(ROOT / "examples/full-pool", tmp_path / "saved")
    (accounts := tmp_path / "two.ads").write_text(
        f'Name = "{ANN}"\nNegotiatorName = "cm"\n\n{second}\n'
    )
    words = ["userprio", "--from", saved, "--accounting", accounts, "--export", path]
    result = CliRunner().invoke(main, list(map(str, words)))
    assert (result.exit_code, path.exists()) == ((1, False) if cause else (0, True))
    assert (cause or "") in result.stderr


def test_an_export_replaces_nothing_but_a_ledger(start, userprio, path):
    start(7.0)
    path.write_text("notes\n")
    assert (userprio("--export", path).exit_code, path.read_text()) == (1, "notes\n")
    assert "not a plain file" in userprio("--export", path.parent).stderr


def test_an_export_may_go_to_the_daemons_own_log(realm, start, userprio):
    start(7.0)
    result = userprio("--export", realm.folder / "spool/Accountantnew.log")
    assert "Wrote the accounts of 1 user" in result.stdout
