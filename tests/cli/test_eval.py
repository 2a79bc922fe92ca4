import pytest

from tests.support.saved_pools import json_of, run


@pytest.mark.parametrize(
    ("expression", "text", "data"),
    [
        ("1 + 2", "3", 3),
        ("-1 / 4.0", "-0.25", -0.25),
        ('strcat("a", "b")', '"ab"', "ab"),
        ("nothing", "undefined", None),
        ("{1 + 1, true}[0] == 2", "true", True),
    ],
)
def test_a_value_is_printed_as_a_literal_or_as_json(expression, text, data):
    assert run("eval", expression).stdout == f"{text}\n"
    assert json_of("eval", expression) == data


def test_my_and_target_come_from_files(tmp_path):
    (tmp_path / "job").write_text("RequestMemory = 100\n")
    (tmp_path / "slot").write_text("[ Memory = 250 ]")
    ads = ("-my", tmp_path / "job", "-target", tmp_path / "slot")
    assert run("eval", "TARGET.Memory - RequestMemory", *ads).stdout == "150\n"


def test_a_file_without_an_ad_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    assert "holds no ad" in run("eval", "1", "--my", tmp_path / "empty", status=1).stderr


def test_a_syntax_error_names_its_column():
    assert "column 5" in run("eval", "1 + * 2", status=1).stderr


def test_the_clock_can_be_set():
    assert run("eval", "time()", "--now", "7").stdout == "7\n"
