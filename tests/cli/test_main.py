import subprocess
import sys
from importlib.metadata import version

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.cli.main import main
from negotiator.cli.spelling import respell
from tests.support.saved_pools import Pool, run

COMMANDS = main.list_commands(click.Context(main))


def spelt(name, line):
    context = click.Context(main)
    return respell(line, main.get_command(context, name), context)


def test_the_version_is_the_packages():
    assert version("fairshare-negotiator") in run("--version").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_in_its_help(name):
    assert f"  negotiator {name}" in run(name, "--help").stdout


def test_a_misspelt_command_is_wrong_usage_with_the_nearest_name():
    assert "did you mean cycle?" in run("cylce", status=2).stderr


def test_a_refusal_is_one_line_on_standard_error(tmp_path):
    result = run("cycle", tmp_path / "missing", status=1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert str(tmp_path / "missing") in result.stderr


def test_a_file_that_cannot_be_written_is_a_refusal(tmp_path):
    Pool().slots(1).save(tmp_path)
    page = tmp_path / "no" / "page.html"
    assert str(page) in run("cycle", tmp_path, "--html", page, status=1).stderr


@pytest.mark.parametrize(
    ("typed", "declared"),
    [
        ("-long", "--long"),
        ("-l", "-l"),
        ("-const -x -nob", "--constraint -x --nobatch"),
        ("--constraint -long", "--constraint -long"),
        ("--constraint=a -json", "--constraint=a --json"),
        ("-af:h A B -long", "--autoformat-style h --autoformat A --autoformat B --long"),
        ("12 -- -long", "12 -- -long"),
    ],
)
def test_options_may_be_spelt_as_in_htcondor(typed, declared):
    assert spelt("q", typed.split()) == declared.split()


def test_an_ambiguous_abbreviation_names_the_options():
    assert "--submitters, --subsystem" in run("status", "-sub", status=2).stderr


@given(st.lists(st.sampled_from(["-af", "-af:", "-", "--", "-const", "-l", "x", "", ":", "-x:y"])))
def test_respelling_loses_no_word(words):
    assert spelt("q", words).count("x") == words.count("x")


def test_a_reader_that_leaves_early_draws_no_traceback(tmp_path):
    Pool().idle("ann", 2000).save(tmp_path)
    line = [sys.executable, "-m", "negotiator", "q", "-long", "--from", tmp_path]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["cycle", "--json"], {"rich", "jinja2", "yaml", "pydantic", "sqlite3"}),
        (["q", "--totals", "--from"], {"numpy", "rich"}),
        (["userprio", "--from"], {"numpy", "rich"}),
    ],
)
def test_a_command_imports_no_library_that_it_does_not_use(tmp_path, words, unwanted):
    Pool().slots(1).idle("ann", 1).save(tmp_path)
    line = [sys.executable, "-X", "importtime", "-m", "negotiator", *words, tmp_path]
    report = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    imported = {entry.rpartition("|")[2].strip() for entry in report.splitlines()}
    assert "click" in imported
    assert not imported & unwanted
