"""`config get` and `config check`."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from negotiator.cli.main import main


@pytest.fixture
def run(folder):
    def run(text, *arguments):
        Path("site").write_text(text)
        env = {"NEGOTIATOR_HOME": str(folder / "home"), "CONDOR_CONFIG": "site"}
        return CliRunner().invoke(main, ["config", *arguments], env=env)

    return run


def test_get_prints_values_without_checking_them(run):
    result = run("PRIORITY_HALFLIFE = $(HOUR),5", "get", "priority_halflife", "--config", "site")
    assert (result.exit_code, result.stdout) == (0, "3600,5\n")


def test_get_fails_on_an_undefined_knob_but_json_has_null(run):
    result = run("A = 1", "get", "A", "GROUP_NAME", "--config", "site")
    assert (result.exit_code, result.stdout) == (1, "1\n")
    assert "Not defined: GROUP_NAME (did you mean GROUP_NAMES?)" in result.stderr
    result = run("A = 1", "get", "A", "B", "C", "--json", "--config", "site", "--set", "C=$(A)2")
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"A": "1", "B": None, "C": "12"})


def test_without_a_file_or_a_running_pool_htcondors_variable_names_one(run):
    assert run("A = 1", "get", "A").stdout == "1\n"


def test_check_lists_warnings_and_what_is_not_acted_on(run):
    text = "GROUP_NAMES = a\nGROUP_QUOTA_a = 1\nGROUP_QUOTA_aa = 2\nNEGOTIATOR_NUM_THREADS = 8\n"
    result = run(text, "check", "--config", "site")
    assert result.exit_code == 0
    assert "site:3: GROUP_QUOTA_aa" in result.stderr
    assert result.stdout.splitlines() == [
        "site is valid: strict rules, 1 group; 1 warning.",
        "",
        "Not acted on:",
        "  NEGOTIATOR_NUM_THREADS (site:4): matching runs in one thread",
    ]
    report = json.loads(run(text, "check", "--config", "site", "--json").stdout)
    assert (len(report["warnings"]), list(report["not_acted_on"])) == (
        1,
        ["NEGOTIATOR_NUM_THREADS"],
    )


@pytest.mark.parametrize("line", ["PRIORITY_HALFLIFE = 0,5", "NUM_CPUS = two", "ANY = $INT(x)"])
def test_check_refuses_in_one_line(run, line):
    result = run(line, "check", "--config", "site")
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert f"site:1: {line.split()[0]}: " in result.stderr
