"""The logs: the form of their lines, which takes what, and when each is rotated."""

import logging
import os
import re
import syslog
import time
from pathlib import Path

import pytest

from negotiator.errors import NegotiatorError
from negotiator.service.daemon.log import Logs
from negotiator.service.log_format import Category, LogFormat, Passage
from tests.support.htcondor_ours import ANN

log = logging.getLogger("negotiator.test")


@pytest.mark.parametrize(
    ("message", "lines"),
    [("ann\nforged", ["ann\\nforged"]), (Passage(["5%", "ann\nforged"]), ["5%", "ann\\nforged"])],
)
def test_each_line_has_its_time_and_no_name_can_start_one(message, lines):
    text = LogFormat().format(logging.makeLogRecord({"msg": message}))
    assert [re.fullmatch(r"[\d/]{8} [\d:]{8} (.*)", line)[1] for line in text.split("\n")] == lines


@pytest.fixture
def folder(realm):
    (realm.folder / "log").mkdir()
    return realm.folder / "log"


@pytest.fixture
def start(realm, folder):
    logger = logging.getLogger("negotiator")
    handlers, level = logger.handlers, logger.level
    yield lambda name=None, **knobs: Logs(realm.configuration(name, **knobs).knobs, False)
    logger.handlers = handlers
    logger.setLevel(level)
    for category in Category:
        category.log.setLevel(logging.NOTSET)


def last_words(folder):
    return {
        path.name: [line.split()[-1] for line in path.read_text().splitlines()]
        for path in folder.iterdir()
    }


@pytest.mark.parametrize(
    ("knobs", "main", "others"),
    [
        ({}, "MATCH", {}),
        ({"NEGOTIATOR_DEBUG": "D_FULLDEBUG"}, "FULLDEBUG", {}),
        ({"NEGOTIATOR_DEBUG": "$(NEGOTIATOR_DEBUG) d_always:2"}, "MATCH FULLDEBUG", {}),
        (
            {"ALL_DEBUG": "D_ANY", "NEGOTIATOR_DEBUG": "-D_MATCH,D_COMMAND:0|D_ALWAYS:1"},
            "ACCOUNTANT SECURITY",
            {},
        ),
        ({"NEGOTIATOR_DEBUG": "", "DEFAULT_DEBUG": "D_COMMAND"}, "COMMAND", {}),
        ({"NEGOTIATOR_COMMAND_LOG": "$(LOG)/Commands"}, "MATCH", {"Commands": ["COMMAND"]}),
    ],
)
def test_the_debug_flags_choose_what_each_log_takes(start, folder, knobs, main, others):
    start(**knobs)
    log.info("always")
    for category in Category:
        category.log.debug(category.name)
    expected = {"NegotiatorLog": ["always", *main.split()], "MatchLog": ["MATCH"], **others}
    assert last_words(folder) == expected


@pytest.mark.parametrize(
    ("knobs", "header"),
    [
        (
            {"NEGOTIATOR_DEBUG": "D_PID D_CAT D_SUB_SECOND"},
            r"\S{8} \S{8}\.\d{3} \(pid:\d+\) \(D_ALWAYS\)",
        ),
        ({"LOGS_USE_TIMESTAMP": "true"}, r"\d{10}"),
        ({"DEBUG_TIME_FORMAT": '"%Y-%m-%d "'}, r"\d{4}-\d\d-\d\d"),
    ],
)
def test_the_start_of_a_line_follows_the_settings(start, folder, knobs, header):
    start(**knobs)
    log.info("text")
    assert re.fullmatch(f"{header} text\n", (folder / "NegotiatorLog").read_text())


@pytest.mark.parametrize(
    ("knobs", "name"),
    [({}, "NegotiatorGpuLog"), ({"NEGOTIATOR_GPU.NEGOTIATOR_LOG": "$(LOG)/G"}, "G")],
)
def test_a_negotiator_with_a_local_name_has_a_log_of_its_own(start, folder, knobs, name):
    start("NEGOTIATOR_GPU", NEGOTIATOR_LOG="$(LOG)/Main", NEGOTIATOR_MATCH_LOG="", **knobs)
    log.info("text")
    assert last_words(folder) == {name: ["text"]}


@pytest.mark.parametrize(
    ("limit", "size", "age", "rotates"),
    [
        ("1 Kb", 1023, 10**6, False),
        ("1 Kb", 1024, 0, True),
        ("0", 5000, 10**6, False),
        ("1M", 5000, 120, False),
        ("1m", 10, 120, True),
        ("1 MiB", 2**20, 0, True),
        ("1 day", 10, 86400, True),
        ("2 weeks", 5000, 0, False),
    ],
)
def test_a_log_is_rotated_by_size_or_by_time(start, folder, limit, size, age, rotates):
    (folder / "MatchLog").write_text("x" * size)
    os.utime(folder / "MatchLog", (time.time() - age,) * 2)
    start(MAX_NEGOTIATOR_MATCH_LOG=limit)
    Category.MATCH.log.debug("text")
    assert (folder / "MatchLog.old").exists() == rotates
    assert (folder / "MatchLog").read_text().startswith("x") != rotates


def test_several_old_logs_are_named_by_their_time_and_the_oldest_go(start, folder):
    for suffix in ("", ".20200101T000000", ".20200102T000000", ".mine"):
        Path(folder, f"NegotiatorLog{suffix}").write_text("full")
    start(MAX_DEFAULT_LOG=4, MAX_NUM_NEGOTIATOR_LOG=2)
    log.info("text")
    older, newer, mine = sorted(path.suffix for path in folder.glob("NegotiatorLog.*"))
    assert (older, newer[:5], mine) == (".20200102T000000", time.strftime(".%Y"), ".mine")


def test_a_reconfig_truncates_nothing_and_a_bad_one_changes_nothing(realm, start, folder):
    (folder / "NegotiatorLog").write_text("old\n")
    realm.knobs |= {"TRUNC_NEGOTIATOR_LOG_ON_OPEN": "true"}
    logs = start()
    log.info("first")
    logs.reconfigure(realm.configuration(NEGOTIATOR_DEBUG="D_COMMAND").knobs)
    logs.reconfigure(realm.configuration(MAX_NEGOTIATOR_LOG="plenty").knobs)
    Category.COMMAND.log.debug("command")
    assert last_words(folder)["NegotiatorLog"] == ["first", "day", "command"]
    with pytest.raises(NegotiatorError, match=r"MAX_NEGOTIATOR_LOG: .*1 meg.* is neither a size"):
        start(MAX_NEGOTIATOR_LOG="1 meg")


def test_the_system_log_can_take_the_place_of_the_files(start, folder, monkeypatch):
    sent = []
    monkeypatch.setattr(syslog, "syslog", lambda _, line: sent.append(line.split()[-1]))
    start(LOG_TO_SYSLOG="true")
    Category.MATCH.log.debug(Passage(["one", "two"]))
    assert (sent, last_words(folder)) == (["one", "two"], {})


def test_the_match_log_has_each_match_and_rejection(start, folder, daemon, collector, schedd):
    start()
    collector.add_slot("slot1@n")
    schedd.submit(ANN, 2)
    daemon.loop.cycle()
    matched, rejected, *_ = (line[18:] for line in (folder / "MatchLog").read_text().splitlines())
    whose, startd = f"{ANN} {schedd.address}", collector.startd.address
    assert matched == f"      Matched 1.0 {whose} preempting none {startd} slot1@n"
    assert rejected.startswith(f"      Rejected 1.0 {whose}: ")
