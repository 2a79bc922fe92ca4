"""The form of the log."""

import logging
import re

import pytest

from negotiator.service.log_format import LogFormat, Passage


@pytest.mark.parametrize(
    ("message", "lines"),
    [("ann\nforged", ["ann\\nforged"]), (Passage(["5%", "ann\nforged"]), ["5%", "ann\\nforged"])],
)
def test_each_line_has_its_time_and_no_name_can_start_one(message, lines):
    text = LogFormat().format(logging.makeLogRecord({"msg": message}))
    assert [re.fullmatch(r"[\d/]{8} [\d:]{8} (.*)", line)[1] for line in text.split("\n")] == lines
