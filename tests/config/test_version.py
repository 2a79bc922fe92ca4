"""The pool's release of HTCondor: where it comes from, and what goes by it."""

import pytest

from negotiator.config.configuration import Configuration
from negotiator.config.load import load_config
from negotiator.errors import NegotiatorError
from negotiator.policy.version import Version

BY_VERSION = "if version >= 24.0\nERA = new\nelse\nERA = old\nendif\n"


@pytest.fixture
def installed(tmp_path):
    """A configuration beside HTCondor 23.9.6."""
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libcondor_utils_23_9_6.so").touch()
    (tmp_path / "config").write_text(f"RELEASE_DIR = {tmp_path}\n{BY_VERSION}")
    return tmp_path / "config"


@pytest.mark.parametrize(
    ("options", "version", "era"),
    [
        ({}, (23, 9, 6), "old"),
        ({"version": Version(24, 0, 3)}, (24, 0, 3), "new"),
        (
            {"version": Version(23, 0, 1), "overrides": {"condor_version": "25.1"}},
            (25, 1, 0),
            "new",
        ),
    ],
)
def test_conditions_go_by_the_version_which_is_stored_too(installed, options, version, era):
    loaded = load_config(installed, environ={}, **options)
    assert (loaded.pool_version, loaded.get("ERA")) == (version, era)
    assert Configuration.from_json(loaded.to_json()).pool_version == version


def test_without_a_version_the_files_are_read_as_the_newest(tmp_path):
    (tmp_path / "config").write_text(BY_VERSION)
    loaded = load_config(tmp_path / "config", environ={})
    assert (loaded.pool_version, loaded.get("ERA")) == (None, "new")


def test_an_ads_version_is_read():
    assert Version.parse("$CondorVersion: 25.10.1 2026-05-01 BuildID: 7 $") == (25, 10, 1)


def test_a_bad_version_is_refused():
    with pytest.raises(NegotiatorError, match="CONDOR_VERSION: 'new' is not a version"):
        load_config(None, environ={}, overrides={"CONDOR_VERSION": "new"})


def test_a_template_of_a_newer_release_is_passed_over_with_a_warning(load, refusal):
    text = "use FEATURE : Teleport\n"
    [warning] = load(text, version=Version(99, 0)).warnings
    assert "use FEATURE:Teleport is not expanded" in warning
    assert "there is no template 'Teleport'" in refusal(text, version=Version(25, 0))


def test_the_installed_htcondors_templates_are_used_only_if_it_may_be_asked(load, refusal, folder):
    tool = folder / "condor_config_val"
    tool.write_text(
        '#!/bin/sh\n[ "$CONDOR_CONFIG $*" = "ONLY_ENV use FEATURE:Teleport" ]'
        " || exec echo Not defined\n"
        "printf 'use FEATURE:Teleport is\\n\\tTARGET=$(1:home)\\n'\n"
    )
    tool.chmod(0o755)
    text = f"""
        BIN = {folder}
        use FEATURE : Teleport(mars)
        if ! defined use SECURITY:Recommended
          OLD = yes
        endif
    """
    loaded = load(text, asks_htcondor=True)
    assert (loaded.get("TARGET"), loaded.get("OLD")) == ("mars", "yes")
    assert "there is no template" in refusal(text)
    assert "there is no template" in refusal(f"BIN = {folder}\nuse ROLE : X", asks_htcondor=True)


@pytest.mark.parametrize(
    ("release", "default"),
    [("", False), ("23.9.6", False), ("24.0.21", True), ("25.8.2", False), ("25.14", True)],
)
def test_a_default_that_came_with_a_release_goes_by_the_pools(load, release, default):
    assert load("", version=Version.parse(release)).knobs.flag("FS_ROOT_TO_CONDOR", None) is default
