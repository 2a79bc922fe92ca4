import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.model.text import duration, moment, printable, readable_duration, spreadsheet_text
from negotiator.reports.cycle_text import branches
from negotiator.reports.tables import table


@given(st.text(st.characters()))
def test_printable_text_is_one_line_that_can_be_written(text):
    assert printable(text).encode().decode().isprintable()


def test_accents_are_printable():
    assert printable("Zoë 物理") == "Zoë 物理"


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1"])
def test_a_formula_becomes_text(name):
    assert spreadsheet_text(name) == f"'{name}"


def test_columns_line_up_under_wide_characters():
    assert table(["Name", ">N"], [["物理学", "1"], ["ann", "20"]]) == [
        "Name     N",
        "物理学   1",
        "ann     20",
    ]


def test_a_tree_is_drawn_from_depths():
    assert branches([0, 1, 2, 2, 1, 2]) == ["", "├─ ", "│  ├─ ", "│  └─ ", "└─ ", "   └─ "]


def test_times_out_of_range_are_no_error():
    assert (moment(1e300), moment(0), duration(-5)) == ("?", "", "0+00:00:00")
    assert duration(90061) == "1+01:01:01"


def test_a_readable_duration_has_its_two_largest_units():
    seconds = (0, 59.6, 303, 7205, 100_200, 1_047_600)
    expected = ["0 s", "1 min", "5 min 3 s", "2 h", "27 h 50 min", "12 d 3 h"]
    assert list(map(readable_duration, seconds)) == expected
