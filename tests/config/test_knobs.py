"""From knobs to a policy and settings."""

import csv
from dataclasses import fields
from pathlib import Path

import pytest

from negotiator.config import policy_knobs
from negotiator.config.coverage import ACTED_ON, NOT_ACTED_ON
from negotiator.config.load import load_config, parse_overrides
from negotiator.errors import NegotiatorError
from negotiator.expr.parser import parse
from negotiator.expr.unparse import unparse
from negotiator.policy.policy import GroupPolicy, Policy
from negotiator.policy.rules import HTCONDOR, STRICT
from negotiator.resreq import request_names
from tests.support import ROOT

with Path(__file__).with_name("knobs.tsv").open() as table:
    KNOBS = list(csv.reader(table, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]


def test_every_knob_of_htcondors_negotiator_is_acted_on_or_reported():
    for knob, _, _ in KNOBS:
        assert "<" in knob or (knob in ACTED_ON) != (knob in NOT_ACTED_ON), knob


def test_defaults_are_htcondors(load):
    defaults = load("").knobs.macros
    assert {knob: defaults.raw(knob) or "" for knob, _, _ in KNOBS} == {
        knob: default for knob, _, default in KNOBS
    }


def test_writing_out_the_defaults_changes_nothing(load):
    def plain(value):
        return unparse(value).lower() if hasattr(value, "references") else value

    written = load("".join(f"{knob} = {text}\n" for knob, _, text in KNOBS if text)).policy
    differing = {
        field.name
        for field in fields(Policy)
        if plain(getattr(written, field.name)) != plain(getattr(Policy(), field.name))
    }
    assert differing == {"allow_oversubscription", "group_sort", "resource_names"}


@pytest.mark.parametrize(("knob", "field"), policy_knobs.FLAGS.items())
def test_a_flag_may_be_an_expression(load, knob, field):
    assert getattr(load(f"{knob} = 2 > 1").policy, field) is True
    assert getattr(load(f"{knob.lower()} = FALSE").policy, field) is False


def test_numbers_may_be_expressions_and_an_empty_one_keeps_its_default(load):
    policy = load("""
        PRIORITY_HALFLIFE = $(PRIORITY_HALFLIFE) / 2
        GROUP_QUOTA_MAX_ALLOCATION_ROUNDS = 9 / 2.0
        DEFAULT_PRIO_FACTOR =
        """).policy
    assert (policy.priority_halflife, policy.allocation_rounds) == (43200, 4)
    assert policy.default_factor == 1000


def test_an_empty_rank_has_no_default_but_an_empty_weight_has(load):
    policy = load("NEGOTIATOR_PRE_JOB_RANK =\nSLOT_WEIGHT =\nPREEMPTION_RANK = -Age").policy
    assert policy.pre_job_rank is None
    assert (policy.slot_weight, policy.preemption_rank) == (parse("Cpus"), parse("-Age"))


def test_an_old_name_counts_only_when_the_present_one_has_no_value(load):
    shadowed = load("HFS_MAX_ALLOCATION_ROUNDS = 7\nGROUP_DYNAMIC_MACH_CONSTRAINT = Old")
    assert (shadowed.policy.allocation_rounds, shadowed.policy.poolsize_constraint) == (
        3,
        parse("Old"),
    )
    assert "set GROUP_QUOTA_MAX_ALLOCATION_ROUNDS" in shadowed.warnings[0]
    text = "HFS_MAX_ALLOCATION_ROUNDS = 7\nGROUP_QUOTA_MAX_ALLOCATION_ROUNDS ="
    assert load(text).policy.allocation_rounds == 7


def test_groups_take_the_pool_wide_flags_and_not_their_parents(load):
    configuration = load("""
        GROUP_NAMES = Bio, bio.Seq art
        group_quota_BIO = 10
        GROUP_QUOTA_DYNAMIC_bio.seq = 1.0 / 4
        GROUP_ACCEPT_SURPLUS = true
        GROUP_ACCEPT_SURPLUS_bio = false
        GROUP_AUTOREGROUP_bio = TRUE
        NEGOTIATOR.GROUP_PRIO_FACTOR_art = 5
        GROUP_MEMBERS_art = zoe, ann
        """)
    assert configuration.policy.groups == (
        GroupPolicy("Bio", 10, static=True, autoregroup=True),
        GroupPolicy("bio.Seq", 0.25, accept_surplus=True),
        GroupPolicy("art", accept_surplus=True, priority_factor=5, members=("ann", "zoe")),
    )
    assert configuration.warnings == ()


def test_repeated_and_orphaned_groups_are_left_out(load):
    configuration = load("GROUP_ACCEPT_SURPLUS = true\nGROUP_NAMES = a.x.y, a.x, b, B")
    assert [group.name for group in configuration.policy.groups] == ["b"]
    assert len(configuration.warnings) == 3


def test_concurrency_limits_leave_other_macros_alone(load):
    configuration = load("""
        Lic_LIMIT = 2.5
        db.read_limit = 2 * 3
        CONCURRENCY_LIMIT_DEFAULT_Big = 9
        CGROUP_LOW_MEMORY_LIMIT = 0.5 * Memory
        TIME_LIMIT = 2 * Age
        PREEMPT = $(TIME_LIMIT) > 5
        """)
    assert configuration.policy.concurrency_limits == {"lic": 2.5, "db.read": 6}
    assert configuration.policy.concurrency_set_limits == {"big": 9}
    assert configuration.warnings == ()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("GROUP_QUOTA_DYNAMIC_a = 0,25", "'0,25' is not a number; write a decimal point"),
        ("GROUP_QUOTA_DYNAMIC_a = 25%", "write a fraction"),
        ("GROUP_QUOTA_DYNAMIC_a = 25", "it must be at most 1, but is 25"),
        ("GROUP_QUOTA_a = -1", "it must be at least 0"),
        ("GROUP_QUOTA_a = 5 # five", "a comment needs a line of its own"),
        ("GROUP_NAMES = a # the first", "a comment needs a line of its own"),
        ("GROUP_NAMES = a..b", "cannot be a group's name"),
        ("GROUP_AUTOREGROUP_a = yes", "'yes' is not True or False"),
        ("PRIORITY_HALFLIFE = 0", "it must be at least"),
        ("PRIORITY_HALFLIFE = 1e999", "is not a number"),
        ("LIC_LIMIT = 1,000", "no comma between thousands"),
        ("PREEMPTION_RANK = (a b)", "unexpected 'b' at 'b)'"),
        ("PREEMPTION_RANK = $INT(nothing)", "$INT() needs a number"),
        ("NEGOTIATOR_RULES = strikt", "did you mean strict?"),
        ("NEGOTIATOR_INTERVAL = 5m", "without a unit"),
        ("NEGOTIATOR_HTTP_ADDRESS = localhost", "is not PORT or HOST:PORT"),
        ("MEMORY = 8GB", "without a unit"),
        ("START = Cpus >", "ends too soon"),
        ("MACHINE_RESOURCE_Scratch = 4 GB", "without a unit"),
        ("GROUP_MEMBERS_a = ann # not bob", "a comment needs a line of its own"),
        ("MACHINE_RESOURCE_GPUs = a, a", "listed twice"),
    ],
)
def test_a_bad_value_is_named_with_its_file_line_and_cause(refusal, line, cause):
    message = refusal(f"GROUP_NAMES = a\n{line}\n")
    assert message.startswith(f"condor_config:2: {line.split()[0]}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("GROUP_QUOTA_phisics = 1", "phisics is not in GROUP_NAMES (did you mean physics?)"),
        ("GROUP_QUOTA_x = 1", "x is not in GROUP_NAMES (physics, art)"),
        ("GROUP_QOUTA_physics = 1", "did you mean GROUP_QUOTA_physics?"),
        ("PRIORITY_HALF_LIFE = 1", "did you mean PRIORITY_HALFLIFE?"),
        ("GROUP_QUOTA_art = 1", "it is ignored, since GROUP_QUOTA_art is set too"),
        ("GROUP_QUOTA_DYNAMIC_art = 0.75", "add up to 125%"),
        ("GROUP_QUOTA_DYNAMIC_art =", "no slot goes to art"),
        ("GROUP_QUOTA art = 1", "this line sets GROUP_QUOTA;"),
        ("LIC_LIMIT = three", "sets no concurrency limit"),
        ("NEGOTIATOR_MATCH_EXPRS = Site", "it lists Site, which is not set"),
        ("use FEATURE : Ganglia", "use FEATURE:Ganglia is not expanded"),
        ("inlcude : more", "did you mean include?"),
        ("GROUP_QUOTA_DYNAMIC_art = 1/3", "1/3 is 0, as whole numbers divide; write 1.0 / 3"),
        ("UID_DOMAIN = example # ours", "'# ours' is part of the value"),
        ("groups:", "the name of a YAML file must end in .yaml"),
        ("HOSTNAME = other", "cannot be set"),
    ],
)
def test_a_doubtful_line_draws_one_warning(load, line, warning):
    (found,) = load(f"""
        GROUP_NAMES = physics, art
        GROUP_QUOTA_DYNAMIC_physics = 0.5
        GROUP_QUOTA_DYNAMIC_art = 0.5
        {line}
        """).warnings
    assert warning in found


def test_a_static_quota_that_looks_like_a_share_draws_a_warning(load):
    (found,) = load("GROUP_NAMES = a\nGROUP_QUOTA_a = 0.25").warnings
    assert found.endswith("or set GROUP_QUOTA_DYNAMIC_a")


def test_a_hash_in_quotes_or_in_a_word_is_no_comment(load):
    assert load('START = Tag == "a # b"\nCLAIM = a#b').warnings == ()


def test_settings_of_the_service_and_the_machine(load):
    configuration = load("""
        NEGOTIATOR_INTERVAL = 2 * $(MINUTE)
        NEGOTIATOR_HTTP_ADDRESS = 8080
        NEGOTIATOR_MATCH_EXPRS = Site
        Site = "north"
        NUM_CPUS = 8
        STARTD.NUM_CPUS = $(NUM_CPUS) / 2
        RANK = Owner == "ann"
        MACHINE_RESOURCE_GPUs = GPU-aa, GPU-bb
        MACHINE_RESOURCE_Tape = 1 + 1
        STARTD_ATTRS = Site
        """)
    service, machine = configuration.service, configuration.machine
    assert (service.interval, service.http_address) == (120, ("127.0.0.1", 8080))
    assert service.match_exprs == {"NegotiatorMatchExprSite": parse('"north"')}
    assert (machine.cpus, machine.memory, machine.rank) == (4, None, parse('Owner == "ann"'))
    assert machine.resources == {"GPUs": ("GPU-aa", "GPU-bb"), "Tape": 2}
    assert {"Tape", "Site"} <= request_names(configuration.policy.resource_names).entries.keys()


def test_other_daemons_settings_do_not_stop_a_cycle(load):
    configuration = load("START = $(UWCS_START) && x\nSCHEDD_X = $INT(y)\nDEFAULT_PRIO_FACTOR = 5")
    assert configuration.policy.default_factor == 5
    with pytest.raises(NegotiatorError, match="condor_config:1: START"):
        _ = configuration.machine


def test_the_command_line_wins_over_the_environment_and_any_prefix(load):
    text = "DEFAULT_PRIO_FACTOR = 1\nNEGOTIATOR.PRIORITY_HALFLIFE = 2\nREMOTE_PRIO_FACTOR = 3"
    environ = {"_CONDOR_DEFAULT_PRIO_FACTOR": "10", "_condor_remote_prio_factor": "30"}
    overrides = parse_overrides(["DEFAULT_PRIO_FACTOR=100", "PRIORITY_HALFLIFE = 200"], "htcondor")
    policy = load(text, environ=environ, overrides=overrides).policy
    assert (policy.default_factor, policy.priority_halflife, policy.remote_factor) == (100, 200, 30)
    assert policy.rules is HTCONDOR


def test_a_local_name_wins_over_the_subsystem(load):
    text = "second.DEFAULT_PRIO_FACTOR = 2\nNEGOTIATOR.DEFAULT_PRIO_FACTOR = 3"
    assert load(text, local_name="SECOND").policy.default_factor == 2
    assert load(text).policy.default_factor == 3


def test_the_default_rules_yield_to_the_file(load):
    assert load_config(None, environ={}).policy.rules is STRICT
    assert load("", default_rules=HTCONDOR).policy.rules is HTCONDOR
    assert load("NEGOTIATOR_RULES = Strict", default_rules=HTCONDOR).policy.rules is STRICT


def test_the_manual_names_every_knob_that_is_not_acted_on():
    manual = (ROOT / "docs/configuration.md").read_text()
    section = manual.partition("### Knobs that are not acted on")[2]
    assert [knob for knob in NOT_ACTED_ON if f"`{knob}`" not in section] == []
