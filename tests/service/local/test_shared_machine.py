"""One pool for all of a machine's users, of whom `nobody` and `daemon` are two."""

import grp
import os
import pwd
import stat
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from negotiator.cli import service_options
from negotiator.cli.main import main
from negotiator.errors import NegotiatorError
from negotiator.pools.local.identity import acting_as
from negotiator.service.local import home
from negotiator.service.local.client import Client
from tests.service.local.test_access import connect_as, needs_root, submit

pytestmark = needs_root


def unix_group(name):
    return grp.getgrgid(pwd.getpwnam(name).pw_gid).gr_name


def test_every_user_finds_the_system_pool_unaided(pool, monkeypatch):
    for module in (home, service_options):
        monkeypatch.setattr(module, "SHARED_HOME", pool.home.folder)
    monkeypatch.delenv("NEGOTIATOR_HOME")
    monkeypatch.setenv("XDG_STATE_HOME", str(pool.folder / "own"))
    umask = os.umask(0o077)
    try:
        pool.run("start", "--system")
    finally:
        os.umask(umask)
    try:
        assert pool.home.folder.stat().st_mode & stat.S_IXOTH
        with connect_as("nobody") as client:
            assert client.info()["user"] == "nobody"
    finally:
        pool.run("stop")
    with acting_as(65534, 65534):
        assert "needs root" in pool.run("start", "--system", status=1).stderr


def test_a_job_goes_to_its_owners_group_unless_it_names_another_of_theirs(pool):
    pool.configure(
        f"""
        settings: {{START: false}}
        groups:
          vision: {{quota: 1, members: [{unix_group("nobody")}]}}
          speech: {{quota: 1, members: ["@{unix_group("daemon")}"]}}
          visitors: {{quota: 1, members: [daemon, "@{unix_group("nobody")}"]}}
        """,
        "pool.yaml",
    )
    pool.start()
    with connect_as("nobody") as nobody, connect_as("daemon") as daemon:
        submit(nobody, Cmd="/bin/true")
        submit(nobody, Cmd="/bin/true", AccountingGroup="visitors.nobody")
        submit(daemon, Cmd="/bin/true")
        for account, cause in (("speech.nobody", "not a member"), ("x.nobody", "no group x")):
            with pytest.raises(NegotiatorError, match=cause):
                submit(nobody, Cmd="/bin/true", AccountingGroup=account)
    charged = [job["AccountingGroup"] for job in pool.client.jobs()]
    assert charged == ["vision.nobody", "visitors.nobody", "visitors.daemon"]


def test_one_user_cannot_read_change_rerun_or_attach_to_anothers_job(pool, monkeypatch):
    pool.start("NUM_CPUS = 1")
    with connect_as("nobody") as owner, connect_as("daemon") as other:
        submit(owner, Cmd="/bin/true", Iwd="/")
        submit(owner, Cmd="/bin/sleep", Arguments="1d", Iwd="/", AttachedToClient=True)
        pool.run("wait", 1)
        with pytest.raises(NegotiatorError, match="not one that you began"):
            other.call("attach", cluster=2, started=False)
        for words in (
            ["logs", "2"],
            ["rm", "2"],
            ["prio", "+1", "2"],
            ["rerun", "1"],
            ["offline", "0"],
        ):
            with monkeypatch.context() as patch:
                patch.setattr(Client, "connect", Mock(return_value=connect_as("daemon")))
                refused = CliRunner().invoke(main, words)
            assert (refused.exit_code, "only " in refused.stderr) == (1, True), words
        assert pool.job("2.0")["JobStatus"] in (1, 2)
