"""Plain aligned tables."""

from negotiator.reports.tables import table


def test_columns_are_as_wide_as_their_cells_look():
    rows = [["漢字", "1", "é"], ["a\tb", "漢", ""]]
    assert table(["Name", ">In\nuse", "Note"], rows, footer=["All", "12", ""], ruled=True) == [
        "       In",
        "Name  use  Note",
        "----  ---  ----",
        "漢字    1  é",
        "a\\tb   漢",
        "----  ---  ----",
        "All    12",
    ]
