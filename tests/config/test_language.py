"""The language's limits, its commands, and files as people save them."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from negotiator.config.load import load_config
from negotiator.config.macros import Macros, literal
from negotiator.config.reader import ConfigReader
from negotiator.errors import NegotiatorError

CLEAN = """\
# résumé
GROUP_NAMES = a, \\
  b
if defined GROUP_NAMES
  GROUP_QUOTA_a = 3
endif
PREEMPTION_RANK @=end
  Owner == "zoë"
@end
GROUP_QUOTA_b = 4
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", " \t\n"),
        CLEAN.replace(" = ", "\t=\t").replace("  ", "\t"),
        CLEAN.rstrip(),
        CLEAN.replace("GROUP_QUOTA", "group_Quota").replace("if defined", "IF Defined"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    clean, policy = load(CLEAN).policy, load(saved).policy
    assert [group.quota for group in clean.groups] == [3, 4]
    assert (policy.groups, policy.preemption_rank) == (clean.groups, clean.preemption_rank)


def chain(length, template):
    lines = (f"M{n + 1} = {template.format(n)}\n" for n in range(length))
    return f"M0 = x\n{''.join(lines)}PREEMPTION_RANK = $(M{length})"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("A = x\n" + "A = $(A)$(A)\n" * 60, "4,194,304 characters", id="self doubling"),
        pytest.param(chain(60, "$(M{0})$(M{0})"), "4,194,304 characters", id="doubling"),
        pytest.param(chain(5000, "$(M{0})"), "100 levels", id="long chain"),
        pytest.param("A = " + "$(B:" * 100_000 + ")", "characters of work", id="nested defaults"),
        ("SLOT_WEIGHT = $(B)\nB = $(C)\nC = $(b)", "in a circle: B -> C -> b"),
        ("include : condor_config", "does a file include itself?"),
        ("GROUP_NAMES = " + ".".join("a" * 51), "limit of 50"),
        ("A = \0", "not text"),
        ("LOCAL_CONFIG_DIR = .\nLOCAL_CONFIG_DIR_EXCLUDE_REGEXP = ((a{999}){999}){999}", "100,000"),
        ("LOCAL_CONFIG_DIR = .\nLOCAL_CONFIG_DIR_EXCLUDE_REGEXP = (", "not a regular expression"),
    ],
)
def test_past_a_limit_comes_a_refusal(refusal, text, cause):
    assert cause in refusal(text)


def test_endless_appending_is_refused(refusal, monkeypatch):
    monkeypatch.setattr("negotiator.config.macros.MAX_ASSIGNED_LENGTH", 1000)
    assert "the assignments together pass the limit of 1,000" in refusal("A += x\n" * 40)


def test_includes_that_multiply_are_refused(refusal, monkeypatch):
    monkeypatch.setattr("negotiator.config.reader.MAX_SOURCES", 100)
    for level in range(10):
        Path(f"f{level}").write_text(f"include ifexist : f{level + 1}\n" * 10)
    assert "limit of 100 files" in refusal("include : f0")


def test_an_error_in_an_included_file_names_that_file(refusal):
    Path("more").write_text("\nPRIORITY_HALFLIFE = long\n")
    assert refusal("include : more").startswith("more:2: PRIORITY_HALFLIFE: ")


@pytest.mark.parametrize(
    "line", ["include command : {}", "include : {} |", "LOCAL_CONFIG_FILE = {} |"]
)
def test_a_command_runs_only_when_allowed(load, refusal, line):
    text = line.format("/usr/bin/touch ran")
    assert "--allow-commands" in refusal(text)
    assert not Path("ran").exists()
    load(text, allow_commands=True)
    assert Path("ran").exists()


def test_a_failing_command_stops_a_local_file_but_not_an_include(load, refusal):
    assert "status 1" in refusal("LOCAL_CONFIG_FILE = /bin/false |", allow_commands=True)
    assert "status 1" in load("include command : /bin/false", allow_commands=True).warnings[0]


@pytest.mark.parametrize(
    ("command", "seconds", "cause"),
    [("yes", 60, "larger than the limit of 64 MiB"), ("sleep 60", 0, "the limit of 0 seconds")],
)
def test_a_command_with_no_end_is_stopped(refusal, monkeypatch, command, seconds, cause):
    monkeypatch.setattr("negotiator.config.commands.MAX_COMMAND_SECONDS", seconds)
    assert cause in refusal(f"include command : {command}", allow_commands=True)


def test_relative_includes_start_from_the_given_folder(folder):
    (folder / "saved").mkdir()
    (folder / "saved/main").write_text("include : more")
    (folder / "saved/more").write_text("A = 1")
    assert load_config(folder / "saved/main", directory=folder / "saved").get("A") == "1"


def test_appending(load):
    text = "A += a\nA += b\nA +,= c\nB = x\nB +&&= y"
    assert [load(text).get(name) for name in "AB"] == ["a b,c", "x && y"]


@pytest.mark.parametrize(("release", "value"), [("23.9.6", "b"), ("25.11.0", "a,b")])
def test_a_release_that_cannot_append_assigns_with_a_warning(load, release, value):
    read = load("A += a\nA +,= b", overrides={"CONDOR_VERSION": release})
    warning = "condor_config:2: in HTCondor 23.9.6, +,= replaces A; to append, write A = $(A),..."
    assert (read.get("A"), list(read.warnings)) == (value, [warning] * (value == "b"))


def test_a_misspelt_template_gets_the_nearest_name(refusal):
    assert "did you mean CENTRALMANAGER?" in refusal("use ROLE : CentralManger")


def test_a_reader_lets_its_owner_take_lines():
    taken = []

    def intercept(line, following):
        if line.text != "queue":
            return line.text.replace("+", "MY.")
        taken.append((macros.get("MY.A"), next(following).text))
        return None

    macros = Macros({"process": "7"})
    ConfigReader(macros, intercept=intercept).read_text("+A = $(Process)\nqueue\nan item\n", "job")
    assert taken == [("7", "an item")]


@given(st.text("$()DOLLAR:x_ "))
def test_a_literal_expands_to_itself(text):
    assert Macros().expand(literal(text)) == text


WORDS = """A B = : @=e @e $( $(A) $(B: ) ( , $INT( $REAL( $EVAL( $STRING( $SUBSTR( $CHOICE( $Fpqd(
    $RANDOM_INTEGER( $ENV( $$ %d %s 1 -1 1e999 0,5 " \\ # if elif else endif defined version >= !
    use ROLE FEATURE PartitionableSlot include ifexist error GROUP_NAMES GROUP_QUOTA_A A_LIMIT START
    NUM_CPUS LOCAL_CONFIG_DIR LOCAL_CONFIG_FILE += é"""
LINES = st.tuples(
    st.sampled_from(["", "A = ", "B = ", "if ", "SLOT_WEIGHT = ", "A_LIMIT = ", "use ROLE : "]),
    st.lists(st.sampled_from([*WORDS.split(), " "]), max_size=8).map("".join),
).map("".join)


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(st.lists(LINES, max_size=4))
def test_any_text_gives_a_configuration_or_our_own_error(load, lines):
    with suppress(NegotiatorError):
        configuration = load("\n".join(lines))
        for name in configuration.knobs.names():
            assert configuration.get(name) != ""
